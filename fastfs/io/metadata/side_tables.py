"""Tables that go with the data: about its samples, its features, or what their names stand for."""

import os

import pandas as pd

from fastfs._utils.types import FilePath, Frame
from fastfs.errors import InputError
from fastfs.io.formats import format_name
from fastfs.io.objects.frames import as_pandas
from fastfs.io.r.frames import read_sheet
from fastfs.io.readers.options import Dialect, ReadOptions
from fastfs.io.readers.streams import existing_path
from fastfs.io.tables.header import framed
from fastfs.io.tables.rows import delimited, worksheet
from fastfs.io.tables.table import Table
from fastfs.io.tables.typed_tables import parquet_table


def frame_or_file(
    source: "FilePath | Frame", option: str, encoding: str | None
) -> "Frame | pd.Series | ReadOptions":
    """A table whose columns have types, in memory or in an R file; or else the file to read."""
    source = as_pandas(source)
    if isinstance(source, pd.DataFrame | pd.Series):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{option} must be a path or a DataFrame, not a {type(source).__name__}.")
    path = existing_path(source)
    if (name := format_name(path)) == "r":
        return read_sheet(path, encoding)
    return ReadOptions(path, encoding=encoding, format=name)


def sheet_table(request: ReadOptions) -> Table:
    name = format_name(request.path)
    if name == "parquet":
        return parquet_table(request)
    return framed(worksheet(request) if name == "excel" else delimited(request), sheet=True)


def all_cells(source: FilePath, encoding: str | None = None) -> Frame:
    """A table as text, in which any header is the first row."""
    request = ReadOptions(existing_path(source), encoding=encoding, dialect=Dialect(header=None))
    return pd.DataFrame(sheet_table(request).columns().T)
