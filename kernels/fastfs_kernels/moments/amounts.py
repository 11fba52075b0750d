"""Adding up values with their logarithm undone, into `sums[class, feature]`.

The arguments are laid out as in `presence` and `order.row_runs`. A value x counts as
exp(unit × x) - 1, or with a `unit` of zero as it is. NaN counts as nothing.
"""

import numpy as np

from fastfs_kernels.jit import Array, inline, kernel


@inline
def _amount(value: float, unit: float) -> float:
    if not abs(value) > 0:
        return 0.0
    return np.exp(value * unit) - 1 if unit else value


@kernel
def dense_amounts(
    flat: Array, starts: Array, bounds: Array, span: tuple[int, int], unit: float, sums: Array
) -> None:
    for label in range(len(sums)):
        own = sums[label, span[0] : span[1]]
        for start in starts[bounds[label] : bounds[label + 1]]:
            row = flat[start : start + len(own)]
            for j in range(len(own)):
                own[j] += _amount(np.float64(row[j]), unit)


@kernel
def sparse_amounts(
    values: Array,
    indices: Array,
    offsets: Array,
    by_rows: bool,
    codes: Array,
    unit: float,
    sums: Array,
) -> None:
    for line in range(len(offsets) - 1):
        if by_rows and codes[line] < 0:
            continue
        for at in range(np.uint64(offsets[line]), np.uint64(offsets[line + 1])):
            across = np.int64(indices[at])
            label, j = (codes[line], across) if by_rows else (codes[across], line)
            if label >= 0:
                sums[label, j] += _amount(np.float64(values[at]), unit)


@kernel
def run_amounts(feature_ids: Array, runs: Array, values: Array, unit: float, sums: Array) -> None:
    for run in range(len(runs)):
        own, amount = sums[runs[run, 2]], _amount(np.float64(values[run]), unit)
        for at in range(np.uint64(runs[run, 0]), np.uint64(runs[run, 1])):
            own[feature_ids[at]] += amount
