"""Calibrating the scores of ranks and presence, which their summaries are enough for.

Each function gives the logarithm of a p-value, or NaN where the textbook's holds.
"""

from abc import abstractmethod
from functools import cache, lru_cache
from math import comb
from typing import Any

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.blocks import frozen
from fastfs.design.design import Design
from fastfs.scores.statistic import Statistic
from fastfs.stats.tails import Tail

#: Up to this size of the smaller group, the rank-sum test is exact, as in SciPy.
EXACT_GROUP = 8
#: Up to so many samples, the t approximation makes discoveries out of Spearman's correlation.
_FEW_RANKS = 15
#: How far G's mean may lie above chi-squared's: in any case, and in standard deviations.
_HARMLESS, _MOST_INFLATION = 0.5, 0.1
#: A table is also thin with so few values in all, or with a heavy tie and so few in a cell.
_SMALL_TABLE, _THIN_CELL = 30, 5


class TableTest(Statistic):
    """A test whose summary gives its tail under shuffled labels."""

    def calibrate(self, columns: Columns, part: Any, design: Design) -> None:
        columns[f"_{self.name}_floor"] = floor = np.full(len(part.n), np.nan)
        if len(some := np.flatnonzero(self.tail(columns).significant())):
            floor[some] = self.shuffled(part, some, design)

    @abstractmethod
    def shuffled(self, part: Any, some: Array, design: Design) -> Array:
        """The logarithm of that tail for some features."""


def tied_share(n: Array, rank_squares: Array) -> Array:
    """The share of the values in the one tie that would leave the ranks this spread."""
    n = np.asarray(n, np.float64)
    root = np.cbrt(np.maximum(n**3 - n - 3 * rank_squares, 0))  # The tie term is t³ - t.
    return np.asarray(np.where(root > 1, root + 1 / (3 * root), 0) / n)


def presence_log_p(counts: Array, nonzero: Array) -> Array:
    """Both are `[class, feature]`."""
    share = nonzero.sum(axis=0) / counts.sum(axis=0)
    sums = (nonzero - counts * share) / np.sqrt(share * (1 - share))
    return _class_tails(1 - share, False, counts, sums)


def rank_log_p(counts: Array, rank_sums: Array, rank_squares: Array) -> Array:
    """The first two are `[class, feature]`."""
    from fastfs_kernels.models.saddlepoint import HEAVY_TIE

    n, found = counts.sum(axis=0), np.full(len(rank_squares), np.nan)
    ties = tied_share(n, rank_squares)
    if len(some := np.flatnonzero(ties >= HEAVY_TIE)):
        sums = rank_sums[:, some] / np.sqrt(rank_squares[some] / n[some])
        found[some] = _class_tails(ties[some], True, counts[:, some], sums)
    return found


def _class_tails(ties: Array, ranked: bool, counts: Array, sums: Array) -> Array:
    from fastfs_kernels.models.shuffles import class_tails

    found, order = np.empty(len(ties)), np.argsort(counts.sum(axis=1), kind="stable")
    n, sizes, sums = (
        frozen(x, np.float64) for x in (counts.sum(0), counts[order].T, sums[order].T)
    )
    class_tails(frozen(ties), ranked, n, sizes, sums, found)
    return found


def rank_correlation_log_p(n: Array, r: Array, rank_squares: Array, totals: Array) -> Array:
    """`totals` counts the samples that have each value of the target."""
    from fastfs_kernels.models.saddlepoint import HEAVY_TIE

    ties, target_tie = tied_share(n, rank_squares), totals.max() / totals.sum()
    doubtful = (n <= _FEW_RANKS) | (np.minimum(ties, target_tie) >= HEAVY_TIE)
    found, tails = np.full(len(n), np.nan), np.empty(np.count_nonzero(doubtful))
    if len(tails):
        from fastfs_kernels.models.shuffles import rank_correlation_tails

        ties, n, r = (frozen(each[doubtful], np.float64) for each in (ties, n, r))
        rank_correlation_tails(ties, target_tie, n, r, tails)
        found[doubtful] = tails
    return found


def exact_z(z: Array, counts: Array, rank_squares: Array) -> Array:
    """The rank-sum test's z, or with a small group the z that has its exact p-value.

    With ties, that is the p-value of as extreme a z without them, and it is never made smaller.
    """
    from scipy.special import ndtri

    smaller, n = counts.min(axis=0).astype(np.int64), counts.sum(axis=0, dtype=np.int64)
    z = np.abs(z)
    keys = np.where((smaller <= EXACT_GROUP) & (z > 0), n * 16 + smaller, 0)
    order = np.flatnonzero(keys)
    order = order[np.argsort(keys[order])]
    for some in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else ():
        own, other = int(smaller[some[0]]), int(n[some[0]] - smaller[some[0]])
        u = own * other / 2 - z[some] * np.sqrt(own * other * (own + other + 1) / 12)
        below = _mann_whitney(own, other)[np.ceil(np.maximum(u - 1e-6, 0)).astype(np.intp)]
        exact = -ndtri(np.minimum(below, 0.5))
        tied = tied_share(n[some], rank_squares[some]) > 0
        z[some] = np.where(tied, np.minimum(exact, z[some]), exact)
    return np.asarray(z)


@lru_cache(maxsize=4)
def _mann_whitney(own: int, other: int) -> Array:
    """P(U ≤ u) up to the middle. The counts are the coefficients of a Gaussian binomial."""
    ways = np.zeros(own * other // 2 + 2)
    ways[0] = 1
    for size in range(1, own + 1):
        ways[other + size :] -= ways[: -other - size].copy()
        for start in range(size):
            np.cumsum(ways[start::size], out=ways[start::size])
    return np.asarray(ways.cumsum() / float(comb(own + other, own)))


def information_log_p(g: Array, df: Array, classes: Array, ties: Array) -> Array:
    """The G-test of a thin table, whose true mean stands for its degrees of freedom.

    `classes` is `[class, feature]`. Beside its tie, a feature's bins are taken as equal. The tail
    is doubled, since a thin table has few outcomes, and one's own counts in full.
    """
    # Features with the same ties and gaps have one null distribution. Logarithms of unlike
    # numbers blend those into one key, which sorts far quicker than records do.
    blend = np.log(np.arange(len(classes) + 1) + np.pi)
    kinds = ties + blend[0] * df + np.einsum("c,cf->f", blend[1:], classes)
    _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
    mean, one_shuffle = _thin_tables(df[first], classes[:, first], ties[first])[:, kind]
    found = np.full(len(g), np.nan)
    thin = mean == mean
    found[thin] = Tail.of_chi2(g[thin], mean[thin]).log10p() * np.log(10)
    return np.asarray(np.minimum(np.maximum(found, one_shuffle) + np.log(2), 0))


def _thin_tables(df: Array, classes: Array, ties: Array) -> Array:
    """G's mean, or NaN where a table is not thin, and the logarithm of one shuffle's chance."""
    from scipy.special import gammaln

    from fastfs_kernels.models.saddlepoint import HEAVY_TIE

    n, bins = classes.sum(axis=0), df / (np.count_nonzero(classes, axis=0) - 1) + 1
    first = np.maximum(ties, 1 / bins)
    others = (1 - first) / (bins - 1)
    by_class, in_all = (
        _mean_deviance(sizes * first) + (bins - 1) * _mean_deviance(sizes * others)
        - _mean_deviance(sizes)
        for sizes in (classes, n)
    )  # fmt: skip
    mean = np.maximum(by_class.sum(axis=0) - in_all, df)
    fewest = others * np.where(classes > 0, classes, np.inf).min(axis=0)
    thin = (n <= _SMALL_TABLE) | (
        mean - df > np.maximum(_HARMLESS, _MOST_INFLATION * np.sqrt(2 * df))
    )
    thin |= (ties >= HEAVY_TIE) & (fewest < _THIN_CELL)
    one_shuffle = gammaln(classes + 1).sum(axis=0) - gammaln(n + 1)
    return np.array([np.where(thin, mean, np.nan), one_shuffle])


def _mean_deviance(expected: Array) -> Array:
    """What a cell adds to G on average: the mean of 2 X ln(X / λ) for a Poisson count."""
    means, deviances = _deviance_table()
    within = np.interp(expected, means, deviances)
    return np.where(expected > means[-1], 1 + 1 / (6 * np.maximum(expected, 1)), within)


@cache
def _deviance_table() -> tuple[Array, Array]:
    means, counts = np.geomspace(1e-4, 50, 200), np.arange(1.0, 150)[:, None]
    chances = np.exp(np.log(means / counts).cumsum(axis=0) - means)
    deviances = (2 * chances * counts * np.log(counts / means)).sum(axis=0)
    return np.append(0, means), np.append(0, deviances)
