"""The tail of a pooled test when labels are shuffled within batches.

The batches are stood in for by one table, whose statistic has the same variance, and whose label
and feature are as lopsided as theirs are on average. Batches count by their share of the variance,
so a gene is rare if it is rare where the class is. Skews of opposite signs add up and do not
cancel, which errs on the safe side. One batch stands for itself.
"""

import numpy as np

from fastfs._utils.types import Array
from fastfs.scores.calibration import tables
from fastfs.stats.tails import Tail
from fastfs_kernels.moments.batches import BALANCE, SPREAD, VARIANCE

#: With more samples, the normal tail of untied ranks is no smaller than the exact one.
_FEW_RANKS = 30


def rank_log_p(sums: Array, z: Array) -> Array:
    """`sums` is `[field, test]`."""
    balance, spread = sums[[BALANCE, SPREAD]] / sums[VARIANCE]
    size = 3 * sums[VARIANCE] / (balance * spread)  # n² / (n + 1)
    n = (size + np.sqrt(size * (size + 4))) / 2
    counts, squares = n * _shares(balance), spread * (n**3 - n) / 3
    excess = np.abs(z) * np.sqrt(squares * balance * n / (n - 1))
    found = tables.rank_log_p(counts, np.array([-excess, excess]), squares)
    if (few := n <= _FEW_RANKS).any():
        whole = np.maximum(np.rint(counts[:, few]), 1)
        tied = np.zeros(whole.shape[1])  # So that no p-value falls.
        exact = Tail.of_t(tables.exact_z(z[few], whole, tied), np.inf)
        found[few] = np.fmax(found[few], exact.log10p() * np.log(10))
    return found


def presence_log_p(sums: Array, z: Array) -> Array:
    """The table's smaller margin, and the count in its corner, must be whole numbers."""
    balance, spread = sums[[BALANCE, SPREAD]] / sums[VARIANCE]
    size = np.maximum(sums[VARIANCE] / (balance * spread), 4)  # n² / (n - 1)
    n = (size + np.sqrt(size * (size - 4))) / 2
    margin = np.ceil(n * _shares(np.minimum(balance, spread))[1] - 1e-6)
    n = np.maximum(n, 2 * margin)
    shares = _shares(sums[VARIANCE] * (n - 1) / (margin * (n - margin)))
    excess = z * np.sqrt(sums[VARIANCE])
    corner = np.minimum(np.rint(margin * shares[1] + np.abs(excess)), margin)
    return tables.presence_log_p(n * shares, np.array([margin - corner, corner]))


def _shares(variance: Array) -> Array:
    """The larger and the smaller share of two, whose product is this."""
    half = np.sqrt(np.maximum(0.25 - variance, 0))
    return np.array([0.5 + half, 0.5 - half])
