"""What a word is: as a regular expression, and as the table that the kernels read."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from fastfs._utils.types import Array
from fastfs.io.text.units import Units, joined
from fastfs.io.text.vocabulary import PADDING
from fastfs_kernels.text.tokens import (
    CONTEXTUAL,
    KNOWN,
    LETTER,
    MARK,
    PAGE_BITS,
    flag_contextual,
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


def words_in(documents: list[str], lowercase: bool) -> Units:
    """The words that `word_pattern` finds in the `normalized` documents."""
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
    starts, ends = np.empty(len(text) // 3 + 1, np.int64), np.empty(len(documents) + 1, np.int64)
    split_words(text, _table(lowercase), words, starts, ends)
    return Units(words, starts[: ends[-1] + 1], ends)


def given_words(documents: Iterable[Iterable[bytes]]) -> Units:
    words: list[bytes] = []
    ends = [0]
    for document in documents:
        words += document
        ends.append(len(words))
    text = np.frombuffer(bytearray(b" ").join([*words, bytes(PADDING)]), np.uint8)
    lengths = np.fromiter(map(len, words), np.int64, len(words)) + 1
    return Units(text, np.append(0, lengths.cumsum()), np.array(ends))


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
