"""`fastfs.open_text`: documents as a `Dataset` of word counts."""

import re
from collections.abc import Callable, Collection
from typing import Any, Literal

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.data.scale import WORDS
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, recorded, warn
from fastfs.io.readers.options import Dialect
from fastfs.io.text.counting import count_terms
from fastfs.io.text.options import CorpusOptions
from fastfs.io.text.sources import read_corpus
from fastfs.io.text.terms import Analyzer, numbering_for

#: A long run of Thai, Japanese or Chinese, which put no spaces between words.
_UNSPACED = r"[\u0e00-\u0e7f]{20}|[\u3040-\u30ff\u4e00-\u9fff]{9}"


def open_text(
    source: Any,
    *,
    analyzer: Analyzer = "word",
    ngrams: int | tuple[int, int] = 1,
    min_df: int | float = 1,
    stop_words: Literal["english"] | Collection[str] | None = None,
    lowercase: bool = True,
    token_pattern: str | None = None,
    tokenizer: Callable[[str], list[str]] | None = None,
    text_column: str | int | None = None,
    label_column: str | int | None = None,
    label_sep: str | None = None,
    format: Literal["labelled", "table", "jsonl", "folders"] | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: Literal[".", ","] | None = None,
    quotechar: str | None = None,
    header: int | Literal["infer"] | None = "infer",
    skiprows: int | Collection[int] | None = None,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Dataset:
    """Count the words or n-grams of documents: a bag of words, ready to rank.

    The corpus is streamed, and only its vocabulary and counts are kept.

    Parameters
    ----------
    source : iterable of str, DataFrame or path
        The documents. A path names a file of ``label<TAB>text`` lines, a table, JSON or JSON
        Lines, or a folder or archive with one folder for each class.
    analyzer : {"word", "char", "char_wb"}, default "word"
        Count words, characters, or characters within words that have a space on each side, as
        scikit-learn does.
    ngrams : int or (int, int), default 1
        Count runs of 1 to this many words or characters, or give the shortest and the longest.
    min_df : int or float, default 1
        Leave out terms in fewer documents than this count or, for a float, this share.
    stop_words : "english" or collection of str, optional
        Words to leave out.
    lowercase : bool, default True
        Ignore letter case.
    token_pattern : str, optional
        A regular expression for a word. By default a word is two or more letters or digits of
        any script, with their accents and vowel signs. Any other pattern runs in Python, at
        about scikit-learn's speed.
    tokenizer : callable, optional
        Takes a document and returns its words, in place of `token_pattern`.
    text_column, label_column : str or int, optional
        For tables and JSON, where the headings do not show them. Without a header, a column is
        named by its position, from 0.
    label_sep : str, optional
        What separates the labels of a document that has several, as in "grain,wheat".
    format : {"labelled", "table", "jsonl", "folders"}, optional
        Where the file does not show it.
    encoding : str, optional
        By default UTF-8.
    sep : str, optional
        The character between cells. By default it is found from the first lines.
    decimal : {".", ","}, optional
        The decimal mark in numeric annotations.
    quotechar : str, optional
        The character round a cell that holds `sep` or a line break. By default ``"``.
    header : int, "infer" or None, default "infer"
        The row of headings, from 0, among those that are not blank or skipped. None if there is
        no such row.
    skiprows : int or collection of int, optional
        How many lines to skip at the start, or which lines, from 0.
    threads : int, optional
        By default one for each core.
    memory : str or int, default "1GB"
        The budget for working memory. Counts that would take over half of it go to a temporary
        file. The vocabulary and the annotations are held besides.
    progress : bool, default False
        Show a progress bar.

    Returns
    -------
    Dataset
        Sparse counts of documents × terms, with the terms sorted, and the label if the source has
        one. Where documents have several labels, each has a list.

    Examples
    --------
    >>> import fastfs
    >>> words = fastfs.open_text(["Oil prices rise", "Wheat prices fall, wheat rots"])
    >>> list(words.feature_names)
    ['fall', 'oil', 'prices', 'rise', 'rots', 'wheat']
    >>> words.read().toarray().tolist()
    [[0, 1, 1, 1, 0, 0], [1, 0, 1, 0, 1, 2]]
    """
    dialect = Dialect.of(sep, decimal, quotechar, header, skiprows)
    if label_sep is not None and not (isinstance(label_sep, str) and label_sep):
        raise InputError(f'label_sep must be text such as ",", not {label_sep!r}.')
    resources = Resources.of(threads, memory, progress)
    numbering = numbering_for(analyzer, ngrams, stop_words, lowercase, token_pattern, tokenizer)
    text, label = (None if name is None else str(name) for name in (text_column, label_column))
    layout = CorpusOptions(text, label, encoding, dialect, quotechar)
    with recorded() as notes:
        corpus = read_corpus(source, layout, format)
        counts, terms = count_terms(corpus.documents, numbering, min_df, resources, corpus.origin)
        default_words = analyzer == "word" and token_pattern is None and tokenizer is None
        if default_words and (note := unspaced_script_warning(terms, corpus.origin)):
            warn(note)
        matrix = counts.matrix(corpus.origin)
        samples = corpus.annotations(matrix.shape[0], label_sep, decimal)
    return Dataset(
        matrix,
        feature_names=terms,
        sample_names=corpus.names,
        samples=samples,
        label=corpus.label,
        notes=[*notes, *corpus.notes],
        scale=WORDS,
        origin=corpus.origin,
        on_close=counts.close,
    )


def unspaced_script_warning(terms: Array, origin: str) -> str | None:
    """A warning, if many terms are whole phrases of a script without spaces."""
    glance = terms[:: max(1, len(terms) // 1000)]
    phrases = sum(not term.isascii() and bool(re.search(_UNSPACED, term)) for term in glance)
    if 10 * phrases <= len(glance):
        return None
    return (
        f"Much of {origin} has no spaces between words, so whole phrases are counted. "
        'Pass a tokenizer, or count characters with analyzer="char" and ngrams=2.'
    )
