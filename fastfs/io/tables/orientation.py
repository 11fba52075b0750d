"""What the rows and columns of a plain table are: names, annotations, samples or features."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset, wrong_way_round
from fastfs.data.names import fold_case
from fastfs.data.scale import Scale
from fastfs.errors import InputError, listing, warn
from fastfs.io.metadata.column_types import annotation_frame, feature_frame
from fastfs.io.metadata.name_matching import in_sample_sheet
from fastfs.io.readers import maxquant, olink
from fastfs.io.readers.options import ReadOptions
from fastfs.io.tables import column_roles
from fastfs.io.tables.header import framed
from fastfs.io.tables.headings import (
    is_feature_annotation_heading,
    is_feature_id_heading,
    is_label_heading,
    is_numeric_id_heading,
    is_unheaded,
)
from fastfs.io.tables.long_tables import pivoted
from fastfs.io.tables.rows import delimited, worksheet
from fastfs.io.tables.table import Table
from fastfs.io.tables.typed_tables import parquet_table

_FEATURECOUNTS = ["geneid", "chr", "start", "end", "strand", "length"]
_TOTAL = re.compile(r"(grand )?totals?:?|sum")
_SUMMARY = re.compile(rf"{_TOTAL.pattern}|mean|average")


def read_delimited(request: ReadOptions) -> Dataset:
    source = delimited(request)
    return olink.wide_export(source) or from_table(framed(source), request)


def read_excel(request: ReadOptions) -> Dataset:
    """`key` is the sheet."""
    source = worksheet(request)
    return olink.wide_export(source) or from_table(framed(source), replace(request, key=None))


def read_parquet(request: ReadOptions) -> Dataset:
    return from_table(parquet_table(request), request)


def from_table(table: Table, request: ReadOptions) -> Dataset:
    if not len(table.lines):
        raise InputError(f"The matrix is empty: {table.origin} has no values.")
    drop_summaries(table)
    dataset = _oriented(table, request)
    dataset.notes = (*table.notes, *dataset.notes)
    return dataset


def _oriented(table: Table, request: ReadOptions) -> Dataset:
    if request.features_in != "columns" and maxquant.is_maxquant(table):
        return maxquant.intensities(table, request)
    if not request.features_in and olink.is_long_export(table):
        return olink.long_export(table, request)
    if not request.features_in and (long := pivoted(table, request)):
        return long
    if request.key is not None:
        raise InputError(
            f"key={request.key!r} has no meaning for {table.origin}: it is one matrix."
        )
    counted_features = [fold_case(heading) for heading in table.headings[:6]] == _FEATURECOUNTS
    features_in = request.features_in or ("rows" if counted_features else _by_sheet(table, request))
    if (features_in or _by_heading(table, request)) != "rows":
        return _features_in_columns(table, request)
    dataset = _features_in_rows(table, request, expected=counted_features)
    return dataset.with_scale(Scale("counts")) if counted_features else dataset


def drop_summaries(table: Table) -> None:
    """Drop the last rows if they are called "Total" or "Mean", and hold the sums or the means."""
    ends = table.text(table.rows[2:][-3:], [0])[::-1, 0]
    count = len(list(takewhile(_SUMMARY.fullmatch, map(fold_case, ends))))
    if not count:
        return
    n_rows, columns = len(table.lines) - count, range(len(table.headings))
    bands = np.array_split(np.arange(n_rows), 1 + n_rows * len(columns) // 1_000_000)
    sums = np.sum([np.nansum(table.numbers(band, columns), 0) for band in bands], 0)
    below = table.numbers(table.rows[n_rows:], columns)
    means = sums / np.maximum(table.numeric_counts - np.isfinite(below).sum(0), 1)
    for name, stated in zip(ends[:count], below[::-1], strict=True):
        right, known = sums if _TOTAL.fullmatch(fold_case(name)) else means, np.isfinite(stated)
        if not np.allclose(right[known], stated[known], 1e-3):
            return
        table.notes.append(
            f"Left out the row {name!r} on line {table.lines[-1]} of {table.origin}."
        )
        table.drop_last_row()


def _by_heading(table: Table, request: ReadOptions) -> str | None:
    """Rows that are called genes are features, unless they have labels as samples do."""
    first, worded = table.headings[0], table.worded
    named = request.sample_names is not None or not isinstance(request.feature_names, str | None)
    if named or request.sample_sheet_ids or not is_feature_id_heading(first):
        return None
    if not (2 * table.numeric_counts[0] <= len(table.lines) or is_numeric_id_heading(first)):
        return None  # Such as an amount of protein.
    words = np.bincount(table.text_cell_columns, minlength=len(table.headings))
    text = [table.headings[c] for c in worded if words[c] > table.numeric_counts[c]]
    labelled = any(map(is_label_heading, table.headings))
    if labelled or not all(map(is_feature_annotation_heading, text)):
        warn(
            f"The rows of {table.origin} are read as samples, though its first column is "
            f'{first!r}. If they are features, set features_in="rows" (--features-in).'
        )
        return None
    table.notes.append(
        f"The rows of {table.origin} are read as features, as its first column is {first!r}. "
        'features_in="columns" (--features-in) reads them as samples.'
    )
    return "rows"


def _by_sheet(table: Table, request: ReadOptions) -> str | None:
    """Where the features are, if the sample sheet names rows or columns."""
    if not request.sample_sheet_ids or not table.header:
        return None
    axes = (table.header, *table.columns([0, *column_roles.headed_names(table)]))
    counts = [len(request.sample_sheet_ids.intersection(map(fold_case, names))) for names in axes]
    if not any(counts):
        counts = [in_sample_sheet(names, request.sample_sheet_ids).sum() for names in axes]
    across, *downs = counts
    return "rows" if across > max(downs) else "columns" if max(downs) else None


def _features_in_columns(table: Table, request: ReadOptions) -> Dataset:
    request.refuse_named_part("feature_names")
    headings, names_at = table.headings, column_roles.name_column(table, request, "sample")
    _refuse_text_rows(table, names_at)
    words = column_roles.repeated_ids(table, names_at)
    words += column_roles.text_columns(table, table.rows, [names_at])
    ids = column_roles.id_columns(table, names_at, counters=request.feature_names is None)
    if ids:
        table.notes.append(
            f"The columns {listing(headings[c] for c in ids)} of {table.origin} only number the "
            "samples, so they are annotations and are not ranked."
        )
    features = _remaining(table, {names_at, *words, *ids})
    names, beside = None, sorted({*words, *ids})
    if names_at is not None:
        names = table.column(names_at)
        if headings[names_at] and len(set(names)) < len(names):
            beside = sorted({*beside, names_at})  # Names that repeat can pair or group the samples.
    cells = zip([headings[c] for c in beside], table.columns(beside), strict=True)
    dataset = Dataset(
        table.matrix(table.rows, features),
        feature_names=table.header and [headings[column] for column in features],
        sample_names=names,
        samples=annotation_frame(cells, table.origin),
        origin=table.origin,
    )
    dataset.names_heading = None if names_at is None else headings[names_at]
    if found := _summaries(names):
        warn(f"Left out the rows {listing(found)} of {table.origin}: they look like summaries.")
        dataset = dataset.take_samples(~np.isin(dataset.sample_names, found))
    return dataset.with_unranked([headings[column] for column in words])


def _features_in_rows(table: Table, request: ReadOptions, *, expected: bool) -> Dataset:
    """`expected` says that the format has columns which describe the features."""
    request.refuse_named_part("sample_names")
    headings, names_at = table.headings, column_roles.name_column(table, request, "feature")
    taken = {names_at, *(c for c, h in enumerate(headings) if is_feature_annotation_heading(h))}
    taken.update(column_roles.id_columns(table, names_at, counters=request.sample_names is None))
    annotation_rows = column_roles.text_rows(table, taken)
    rows = np.delete(table.rows, annotation_rows)
    named = in_sample_sheet(headings, request.sample_sheet_ids)
    if named.any():  # The others need not be numbers.
        worded = table.text_cell_columns[np.isin(table.text_cell_rows, rows)]
        taken.update(np.intersect1d(worded, np.flatnonzero(~named)).tolist())
    taken.update(column_roles.text_columns(table, rows, taken))
    beside = sorted(c for c in taken if c is not None and c != names_at)
    samples = _remaining(table, taken)
    if beside and not (expected and len(beside) == 5):
        table.notes.append(
            f"Left out the columns {listing(headings[c] for c in beside)} of {table.origin}: they "
            "describe the features, and are not samples. Rename any that is a sample of numbers."
        )
    names = table.rows if names_at is None else table.column(names_at)
    if request.feature_names is None and (
        counters := column_roles.counter_rows(table, names, samples)
    ):
        table.notes.append(
            f"The rows {listing(names[counters])} of {table.origin} only number the samples, so "
            "they are annotations and are not ranked."
        )
        annotation_rows, rows = sorted(annotation_rows + counters), np.setdiff1d(rows, counters)
    cells = zip(map(str, names[annotation_rows]), table.text(annotation_rows, samples), strict=True)
    if found := _summaries(names[rows]):
        warn(
            f"The rows {listing(found)} of {table.origin} look like summaries, but are read as "
            "features. If they are summaries, delete them."
        )
    return Dataset(
        table.matrix(rows, samples, transposed=True),
        feature_names=None if names_at is None else names[rows],
        sample_names=table.header and [headings[column] for column in samples],
        samples=annotation_frame(cells, table.origin),
        features=feature_frame(table, rows, beside),
        origin=table.origin,
        lookup=partial(_refuse_fact, {fold_case(headings[c]) for c in beside}, table.origin),
    )


def _refuse_fact(feature_annotations: Collection[str], origin: str, name: str) -> None:
    if fold_case(name) in feature_annotations:
        raise wrong_way_round(name, origin)


def _remaining(table: Table, taken: set[int | None]) -> list[int]:
    """The columns that hold the values. Spacers have neither a heading nor a value."""
    if is_unheaded(table.headings[0]):
        taken = {0, *taken}  # Row numbers, where another column has the names.
    columns = [
        c for c, h in enumerate(table.headings) if c not in taken and (h or table.numeric_counts[c])
    ]
    if not columns:
        headings = listing((heading[:40] for heading in table.headings), 5)
        raise InputError(
            f"{table.origin} has no column of numbers, only {headings}. If it uses another "
            "separator, set sep= (--sep). If it holds documents, use fastfs.open_text (--text)."
        )
    return columns


def _refuse_text_rows(table: Table, names_at: int | None) -> None:
    for row in column_roles.text_rows(table, [names_at]):
        columns = table.text_cell_columns[table.text_cell_rows == row]
        raise table.not_a_number(
            row,
            columns[table.numeric_counts[columns] > 0][-1],
            'The whole line is text. If it labels the columns, set features_in="rows" '
            "(--features-in); if it gives units or repeats the header, leave it out with "
            f"skiprows=[{table.lines[row] - 1}] (--skiprows {table.lines[row] - 1},).",
        )


def _summaries(names: Array | None) -> list[str]:
    """The first and last names that are like "Total", unless there are no others."""
    ends = {} if names is None else dict.fromkeys([*names[:5], *names[-5:]])
    found = [name for name in ends if _SUMMARY.fullmatch(fold_case(name))]
    return found if len(found) < len(ends) else []
