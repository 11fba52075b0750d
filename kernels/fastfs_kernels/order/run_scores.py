"""Order statistics from `Runs`. Ranks are doubled and centred, as in `strips`.

`totals` is the number of samples with each label. Outputs come last, with features last.
"""

import numpy as np

from fastfs_kernels.binning import assign_bins, information
from fastfs_kernels.jit import Array, helper, inline, kernel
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
def _group_target(
    levels: Array, present: Array, bins: int, by_width: bool, group_of: Array, sizes: Array
) -> int:
    """Number the target's groups, which are classes or occupied bins. Return how many."""
    if len(levels):
        assign_bins(levels, present, bins, by_width, group_of)
    groups, last = 0, -1
    for label in range(len(present)):
        if len(levels) == 0 or group_of[label] != last:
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
            groups = _group_target(levels, present, bins, by_width, group_of, group_sizes)
            stale, occupied, target_terms, n = len(missing) > 0, 0, 0, 0
            for size in group_sizes[:groups]:
                occupied, target_terms, n = (
                    occupied + (size > 0),
                    target_terms + terms[size],
                    n + size,
                )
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


@helper
def _positives_by_run(runs: Runs, column: int, totals: Array, positives: Array) -> tuple[int, int]:
    """Count label 1 in each run. Return how many values have label 0, and label 1."""
    _, sizes, labels, run_of = _column(runs, column)
    n_reference, n_positive = totals[0], totals[1]
    for label in _missing_labels(runs, column):
        n_reference, n_positive = n_reference - (1 - label), n_positive - label
    for run in range(len(sizes)):
        positives[run] = 0
    listed = 0
    for at in range(len(labels)):
        positives[np.uint32(run_of[at])] += labels[at]
        listed += labels[at]
    positives[runs.zero_run[column]] = n_positive - listed
    return n_reference, n_positive


@kernel
def best_thresholds(runs: Runs, totals: Array, balanced: bool, out: Array) -> None:
    """Rows of `out`: threshold, direction, false positives, false negatives.

    Direction 1 calls values above the threshold positive, and -1 the others. The lowest of
    equally good thresholds wins; it is -inf when calling all samples one class is best.
    `class_pairs._best_threshold` is its twin: copying runs into stretches would be slower.
    """
    positives = np.empty(len(runs.sizes), np.int64)
    for column in range(out.shape[1]):
        n_reference, n_positive = _positives_by_run(runs, column, totals, positives)
        values, sizes, _, _ = _column(runs, column)
        alarm_cost, miss_cost = (n_positive, n_reference) if balanced else (1, 1)
        whole = n_reference * alarm_cost + n_positive * miss_cost
        false_positives, false_negatives, below, best = n_reference, 0, -1, whole + 1
        for run in range(len(sizes)):
            if sizes[run] == 0:
                continue
            upward = false_positives * alarm_cost + false_negatives * miss_cost
            if min(upward, whole - upward) < best:
                best, threshold = min(upward, whole - upward), -np.inf
                if below >= 0:
                    low, high = float(values[below]), float(values[run])
                    middle = low / 2 + high / 2
                    threshold = middle if middle < high else low
                out[0, column], out[1, column] = threshold, 1 if best == upward else -1
                out[2, column] = (
                    false_positives if best == upward else n_reference - false_positives
                )
                out[3, column] = false_negatives if best == upward else n_positive - false_negatives
            false_positives -= sizes[run] - positives[run]
            false_negatives += positives[run]
            below = run
        for field in range(4 if n_reference * n_positive == 0 else 0):
            out[field, column] = np.nan


@kernel
def auc_variances(runs: Runs, totals: Array, out: Array) -> None:
    """DeLong's variance of the AUC. `class_pairs._auc_variance` is its twin."""
    positives = np.empty(len(runs.sizes), np.int64)
    for column in range(len(out)):
        n_reference, n_positive = _positives_by_run(runs, column, totals, positives)
        _, sizes, _, _ = _column(runs, column)
        reference_below = positive_below = wins = 0.0
        for run in range(len(sizes)):
            wins += positives[run] * (reference_below + (sizes[run] - positives[run]) / 2)
            reference_below += sizes[run] - positives[run]
        auc = wins / (n_reference * n_positive)
        reference_below = among_positive = among_reference = 0.0
        for run in range(len(sizes)):
            here, rest = positives[run], sizes[run] - positives[run]
            among_positive += here * ((reference_below + rest / 2) / n_reference - auc) ** 2
            among_reference += (
                rest * ((n_positive - positive_below - here / 2) / n_positive - auc) ** 2
            )
            reference_below, positive_below = reference_below + rest, positive_below + here
        variance = among_positive / (n_positive * (n_positive - 1))
        variance += among_reference / (n_reference * (n_reference - 1))
        out[column] = variance if min(n_reference, n_positive) > 1 else np.nan
