"""The trimmed mean of M-values of one sample against another (Robinson and Oshlack 2010).

`counts` and `reference` have a value for each gene, and `totals` are their two sums.
"""

import math

import numpy as np

from fastfs_kernels.jit import Array, lean_kernel


@lean_kernel
def rough_keys(counts: Array, reference: Array, keys: Array) -> None:
    """Fill two rows that sort as M and A do, but for rounding. A gene that one lacks gets inf."""
    for gene in range(len(counts)):
        shared = (counts[gene] > 0) & (reference[gene] > 0)
        keys[0, gene] = min(counts[gene] / reference[gene], 1e38) if shared else np.inf
        keys[1, gene] = min(counts[gene] * reference[gene], 1e38) if shared else np.inf


@lean_kernel
def exact_keys(counts: Array, reference: Array, totals: Array, genes: Array, keys: Array) -> None:
    """M and A of some genes. Rounding decides which tie, so these are the paper's very formulas."""
    for at in range(len(genes)):
        gene = genes[at]
        own, other = counts[gene] / totals[0], reference[gene] / totals[1]
        keys[0, at], keys[1, at] = math.log2(own / other), (math.log2(own) + math.log2(other)) / 2


@lean_kernel
def ratios_and_weights(
    counts: Array, reference: Array, totals: Array, genes: Array, found: Array
) -> None:
    """The ratio of the shares of some genes, and the precision of its logarithm."""
    depths = 1 / totals[0] + 1 / totals[1]
    for at in range(len(genes)):
        gene = genes[at]
        own, other = counts[gene], reference[gene]
        found[0, at] = own * totals[1] / (other * totals[0])
        found[1, at] = own * other / (own + other - own * other * depths)
