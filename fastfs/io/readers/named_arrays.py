"""The named arrays of a .npz or .mat file as a `Dataset`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import Matrix, in_memory
from fastfs.data.views import Transposed
from fastfs.errors import InputError, listing, unknown
from fastfs.io.readers.options import ReadOptions


def from_arrays(
    arrays: dict[str, Any], request: ReadOptions, on_close: Callable[[], None] | None = None
) -> Dataset:
    """The matrix is `key`, X or the only one. Vectors beside it are names and annotations."""
    key = _matrix_key(arrays, request)
    values, turned = arrays[key], request.features_in == "rows"
    if isinstance(values, Matrix):
        matrix = Transposed(values) if turned else values
    else:
        matrix = in_memory(values.T if turned else values, f"{key!r} in {request.path}")
    found = {name: _vector(array) for name, array in arrays.items() if name != key}
    vectors = {name: vector for name, vector in found.items() if vector is not None}
    names = {}
    for option in ("feature_names", "sample_names"):
        chosen = getattr(request, option)
        if isinstance(chosen, str) and chosen not in vectors:
            raise unknown(f"array for {option}", chosen, vectors)
        names[option] = vectors.pop(chosen if isinstance(chosen, str) else option, None)
    fitting = {name: v for name, v in vectors.items() if len(v) == matrix.shape[0]}
    return Dataset(
        matrix,
        feature_names=names["feature_names"],
        sample_names=names["sample_names"],
        samples=pd.DataFrame(fitting),
        label=next((name for name in ("Y", "y") if name in vectors), None),
        origin=request.origin,
        lookup=vectors.get,
        on_close=on_close,
    )


def _matrix_key(arrays: dict[str, Any], request: ReadOptions) -> str:
    matrices = [
        name
        for name, array in arrays.items()
        if len(getattr(array, "shape", ())) == 2 and array.dtype.kind in "biufc"
    ]
    if request.key is not None:
        if request.key not in matrices:
            raise unknown(f"matrix of {request.path}", request.key, matrices)
        return request.key
    likely = [n for n in matrices if n == "X"] or [n for n in matrices if min(arrays[n].shape) > 1]
    if len(likely) != 1:
        raise InputError(
            f"{request.path} has no matrix called X, and {len(likely) or 'no'} other matrices. "
            f"Choose one with key=; it holds {listing(arrays) or 'nothing'}."
        )
    return likely[0]


def _vector(array: Any) -> Array | None:
    """A row, a column or MATLAB's cell array of text, as a plain vector."""
    if not isinstance(array, np.ndarray) or not array.ndim or max(array.shape) != array.size:
        return None
    vector = array.ravel()
    if vector.dtype.kind in "biuf":
        return vector.astype(vector.dtype.newbyteorder("="))
    if vector.dtype.kind == "S":
        return np.char.decode(vector, errors="backslashreplace").astype(object)
    if vector.dtype.kind == "U":
        return np.char.rstrip(vector).astype(object)  # MATLAB pads the rows of a char matrix.
    if vector.dtype.kind == "O" and all(_is_word(cell) for cell in vector):
        return np.array(["".join(cell.ravel()) for cell in vector], object)
    return None


def _is_word(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) and cell.dtype.kind == "U"
