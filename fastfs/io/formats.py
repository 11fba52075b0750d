"""The table of file formats, and telling which one a file is in."""

import re
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from fastfs.data.dataset import Dataset
from fastfs.errors import unknown
from fastfs.io.damage import reading
from fastfs.io.readers.options import ReadOptions, transposed_dataset
from fastfs.io.readers.streams import open_bytes, suffix
from fastfs.io.stores.detection import is_hdf5, is_zarr


@dataclass(frozen=True)
class Format:
    #: A function below `fastfs.io`. It is imported late, as a file needs only its own libraries.
    reader: str
    #: Matches the start of the file, which counts for more than its name.
    signature: bytes | None = None
    suffixes: tuple[str, ...] = ()
    #: Whether `key` means anything.
    keyed: bool = False
    #: Whether the reader finds the orientation itself. If not, both are tried against the sheet.
    orients: bool = True
    #: Where the features are, if the reader knows one orientation only.
    features_in: str | None = None

    def read(self, request: ReadOptions) -> Dataset:
        dataset: Dataset = resolve_name(f"fastfs.io.{self.reader}")(request)
        as_read = self.features_in is None or request.features_in in (None, self.features_in)
        return dataset if as_read else transposed_dataset(dataset)


_EXCEL = rb"(?s)\xd0\xcf\x11\xe0|PK\x03\x04.*xl/(workbook|worksheets|theme|_rels)"
_SERIES_MATRIX = rb'"?!(Series_|Sample_|series_matrix)'
_MTX = rb"(?i)%%?MatrixMarket"
_NPY = rb"\x93NUMPY"
_R = rb"RD[XA][23]\r?\n[XA]|X\n\0\0\0[\2\3]"
_ARFF = rb"(?i)(\s*%.*\n)*\s*@relation\s"
_SOFT = rb"(?i)\^(database|dataset|platform|series) *=|\^Annotation\s"
_NUMBER = rb"[+-]?[\d.]+([eE][+-]?\d+)?"
_SVMLIGHT = rb"(#.*\n|N\s*\n)*N[ \t]+(qid:\d+[ \t]+)?\d+:N( |\t\d+:|\r?\n|$)".replace(b"N", _NUMBER)
_HDF5_SUFFIXES = (".h5", ".hdf5", ".he5", ".h5ad", ".h5mu", ".loom", ".gctx")

_STORE = "stores.opening:open_store"

FORMATS = {
    "hdf5": Format(_STORE, rb"\x89HDF\r\n", _HDF5_SUFFIXES, keyed=True, orients=False),
    "zarr": Format(_STORE, keyed=True, orients=False),
    **dict.fromkeys(("h5ad", "h5mu", "10x", "loom", "gctx", "archs4"), Format(_STORE, keyed=True)),
    "table": Format("tables.orientation:read_delimited", keyed=True),
    "excel": Format("tables.orientation:read_excel", _EXCEL, (".xlsx", ".xlsm"), keyed=True),
    "parquet": Format("tables.orientation:read_parquet", rb"PAR1\x15", (".parquet", ".pq"), True),
    "geo": Format("readers.geo:read_series_matrix", _SERIES_MATRIX, features_in="rows"),
    "soft": Format("readers.geo:read_soft", _SOFT, (".soft",), features_in="rows"),
    "gct": Format("readers.genepattern:read_gct", rb"#1\.[23]\s", (".gct",), features_in="rows"),
    "mtx": Format("readers.matrix_market:read_matrix_market", _MTX, (".mtx",), keyed=True),
    "counts": Format("readers.count_files:read_count_files", keyed=True, features_in="rows"),
    "mat": Format("readers.matlab:read_matlab", rb"MATLAB 5", (".mat",), True, orients=False),
    "npy": Format("readers.npy:read_npy", _NPY, (".npy",), orients=False, features_in="columns"),
    "npz": Format("readers.npz:read_npz", None, (".npz",), keyed=True, orients=False),
    "r": Format("r.opening:read_r", _R, (".rds", ".rda", ".rdata"), keyed=True),
    "arff": Format("readers.arff:read_arff", _ARFF, (".arff",), features_in="columns"),
    "svmlight": Format(
        "readers.svmlight:read_svmlight",
        _SVMLIGHT,
        (".svm", ".svmlight", ".libsvm"),
        features_in="columns",
    ),
}
STORE_FORMATS = [name for name, format in FORMATS.items() if format.reader == _STORE]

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


def format_name(path: Path, format: str | None = None) -> str:
    """The given format, or else the one that the file's first bytes or its name show."""
    if format is not None:
        name = _ALIASES.get(str(format).lower(), str(format).lower())
        if name not in FORMATS:
            raise unknown("format", format, FORMATS)
        return "mtx" if name == "10x" and path.is_dir() else name
    if is_zarr(path):
        return "zarr"
    if path.is_dir():
        with reading(path):
            return "mtx" if any(suffix(each) == ".mtx" for each in path.iterdir()) else "counts"
    with reading(path), open_bytes(path) as file:
        start = file.read(8192).removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    if start.startswith(b"MATLAB 7."):
        return "mat"
    if is_hdf5(path):
        return "hdf5"
    signed = [name for name, f in FORMATS.items() if f.signature and re.match(f.signature, start)]
    named = [name for name, f in FORMATS.items() if suffix(path) in f.suffixes]
    return [*signed, *named, "table"][0]
