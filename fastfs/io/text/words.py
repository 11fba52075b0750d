"""What a word is: as a regular expression, and as the table that the kernels read."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from fastfs._utils.types import Array
from fastfs.io.text.vocabulary import PADDING, Spans
from fastfs_kernels.text.tokens import (
    CONTEXTUAL,
    END,
    KNOWN,
    LETTER,
    MARK,
    PAGE_BITS,
    flag_contextual,
    ngram_spans,
    split_words,
)

_CODE_POINTS = 0x110000
#: Where the marks lie that belong to words. Those in between make emoji.
_MARK_RANGES = (range(0x300, 0x20D0), range(0x2CEF, 0xFE00))
#: Characters, other than combining marks, whose normal form depends on their neighbours:
#: sigma, Hangul jamo and Kirat Rai vowels.
_CONTEXTUAL = re.compile("[\u03a3\u1160-\u11ff\U00016d67\U00016d68]")
#: A text may be cut before these: they are in no word, and change no neighbour's normal form.
_BREAK = re.compile(
    r"[^\w\x80-\U0010ffff'.:^`]|[\s\u3001\u3002\uff01\uff0c\uff1b\uff1f]"
    r"|(?<=[a-zA-Z0-9])['.:](?=[a-zA-Z0-9])"
)
_TABLES: dict[bool, Array] = {}


def normalized(text: str, lowercase: bool) -> str:
    """Text as it is searched for words: accents are composed, so that "é" has one spelling."""
    if lowercase:  # Python lowers the Turkish İ to an i and a second, combining dot.
        text = text.lower().replace("i\u0307", "i")
    return unicodedata.normalize("NFC", text)


def pieces(text: str, size: int, cut: re.Pattern[str] = _BREAK) -> Iterator[str]:
    """A long text in parts of about this size, each starting at a `cut`: between words."""
    start = 0
    while found := cut.search(text, start + size):
        yield text[start : found.start()]
        start = found.start()
    yield text[start:]


@cache
def word_pattern() -> str:
    r"""scikit-learn's \b\w\w+\b, extended to combining marks, so that Hindi words stay whole."""
    marks = "".join(filter(_is_mark, (chr(point) for part in _MARK_RANGES for point in part)))
    return rf"\w[\w{marks}]+"


def _is_mark(character: str) -> bool:
    within = any(ord(character) in part for part in _MARK_RANGES)
    return within and unicodedata.category(character) in ("Mn", "Mc")


@dataclass
class Words:
    """The words of some documents."""

    #: In UTF-8, each with a space after it, and then `PADDING`.
    text: Array
    #: Where each word starts in the text, and where the last ends.
    starts: Array
    #: How many words there are before each document, and in all.
    ends: Array

    @classmethod
    def of(cls, documents: Iterable[Iterable[bytes]]) -> Self:
        words: list[bytes] = []
        ends = [0]
        for document in documents:
            words += document
            ends.append(len(words))
        text = np.frombuffer(bytearray(b" ".join([*words, bytes(PADDING)])), np.uint8)
        lengths = np.fromiter(map(len, words), np.int64, len(words)) + 1
        return cls(text, np.append(0, lengths.cumsum()), np.array(ends))

    @classmethod
    def found_in(cls, documents: list[str], lowercase: bool) -> Self:
        """Those that `word_pattern` finds in the `normalized` documents."""
        table = _table(lowercase)
        encoded = [document.encode("utf-8", "surrogatepass") for document in documents]
        text = joined(encoded)
        if not all(map(str.isascii, documents)):
            contextual = _contextual_documents(text, len(documents), lowercase)
            for at in contextual.tolist():
                encoded[at] = normalized(documents[at], lowercase).encode("utf-8", "surrogatepass")
            if len(contextual):  # Composing makes characters that the table may lack.
                text = joined(encoded)
                _contextual_documents(text, len(documents), lowercase)
        words = np.empty(len(text) + PADDING, np.uint8)
        starts = np.empty(len(text) // 3 + 1, np.int64)
        ends = np.empty(len(documents) + 1, np.int64)
        split_words(text, table, words, starts, ends)
        return cls(words, starts[: ends[-1] + 1], ends)

    def ngrams(self, shortest: int, longest: int) -> tuple[Spans, Array]:
        """The runs of so many words, and where each document's end, after a leading 0."""
        places, ends = ngrams_in(self.starts, self.ends, shortest, longest, 1)
        return Spans(self.text, places), ends

    def last(self, count: int) -> bytes:
        """The last words, each with a space after it."""
        starts = self.starts[-count - 1 :]
        return self.text[starts[0] : starts[-1]].tobytes()

    def keep(self, mask: Array) -> None:
        """Drop the other words, and close the gaps."""
        lengths = np.diff(self.starts)
        kept = self.text[: self.starts[-1]][mask.repeat(lengths)]
        self.text[: len(kept)] = kept
        self.starts = np.append(0, lengths[mask].cumsum())
        self.ends = np.append(0, mask.cumsum())[self.ends]


def ngrams_in(
    starts: Array, runs: Array, shortest: int, longest: int, gap: int, keep_short: bool = False
) -> tuple[Array, Array]:
    """What `ngram_spans` finds. With `keep_short`, a run of under `shortest` units is one term."""
    units = np.diff(runs)
    most = int(units.max(initial=0))
    least = np.minimum(units + (not keep_short), min(shortest, most + 1))
    longest = min(longest, most)
    sizes = np.maximum(np.minimum(units, longest) - least + 1, 0)
    count = (sizes * (2 * (units - least) - sizes + 3)).sum() // 2  # One fewer of each next size.
    places, ends = np.empty((count, 2), np.int64), np.empty_like(runs)
    ngram_spans(starts, runs, least, longest, gap, places, ends)
    return places, ends


def joined(encoded: list[bytes]) -> Array:
    """Documents as the kernels take them."""
    return np.frombuffer(bytes([END]).join([*encoded, b""]), np.uint8)


def _contextual_documents(text: Array, documents: int, lowercase: bool) -> Array:
    """Those that the table alone cannot normalise. Adds the text's characters to the table."""
    while True:
        contextual, absent = np.zeros(documents, bool), np.zeros(_CODE_POINTS >> PAGE_BITS, bool)
        flag_contextual(text, _table(lowercase), contextual, absent)
        if not absent.any():
            return np.flatnonzero(contextual)
        for page in np.flatnonzero(absent).tolist():
            _fill(_table(lowercase), page, lowercase)


def _table(lowercase: bool) -> Array:
    """All of Unicode would take seconds to describe, so pages are filled as they are met."""
    if lowercase not in _TABLES:
        table = np.zeros(_CODE_POINTS, np.int64)
        _fill(table, 0, lowercase)
        # Threads that race here must end up with one table, which `cache` does not ensure.
        _TABLES.setdefault(lowercase, table)
    return _TABLES[lowercase]


def _fill(table: Array, page: int, lowercase: bool) -> None:
    points = range(page << PAGE_BITS, (page + 1) << PAGE_BITS)
    table[points.start : points.stop] = [_entry(chr(point), lowercase) for point in points]


def _entry(character: str, lowercase: bool) -> int:
    folded = character.lower() if lowercase else character
    own, new = (text.encode("utf-8", "surrogatepass") for text in (character, folded))
    flags = KNOWN
    if (
        len(new) != len(own)
        or not unicodedata.is_normalized("NFC", folded)
        or unicodedata.category(character).startswith("M")
        or _CONTEXTUAL.match(character)
    ):
        flags, folded, new = flags | CONTEXTUAL, character, own
    if re.match(r"\w", folded):
        return flags | LETTER | int.from_bytes(new, "little")
    return flags | MARK | int.from_bytes(new, "little") if _is_mark(folded) else flags | ord(" ")
