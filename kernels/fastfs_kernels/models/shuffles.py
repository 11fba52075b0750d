"""Turning features and labels into atoms, for their p-values under shuffled labels.

Ranks and presence need only a summary. Values are looked at again, and give the `FIELDS` from
which the caller decides whether the textbook's p-value stands.
"""

import math

import numpy as np

from fastfs_kernels.binning import assign_bins
from fastfs_kernels.jit import Array, helper, kernel
from fastfs_kernels.models.saddlepoint import (
    HEAVY_TIE,
    atoms,
    indicator,
    log_p,
    log_p_of_classes,
    log_tail,
)

#: IMBALANCE is the label's skewness. ASYMMETRY is the mean of z |z| within the classes, and
#: PEAKEDNESS is how far the mean of |z| falls short of a normal's: unlike skewness and kurtosis,
#: both are near normal in small samples. OUTLIER is -2 ln p of the most outlying value.
LOG_P, N, IMBALANCE, TIED, ASYMMETRY, PEAKEDNESS, OUTLIER = range(7)
FIELDS = 7
REST, ALL = -1, -2
#: Bins are even in the root of |z|, so they are fine where most values are, and reach far.
_BINS_PER_ROOT, _BINS = 5.9, 96
#: A value stands alone if it has this share of its class's squares. Else the class is just wide.
_ALONE = 0.7
_NODES, _WEIGHTS = (0.0, 0.5 - 0.05**0.5, 0.5 + 0.05**0.5, 1.0), (1 / 12, 5 / 12, 5 / 12, 1 / 12)


@helper
def _rank_atoms(tie: float) -> Array:
    """Ranks whose lowest share is tied. Lobatto's four points stand for the others."""
    ranks, shares = np.empty(5), np.empty(5)
    ranks[0], shares[0] = -tie / 2, tie
    for at in range(4):
        ranks[at + 1], shares[at + 1] = _NODES[at] * (1 - tie), _WEIGHTS[at] * (1 - tie)
    return atoms(ranks, shares)


@kernel
def class_tails(ties: Array, ranked: bool, n: Array, sizes: Array, sums: Array, out: Array) -> None:
    """For ranks with these shares tied, or for presence with these shares absent.

    `sizes` and `sums`, of the standardised feature, are `[feature, class]`.
    """
    for feature in range(len(out)):
        x = _rank_atoms(ties[feature])
        if not ranked:
            x = x[:, :2]
            indicator(1 - ties[feature], x)
        out[feature] = log_p_of_classes(x, n[feature], sizes[feature], sums[feature])


@kernel
def rank_correlation_tails(ties: Array, target_tie: float, n: Array, r: Array, out: Array) -> None:
    target = _rank_atoms(target_tie)
    for at in range(len(out)):
        out[at] = log_tail(_rank_atoms(ties[at]), target, n[at], r[at], True)


@kernel
def bin_sizes(levels: Array, totals: Array, bins: int, by_width: bool) -> Array:
    """How many samples each bin of a continuous target has."""
    bin_of = np.empty(len(levels), np.int32)
    assign_bins(levels, totals, bins, by_width, bin_of)
    sizes = np.zeros(bin_of.max() + 1)
    for level in range(len(levels)):
        sizes[bin_of[level]] += totals[level]
    return sizes


@helper
def _total(values: Array, counts: Array, origin: float) -> tuple[float, float]:
    """The count, and the sum of the distances from `origin`."""
    n = total = 0.0
    for at in range(len(values)):
        n, total = n + counts[at], total + counts[at] * (values[at] - origin)
    return n, total


@helper
def _binned(values: Array, counts: Array) -> tuple[Array, float, float, float, bool]:
    """The atoms, count, mean and sd of some values, and whether they are heavily tied.

    They are if enough of them are zero, or the lowest, or one of a few common values.
    """
    n, total = _total(values, counts, 0.0)
    mean, squares, low = total / n, 0.0, np.inf
    for at in range(len(values)):
        squares += counts[at] * (values[at] - mean) ** 2
        low = min(low, values[at]) if counts[at] > 0 else low
    sd, bins = math.sqrt(squares / n), np.zeros((3, 2 * _BINS + 1))
    sizes, means, squared, lowest, zeros, common = bins[0], bins[1], bins[2], 0.0, 0.0, 0.0
    for at in range(len(values) if 0 < sd < np.inf else 0):
        value, count = values[at], counts[at]
        z = (value - mean) * (1 / sd)
        place = int(_BINS + 0.5 + math.copysign(min(_BINS_PER_ROOT * math.sqrt(abs(z)), _BINS), z))
        sizes[place], means[place] = sizes[place] + count, means[place] + count * z
        squared[place] += count * z * z
        lowest += count * (value <= low + 1e-9 * sd)
        zeros += count * (abs(value) <= 1e-9 * sd)
    for place, size in enumerate(sizes):
        if size > 0:
            means[place] /= size
            if size >= max(3, n / 10) and squared[place] / size - means[place] ** 2 < 1e-10:
                common += size
    tie = max(lowest, zeros, common)
    return atoms(means, sizes), n, mean, sd, tie > 1 and tie >= HEAVY_TIE * n


@helper
def _add_shape(values: Array, counts: Array, bounds: Array, out: Array) -> None:
    """Two groups are each standardised alone, since unequal spreads are no sign of skew."""
    two = len(bounds) == 3
    n = absolute = squares = signed = all_squares = outlier = free = 0.0
    for label in range(len(bounds) - 1):
        own = slice(bounds[label], bounds[label + 1])
        size, total = _total(values[own], counts[own], 0.0)
        before, largest, scale = squares, 0.0, math.sqrt(size / (size - 1))
        for at in range(own.start, own.stop if size > 1 else 0):
            distance = (values[at] - total / size) * scale
            part = counts[at] * abs(distance)
            n, absolute, signed = n + counts[at], absolute + part, signed + part * distance
            squares, largest = squares + part * abs(distance), max(largest, part * abs(distance))
        if size > 1:
            own_squares = (squares - before) / scale**2
            all_squares, free = all_squares + own_squares, free + size - 1
            outlier = max(outlier, largest) if largest > _ALONE * own_squares * two else outlier
        if two or label == len(bounds) - 2:
            if n > 2 and squares > 0:
                normal = math.sqrt(2 / math.pi) * (1 + 0.25 / n)
                out[ASYMMETRY] += signed / squares * n / out[N]
                out[PEAKEDNESS] += (normal - absolute / math.sqrt(n * squares)) * n / out[N]
            n = absolute = squares = signed = 0.0
    left = max(1 - outlier / all_squares, 1e-12) if all_squares else 1.0
    out[OUTLIER] = -(free - 1) * math.log(left) - 2 * math.log(out[N])


@helper
def _by_class(
    values: Array, rows: Array, codes: Array, weights: Array, totals: Array
) -> tuple[Array, Array]:
    """A feature's `[value or count, entry]`, class by class, and their bounds. Zeros come first."""
    bounds = np.zeros(len(totals) + 2, np.int64)
    for at in range(len(rows)):
        bounds[codes[rows[at]] + 2] += values[at] == values[at]
    entries, start = np.zeros((2, len(values) + len(totals))), 0
    firsts = np.empty(len(totals), np.int64)
    for label in range(len(totals)):
        firsts[label], bounds[label + 1], entries[1, start] = start, start + 1, totals[label]
        start += bounds[label + 2] + 1
    for at in range(len(rows)):
        label, weight = codes[rows[at]], weights[rows[at]]
        if label >= 0:
            entries[1, firsts[label]] -= weight
            if values[at] == values[at]:
                place = bounds[label + 1]
                entries[0, place], entries[1, place] = values[at], weight
                bounds[label + 1] += 1
    return entries, bounds[:-1]


@helper
def _test_classes(
    entries: Array, bounds: Array, binned: tuple[Array, float, float, float, bool], out: Array
) -> None:
    x, n, mean, sd, tied = binned
    sizes, sums, smallest = np.zeros(len(bounds) - 1), np.zeros(len(bounds) - 1), n
    sizes[0] = n
    for label in range(len(sizes) - 1, -1, -1):
        if label:  # The first class, which may be most of the samples, is what the others leave.
            own = slice(bounds[label], bounds[label + 1])
            sizes[label], total = _total(entries[0, own], entries[1, own], mean)
            sums[label] = total / sd
            sizes[0], sums[0] = sizes[0] - sizes[label], sums[0] - sums[label]
        smallest = min(smallest, sizes[label]) if sizes[label] > 0 else smallest
    if x.shape[1] > 1 and smallest < n:
        out[N], out[TIED] = n, tied
        out[IMBALANCE] = (n - 2 * smallest) / math.sqrt(smallest * (n - smallest))
        out[LOG_P] = log_p_of_classes(x, n, sizes, sums)
        if not tied:
            _add_shape(entries[0], entries[1], bounds, out)


@helper
def _copy(source: Array, start: int, stop: int, out: Array, place: int) -> int:
    for at in range(start, stop):
        out[0, place], out[1, place], place = source[0, at], source[1, at], place + 1
    return place


@kernel
def look_at_classes(
    block: tuple[Array, Array, Array],
    classes: tuple[Array, Array, Array],
    wanted: Array,
    against: int,
    out: Array,
) -> None:
    """Fill a row of `out` for each true cell of `wanted`, which is `[feature, comparison]`.

    The block is CSC, and `classes` has each row's code and weight, and each class's total. Each
    class is tested `against` one class or the REST. With ALL, they are tested jointly.
    """
    (values, rows, offsets), row, edges = block, 0, np.zeros(3, np.int64)
    for feature in range(len(wanted)):
        stored = slice(offsets[feature], offsets[feature + 1])
        entries, bounds = _by_class(values[stored], rows[stored], *classes)
        pair, end = np.empty_like(entries), bounds[-1] if against < 0 else 0
        binned = _binned(entries[0, :end], entries[1, :end])
        for label in range(wanted.shape[1]):
            if wanted[feature, label] and against == ALL:
                _test_classes(entries, bounds, binned, out[row])
            elif wanted[feature, label]:
                start, stop = bounds[label], bounds[label + 1]
                if against != REST:
                    edges[1] = _copy(entries, bounds[against], bounds[against + 1], pair, 0)
                elif not binned[-1]:  # Nothing more is asked of the rest of a tied feature.
                    edges[1] = _copy(entries, stop, end, pair, _copy(entries, 0, start, pair, 0))
                else:
                    edges[1] = 0
                edges[2] = _copy(entries, start, stop, pair, edges[1])
                if against != REST:
                    binned = _binned(pair[0, : edges[2]], pair[1, : edges[2]])
                _test_classes(pair, edges, binned, out[row])
            row += wanted[feature, label]


@kernel
def look_at_residuals(
    x: Array, e: Array, r: Array, noise: Array, counts: Array, bounds: Array, out: Array
) -> None:
    """As `look_at_classes`, for features `x` and tested terms `e` from which the others are gone.

    `noise` is what the whole model leaves. All three have a column for each sample, one class after
    another. The correlations `r` are `[feature, term]`.
    """
    labels, ends = np.empty((2, len(e) * (2 * _BINS + 1))), np.zeros(len(e) + 1, np.int64)
    for term in range(len(e)):
        label = _binned(e[term], counts)[0]
        ends[term + 1] = _copy(label, 0, label.shape[1], labels, ends[term])
    for feature in range(len(x)):
        (own, n, _, _, tied), chi2 = _binned(x[feature], counts), 0.0
        for term in range(len(e)):
            chi2 += n * r[feature, term] ** 2
        if own.shape[1] > 1:
            out[feature, N], out[feature, TIED] = n, tied
            out[feature, LOG_P] = log_p(own, labels, ends, n, r[feature], chi2, len(e))
            _add_shape(noise[feature], counts, bounds, out[feature])
