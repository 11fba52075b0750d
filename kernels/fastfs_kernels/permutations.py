"""The inner loops of a permutation test. Arrays are `[feature, arrangement]`."""

import numpy as np

from fastfs_kernels.jit import Array, kernel

#: Squares below this share of a feature's total are what rounding leaves of zero.
ROUNDING = 1e-13


@kernel
def two_group_strengths(
    sums: Array, squares: Array, totals: Array, sizes: tuple[int, int], welch: bool
) -> None:
    """Replace the positive group's `sums` with |t|, for complete and centred features.

    `squares` are that group's, read for Welch's t only; `totals` are the squares of both groups.
    """
    others, marked = sizes
    leverage, df = 1 / others + 1 / marked, others + marked - 2
    other_weight, own_weight = 1 / (others * (others - 1.0)), 1 / (marked * (marked - 1.0))
    for j in range(len(sums)):
        row, total = sums[j], totals[j]
        if welch:
            own_squares = squares[j]
            for b in range(len(row)):
                square = row[b] * row[b]
                own = own_squares[b] - square * (1 / marked)
                other = total - own_squares[b] - square * (1 / others)
                noise = own * own_weight + other * other_weight
                noise = noise if own + other > ROUNDING * total else 0.0
                row[b] = np.sqrt(square * leverage**2 / noise)
        else:
            for b in range(len(row)):
                explained = row[b] * row[b] * leverage
                noise = total - explained if total - explained > ROUNDING * total else 0.0
                row[b] = np.sqrt(explained * df / noise)


@kernel
def tally(
    strengths: Array, thresholds: Array, highest: Array, own: Array, any_weaker: Array
) -> None:
    """Count the arrangements in which a feature reaches its threshold, or any weaker one does.

    Features come weakest first. `highest` carries each arrangement's maximum so far.
    """
    for j in range(len(strengths)):
        row, threshold, reached, exceeded = strengths[j], thresholds[j], 0, 0
        for b in range(len(row)):
            highest[b] = row[b] if row[b] > highest[b] else highest[b]
            reached += row[b] >= threshold
            exceeded += highest[b] >= threshold
        own[j], any_weaker[j] = reached, exceeded
