"""A least-squares fit for each feature, over the samples that it has."""

import numpy as np

from fastfs_kernels.fits import (
    AVERAGE,
    EFFECT,
    EXPLAINED,
    EXPLAINED_DF,
    LEVERAGE,
    RESIDUAL,
    RESIDUAL_DF,
    N,
)
from fastfs_kernels.jit import Array, helper, kernel

#: A term is aliased when this share of its length is left by the earlier ones, as in R.
ALIASED = 1e-7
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
def _orthonormalise(design: Array, values: Array, basis: Array, lengths: Array) -> None:
    """Gram-Schmidt over the samples with a value. An aliased term gets length 0."""
    for term in range(len(design)):
        vector = basis[term]
        for at in range(len(values)):
            vector[at] = design[term, at] if values[at] == values[at] else 0.0
        before = _dot(vector, vector)
        for earlier in range(2 * term):  # Twice, or rounding leaves some of each behind.
            _remove(vector, basis[earlier % term])
        after = _dot(vector, vector)
        lengths[term] = np.sqrt(after) if after > ALIASED**2 * before else 0.0
        for at in range(len(values)):
            vector[at] = vector[at] / lengths[term] if lengths[term] else 0.0


@kernel
def fit_features(features: Array, design: Array, tested: int, centre: bool, out: Array) -> None:
    """Fit each row of `features` to the rows of `design`, of which the last `tested` are tested.

    With `centre` the design must have an intercept that is not tested.
    """
    terms, samples = design.shape
    basis, lengths, residual = np.empty((terms, samples)), np.empty(terms), np.empty(samples)
    stale = True
    for j in range(len(features)):
        values, n, shift, total = features[j], 0, 0.0, 0.0
        for at in range(samples):
            present = values[at] == values[at]
            shift = values[at] if centre and present and n == 0 else shift
            residual[at] = values[at] - shift if present else 0.0
            n, total = n + present, total + residual[at]
        if stale or n < samples:
            _orthonormalise(design, values, basis, lengths)
            stale = n < samples
        noise = _ROUNDING**2 * _dot(residual, residual)
        noise = noise if noise < np.inf else 0.0
        explained, along, rank, tested_rank = 0.0, 0.0, 0, 0
        for term in range(terms):
            along = _remove(residual, basis[term])
            along = 0.0 if along * along <= noise else along
            rank += lengths[term] > 0
            if term >= terms - tested:
                explained, tested_rank = (
                    explained + along * along,
                    tested_rank + (lengths[term] > 0),
                )
        left = _dot(residual, residual)
        out[N, j], out[AVERAGE, j] = n, shift + total / n
        out[EFFECT, j], out[LEVERAGE, j] = along / lengths[-1], 1 / lengths[-1] ** 2
        out[EXPLAINED, j], out[EXPLAINED_DF, j] = explained, tested_rank
        out[RESIDUAL, j], out[RESIDUAL_DF, j] = 0.0 if left <= noise else left, n - rank
