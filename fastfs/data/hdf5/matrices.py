"""The `Matrix` of an HDF5 dataset, or of a group that holds a sparse matrix."""

from math import prod
from typing import Any

import h5py
import numpy as np

from fastfs.data.blocks import native_dtype
from fastfs.data.hdf5.access import filter_name, filters_of
from fastfs.data.hdf5.columns import attribute, read_vector
from fastfs.data.hdf5.raw import BATCH_BYTES, DIRECT_SCRATCH
from fastfs.data.hdf5.stored import ProcessLock, StoredArray
from fastfs.data.matrix import CompressedMatrix, Matrix, check_shape
from fastfs.errors import InputError
from fastfs.types import Array, Block

#: A dataset this large, with under a byte stored for every so many cells, was never written.
_SUSPECT_CELLS, _CELLS_PER_BYTE = 10**11, 10**5
#: What a read spends on keeping track of each chunk.
_BYTES_PER_CHUNK = 300
#: A part of a row is worth a read of its own from a page on, the least that a disk delivers.
_LONG_ROW_BYTES = 1 << 12
_SPARSE_PARTS = ("data", "indices", "indptr")


def is_sparse_group(node: Any) -> bool:
    return isinstance(node, h5py.Group) and all(part in node for part in _SPARSE_PARTS)


def is_matrix(node: Any) -> bool:
    if isinstance(node, h5py.Dataset):
        return bool(node.ndim == 2 and node.dtype.kind in "biuf")
    return is_sparse_group(node)


def matrix_of(node: Any, origin: str) -> "DenseMatrix | SparseMatrix":
    """The matrix as it is stored, whichever axis holds the features."""
    if isinstance(node, h5py.Dataset):
        return DenseMatrix(node, origin)
    if is_sparse_group(node):
        return SparseMatrix(node, origin)
    raise InputError(
        f"Expected a matrix, but {origin} is a group without data, indices and indptr."
    )


class DenseMatrix(Matrix):
    """A 2-D dataset."""

    def __init__(self, node: h5py.Dataset, origin: str) -> None:
        self.shape = check_shape(node.shape or (), origin)
        self.dtype = native_dtype(node.dtype, origin)
        _require_written(node, origin)
        self._array = array = StoredArray(node, origin)
        self.path, self._layout = array.path, _layout(node)
        tall, wide = array.chunk or self.shape
        self.by_rows = wide > 1 or self.shape[1] == 1
        chunk_bytes = tall * wide * node.dtype.itemsize
        long_row = _LONG_ROW_BYTES // node.dtype.itemsize
        if array.filtered or (array.chunk and not array.reads_raw):
            self.scratch = _scratch(array)
        elif not self.by_rows:
            tall = min(tall, long_row)
        elif wide >= long_row or chunk_bytes > BATCH_BYTES or not array.chunk:
            tall, wide = 1, min(wide, long_row)  # Without filters, any part can be read alone.
        else:
            self.scratch = chunk_bytes
        self.scratch += DIRECT_SCRATCH
        self.grain = (min(tall, self.shape[0]), min(wide, self.shape[1]))
        self.read_copies = 1.5 + (self.dtype != node.dtype) + _BYTES_PER_CHUNK / chunk_bytes

    def read(self, rows: slice, columns: slice) -> Block:
        return self._array.read(rows, columns).astype(self.dtype, copy=False)

    def describe(self) -> str:
        return f"dense, {self._layout}"

    def close(self) -> None:
        self._array.close()


class SparseMatrix(CompressedMatrix):
    """A group with `data`, `indices` and `indptr`, as anndata, h5sparse and 10x write them."""

    def __init__(self, group: h5py.Group, origin: str) -> None:
        for name in _SPARSE_PARTS:
            part = group[name]
            if not isinstance(part, h5py.Dataset) or part.ndim != 1:
                raise InputError(f"Corrupt sparse matrix in {origin}: {name} is not a vector.")
        shape = check_shape(_sparse_shape(group, origin), origin, sparse=True)
        by_rows = _is_by_rows(group, shape, origin)
        lines = shape[0 if by_rows else 1]
        if len(group["indptr"]) != lines + 1:
            raise InputError(
                f"Corrupt sparse matrix in {origin}: indptr has {len(group['indptr']):,} offsets, "
                f"but the shape {shape[0]:,} × {shape[1]:,} needs {lines + 1:,}."
            )
        values, indices = self._vectors = [_Vector(group[n], origin) for n in _SPARSE_PARTS[:2]]
        offsets = read_vector(group["indptr"], origin)
        super().__init__(values, indices, offsets, shape, by_rows=by_rows, origin=origin)
        self.scratch = values.scratch + indices.scratch
        self.read_copies += indices.dtype.itemsize > 4
        self.path, self._layout = values.array.path, _layout(group["data"])

    def describe(self) -> str:
        return f"{super().describe()}, {self._layout}"

    def close(self) -> None:
        for vector in self._vectors:
            vector.array.close()


class _Vector:
    """The values or the indices of a sparse matrix, sliced like an array."""

    def __init__(self, node: h5py.Dataset, origin: str) -> None:
        _require_written(node, origin)
        self.array, self.dtype = StoredArray(node, origin), node.dtype
        self.scratch = _scratch(self.array) if self.array.filtered else 0
        # Some writers put a whole vector in one chunk, which must not be inflated for each block.
        self._keeps_chunk = self.scratch > 4 * BATCH_BYTES
        self._kept: dict[int, Array] = {}
        self._lock = ProcessLock()

    def __len__(self) -> int:
        return self.array.shape[0]

    def __getitem__(self, span: slice) -> Array:
        if not self._keeps_chunk or span.start == span.stop:
            return self.array.read(span, slice(0, 1))[:, 0]
        step = self.array.chunk[0]
        starts = range(span.start // step * step, span.stop, step)
        parts = [self._chunk(at)[max(span.start - at, 0) : span.stop - at] for at in starts]
        return np.concatenate(parts)

    def _chunk(self, start: int) -> Array:
        with self._lock:
            chunk = self._kept.get(start)
            if chunk is None:
                stop = min(start + self.array.chunk[0], len(self))
                # Another thread may still be a chunk behind.
                self._kept = dict(list(self._kept.items())[-1:])
                chunk = self._kept[start] = self.array.read(slice(start, stop), slice(0, 1))[:, 0]
            return chunk

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_kept": {}}


def _scratch(array: StoredArray) -> int:
    """A chunk as stored, inflated and unshuffled. It may be far larger than the dataset."""
    return int(3 * prod(array.chunk or (0,)) * array.dtype.itemsize)


def _require_written(node: h5py.Dataset, origin: str) -> None:
    cells = prod(node.shape)
    if cells < _SUSPECT_CELLS or node.is_virtual:
        return
    if (stored := node.id.get_storage_size()) < cells // _CELLS_PER_BYTE:
        raise InputError(
            f"The matrix is too large to score: {origin} declares the shape {node.shape}, but "
            f"holds only {stored:,} bytes. Its values were never written."
        )


def _layout(node: h5py.Dataset) -> str:
    if node.chunks is None:
        return "virtual" if node.is_virtual else "external" if node.external else "contiguous"
    filters = [filter_name(number) for number, _ in filters_of(node)]
    return ", ".join(["chunks of " + " × ".join(f"{n:,}" for n in node.chunks), *filters])


def _sparse_shape(group: h5py.Group, origin: str) -> tuple[int, ...]:
    stored = group.get("shape")
    shape = group.attrs.get("shape", group.attrs.get("h5sparse_shape"))
    if shape is None and isinstance(stored, h5py.Dataset) and stored.shape == (2,):
        shape = read_vector(stored, origin)
    if np.ndim(shape) != 1 or np.asarray(shape).dtype.kind not in "iuf":
        raise InputError(f"The sparse matrix in {origin} needs an attribute or dataset 'shape'.")
    return tuple(int(length) for length in shape)


def _is_by_rows(group: h5py.Group, shape: tuple[int, int], origin: str) -> bool:
    for name in ("encoding-type", "h5sparse_format", "format"):
        stated = attribute(group, name).lower()
        if stated.startswith(("csr", "csc")):
            return stated.startswith("csr")
    if "barcodes" in group:
        return False
    if shape[0] == shape[1]:
        raise InputError(
            f"The sparse matrix in {origin} is square and does not say whether it is CSR or CSC. "
            "Give its group the attribute encoding-type='csr_matrix' or 'csc_matrix'."
        )
    return bool(len(group["indptr"]) != shape[1] + 1)
