"""The `tables` of moments from a dense block, in about the time that reading it takes.

Member i's values are `flat[starts[i]:]`. A few rows are summed at a time, in registers, into
`sums[strip, field, lane]`, while the memory further on is being fetched.
"""

import numpy as np

from fastfs_kernels.jit import Array, helper, lean_kernel
from fastfs_kernels.lanes import (
    LANES,
    any_lane,
    choose,
    convert,
    least,
    load,
    load_some,
    multiply_add,
    prefetch,
    repeat,
    store,
    store_some,
)
from fastfs_kernels.moments.tables import COUNT, CROSS, MEAN, SHIFT, SQUARES, TARGET_FIELDS
from fastfs_kernels.order.strips import aligned

_ROWS = 6
_BYTES_AHEAD = 3072
#: Where the fields of a strip's sums lie, and how far apart strips do.
_COUNT, _SHIFT, _TOTAL, _SQUARES, _PITCH = range(0, 5 * LANES, LANES)
_NO_TARGET = np.empty(0)
_NO_TARGET.flags.writeable = False


def dense_moments(
    flat: Array, starts: Array, bounds: Array, table: Array, centred: Array = _NO_TARGET
) -> None:
    """With a `centred` target, also its cross-products, which hold for complete features."""
    padded = -(-table.shape[2] // LANES) * LANES
    sums, cross = aligned(4 * padded, np.float64), np.zeros(padded * bool(len(centred)))
    _dense_moments(flat, starts, bounds, centred, sums, cross, table.shape[2], table.reshape(-1))
    if table.shape[1] == TARGET_FIELDS:
        table[0, CROSS] = cross[: table.shape[2]]


@helper
def _start(flat: Array, starts: Array, first: int, stop: int, width: int, sums: Array) -> None:
    """Clear the sums, and shift each feature by its first value that is not missing."""
    for j in range(0, width, LANES):
        shift, row, at = repeat(np.nan), first, 4 * j
        while row < stop and any_lane(shift != shift):
            value = convert(load_some(flat, starts[row] + j, width - j, 1), np.float64)
            shift, row = choose(shift == shift, shift, value), row + 1
        store(sums, at + _SHIFT, choose(shift == shift, shift, 0))
        store(sums, at + _COUNT, 0)
        store(sums, at + _TOTAL, 0)
        store(sums, at + _SQUARES, 0)


@helper
def _add_rows(flat: Array, starts: Array, first: int, rows: int, width: int, sums: Array) -> None:
    ahead = least(_BYTES_AHEAD // flat.itemsize, width)
    later_rows = least(first + rows, len(starts) - rows)
    for j in range(0, width, LANES):
        at, wraps = 4 * j, j + ahead >= width
        later, column = later_rows if wraps else first, j + ahead - width * wraps
        count, shift = load(sums, at + _COUNT), load(sums, at + _SHIFT)
        total, squares = load(sums, at + _TOTAL), load(sums, at + _SQUARES)
        for row in range(_ROWS):
            if row < rows:
                prefetch(flat, starts[np.uint64(later + row)] + column)
                start = starts[np.uint64(first + row)] + j
                value = convert(load_some(flat, start, width - j, 1), np.float64)
                gap = choose(value == value, value - shift, 0)
                count = choose(value == value, count + 1, count)
                total, squares = total + gap, multiply_add(gap, gap, squares)
        store(sums, at + _COUNT, count)
        store(sums, at + _TOTAL, total)
        store(sums, at + _SQUARES, squares)


@helper
def _add_cross(flat: Array, start: int, y: float, width: int, sums: Array, cross: Array) -> None:
    for j in range(0, width, LANES):
        value = convert(load_some(flat, start + j, width - j, 1), np.float64)
        store(cross, j, multiply_add(value - load(sums, 4 * j + _SHIFT), y, load(cross, j)))


@helper
def _centre(sums: Array, width: int, table: Array, start: int) -> None:
    for j in range(0, width, LANES):
        at, to, left = 4 * j, start + j, width - j
        count, total = load(sums, at + _COUNT), load(sums, at + _TOTAL)
        mean = total / choose(count > 0, count, 1)
        squares = load(sums, at + _SQUARES) - total * mean
        store_some(table, to + COUNT * width, count, left)
        store_some(table, to + SHIFT * width, load(sums, at + _SHIFT), left)
        store_some(table, to + MEAN * width, mean, left)
        store_some(table, to + SQUARES * width, choose(squares < 0, repeat(0.0), squares), left)


@lean_kernel
def _dense_moments(
    flat: Array,
    starts: Array,
    bounds: Array,
    centred: Array,
    sums: Array,
    cross: Array,
    width: int,
    table: Array,
) -> None:
    for label in range(len(bounds) - 1):
        stop = bounds[label + 1]
        _start(flat, starts, bounds[label], stop, width, sums)
        for first in range(bounds[label], stop, _ROWS):
            _add_rows(flat, starts, first, least(_ROWS, stop - first), width, sums)
            for row in range(first, least(least(first + _ROWS, stop), len(centred))):
                _add_cross(flat, starts[row], centred[row], width, sums, cross)
        _centre(sums, width, table, label * 4 * width)
