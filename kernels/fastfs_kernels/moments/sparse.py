"""The `tables` of moments from CSR or CSC arrays, in time that follows the stored values.

Stored values are summed around one of the feature's values, in a slot of four adjacent numbers.
The implicit zeros then join as a group of their own, so neither a rare word nor a column far
from zero loses digits.
"""

import numpy as np

from fastfs_kernels.jit import Array, Integer, helper, inline, kernel
from fastfs_kernels.layout.compressed import entries_of
from fastfs_kernels.moments.tables import CLASS_FIELDS, COUNT, MEAN, SHIFT, SQUARES

#: Small counts have a slot of one word: their sum in these low bits, their squares in the rest.
_SUM_BITS = 26


@inline
def _add(sums: Array, slot: Integer, value: float) -> None:
    at = np.int64(np.uint32(slot)) * CLASS_FIELDS
    gap = value - sums[at + SHIFT]
    sums[at + COUNT] += 1
    sums[at + MEAN] += gap
    sums[at + SQUARES] += gap * gap


@inline
def finish_slot(sums: Array, slot: int, count: int) -> tuple[float, float, float]:
    """A slot's shift, mean and squares, once zeros have made up `count` values."""
    at = np.int64(np.uint32(slot)) * CLASS_FIELDS
    stored, total, squares = sums[at + COUNT], sums[at + MEAN], sums[at + SQUARES]
    shift, mean = sums[at + SHIFT] if stored else 0.0, total / max(stored, 1.0)
    squares = 0.0 if squares < total * mean else squares - total * mean
    overall = (shift + mean) * (stored / count)
    with_zeros = squares + (shift + mean) * overall * (count - stored)
    full = stored == count
    return shift if full else 0.0, mean if full else overall, squares if full else with_zeros


@helper
def _start_class(
    values: Array, indices: Array, offsets: Array, members: Array, sums: Array
) -> None:
    """Clear the slots, and shift each by the first value that is not missing, stored or zero."""
    for at in range(len(sums)):
        sums[at] = 0
    for member in range(len(members)):
        lacking = False
        for at in range(offsets[members[member]], offsets[members[member] + 1]):
            slot = np.int64(indices[at]) * CLASS_FIELDS
            if sums[slot + MEAN] == member:  # It counts the NaNs so far.
                gap = values[at] != values[at]
                sums[slot + SHIFT], sums[slot + MEAN] = 0 if gap else values[at], gap * (member + 1)
                lacking |= gap
        if not lacking:
            break
    for at in range(MEAN, len(sums), CLASS_FIELDS):
        sums[at] = 0


@helper
def _finish_class(sums: Array, missing: Array, size: int, out: Array) -> None:
    count, shift, mean, squares = out[COUNT], out[SHIFT], out[MEAN], out[SQUARES]
    for j in range(len(count)):
        count[j], missing[j] = size - missing[j], 0
    for j in range(len(count)):
        shift[j], mean[j], squares[j] = finish_slot(sums, j, count[j])


@helper
def _finish_counts(sums: Array, size: int, out: Array) -> None:
    """Shift each feature by the whole number nearest its mean: all but one step is then exact."""
    count, shift, mean, squares = out[COUNT], out[SHIFT], out[MEAN], out[SQUARES]
    for j in range(len(count)):
        total, squared = float(np.int32(sums[j] & (1 << _SUM_BITS) - 1)), sums[j] >> _SUM_BITS
        near = np.rint(total / size)
        rest = total - near * size
        count[j], shift[j], mean[j] = size, near, rest / size
        squares[j] = (squared - near * (total + rest)) - rest * (rest / size)


@kernel
def csr_count_moments(
    values: Array, indices: Array, offsets: Array, members: Array, bounds: Array, table: Array
) -> int:
    """`csr_moments` in a quarter of the cache. Returns how many classes held only small counts."""
    sums = np.empty(table.shape[2], np.int64)
    for label in range(len(table)):
        size = bounds[label + 1] - bounds[label]
        by_squares = int(np.sqrt((1 << 63 - _SUM_BITS) // size - 1))
        largest = np.float32(min(by_squares, ((1 << _SUM_BITS) - 1) // size))
        sums[:] = 0
        for member in range(bounds[label], bounds[label + 1]):
            entries, usable = entries_of(values, indices, offsets, members, member), True
            for at in entries:  # A loop of its own is vectorised.
                near = np.floor(np.float32(values[at]))
                usable &= (near == values[at]) & (near >= 0) & (near <= largest)
            if not usable:
                return label
            for at in entries:
                count = int(values[at])
                sums[np.uint32(indices[at])] += count * ((count << _SUM_BITS) + 1)
        _finish_counts(sums, size, table[label])
    return len(table)


@kernel
def csr_moments(
    values: Array, indices: Array, offsets: Array, members: Array, bounds: Array, table: Array
) -> None:
    sums, missing = np.empty(table.shape[2] * CLASS_FIELDS), np.zeros(table.shape[2], np.int32)
    for label in range(len(table)):
        _start_class(values, indices, offsets, members[bounds[label] : bounds[label + 1]], sums)
        for member in range(bounds[label], bounds[label + 1]):
            for at in entries_of(values, indices, offsets, members, member):
                if values[at] == values[at]:
                    _add(sums, indices[at], values[at])
                else:
                    missing[indices[at]] += 1
        _finish_class(sums, missing, bounds[label + 1] - bounds[label], table[label])


@kernel
def csc_moments(
    values: Array, rows: Array, offsets: Array, codes: Array, sizes: Array, table: Array
) -> None:
    """Row i is in class `codes[i]`, or in none if that is negative."""
    sums, missing = np.empty((len(sizes) + 1) * CLASS_FIELDS), np.empty(len(sizes) + 1, np.int32)
    for j in range(table.shape[2]):
        sums[:], missing[:] = 0, 0
        for at in range(np.uint64(offsets[j]), np.uint64(offsets[j + 1])):
            slot = np.uint32(codes[np.uint32(rows[at])] + 1)
            if values[at] != values[at]:
                missing[slot] += 1
                continue
            if sums[np.int64(slot) * CLASS_FIELDS + COUNT] == 0:
                sums[np.int64(slot) * CLASS_FIELDS + SHIFT] = values[at]
            _add(sums, slot, values[at])
        for label in range(len(sizes)):
            table[label, COUNT, j] = count = sizes[label] - missing[label + 1]
            shift, mean, squares = finish_slot(sums, label + 1, count)
            table[label, SHIFT, j], table[label, MEAN, j] = shift, mean
            table[label, SQUARES, j] = squares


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
        if by_rows and centred[line] != centred[line]:
            continue
        for at in range(offsets[line], offsets[line + 1]):
            row, j = (line, indices[at]) if by_rows else (indices[at], line)
            if centred[row] == centred[row]:
                cross[j] += (values[at] - shift[j]) * centred[row]
