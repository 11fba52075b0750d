"""Cells to numbers: missing values, decimal commas and thousands separators."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastfs._utils.types import Array
from fastfs.io.tables.rows import CELL_SEP

#: Missing in any column. The brackets are from TCGA, cBioPortal and the GDC. The rest are what
#: spreadsheets save for a formula that failed.
MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "'--", "[Unknown]"}
    | {f"[Not {word}]" for word in ("Available", "Applicable", "Evaluated", "Reported")}
    | {"[Discrepancy]", "[Pending]"}
    | {f"#{error}!" for error in ("DIV/0", "VALUE", "REF", "NUM", "NULL", "SPILL", "CALC", "ERROR")}
    | {"#NAME?"}
)
#: Missing among numbers, in any letter case. "None" could be a label.
_NO_NUMBER = frozenset({*(word.lower() for word in MISSING), "none", "?", "no data"})

_PLAIN = r"^-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
#: Spares Python the cells that are plainly words.
_NO_WORD = rf"(?i)^([^a-df-z]*|.?(inf|infinity|nan)|{'|'.join(map(re.escape, _NO_NUMBER))})$"
_SPACED = re.compile(r"[+-]?[1-9]\d{0,2}([ '\u2019\xa0\u202f]\d{3})+(\.\d*)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_DECIMAL = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MARKED = re.compile(r"\0 *([+-]?[\d.,]*[.,]\d+(?:[eE][+-]?\d+)?) *(?![^\0])")
_NUMERAL = re.compile(r"[+\-\u2212]?[\d.,]*\d\.?([eE][+-]?\d+)?")


class Notation(NamedTuple):
    #: With "", numbers that have either mark are in doubt, and become text.
    decimal: str = "."
    #: Whether the other mark groups thousands.
    grouped: bool = False
    #: Whether some cell or the user has shown the decimal mark.
    certain: bool = False


def is_numeral(cell: str) -> bool:
    """Whether a cell is a number in some notation."""
    return _NUMERAL.fullmatch(cell) is not None


def parse_numbers(
    cells: pa.Array, notation: Notation, likely: Array | bool = True
) -> tuple[Array, Array]:
    """Arrow text as exact float64 (NaN where it is no number), and the places of the words.

    `likely` masks the cells that are worth trying as plain numbers first.
    """
    _, offsets, data = cells.buffers()
    if notation.decimal != ".":
        marks = bytes.maketrans(b".,", b",." if notation.decimal else b",,")
        data = pa.py_buffer(data.to_pybytes().translate(marks))

    def only(mask: Array) -> pa.Array:
        """The cells with the others null, without a copy."""
        bits = np.packbits(np.append(np.zeros(cells.offset, bool), mask), bitorder="little")
        buffers = [pa.py_buffer(bits), offsets, data]
        return pa.Array.from_buffers(pa.string(), len(cells), buffers, offset=cells.offset)

    starts = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    plain = (starts[1:] > starts[:-1]) & likely
    if plain.any():
        plain &= np.frombuffer(data, np.uint8).take(starts[:-1], mode="clip") <= ord("9")
    try:
        numbers = _floats(only(plain))
    except pa.ArrowInvalid:
        numbers, plain = np.empty(len(cells)), np.zeros(len(cells), bool)
    others = np.flatnonzero(~plain)
    numbers[others], textual = _parse_any(only(~plain).take(others), notation.grouped)
    return numbers, others[textual]


def _floats(cells: pa.Array) -> Array:
    """The values under nulls are arbitrary."""
    return np.frombuffer(cells.cast(pa.float64()).buffers()[1], np.float64, len(cells))


def _parse_any(cells: pa.Array, grouped: bool) -> tuple[Array, Array]:
    distinct = pc.dictionary_encode(pc.utf8_trim_whitespace(cells))
    words, codes = distinct.dictionary, np.asarray(distinct.indices)
    numbers, textual = np.full(len(words), np.nan), np.ones(len(words), bool)
    plain = np.asarray(pc.match_substring_regex(words, _PLAIN))
    numbers[plain], textual[plain] = _floats(words.filter(plain)), False
    odd = np.asarray(pc.match_substring_regex(words, _NO_WORD)) & ~plain
    found = [_number(cell, grouped) for cell in words.filter(odd).to_pylist()]
    numbers[odd], textual[odd] = np.array(found, float), [number is None for number in found]
    return numbers[codes], textual[codes]


def _number(cell: str, grouped: bool) -> float | None:
    cell = cell.replace("\u2212", "-")
    if cell.lower() in _NO_NUMBER:
        return np.nan
    if _SPACED.fullmatch(cell) or (grouped and _GROUPED.fullmatch(cell)):
        return float(re.sub(r"[^\d.+-]", "", cell))
    try:
        return float(cell.replace("_", "x"))  # Python would read 309_1 as a number.
    except ValueError:
        return None


def find_notation(rows: Sequence[str], sep: str) -> Notation:
    """The notation that most cells of some packed rows show."""
    text = (CELL_SEP + row for row in rows if "," in row or "." in row)
    marked = list(islice((found[1] for row in text for found in _MARKED.finditer(row)), 5000))
    votes = Counter(_vote(cell) for cell in marked if not _EITHER.fullmatch(cell))
    point, comma = (votes[mark, False] + votes[mark, True] for mark in ".,")
    if point or comma:
        mark = "," if comma > point else "."
        return Notation(mark, bool(votes[mark, True]), certain=True)
    if sep == ";" and any("," in cell for cell in marked):
        return Notation(",")  # Semicolons come from places where 1,234 is a fraction.
    return Notation("" if marked and _could_be_counts(rows, 0 if sep == ";" else 100) else ".")


def _vote(cell: str) -> tuple[str, bool]:
    """The decimal mark that a cell shows, and whether it groups thousands."""
    for mark, text in ((".", cell), (",", cell.translate(str.maketrans(",.", ".,")))):
        if _DECIMAL.fullmatch(text) or _GROUPED.fullmatch(text):
            return mark, "," in text
    return "", False


def _could_be_counts(rows: Sequence[str], least: int) -> bool:
    """Whether a column mixes numbers like 1.234 with whole ones from `least` to 999."""
    cells = {(n, cell.strip()) for row in rows for n, cell in enumerate(row.split(CELL_SEP))}
    dotted = {column for column, cell in cells if "." in cell and _EITHER.fullmatch(cell)}
    return any(n in dotted and c.isdecimal() and len(c) < 4 and int(c) >= least for n, c in cells)
