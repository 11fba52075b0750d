"""The table of file formats, and telling which one a file is in."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from fastfs.data.dataset import Dataset
from fastfs.errors import unknown
from fastfs.io.metadata.history import with_history_restored
from fastfs.io.readers.options import ReadOptions, transposed_dataset
from fastfs.io.readers.streams import open_bytes, suffix, wrapping_read_errors
from fastfs.io.stores.detection import is_hdf5, is_zarr

Reader = Callable[[ReadOptions], Dataset]


@dataclass(frozen=True)
class Format:
    read: Reader
    #: Matches the start of the file, which counts for more than its name.
    signature: bytes | None = None
    suffixes: tuple[str, ...] = ()
    #: Whether `key` means anything.
    keyed: bool = False
    #: Whether the reader finds the orientation itself. If not, both are tried against the sheet.
    orients: bool = True


def _reader(module: str, name: str) -> Callable[..., Any]:
    """A function, imported when it is called: a file needs only its own libraries."""
    return lambda *given: getattr(import_module(f"fastfs.io.{module}"), name)(*given)


def _table(module: str, name: str, *, key_is_sheet: bool = False) -> Reader:
    def read(request: ReadOptions) -> Dataset:
        table = _reader(module, name)(request)
        rest = replace(request, key=None) if key_is_sheet else request
        dataset: Dataset = _reader("tables.orientation", "from_table")(table, rest)
        return dataset

    return read


def _usually(features_in: str, read: Reader) -> Reader:
    """For a reader that knows one orientation only."""

    def read_either_way(request: ReadOptions) -> Dataset:
        dataset = read(replace(request, features_in=None))
        return (
            dataset if request.features_in in (None, features_in) else transposed_dataset(dataset)
        )

    return read_either_way


def _read_store(request: ReadOptions, format: str | None = None) -> Dataset:
    from fastfs.io.stores.opening import open_store  # h5py takes a while to import.

    dataset = open_store(
        request.path,
        key=request.key,
        features_in=request.features_in,
        feature_names=request.feature_names,
        sample_names=request.sample_names,
        format=format,
    )
    return with_history_restored(dataset) if dataset.source == "X" else dataset


_SOFT = rb"(?i)\^(database|dataset|platform|series) *=|\^Annotation\s"
_NUMBER = rb"[+-]?[\d.]+([eE][+-]?\d+)?"
_SVMLIGHT = rb"(#.*\n|N\s*\n)*N[ \t]+(qid:\d+[ \t]+)?\d+:N( |\t\d+:|\r?\n|$)".replace(b"N", _NUMBER)
_HDF5_SUFFIXES = (".h5", ".hdf5", ".he5", ".h5ad", ".h5mu", ".loom", ".gctx")

FORMATS = {
    "hdf5": Format(_read_store, rb"\x89HDF\r\n", _HDF5_SUFFIXES, keyed=True, orients=False),
    "zarr": Format(_read_store, keyed=True, orients=False),
    **{
        name: Format(partial(_read_store, format=name), keyed=True)
        for name in ("h5ad", "h5mu", "10x", "loom", "gctx", "archs4")
    },
    "table": Format(_table("tables.header", "delimited_table"), keyed=True),
    "excel": Format(
        _table("tables.header", "excel_table", key_is_sheet=True),
        rb"(?s)\xd0\xcf\x11\xe0|PK\x03\x04.*xl/(workbook|worksheets|theme|_rels)",
        (".xlsx", ".xlsm"),
        keyed=True,
    ),
    "parquet": Format(
        _table("tables.typed_tables", "parquet_table"),
        rb"PAR1\x15",
        (".parquet", ".pq"),
        keyed=True,
    ),
    "geo": Format(
        _usually("rows", _reader("readers.geo", "read_series_matrix")),
        rb'"?!(Series_|Sample_|series_matrix)',
    ),
    "soft": Format(_usually("rows", _reader("readers.geo", "read_soft")), _SOFT, (".soft",)),
    "gct": Format(
        _usually("rows", _reader("readers.genepattern", "read_gct")), rb"#1\.[23]\s", (".gct",)
    ),
    "mtx": Format(
        _reader("readers.matrix_market", "read_matrix_market"),
        rb"(?i)%%?MatrixMarket",
        (".mtx",),
        True,
    ),
    "counts": Format(
        _usually("rows", _reader("readers.count_files", "read_count_files")), keyed=True
    ),
    "mat": Format(
        _reader("readers.npz_mat", "read_matlab"), rb"MATLAB 5", (".mat",), True, orients=False
    ),
    "npy": Format(
        _usually("columns", _reader("readers.npy", "read_npy")),
        rb"\x93NUMPY",
        (".npy",),
        orients=False,
    ),
    "npz": Format(
        _reader("readers.npz_mat", "read_npz"), None, (".npz",), keyed=True, orients=False
    ),
    "r": Format(
        _reader("readers.r_data", "read_r"),
        rb"RD[XA][23]\r?\n[XA]|X\n\0\0\0[\2\3]",
        (".rds", ".rda", ".rdata"),
        keyed=True,
    ),
    "arff": Format(
        _usually("columns", _reader("readers.arff", "read_arff")),
        rb"(?i)(\s*%.*\n)*\s*@relation\s",
        (".arff",),
    ),
    "svmlight": Format(
        _usually("columns", _reader("readers.svmlight", "read_svmlight")),
        _SVMLIGHT,
        (".svm", ".svmlight", ".libsvm"),
    ),
}
_ALIASES = {
    **dict.fromkeys(("csv", "tsv", "txt", "featurecounts"), "table"),
    **dict.fromkeys(("xlsx", "xls"), "excel"),
    **dict.fromkeys(("rds", "rdata", "rda"), "r"),
    "h5": "hdf5",
    "10x_h5": "10x",
    "10x_mtx": "mtx",
    "libsvm": "svmlight",
    "matlab": "mat",
}


def format_name(path: Path, given: str | None = None) -> str:
    """The given format, or else the one that the file's first bytes or its name show."""
    if given is not None:
        name = _ALIASES.get(str(given).lower(), str(given).lower())
        if name not in FORMATS:
            raise unknown("format", given, FORMATS)
        return "mtx" if name == "10x" and path.is_dir() else name
    if is_zarr(path):
        return "zarr"
    if path.is_dir():
        with wrapping_read_errors(path):
            return "mtx" if any(suffix(each) == ".mtx" for each in path.iterdir()) else "counts"
    with wrapping_read_errors(path), open_bytes(path) as file:
        start = file.read(8192).removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    if start.startswith(b"MATLAB 7.3"):
        return "mat"
    if is_hdf5(path):
        return "hdf5"
    signed = [name for name, f in FORMATS.items() if f.signature and re.match(f.signature, start)]
    named = [name for name, f in FORMATS.items() if suffix(path) in f.suffixes]
    return [*signed, *named, "table"][0]
