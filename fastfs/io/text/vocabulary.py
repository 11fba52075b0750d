"""`Vocabulary`: numbers for terms that are spans of UTF-8 text."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.blocks import frozen
from fastfs.errors import InputError
from fastfs_kernels.text.vocabulary import add_terms, look_up, rehash, write_terms

#: Bytes that the kernels may read beyond the start of the last term.
PADDING = 16
#: Terms made into strings at a time, between checks for Ctrl-C.
_PIECE = 1 << 18
#: Parts terms. No run of characters has two line ends in a row, and no file of text has a NUL.
_GAP = "\0\n\n\1"


class Spans(NamedTuple):
    """Terms within a padded array of bytes: a row with the start and the length of each."""

    text: Array
    places: Array

    @property
    def octets(self) -> Array:
        octets: Array = np.ndarray(len(self.text) - 7, np.uint64, self.text.data, strides=1)
        return octets


class Vocabulary:
    """Numbers terms in the order of their arrival. One thread may `add` while others `find`."""

    def __init__(self) -> None:
        self.count = 0
        # Replaced as one, so that other threads see a consistent table. No record is at place 0.
        self._table = (np.zeros(1024, np.uint64), np.empty(1024, np.uint64), 1)

    @classmethod
    def of(cls, terms: Iterable[str]) -> Self:
        encoded = [term.encode("utf-8", "surrogatepass") for term in terms]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        text = np.frombuffer(bytearray().join([*encoded, bytes(PADDING)]), np.uint8)
        vocabulary = cls()
        vocabulary.add(Spans(text, np.column_stack([lengths.cumsum() - lengths, lengths])))
        slots, records, used = vocabulary._table
        vocabulary._table = (slots, records[:used].copy(), used)
        return vocabulary

    def find(self, spans: Spans) -> Array:
        """The terms' numbers, with -1 for those that are not here."""
        slots, records, used = self._table
        numbers = np.empty(len(spans.places), np.int32)
        look_up(spans.octets, spans.places, frozen(slots), frozen(records), used, numbers)
        return numbers

    def add(self, spans: Spans) -> Array:
        """The terms' numbers, with new ones for those that were not here."""
        slots, records, used = self._table
        terms = len(spans.places)
        needed = used + 3 * terms + int(spans.places[:, 1].sum()) // 8
        if needed >= 2**32:
            raise InputError("The vocabulary has passed its limit of 32 GB. Lower ngrams.")
        if needed > len(records):
            records = np.empty(2 * needed, np.uint64)
            records[:used] = self._table[1][:used]
        if 2 * (self.count + terms) > len(slots):
            slots = np.zeros(2 << (self.count + terms).bit_length(), np.uint64)
            rehash(self._table[0], slots)
        numbers = np.empty(terms, np.int32)
        used, self.count = add_terms(
            spans.octets, spans.places, slots, records, used, self.count, numbers
        )
        self._table = (slots, records, used)
        return numbers

    def sorted(self, numbers: Array) -> tuple[Array, Array]:
        """These numbers in the alphabetical order of their terms, and the terms as strings."""
        slots, records, _ = self._table
        places = slots.astype(np.uint32)
        places.sort()
        places = places[len(places) - self.count :][numbers].astype(np.int64)
        # UTF-8 sorts as strings do. Ordering by eight bytes leaves little for Python's slow sort.
        prefixes = records[places + 1].byteswap()
        order = prefixes.argsort()
        prefixes, places, numbers = prefixes[order], places[order], numbers[order]
        terms = np.empty(len(places), object)
        start, gap = 0, np.frombuffer(_GAP.encode(), np.uint8)
        while start < len(places):
            last = prefixes[min(start + _PIECE, len(places)) - 1]
            piece = slice(start, int(prefixes.searchsorted(last, "right")))
            lengths = records[places[piece]].astype(np.uint32).astype(np.int64)
            text = np.empty(lengths.sum() + len(gap) * len(lengths), np.uint8)
            write_terms(records.view(np.uint8), places[piece], lengths, gap, text)
            terms[piece] = str(text[: -len(gap)].data, "utf-8", "surrogatepass").split(_GAP)
            order = terms[piece].argsort(kind="stable")
            terms[piece], numbers[piece] = terms[piece][order], numbers[piece][order]
            start = piece.stop
        return numbers, terms
