"""Rank sums and quantile bins of a dense block, eight features at a time.

A strip is eight adjacent features, stored row after row. Each value becomes a 32-bit key: its
place among the feature's values in the high bits and its class in the low ones. Where they
need more bits than that and two different ones share a place, the feature is marked for `runs`.

Ranks are kept doubled and centred, as `2 * smaller + equal - n`, so they are whole numbers.
"""

import numpy as np

from fastfs_kernels.binning import bin_count, information, is_discrete, quantile_scale
from fastfs_kernels.jit import Array, helper, kernel
from fastfs_kernels.lanes import (
    LANES,
    choose,
    convert,
    fractional,
    greatest,
    least,
    load,
    magnitude_bits,
    prefetch,
    repeat,
    store,
)
from fastfs_kernels.network import padded_rows, sort_lanes

_LARGEST = 2**31 - 1
_HASH = np.int64(0x9E3779B1)  # 2³² over the golden ratio
# What is known about each lane of a strip: offsets into `facts`.
_PRESENT, _FRACTIONS, _LOSSY, _DISTINCT, _COLLIDED, _DISCRETE, _FACTS = range(0, 7 * LANES, LANES)


@helper
def _aligned(length: int, dtype: np.dtype[np.generic]) -> Array:
    """An empty array that starts on a cache line, so that no lanes straddle two."""
    padded = np.empty(length + 16, dtype)
    skip = (-np.int64(padded.ctypes.data) % 64) // padded.itemsize
    return padded[skip : skip + length]


@helper
def _gather(flat: Array, starts: Array, stride: int, firsts: Array, strips: Array) -> None:
    """Copy the strips that start at the columns `firsts`."""
    rows = len(starts)
    pitch = (rows | 1) * LANES  # An odd pitch spreads the strips over the cache.
    if stride == 1:
        for row in range(rows):
            start, ahead = starts[row], starts[min(row + 6, rows - 1)]
            for strip in range(len(firsts)):
                prefetch(flat, ahead + firsts[strip])
                store(strips, strip * pitch + row * LANES, load(flat, start + firsts[strip]))
        return
    for strip in range(len(firsts)):
        for row in range(rows):
            start, at = starts[row] + firsts[strip] * stride, strip * pitch + row * LANES
            for lane in range(LANES):
                strips[np.uint64(at + lane)] = flat[np.uint64(start + lane * stride)]


@helper
def _make_keys(strip: Array, labels: Array, label_bits: int, keys: Array, facts: Array) -> None:
    """Squeeze each lane's range of magnitudes into the bits that the label leaves."""
    rows = len(labels)
    zero = magnitude_bits(load(strip, 0)) & 0
    low, high = zero + (_LARGEST << (strip.itemsize - 4) * 8), zero
    present = fractions = repeat(np.int32(0))
    for row in range(rows):
        value = load(strip, row * LANES)
        size = choose(value == value, magnitude_bits(value), 0)
        low, high = choose(size != 0, least(low, size), low), greatest(high, size)
        present = present + convert(value == value, np.int32)
        fractions = fractions | convert(fractional(value), np.int32)

    missing = _LARGEST >> label_bits
    shift, step = zero, strip.itemsize * 4
    while step:
        too_wide = (high - low) >> (shift + (step - 1)) >= missing - 1
        shift, step = choose(too_wide, shift + step, shift), step // 2

    used = zero
    for row in range(rows):
        value = load(strip, row * LANES)
        size = choose(value == value, magnitude_bits(value), 0)
        above = choose(size != 0, size - low, 0)
        used = used | above
        place = choose(size != 0, (above >> shift) + 1, 0)
        place = choose(value == value, choose(value < 0, zero - place, place), missing)
        store(keys, row * LANES, convert(place, np.int32) << label_bits | labels[row])
    store(facts, _PRESENT, present)
    store(facts, _FRACTIONS, fractions)
    store(facts, _LOSSY, convert(used >> shift << shift != used, np.int32))


@helper
def _rank(keys: Array, rows: int, label_bits: int, ranks: Array, facts: Array, sums: Array) -> None:
    """Rank sorted keys. `sums` gets the squared ranks, then the ranks of odd labels."""
    n = load(facts, _PRESENT)
    zero = n & 0
    start, distinct, collided, last = zero, zero, zero, zero - _LARGEST
    for row in range(rows):
        place = load(keys, row * LANES) >> label_bits
        here, present = zero + row, n >= row + 1
        start = choose(place == last, start, here)
        store(ranks, row * LANES, start)
        distinct = distinct + convert((place != last) & present, np.int32)
        collided = collided | choose((place == last) & present, place, 0)  # Zero is exact.
        last = place
    store(facts, _DISTINCT, distinct)
    store(facts, _COLLIDED, collided)

    squares = odd = repeat(0.0)
    stop = after = zero + rows
    for row in range(rows - 1, -1, -1):
        start = load(ranks, row * LANES)
        stop = choose(start == after, stop, zero + (row + 1))
        rank = choose(n >= row + 1, start + stop - n, 0)
        store(ranks, row * LANES, rank)
        wide = convert(rank, np.float64)
        squares = squares + wide * wide
        odd = odd + convert(choose((load(keys, row * LANES) & 1) != 0, rank, 0), np.float64)
        after = start
    store(sums, 0, squares)
    store(sums, LANES, odd)


@helper
def _ties_are_real(strip: Array, keys: Array, label_bits: int, lane: int, distinct: int) -> bool:
    """Whether the values that share a place are equal. `keys` are unsorted, as the strip is."""
    bits = 2
    while 1 << bits < 4 * distinct and bits < 32:
        bits += 1
    places, values = np.full(1 << bits, -_LARGEST, np.int32), np.empty(1 << bits, strip.dtype)
    for at in range(np.uint64(lane), np.uint64(len(keys)), np.uint64(LANES)):
        value, place = strip[at], keys[at] >> label_bits
        if value != value:
            continue
        slot = np.uint32(np.uint32(place * _HASH) >> (32 - bits))
        while places[slot] != place:
            if places[slot] == -_LARGEST:
                places[slot], values[slot] = place, value
            else:
                slot = np.uint32((slot + 1) & (len(places) - 1))
        if values[slot] != value:
            return False
    return True


@helper
def _find_clashes(strip: Array, labels: Array, label_bits: int, facts: Array, out: Array) -> None:
    """Mark the lanes in which different values share a place."""
    for lane in range(LANES):
        out[lane] = facts[_LOSSY + lane] != 0 and facts[_COLLIDED + lane] != 0
    if out.any():
        keys = _aligned(len(labels) * LANES, labels.dtype)
        _make_keys(strip, labels, label_bits, keys, facts)
        for lane in range(LANES):
            if out[lane]:
                distinct = facts[_DISTINCT + lane]
                out[lane] = not _ties_are_real(strip, keys, label_bits, lane, distinct)


@helper
def _tabulate(
    keys: Array, ranks: Array, label_bits: int, bins: int, facts: Array, scale: Array, table: Array
) -> None:
    """Count each lane's values in `table[bin, label, lane]`, and missing ones in its last bin."""
    for lane in range(LANES):
        count = bin_count(bins, facts[_PRESENT + lane])
        whole = facts[_FRACTIONS + lane] == 0
        facts[_DISCRETE + lane] = is_discrete(bins, count, facts[_DISTINCT + lane], whole)
        scale[lane], scale[LANES + lane] = quantile_scale(count, facts[_PRESENT + lane])
    n, discrete = load(facts, _PRESENT), load(facts, _DISCRETE) != 0
    slope, start = load(scale, 0), load(scale, LANES)
    level, last = (n & 0) - 1, (n & 0) - _LARGEST
    rows = len(ranks) // LANES
    for row in range(rows):
        rank, label = load(ranks, row * LANES), load(keys, row * LANES) & ((1 << label_bits) - 1)
        level, last = level + convert(rank != last, np.int32), rank
        quantile = convert(convert(rank + n, np.float64) * slope + start, np.int32)
        cell = choose(n >= row + 1, choose(discrete, level, quantile), len(table) - 1)
        store(ranks, row * LANES, (cell * table.shape[1] + label) * LANES)
    cells = table.reshape(-1)
    for at in range(len(cells)):
        cells[at] = 0
    for row in range(rows):
        for lane in range(LANES):
            cells[np.uint32(ranks[np.uint64(row * LANES + lane)] + lane)] += 1


@helper
def _lane_information(table: Array, lane: int, counts: Array, terms: Array, unit: float) -> float:
    cells = margins = n = 0
    for row in range(len(table) - 1):
        in_bin = 0
        for label in range(len(counts)):
            in_bin += table[row, label, lane]
            cells += terms[np.uint32(table[row, label, lane])]
        margins += terms[np.uint64(in_bin)]
        n += in_bin
    for count in counts:
        margins += terms[np.uint64(count)]
    return information(cells, margins, n, terms, unit)


@kernel
def summarise_strips(
    flat: Array,
    starts: Array,
    stride: int,
    labels: Array,
    sizes: Array,
    bins: int,
    terms: Array,
    unit: float,
    counts: Array,
    rank_sums: Array,
    rank_squares: Array,
    mi: Array,
) -> Array:
    """Fill the last four arguments, and return a mask of the features that must be done again.

    Sample i has the label `labels[i]`, and its value of feature j is `flat[starts[i] + j *
    stride]`. There are at least eight features. An empty `mi` is not computed.
    """
    rows, classes, width = len(labels), len(sizes), len(rank_squares)
    label_bits = 1
    while 1 << label_bits < classes:
        label_bits += 1
    pitch = (rows | 1) * LANES
    batch = min(max(16, min(64, 16384 // rows)), -(-width // LANES))
    strips, firsts = _aligned(batch * pitch, flat.dtype), np.empty(batch, np.int64)
    keys = _aligned(padded_rows(rows) * LANES, labels.dtype)
    for at in range(rows * LANES, len(keys)):
        keys[at] = _LARGEST
    ranks = _aligned(rows * LANES, labels.dtype)
    facts, sums = np.empty(_FACTS, np.int32), np.empty(2 * LANES)
    by_class = np.empty(classes * LANES, np.int64)
    table = np.empty((bin_count(bins, rows) + 1 if len(mi) else 0, classes, LANES), np.int32)
    again = np.empty(width, np.bool_)
    label_mask = (1 << label_bits) - 1

    for column in range(0, width, batch * LANES):
        filled = min(batch, -(-(width - column) // LANES))
        for strip in range(filled):
            firsts[strip] = min(column + strip * LANES, width - LANES)  # The last may overlap.
        _gather(flat, starts, stride, firsts[:filled], strips)
        for strip in range(filled):
            _make_keys(strips[strip * pitch :], labels, label_bits, keys, facts)
            sort_lanes(keys, rows)
            _rank(keys, rows, label_bits, ranks, facts, sums)
            marks = again[firsts[strip] : firsts[strip] + LANES]
            _find_clashes(strips[strip * pitch :], labels, label_bits, facts, marks)
            for at in range(len(by_class)):
                by_class[at] = 0
            for row in range(rows if classes > 2 else 0):
                for lane in range(LANES):
                    cell = np.uint64(row * LANES + lane)
                    by_class[np.uint64((keys[cell] & label_mask) * LANES + lane)] += ranks[cell]
            for lane in range(LANES):
                feature = firsts[strip] + lane
                rank_squares[feature] = sums[lane]
                for label in range(classes):
                    counts[label, feature] = sizes[label]
                    rank_sums[label, feature] = by_class[label * LANES + lane]
                if classes == 2:
                    rank_sums[0, feature] = -sums[LANES + lane]
                    rank_sums[1, feature] = sums[LANES + lane]
                for row in range(facts[_PRESENT + lane], rows):
                    counts[keys[row * LANES + lane] & label_mask, feature] -= 1
            if len(mi):
                _tabulate(keys, ranks, label_bits, bins, facts, sums, table)
                for lane in range(LANES):
                    feature = firsts[strip] + lane
                    mi[feature] = _lane_information(table, lane, counts[:, feature], terms, unit)
    return again
