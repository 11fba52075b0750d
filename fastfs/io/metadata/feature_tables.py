"""Annotation and platform tables, joined to the features by name."""

import re

import numpy as np
import pandas as pd

from fastfs._utils.types import FilePath, Frame
from fastfs.data.dataset import Dataset
from fastfs.errors import InputError, counted, listing, warn
from fastfs.io.metadata.column_types import feature_frame, with_symbol
from fastfs.io.metadata.side_tables import frame_or_file, sheet_table
from fastfs.io.readers.geo import marked_table
from fastfs.io.readers.options import ReadOptions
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
    sizes = repeated.reset_index(allow_duplicates=True).drop_duplicates().iloc[:, 0].value_counts()
    if (sizes > 1).any():
        warn(
            f"{origin} has several different rows for {counted((sizes > 1).sum(), 'feature')}, "
            f"such as {sizes.index[0]!r}. Each takes its first; to choose, keep one row for each."
        )
    if lacking := [name for name in ours if name not in frame.index]:
        warn(f"{origin} lacks {counted(len(lacking), 'feature')}, such as {listing(lacking, 3)}.")
    joined = frame[~frame.index.duplicated()].reindex(ours).set_axis(dataset.feature_names)
    return dataset.with_features(with_symbol(joined))


def _names(column: pd.Series) -> list[str]:
    return [_VERSION.sub(r"\1", cell_text(cell)) for cell in column.astype(object).fillna("")]


def _read(source: "FilePath | Frame", encoding: str | None) -> tuple[Frame, str]:
    found = frame_or_file(source, "features", encoding)
    if isinstance(found, ReadOptions):
        is_soft = found.format == "soft"
        table = marked_table(found, "platform", ragged=True)[1] if is_soft else sheet_table(found)
        columns = range(len(table.headings))
        return feature_frame(table, table.rows, columns, symbol=False), found.origin
    frame = found.to_frame(found.name or "symbol") if found.ndim == 1 else found.copy()
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name or not frame.shape[1]:
        frame.insert(0, "", frame.index.to_flat_index(), allow_duplicates=True)
    return frame, "the feature table"
