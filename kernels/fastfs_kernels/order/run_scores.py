"""Order statistics from `Runs`. Ranks are doubled and centred, as in `strips`.

`totals` is the number of samples with each label. Outputs come last, with features last.
"""

import numpy as np

from fastfs_kernels.binning import assign_bins, information
from fastfs_kernels.jit import Array, helper, inline, kernel
from fastfs_kernels.order.class_pairs import stretch_scores
from fastfs_kernels.order.runs import Runs


@inline
def _column(runs: Runs, column: int) -> tuple[Array, Array, Array, Array]:
    """A column's run values and sizes, and the label and run of each non-zero value."""
    first, last = runs.first_run[column], runs.first_run[column + 1]
    start, stop = runs.first_entry[column], runs.first_missing[column]
    return (
        runs.values[first:last],
        runs.sizes[first:last],
        runs.labels[start:stop],
        runs.run_of[start:stop],
    )


@inline
def _missing_labels(runs: Runs, column: int) -> Array:
    return runs.labels[runs.first_missing[column] : runs.first_entry[column + 1]]


@helper
def _count_present(totals: Array, missing_labels: Array, counts: Array) -> None:
    for label in range(len(totals)):
        counts[label] = totals[label]
    for label in missing_labels:
        counts[label] -= 1


@helper
def _centred_ranks(sizes: Array, ranks: Array) -> float:
    """Write the rank of each run, and return the sum of the squared ranks of all values."""
    n = 0
    for size in sizes:
        n += size
    below, squares = 0, 0.0
    for run in range(len(sizes)):
        ranks[run] = 2 * below + sizes[run] - n
        squares += sizes[run] * float(ranks[run] * ranks[run])
        below += sizes[run]
    return squares


@kernel
def rank_sums(runs: Runs, totals: Array, counts: Array, sums: Array, squares: Array) -> None:
    """The values and the summed ranks of each class, and the sum of all squared ranks."""
    ranks = np.empty(len(runs.sizes), np.int64)
    present, above_zero = np.empty(len(totals), np.int64), np.zeros(len(totals), np.int64)
    for column in range(len(squares)):
        _, sizes, labels, run_of = _column(runs, column)
        squares[column] = _centred_ranks(sizes, ranks)
        zero = ranks[runs.zero_run[column]]
        for at in range(len(labels)):
            above_zero[np.uint32(labels[at])] += ranks[np.uint32(run_of[at])] - zero
        _count_present(totals, _missing_labels(runs, column), present)
        for label in range(len(totals)):
            counts[label, column] = present[label]
            sums[label, column] = above_zero[label] + zero * present[label]
            above_zero[label] = 0


@kernel
def rank_correlations(runs: Runs, totals: Array, out: Array, rank_squares: Array) -> None:
    """Spearman's correlation, where labels number a target's values in ascending order."""
    ranks, target = np.empty(len(runs.sizes), np.int64), np.empty(len(totals), np.int64)
    present = np.empty(len(totals), np.int32)
    stale, target_squares = True, 0.0
    for column in range(len(out)):
        missing = _missing_labels(runs, column)
        if stale or len(missing):  # The target is ranked among the samples that the feature has.
            _count_present(totals, missing, present)
            stale, target_squares = len(missing) > 0, _centred_ranks(present, target)
        _, sizes, labels, run_of = _column(runs, column)
        squares = _centred_ranks(sizes, ranks)
        zero, cross = ranks[runs.zero_run[column]], 0.0
        for at in range(len(labels)):
            cross += float((ranks[np.uint32(run_of[at])] - zero) * target[np.uint32(labels[at])])
        out[column], rank_squares[column] = cross / np.sqrt(squares * target_squares), squares


@helper
def _group_target(binned: bool, present: Array, group_of: Array, sizes: Array) -> int:
    """Number the target's groups, which are classes or occupied bins. Return how many."""
    groups, last = 0, -1
    for label in range(len(present)):
        if not binned or group_of[label] != last:
            sizes[groups], last = 0, group_of[label]
            groups += 1
        group_of[label] = groups - 1
        sizes[groups - 1] += present[label]
    return groups


@kernel
def mutual_information(
    runs: Runs,
    totals: Array,
    levels: Array,
    bins: int,
    by_width: bool,
    terms: Array,
    unit: float,
    out: Array,
    df: Array,
) -> None:
    """`levels` are a continuous target's values, one per label; empty for classes."""
    present, group_of = np.empty(len(totals), np.int32), np.zeros(len(totals), np.int32)
    tallies = np.zeros((3, len(totals)), np.int64)
    group_sizes, row, listed = tallies[0], tallies[1], tallies[2]
    bin_of = np.empty(len(runs.sizes), np.int32)
    stale, groups, occupied, target_terms, n = True, 0, 0, 0, 0
    for column in range(len(out)):
        missing = _missing_labels(runs, column)
        if stale or len(missing):
            _count_present(totals, missing, present)
            if len(levels):
                assign_bins(levels, present, bins, by_width, group_of)
            groups = _group_target(len(levels) > 0, present, group_of, group_sizes)
            stale, occupied, target_terms, n = len(missing) > 0, 0, 0, 0
            for size in group_sizes[:groups]:
                occupied, n = occupied + (size > 0), n + size
                target_terms += terms[size]
        values, sizes, labels, _ = _column(runs, column)
        assign_bins(values, sizes, bins, by_width, bin_of)

        # One row of the table at a time. The row with the zeros is what the others leave.
        zero = runs.zero_run[column]
        cells, margins, start, stop, outside, rows = 0, target_terms, 0, 0, 0, 0
        for run in range(len(sizes)):
            stop += sizes[run] * (run != zero)
            if run + 1 < len(sizes) and bin_of[run + 1] == bin_of[run]:
                continue
            if bin_of[run] != bin_of[zero]:
                for label in labels[start:stop]:
                    row[np.uint32(group_of[np.uint32(label)])] += 1
                for group in range(groups):
                    cells += terms[np.uint64(row[group])]
                    listed[group], row[group] = listed[group] + row[group], 0
                margins, outside = margins + terms[stop - start], outside + stop - start
                rows += stop > start
            start = stop
        for group in range(groups):
            cells += terms[np.uint64(group_sizes[group] - listed[group])]
            listed[group] = 0
        out[column] = information(cells, margins + terms[n - outside], n, terms, unit)
        df[column] = (rows + (n > outside) - 1) * (occupied - 1)


@kernel
def two_group_scores(runs: Runs, totals: Array, outputs: tuple[Array, Array, Array]) -> None:
    """`stretch_scores` of label 1 against label 0, where each run is a stretch of its own."""
    most = 0
    for column in range(len(runs.zero_run)):
        most = max(most, runs.first_run[column + 1] - runs.first_run[column])
    ends, counts = np.empty((most, 2)), np.empty((most, 4), np.int64)
    present, positives = np.empty(2, np.int64), np.zeros(most, np.int64)
    for column in range(len(runs.zero_run)):
        values, sizes, labels, run_of = _column(runs, column)
        _count_present(totals, _missing_labels(runs, column), present)
        at_zero = present[1]
        for at in range(len(labels)):
            positives[np.uint32(run_of[at])] += labels[at]
            at_zero -= labels[at]
        positives[runs.zero_run[column]], length = at_zero, 0
        for run in range(len(sizes)):
            ends[length, 0] = ends[length, 1] = values[run]
            counts[length, 0], counts[length, 1] = sizes[run] - positives[run], positives[run]
            length, positives[run] = length + (sizes[run] > 0), 0
        stretch_scores(ends[:length], counts[:length], present[0], present[1], column, outputs)
