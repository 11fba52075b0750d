"""Sorting columns into runs of equal values: the general route to every order statistic.

It serves sparse data and whatever `strips` does not cover. Its time follows the stored values,
because all of a column's zeros are one run, which is counted and not listed.
"""

from typing import NamedTuple

import numpy as np

from fastfs_kernels.jit import Array, Integer, helper, kernel
from fastfs_kernels.order.sort_keys import sorted_column


class Runs(NamedTuple):
    """Sorted columns. Runs are numbered within their column, from its lowest value."""

    #: Column j has the runs `values[first_run[j]:first_run[j + 1]]`, of these `sizes`.
    #: Values are float64 whatever the data, so that what reads them is compiled only once.
    first_run: Array
    values: Array
    sizes: Array
    #: Which run of each column holds its zeros. It may be empty.
    zero_run: Array
    #: Column j's non-zero values are the entries from `first_entry[j]` to `first_missing[j]`,
    #: in order. Its NaNs follow, up to `first_entry[j + 1]`.
    first_entry: Array
    first_missing: Array
    #: The label and the run of each entry.
    labels: Array
    run_of: Array


@helper
def _add_runs(ordered: Array, run: Integer, values: Array, sizes: Array, run_of: Array) -> Integer:
    """Append the runs of some sorted values, starting at number `run`. Return the next number."""
    if len(ordered) == 0:
        return run
    last, size = ordered[0], 0
    for at in range(len(ordered)):
        new = ordered[at] != last
        run, size, last = run + new, size * (1 - new) + 1, ordered[at]
        values[np.uint64(run)], sizes[np.uint64(run)], run_of[at] = last, size, run
    return run + 1


@kernel
def find_runs(
    stored: Array,
    rows: Array,
    offsets: Array,
    codes: Array,
    slots: Array,
    n_keys: Array,
    keys: Array,
    samples: int,
    runs: Runs,
) -> None:
    """Fill `runs` from CSC columns and their sorted keys. `samples` have a code of 0 or more."""
    ordered, labels = np.empty(len(codes) + 1, stored.dtype), np.empty(len(codes), np.int32)
    scratch = np.zeros(256, np.int64)
    first = entry = 0
    for column in range(len(n_keys)):
        mine = stored[offsets[column] : offsets[column + 1]]
        my_rows = rows[offsets[column] : offsets[column + 1]]
        has_gaps = False
        for at in range(len(mine)):
            labels[at] = codes[np.uint32(my_rows[at])]
            has_gaps |= mine[at] != mine[at]
        my_keys = keys[slots[column] : slots[column] + n_keys[column]]
        count = sorted_column(my_keys, mine, labels, ordered, runs.labels[entry:], scratch)
        negatives = 0
        while negatives < count and ordered[negatives] < 0:
            negatives += 1

        values, sizes, run_of = runs.values[first:], runs.sizes[first:], runs.run_of[entry:]
        zero = _add_runs(ordered[:negatives], np.int64(0), values, sizes, run_of)
        total = _add_runs(ordered[negatives:count], zero + 1, values, sizes, run_of[negatives:])
        runs.first_run[column], runs.zero_run[column] = first, zero
        runs.first_entry[column], runs.first_missing[column] = entry, entry + count
        first, entry = first + total, entry + count
        for at in range(len(mine) if has_gaps else 0):
            runs.labels[entry] = labels[at]
            entry += (mine[at] != mine[at]) & (labels[at] >= 0)
        values[zero], sizes[zero] = 0, samples - (entry - runs.first_entry[column])
    runs.first_run[-1], runs.first_entry[-1] = first, entry
