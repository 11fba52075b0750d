"""Each feature's least-squares fit, from its projections on a basis that all features share.

Observations come sorted by the level of the absorbed factor, whose means are subtracted. The
basis is `[observation, term]`, orthonormal under the weights and centred within each level.
A table of sums is `[field, feature]`: the fields below, then the projection on each term.
"""

import numpy as np

from fastfs_kernels.jit import Array, kernel
from fastfs_kernels.models.fits import (
    EFFECT,
    EXPLAINED,
    EXPLAINED_DF,
    RESIDUAL,
    RESIDUAL_DF,
    UNSCALED_VARIANCE,
)

#: The values' number and total weight, and the levels that have one value, and any.
COUNT, WEIGHT, LONE_LEVELS, LEVELS = range(4)
#: The weighted sum, and the squares about the levels' means.
SUM, SQUARES = 4, 5
PROJECTIONS = 6
#: Subtracting sums of squares is trusted while this share is left; else the fit is done anew.
_TRUSTED_SHARE = 1e-5
_ROUNDING = 1e-13
_STRIP = 256


@kernel
def project_dense(
    values: Array,
    starts: Array,
    bounds: Array,
    weights: Array,
    basis: Array,
    centre: bool,
    out: Array,
) -> None:
    """Add to `out`. Observation `i` has its features side by side from `values[starts[i]]`."""
    scratch = np.empty((5, _STRIP))
    shift, count, weight, mean, centred = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for first in range(0, out.shape[1], _STRIP):
        width = min(_STRIP, out.shape[1] - first)
        squares = out[SQUARES][first:]
        for level in range(len(bounds) - 1):
            for j in range(width):
                shift[j], count[j], weight[j], mean[j] = np.nan, 0.0, 0.0, 0.0
            for i in range(bounds[level], bounds[level + 1]):
                row, w = values[starts[i] + first :], weights[i]
                for j in range(width):
                    # Measured from its first value, a constant stays exact.
                    origin = shift[j] if shift[j] == shift[j] else np.float64(row[j])
                    present = row[j] == row[j]
                    shift[j] = origin
                    count[j] += 1.0 if present else 0.0
                    weight[j] += w if present else 0.0
                    mean[j] += w * (row[j] - origin) if present else 0.0
            for j in range(width):
                if count[j]:
                    out[COUNT, first + j] += count[j]
                    out[WEIGHT, first + j] += weight[j]
                    out[LONE_LEVELS, first + j] += count[j] == 1
                    out[LEVELS, first + j] += centre
                    out[SUM, first + j] += mean[j] + weight[j] * shift[j]
                    mean[j] /= weight[j]
                if not centre:
                    shift[j] = mean[j] = 0.0
            for i in range(bounds[level], bounds[level + 1]):
                row, w = values[starts[i] + first :], weights[i]
                for j in range(width):
                    centred[j] = (row[j] - shift[j]) - mean[j] if row[j] == row[j] else 0.0
                for j in range(width):
                    squares[j] += w * centred[j] * centred[j]
                for term in range(basis.shape[1]):
                    along, factor = out[PROJECTIONS + term][first:], w * basis[i, term]
                    for j in range(width):
                        along[j] += factor * centred[j]


@kernel
def project_sparse(
    values: Array,
    rows: Array,
    offsets: Array,
    places: Array,
    levels: Array,
    bounds: Array,
    weights: Array,
    level_weights: Array,
    basis: Array,
    centre: bool,
    out: Array,
) -> None:
    """Add the sum, squares and projections of CSC columns. A missing value makes them NaN.

    `places` gives each row's observation, or -1.
    """
    touched, stored = np.empty(len(level_weights), np.int64), np.zeros(len(level_weights), np.int64)
    shift, mean, weight = np.empty(len(stored)), np.empty(len(stored)), np.empty(len(stored))
    along = np.empty(basis.shape[1])
    for j in range(out.shape[1]):
        count, total, squares = 0, 0.0, 0.0
        for at in range(offsets[j], offsets[j + 1]):
            i = places[rows[at]]
            if i >= 0:
                level = levels[i]
                if stored[level] == 0:
                    touched[count], count = level, count + 1
                    shift[level], mean[level], weight[level] = values[at], 0.0, 0.0
                stored[level] += 1
                weight[level] += weights[i]
                mean[level] += weights[i] * (values[at] - shift[level])
        for level in touched[:count]:
            level_sum = mean[level] + weight[level] * shift[level]
            total += level_sum
            if not centre:
                shift[level] = mean[level] = 0.0
            elif stored[level] == bounds[level + 1] - bounds[level]:
                mean[level] /= weight[level]
            else:
                shift[level], mean[level] = 0.0, level_sum / level_weights[level]
                squares += (level_weights[level] - weight[level]) * mean[level] ** 2
            stored[level] = 0
        along[:] = 0.0
        for at in range(offsets[j], offsets[j + 1]):
            i = places[rows[at]]
            if i >= 0:
                # The basis is blind to a shift of a whole level, so the zeros need no visit.
                shifted = values[at] - shift[levels[i]]
                squares += weights[i] * (shifted - mean[levels[i]]) ** 2
                for term in range(len(along)):
                    along[term] += weights[i] * shifted * basis[i, term]
        out[SUM, j], out[SQUARES, j] = total, squares
        for term in range(len(along)):
            out[PROJECTIONS + term, j] = along[term]


@kernel
def correct_for_missing(
    features: Array,
    missing: Array,
    levels: Array,
    bounds: Array,
    weights: Array,
    level_weights: Array,
    basis: Array,
    centre: bool,
    sums: Array,
    pivots: Array,
) -> None:
    """Turn the projections of `features` into those on a basis of their own observations.

    `missing` is `[feature, observation]`. Taking those out of the basis' Gram matrix costs far
    less than a new factorisation. `pivots` gets each feature's least, and last, Cholesky pivot.
    """
    terms = basis.shape[1]
    gram, lost = np.empty((terms, terms)), np.empty(terms)
    for place, j in enumerate(features):
        for a in range(terms):
            for b in range(terms):
                gram[a, b] = a == b
        gone, gone_weight, absent = 0, 0.0, missing[place]
        for i in range(len(absent)):
            if absent[i]:
                for a in range(terms):
                    lost[a] = (lost[a] if gone else 0.0) + weights[i] * basis[i, a]
                    for b in range(a + 1):
                        gram[a, b] -= weights[i] * basis[i, a] * basis[i, b]
                gone, gone_weight = gone + 1, gone_weight + weights[i]
            if gone and i + 1 == bounds[levels[i] + 1]:
                if centre and gone < i + 1 - bounds[levels[i]]:  # The level's mean has moved.
                    for a in range(terms):
                        moved = lost[a] / (level_weights[levels[i]] - gone_weight)
                        for b in range(a + 1):
                            gram[a, b] -= moved * lost[b]
                gone, gone_weight = 0, 0.0
        least, pivot = 1.0, 1.0
        for a in range(terms):
            along = sums[PROJECTIONS + a, j]
            for b in range(a + 1):
                pivot = gram[a, b]
                for c in range(b):
                    pivot -= gram[a, c] * gram[b, c]
                if b < a:
                    gram[a, b] = pivot / gram[b, b]
                    along -= gram[a, b] * sums[PROJECTIONS + b, j]
            least = min(least, pivot)
            if not least > _TRUSTED_SHARE:
                least = 0.0
                break
            gram[a, a] = np.sqrt(pivot)
            sums[PROJECTIONS + a, j] = along / gram[a, a]
        pivots[0, j], pivots[1, j] = least, pivot


@kernel
def finish_fits(
    sums: Array, pivots: Array, tested: int, length: float, out: Array, untrusted: Array
) -> None:
    """`length` is that of the last term, less what the others explain of it."""
    terms = len(sums) - PROJECTIONS
    for j in range(sums.shape[1]):
        squares, explained, along = sums[SQUARES, j], 0.0, 0.0
        left, noise = squares, _ROUNDING**2 * squares if squares < np.inf else 0.0
        for term in range(terms):
            along = sums[PROJECTIONS + term, j]
            along = 0.0 if along * along <= noise else along
            left -= along * along
            explained += along * along if term >= terms - tested else 0.0
        untrusted[j] = pivots[0, j] == 0 or left * pivots[0, j] < _TRUSTED_SHARE * squares
        own_length = length * np.sqrt(pivots[1, j])
        out[EFFECT, j], out[UNSCALED_VARIANCE, j] = along / own_length, 1 / own_length**2
        out[EXPLAINED, j], out[EXPLAINED_DF, j] = explained, tested
        out[RESIDUAL, j], out[RESIDUAL_DF, j] = left, -terms
