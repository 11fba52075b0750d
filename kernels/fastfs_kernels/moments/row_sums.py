"""Summing the rows of one class, in about the time that reading them takes.

Member i's values are `flat[starts[i]:]`. A few rows are summed at a time, in registers, into
`sums[strip, field, lane]`, while the memory further on is being fetched. The loop runs across
features, so that it vectorises.
"""

import numpy as np

from fastfs_kernels.jit import Array, helper, inline
from fastfs_kernels.lanes import (
    BYTES_AHEAD,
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
from fastfs_kernels.moments.tables import COUNT, MEAN, SHIFT, SQUARES

#: More would crowd each other out of the cache where the width is a power of two.
ROWS = 8
#: Where the fields of a strip's sums lie, and how far apart strips do.
_MISSING, _SHIFT, _TOTAL, _SQUARES, _PITCH = range(0, 5 * LANES, LANES)


@helper
def start_sums(flat: Array, starts: Array, span: tuple[int, int], width: int, sums: Array) -> None:
    """Clear the sums, and shift each feature by its first value that is not missing."""
    for j in range(0, width, LANES):
        row, at, shift = span[0], 4 * j, repeat(np.nan)
        while row < span[1] and any_lane(shift != shift):
            value = convert(load_some(flat, starts[row] + j, width - j, 1), np.float64)
            shift, row = choose(shift == shift, shift, value), row + 1
        store(sums, at + _SHIFT, shift)
        store(sums, at + _MISSING, 0)
        store(sums, at + _TOTAL, 0)
        store(sums, at + _SQUARES, 0)


@inline
def _fetch(flat: Array, starts: Array, first: int, rows: int, column: int, width: int) -> None:
    """Ask for the cache line at one column of so many rows. Past their end come the next rows."""
    if column >= width:
        first, column = least(first + rows, len(starts) - rows), column - width
    for row in range(rows):
        prefetch(flat, starts[np.uint64(first + row)] + column)


@helper
def add_rows(flat: Array, starts: Array, first: int, rows: int, width: int, sums: Array) -> None:
    """Add up to `ROWS` rows."""
    lead = least(BYTES_AHEAD // flat.itemsize, width)
    for j in range(0, width, LANES):
        at = 4 * j
        _fetch(flat, starts, first, rows, j + lead, width)
        missing, shift = load(sums, at + _MISSING), load(sums, at + _SHIFT)
        total, squares = load(sums, at + _TOTAL), load(sums, at + _SQUARES)
        for row in range(rows):
            start = starts[np.uint64(first + row)] + j
            value = convert(load_some(flat, start, width - j, 1), np.float64)
            gap = choose(value == value, value - shift, 0)
            missing = choose(value != value, missing + 1, missing)
            total, squares = total + gap, multiply_add(gap, gap, squares)
        store(sums, at + _MISSING, missing)
        store(sums, at + _TOTAL, total)
        store(sums, at + _SQUARES, squares)


@helper
def add_cross(flat: Array, start: int, y: float, width: int, sums: Array, cross: Array) -> None:
    for j in range(0, width, LANES):
        value = convert(load_some(flat, start + j, width - j, 1), np.float64)
        store(cross, j, multiply_add(value - load(sums, 4 * j + _SHIFT), y, load(cross, j)))


@helper
def centre_sums(sums: Array, rows: int, width: int, table: Array, start: int, pitch: int) -> None:
    for j in range(0, width, LANES):
        at, to, left = 4 * j, start + j, width - j
        count, total = repeat(1.0 * rows) - load(sums, at + _MISSING), load(sums, at + _TOTAL)
        mean = total / choose(count > 0, count, 1)
        squares = load(sums, at + _SQUARES) - total * mean
        store_some(table, to + COUNT * pitch, count, left)
        store_some(table, to + SHIFT * pitch, choose(count > 0, load(sums, at + _SHIFT), 0), left)
        store_some(table, to + MEAN * pitch, mean, left)
        store_some(table, to + SQUARES * pitch, choose(squares < 0, repeat(0.0), squares), left)
