"""Which columns and rows of a plain table hold names or text, and not values."""

import re
from collections.abc import Collection

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.names import fold_case
from fastfs.errors import listing, warn
from fastfs.io.metadata.name_matching import in_sample_sheet
from fastfs.io.readers.options import ReadOptions
from fastfs.io.tables.headings import (
    headed_id,
    is_counter_heading,
    is_id_heading,
    is_label_heading,
    is_numeric_id_heading,
    is_unheaded,
    zero_padded,
)
from fastfs.io.tables.numerals import is_numeral
from fastfs.io.tables.table import Table

_DECORATED = re.compile(r"-?[$€£] ?-?[\d.,]+|-?[\d.,]+\s?[%€]|\([\d.,]+\)|[\d.,]+-")

#: So many numbers do not count up by chance, in any of thousands of columns; or in the first few.
_SURE_RUN, _LIKELY_RUN, _FIRST_FEW = 12, 6, 3


def name_column(table: Table, request: ReadOptions, axis: str) -> int | None:
    """The column that names the rows, which are samples or features as `axis` says."""
    headings, sample_sheet_ids = table.headings, request.sample_sheet_ids
    if isinstance(chosen := getattr(request, f"{axis}_names"), str):
        return table.column_named(chosen, f"{axis}_names")

    def can_name(column: int) -> bool:
        """Samples' names do not repeat like levels, unless they are those of a sheet."""
        if axis != "sample" or is_unheaded(headings[column]):
            return True
        cells = table.column(column)
        return not _like_levels(cells) or bool(in_sample_sheet(set(cells), sample_sheet_ids).any())

    numbers = table.numbers_in(0)
    headed = next(filter(can_name, headed_names(table)), None)
    if headed and is_unheaded(headings[0]) and numbers[0] in (0, 1) and _distinct_whole(numbers):
        return headed  # Column 0 is only the row numbers that pandas and R write by default.
    if _holds_names(table, numbers, axis) and can_name(0):
        return 0
    if sample_sheet_ids and axis == "sample":
        listed = len(sample_sheet_ids.intersection(map(fold_case, table.column(0))))
        if 2 * listed >= min(len(numbers), len(sample_sheet_ids)):
            return 0
    if headed is None and _could_be_ids(table, numbers, axis):
        warn(
            f"The first column of {table.origin} is read as values, though its whole numbers "
            f"could be ids. If they are, set {axis}_names={headings[0]!r}, or call it id."
        )
    return headed


def headed_names(table: Table) -> list[int]:
    """The columns of text whose headings say that they are names."""
    columns, headings = table.worded, table.headings
    return [column for column in columns if headings[column] and is_id_heading(headings[column])]


def _holds_names(table: Table, numbers: Array, axis: str) -> bool:
    heading, text_cell_rows = table.headings[0], table.text_cell_rows[table.text_cell_columns == 0]
    if is_unheaded(heading) or (len(text_cell_rows) and is_id_heading(heading)):
        return True
    if is_numeric_id_heading(heading):
        return not (numbers[np.isfinite(numbers)] % 1).any()
    first = table.column(0)
    if is_label_heading(heading) or (axis == "sample" and _like_levels(first)):
        return False
    worded = not all(map(is_numeral, first[text_cell_rows]))
    return bool(
        (worded and 2 * np.isnan(numbers).sum() >= len(first)) or any(map(zero_padded, first))
    )


def repeated_ids(table: Table, names_at: int | None) -> list[int]:
    """The first column, if its numbers are ids that repeat. "Runs" or "Records" is a count."""
    heading = table.headings[0]
    counts = fold_case(heading).endswith("s") and not fold_case(heading).endswith("ids")
    if names_at == 0 or counts or is_unheaded(heading) or 0 in table.worded:
        return []
    named = _holds_names(table, table.numbers_in(0), "sample")
    return [0] if named and _like_levels(table.column(0)) else []


def _like_levels(cells: Array) -> bool:
    return 2 * len(set(cells)) <= len(cells)


def _could_be_ids(table: Table, numbers: Array, axis: str) -> bool:
    if not _stands_apart(table, 0) or _numbers_rows(table, 0):
        return False
    # Features are seldom without names, and their ids may repeat.
    return _whole(numbers) if axis == "feature" else len(numbers) > 2 and _distinct_whole(numbers)


def _stands_apart(table: Table, column: int) -> bool:
    """Whether its heading is neither a label's nor one of a series, as g1 is beside g2."""
    stems = [h.rstrip("0123456789") for h in table.headings[max(column - 1, 0) : column + 2]]
    heading, stem = table.headings[column], stems[min(column, 1)]
    in_series = table.header and stem != heading and stems.count(stem) > 1
    return not in_series and not is_label_heading(heading)


def id_columns(table: Table, names_at: int | None, *, counters: bool = True) -> list[int]:
    """Further columns of whole numbers that tell the rows apart: "patient_id", or a counter."""
    headings = table.headings
    ids = [c for c in headed_id(headings) if _distinct_whole(table.numbers_in(c))]
    if counters:
        steps = np.diff(table.numbers(table.rows[:_SURE_RUN], range(len(headings))), axis=0)
        edges = [*range(len(headings))[:_FIRST_FEW], len(headings) - 1]
        tried = {*np.flatnonzero((steps == 1).all(0) & (len(steps) >= _SURE_RUN - 1)), *edges}
        tried.update(np.flatnonzero([len(h) < 16 and is_counter_heading(h) for h in headings]))
        tried -= {0} if is_unheaded(headings[0]) else set()  # It is left out in any case.
        ids += [int(column) for column in tried if _numbers_rows(table, column)]
    return sorted(set(ids) - {names_at})


def _numbers_rows(table: Table, column: int) -> bool:
    numbers, heading = table.numbers_in(column), table.headings[column]
    if not _distinct_whole(numbers) or not _stands_apart(table, column):
        return False
    if counts_up(heading, numbers):
        return True
    # A first column may have been shuffled, or have lost some rows, since it was numbered.
    shuffled, rising = np.ptp(numbers) == len(numbers) - 1, (np.diff(numbers) > 0).all()
    dense = numbers.min() >= 0 and numbers.max() <= 2 * len(numbers)
    return bool(not column and len(numbers) >= _SURE_RUN and (shuffled or (rising and dense)))


def counts_up(name: str, numbers: Array) -> bool:
    """Whether its values, or its name over distinct whole numbers, show it to be a counter."""
    if len(numbers) < 3 or not _distinct_whole(numbers):
        return False
    return is_counter_heading(name) or (len(numbers) >= _LIKELY_RUN and all(np.diff(numbers) == 1))


def counter_rows(table: Table, names: Array, samples: list[int]) -> list[int]:
    """With features in rows, the first rows that only number the samples."""
    first = table.rows[:_FIRST_FEW]
    return [
        int(row)
        for row, numbers in zip(first, table.numbers(first, samples), strict=True)
        if counts_up(str(names[row]), numbers)
        if is_counter_heading(str(names[row])) or len(numbers) >= _SURE_RUN
    ]


def _whole(numbers: Array) -> bool:
    return bool(np.isfinite(numbers).all() and not (numbers % 1).any())


def _distinct_whole(numbers: Array) -> bool:
    return _whole(numbers) and len(np.unique(numbers)) == len(numbers)


def text_rows(table: Table, ignored: Collection[int | None]) -> list[int]:
    """Rows of words across the columns that otherwise hold numbers."""
    words = np.bincount(table.text_cell_columns, minlength=len(table.headings))
    numeric = table.numeric_counts >= np.maximum(words, 1)
    numeric[[column for column in ignored if column is not None]] = False
    rows = np.flatnonzero(np.bincount(table.text_cell_rows[numeric[table.text_cell_columns]]) > 1)
    rows = rows[np.isnan(table.numbers(rows, np.flatnonzero(numeric))).all(axis=1)]
    cells = table.text(rows, np.flatnonzero(numeric))
    return [
        int(row) for row, text in zip(rows, cells, strict=True) if not any(map(is_numeral, text))
    ]


def text_columns(table: Table, rows: Array, ignored: Collection[int | None]) -> list[int]:
    """The columns of text. A column of numbers with some text in it is an error."""
    within, headings = np.isin(table.text_cell_rows, rows), table.headings
    cell_rows, cell_columns = table.text_cell_rows[within], table.text_cell_columns[within]
    columns = [c for c in np.unique(cell_columns).tolist() if c not in ignored]
    mixed, logical = [], []
    for column in columns:
        if is_label_heading(headings[column]) or is_id_heading(headings[column]):
            continue
        places = cell_rows[cell_columns == column]
        words = set(table.text(places, [column])[:, 0])
        numbers = table.numbers(rows, [column] if table.numeric_counts[column] else [])
        numbers = numbers[~np.isnan(numbers)]
        if len(numbers) >= len(places) or len(set(numbers)) > len(words):
            raise table.not_a_number(places[0], column)
        if all(is_numeral(word) and word.count(".") + word.count(",") == 1 for word in words):
            raise table.not_a_number(places[0], column)
        if all(map(_DECORATED.fullmatch, words)):
            raise table.not_a_number(places[0], column, "Save plain numbers, such as -1.5.")
        if len(numbers):
            mixed.append(headings[column])
        elif all(fold_case(word) in ("true", "false") for word in words):
            logical.append(headings[column])
    if doubtful := mixed + logical * (len(logical) > 1):  # One such column is likely the label.
        warn(
            f"The columns {listing(doubtful, 5)} of {table.origin} are mostly text, and are not "
            "read as values. If they should be, write numbers, or NA where a value is missing."
        )
    return columns
