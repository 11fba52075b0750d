"""The tables of `moments` from CSR or CSC arrays, in time that follows the stored values.

Stored values are summed around the first of them. The implicit zeros then join as a group of
their own, so neither a rare word nor a column far from zero loses digits.
"""

import numpy as np

from fastfs_kernels.jit import Array, inline, kernel
from fastfs_kernels.moments import COUNT, MEAN, SHIFT, SQUARES


@inline
def _add(sums: Array, slot: int, value: float) -> None:
    shift = sums[slot, SHIFT] if sums[slot, COUNT] else value
    sums[slot, COUNT] += 1
    sums[slot, SHIFT] = shift
    sums[slot, MEAN] += value - shift
    sums[slot, SQUARES] += (value - shift) ** 2


@inline
def _settle(sums: Array, slot: int, count: int, table: Array, label: int, feature: int) -> None:
    """Move one slot's sums to the table, as the moments of `count` values."""
    stored, shift, total = sums[slot, COUNT], sums[slot, SHIFT], sums[slot, MEAN]
    mean = total / max(stored, 1.0)
    squares = 0.0 if sums[slot, SQUARES] < total * mean else sums[slot, SQUARES] - total * mean
    if stored < count:
        overall = (shift + mean) * (stored / count)
        shift, mean, squares = 0.0, overall, squares + (shift + mean) * overall * (count - stored)
    table[label, COUNT, feature], table[label, SHIFT, feature] = count, shift
    table[label, MEAN, feature], table[label, SQUARES, feature] = mean, squares
    sums[slot, COUNT] = sums[slot, SHIFT] = sums[slot, MEAN] = sums[slot, SQUARES] = 0


@kernel
def csr_moments(
    values: Array, indices: Array, offsets: Array, members: Array, bounds: Array, table: Array
) -> None:
    sums, missing = np.zeros((table.shape[2], 4)), np.zeros(table.shape[2], np.int32)
    for label in range(len(table)):
        for row in members[bounds[label] : bounds[label + 1]]:
            for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                if values[at] == values[at]:
                    _add(sums, np.uint32(indices[at]), np.float64(values[at]))
                else:
                    missing[indices[at]] += 1
        for j in range(len(missing)):
            _settle(sums, j, bounds[label + 1] - bounds[label] - missing[j], table, label, j)
            missing[j] = 0


@kernel
def csc_moments(
    values: Array, rows: Array, offsets: Array, codes: Array, sizes: Array, table: Array
) -> None:
    """Row i is in class `codes[i]`, or in none if that is negative."""
    sums, missing = np.zeros((len(sizes) + 1, 4)), np.zeros(len(sizes) + 1, np.int32)
    for j in range(table.shape[2]):
        for at in range(np.uint64(offsets[j]), np.uint64(offsets[j + 1])):
            slot = np.uint32(codes[np.uint32(rows[at])] + 1)
            if values[at] == values[at]:
                _add(sums, slot, np.float64(values[at]))
            else:
                missing[slot] += 1
        for label in range(len(sizes)):
            _settle(sums, label + 1, sizes[label] - missing[label + 1], table, label, j)
            missing[label + 1] = 0


@kernel
def sparse_cross(
    values: Array,
    indices: Array,
    offsets: Array,
    by_rows: bool,
    centred: Array,
    shift: Array,
    cross: Array,
) -> None:
    """Add the products of shifted values with a centred target, which is NaN for rows left out."""
    for line in range(len(offsets) - 1):
        for at in range(offsets[line], offsets[line + 1]):
            row, j = (line, indices[at]) if by_rows else (indices[at], line)
            if centred[row] == centred[row]:
                cross[j] += (values[at] - shift[j]) * centred[row]
