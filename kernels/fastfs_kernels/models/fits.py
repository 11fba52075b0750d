"""A linear model's fit for each feature, from its moments.

A fit is `[field, feature]`. Its fields are the number of values and their mean; the last term's
coefficient, and its variance at unit noise; the squares that the tested terms explain, and their
df; and the residual squares, and their df.
"""

import numpy as np

from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.moments.tables import COUNT, CROSS, MEAN, SHIFT, SQUARES, TARGET_SQUARES

N, AVERAGE, EFFECT, UNSCALED_VARIANCE, EXPLAINED, EXPLAINED_DF, RESIDUAL, RESIDUAL_DF = range(8)
FIT_FIELDS = 8
#: What can be unusual about a fit.
SOUND, INFINITE, OUT_OF_RANGE, NO_NOISE = range(4)
#: A term is aliased when this share of its length is left by the earlier ones, as in R.
ALIASED = 1e-7
_ROUNDING = 2e-15


@lean_kernel
def fit_two_groups(table: Array, out: Array) -> None:
    """The effect is the second group's mean less the first's."""
    low, high = table[0], table[1]
    for j in range(out.shape[1]):
        n_reference, n_positive = low[COUNT, j], high[COUNT, j]
        step = (high[SHIFT, j] - low[SHIFT, j]) + (high[MEAN, j] - low[MEAN, j])
        share = n_positive / max(n_reference + n_positive, 1.0)
        groups = (1.0 if n_reference else 0.0) + (1.0 if n_positive else 0.0)
        out[N, j] = n_reference + n_positive
        out[AVERAGE, j] = low[SHIFT, j] + low[MEAN, j] + step * share
        out[EFFECT, j], out[UNSCALED_VARIANCE, j] = step, 1 / (share * n_reference)
        out[EXPLAINED, j], out[EXPLAINED_DF, j] = share * n_reference * step * step, groups - 1
        out[RESIDUAL, j] = low[SQUARES, j] + high[SQUARES, j]
        out[RESIDUAL_DF, j] = n_reference + n_positive - groups


@lean_kernel
def add_classes(table: Array, sums: Array) -> None:
    """Add whole classes to the running `[field, feature]` sums of an analysis of variance."""
    n, shift, mean, step, between = sums[0], sums[1], sums[2], sums[3], sums[4]
    groups, within = sums[5], sums[6]
    for label in range(len(table)):
        count, their_shift = table[label, COUNT], table[label, SHIFT]
        their_mean, squares = table[label, MEAN], table[label, SQUARES]
        # Short loops: the compiler gives up vectorising when many arrays could overlap.
        for j in range(len(n)):
            shift[j] = shift[j] if n[j] else their_shift[j]
        for j in range(len(n)):
            step[j] = (their_shift[j] - shift[j]) + (their_mean[j] - mean[j])
        for j in range(len(n)):
            weighted = step[j] * (count[j] / max(n[j] + count[j], 1.0))
            mean[j], between[j] = mean[j] + weighted, between[j] + weighted * n[j] * step[j]
        for j in range(len(n)):
            n[j], groups[j] = n[j] + count[j], groups[j] + (1.0 if count[j] else 0.0)
        for j in range(len(n)):
            within[j] += squares[j]


@lean_kernel
def fit_line(moments: Array, out: Array) -> None:
    """The regression of each feature on a continuous target."""
    for j in range(out.shape[1]):
        spread, total = moments[TARGET_SQUARES, j], moments[SQUARES, j]
        slope = moments[CROSS, j] / spread if spread else 0.0
        explained = slope * moments[CROSS, j]
        out[N, j], out[AVERAGE, j] = moments[COUNT, j], moments[SHIFT, j] + moments[MEAN, j]
        out[EFFECT, j], out[UNSCALED_VARIANCE, j] = slope, 1 / spread
        out[EXPLAINED, j], out[EXPLAINED_DF, j] = explained, spread > 0
        out[RESIDUAL, j] = 0.0 if total - explained < _ROUNDING * total else total - explained
        out[RESIDUAL_DF, j] = moments[COUNT, j] - 1 - (spread > 0)


@lean_kernel
def flag_fits(fit: Array, flaws: Array) -> None:
    """Note each fit's flaw, and replace what is undefined or untrustworthy with NaN."""
    average, explained, residual = fit[AVERAGE], fit[EXPLAINED], fit[RESIDUAL]
    variance, explained_df, residual_df = (
        fit[UNSCALED_VARIANCE],
        fit[EXPLAINED_DF],
        fit[RESIDUAL_DF],
    )
    for j in range(len(flaws)):  # Without branches this is vectorised, and it clears nearly all.
        finite = abs(average[j]) + explained[j] + residual[j] + variance[j] < np.inf
        ample = (residual[j] > 1e-280) & (explained_df[j] >= 1) & (residual_df[j] >= 1)
        flaws[j] = not (finite & ample)
    for j in range(len(flaws)):
        if flaws[j] == SOUND:
            continue
        size, squares = abs(fit[AVERAGE, j]), fit[EXPLAINED, j] + fit[RESIDUAL, j]
        flaw = SOUND
        if fit[N, j] and not size < np.inf:
            flaw = INFINITE
        elif not squares < np.inf or (squares < 1e-290 and (squares > 0 or 0 < size < 1e-130)):
            flaw = OUT_OF_RANGE
        if flaw != SOUND:
            fit[AVERAGE, j] = fit[EFFECT, j] = fit[EXPLAINED, j] = fit[RESIDUAL, j] = np.nan
        elif fit[RESIDUAL, j] == 0 and squares > 0 and fit[RESIDUAL_DF, j] > 0:
            flaw = NO_NOISE
        if fit[RESIDUAL_DF, j] < 1:
            fit[RESIDUAL, j] = np.nan
        if not fit[UNSCALED_VARIANCE, j] < np.inf:
            fit[EFFECT, j] = np.nan
        if fit[EXPLAINED_DF, j] < 1:
            fit[EXPLAINED, j] = np.nan
        flaws[j] = flaw
