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
def sums_and_residual_squares(logs: Array, fitted: Array) -> Array:
    """Two rows: each gene's sum, and its residual sum of squares."""
    found = np.zeros((2, logs.shape[1]))
    sums, squares = found[0], found[1]
    for sample in range(len(logs)):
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
def weighted_fits(basis: Array, back: Array, logs: Array, fitted: Array, weights: Array) -> Array:
    """Fit the residuals of the unweighted fit again, with weights.

    `basis` is samples × terms, and orthonormal. The upper triangle `back` takes the coefficients
    of its last terms to the tested ones. The result's rows are each gene's sum of `logs`, its
    residual sum of squares, each tested coefficient's correction, and their unscaled variances.
    """
    (samples, terms), genes, tested = basis.shape, logs.shape[1], len(back)
    found, factor = np.zeros((2 + 2 * tested, genes)), np.zeros((terms + 1, terms + 1, genes))
    weighted, squares = np.empty(genes), factor[terms, terms]
    for sample in range(samples):
        weight, values, expected = weights[sample], logs[sample], fitted[sample]
        _add(found[0], 1.0, values)
        for gene in range(genes):
            residual = values[gene] - expected[gene]
            weighted[gene] = weight[gene] * residual
            squares[gene] += weighted[gene] * residual
        for row in range(terms):
            _add(factor[terms, row], basis[sample, row], weighted)
            for column in range(row + 1):
                _add(factor[row, column], basis[sample, row] * basis[sample, column], weight)
    _cholesky(factor)
    _add(found[1], 1.0, squares)

    # Each row of `back`, solved by the factor, is a row of a square root of the covariance.
    first, root = terms - tested, np.empty((tested, genes))
    for row in range(tested):
        for column in range(row, tested):
            entry, line = root[column], factor[first + column]
            for gene in range(genes):
                entry[gene] = back[row, column]
            for earlier in range(row, column):
                _add_product(entry, -1.0, root[earlier], line[first + earlier])
            _divide(entry, line[first + column])
            _add_product(found[2 + row], 1.0, entry, factor[terms, first + column])
            _add_product(found[2 + tested + row], 1.0, entry, entry)
    return found
