"""A linear model's fit for each feature, from its moments.

A fit is `[field, feature]`. Its fields are the number of values and their mean; the last term's
coefficient, and its variance at unit noise; the squares that the tested terms explain, and their
df; and the residual squares, and their df.
"""

import math

import numpy as np

from fastfs_kernels.jit import Array, inline, lean_kernel
from fastfs_kernels.moments.tables import COUNT, CROSS, MEAN, SHIFT, SQUARES, TARGET_SQUARES

N, AVERAGE, EFFECT, UNSCALED_VARIANCE, EXPLAINED, EXPLAINED_DF, RESIDUAL, RESIDUAL_DF = range(8)
FIT_FIELDS, ANOVA_FIELDS = 8, 6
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
        n, groups = low[COUNT, j] + high[COUNT, j], min(low[COUNT, j], 1) + min(high[COUNT, j], 1)
        step = (high[SHIFT, j] - low[SHIFT, j]) + (high[MEAN, j] - low[MEAN, j])
        share = high[COUNT, j] / max(n, 1)
        weight = share * low[COUNT, j]
        out[N, j], out[AVERAGE, j] = n, low[SHIFT, j] + low[MEAN, j] + step * share
        out[EFFECT, j], out[UNSCALED_VARIANCE, j] = step, 1 / weight
        out[EXPLAINED, j], out[EXPLAINED_DF, j] = weight * step * step, groups - 1
        out[RESIDUAL, j], out[RESIDUAL_DF, j] = low[SQUARES, j] + high[SQUARES, j], n - groups


@lean_kernel
def add_classes(table: Array, sums: Array) -> None:
    """Add whole classes to the running sums of an analysis of variance."""
    n, shift, mean, between, within, groups = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
    for own in table:
        for j in range(len(n)):
            count, shift[j] = own[COUNT, j], shift[j] if n[j] else own[SHIFT, j]
            step = (own[SHIFT, j] - shift[j]) + (own[MEAN, j] - mean[j])
            weighted = step * (count / max(n[j] + count, 1))
            mean[j], between[j] = mean[j] + weighted, between[j] + weighted * n[j] * step
            n[j], within[j] = n[j] + count, within[j] + own[SQUARES, j]
            groups[j] += count != 0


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


@inline
def _t(effect: float, variance: float, residual: float, residual_df: float) -> float:
    return effect / math.sqrt(residual / residual_df * variance)


@lean_kernel
def flag_fits(fit: Array, t: Array, flaws: Array) -> None:
    """Note each fit's flaw, replace what is undefined or untrustworthy with NaN, and give its t."""
    average, effect, explained, residual = fit[AVERAGE], fit[EFFECT], fit[EXPLAINED], fit[RESIDUAL]
    variance, explained_df, residual_df = (
        fit[UNSCALED_VARIANCE],
        fit[EXPLAINED_DF],
        fit[RESIDUAL_DF],
    )
    doubtful = False
    for j in range(len(flaws)):  # Without branches this is vectorised, and it clears nearly all.
        finite = abs(average[j]) + explained[j] + residual[j] + variance[j] < np.inf
        ample = (residual[j] > 1e-280) & (explained_df[j] >= 1) & (residual_df[j] >= 1)
        flaws[j] = not (finite & ample)
        doubtful |= not (finite & ample)
        t[j] = _t(effect[j], variance[j], residual[j], residual_df[j])
    for j in range(len(flaws) if doubtful else 0):
        if flaws[j] == SOUND:
            continue
        size, squares = abs(average[j]), explained[j] + residual[j]
        flaw = SOUND
        if fit[N, j] and not size < np.inf:
            flaw = INFINITE
        elif not squares < np.inf or (squares < 1e-290 and (squares > 0 or 0 < size < 1e-130)):
            flaw = OUT_OF_RANGE
        if flaw != SOUND:
            average[j] = effect[j] = explained[j] = residual[j] = np.nan
        elif residual[j] == 0 and squares > 0 and residual_df[j] > 0:
            flaw = NO_NOISE
        if residual_df[j] < 1:
            residual[j] = np.nan
        if not variance[j] < np.inf:
            effect[j] = np.nan
        if explained_df[j] < 1:
            explained[j] = np.nan
        flaws[j] = flaw
        t[j] = _t(effect[j], variance[j], residual[j], residual_df[j])
