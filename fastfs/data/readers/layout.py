"""What the rows and columns of a plain table are: names, annotations, samples or features."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from fastfs.data.dataset import Dataset, fold, wrong_way_round
from fastfs.data.matrix import in_memory
from fastfs.data.readers import roles
from fastfs.data.readers.annotations import annotation_frame
from fastfs.data.readers.headings import (
    describes_features,
    is_unheaded,
    names_features,
)
from fastfs.data.readers.request import Request
from fastfs.data.readers.table import Table
from fastfs.errors import InputError, listing, warn
from fastfs.types import Array

_FEATURECOUNTS = ["geneid", "chr", "start", "end", "strand", "length"]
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
    across, *downs = (
        len(request.sheet_names.intersection(map(fold, names)))
        for names in (table.header, *table.columns([0, *roles.headed_names(table)]))
    )
    down = max(downs)
    if across == down:
        return "columns" if down else None
    return "rows" if across > down else "columns"


def _features_in_columns(table: Table, request: Request) -> Dataset:
    request.refuse_named_part("feature_names")
    headings, rows = table.headings, range(len(table.lines))
    names_at = roles.name_column(table, request.sample_names, "sample", request.sheet_names)
    _refuse_text_rows(table, names_at)
    notes, ids = roles.text_columns(table, rows, [names_at]), roles.id_columns(table, names_at)
    if ids:
        warn(f"Not features, but ids: {listing(headings[c] for c in ids)} of {table.origin}.")
    features = _remaining(table, {names_at, *notes, *ids})
    names = None
    if names_at is not None:
        names = table.columns([names_at])[0]
        if headings[names_at] and len(set(names)) < len(names):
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
    names_at = roles.name_column(table, request.feature_names, "feature", request.sheet_names)
    facts = {c for c, heading in enumerate(headings) if describes_features(heading)} - {names_at}
    facts.update(roles.id_columns(table, names_at))
    notes = roles.text_rows(table, {names_at, *facts})
    rows = np.delete(np.arange(len(table.lines)), notes).tolist()
    beside = sorted({*facts, *roles.text_columns(table, rows, {names_at, *facts})})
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
    if is_unheaded(table.headings[0]):
        taken = {0, *taken}  # Row numbers, where another column has the names.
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


def _refuse_text_rows(table: Table, names_at: int | None) -> None:
    for row in roles.text_rows(table, [names_at]):
        numeric = ~np.isnan(table.numbers).all(axis=0) & table.textual[row]
        raise table.not_a_number(
            row,
            int(np.flatnonzero(numeric)[-1]),
            'The whole line is text. If it labels the columns, set features_in="rows" '
            "(--features-in); if it gives units or repeats the header, delete it.",
        )


def _warn_of_summaries(table: Table, names: Array | None, axis: str) -> None:
    """Spreadsheets end in totals, and HTSeq and STAR add rows of reads that fit no gene."""
    ends = [] if names is None else dict.fromkeys([*names[:5], *names[-5:]])
    if found := [name for name in ends if _SUMMARY.fullmatch(fold(name))]:
        warn(
            f"The rows {listing(found)} of {table.origin} look like summaries, but are read as "
            f"{axis}. If they are summaries, delete them."
        )
