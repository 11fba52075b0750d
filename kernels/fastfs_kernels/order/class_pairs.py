"""Order statistics of many classes, each against the last class or the rest, from one sort.

A class is compared through its own values alone. The other group's values between two of them
count as one stretch, so the time follows the stored values and the size of the result.
`totals` is the number of samples in each class. Outputs are `[class, feature]`, or empty if they
are not wanted. Ranks and information are as in `run_scores`.
"""

from typing import NamedTuple

import numpy as np

from fastfs_kernels.binning import bin_count, information, is_discrete, quantile_scale
from fastfs_kernels.jit import Array, helper, inline, kernel
from fastfs_kernels.order.runs import Runs


@helper
def _count_classes(runs: Runs, column: int, totals: Array, present: Array, zeros: Array) -> None:
    for label in range(len(totals)):
        present[label] = totals[label]
    for label in runs.labels[runs.first_missing[column] : runs.first_entry[column + 1]]:
        present[label] -= 1
    for label in range(len(totals)):
        zeros[label] = present[label]
    for label in runs.labels[runs.first_entry[column] : runs.first_missing[column]]:
        zeros[np.uint32(label)] -= 1


@helper
def _count_last(runs: Runs, column: int, zeros: Array, below: Array) -> None:
    """How many of the last class's values lie below each run, and below none."""
    count = runs.first_run[column + 1] - runs.first_run[column]
    for run in range(count + 1):
        below[run] = 0
    for at in range(np.uint64(runs.first_entry[column]), np.uint64(runs.first_missing[column])):
        below[np.uint32(runs.run_of[at] + 1)] += runs.labels[at] == len(zeros) - 1
    below[runs.zero_run[column] + 1] = zeros[-1]
    for run in range(count):
        below[run + 1] += below[run]


@kernel
def ranks_against_reference(
    runs: Runs, totals: Array, counts: Array, excess: Array, squares: Array
) -> None:
    """The values of each class, and its rank sum and all squared ranks when pooled with the last.

    A value that joins n others, and ties with t of them, adds n (n + 1) - t (t + 1) to the squares.
    """
    below, last = np.empty(len(runs.sizes) + 1, np.int64), len(totals) - 1
    present, zeros = np.empty(len(totals), np.int64), np.empty(len(totals), np.int64)
    state, added = np.empty((len(totals), 4), np.int64), np.empty(len(totals))
    wins, pooled, latest, repeats = 0, 1, 2, 3
    for column in range(counts.shape[1]):
        _count_classes(runs, column, totals, present, zeros)
        _count_last(runs, column, zeros, below)
        among_last = 0.0
        for run in range(runs.first_run[column + 1] - runs.first_run[column]):
            among_last += float(below[run] * below[run + 1]) * (below[run + 1] - below[run])
        under, tied = below[runs.zero_run[column]], zeros[last]
        for label in range(len(totals)):
            n, own = present[last], zeros[label]
            state[label, wins], state[label, pooled] = own * (2 * under + tied), n + own
            state[label, latest] = -1
            added[label] = among_last + float(own * (n - tied)) * (n + tied + own)
        for at in range(np.uint64(runs.first_entry[column]), np.uint64(runs.first_missing[column])):
            label, run = np.uint32(runs.labels[at]), np.uint32(runs.run_of[at])  # type: ignore[assignment]
            under, through, n = below[run], below[run + 1], state[label, pooled]
            again = state[label, repeats] * (state[label, latest] == run)
            tied = through - under + again
            added[label] += (n - tied) * (n + tied + 1)
            state[label, wins] += under + through
            state[label, pooled], state[label, latest] = n + 1, run
            state[label, repeats] = again + 1
        for label in range(len(totals)):
            counts[label, column] = present[label]
        for label in range(last):
            excess[label, column] = state[label, wins] - present[label] * present[last]
            squares[label, column] = added[label]


class _Other(NamedTuple):
    """The distinct values of the last class, or of all classes, in one column."""

    values: Array
    #: How many values lie below each, and below none.
    below: Array
    #: For each run of the column, how many of `values` lie below it.
    place: Array


class _Stretches(NamedTuple):
    """A class's distinct values, and the stretches of the other group's between them."""

    #: The lowest and the highest value of each.
    ends: Array
    #: How many values of the other group and of the class; where it starts and stops in `_Other`.
    counts: Array


@helper
def _stretches(
    own_runs: Array, values: Array, other: _Other, distinct: int, pooled: bool, out: _Stretches
) -> int:
    """`own_runs` lists run and count, ascending. If `pooled`, `other` includes the class."""
    count = done = 0
    for at in range(len(own_runs) + 1):
        run = own_runs[at, 0] if at < len(own_runs) else -1
        start = other.place[run] if run >= 0 else distinct
        if done < start:
            out.ends[count, 0], out.ends[count, 1] = other.values[done], other.values[start - 1]
            out.counts[count, 0], out.counts[count, 1] = other.below[start] - other.below[done], 0
            out.counts[count, 2], out.counts[count, 3] = done, start
            count += 1
        if run >= 0:
            done, own = other.place[run + 1], own_runs[at, 1]
            out.ends[count, 0] = out.ends[count, 1] = values[run]
            out.counts[count, 0] = other.below[done] - other.below[start] - own * pooled
            out.counts[count, 1], out.counts[count, 2], out.counts[count, 3] = own, start, done
            count += 1
    return count


@helper
def _best_threshold(
    ends: Array, counts: Array, n_reference: int, n_positive: int, balanced: bool, out: Array
) -> None:
    """Within a stretch the error only rises or falls, so the best threshold is between two.

    `out` gets the threshold, direction, false positives and false negatives. Direction 1 calls
    values above the threshold positive, and -1 the others. The lowest of equally good thresholds
    wins; it is -inf when calling all samples one class is best.
    """
    alarm_cost, miss_cost = (n_positive, n_reference) if balanced else (1, 1)
    whole = n_reference * alarm_cost + n_positive * miss_cost
    false_positives, false_negatives, best = n_reference, 0, whole + 1
    for at in range(len(counts)):
        upward = false_positives * alarm_cost + false_negatives * miss_cost
        if min(upward, whole - upward) < best:
            best, out[0] = min(upward, whole - upward), -np.inf
            if at:
                low, high = ends[at - 1, 1], ends[at, 0]
                out[0] = low / 2 + high / 2 if low / 2 + high / 2 < high else low
            out[1] = 1 if best == upward else -1
            out[2] = false_positives if best == upward else n_reference - false_positives
            out[3] = false_negatives if best == upward else n_positive - false_negatives
        false_positives -= counts[at, 0]
        false_negatives += counts[at, 1]
    for field in range(4 if n_reference * n_positive == 0 else 0):
        out[field] = np.nan


@helper
def _auc_variance(counts: Array, n_reference: int, n_positive: int) -> float:
    """DeLong's variance of the AUC."""
    reference_below = positive_below = wins = 0.0
    for at in range(len(counts)):
        wins += counts[at, 1] * (reference_below + counts[at, 0] / 2)
        reference_below += counts[at, 0]
    auc = wins / (n_reference * n_positive)
    reference_below = among_positive = among_reference = 0.0
    for at in range(len(counts)):
        rest, here = counts[at, 0], counts[at, 1]
        among_positive += here * ((reference_below + rest / 2) / n_reference - auc) ** 2
        among_reference += rest * ((n_positive - positive_below - here / 2) / n_positive - auc) ** 2
        reference_below, positive_below = reference_below + rest, positive_below + here
    variance = among_positive / (n_positive * (n_positive - 1))
    variance += among_reference / (n_reference * (n_reference - 1))
    return variance if min(n_reference, n_positive) > 1 else np.nan


@helper
def stretch_scores(
    ends: Array, counts: Array, n_reference: int, n_positive: int, at: int, out: tuple[Array, ...]
) -> None:
    """Fill place `at` of the stumps, balanced stumps and AUC variances, unless they are empty."""
    for balanced, stumps in ((False, out[0]), (True, out[1])):
        if stumps.size:
            _best_threshold(ends, counts, n_reference, n_positive, balanced, stumps[:, at])
    if out[2].size:
        out[2][at] = _auc_variance(counts, n_reference, n_positive)


@inline
def _bin(rule: tuple[bool, int, float, float], value: float, below: int, size: int) -> int:
    """As `assign_bins` has it: by width from the ends, or else by the quantile's scale."""
    by_width, count, first, second = rule
    if by_width:
        place = (value - first) * count / (second - first)
        return int(min(place, count - 1)) if place > 0 else 0
    return min(int((2 * below + size) * first + second), count - 1)


@helper
def _cell_terms(
    ends: Array, counts: Array, other: _Other, n: int, bins: int, by_width: bool, terms: Array
) -> tuple[int, int, int]:
    """The entropy terms of the cells and rows of bins × groups, and how many bins are occupied."""
    count, distinct, whole, low, high = bin_count(bins, n), 0, True, np.inf, -np.inf
    for at in range(len(counts)):
        distinct += max(counts[at, 3] - counts[at, 2], 1)
    for at in range(len(counts) if by_width or distinct <= count else 0):
        start, stop = counts[at, 2], counts[at, 3]
        inside = max(stop - start, 1)
        for step in range(inside if distinct <= count else min(inside, 4)):
            # Only the outermost values can be infinite, so two from each end give the range.
            index = start + step if distinct <= count or step < 2 else stop + 1 - step
            value = other.values[index] if start < stop else ends[at, 0]
            if np.isfinite(value):
                whole &= value == np.floor(value)
                low, high = min(low, value), max(high, value)
    discrete = is_discrete(bins, count, distinct, whole)
    first, second = (low, high) if by_width else quantile_scale(count, n)
    rule = (by_width, count, first, second)

    cells = rows = occupied = below = in_other = in_own = 0
    current = -1
    for at in range(len(counts)):
        own, start, stop = counts[at, 1], counts[at, 2], counts[at, 3]
        while own or start < stop:
            if own:
                reach, size = stop, counts[at, 0]
                found = _bin(rule, ends[at, 0], below, size + own)
            else:  # Take as much of the stretch as lies in one bin.
                reach, beyond = start + 1, stop
                size = other.below[reach] - other.below[start]
                found = _bin(rule, other.values[start], below, size)
                middle = stop - 1
                while reach < beyond and not discrete:
                    under = below + other.below[middle] - other.below[start]
                    size = other.below[middle + 1] - other.below[middle]
                    if _bin(rule, other.values[middle], under, size) == found:
                        reach = middle + 1
                    else:
                        beyond = middle
                    middle = (reach + beyond) // 2
                size = other.below[reach] - other.below[start]
            if discrete or found != current:
                cells += terms[in_other] + terms[in_own]
                rows += terms[in_other + in_own]
                occupied += in_other + in_own > 0
                current, in_other, in_own = found, 0, 0
            in_other, in_own, below = in_other + size, in_own + own, below + size + own
            own, start = 0, reach
    cells, last = cells + terms[in_other] + terms[in_own], in_other + in_own
    return cells, rows + terms[last], occupied + (last > 0)


@helper
def _runs_of_classes(runs: Runs, column: int, zeros: Array, bounds: Array, out: Array) -> None:
    """List each class's runs, with its count in each, in `out` between its two `bounds`."""
    labels = runs.labels[runs.first_entry[column] : runs.first_missing[column]]
    run_of, zero = runs.run_of[runs.first_entry[column] :], runs.zero_run[column]
    for label in range(len(zeros)):
        bounds[label, 1] = 1
    for label in labels:
        bounds[label, 1] += 1
    start = 0
    for label in range(len(zeros)):
        bounds[label, 0], bounds[label, 1], start = start, start, start + bounds[label, 1]
    negative = True
    for at in range(len(labels) + 1):
        if negative and (at == len(labels) or run_of[at] > zero):
            negative = False
            for label in range(len(zeros)):
                out[bounds[label, 1], 0], out[bounds[label, 1], 1] = zero, zeros[label]
                bounds[label, 1] += zeros[label] > 0
        if at < len(labels):
            to = bounds[labels[at], 1]
            if to > bounds[labels[at], 0] and out[to - 1, 0] == run_of[at]:
                out[to - 1, 1] += 1
            else:
                out[to, 0], out[to, 1], bounds[labels[at], 1] = run_of[at], 1, to + 1


@kernel
def compare_classes(
    runs: Runs,
    totals: Array,
    comparisons: int,
    with_rest: bool,
    binning: tuple[int, bool, Array, float],
    mutual: Array,
    mutual_df: Array,
    outputs: tuple[Array, Array, Array],
) -> None:
    """Compare each of the first classes. The last outputs run class after class."""
    bins, by_width, terms, unit = binning
    most, classes = 0, len(totals)
    for column in range(len(runs.zero_run)):
        most = max(most, runs.first_missing[column] - runs.first_entry[column] + 2)
    present, zeros = np.empty(classes, np.int64), np.empty(classes, np.int64)
    below, bounds = np.empty(most, np.int64), np.empty((classes, 2), np.int64)
    own_runs = np.empty((most + classes, 2), np.int64)
    other = _Other(np.empty(most), np.zeros(most, np.int64), np.zeros(most, np.int64))
    found = _Stretches(np.empty((most, 2)), np.empty((most, 4), np.int64))
    for column in range(len(runs.zero_run)):
        first, last = runs.first_run[column], runs.first_run[column + 1]
        values, distinct = runs.values[first:last], 0
        _count_classes(runs, column, totals, present, zeros)
        _count_last(runs, column, zeros, below)
        for run in range(len(values)):
            size = runs.sizes[first + run] if with_rest else below[run + 1] - below[run]
            other.values[distinct] = values[run]
            other.below[distinct + 1] = other.below[distinct] + size
            distinct += size > 0
            other.place[run + 1] = distinct
        _runs_of_classes(runs, column, zeros, bounds, own_runs)
        for label in range(comparisons):
            mine = own_runs[bounds[label, 0] : bounds[label, 1]]
            length = _stretches(mine, values, other, distinct, with_rest, found)
            ends, sizes, n_positive = found.ends[:length], found.counts[:length], present[label]
            n_reference = other.below[distinct] - n_positive * with_rest
            if mutual.size:
                n = n_reference + n_positive
                cells, rows, occupied = _cell_terms(ends, sizes, other, n, bins, by_width, terms)
                margins = rows + terms[n_reference] + terms[n_positive]
                mutual[label, column] = information(cells, margins, n, terms, unit)
                mutual_df[label, column] = (occupied - 1) * (n_reference * n_positive > 0)
            at = label * len(runs.zero_run) + column
            stretch_scores(ends, sizes, n_reference, n_positive, at, outputs)
