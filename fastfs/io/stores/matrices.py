"""The `Matrix` of an array, or of a group that holds a sparse matrix, in HDF5 or Zarr."""

from typing import Any

import h5py
import numpy as np

from fastfs._utils.types import Array
from fastfs.data.matrix import CompressedMatrix, Matrix, check_shape
from fastfs.data.views import Mapped
from fastfs.errors import InputError
from fastfs.io.hdf5.raw import BATCH_BYTES
from fastfs.io.hdf5.stored import Hdf5Array
from fastfs.io.locks import ProcessLock
from fastfs.io.remote import file as remote
from fastfs.io.stores.columns import read_vector
from fastfs.io.stores.nodes import Node, attribute, is_array, is_group
from fastfs.io.stores.stored_codes import coding_of
from fastfs.io.stores.zarr_arrays import ZarrArray


def is_sparse_group(node: Node) -> bool:
    return is_group(node) and all(part in node for part in _sparse_parts(node))


def _sparse_parts(group: Node) -> tuple[str, str, str]:
    """The names of the values, the indices and the offsets."""
    return ("data", "ir", "jc") if "MATLAB_sparse" in group.attrs else ("data", "indices", "indptr")


def is_matrix(node: Node) -> bool:
    if is_array(node):
        return bool(node.ndim == 2 and node.dtype.kind in "biuf")
    return is_sparse_group(node)


def matrix_of(node: Node, origin: str) -> "Hdf5Array | ZarrArray | StoredSparseMatrix":
    """The matrix as it is stored, whichever axis holds the features."""
    if is_array(node):
        check_shape(node.shape or (), origin)
        return (Hdf5Array if isinstance(node, h5py.Dataset) else ZarrArray)(node, origin)
    if is_sparse_group(node):
        return StoredSparseMatrix(node, origin)
    raise InputError(
        f"Expected a matrix, but {origin} is a group without data, indices and indptr."
    )


def decoded(matrix: Matrix, node: Node) -> Matrix:
    """The values that the numbers of a stored matrix stand for."""
    coding = coding_of(node if is_array(node) else node["data"])
    if coding is None:
        return matrix
    return Mapped(matrix, coding, dtype=coding.dtype(matrix.dtype), keeps_zeros=True)


class StoredSparseMatrix(CompressedMatrix):
    """A group of values, indices and offsets, as anndata, h5sparse, 10x and MATLAB write them."""

    def __init__(self, group: Node, origin: str) -> None:
        parts = [group[name] for name in _sparse_parts(group)]
        for name, part in zip(_sparse_parts(group), parts, strict=True):
            if not is_array(part) or part.ndim != 1:
                raise InputError(f"Corrupt sparse matrix in {origin}: {name} is not a vector.")
        shape = check_shape(_sparse_shape(group, origin), origin, sparse=True)
        by_rows = _is_by_rows(group, shape, origin)
        lines = shape[0 if by_rows else 1]
        if parts[2].size != lines + 1:
            raise InputError(
                f"Corrupt sparse matrix in {origin}: indptr has {parts[2].size:,} offsets, "
                f"but the shape {shape[0]:,} × {shape[1]:,} needs {lines + 1:,}."
            )
        values, indices = self._vectors = [_Vector(part, origin) for part in parts[:2]]
        offsets = read_vector(parts[2], origin)
        super().__init__(values, indices, offsets, shape, by_rows=by_rows, origin=origin)
        self.scratch = values.scratch + indices.scratch
        self.read_copies += indices.dtype.itemsize > 4
        self.read_copies += values.copies + remote.COPIES / 2 * values.array.is_remote
        # A shorter gap could lie within a chunk, which would then be read twice.
        chunks = (vector.array.grain[0] for vector in self._vectors)
        self.least_gap = max(values.array.least_gap, *chunks)
        self.path, self._layout = values.array.path, values.array.layout

    def describe(self) -> str:
        return f"{super().describe()}, {self._layout}"

    def close(self) -> None:
        for vector in self._vectors:
            vector.array.close()


class _Vector:
    """The values or the indices of a sparse matrix, sliced like an array."""

    def __init__(self, node: Node, origin: str) -> None:
        self.array: Hdf5Array | ZarrArray
        self.dtype = node.dtype
        if isinstance(node, h5py.Dataset):
            self.array = Hdf5Array(node, origin)
            self.scratch, self.copies = self.array.chunk_scratch * self.array.filtered, 0
        else:  # zarr holds all the chunks of a read at once, those at both ends included.
            self.array = ZarrArray(node, origin)
            self.array.require_every_chunk()
            self.scratch, self.copies = 2 * self.array.scratch, 1
        # Some writers put a whole vector in one chunk, which must not be inflated for each block.
        self._keeps_chunk = self.scratch > 4 * BATCH_BYTES * (1 + self.copies)
        self._kept: dict[int, Array] = {}
        self._lock = ProcessLock()

    def __len__(self) -> int:
        return self.array.shape[0]

    def __getitem__(self, span: slice) -> Array:
        if span.start == span.stop:
            return np.empty(0, self.array.dtype)
        if not self._keeps_chunk:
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


def _sparse_shape(group: Node, origin: str) -> tuple[int, ...]:
    if "MATLAB_sparse" in group.attrs:  # Transposed, as MATLAB's dense matrices are in HDF5.
        return group["jc"].size - 1, int(np.ravel(group.attrs["MATLAB_sparse"])[0])
    stored = group.get("shape")
    shape = group.attrs.get("shape", group.attrs.get("h5sparse_shape"))
    if shape is None and is_array(stored) and stored.shape == (2,):
        shape = read_vector(stored, origin)
    if np.ndim(shape) != 1 or np.asarray(shape).dtype.kind not in "iuf":
        raise InputError(f"The sparse matrix in {origin} needs an attribute or dataset 'shape'.")
    return tuple(int(length) for length in shape)


def _is_by_rows(group: Node, shape: tuple[int, int], origin: str) -> bool:
    if "MATLAB_sparse" in group.attrs:
        return True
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
    return bool(group["indptr"].size != shape[1] + 1)
