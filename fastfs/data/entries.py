"""Treating the cells of a dense block and the stored values of a sparse one alike."""

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import compressed, is_sparse


def values_of(block: Block) -> Array:
    values: Array = block.data if is_sparse(block) else block
    return values


def with_values(block: Block, values: Array) -> Block:
    """A block of the same pattern that holds other values."""
    if not is_sparse(block):
        return values
    by_rows = block.format == "csr"
    return compressed(values, block.indices, block.indptr, block.shape, by_rows=by_rows)


def per_entry(vector: Array, block: Block, axis: int) -> Array:
    """A vector with an entry per row (axis 0) or column (1), lined up with `values_of(block)`."""
    if not is_sparse(block):
        return np.expand_dims(vector, 1 - axis)
    if (block.format == "csc") == bool(axis):
        return vector.repeat(np.diff(block.indptr))
    lined_up: Array = vector[block.indices]
    return lined_up


def axis_sums(values: Array, block: Block, axis: int) -> Array:
    """Add up values that are lined up with `values_of(block)`, per row (axis 0) or column (1)."""
    if not is_sparse(block):
        sums: Array = values.sum(1 - axis, np.float64)
        return sums
    length = block.shape[axis]
    return np.bincount(per_entry(np.arange(length, dtype=np.int32), block, axis), values, length)


def entry_positions(chosen: Array, block: Block) -> tuple[Array, Array]:
    """The rows and columns of `values_of(block)[chosen]`, in that order."""
    if not is_sparse(block):
        rows, columns = chosen.nonzero()
        return rows, columns
    stored = np.flatnonzero(chosen)
    lines, across = np.searchsorted(block.indptr, stored, side="right") - 1, block.indices[stored]
    return (lines, across) if block.format == "csr" else (across, lines)


def fill_missing(fill: Array, block: Block, rows: slice, columns: slice) -> Block:
    """Put each feature's `fill` in place of its NaNs."""
    values = values_of(block)
    return with_values(
        block, np.where(np.isnan(values), per_entry(fill[columns], block, 1), values)
    )
