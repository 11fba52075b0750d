"""Cells to numbers: missing values, decimal commas and thousands separators."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from fastfs.data.readers.rows import JOINT, Row
from fastfs.types import Array

#: Missing in any column.
MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})
#: Missing among numbers, in any letter case. "None" could be a label.
_NO_NUMBER = frozenset({*(word.lower() for word in MISSING), "none", "?"})
_GAP = re.compile(r"\0(?:NA)?(?![^\0])")
#: Cells parsed at a time.
_BATCH = 50_000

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
    step = 1 + _BATCH // width
    for start in range(0, len(rows), step):
        batch = slice(start, start + step)
        lines = [rewrite(row.packed) for row in rows[batch]]
        # Columns that had text so far likely go on so, and the others are likely plain numbers.
        awkward = textual[start - 1] if start else _parse_cells(lines[0].split(JOINT))[1]
        plain, others = np.flatnonzero(~awkward), np.flatnonzero(awkward)
        try:
            numbers[batch, plain] = _parse_plain(lines, plain)
        except ValueError:
            others = np.arange(width)
        if wanted := others.tolist():
            split = (line.split(JOINT, wanted[-1] + 1) for line in lines)
            parsed = _parse_cells([cells[column] for cells in split for column in wanted])
            numbers[batch, others], textual[batch, others] = (
                p.reshape(len(lines), -1) for p in parsed
            )
    return numbers, textual


def _parse_plain(lines: list[str], columns: Array) -> Array:
    """The quick way, for columns of numbers with NA or nothing where they are missing."""
    if not len(columns):
        return np.empty((len(lines), 0))
    load = partial(
        np.loadtxt, delimiter=JOINT, usecols=(columns + 1).tolist(), comments=None, ndmin=2
    )
    try:
        return load(JOINT + line for line in lines)
    except ValueError:
        return load(_GAP.sub("\0nan", JOINT + line) for line in lines)


def _parse_cells(cells: list[str]) -> tuple[Array, Array]:
    parsed = np.array(list(map(_number, cells)), object)
    return parsed.astype(np.float64), np.equal(parsed, None)  # type: ignore[call-overload]


def _number(cell: str) -> float | None:
    cell = cell.strip().replace("\u2212", "-")
    if cell.lower() in _NO_NUMBER:
        return np.nan
    try:
        return float(cell.replace("_", "x"))  # Python would read 309_1 as a number.
    except ValueError:
        return float(re.sub(r"[^\d.+-]", "", cell)) if _SPACED.fullmatch(cell) else None


def _notation(rows: Sequence[Row], delimiter: str) -> Callable[[str], str]:
    """What rewrites a row in Python's notation. Numbers that stay in doubt become text."""
    marked = list(islice(_marked_cells(rows), 5000))
    votes = Counter(_vote(cell) for cell in marked if not _EITHER.fullmatch(cell))
    point, comma = (votes[mark, False] + votes[mark, True] for mark in ".,")
    if marked and not point and not comma:
        # Semicolons come from places where 1,234 is a fraction.
        comma = delimiter == ";" and any("," in cell for cell in marked)
        if not comma and _could_be_counts(rows, 0 if delimiter == ";" else 100):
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


def _could_be_counts(rows: Sequence[Row], least: int) -> bool:
    """Whether a column mixes numbers like 1.234 with whole ones from `least` to 999."""
    dotted, whole = set(), set()
    for row in rows[: 1 + 100_000 // rows[0].width]:
        for column, cell in enumerate(row.cells):
            if "." in cell and _EITHER.fullmatch(cell):
                dotted.add(column)
            elif cell.isdecimal() and len(cell) < 4 and int(cell) >= least:
                whole.add(column)
    return bool(dotted & whole)
