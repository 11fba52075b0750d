"""NumPy's .npz files, and SciPy's sparse ones."""

import numpy as np
from scipy import sparse

from fastfs._utils.types import Block
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import check_shape
from fastfs.errors import InputError
from fastfs.io.damage import reading
from fastfs.io.readers.named_arrays import from_arrays
from fastfs.io.readers.options import ReadOptions


def read_npz(request: ReadOptions) -> Dataset:
    arrays = {}
    with reading(request.path, "a .npz file"), request.path.open("rb") as file:
        bundle = np.lib.npyio.NpzFile(file, allow_pickle=False)
        if {"format", "shape", "data"} <= set(bundle):
            return from_arrays({"X": _sparse(request)}, request)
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
    return from_arrays(arrays, request)


def _sparse(request: ReadOptions) -> Block:
    values = sparse.load_npz(request.path)
    check_shape(values.shape, request.origin, sparse=True)
    if values.format == "bsr":
        values.check_format()  # Converting it trusts its indices.
    return values
