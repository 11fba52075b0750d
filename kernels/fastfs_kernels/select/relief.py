"""Manhattan distances between samples, their nearest neighbours, and ReliefF's differences.

A feature's range is cut into `STEPS` whole steps. Sums of those are exact, so a distance does not
depend on the order in which the features come. Dense values are packed as
`[strip, feature, sample]`, with `STRIP` samples to a strip and -1 for a missing value.
"""

import numpy as np

from fastfs_kernels.jit import Array, inline, kernel
from fastfs_kernels.lanes import (
    LANES,
    Lanes,
    choose,
    convert,
    greatest,
    least,
    load,
    load_rows,
    load_two_rows,
    repeat,
    store,
    store_rows,
)

STRIP = 2 * LANES
#: A multiple of 1 to 16, so that distances between small whole numbers tie as they should.
STEPS = 720_720 * 16
#: How many features an int32 can add up.
_RUN = 2**31 // STEPS


@kernel
def pack(values: Array, low: Array, scale: Array, out: Array) -> None:
    """Count the steps of each value above `low`."""
    for i in range(len(values)):
        row, strip, lane = values[i], out[i // STRIP], i % STRIP
        for j in range(len(row)):
            steps = np.rint((row[j] - low[j]) * scale[j])
            strip[j, lane] = np.int32(steps if steps == steps else -1.0)


@inline
def _add(out: Array, at: int, sums: Lanes) -> None:
    store_rows(out, at, load_rows(out, at, sums) + convert(sums, np.float64))


@inline
def _add_minima(mine: Array, theirs: Array, out: Array, width: int) -> None:
    """Four samples against a strip: their sums all stay in registers."""
    a = b = c = d = load_two_rows(theirs, 0) & 0
    for j in range(len(theirs) // STRIP):
        at = STRIP * j
        strip = load_two_rows(theirs, at)
        a, b = a + least(strip, mine[at]), b + least(strip, mine[at + 1])
        c, d = c + least(strip, mine[at + 2]), d + least(strip, mine[at + 3])
    _add(out, 0, a)
    _add(out, width, b)
    _add(out, 2 * width, c)
    _add(out, 3 * width, d)


@kernel
def dense_overlaps(left: Array, right: Array, out: Array) -> None:
    """Add the sum of min(a, b) for each pair of samples, none with a missing value.

    |a - b| is a + b - 2 min(a, b), and a minimum takes one instruction where it takes two.
    """
    sums, width = out.ravel(), out.shape[1]
    for start in range(0, left.shape[1], _RUN):
        for t in range(len(right)):
            theirs = right[t, start : start + _RUN].ravel()
            for s in range(len(left)):
                mine = left[s, start : start + _RUN].ravel()
                for i in range(0, STRIP, 4):
                    _add_minima(
                        mine[i:], theirs, sums[(s * STRIP + i) * width + t * STRIP :], width
                    )


@kernel
def sparse_overlaps(left: Array, right: Array, out: Array) -> None:
    """The same from rows of (feature, sample, steps from zero), which ascend by feature."""
    first = 0
    for a in range(len(left)):
        feature, sums, mine = left[a, 0], out[left[a, 1]], left[a, 2]
        while first < len(right) and right[first, 0] < feature:
            first += 1
        b = first
        while b < len(right) and right[b, 0] == feature:
            theirs = right[b, 2] if mine > 0 else -right[b, 2]
            sums[right[b, 1]] += max(min(abs(mine), theirs), 0)
            b += 1


@inline
def _difference(theirs: Lanes, mine: int, category: bool) -> tuple[Lanes, Lanes]:
    """The steps between values, or 0 and a count of 1 where one is missing."""
    zero, missing = repeat(np.int32(0)), (theirs | mine) < 0
    steps = greatest(theirs, mine) - least(theirs, mine)
    steps = choose(steps == 0, zero, STEPS) if category else steps
    return choose(missing, zero, steps), convert(missing, np.int32)


@kernel
def mixed_distances(
    left: Array, right: Array, categories: Array, out: Array, missing_counts: Array
) -> None:
    """Add the distances over features with categories or missing values, and count the latter."""
    for start in range(0, left.shape[1], _RUN):
        kinds = categories[start : start + _RUN]
        for t in range(len(right)):
            theirs = right[t, start : start + _RUN].ravel()
            for i in range(len(left) * STRIP):
                mine = left[i // STRIP, start : start + _RUN, i % STRIP]
                sum0 = sum1 = gaps0 = gaps1 = repeat(np.int32(0))
                for j in range(len(kinds)):
                    steps0, gap0 = _difference(load(theirs, STRIP * j), mine[j], kinds[j])
                    steps1, gap1 = _difference(load(theirs, STRIP * j + LANES), mine[j], kinds[j])
                    sum0, sum1 = sum0 + steps0, sum1 + steps1
                    gaps0, gaps1 = gaps0 + gap0, gaps1 + gap1
                for at, sums, gaps in ((t * STRIP, sum0, gaps0), (t * STRIP + LANES, sum1, gaps1)):
                    _add(out[i], at, sums)
                    _add(missing_counts[i], at, gaps)


@kernel
def keep_nearest(
    tile: Array, rows: Array, columns: Array, y: Array, near: float, best: Array, indices: Array
) -> None:
    """Offer the samples of each pair to each other's lists, `[sample, group, neighbour]`.

    The groups are the classes in `y`. If `near` is above 0, group 0 holds the samples whose `y`
    is nearer than that, and group 1 the others. Lists are sorted by distance, then by index.
    """
    last = best.shape[2] - 1
    reach, close = np.zeros(len(rows) + len(columns)), np.empty(len(columns), np.int64)
    for at in range(len(reach)):  # Most pairs are too far apart for any list of either sample.
        i = rows[at - len(columns)] if at >= len(columns) else columns[at]
        for group in range(best.shape[1]):
            reach[at] = max(reach[at], best[i, group, last])
    for a in range(len(rows)):
        i, mine, distances, count = rows[a], reach[len(columns) + a], tile[a], np.uint64(0)
        for b in range(np.uint64(a + 1 if rows[0] == columns[0] else 0), np.uint64(len(columns))):
            close[count] = b
            count += np.uint64(distances[b] <= max(mine, reach[b]))
        for turn in range(2 * int(count)):
            j, distance = columns[close[turn // 2]], distances[close[turn // 2]]
            own, other = (i, j) if turn % 2 else (j, i)
            group = int(abs(y[i] - y[j]) >= near) if near > 0 else int(y[other])
            at = last
            while at >= 0 and (
                distance < best[own, group, at]
                or (distance == best[own, group, at] and other < indices[own, group, at])
            ):
                best[own, group, min(at + 1, last)] = best[own, group, at]
                indices[own, group, min(at + 1, last)] = indices[own, group, at]
                at -= 1
            if at < last:
                best[own, group, at + 1], indices[own, group, at + 1] = distance, other


@inline
def _tally(
    mine: Lanes, theirs: Lanes, limit: Lanes, total: Lanes, count: Lanes
) -> tuple[Lanes, Lanes]:
    apart = greatest(mine - theirs, theirs - mine)
    present = apart == apart
    apart = choose(limit < apart, repeat(1.0), apart)
    return total + choose(present, apart, 0.0), count + choose(present, repeat(1.0), 0.0)


@kernel
def dense_relief(values: Array, units: Array, indices: Array, weights: Array, out: Array) -> None:
    """Add each sample's mean difference from each group of its neighbours, times its weight.

    `units` has the rows low, scale and limit. A scaled difference above the limit counts as 1.
    Missing values are left out of the mean.
    """
    strip = np.zeros(len(values) * LANES)
    limits, totals, counts = np.zeros(LANES), np.empty(LANES), np.empty(LANES)
    for start in range(0, len(out), LANES):  # Eight features of all samples stay in cache.
        width, sums = min(LANES, len(out) - start), np.zeros(LANES)
        for i in range(len(values)):
            for j in range(start, start + width):
                strip[i * LANES + j - start] = (values[i, j] - units[0, j]) * units[1, j]
                limits[j - start] = units[2, j]
        limit = load(limits, 0)
        for i in range(len(values)):
            mine = load(strip, i * LANES)
            for group in range(indices.shape[1]):
                total = count = repeat(0.0)
                for at in range(indices.shape[2]):
                    if indices[i, group, at] >= 0:
                        theirs = load(strip, indices[i, group, at] * LANES)
                        total, count = _tally(mine, theirs, limit, total, count)
                store(totals, 0, total * weights[i, group])
                store(counts, 0, greatest(count, 1.0))
                for j in range(LANES):
                    sums[j] += totals[j] / counts[j]
        for j in range(width):
            out[start + j] = sums[j]


@kernel
def sparse_relief(
    values: Array, rows: Array, offsets: Array, indices: Array, weights: Array, out: Array
) -> None:
    """For CSC columns, add |a - b| - |b| over the neighbours b of each stored a, times weights."""
    column = np.zeros(len(indices))
    for j in range(len(out)):
        for at in range(offsets[j], offsets[j + 1]):
            column[rows[at]] = values[at]
        for at in range(offsets[j], offsets[j + 1]):
            i = rows[at]
            for group in range(indices.shape[1]):
                total = 0.0
                for neighbour in indices[i, group]:
                    if neighbour >= 0:
                        total += abs(values[at] - column[neighbour]) - abs(column[neighbour])
                out[j] += weights[i, group] * total
        for at in range(offsets[j], offsets[j + 1]):
            column[rows[at]] = 0.0
