"""The order summaries of a dense block, by sorting one strip at a time.

Each value becomes a 32-bit key: its place among the feature's values in the high bits, and its
class in the low ones. Where those bits are too few to tell all values apart, the low ones hold
the row instead, and the values themselves settle what order the keys leave open.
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
    lane_of,
    least,
    load,
    magnitude_bits,
    multiply_add,
    repeat,
    store,
    store_some,
)
from fastfs_kernels.network import padded_rows, sort_lanes
from fastfs_kernels.strips import (
    Binning,
    Samples,
    Summaries,
    aligned,
    bin_of,
    bin_rules,
    bin_table,
    strip_at,
    strip_buffer,
    write_information,
)

_LARGEST = 2**31 - 1
#: With more bits than this for the row, too few are left for the place.
_MOST_ROW_BITS = 16
#: The swaps for each row after which settling the order costs more than another route.
_MOST_SWAPS = 24
#: What `_make_keys` put in the low bits. With `_NO_KEYS`, the strip is not for this route.
_LABELS, _ROWS, _NO_KEYS = range(3)


def sort_strips(samples: Samples, binning: Binning, out: Summaries) -> None:
    rows, classes = len(samples.labels), len(samples.sizes)
    keys = aligned(padded_rows(rows) * LANES, np.int32)
    keys[rows * LANES :] = _LARGEST
    bits = max(1, (classes - 1).bit_length()), max(1, (rows - 1).bit_length())
    spare = aligned(rows * LANES, samples.values.dtype)  # For values, and later for ranks.
    buffers = (strip_buffer(samples, len(out.again)), keys, spare, spare.view(np.int32))
    tables = bin_table(samples, binning), np.zeros(classes * LANES, np.int64)
    _sort_strips(samples, binning, bits, buffers, tables, out)


@helper
def _make_keys(
    strips: Array, start: int, labels: Array, bits: tuple[int, int], keys: Array
) -> tuple[int, Lanes, Lanes]:
    """Squeeze each lane's range into the high bits. Also count its values, and its fractions."""
    rows, (tag_bits, row_bits) = len(labels), bits
    used = high = signed = zero = magnitude_bits(load(strips, start)) & 0
    low = zero + (_LARGEST << (strips.itemsize - 4) * 8)
    n = fractions = repeat(np.int32(0))
    for row in range(rows):
        value = load(strips, start + row * LANES)
        size = choose(value == value, magnitude_bits(value), 0)
        low, high, used = (
            choose(size != 0, least(low, size), low),
            greatest(high, size),
            used | size,
        )
        signed = choose(value < 0, size, signed)
        n = n + convert(value == value, np.int32)
        fractions = fractions | convert(fractional(value), np.int32)

    tags, shift, missing = _LABELS, zero, 0
    while True:
        missing = _LARGEST >> tag_bits
        room = choose(signed != 0, zero + (missing - 1), 2 * missing - 1)
        shift, step = zero, strips.itemsize * 4
        while step:
            shift = choose((high - low) >> (shift + (step - 1)) >= room, shift + step, shift)
            step >>= 1
        if tags == _ROWS or not any_lane(used >> shift << shift != used):
            break
        if row_bits > _MOST_ROW_BITS:
            return _NO_KEYS, n, fractions
        tags, tag_bits = _ROWS, row_bits

    origin = choose(signed != 0, zero, -missing)
    for row in range(rows):
        value = load(strips, start + row * LANES)
        size = magnitude_bits(value)
        place = choose(size != 0, ((size - low) >> shift) + 1, 0)
        place = choose(value == value, choose(value < 0, zero - place, place) + origin, missing)
        tag = row if tags == _ROWS else labels[row]
        store(keys, row * LANES, convert(place, np.int32) << tag_bits | tag)
    return tags, n, fractions


@helper
def _settle_order(
    strips: Array, start: int, labels: Array, bits: tuple[int, int], keys: Array, values: Array
) -> bool:
    """Finish sorting keys that hold rows, by insertion, and give them labels instead.

    Tell whether that was quick enough to see through.
    """
    end, swaps = len(labels) * LANES, len(labels) * _MOST_SWAPS
    for at in range(0, end, LANES):
        row = load(keys, at) & ((1 << bits[1]) - 1)
        value, label = gather(strips, row * LANES + count_from(start)), gather(labels, row)
        to = at
        while to and any_lane(value < load(values, to - LANES)):
            above, its_label = load(values, to - LANES), load(keys, to - LANES)
            sinks = value < above
            store(values, to, choose(sinks, above, value))
            store(keys, to, choose(sinks, its_label, label))
            value, label = choose(sinks, value, above), choose(sinks, label, its_label)
            to, swaps = to - LANES, swaps - 1
        store(values, to, value)
        store(keys, to, label)
        if swaps < 0:
            return False
    place, last = repeat(np.int32(0)), load(values, 0)
    for at in range(0, end, LANES):  # Only neighbours' places are compared, so they may overflow.
        place, last = place + convert(load(values, at) != last, np.int32), load(values, at)
        store(keys, at, place << bits[0] | load(keys, at))
    return True


@helper
def _find_ties(keys: Array, rows: int, label_bits: int, n: Lanes, firsts: Array) -> Lanes:
    """Note the first row that has each row's value. Return the numbers of distinct values."""
    first = distinct = here = n & 0
    last = (load(keys, 0) >> label_bits) - 1
    for at in range(0, rows * LANES, LANES):
        place = load(keys, at) >> label_bits
        first = choose(place == last, first, here)
        store(firsts, at, first)
        distinct = distinct + convert((place != last) & (here < n), np.int32)
        last, here = place, here + 1
    return distinct


@helper
def _add_up(
    keys: Array,
    firsts: Array,
    rows: int,
    label_bits: int,
    n: Lanes,
    rules: tuple[Lanes, Lanes, Lanes],
    tables: tuple[Array, Array],
) -> tuple[Lanes, Lanes]:
    """Count by bin and class, and sum ranks by class if there are more than two.

    Return the sums of the squared ranks, and of the ranks of odd labels.
    """
    table, by_class = tables
    squares = odd = repeat(0.0)
    stop = later = here = (n & 0) + rows
    level = (n & 0) - 1
    for at in range((rows - 1) * LANES, -LANES, -LANES):
        first, label = load(firsts, at), load(keys, at) & ((1 << label_bits) - 1)
        present, cell = here <= n, label * LANES + count_from(0)
        stop = choose(first == later, stop, here)
        rank = choose(present, first + stop - n, 0)
        wide = convert(rank, np.float64)
        squares = multiply_add(wide, wide, squares)
        if label_bits == 1:
            odd = odd + convert(rank * label, np.float64)
        else:
            add_at(by_class, cell, convert(rank, np.int64))
        if len(table):
            level = level + convert((first != later) & present, np.int32)
            row = choose(present, bin_of(rules, level, rank + n), 0)
            add_at(table, row * len(by_class) + cell, convert(present, np.int32))
        later, here = first, here - 1
    return squares, odd


@lean_kernel
def _sort_strips(
    samples: Samples,
    binning: Binning,
    bits: tuple[int, int],
    buffers: tuple[Array, Array, Array, Array],
    tables: tuple[Array, Array],
    out: Summaries,
) -> None:
    strips, keys, values, firsts = buffers
    labels, sizes, by_class = samples.labels, samples.sizes, tables[1]
    rows, width, label_bits = len(labels), len(out.again), bits[0]
    for column in range(0, width, LANES):
        start, left = strip_at(samples, column, width, strips), width - column
        tags, n, fractions = _make_keys(strips, start, labels, bits, keys)
        done = tags != _NO_KEYS
        if done:
            sort_lanes(keys, rows)
            done = tags == _LABELS or _settle_order(strips, start, labels, bits, keys, values)
        store_some(out.again, column, not done, left)
        if not done:
            continue
        rules = bin_rules(binning.bins, n, _find_ties(keys, rows, label_bits, n, firsts), fractions)
        squares, odd = _add_up(keys, firsts, rows, label_bits, n, rules, tables)
        store_some(out.rank_squares, column, squares, left)
        for label in range(len(sizes)):
            sums = convert(load(by_class, label * LANES), np.float64) + odd * (2 * label - 1)
            store(by_class, label * LANES, 0)
            store_some(out.rank_sums, label * width + column, sums, left)
            store_some(out.counts, label * width + column, sizes[label], left)
        for lane in range(least(LANES, left)):
            for row in range(lane_of(n, lane), rows):
                label = keys[row * LANES + lane] & ((1 << label_bits) - 1)
                out.counts[label * width + column + lane] -= 1
        if len(tables[0]):
            write_information(tables[0], len(sizes), binning, column, out)
