"""The order summaries of a dense block with heavy ties, by counting one strip at a time.

A feature's range is cut into levels. Whole numbers get one each. Other values are checked as they
are counted: a strip in which two of them share a level is left for `strip_sort`. The samples come
class by class.
"""

import numpy as np

from fastfs_kernels.jit import Array, helper, lean_kernel
from fastfs_kernels.lanes import (
    LANES,
    Lanes,
    add_at,
    any_lane,
    choose,
    convert,
    count_from,
    fractional,
    gather,
    greatest,
    least,
    load,
    multiply_add,
    repeat,
    scatter,
    store,
    store_some,
)
from fastfs_kernels.order.strips import (
    StripBinning,
    StripOutputs,
    StripSamples,
    aligned,
    bin_of,
    bin_rules,
    bin_table,
    strip_at,
    strip_buffer,
    write_information,
)

#: In float32, 2**24 may be 2**24 + 1 rounded down. Every smaller integer is itself.
_EXACT_INTEGERS = 2.0**24 - 1


def count_strips(
    samples: StripSamples, binning: StripBinning, levels: int, out: StripOutputs
) -> None:
    pitch = len(samples.sizes) * LANES
    cells, sums = aligned((levels + 1) * pitch, np.int32), np.zeros(pitch)
    cells[:] = 0
    strips = strip_buffer(samples, len(out.needs_retry))
    buffers = strips, aligned((levels + 1) * LANES, strips.dtype), cells
    exact = np.inf if strips.dtype == samples.values.dtype else _EXACT_INTEGERS
    _count_strips(samples, binning, exact, buffers, (bin_table(samples, binning), sums), out)


@helper
def _count(
    strips: Array, start: int, samples: StripSamples, exact: float, seen: Array, cells: Array
) -> tuple[int, bool, Lanes]:
    """Count into `cells[level, class, lane]`, with missing values at level 0.

    Return how many levels were used, whether each holds one value, and which lanes have fractions.
    Values beyond `exact` may have been rounded on their way into the strip.
    """
    labels, pitch = samples.labels, len(samples.sizes) * LANES
    rows, most, lane = len(labels), (len(seen) >> 3) - 1, count_from(0)
    store(seen, 0, np.inf)
    low, high, fractions = load(seen, 0), load(seen, 0) * -1, lane & 0
    for row in range(rows):
        value = load(strips, start + row * LANES)
        low, high = least(value, low), greatest(value, high)
        fractions = fractions | convert(fractional(value), np.int32)

    if any_lane((high > exact) | (low < -exact)):
        return 0, False, fractions
    span = high - low
    if not any_lane((fractions != 0) | (span >= most) | (span != span)):
        levels = 1
        while any_lane(span >= levels - 1):
            levels += 1
        for row in range(rows):
            value = load(strips, start + row * LANES)
            level = convert(choose(value == value, value - low + 1, 0), np.int32)
            add_at(cells, level * pitch + lane + labels[row] * LANES, 1)
        return levels, True, fractions

    for at in range(0, len(seen), LANES):
        store(seen, at, np.nan)
    scale, shared = (span * 0 + (most - 1)) / span, lane & 0
    for row in range(rows):
        value = load(strips, start + row * LANES)
        place = least(greatest((value - low) * scale, 0), most - 1) + 1
        level = convert(choose(value == value, place, 0), np.int32)
        add_at(cells, level * pitch + lane + labels[row] * LANES, 1)
        earlier = gather(seen, level * LANES + lane)
        shared = shared | convert((earlier < value) | (earlier > value), np.int32)
        scatter(seen, level * LANES + lane, value)
    return most + 1, not any_lane(shared != 0), fractions


@helper
def _level_size(cells: Array, start: int, pitch: int) -> Lanes:
    size = load(cells, start)
    for at in range(start + LANES, start + pitch, LANES):
        size = size + load(cells, at)
    return size


@helper
def _add_up(
    cells: Array, end: int, bins: int, fractions: Lanes, tables: tuple[Array, Array]
) -> Lanes:
    """Count by bin and class, and sum ranks by class. Return the sums of the squared ranks."""
    table, sums = tables
    pitch, squares = len(sums), repeat(0.0)
    n = distinct = below = level = fractions & 0
    for start in range(pitch, end, pitch):
        size = _level_size(cells, start, pitch)
        n, distinct = n + size, distinct + convert(size != 0, np.int32)
    rules = bin_rules(bins, n, distinct, fractions)
    for start in range(pitch, end, pitch):
        size = _level_size(cells, start, pitch)
        if not any_lane(size != 0):
            continue
        rank = convert(below * 2 + size - n, np.float64)
        row = choose(size != 0, bin_of(rules, level, below * 2 + size), 0)
        squares = multiply_add(rank * rank, convert(size, np.float64), squares)
        for at in range(0, pitch, LANES):
            count = load(cells, start + at)
            store(sums, at, multiply_add(rank, convert(count, np.float64), load(sums, at)))
            if len(table):
                add_at(table, row * pitch + count_from(at), count)
        below, level = below + size, level + convert(size != 0, np.int32)
    return squares


@lean_kernel
def _count_strips(
    samples: StripSamples,
    binning: StripBinning,
    exact: float,
    buffers: tuple[Array, Array, Array],
    tables: tuple[Array, Array],
    out: StripOutputs,
) -> None:
    (strips, seen, cells), (table, sums) = buffers, tables
    sizes, width, pitch = samples.sizes, len(out.needs_retry), len(sums)
    for column in range(0, width, LANES):
        start, left = strip_at(samples, column, width, strips), width - column
        levels, done, fractions = _count(strips, start, samples, exact, seen, cells)
        store_some(out.needs_retry, column, not done, left)
        if done:
            squares = _add_up(cells, levels * pitch, binning.bins, fractions, tables)
            store_some(out.rank_squares, column, squares, left)
            for label in range(len(sizes)):
                at, to = label * LANES, label * width + column
                store_some(out.rank_sums, to, load(sums, at), left)
                store_some(out.counts, to, load(cells, at) * -1 + sizes[label], left)
                store(sums, at, 0)
            if len(table):
                write_information(table, len(sizes), binning, column, out)
        for at in range(0, levels * pitch, LANES):
            store(cells, at, 0)
