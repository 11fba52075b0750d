"""Cells to numbers: missing values, decimal commas and thousands separators."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from fastfs.data.readers.rows import JOINT, Row
from fastfs.types import Array

#: Missing in any column.
MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
#: Missing among numbers, in any letter case. "None" could be a label.
_NO_NUMBER = frozenset({*(word.lower() for word in MISSING), "none", "?"})
_AS_NAN = dict.fromkeys(MISSING, "nan")

_SWAP_MARKS = str.maketrans(",.", ".,")
_SPACED = re.compile(r"[+-]?[1-9]\d{0,2}([ '\u2019\xa0\u202f]\d{3})+(\.\d*)?")
_GROUPED = re.compile(r"(?<![^\0]) *[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)? *(?![^\0])")
_DECIMAL = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MARKED = re.compile(r"\0 *([+-]?[\d.,]*[.,]\d+(?:[eE][+-]?\d+)?) *(?![^\0])")
_NUMERAL = re.compile(r"[+\-\u2212]?[\d.,]*\d\.?([eE][+-]?\d+)?")


def is_numeral(cell: str) -> bool:
    """Whether a cell is a number in some notation."""
    return _NUMERAL.fullmatch(cell) is not None


def parse_numbers(rows: Sequence[Row], width: int, delimiter: str) -> tuple[Array, Array]:
    """Each cell as an exact float64 (NaN if it is no number), and a mask of the cells of text."""
    rewrite = _notation(rows, delimiter)
    numbers = np.empty((len(rows), width))
    textual = np.zeros(numbers.shape, bool)
    awkward: list[int] = []  # Columns that had text in the row before, and likely do again.
    for place, row in enumerate(rows):
        # Python reads 309_1 as a number.
        cells = rewrite(row.packed).replace("_", "x").split(JOINT)
        parsed = {column: _number(cells[column]) for column in awkward}
        for column in awkward:
            cells[column] = "nan"
        try:
            numbers[place] = list(map(float, map(_AS_NAN.get, cells, cells)))  # type: ignore[arg-type]
        except ValueError:
            parsed = dict(enumerate(map(_number, cells))) | parsed
        awkward = [column for column, number in parsed.items() if number is None]
        for column, number in parsed.items():
            numbers[place, column] = np.nan if number is None else number
        for column in awkward:
            textual[place, column] = True
    return numbers, textual


def _number(cell: str) -> float | None:
    cell = cell.strip().replace("\u2212", "-")
    if cell.lower() in _NO_NUMBER:
        return np.nan
    try:
        return float(cell)
    except ValueError:
        return float(re.sub(r"[^\d.+-]", "", cell)) if _SPACED.fullmatch(cell) else None


def _notation(rows: Sequence[Row], delimiter: str) -> Callable[[str], str]:
    """What rewrites a row in Python's notation. Numbers that stay in doubt become text."""
    if delimiter != ";" and not any("," in row.packed for row in rows):
        return str
    marked = list(islice(_marked_cells(rows), 5000))
    votes = Counter(_vote(cell) for cell in marked if not _EITHER.fullmatch(cell))
    point, comma = (votes[mark, False] + votes[mark, True] for mark in ".,")
    if not point and not comma and delimiter == ";":
        # Semicolons come from places where 1,234 is a fraction and 1.234 may be a count.
        comma = any("," in cell for cell in marked)
        if not comma and _could_be_counts(rows):
            return lambda packed: packed.replace(".", ",")
    mark = "," if comma > point else "."

    def rewrite(packed: str) -> str:
        packed = packed.translate(_SWAP_MARKS) if mark == "," else packed
        if votes[mark, True]:
            return _GROUPED.sub(lambda found: found[0].replace(",", ""), packed)
        return packed

    return rewrite


def _marked_cells(rows: Sequence[Row]) -> Iterator[str]:
    for row in rows:
        if "," in row.packed or "." in row.packed:
            yield from (found[1] for found in _MARKED.finditer(JOINT + row.packed))


def _vote(cell: str) -> tuple[str, bool]:
    """The decimal mark that a cell shows, and whether it groups thousands."""
    for mark, text in ((".", cell), (",", cell.translate(_SWAP_MARKS))):
        if _DECIMAL.fullmatch(text) or _GROUPED.fullmatch(text):
            return mark, "," in text
    return "", False


def _could_be_counts(rows: Sequence[Row]) -> bool:
    """Whether a column mixes numbers like 1.234 with whole ones, all of them below 1000."""
    dotted, whole = set(), set()
    for row in rows:
        for column, cell in enumerate(row.cells):
            if _EITHER.fullmatch(cell):
                dotted.add(column)
            elif cell.isdecimal() and len(cell) < 4:
                whole.add(column)
    return bool(dotted & whole)
