"""Which columns and rows of a plain table hold names or text, and not values."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from fastfs.data.dataset import fold
from fastfs.data.readers.headings import (
    is_unheaded,
    names_a_label,
    names_numbered_rows,
    names_rows,
    zero_padded,
)
from fastfs.data.readers.numerals import is_numeral
from fastfs.data.readers.table import Table
from fastfs.errors import listing, unknown, warn
from fastfs.types import Array

_DECORATED = re.compile(r"-?[$€£] ?-?[\d.,]+|-?[\d.,]+\s?[%€]|\([\d.,]+\)|[\d.,]+-")


def name_column(table: Table, chosen: Any, axis: str, sheet_names: frozenset[str]) -> int | None:
    """The column that names the rows, which are samples or features as `axis` says."""
    headings = table.headings
    if isinstance(chosen, str):
        folded = [fold(heading) for heading in headings]
        if fold(chosen) not in folded:
            raise unknown(f"column for {axis}_names", chosen, headings)
        return folded.index(fold(chosen))
    first = table.columns([0])[0]
    headed = next(iter(headed_names(table)), None)
    if _is_row_number(table) and headed is not None:
        return headed
    listed = len(sheet_names.intersection(map(fold, first))) if axis == "sample" else 0
    if _holds_names(table, first, axis) or 2 * listed >= max(1, min(len(first), len(sheet_names))):
        return 0
    if headed is None and _could_be_ids(table, axis):
        warn(
            f"The first column of {table.origin} is read as values, though its whole numbers "
            f"could be ids. If they are, set {axis}_names={headings[0]!r}, or call it id."
        )
    return headed


def headed_names(table: Table) -> list[int]:
    """The columns of text whose headings say that they are names."""
    columns = np.flatnonzero(table.textual.any(axis=0)).tolist()
    headings = table.headings
    return [column for column in columns if headings[column] and names_rows(headings[column])]


def _is_row_number(table: Table) -> bool:
    """Whether the first column is the count that pandas and R write unless told not to."""
    numbers = table.numbers[:, 0]
    return is_unheaded(table.headings[0]) and _distinct_whole(numbers) and numbers[0] in (0, 1)


def _holds_names(table: Table, first: Array, axis: str) -> bool:
    heading, numbers, words = table.headings[0], table.numbers[:, 0], first[table.textual[:, 0]]
    if is_unheaded(heading) or (len(words) and names_rows(heading)):
        return True
    if names_numbered_rows(heading):
        return not (numbers[np.isfinite(numbers)] % 1).any()
    if names_a_label(heading) or (axis == "sample" and 2 * len(set(first)) <= len(first)):
        return False
    mostly_words = not all(map(is_numeral, words)) and 2 * np.isnan(numbers).sum() >= len(first)
    return bool(mostly_words or any(map(zero_padded, first)))


def _could_be_ids(table: Table, axis: str) -> bool:
    headings, numbers = table.headings, table.numbers[:, 0]
    in_series = len({heading.rstrip("0123456789") for heading in headings[:2]}) == 1  # As g1, g2.
    if (table.header and in_series) or names_a_label(headings[0]):
        return False
    if axis == "feature":  # Features are seldom without names, and their ids may repeat.
        return _whole(numbers)
    return len(numbers) > 2 and _distinct_whole(numbers)


def id_columns(table: Table, names_at: int | None) -> list[int]:
    """Further columns of distinct whole numbers, under a heading like "patient_id"."""
    return [
        column
        for column, heading in enumerate(table.headings)
        if heading[-2:].lower() == "id" and names_rows(heading) and column != names_at
        if _distinct_whole(table.numbers[:, column])
    ]


def _whole(numbers: Array) -> bool:
    return bool(np.isfinite(numbers).all() and not (numbers % 1).any())


def _distinct_whole(numbers: Array) -> bool:
    return _whole(numbers) and len(np.unique(numbers)) == len(numbers)


def text_rows(table: Table, ignored: Collection[int | None]) -> list[int]:
    """Rows of words across the columns that otherwise hold numbers."""
    present = ~np.isnan(table.numbers)
    numeric = present.any(axis=0) & (present.sum(axis=0) >= table.textual.sum(axis=0))
    numeric[[column for column in ignored if column is not None]] = False
    texts, values = table.textual[:, numeric].sum(axis=1), present[:, numeric].sum(axis=1)
    rows = np.flatnonzero((texts > 1) & (values == 0)).tolist()
    cells = table.text(rows, np.flatnonzero(numeric).tolist())
    return [row for row, text in zip(rows, cells, strict=True) if not any(map(is_numeral, text))]


def text_columns(table: Table, rows: Sequence[int], ignored: Collection[int | None]) -> list[int]:
    """The columns of text. A column of numbers with some text in it is an error."""
    textual, headings = table.textual[list(rows)], table.headings
    columns = [c for c in np.flatnonzero(textual.any(axis=0)).tolist() if c not in ignored]
    mixed, logical = [], []
    for column, cells in zip(columns, table.text(rows, columns).T, strict=True):
        if names_a_label(headings[column]) or names_rows(headings[column]):
            continue
        words, numbers = cells[textual[:, column]], table.numbers[rows, column]
        numbers, first = numbers[~np.isnan(numbers)], rows[int(textual[:, column].argmax())]
        if len(numbers) >= len(words) or len(set(numbers)) > len(set(words)):
            raise table.not_a_number(first, column)
        if all(is_numeral(word) and word.count(".") + word.count(",") == 1 for word in words):
            raise table.not_a_number(first, column)
        if all(map(_DECORATED.fullmatch, words)):
            raise table.not_a_number(first, column, "Save plain numbers, such as -1.5.")
        if len(numbers):
            mixed.append(headings[column])
        elif set(map(fold, set(words))) <= {"true", "false"}:
            logical.append(headings[column])
    if doubtful := mixed + logical * (len(logical) > 1):  # One such column is likely the label.
        warn(
            f"The columns {listing(doubtful, 5)} of {table.origin} are mostly text, and are not "
            "read as values. If they should be, write numbers, or NA where a value is missing."
        )
    return columns
