"""The trimmed mean of M-values of one sample against another (Robinson and Oshlack 2010)."""

import math

import numpy as np

from fastfs_kernels.jit import Array, kernel

#: The rows of `genes`: the log ratio, the mean logarithm, and the log ratio's variance.
M, A, VARIANCE = range(3)


@kernel
def describe_reference(counts: Array, total: float) -> Array:
    """Three rows: each gene's share of the total, its log2, and that logarithm's variance."""
    reference = np.zeros((3, len(counts)))
    for gene in range(len(counts)):
        if counts[gene] > 0:
            share = counts[gene] / total
            reference[0, gene], reference[1, gene] = share, math.log2(share)
            reference[2, gene] = (1 - share) / counts[gene]
    return reference


@kernel
def compare_samples(counts: Array, total: float, reference: Array, genes: Array) -> int:
    """Fill `genes` with those that both samples have, and return their number."""
    found = 0
    for gene in range(len(counts)):
        if counts[gene] > 0 and reference[0, gene] > 0:
            # Rounding decides which genes tie at a cut, so these are the paper's very formulas.
            share = counts[gene] / total
            genes[M, found] = math.log2(share / reference[0, gene])
            genes[A, found] = (math.log2(share) + reference[1, gene]) / 2
            genes[VARIANCE, found] = (1 - share) / counts[gene] + reference[2, gene]
            found += 1
    return found


@kernel
def trimmed_mean(genes: Array, found: int, bounds: Array) -> float:
    """The precision-weighted mean of M, over the genes whose M and A lie within `bounds`."""
    total = weights = 0.0
    for gene in range(found):
        m, a = genes[M, gene], genes[A, gene]
        kept = (bounds[M, 0] <= m) & (m <= bounds[M, 1]) & (bounds[A, 0] <= a) & (a <= bounds[A, 1])
        weight = kept / genes[VARIANCE, gene]
        total, weights = total + weight * m, weights + weight
    return total / weights if weights > 0 and total == total else 0.0
