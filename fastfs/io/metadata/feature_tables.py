"""Annotation and platform tables, joined to the features by name."""

import os
import re
from typing import Any

import numpy as np

from fastfs._utils.types import FilePath, Frame
from fastfs.data.dataset import Dataset
from fastfs.data.foreign import is_pandas
from fastfs.errors import InputError, counted, listing, warn
from fastfs.io.formats import format_name
from fastfs.io.metadata.column_types import feature_frame, with_symbol
from fastfs.io.metadata.sample_sheets import sheet_table
from fastfs.io.objects.frames import as_pandas
from fastfs.io.readers.geo import marked_table
from fastfs.io.readers.options import ReadOptions
from fastfs.io.readers.streams import existing_path
from fastfs.io.tables.rows import cell_text

_VERSION = re.compile(r"^(ENS[A-Z]*\d+|[NX][MRP]_\d+)\.\d+$")


def with_feature_table(
    dataset: Dataset, source: "FilePath | Frame", encoding: str | None
) -> Dataset:
    """Join on the column that matches most names. Versions of Ensembl and RefSeq ids may differ."""
    frame, origin = _read(source, encoding)
    ours = [_VERSION.sub(r"\1", name) for name in dataset.feature_names]
    keys = [_names(column) for _, column in frame.items()]
    key = int(np.argmax([len(set(ours).intersection(names)) for names in keys]))
    frame = frame.set_axis(keys[key]).iloc[:, np.arange(frame.shape[1]) != key]
    frame = frame.drop(columns="", errors="ignore")[frame.index.isin(set(ours) - {""})]
    if not len(frame):
        raise InputError(
            f"No name in {origin} matches a feature of {dataset.origin}. Its first column has "
            f"{listing(keys[0], 3)}; the features are {listing(dataset.feature_names, 3)}."
        )
    repeated = frame[frame.index.duplicated(keep=False)].astype(str)
    rows = {(name, *cells) for name, *cells in repeated.itertuples()}
    if len(rows) > repeated.index.nunique():
        sizes = (
            repeated.reset_index(allow_duplicates=True).drop_duplicates().iloc[:, 0].value_counts()
        )
        warn(
            f"{origin} has several different rows for {counted((sizes > 1).sum(), 'feature')}, "
            f"such as {sizes.index[0]!r}. Each takes its first; to choose, keep one row for each."
        )
    if lacking := [name for name in ours if name not in frame.index]:
        warn(f"{origin} lacks {counted(len(lacking), 'feature')}, such as {listing(lacking, 3)}.")
    joined = frame[~frame.index.duplicated()].reindex(ours).set_axis(dataset.feature_names)
    return dataset.with_features(with_symbol(joined))


def _names(column: Any) -> list[str]:
    return [_VERSION.sub(r"\1", cell_text(cell)) for cell in column.astype(object).fillna("")]


def _read(source: "FilePath | Frame", encoding: str | None) -> tuple[Frame, str]:
    source = as_pandas(source)
    if isinstance(source, str | os.PathLike) and format_name(existing_path(source)) == "r":
        from fastfs.io.r.frames import read_sheet

        source = read_sheet(existing_path(source), encoding)
    if is_pandas(source, "DataFrame", "Series"):
        frame = source.to_frame(source.name or "symbol") if source.ndim == 1 else source.copy()
        if not is_pandas(frame.index, "RangeIndex") or frame.index.name or not frame.shape[1]:
            frame.insert(0, "", frame.index.to_flat_index(), allow_duplicates=True)
        return frame, "the feature table"
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"features must be a path or a DataFrame, not a {type(source).__name__}.")
    request = ReadOptions(existing_path(source), encoding=encoding)
    if format_name(request.path) == "soft":
        table = marked_table(request, "platform", ragged=True)[1]
    else:
        table = sheet_table(request)
    columns = range(len(table.headings))
    return feature_frame(table, table.rows, columns, symbol=False), request.origin
