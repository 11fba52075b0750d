"""`Units`: the words or characters of some documents, from which n-grams are cut."""

from dataclasses import dataclass

import numpy as np

from fastfs._utils.types import Array
from fastfs.io.text.vocabulary import Spans
from fastfs_kernels.text.tokens import END, ngram_spans


@dataclass
class Units:
    #: In UTF-8, with `PADDING` after it.
    text: Array
    #: Where each unit starts in the text, and where the last ends.
    starts: Array
    #: The units before each run, and in all. No n-gram reaches from one run into the next.
    runs: Array
    #: The bytes after each unit: a space after a word, and none after a character.
    gap: int = 1
    #: The runs before each document, and in all, where runs are words and not whole documents.
    documents: Array | None = None

    def ngrams(self, shortest: int, longest: int) -> tuple[Spans, Array]:
        """So many units in a row, and where each document's end, after a leading 0.

        A word of fewer than `shortest` characters is one term.
        """
        units = np.diff(self.runs)
        most = int(units.max(initial=0))
        least = np.minimum(units + (self.documents is None), min(shortest, most + 1))
        longest = min(longest, most)
        sizes = np.maximum(np.minimum(units, longest) - least + 1, 0)
        count = (sizes * (2 * (units - least) - sizes + 3)).sum() // 2  # One fewer of each size.
        places, ends = np.empty((count, 2), np.int64), np.empty_like(self.runs)
        ngram_spans(self.starts, self.runs, least, longest, self.gap, places, ends)
        return Spans(self.text, places), ends if self.documents is None else ends[self.documents]

    def last(self, count: int) -> bytes:
        """The last units, if an n-gram can reach from them into the text that follows."""
        starts = self.starts[-count - 1 if self.documents is None else -1 :]
        return self.text[starts[0] : starts[-1]].tobytes()

    def keep(self, mask: Array) -> None:
        """Drop the other units, and close the gaps."""
        lengths = np.diff(self.starts)
        kept = self.text[: self.starts[-1]][mask.repeat(lengths)]
        self.text[: len(kept)] = kept
        self.starts = np.append(0, lengths[mask].cumsum())
        self.runs = np.append(0, mask.cumsum())[self.runs]


def joined(encoded: list[bytes]) -> Array:
    """Documents as the kernels take them."""
    return np.frombuffer(bytes([END]).join([*encoded, b""]), np.uint8)
