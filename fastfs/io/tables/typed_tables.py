"""Tables whose columns have types: DataFrames and Parquet files."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from fastfs._utils.types import Array, Frame
from fastfs.io.damage import reading
from fastfs.io.readers.options import ReadOptions
from fastfs.io.tables.numerals import find_notation, parse_numbers
from fastfs.io.tables.rows import CELL_SEP, cell_text
from fastfs.io.tables.table import Table, TableChunk


def frame_table(frame: Frame, request: ReadOptions, origin: str) -> Table:
    header, frame = _with_index(frame)
    return Table(lambda: [partial(_part, frame, 0)], header, max(len(header), 1), request, origin)


def parquet_table(request: ReadOptions) -> Table:
    import pyarrow.parquet as pq

    with reading(request.path, "Parquet"), request.path.open("rb") as stream:
        file = pq.ParquetFile(stream)
        batch_rows = max(1, (request.memory or 2**62) // (200 * max(file.metadata.num_columns, 1)))
        if batch_rows >= file.metadata.num_rows:
            return frame_table(pd.read_parquet(stream), request, request.origin)
        index = file.read([], use_pandas_metadata=True).to_pandas().index  # A batch numbers anew.
        header = _with_index(file.schema_arrow.empty_table().to_pandas().set_axis(index[:0]))[0]

    def parts() -> Iterator[partial[TableChunk]]:
        with reading(request.path, "Parquet"), pq.ParquetFile(request.path) as file:
            top = 0
            for batch in file.iter_batches(batch_rows):
                frame = batch.to_pandas().set_axis(index[top : top + len(batch)])
                yield partial(_part, _with_index(frame)[1], top)
                top += len(batch)

    return Table(parts, header, len(header), request)


def _with_index(frame: Frame) -> tuple[list[str], Frame]:
    """An index other than pandas' own numbering becomes a first column of names."""
    header = [str(name) for name in frame.columns]
    if isinstance(frame.index, pd.RangeIndex) and not frame.index.name and header:
        return header, frame
    return ["", *map(str, frame.index.names[1:]), *header], frame.reset_index(allow_duplicates=True)


def _part(frame: Frame, top: int) -> TableChunk:
    def text(rows: Array, columns: Array) -> Array:
        part = frame.iloc[rows, columns].astype(object)
        return np.asarray(part.where(part.notna(), "").map(cell_text), object)

    typed = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    numbers, textual = np.empty(frame.shape), np.zeros(frame.shape, bool)
    numbers[:, typed] = frame.iloc[:, typed].to_numpy(np.float64, na_value=np.nan)
    cells = text(np.arange(len(frame)), np.flatnonzero(~typed))
    notation = find_notation([CELL_SEP.join(row) for row in cells[:5000]], "\t")
    encoded = pa.array([cell.encode(errors="replace") for cell in cells.flat], pa.string())
    parsed, words = parse_numbers(encoded, notation)
    numbers[:, ~typed] = parsed.reshape(cells.shape)
    textual[:, ~typed] = np.bincount(words, minlength=cells.size).reshape(cells.shape)
    coded = np.array([dtype.name == "category" for dtype in frame.dtypes], bool)
    numbers[:, coded], textual[:, coded] = np.nan, True
    return TableChunk(np.arange(len(frame)) + top + 1, numbers, np.flatnonzero(textual), text)
