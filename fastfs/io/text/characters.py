"""The n-grams of characters, as scikit-learn's analyzers "char" and "char_wb" cut them."""

import numpy as np

from fastfs._utils.types import Array
from fastfs.io.text.vocabulary import PADDING, Spans
from fastfs.io.text.words import joined, ngrams_in
from fastfs_kernels.text.tokens import split_characters

#: Unicode has no white space beyond the ideographic space.
_IS_SPACE = np.array([chr(point).isspace() for point in range(0x3001)])


class Characters:
    """The characters of some documents, in runs: whole documents, or words between two spaces."""

    def __init__(self, documents: list[str], lowercase: bool, by_word: bool) -> None:
        lowered = map(str.lower, documents) if lowercase else documents
        text = joined([document.encode("utf-8", "surrogatepass") for document in lowered])
        most = len(text) + by_word * len(text) // 2  # "a b" becomes " a  b ".
        self._text, starts = np.empty(most + PADDING, np.uint8), np.empty(most + 1, np.int64)
        runs = np.empty(len(documents) + by_word * len(text) // 2 + 1, np.int64)
        self._ends, self._by_word = np.empty(len(documents) + 1, np.int64), by_word
        split_characters(text, _IS_SPACE, by_word, self._text, starts, runs, self._ends)
        self._runs = runs[: self._ends[-1] + 1]
        self._starts = starts[: self._runs[-1] + 1]

    def ngrams(self, shortest: int, longest: int) -> tuple[Spans, Array]:
        """So many characters in a row, and where each document's end, after a leading 0."""
        places, ends = ngrams_in(self._starts, self._runs, shortest, longest, 0, self._by_word)
        return Spans(self._text, places), ends[self._ends]

    def last(self, count: int) -> bytes:
        """The last characters, if an n-gram can reach from them into the text that follows."""
        starts = self._starts[-1 if self._by_word else -count - 1 :]
        return self._text[starts[0] : starts[-1]].tobytes()
