"""What `strip_sort` and `strip_count`, the fast routes for dense data, have in common.

A strip is eight adjacent features, stored row after row, so that each has a lane of its own.
Ranks are kept doubled and centred, as `2 * smaller + equal - n`, so they are whole numbers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastfs_kernels.binning import (
    MOST_AUTO_BINS,
    bin_count,
    information,
    is_discrete,
    quantile_scale,
)
from fastfs_kernels.jit import Array, helper, inline
from fastfs_kernels.lanes import (
    BYTES_AHEAD,
    LANES,
    Lanes,
    choose,
    convert,
    count_from,
    gather,
    lane_of,
    least,
    load,
    load_some,
    prefetch,
    repeat,
    store,
    store_some,
)


class StripSamples(NamedTuple):
    """Sample i has `labels[i]`, and feature j at `values[kept[i] * down + j * stride]`."""

    values: Array
    kept: Array
    down: int
    stride: int
    labels: Array
    #: How many samples have each label.
    sizes: Array


class StripBinning(NamedTuple):
    """The number of bins or `AUTO`, and what `entropy_terms` gives: none, to skip information."""

    bins: int
    terms: Array
    unit: float


class StripOutputs(NamedTuple):
    """The output. The first two are `[class, feature]`, flattened."""

    counts: Array
    rank_sums: Array
    rank_squares: Array
    information: Array
    #: Occupied bins less one, times occupied classes less one.
    information_df: Array
    #: 1 where the feature must be done again by another route, else 0.
    needs_retry: Array


def aligned(length: int, dtype: DTypeLike) -> Array:
    """An empty array that starts on a cache line, so that no lanes straddle two."""
    padded = np.empty(length + 16, dtype)
    skip = -padded.__array_interface__["data"][0] % 64 // padded.itemsize
    return padded[skip : skip + length]


def strip_buffer(samples: StripSamples, width: int) -> Array:
    """Room for as many strips as `strip_at` should take at a time. Integers become float32."""
    rows, dtype = len(samples.labels), samples.values.dtype
    strips = min(max(16, min(64, 16384 // rows)), -(-width // LANES))
    return aligned(strips * (rows | 1) * LANES, dtype if dtype.kind == "f" else np.float32)


@helper
def strip_at(samples: StripSamples, column: int, width: int, strips: Array) -> int:
    """Where in `strips` the strip that starts at `column` is. Take the columns in order."""
    values, kept, down, stride, _, _ = samples
    rows = len(kept)
    pitch = (rows | 1) * LANES  # An odd pitch spreads the strips over the cache.
    place = (column >> 3) * pitch % len(strips)
    if place == 0:
        stop = least(width, column + len(strips) // pitch * LANES)
        rows_ahead = 2 + BYTES_AHEAD // ((stop - column) * values.itemsize)
        # Follow the order of storage: row by row if a row's values are adjacent, else by strips.
        for row in range(rows if stride == 1 else 0):
            start, at = kept[row] * down, row * LANES
            ahead = kept[np.uint64(least(row + rows_ahead, rows - 1))] * down
            for j in range(column, stop, LANES):
                prefetch(values, ahead + j)
                store(strips, at, convert(load_some(values, start + j, width - j, 1), strips.dtype))
                at += pitch
            prefetch(values, ahead + stop - 1)
        for j in range(stop if stride == 1 else column, stop, LANES):
            for row in range(rows):
                strip = load_some(values, kept[row] * down + j * stride, width - j, stride)
                store(
                    strips, ((j - column) >> 3) * pitch + row * LANES, convert(strip, strips.dtype)
                )
    return place


@helper
def bin_rules(bins: int, n: Lanes, distinct: Lanes, fractions: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """For each lane, 1 if every value gets a bin of its own, and its `quantile_scale`."""
    discrete, slopes, offsets = n, repeat(0.0), repeat(0.0)
    for lane in range(LANES):
        count, here = bin_count(bins, lane_of(n, lane)), count_from(0) == lane
        own = is_discrete(bins, count, lane_of(distinct, lane), lane_of(fractions, lane) == 0)
        slope, offset = quantile_scale(count, lane_of(n, lane))
        discrete = choose(here, repeat(np.int32(own)), discrete)
        slopes, offsets = choose(here, repeat(slope), slopes), choose(here, repeat(offset), offsets)
    return discrete, slopes, offsets


@inline
def bin_of(rules: tuple[Lanes, Lanes, Lanes], level: Lanes, twice_middle: Lanes) -> Lanes:
    """The bin of the `level`th distinct value, whose doubled rank is `twice_middle`."""
    discrete, slope, offset = rules
    quantile = convert(convert(twice_middle, np.float64) * slope + offset, np.int32)
    return choose(discrete != 0, level, quantile)


@helper
def write_information(
    table: Array, classes: int, binning: StripBinning, column: int, out: StripOutputs
) -> None:
    """The information in `table[bin, class, lane]`, which is left zeroed for the next strip."""
    terms, pitch = binning.terms, classes * LANES
    cells = margins = repeat(0)
    n = bins = groups = zero = repeat(np.int32(0))
    for start in range(0, len(table), pitch):
        in_bin = zero
        for at in range(start, start + pitch, LANES):
            cells, in_bin = cells + gather(terms, load(table, at)), in_bin + load(table, at)
        margins, n = margins + gather(terms, in_bin), n + in_bin
        bins = bins + convert(in_bin != 0, np.int32)
    for start in range(0, pitch, LANES):
        in_class = zero
        for at in range(start, len(table), pitch):
            in_class = in_class + load(table, at)
            store(table, at, zero)
        margins = margins + gather(terms, in_class)
        groups = groups + convert(in_class != 0, np.int32)
    df = convert((bins - 1) * (groups - 1), np.float64)
    store_some(out.information_df, column, df, len(out.information) - column)
    for lane in range(least(LANES, len(out.information) - column)):
        sums = lane_of(cells, lane), lane_of(margins, lane), lane_of(n, lane)
        out.information[column + lane] = information(*sums, terms, binning.unit)


def bin_table(samples: StripSamples, binning: StripBinning) -> Array:
    """A zeroed table for `write_information`, or an empty one."""
    rows = len(samples.labels)
    bins = min(binning.bins, rows) or min(MOST_AUTO_BINS, int(rows ** (1 / 3)) + 2)
    table = aligned(bins * len(samples.sizes) * LANES * bool(len(binning.terms)), np.int32)
    table[:] = 0
    return table
