"""Least squares in which every value has a weight of its own, many features side by side."""

import numpy as np

from fastfs_kernels.jit import Array, helper, kernel


@helper
def _add(into: Array, factor: float, values: Array) -> None:
    for at in range(len(into)):
        into[at] += factor * values[at]


@helper
def _subtract_product(into: Array, first: Array, second: Array) -> None:
    for at in range(len(into)):
        into[at] -= first[at] * second[at]


@kernel
def weighted_cholesky(basis: Array, values: Array, weights: Array, factor: Array) -> None:
    """For each feature, the lower Cholesky factor of [basis, values]' W [basis, values].

    `basis` is samples × terms, and should be orthonormal. `values` and `weights` are samples ×
    features. `factor` is `[row, column, feature]`, and starts at zero. Its last diagonal entry is
    left squared, and is the residual sum of squares.
    """
    (samples, terms), features = basis.shape, values.shape[1]
    weighted = np.empty(features)
    for sample in range(samples):
        weight, value, squares = weights[sample], values[sample], factor[terms, terms]
        for at in range(features):
            weighted[at] = weight[at] * value[at]
            squares[at] += weighted[at] * value[at]
        for row in range(terms):
            _add(factor[terms, row], basis[sample, row], weighted)
            for column in range(row + 1):
                _add(factor[row, column], basis[sample, row] * basis[sample, column], weight)
    for column in range(terms):
        pivot = factor[column, column]
        for at in range(features):
            pivot[at] = np.sqrt(pivot[at])
        for row in range(column + 1, terms + 1):
            entry = factor[row, column]
            for at in range(features):
                entry[at] /= pivot[at]
            for later in range(column + 1, row + 1):
                _subtract_product(factor[row, later], entry, factor[later, column])
