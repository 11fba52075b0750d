"""The table of file formats, and telling which one a file is in."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fastfs.data.dataset import Dataset
from fastfs.data.readers.bundles import read_matlab, read_npz
from fastfs.data.readers.framing import delimited_table, excel_table
from fastfs.data.readers.genepattern import read_gct
from fastfs.data.readers.geo import read_series_matrix
from fastfs.data.readers.layout import from_table
from fastfs.data.readers.matrix_market import read_matrix_market
from fastfs.data.readers.npy import read_npy
from fastfs.data.readers.request import Request, flipped
from fastfs.data.readers.streams import open_bytes, reading, suffix
from fastfs.data.readers.svmlight import read_svmlight
from fastfs.data.readers.table import Table, parquet_table
from fastfs.data.stores.detection import is_hdf5, is_zarr
from fastfs.errors import unknown

Reader = Callable[[Request], Dataset]


@dataclass(frozen=True)
class Format:
    read: Reader
    #: Matches the start of the file, which counts for more than its name.
    signature: bytes | None = None
    suffixes: tuple[str, ...] = ()
    #: Whether `key` means anything.
    keyed: bool = False
    #: Whether the reader settles the orientation, from the format or from the sample sheet.
    orients: bool = True


def _table(parse: Callable[[Request], Table]) -> Reader:
    return lambda request: from_table(parse(request), request)


def _usually(features_in: str, read: Reader) -> Reader:
    """For a reader that knows one orientation only."""

    def read_either_way(request: Request) -> Dataset:
        dataset = read(replace(request, features_in=None))
        return dataset if request.features_in in (None, features_in) else flipped(dataset)

    return read_either_way


def _read_store(request: Request, format: str | None = None) -> Dataset:
    from fastfs.data.stores.opening import open_store  # h5py takes a while to import.

    return open_store(
        request.path,
        key=request.key,
        features_in=request.features_in,
        feature_names=request.feature_names,
        sample_names=request.sample_names,
        format=format,
    )


_SVMLIGHT = (
    rb"(#.*\n|[+-]?[\d.]+\s*\n)*[+-]?[\d.]+[ \t]+(qid:\d+ +)?\d+:[-+.\d]+(e[-+]?\d+)?( |\r?\n)"
)
_HDF5_SUFFIXES = (".h5", ".hdf5", ".he5", ".h5ad", ".h5mu", ".loom", ".gctx")

FORMATS = {
    "hdf5": Format(_read_store, rb"\x89HDF\r\n", _HDF5_SUFFIXES, keyed=True, orients=False),
    "zarr": Format(_read_store, keyed=True, orients=False),
    **{
        name: Format(partial(_read_store, format=name), keyed=True)
        for name in ("h5ad", "h5mu", "10x", "loom", "gctx", "archs4")
    },
    "table": Format(_table(delimited_table)),
    "excel": Format(_table(excel_table), rb"\xd0\xcf\x11\xe0", (".xlsx", ".xlsm"), keyed=True),
    "parquet": Format(_table(lambda r: parquet_table(r.path)), rb"PAR1\x15", (".parquet", ".pq")),
    "geo": Format(_usually("rows", read_series_matrix), rb'"?!(Series_|Sample_|series_matrix)'),
    "gct": Format(_usually("rows", read_gct), rb"#1\.[23]\s", (".gct",)),
    "mtx": Format(read_matrix_market, rb"%%MatrixMarket", (".mtx",)),
    "mat": Format(read_matlab, rb"MATLAB 5", (".mat",), keyed=True, orients=False),
    "npy": Format(_usually("columns", read_npy), rb"\x93NUMPY", (".npy",), orients=False),
    "npz": Format(read_npz, None, (".npz",), keyed=True, orients=False),
    "svmlight": Format(
        _usually("columns", read_svmlight), _SVMLIGHT, (".svm", ".svmlight", ".libsvm")
    ),
}
_ALIASES = {
    **dict.fromkeys(("csv", "tsv", "txt", "featurecounts"), "table"),
    **dict.fromkeys(("xlsx", "xls"), "excel"),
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
        return "mtx"
    with reading(path), open_bytes(path) as file:
        start = file.read(8192).removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    if start.startswith(b"MATLAB 7.3"):
        return "mat"
    if is_hdf5(path):
        return "hdf5"
    signed = [name for name, f in FORMATS.items() if f.signature and re.match(f.signature, start)]
    named = [name for name, f in FORMATS.items() if suffix(path) in f.suffixes]
    return [*signed, *named, "table"][0]


def store_format(path: Path) -> str:
    """Which of the formats that are built on HDF5 or Zarr a path holds."""
    from fastfs.data.stores.opening import layout_name

    name = layout_name(path)
    return "hdf5" if name == "plain" else name
