"""A least-squares fit for one feature at a time, by Gram-Schmidt over the samples that it has.

It is slow and loses no digits: `least_squares` leaves it the fits that it cannot trust.
"""

import numpy as np

from fastfs_kernels.jit import Array, helper, kernel
from fastfs_kernels.models.fits import (
    ALIASED,
    EFFECT,
    EXPLAINED,
    EXPLAINED_DF,
    RESIDUAL,
    RESIDUAL_DF,
    UNSCALED_VARIANCE,
)

_ROUNDING = 1e-13


@helper
def _dot(a: Array, b: Array) -> float:
    first = second = third = fourth = 0.0  # Four sums, so that additions overlap.
    for at in range(len(a) // 4):
        first, second = first + a[4 * at] * b[4 * at], second + a[4 * at + 1] * b[4 * at + 1]
        third += a[4 * at + 2] * b[4 * at + 2]
        fourth += a[4 * at + 3] * b[4 * at + 3]
    for at in range(len(a) // 4 * 4, len(a)):
        first += a[at] * b[at]
    return (first + second) + (third + fourth)


@helper
def _remove(vector: Array, unit: Array) -> float:
    """Take a direction out of a vector, and return how much of it there was."""
    along = _dot(vector, unit)
    for at in range(len(vector)):
        vector[at] -= along * unit[at]
    return along


@helper
def _weighted(source: Array, weights: Array, bounds: Array, centre: bool, out: Array) -> float:
    """Subtract each level's mean, and multiply by the roots of the weights.

    Returns the squares from before the subtraction. A weight of 0 marks a missing value.
    """
    squares = 0.0
    for level in range(len(bounds) - 1):
        shift, total, weight = 0.0, 0.0, 0.0
        for at in range(bounds[level], bounds[level + 1]):
            if weights[at]:
                squares += weights[at] * source[at] ** 2
                if centre:
                    shift = shift if weight else source[at]
                    total, weight = total + weights[at] * (source[at] - shift), weight + weights[at]
        mean = total / weight if weight else 0.0
        for at in range(bounds[level], bounds[level + 1]):
            out[at] = np.sqrt(weights[at]) * ((source[at] - shift) - mean) if weights[at] else 0.0
    return squares


@kernel
def refit(
    features: Array,
    design: Array,
    tested: int,
    bounds: Array,
    weights: Array,
    centre: bool,
    out: Array,
) -> None:
    """Fit each row of `features` to the rows of `design`, of which the last `tested` are tested.

    The residual df is given less the count of observations and of levels.
    """
    terms, samples = design.shape
    basis, lengths = np.empty((terms, samples)), np.empty(terms)
    residual, own = np.empty(samples), np.empty(samples)
    stale = True
    for j in range(len(features)):
        values, complete = features[j], True
        for at in range(samples):
            own[at] = weights[at] if values[at] == values[at] else 0.0
            complete &= own[at] > 0
        for term in range(terms if stale or not complete else 0):
            vector = basis[term]
            before = _weighted(design[term], own, bounds, centre, vector)
            for earlier in range(2 * term):  # Twice, or rounding leaves some of each behind.
                _remove(vector, basis[earlier % term])
            after = _dot(vector, vector)
            lengths[term] = np.sqrt(after) if after > ALIASED**2 * before else 0.0
            for at in range(samples):
                vector[at] = vector[at] / lengths[term] if lengths[term] else 0.0
        stale = not complete

        _weighted(values, own, bounds, centre, residual)
        noise = _ROUNDING**2 * _dot(residual, residual)
        noise = noise if noise < np.inf else 0.0
        explained, along, rank, tested_rank = 0.0, 0.0, 0, 0
        for term in range(terms):
            along = _remove(residual, basis[term])
            along = 0.0 if along * along <= noise else along
            rank += lengths[term] > 0
            if term >= terms - tested:
                explained += along * along
                tested_rank += lengths[term] > 0
        left = _dot(residual, residual)
        out[EFFECT, j], out[UNSCALED_VARIANCE, j] = along / lengths[-1], 1 / lengths[-1] ** 2
        out[EXPLAINED, j], out[EXPLAINED_DF, j] = explained, tested_rank
        out[RESIDUAL, j], out[RESIDUAL_DF, j] = 0.0 if left <= noise else left, -rank
