"""Making and checking blocks, the pieces in which a matrix is read."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastfs._utils.types import Array, Block
from fastfs.errors import InputError


def is_sparse(block: Block) -> bool:
    return not isinstance(block, np.ndarray)


def to_dense(block: Block) -> Array:
    dense: Array = block.toarray() if is_sparse(block) else block
    return dense


def frozen(array: Array, dtype: DTypeLike | None = None) -> Array:
    """A contiguous read-only view or copy. Numba compiles anew for each layout and flag."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def native_dtype(dtype: DTypeLike, origin: str) -> np.dtype[Any]:
    """The nearest dtype that both Numba and SciPy take. Refuses anything but real numbers."""
    stored = np.dtype(dtype)
    if stored.kind not in "biuf":
        raise InputError(f"The values of {origin} are {stored.name}, not real numbers.")
    size = min(max(stored.itemsize, 4), 8) if stored.kind == "f" else stored.itemsize
    return np.dtype(f"{stored.kind}{size}")


def compressed(
    values: Array, indices: Array, offsets: Array, shape: tuple[int, int], *, by_rows: bool
) -> Block:
    """Wrap trusted arrays as CSR or CSC. SciPy's constructor would copy views of larger arrays."""
    from scipy import sparse

    block = (sparse.csr_array if by_rows else sparse.csc_array)(shape, dtype=values.dtype)
    block.data, block.indices = values, indices
    block.indptr = offsets.astype(indices.dtype, copy=False)
    return block


def checked_offsets(offsets: ArrayLike, lines: int, stored: int, origin: str) -> Array:
    """Validate the `indptr` of a matrix with `stored` values, and return it as int64."""
    indptr = np.asarray(offsets)
    if indptr.dtype.kind not in "iu" or indptr.shape != (lines + 1,):
        raise InputError(
            f"Corrupt sparse matrix in {origin}: indptr should be {lines + 1:,} integers, "
            f"but is {indptr.dtype.name} of shape {indptr.shape}."
        )
    wide = indptr.astype(np.int64)
    if wide[0] != 0 or wide[-1] > stored or (wide[1:] < wide[:-1]).any():
        raise InputError(
            f"Corrupt sparse matrix in {origin}: the offsets in indptr are out of range. "
            f"They must rise from 0 to at most {stored:,}, the number of stored values."
        )
    return wide


def checked_block(
    values: Array,
    indices: Array,
    offsets: Array,
    shape: tuple[int, int],
    *,
    by_rows: bool,
    origin: str,
) -> Block:
    """Validate indices and add up duplicates, leaving the caller's arrays as they are.

    `offsets` is a part of what `checked_offsets` returned, shifted to start at 0.
    """
    from fastfs_kernels.layout.compressed import (
        ASCENDING,
        DUPLICATES,
        OUT_OF_RANGE,
        inspect_indices,
    )

    size = shape[1] if by_rows else shape[0]
    if indices.dtype.kind not in "iu":
        raise InputError(f"Corrupt sparse matrix in {origin}: its indices are not integers.")
    narrow = np.can_cast(indices.dtype, np.int32)
    indices = frozen(indices, np.int32 if narrow else np.int64)
    verdict = inspect_indices(indices, frozen(offsets, np.int64), size)
    if verdict == OUT_OF_RANGE:
        raise InputError(
            f"Corrupt sparse matrix in {origin}: its indices are out of range. They run from "
            f"{indices.min():,} to {indices.max():,}, but must lie within 0 to {size - 1:,}."
        )
    if offsets[-1] >= 2**31:  # SciPy wants one dtype for indices and offsets.
        indices = indices.astype(np.int64, copy=False)
    values = values.astype(native_dtype(values.dtype, origin), copy=False)
    block = compressed(values, indices, offsets, shape, by_rows=by_rows)
    if verdict == DUPLICATES:
        block = block.copy()
        block.sum_duplicates()
    block.has_canonical_format = verdict == ASCENDING
    return block


def transposed(block: Block) -> Block:
    if not is_sparse(block):
        return block.T
    by_rows = block.format == "csc"
    return compressed(block.data, block.indices, block.indptr, block.shape[::-1], by_rows=by_rows)


def column_run(block: Block, columns: slice) -> Block:
    """Some adjacent columns of a dense or CSC block, as a view."""
    if not is_sparse(block):
        return block[:, columns]
    offsets = block.indptr[columns.start : columns.stop + 1]
    stored = slice(offsets[0], offsets[-1])
    shape = (block.shape[0], len(offsets) - 1)
    values, rows = block.data[stored], block.indices[stored]
    return compressed(values, rows, offsets - offsets[0], shape, by_rows=False)


def stack(blocks: list[Block], axis: int) -> Block:
    """Join blocks below (axis 0) or beside (axis 1) each other."""
    if len(blocks) == 1:
        return blocks[0]
    if not is_sparse(blocks[0]):
        return np.concatenate(blocks, axis)
    from scipy import sparse

    return (sparse.hstack if axis else sparse.vstack)(blocks, format=blocks[0].format)
