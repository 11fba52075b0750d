"""Writing tables. The suffix chooses the format, and a file appears whole or not at all."""

import gzip
import json
import math
from collections.abc import Callable, Mapping
from typing import IO, Any

from fastfs._utils.files import local_destination, replacing
from fastfs._utils.types import FilePath, Frame
from fastfs.errors import InputError, optional_import
from fastfs.io.output.spreadsheets import without_formulas, write_xlsx


def write_table(frame: Frame, path: FilePath) -> None:
    """Write a frame. Its index is the first column if it has a name."""
    suffix = table_format(path)
    with replacing(path) as draft, draft.open("wb") as file:
        if suffix.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
                _WRITERS[suffix](with_index_as_columns(frame), packed)
        else:
            _WRITERS[suffix](with_index_as_columns(frame), file)


def write_workbook(frames: Mapping[str, Frame], path: FilePath) -> None:
    """Write an .xlsx file. The frames' names come from `sheet_names`."""
    with replacing(path) as draft, draft.open("wb") as file:
        write_xlsx({name: with_index_as_columns(frame) for name, frame in frames.items()}, file)


def table_format(path: FilePath, *, ranking: bool = False) -> str:
    """The suffix that chooses the format, once it is known that it can be written."""
    suffixes = [*_WRITERS, *[".rnk"] * ranking]
    for suffix in suffixes:
        if local_destination(path).name.lower().endswith(suffix):
            if suffix == ".xlsx":
                optional_import("openpyxl", "formats")
            return suffix
    raise InputError(f"Cannot write {path}: end its name in one of {', '.join(suffixes)}.")


def with_index_as_columns(frame: Frame) -> Frame:
    """The frame with a named index as its first columns."""
    return frame.reset_index() if any(frame.index.names) else frame


def write_tsv(frame: Frame, file: IO[bytes]) -> None:
    from fastfs.io.output.delimited import write_delimited

    write_delimited(with_index_as_columns(frame), file, "\t", "NaN")


def _write_csv(frame: Frame, file: IO[bytes]) -> None:
    from fastfs.io.output.delimited import write_delimited

    # Without a byte-order mark, Excel reads UTF-8 as the local code page.
    text = frame.select_dtypes(exclude=["number", "bool"])
    if not "".join(map(str, [*frame.columns, *text.to_numpy().ravel()])).isascii():
        file.write("\ufeff".encode())
    write_delimited(without_formulas(frame), file, ",", "")


def _write_json(frame: Frame, file: IO[bytes]) -> None:
    """A list with an object per row. pandas' own writer would round to 15 digits."""
    names = [str(name) for name in frame.columns]
    file.write(b"[")
    for place, row in enumerate(frame.itertuples(index=False, name=None)):
        record = json.dumps(dict(zip(names, map(_json_value, row), strict=True)), default=str)
        file.write(f"{',' if place else ''}\n{record}".encode())
    file.write(b"\n]\n")


def _json_value(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)  # The text "Infinity".
    return value


_WRITERS: dict[str, Callable[[Frame, Any], None]] = {
    ".tsv": write_tsv,
    ".tsv.gz": write_tsv,
    ".txt": write_tsv,
    ".csv": _write_csv,
    ".csv.gz": _write_csv,
    ".json": _write_json,
    ".parquet": lambda frame, file: frame.to_parquet(file, index=False),
    ".xlsx": lambda frame, file: write_xlsx({"fastfs": frame}, file),
}
