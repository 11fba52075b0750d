"""`fastfs.open_text`: documents as a `Dataset` of word counts."""

import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from itertools import count
from math import ceil
from typing import Any

import numpy as np

from fastfs.data.blocks import compressed
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import in_memory
from fastfs.data.readers.corpora import read_corpus
from fastfs.errors import InputError, warn, whole_number
from fastfs.types import Array, Block

Analyzer = Callable[[str], list[str]]

#: A long run of Thai, Japanese or Chinese, which put no spaces between words.
_UNSPACED = re.compile(r"[\u0e00-\u0e7f]{20}|[\u3040-\u30ff\u4e00-\u9fff]{9}")
#: Indices renumbered at a time.
_PIECE = 1 << 20


def open_text(
    source: Any,
    *,
    ngrams: int | tuple[int, int] = 1,
    min_df: int | float = 1,
    stop_words: str | Collection[str] | None = None,
    lowercase: bool = True,
    token_pattern: str | None = None,
    tokenizer: Analyzer | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Count the words of documents, which are read one at a time.

    Args:
        source: Strings (a list, a Series or any iterable), a DataFrame, or the path of a
            `label<TAB>text` file, a table, a JSON Lines file, or a folder or archive with one
            folder per class.
        ngrams: Count runs of 1 to this many words, or give the shortest and the longest.
        min_df: Leave out terms in fewer documents than this count or, for a fraction, this share.
        stop_words: "english", or the words to leave out.
        lowercase, token_pattern, tokenizer: As for scikit-learn's `CountVectorizer`. By default a
            word is two or more letters or digits, with their accents and vowel signs.
        text_column, label_column: For tables and JSON Lines, where the headings do not show them.
        format: "labelled", "table", "jsonl" or "folders", where the file does not show it.
        encoding: By default UTF-8.

    Returns:
        Documents × terms, with the terms sorted, and the label if the source has one.
    """
    if not (isinstance(min_df, float) and 0 < min_df <= 1):
        whole_number("min_df", min_df, 1)
    analyzer = _analyzer(ngrams, stop_words, lowercase, token_pattern, tokenizer)
    corpus = read_corpus(source, text_column, label_column, format, encoding)
    counts, terms = _count(corpus.documents, analyzer, corpus.origin)
    least = ceil(round(min_df * counts.shape[0], 9)) if isinstance(min_df, float) else min_df
    if least > 1:
        counts, terms = _frequent(counts, terms, least, corpus.origin)
    glance = terms[:: max(1, len(terms) // 1000)]
    unspaced = sum(_UNSPACED.search(term) is not None for term in glance)
    if token_pattern is None and tokenizer is None and 10 * unspaced > len(glance):
        warn(
            f"Much of {corpus.origin} has no spaces between words, so whole phrases are counted. "
            r'Pass a tokenizer, or count characters with token_pattern=r"\w" and ngrams=2.'
        )
    return Dataset(
        in_memory(counts, corpus.origin),
        feature_names=terms,
        sample_names=corpus.names,
        samples=corpus.annotations(),
        label=corpus.label,
        origin=corpus.origin,
    )


def _analyzer(
    ngrams: Any, stop_words: Any, lowercase: bool, pattern: str | None, tokenizer: Analyzer | None
) -> Analyzer:
    from sklearn.feature_extraction.text import CountVectorizer

    paired = isinstance(ngrams, tuple | list) and len(ngrams) == 2
    shortest, longest = ngrams if paired else (1, ngrams)
    whole_number("ngrams", longest, whole_number("ngrams", shortest, 1))

    def prepared(text: str) -> str:
        return unicodedata.normalize("NFC", text.lower() if lowercase else text)

    if isinstance(stop_words, str) and stop_words != "english":
        raise InputError(f'stop_words must be "english" or a list of words, not {stop_words!r}.')
    try:
        if stop_words is not None and not isinstance(stop_words, str):
            stop_words = [prepared(word) for word in stop_words]
        vectorizer = CountVectorizer(
            ngram_range=(shortest, longest),
            stop_words=stop_words,
            preprocessor=prepared,
            token_pattern=pattern or _word_pattern(),
            tokenizer=tokenizer,
        )
        analyzer: Analyzer = vectorizer.build_analyzer()
    except (re.error, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot use this token_pattern or stop_words: {error}.") from error
    return analyzer


@cache
def _word_pattern() -> str:
    r"""scikit-learn's \b\w\w+\b, but going on over the marks at which that cuts Hindi words up."""
    points = (*range(0x300, 0x20D0), *range(0x2CEF, 0xFE00))  # Not those that make emoji.
    marks = "".join(c for c in map(chr, points) if unicodedata.category(c) in ("Mn", "Mc"))
    return rf"\w[\w{marks}]+"


def _count(documents: Iterable[str], analyzer: Analyzer, origin: str) -> tuple[Block, Array]:
    """What `CountVectorizer.fit_transform` gives, in 8 bytes for each stored count."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    columns, values, ends = array("i"), array("i"), array("q", [0])
    for document in documents:
        found = Counter(analyzer(document))
        columns.extend(map(numbers.__getitem__, found))
        values.extend(found.values())
        ends.append(len(values))
    if not numbers:
        lacking = "words of two or more letters, stop words apart" if ends[1:] else "documents"
        raise InputError(f"The matrix is empty: there are no {lacking} in {origin}.")
    terms = np.array(sorted(numbers), object)
    place = np.empty(len(terms), np.int32)
    place[np.fromiter(map(numbers.__getitem__, terms), np.int32)] = np.arange(len(terms))
    indices: Array = np.frombuffer(columns, np.int32)
    for start in range(0, len(indices), _PIECE):
        indices[start : start + _PIECE] = place[indices[start : start + _PIECE]]
    if len(indices) >= 2**31:
        indices = indices.astype(np.int64)
    shape = (len(ends) - 1, len(terms))
    counts = compressed(
        np.frombuffer(values, np.int32), indices, np.array(ends), shape, by_rows=True
    )
    counts.has_sorted_indices = False
    counts.sort_indices()
    return counts, terms


def _frequent(counts: Block, terms: Array, least: int, origin: str) -> tuple[Block, Array]:
    documents = np.zeros(len(terms), np.int64)
    np.add.at(documents, counts.indices, 1)
    if documents.max() < least:
        raise InputError(
            f"min_df leaves no words: none is in {least:,} documents of {origin}. "
            f"The commonest is in {documents.max():,}."
        )
    kept = np.flatnonzero(documents >= least)
    return counts[:, kept], terms[kept]
