"""A linear model's fit for each feature, from its moments.

A fit is `[field, feature]`. Its fields are the number of values and their mean; the last term's
coefficient, and its variance at unit noise; the squares that the tested terms explain, and their
df; and the residual squares, and their df.
"""

import math

import numpy as np

from fastfs_kernels.jit import Array, inline, lean_kernel
from fastfs_kernels.lanes import (
    LANES,
    Lanes,
    choose,
    greatest,
    least,
    load_some,
    repeat,
    store_some,
)
from fastfs_kernels.moments.tables import (
    CLASS_FIELDS,
    COUNT,
    CROSS,
    MEAN,
    SHIFT,
    SQUARES,
    TARGET_SQUARES,
)

N, AVERAGE, EFFECT, UNSCALED_VARIANCE, EXPLAINED, EXPLAINED_DF, RESIDUAL, RESIDUAL_DF = range(8)
FIT_FIELDS, ANOVA_FIELDS = 8, 6
#: What can be unusual about a fit.
SOUND, INFINITE, OUT_OF_RANGE, NO_NOISE = range(4)
#: A term is aliased when this share of its length is left by the earlier ones, as in R.
ALIASED = 1e-7
_ROUNDING = 2e-15


@inline
def _class_moments(table: Array, at: int, width: int, left: int) -> tuple[Lanes, ...]:
    return (
        load_some(table, at + COUNT * width, left, 1),
        load_some(table, at + SHIFT * width, left, 1),
        load_some(table, at + MEAN * width, left, 1),
        load_some(table, at + SQUARES * width, left, 1),
    )


@lean_kernel
def fit_two_groups(table: Array, width: int, out: Array) -> None:
    """The effect is the second group's mean less the first's. Both arrays are flat."""
    for j in range(0, width, LANES):
        left = width - j
        n_reference, shift, mean, squares = _class_moments(table, j, width, left)
        high = _class_moments(table, j + CLASS_FIELDS * width, width, left)
        n, step = n_reference + high[COUNT], (high[SHIFT] - shift) + (high[MEAN] - mean)
        share, groups = high[COUNT] / greatest(n, 1), least(n_reference, 1) + least(high[COUNT], 1)
        weight = share * n_reference
        fields = (
            n,
            shift + mean + step * share,
            step,
            repeat(1.0) / weight,
            weight * step * step,
            groups - 1,
            squares + high[SQUARES],
            n - groups,
        )
        for field in range(FIT_FIELDS):
            store_some(out, field * width + j, fields[field], left)


@lean_kernel
def add_classes(table: Array, width: int, sums: Array) -> None:
    """Add whole classes to the running sums of an analysis of variance. Both arrays are flat.

    The fields of `sums` are the count, shift and mean; the squares between and within the
    classes; and the number of classes.
    """
    for start in range(0, len(table), greatest(CLASS_FIELDS * width, 1)):
        for j in range(0, width, LANES):
            left = width - j
            count, their_shift, their_mean, squares = _class_moments(table, start + j, width, left)
            n, shift, mean, between = _class_moments(sums, j, width, left)
            shift = choose(n != 0, shift, their_shift)
            step = (their_shift - shift) + (their_mean - mean)
            weighted = step * (count / greatest(n + count, 1))
            fields = (
                n + count,
                shift,
                mean + weighted,
                between + weighted * n * step,
                load_some(sums, 4 * width + j, left, 1) + squares,
                load_some(sums, 5 * width + j, left, 1) + choose(count != 0, repeat(1.0), 0),
            )
            for field in range(ANOVA_FIELDS):
                store_some(sums, field * width + j, fields[field], left)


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
