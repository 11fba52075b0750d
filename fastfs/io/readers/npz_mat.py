"""Files of named arrays: NumPy's .npz, SciPy's sparse .npz, and MATLAB's .mat."""

import pickle
import subprocess
import sys
from typing import Any

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import check_shape, in_memory
from fastfs.errors import InputError, listing, unknown
from fastfs.io.damage import reading
from fastfs.io.readers.options import ReadOptions

#: Runs in a process of its own, because one wrong byte can crash SciPy's reader.
_LOAD_MATLAB = """
import io, pickle, sys, scipy.io
loaded = scipy.io.loadmat(io.BytesIO(sys.stdin.buffer.read()))
arrays = {k: v.tocsc() if hasattr(v, "tocsc") else v for k, v in loaded.items() if k[:2] != "__"}
pickle.dump(arrays, sys.stdout.buffer)
"""


def read_npz(request: ReadOptions) -> Dataset:
    arrays = {}
    with reading(request.path, "a .npz file"), request.path.open("rb") as file:
        bundle = np.lib.npyio.NpzFile(file, allow_pickle=False)
        if {"format", "shape", "data"} <= set(bundle):
            return _from_arrays({"X": _sparse(request)}, request)
        for name in bundle:
            try:
                arrays[name] = np.asarray(bundle[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                raise InputError(
                    f"{name!r} in {request.path} holds Python objects, which are not safe to load. "
                    "Save it as numbers or text, for instance with .astype(str)."
                ) from error
    return _from_arrays(arrays, request)


def _sparse(request: ReadOptions) -> Block:
    from scipy import sparse

    values = sparse.load_npz(request.path)
    check_shape(values.shape, request.origin, sparse=True)
    if values.format == "bsr":
        values.check_format()  # Converting it trusts its indices.
    return values


def read_matlab(request: ReadOptions) -> Dataset:
    with reading(request.path, "a MATLAB file"):
        with request.path.open("rb") as file:
            if file.read(10) == b"MATLAB 7.3":
                raise InputError(
                    f"{request.path} is a MATLAB 7.3 file, which is HDF5 with each matrix "
                    'transposed. Open it with format="hdf5" and features_in="rows", or save it '
                    "with -v7."
                )
            file.seek(0)
            command = [sys.executable, "-P", "-c", _LOAD_MATLAB]
            loaded = subprocess.run(command, input=file.read(), capture_output=True)
        if loaded.returncode:
            cause = loaded.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise MemoryError(cause) if "MemoryError" in cause else ValueError(cause)
        arrays = pickle.loads(loaded.stdout)
    return _from_arrays(arrays, request)


def _from_arrays(arrays: dict[str, Any], request: ReadOptions) -> Dataset:
    """The matrix is `key`, X or the only one. Vectors beside it are names and annotations."""
    import pandas as pd

    key = _matrix_key(arrays, request)
    values = arrays[key].T if request.features_in == "rows" else arrays[key]
    matrix = in_memory(values, f"{key!r} in {request.path}")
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
