"""Matrix Market files, alone or in a 10x Genomics folder with their lists of names."""

import io
from pathlib import Path
from typing import Any

from fastfs.data.dataset import Dataset
from fastfs.data.matrix import check_shape, in_memory
from fastfs.data.readers.request import Request, flipped
from fastfs.data.readers.rows import delimited_rows
from fastfs.data.readers.streams import open_bytes, reading, suffix
from fastfs.errors import InputError, listing, unknown, warn


def read_matrix_market(request: Request) -> Dataset:
    request.refuse_named_part("sample_names")
    path = _matrix_in(request.path) if request.path.is_dir() else request.path
    features, barcodes = _beside(path, "features", "genes"), _beside(path, "barcodes")
    values = _values(path)
    if not features and not barcodes and not request.path.is_dir():
        request.refuse_named_part()
        dataset = Dataset(in_memory(values, str(path)), origin=request.origin)
        return flipped(dataset) if request.features_in == "rows" else dataset
    if not features or not barcodes:
        lacking = "barcodes.tsv" if features else "features.tsv (or genes.tsv)"
        raise InputError(f"{path} needs {lacking} beside it, to be read as 10x Genomics output.")
    genes = [row.cells for row in delimited_rows(features, request.encoding, "\t")]
    cells = [row.cells[0] for row in delimited_rows(barcodes, request.encoding, "\t")]
    values = values if request.features_in == "columns" else values.T
    if values.shape != (len(cells), len(genes)):
        raise InputError(
            f"{path} has {values.shape[1]:,} features and {values.shape[0]:,} barcodes, but "
            f"{features.name} lists {len(genes):,} and {barcodes.name} {len(cells):,}. The lists "
            "have no header. If the matrix is the other way round, set features_in."
        )
    if len(kinds := dict.fromkeys(gene[2] for gene in genes if len(gene) > 2)) > 1:
        warn(f"{features} has features of several kinds, and all are read: {listing(kinds)}.")
    field = request.feature_names if isinstance(request.feature_names, str) else "name"
    if field not in ("id", "name"):
        raise unknown("column for feature_names", field, ("id", "name"))
    return Dataset(
        in_memory(values, str(path)),
        feature_names=[gene[0] if field == "id" else gene[:2][-1] for gene in genes],
        sample_names=cells,
        origin=request.origin,
    )


def _matrix_in(folder: Path) -> Path:
    with reading(folder):
        found = sorted(p for p in folder.iterdir() if suffix(p) == ".mtx" and p.name[0] != ".")
    if not found:
        raise InputError(
            f"{folder} is a folder without a matrix.mtx, so it is not 10x Genomics output. For "
            "documents in a folder per class, use fastfs.open_text (--text)."
        )
    if len({path.name.removesuffix(".gz") for path in found}) > 1:
        raise InputError(
            f"{folder} has several matrices: open one of {listing(p.name for p in found)}."
        )
    return found[0]


def _beside(matrix: Path, *kinds: str) -> Path | None:
    """GEO puts a prefix on all three files, as in GSM123_matrix.mtx.gz."""
    prefix = matrix.name.partition(".mtx")[0].removesuffix("matrix")
    names = (f"{prefix}{kind}.tsv{packing}" for kind in kinds for packing in ("", ".gz"))
    return next((matrix.with_name(n) for n in names if matrix.with_name(n).is_file()), None)


def _values(path: Path) -> Any:
    from scipy.io import mminfo, mmread

    with reading(path, "Matrix Market"):
        with open_bytes(path) as file:
            text = file.read()
        if b"\0" in text:
            raise ValueError("null bytes")
        text += b"\n"  # SciPy's parser reads past the end of a last line that is cut short.
        rows, columns, stored, *_ = mminfo(io.BytesIO(text))
        check_shape((rows, columns), str(path), sparse=True)
        if stored > len(text):
            raise ValueError(f"it declares {stored:,} values")
        values = mmread(io.BytesIO(text))
    return values.tocsc() if hasattr(values, "tocsc") else values
