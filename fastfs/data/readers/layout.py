"""What the rows and columns of a plain table are: names, annotations, samples or features."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastfs.data.dataset import Dataset, wrong_way_round
from fastfs.data.matrix import in_memory
from fastfs.data.readers.annotations import annotation_frame
from fastfs.data.readers.headings import (
    describes_features,
    fold,
    names_a_label,
    names_features,
    names_rows,
    zero_padded,
)
from fastfs.data.readers.numerals import is_numeral
from fastfs.data.readers.request import Request
from fastfs.data.readers.table import Table
from fastfs.errors import InputError, listing, unknown, warn
from fastfs.types import Array

_FEATURECOUNTS = ["geneid", "chr", "start", "end", "strand", "length"]
_WITH_UNIT = re.compile(r"-?[$€£] ?-?[\d.,]+|-?[\d.,]+\s?[%€]|\([\d.,]+\)|[\d.,]+-")
_TOTAL = re.compile(r"(grand )?totals?:?|sum")
_SUMMARY = re.compile(
    rf"{_TOTAL.pattern}|mean|average|__[a-z_]+|n_(unmapped|multimapping|nofeature|ambiguous)"
)


def from_table(table: Table, request: Request) -> Dataset:
    if not table.numbers.size:
        raise InputError(f"The matrix is empty: {table.origin} has no values.")
    table = _without_total(table)
    counted_features = [fold(heading) for heading in table.headings[:6]] == _FEATURECOUNTS
    features_in = request.features_in or ("rows" if counted_features else _by_sheet(table, request))
    if features_in == "rows":
        return _features_in_rows(table, request, expected=counted_features)
    if not features_in and names_features(table.headings[0]) and not request.sheet_names:
        warn(
            f"The rows of {table.origin} are read as samples, though its first column is "
            f'{table.headings[0]!r}. If they are features, set features_in="rows" (--features-in).'
        )
    return _features_in_columns(table, request)


def _without_total(table: Table) -> Table:
    """Drop a last row that is called "Total" and holds the sums."""
    last = len(table.lines) - 1
    if last < 2 or not _TOTAL.fullmatch(fold(table.text([last], [0])[0, 0])):
        return table
    given = np.isfinite(table.numbers[last])
    if not np.allclose(np.nansum(table.numbers[:last, given], 0), table.numbers[last, given], 1e-3):
        return table
    warn(f"Left out the row of totals on line {table.lines[last]} of {table.origin}.")
    return replace(
        table, numbers=table.numbers[:last], textual=table.textual[:last], lines=table.lines[:last]
    )


def _by_sheet(table: Table, request: Request) -> str | None:
    """Where the features are, if the sample sheet names rows or columns."""
    if not request.sheet_names or not table.header:
        return None
    across, down = (
        len(request.sheet_names.intersection(map(fold, names)))
        for names in (table.header, table.columns([0])[0])
    )
    if across == down:
        return "columns" if down else None
    return "rows" if across > down else "columns"


def _features_in_columns(table: Table, request: Request) -> Dataset:
    request.refuse_named_part("feature_names")
    headings, rows = table.headings, range(len(table.lines))
    names_at = _name_column(table, request, request.sample_names, "sample")
    _refuse_text_rows(table, names_at)
    notes = _text_columns(table, rows, names_at)
    ids = [
        column
        for column, heading in enumerate(headings)
        if heading[-2:].lower() == "id" and names_rows(heading) and column != names_at
        if _distinct_whole(table.numbers[:, column])
    ]
    if ids:
        warn(f"Not features, but ids: {listing(headings[c] for c in ids)} of {table.origin}.")
    features = _remaining(table, {names_at, *notes, *ids})
    names = None if names_at is None else table.columns([names_at])[0]
    if (
        names_at is not None
        and headings[names_at]
        and len(set(table.columns([names_at])[0])) < len(rows)
    ):
        notes.append(names_at)  # Names that repeat can pair or group the samples.
    notes = sorted({*notes, *ids})
    cells = zip([headings[column] for column in notes], table.columns(notes), strict=True)
    _warn_of_summaries(table, names, "samples")
    return Dataset(
        in_memory(table.block(rows, features), table.origin),
        feature_names=table.header and [headings[column] for column in features],
        sample_names=names,
        samples=annotation_frame(cells, table.origin) if notes else None,
        origin=table.origin,
    )


def _features_in_rows(table: Table, request: Request, *, expected: bool) -> Dataset:
    """`expected` says that the format has columns which describe the features."""
    request.refuse_named_part("sample_names")
    headings = table.headings
    names_at = _name_column(table, request, request.feature_names, "feature")
    facts = {c for c, heading in enumerate(headings) if describes_features(heading)} - {names_at}
    notes = _text_rows(table, {names_at, *facts})
    rows = np.delete(np.arange(len(table.lines)), notes).tolist()
    beside = sorted({*facts, *_text_columns(table, rows, names_at, facts)})
    samples = _remaining(table, {names_at, *beside})
    if beside and not (expected and len(beside) == 5):
        warn(
            f"Left out the columns {listing(headings[c] for c in beside)} of {table.origin}: they "
            "describe the features, and are not samples. Rename any that is a sample of numbers."
        )
    names = np.arange(len(table.lines)) if names_at is None else table.columns([names_at])[0]
    cells = zip(map(str, names[notes]), table.text(notes, samples), strict=True)

    def lookup(name: str) -> None:
        if fold(name) in (fold(headings[column]) for column in beside):
            raise wrong_way_round(name, table.origin)

    _warn_of_summaries(table, names[rows], "features")
    return Dataset(
        in_memory(table.block(rows, samples).T, table.origin),
        feature_names=None if names_at is None else names[rows],
        sample_names=table.header and [headings[column] for column in samples],
        samples=annotation_frame(cells, table.origin) if notes else None,
        origin=table.origin,
        lookup=lookup,
    )


def _remaining(table: Table, taken: set[Any]) -> list[int]:
    """The columns that hold the values. Spacers have neither a heading nor a value."""
    columns = [
        column
        for column, heading in enumerate(table.headings)
        if column not in taken and (heading or not np.isnan(table.numbers[:, column]).all())
    ]
    if not columns:
        headings = listing((heading[:40] for heading in table.headings), 5)
        raise InputError(
            f"{table.origin} has no column of numbers, only {headings}. "
            "If it holds documents, use fastfs.open_text (--text)."
        )
    return columns


def _name_column(table: Table, request: Request, chosen: Any, axis: str) -> int | None:
    """The column that names the rows, which are samples or features as `axis` says."""
    headings = table.headings
    if isinstance(chosen, str):
        folded = [fold(heading) for heading in headings]
        if fold(chosen) not in folded:
            raise unknown(f"column for {axis}_names", chosen, headings)
        return folded.index(fold(chosen))
    first, numbers = table.columns([0])[0], table.numbers[:, 0]
    texts, distinct = int(table.textual[:, 0].sum()), len(set(first))
    fractional = (np.abs(numbers[np.isfinite(numbers)]) % 1 > 0).any()
    if not headings[0] or (names_rows(headings[0]) and (texts or not fractional)):
        return 0
    labels = names_a_label(headings[0]) or (axis == "sample" and 2 * distinct <= len(first))
    if not labels and (2 * texts >= len(first) or any(map(zero_padded, first))):
        return None if all(map(is_numeral, first[table.textual[:, 0]])) and texts else 0
    listed = len(request.sheet_names.intersection(map(fold, first)))
    if axis == "sample" and listed and 2 * listed >= min(len(first), len(request.sheet_names)):
        return 0
    for column, heading in enumerate(headings):
        if table.textual[:, column].all() and heading and names_rows(heading):
            return column
    stems = {heading.rstrip("0123456789") for heading in headings[:2]}
    in_series = table.header and len(stems) == 1  # As g1 beside g2.
    if len(first) > 2 and _distinct_whole(numbers) and not in_series and not labels:
        warn(
            f"The first column of {table.origin} is read as values, though its distinct whole "
            f"numbers could be ids. If they are, set {axis}_names={headings[0]!r}, or call it id."
        )
    return None


def _distinct_whole(numbers: Array) -> bool:
    whole = np.isfinite(numbers).all() and (numbers % 1 == 0).all()
    return bool(whole and len(np.unique(numbers)) == len(numbers))


def _text_rows(table: Table, ignored: set[Any]) -> list[int]:
    """Rows of words across the columns that otherwise hold numbers."""
    present = ~np.isnan(table.numbers)
    numeric = present.any(axis=0) & (present.sum(axis=0) >= table.textual.sum(axis=0))
    numeric[list(ignored - {None})] = False
    columns = np.flatnonzero(numeric).tolist()
    texts, values = table.textual[:, numeric].sum(axis=1), present[:, numeric].sum(axis=1)
    rows = np.flatnonzero((texts > 1) & (values == 0)).tolist()
    cells = table.text(rows, columns)
    return [row for row, text in zip(rows, cells, strict=True) if not any(map(is_numeral, text))]


def _refuse_text_rows(table: Table, names_at: int | None) -> None:
    for row in _text_rows(table, {names_at}):
        numeric = ~np.isnan(table.numbers).all(axis=0) & table.textual[row]
        raise table.not_a_number(
            row,
            int(np.flatnonzero(numeric)[-1]),
            'The whole line is text. If it labels the columns, set features_in="rows" '
            "(--features-in); if it gives units or repeats the header, delete it.",
        )


def _text_columns(
    table: Table, rows: Sequence[int], names_at: int | None, ignored: Any = ()
) -> list[int]:
    """The columns of text. A column of numbers with some text in it is not one of them."""
    textual = table.textual[list(rows)]
    columns = [c for c in np.flatnonzero(textual.any(axis=0)).tolist() if c != names_at]
    columns = [column for column in columns if column not in ignored]
    found, headings = [], table.headings
    for column, cells in zip(columns, table.text(rows, columns).T, strict=True):
        words = cells[textual[:, column]]
        numbers = table.numbers[rows, column]
        numbers = numbers[~np.isnan(numbers)]
        heading, first = headings[column], rows[int(textual[:, column].argmax())]
        if not names_a_label(heading) and not names_rows(heading):
            if len(numbers) >= len(words) or len(set(numbers)) > len(set(words)):
                raise table.not_a_number(first, column)
            if all(is_numeral(word) and word.count(".") + word.count(",") == 1 for word in words):
                raise table.not_a_number(first, column)
            if all(map(_WITH_UNIT.fullmatch, words)):
                raise table.not_a_number(first, column, "Save plain numbers, such as -1.5.")
        found.append(column)
    return found


def _warn_of_summaries(table: Table, names: Array | None, axis: str) -> None:
    """Spreadsheets end in totals, and HTSeq and STAR add rows of reads that fit no gene."""
    ends = [] if names is None else dict.fromkeys([*names[:5], *names[-5:]])
    if found := [name for name in ends if _SUMMARY.fullmatch(fold(name))]:
        warn(
            f"The rows {listing(found)} of {table.origin} look like summaries, but are read as "
            f"{axis}. If they are summaries, delete them."
        )
