"""The `Matrix` of a two-dimensional HDF5 dataset."""

import h5py

from fastfs._utils.types import Block
from fastfs.data.blocks import native_dtype
from fastfs.data.matrix import Matrix, check_shape
from fastfs.io.hdf5.raw import BATCH_BYTES, GAP_BYTES, LONG_ROW_BYTES
from fastfs.io.hdf5.stored import Hdf5Array

#: What a read spends on keeping track of each chunk.
_BYTES_PER_CHUNK = 300


class Hdf5Matrix(Matrix):
    """A 2-D dataset."""

    def __init__(self, node: h5py.Dataset, origin: str) -> None:
        self.shape = check_shape(node.shape or (), origin)
        self.dtype = native_dtype(node.dtype, origin)
        self._array = array = Hdf5Array(node, origin)
        self.path = array.path
        tall, wide = array.chunk or self.shape
        self.by_rows = wide > 1 or self.shape[1] == 1
        chunk_bytes = tall * wide * node.dtype.itemsize
        long_row = LONG_ROW_BYTES // node.dtype.itemsize
        if array.filtered or (array.chunk and not array.reads_raw):
            self.scratch = array.scratch
        elif not self.by_rows:
            tall = min(tall, long_row)
        elif wide >= long_row or chunk_bytes > BATCH_BYTES or not array.chunk:
            tall, wide = 1, min(wide, long_row)  # Without filters, any part can be read alone.
        else:
            self.scratch = chunk_bytes
        self.scratch += GAP_BYTES
        self.grain = (min(tall, self.shape[0]), min(wide, self.shape[1]))
        self.read_copies = 1.5 + (self.dtype != node.dtype) + _BYTES_PER_CHUNK / chunk_bytes

    def read(self, rows: slice, columns: slice) -> Block:
        return self._array.read(rows, columns).astype(self.dtype, copy=False)

    def describe(self) -> str:
        return f"dense, {self._array.describe()}"

    def close(self) -> None:
        self._array.close()
