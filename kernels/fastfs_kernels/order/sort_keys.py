"""Sorting the values of many columns of any length, through keys that NumPy sorts.

Each value becomes a 64-bit key: its own leading bits, then its position in the column. Columns
of similar length are padded alike, so that one call sorts them all. Zeros get no key:
they are one tie, which is counted. Short columns and small counts are sorted here instead.
"""

import numpy as np

from fastfs_kernels.jit import Array, helper, inline, kernel

_PADDING = 2**63 - 1
_SHORT, _SMALL_COUNT = 12, 255


@inline
def _position_mask(length: int) -> int:
    mask = 1
    while mask < length:
        mask = 2 * mask + 1
    return mask


@inline
def _counts_as_key(value: float, code: int) -> bool:
    return (value != 0) & (value == value) & (code >= 0)


@kernel
def count_keys(values: Array, offsets: Array) -> Array:
    """How many keys to set aside for each column: none where it is sorted here."""
    n_keys = np.zeros(len(offsets) - 1, np.int64)
    for column in range(len(n_keys)):
        mine = values[offsets[column] : offsets[column + 1]]
        if len(mine) <= _SHORT:
            continue
        for value in mine:
            if not (0 <= value <= _SMALL_COUNT and value == np.int64(value)):
                grain = max(8, (_position_mask(len(mine)) + 1) >> 4)
                n_keys[column] = -(-len(mine) // grain) * grain
                break
    return n_keys


@kernel
def make_keys(
    values: Array,
    rows: Array,
    offsets: Array,
    codes: Array,
    slots: Array,
    n_keys: Array,
    keys: Array,
) -> None:
    """Write column j's keys at `keys[slots[j]:]`, leaving out samples whose code is negative."""
    for column in range(len(n_keys)):
        if n_keys[column] == 0:
            continue
        start, stop = offsets[column], offsets[column + 1]
        mine, my_rows, out = values[start:stop], rows[start:stop], keys[slots[column] :]
        mask = _position_mask(len(mine))
        for at in range(len(mine)):
            bits = np.float64(mine[at]).view(np.int64)
            key = (bits ^ ((bits >> 63) & _PADDING)) & ~mask | at
            wanted = _counts_as_key(mine[at], codes[np.uint32(my_rows[at])])
            out[at] = key if wanted else _PADDING
        for at in range(len(mine), n_keys[column]):
            out[at] = _PADDING


@helper
def _finish_sorting(values: Array, labels: Array, start: int, stop: int) -> None:
    """Shell sort: short, and quick on the few values that are left to order."""
    gap = 1
    while gap * 9 < stop - start:
        gap = 3 * gap + 1
    while gap:
        for at in range(start + gap, stop):
            value, label, to = values[at], labels[at], at
            while to - gap >= start and values[to - gap] > value:
                values[to], labels[to] = values[to - gap], labels[to - gap]
                to -= gap
            values[to], labels[to] = value, label
        gap //= 3


@helper
def _from_keys(keys: Array, column: Array, labels: Array, values: Array, out_labels: Array) -> int:
    mask = _position_mask(len(column))
    count, disorder = 0, False
    while count < len(column) and keys[count] != _PADDING:
        at = np.uint64(keys[count] & mask)
        values[count], out_labels[count] = column[at], labels[at]
        count += 1
    earlier, later = values[: max(count - 1, 0)], values[1:]
    for place in range(len(earlier)):
        disorder |= later[place] < earlier[place]
    start = 0
    for place in range(1, count + 1 if disorder else 0):  # Values alike in all their key's bits.
        if place == count or keys[place] | mask != keys[start] | mask:
            if place - start > 1:
                _finish_sorting(values, out_labels, start, place)
            start = place
    return count


@helper
def _by_counting(
    column: Array, labels: Array, values: Array, out_labels: Array, ends: Array
) -> int:
    largest = 0
    for at in range(len(column)):
        ends[np.uint8(column[at])] += labels[at] >= 0
        largest = max(largest, int(column[at]))
    count = 0
    for value in range(1, largest + 1):
        count, ends[value] = count + ends[value], count
    for at in range(len(column)):
        if column[at] != 0 and labels[at] >= 0:
            to = np.uint64(ends[np.uint8(column[at])])
            values[to], out_labels[to] = column[at], labels[at]
            ends[np.uint8(column[at])] += 1
    for value in range(largest + 1):
        ends[value] = 0
    return count


@helper
def sorted_column(
    keys: Array, column: Array, labels: Array, values: Array, out_labels: Array, scratch: Array
) -> int:
    """Write a column's non-zero values in order, with their labels, and return how many.

    `keys` are its sorted keys, if it has any. `scratch` holds 256 zeros, and does so afterwards.
    """
    if len(keys):
        return _from_keys(keys, column, labels, values, out_labels)
    if len(column) > _SHORT:
        return _by_counting(column, labels, values, out_labels, scratch)
    count = 0
    for at in range(len(column)):
        values[count], out_labels[count] = column[at], labels[at]
        count += _counts_as_key(column[at], labels[at])
    _finish_sorting(values, out_labels, 0, count)
    return count
