"""R's matrices, dense and sparse, with the names of their rows and columns."""

from typing import NamedTuple

from scipy import sparse

from fastfs._utils.types import Block
from fastfs.errors import InputError
from fastfs.io.r.frames import as_frame, is_frame
from fastfs.io.r.objects import RObject


class NamedMatrix(NamedTuple):
    values: Block
    rows: list[str] | None
    columns: list[str] | None


def is_matrix(value: RObject) -> bool:
    return "Dim" in value.attributes or (value.is_numeric and len(value["dim"].values) == 2)


def as_matrix(value: RObject, origin: str) -> NamedMatrix:
    if is_frame(value):
        frame = as_frame(value, origin)
        rows = value["row.names"].names if frame.index.dtype == object else None
        return NamedMatrix(frame.to_numpy(float), rows, list(frame.columns))
    kind, shape, cells = [*value.classes, value.type][0], value["Dim"].values, value["x"].numbers
    if is_matrix(value) and value.is_numeric and kind != "integer64":
        values = value.numbers.reshape(value["dim"].values, order="F")
    elif kind in ("dgeMatrix", "lgeMatrix"):
        values = cells.reshape(shape, order="F")
    elif kind in ("dgCMatrix", "lgCMatrix"):
        values = sparse.csc_array((cells, value["i"].values, value["p"].values), tuple(shape))
    elif kind in ("dgRMatrix", "lgRMatrix"):
        values = sparse.csr_array((cells, value["j"].values, value["p"].values), tuple(shape))
    elif kind in ("dgTMatrix", "lgTMatrix"):
        values = sparse.csc_array((cells, (value["i"].values, value["j"].values)), tuple(shape))
    else:
        raise InputError(
            f"The matrix of {origin} has the R class {kind}, which fastfs does not read. Convert "
            'it with as.matrix(x), or as(as(x, "generalMatrix"), "CsparseMatrix"), and save again.'
        )
    axes = value["dimnames"].members or value["Dimnames"].members
    return NamedMatrix(values, *([axis.names for _, axis in axes] or [None, None]))
