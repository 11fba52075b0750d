"""The order summaries of a dense block, by sorting one strip at a time.

Each value becomes a 32-bit key: its place among the feature's values in the high bits, and its
class in the low ones. Where those bits are too few to tell all values apart, the low ones hold
the row instead, and the values themselves settle what order the keys leave open.
"""

import numpy as np

from fastfs_kernels.binning import MOST_AUTO_BINS
from fastfs_kernels.jit import Array, helper, lean_kernel
from fastfs_kernels.lanes import (
    LANES,
    Lanes,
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
    repeat,
    store,
    store_some,
)
from fastfs_kernels.order.bitonic import padded_rows, sort_lanes
from fastfs_kernels.order.sorted_strips import add_up_classes, bin_two_classes, find_ties
from fastfs_kernels.order.strips import (
    StripBinning,
    StripOutputs,
    StripSamples,
    aligned,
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


def sort_strips(samples: StripSamples, binning: StripBinning, out: StripOutputs) -> None:
    rows, classes = len(samples.labels), len(samples.sizes)
    keys = aligned(padded_rows(rows) * LANES, np.int32)
    keys[rows * LANES :] = _LARGEST
    bits = (
        1 if classes == 2 else max(2, (classes - 1).bit_length()),
        max(1, (rows - 1).bit_length()),
    )
    spare = aligned(rows * LANES, samples.values.dtype)  # For values, and later for ranks.
    buffers = (strip_buffer(samples, len(out.needs_retry)), keys, spare, spare.view(np.int32))
    tallies = None  # Numba then leaves out the code for more classes, and compiles sooner.
    if classes != 2:
        tallies = np.zeros(classes * LANES, np.int64), aligned(rows * LANES, np.int32)
    _sort_strips(samples, binning, bits, buffers, bin_table(samples, binning), tallies, out)


@helper
def _make_keys(
    strips: Array, start: int, labels: Array, bits: tuple[int, int], keys: Array
) -> tuple[int, Lanes]:
    """Squeeze each lane's range into the high bits. Also count its values."""
    rows, (tag_bits, row_bits) = len(labels), bits
    used = high = signed = zero = magnitude_bits(load(strips, start)) & 0
    low = all_bits = zero + (2**63 - 1 >> 64 - 8 * strips.itemsize)
    n = repeat(np.int32(0))
    for row in range(rows):
        value = load(strips, start + row * LANES)
        size = choose(value == value, magnitude_bits(value), 0)
        low = least(low, (size - 1) & all_bits)  # Zero wraps around, out of the way.
        high, used, signed = greatest(high, size), used | size, signed | choose(value < 0, size, 0)
        n = n + convert(value == value, np.int32)
    low = least(low, high - 1) + 1

    tags, shift, missing = _LABELS, zero, 0
    while True:
        missing = _LARGEST >> tag_bits
        places = choose(signed != 0, zero + (missing - 1), 2 * missing - 1)
        shift, step = zero, strips.itemsize * 4
        while step:
            shift = choose((high - low) >> (shift + (step - 1)) >= places, shift + step, shift)
            step >>= 1
        if tags == _ROWS or not any_lane(used >> shift << shift != used):
            break
        if row_bits > _MOST_ROW_BITS:
            return _NO_KEYS, n
        tags, tag_bits = _ROWS, row_bits

    origin = choose(signed != 0, zero, -missing)
    for row in range(rows):
        value = load(strips, start + row * LANES)
        size = magnitude_bits(value)
        place = choose(size != 0, ((size - low) >> shift) + 1, 0)
        place = choose(value == value, choose(value < 0, zero - place, place) + origin, missing)
        tag = row if tags == _ROWS else labels[row]
        store(keys, row * LANES, convert(place, np.int32) << tag_bits | tag)
    return tags, n


@helper
def _break_key_ties(
    strips: Array, start: int, labels: Array, bits: tuple[int, int], keys: Array, values: Array
) -> bool:
    """Finish sorting keys that hold rows, by insertion, and give them labels instead.

    Tell whether that was quick enough to see through.
    """
    end, swaps = len(labels) * LANES, len(labels) * _MOST_SWAPS
    unneeded, like_next = load(strips, start) * np.nan, False
    for at in range(0, end, LANES):
        key, later = load(keys, at), load(keys, least(at + LANES, end - LANES))
        like_last, like_next = like_next, any_lane((key ^ later) >> bits[1] == 0)
        row, value, to = key & ((1 << bits[1]) - 1), unneeded, at
        if like_last or like_next:  # Otherwise NaN will do: it neither moves nor ties.
            value = gather(strips, row * LANES + count_from(start))
        label = gather(labels, row)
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
def _fractions(strips: Array, start: int, rows: int) -> Lanes:
    """1 in each lane that has a value which is not a whole number."""
    found = repeat(np.int32(0))
    for at in range(start, start + rows * LANES, LANES):
        found = found | convert(fractional(load(strips, at)), np.int32)
    return found


@lean_kernel
def _sort_strips(
    samples: StripSamples,
    binning: StripBinning,
    bits: tuple[int, int],
    buffers: tuple[Array, Array, Array, Array],
    table: Array,
    tallies: tuple[Array, Array] | None,
    out: StripOutputs,
) -> None:
    strips, keys, values, firsts = buffers
    labels, sizes = samples.labels, samples.sizes
    rows, width, label_bits = len(labels), len(out.needs_retry), bits[0]
    for column in range(0, width, LANES):
        start, left = strip_at(samples, column, width, strips), width - column
        tags, n = _make_keys(strips, start, labels, bits, keys)
        done = tags != _NO_KEYS
        if done:
            sort_lanes(keys, rows)
            done = tags == _LABELS or _break_key_ties(strips, start, labels, bits, keys, values)
        store_some(out.needs_retry, column, not done, left)
        if not done:
            continue
        distinct, squares, negatives, excess = find_ties(keys, rows, label_bits, n, firsts)
        store_some(out.rank_squares, column, squares, left)
        few = len(table) > 0 and any_lane(distinct <= MOST_AUTO_BINS)
        rules = bin_rules(binning.bins, n, distinct, _fractions(strips, start, rows * few))
        if tallies is None:
            store_some(out.counts, column, negatives, left)
            store_some(out.counts, width + column, n - negatives, left)
            store_some(out.rank_sums, column, repeat(0.0) - excess, left)
            store_some(out.rank_sums, width + column, excess, left)
            bin_two_classes(keys, firsts, n, rules, table)
        else:
            by_class, cells = tallies
            add_up_classes(keys, firsts, rows, label_bits, n, rules, (table, by_class, cells))
            for label in range(len(sizes)):
                sums = convert(load(by_class, label * LANES), np.float64)
                store(by_class, label * LANES, 0)
                store_some(out.rank_sums, label * width + column, sums, left)
                store_some(out.counts, label * width + column, sizes[label], left)
            for lane in range(LANES):
                for row in range(lane_of(n, lane), rows):  # The missing values.
                    cell = keys[row * LANES + lane]
                    if lane < left:
                        out.counts[(cell >> 3) * width + column + lane] -= 1
                    if len(table):
                        table[cell] -= 1
        if len(table):
            write_information(table, len(sizes), binning, column, out)
