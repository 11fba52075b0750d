"""`WordCounter`: the counting of `open_text` as a step of a scikit-learn pipeline."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Literal, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastfs._utils.types import Array, Block
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, warn
from fastfs.io.text.counting import count_known_terms, count_terms
from fastfs.io.text.opening import unspaced_script_warning
from fastfs.io.text.sources import strings
from fastfs.io.text.terms import Analyzer, numbering_for


@dataclass(eq=False, repr=False)
class WordCounter(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn documents into sparse counts of words or n-grams, as `CountVectorizer` does.

    In a pipeline the vocabulary, and any selection from it, is learnt inside each fold.

    Parameters
    ----------
    ngrams, analyzer, min_df, stop_words, lowercase, token_pattern, tokenizer
        As in `fastfs.open_text`.
    memory : str or int, default "1GB"
        The budget for working memory. The vocabulary and the returned matrix are held besides.
    threads, progress
        As in `fastfs.rank`.

    Attributes
    ----------
    terms_ : ndarray of str
        The term of each column, sorted.
    vocabulary_ : dict
        The column of each term.

    Examples
    --------
    >>> import fastfs
    >>> counter = fastfs.extract.WordCounter().fit(["oil prices", "wheat prices"])
    >>> counter.vocabulary_
    {'oil': 0, 'prices': 1, 'wheat': 2}
    >>> counter.transform(["Wheat, wheat and oil"]).toarray().tolist()
    [[1, 0, 2]]
    """

    ngrams: int | tuple[int, int] = 1
    _: KW_ONLY
    analyzer: Analyzer = "word"
    min_df: int | float = 1
    stop_words: Literal["english"] | Collection[str] | None = None
    lowercase: bool = True
    token_pattern: str | None = None
    tokenizer: Callable[[str], list[str]] | None = None
    threads: int | None = None
    memory: str | float = "1GB"
    progress: bool = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        """Learn the vocabulary.

        Parameters
        ----------
        X : iterable of str
            The documents.
        y : ignored
            Taken for the sake of pipelines.

        Returns
        -------
        self
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[str], y: object = None) -> Block:
        """Learn the vocabulary and count it, reading the documents once.

        Parameters
        ----------
        X : iterable of str
            The documents.
        y : ignored
            Taken for the sake of pipelines.

        Returns
        -------
        scipy.sparse.csr_array
            Documents × terms, in int32.
        """
        splitting = (self.token_pattern, self.tokenizer)
        numbering = numbering_for(
            self.analyzer, self.ngrams, self.stop_words, self.lowercase, *splitting
        )
        resources, origin = Resources.of(self.threads, self.memory, self.progress), "the documents"
        counts, terms = count_terms(_documents(X), numbering, self.min_df, resources, origin)
        default_words = self.analyzer == "word" and splitting == (None, None)
        if default_words and (note := unspaced_script_warning(terms, origin)):
            warn(note)
        numbering.restrict(terms)
        self.terms_, self._numbering = terms, numbering
        return counts.load()

    def transform(self, X: Iterable[str]) -> Block:
        """Count the terms that `fit` found. Others are ignored.

        Parameters
        ----------
        X : iterable of str
            The documents.

        Returns
        -------
        scipy.sparse.csr_array
            Documents × terms, in int32.
        """
        check_is_fitted(self, "terms_")
        resources = Resources.of(self.threads, self.memory, self.progress)
        return count_known_terms(_documents(X), self._numbering, resources).load()

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """The term of each column.

        Parameters
        ----------
        input_features : ignored
            Taken for the sake of pipelines.

        Returns
        -------
        ndarray of str
            A copy of `terms_`.
        """
        check_is_fitted(self, "terms_")
        return self.terms_.copy()

    @property
    def vocabulary_(self) -> dict[str, int]:
        """The column of each term."""
        return {term: column for column, term in enumerate(self.terms_)}


def _documents(X: Iterable[str]) -> Iterator[str]:
    if isinstance(X, str | os.PathLike):
        raise InputError("Expected a list of documents, not one string. open_text reads files.")
    if len(shape := getattr(X, "shape", ())) > 1:  # A frame would yield its headings.
        raise InputError(
            f"Expected one column of documents, not a table of shape {shape}. Pass "
            'frame["text"], or name the column as "text", not ["text"], in a ColumnTransformer.'
        )
    return strings(X)
