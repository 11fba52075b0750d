"""A Dask array as a `Matrix`."""

from typing import Any

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import native_dtype, to_dense
from fastfs.data.matrix import Matrix, check_shape
from fastfs.errors import InputError


class DaskMatrix(Matrix):
    """Blocks are computed by Dask's current scheduler, and made dense if they are not."""

    on_disk = False
    read_copies = 3.0

    def __init__(self, array: Any) -> None:
        if not hasattr(array, "chunks"):
            raise InputError(f"Of Dask's collections only arrays work, not {type(array).__name__}.")
        if np.isnan(array.shape).any():
            raise InputError("The Dask array's shape is unknown: call compute_chunk_sizes() first.")
        self.shape = check_shape(array.shape, "the Dask array")
        self.dtype = native_dtype(array.dtype, "the Dask array")
        self.array, self.grain = array, array.chunksize

    def read(self, rows: slice, columns: slice) -> Block:
        return as_block(self.array[rows, columns].compute(), self.dtype)

    def describe(self) -> str:
        return f"Dask array, chunks of {self.grain[0]:,} × {self.grain[1]:,}"


def as_block(computed: Any, dtype: np.dtype[Any]) -> Array:
    if np.ma.is_masked(computed):
        raise InputError("The Dask array has masked values: fill them with NaN first.")
    return np.asarray(to_dense(computed), dtype)
