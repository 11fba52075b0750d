"""Least squares of log counts, with a weight for each value, many genes side by side.

`logs` and their unweighted fit, `fitted`, are samples × genes.
"""

import numpy as np

from fastfs_kernels.jit import Array, helper, kernel, lean_kernel
from fastfs_kernels.logarithm import log2

_BUCKETS = 4096


@lean_kernel
def log_counts(counts: Array, rows: Array, offsets: Array, logs: Array) -> None:
    """Fill `logs` from some rows of `counts`."""
    for sample in range(len(rows)):
        own, into, offset = counts[rows[sample]], logs[sample], offsets[sample]
        for gene in range(len(into)):
            into[gene] = log2(np.float64(own[gene]) + 0.5) - offset


@kernel
def sums_and_residual_squares(logs: Array, fitted: Array, classes: Array, count: int) -> Array:
    """`[sum or residual sum of squares, class, gene]`, for `count` classes."""
    found = np.zeros((2, count, logs.shape[1]))
    for sample in range(len(logs)):
        sums, squares = found[0, classes[sample]], found[1, classes[sample]]
        values, expected = logs[sample], fitted[sample]
        for gene in range(len(values)):
            residual = values[gene] - expected[gene]
            sums[gene] += values[gene]
            squares[gene] += residual * residual
    return found


@helper
def _add(into: Array, factor: float, values: Array) -> None:
    for at in range(len(into)):
        into[at] += factor * values[at]


@kernel
def add_level_means(logs: Array, bounds: Array, fitted: Array) -> Array:
    """Add to `fitted` the mean of the samples between each two `bounds`, and return the means."""
    means = np.zeros((len(bounds) - 1, logs.shape[1]))
    for level in range(len(means)):
        start, stop, mean = bounds[level], bounds[level + 1], means[level]
        for sample in range(start, stop):
            _add(mean, 1.0, logs[sample])
        for gene in range(len(mean)):
            mean[gene] /= stop - start
        for sample in range(start, stop):
            _add(fitted[sample], 1.0, mean)
    return means


@helper
def _add_product(into: Array, sign: float, first: Array, second: Array) -> None:
    for at in range(len(into)):
        into[at] += sign * first[at] * second[at]


@helper
def _divide(into: Array, by: Array) -> None:
    for at in range(len(into)):
        into[at] /= by[at]


@kernel
def weights_by_trend(knots: Array, levels: Array, offsets: Array, fitted: Array) -> Array:
    """`np.interp(fitted + offsets[:, None], knots, levels) ** -4`, without a search for each."""
    low, high, last = knots[0], knots[-1], len(knots) - 1
    per_unit = _BUCKETS / (high - low) if last else 0.0
    slopes, pieces = np.zeros(last + 1), np.zeros(_BUCKETS + 2, np.uint32)
    for knot in range(last):
        slopes[knot] = (levels[knot + 1] - levels[knot]) / (knots[knot + 1] - knots[knot])
        for bucket in range(
            int((knots[knot] - low) * per_unit) + 1, int((knots[knot + 1] - low) * per_unit) + 1
        ):
            pieces[bucket] = knot
    weights, buckets = np.empty(fitted.shape), np.empty(fitted.shape[1], np.uint32)
    for sample in range(len(fitted)):
        row, expected, offset = weights[sample], fitted[sample], offsets[sample]
        for gene in range(len(row)):  # Apart from the look-ups, these loops vectorise.
            row[gene] = min(max(expected[gene] + offset, low), high)
            buckets[gene] = np.int32((row[gene] - low) * per_unit)
        for gene in range(len(row)):
            place, piece = row[gene], pieces[buckets[gene]]
            while piece < last and knots[np.uint32(piece + 1)] < place:
                piece = np.uint32(piece + 1)
            row[gene] = levels[piece] + slopes[piece] * (place - knots[piece])
        for gene in range(len(row)):
            square = row[gene] * row[gene]
            row[gene] = 1 / (square * square)
    return weights


@helper
def _cholesky(factor: Array) -> None:
    """Factorise `[row, column, gene]` in place, from below. The last pivot is left squared."""
    for column in range(len(factor) - 1):
        pivot = factor[column, column]
        for gene in range(len(pivot)):
            pivot[gene] = np.sqrt(pivot[gene])
        for row in range(column + 1, len(factor)):
            entry = factor[row, column]
            _divide(entry, pivot)
            for later in range(column + 1, row + 1):
                _add_product(factor[row, later], -1.0, entry, factor[later, column])


@kernel
def weighted_factor(
    basis: Array, bounds: Array, logs: Array, fitted: Array, weights: Array, means: Array
) -> Array:
    """Fit the residuals of the unweighted fit again, with weights.

    `basis` is samples × terms. The result, `[row, column, gene]`, is the lower Cholesky factor of
    the weighted products of the terms and then the residuals. Its last pivot is left squared: the
    residual sum of squares.

    The samples between two `bounds` are a level, whose weighted means are taken out. Those, and
    then its total weight, go to `means[level]`, which may have room for only one level, or for none
    if the model has no intercept.
    """
    terms, genes = basis.shape[1], logs.shape[1]
    factor, sums = np.zeros((terms + 1, terms + 1, genes)), np.empty((terms + 2, genes))
    weighted, squares, total = np.empty(genes), factor[terms, terms], sums[terms + 1]
    for level in range(len(bounds) - 1):
        sums[:] = 0.0
        for sample in range(bounds[level], bounds[level + 1]):
            weight, values, expected = weights[sample], logs[sample], fitted[sample]
            for gene in range(genes):
                residual = values[gene] - expected[gene]
                weighted[gene] = weight[gene] * residual
                squares[gene] += weighted[gene] * residual
            _add(total, 1.0, weight)
            _add(sums[terms], 1.0, weighted)
            for row in range(terms):
                _add(sums[row], basis[sample, row], weight)
                _add(factor[terms, row], basis[sample, row], weighted)
                for column in range(row + 1):
                    _add(factor[row, column], basis[sample, row] * basis[sample, column], weight)
        if len(means):
            own = means[level % len(means)]
            for row in range(terms + 2):
                mean, summed = own[row], sums[row]
                for gene in range(genes):
                    mean[gene] = summed[gene]
                if row <= terms:
                    _divide(mean, total)
                    for column in range(row + 1):
                        _add_product(factor[row, column], -1.0, mean, sums[column])
    _cholesky(factor)
    return factor
