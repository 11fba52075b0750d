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
    n_reference, n_positive = sizes
    unscaled_variance, df = 1 / n_reference + 1 / n_positive, n_reference + n_positive - 2
    other_weight = 1 / (n_reference * (n_reference - 1.0))
    own_weight = 1 / (n_positive * (n_positive - 1.0))
    for j in range(len(sums)):
        row, total = sums[j], totals[j]
        if welch:
            own_squares = squares[j]
            for b in range(len(row)):
                square = row[b] * row[b]
                own = own_squares[b] - square * (1 / n_positive)
                other = total - own_squares[b] - square * (1 / n_reference)
                noise = own * own_weight + other * other_weight
                noise = noise if own + other > ROUNDING * total else 0.0
                row[b] = np.sqrt(square * unscaled_variance**2 / noise)
        else:
            for b in range(len(row)):
                explained = row[b] * row[b] * unscaled_variance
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
