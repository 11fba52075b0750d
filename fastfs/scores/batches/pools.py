"""Pooling ranks, presence and means over batches, into parts that scores can read."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.blocks import frozen
from fastfs.scores.batches.tails import presence_log_p, rank_log_p
from fastfs.stats.tails import Tail
from fastfs.summaries.amounts import AmountTable
from fastfs.summaries.moments import MomentTable
from fastfs.summaries.order import Order, OrderTable
from fastfs.summaries.presence import Presence, PresenceTable
from fastfs_kernels.moments import batches as kernels
from fastfs_kernels.moments import tables
from fastfs_kernels.moments.batches import COUNT, TOTAL, VARIANCE, WEIGHT, WEIGHTED

#: A class adds nothing to a joint test if the others leave this share of its variance.
_ALIASED = 1e-9
_NONE = np.empty(0)


@dataclass(frozen=True)
class PooledTest:
    n: Array
    #: The difference in the share of non-zero values, or twice the AUC less one.
    effect: Array
    #: The root of chi-squared, signed if there are two groups.
    z: Array
    df: Array
    #: At some places, the logarithm of the tail under shuffling. NaN where the textbook's holds.
    shuffled: Callable[[Array], Array]
    #: If it is the test of the worst batch: among how many.
    among: Array | None = None

    @property
    def test(self) -> "PooledTest":
        """Of pooled ranks, the test is the whole part."""
        return self


@dataclass
class PooledPresence(PresenceTable):
    """Its rates are averages over the batches, with the same weights for both groups."""

    found: Array
    test: PooledTest | None

    @property
    def doc_freq(self) -> Array:
        return self.found


class Means:
    """Each side's mean over the batches. Both sides weigh them alike, so no batch's level shows."""

    fields = kernels.MEAN_FIELDS

    def __init__(self, kind: Hashable, fewest: Array, n_features: int) -> None:
        """`kind` is the summary's key. `fewest` has, for each comparison, the samples that a batch
        needs on each side to count as the worst.
        """
        self.kind, self.fewest = kind, fewest
        self.sums = np.zeros((self.fields, len(fewest), n_features))
        self.covariances = np.zeros((0, 0, 0))

    @classmethod
    def feature_bytes(cls, comparisons: int) -> int:
        return 8 * cls.fields * comparisons

    def add(self, part: Any, comparisons: Array, features: slice) -> None:
        if isinstance(part, OrderTable):
            ranks = part["counts"], part["rank_sums"], part["rank_squares"]
            self._add(comparisons, features, *ranks)
        elif isinstance(part, MomentTable):
            counts = part.table[:, tables.COUNT]
            totals = counts * (part.table[:, tables.SHIFT] + part.table[:, tables.MEAN])
            self._add(comparisons, features, counts, totals)
        else:
            self._add(comparisons, features, part.counts, part.nonzero)

    def _add(
        self,
        comparisons: Array,
        features: slice,
        counts: Array,
        totals: Array,
        squares: Array = _NONE,
    ) -> None:
        width = features.stop - features.start
        counts, totals = (frozen(x, np.float64).reshape(2, -1, width) for x in (counts, totals))
        batch = counts, totals, frozen(squares).reshape(-1, width)
        kernels.add_batch(*batch, comparisons, features.start, self.sums, self.covariances)

    def of_features(self, run: slice) -> object:
        if self.kind is Order:
            return self.test(run)
        counts, means = self._means(run)
        if self.kind is Presence:
            found = self.sums[TOTAL : TOTAL + 2, :, run].sum(axis=0).astype(np.int64).ravel()
            return PooledPresence(counts, means * counts, found, self.test(run))
        table = np.zeros((2, tables.CLASS_FIELDS, counts.shape[1]))
        table[:, tables.COUNT], table[:, tables.MEAN] = counts, np.where(counts > 0, means, 0)
        return MomentTable(table)

    def test(self, run: slice) -> PooledTest | None:
        return None

    def _means(self, run: slice) -> tuple[Array, Array]:
        """Each side's count and mean."""
        sums = self.sums[:, :, run]
        means = sums[WEIGHTED : WEIGHTED + 2] / sums[WEIGHT]
        return sums[COUNT : COUNT + 2].reshape(2, -1), means.reshape(2, -1)


class Amounts(Means):
    """The shares that are not zero, and beside them the means on the linear scale."""

    def __init__(self, kind: Hashable, fewest: Array, n_features: int) -> None:
        super().__init__(kind, fewest, n_features)
        self.linear = Means(kind, fewest, n_features)

    @classmethod
    def feature_bytes(cls, comparisons: int) -> int:
        return 2 * super().feature_bytes(comparisons)

    def add(self, part: Any, comparisons: Array, features: slice) -> None:
        super().add(part, comparisons, features)
        self.linear._add(comparisons, features, part.counts, part.sums)

    def of_features(self, run: slice) -> AmountTable:
        counts, shares = self._means(run)
        return AmountTable(counts, shares * counts, self.linear._means(run)[1] * counts)


class Tests(Means):
    """Van Elteren's test of ranks, or the Cochran-Mantel-Haenszel test of presence."""

    fields = kernels.TEST_FIELDS

    def test(self, run: slice) -> PooledTest:
        sums = self.sums[:, :, run].reshape(self.fields, -1)
        excess, n = sums[WEIGHTED + 1] - sums[WEIGHTED], sums[COUNT] + sums[COUNT + 1]
        effect = excess / sums[WEIGHT]
        z = np.where(sums[VARIANCE] > 0, excess / np.sqrt(sums[VARIANCE]), 0 * effect)
        log_p = rank_log_p if self.kind is Order else presence_log_p
        return PooledTest(n, effect, z, np.ones(len(n)), lambda at: log_p(sums[:, at], z[at]))


class JointTests(Tests):
    """Their forms for many classes, from each class against the rest."""

    def __init__(self, kind: Hashable, fewest: Array, n_features: int) -> None:
        super().__init__(kind, fewest, n_features)
        self.covariances = np.zeros((len(fewest), len(fewest), n_features))

    @classmethod
    def feature_bytes(cls, comparisons: int) -> int:
        return 3 * super().feature_bytes(comparisons) + 24 * comparisons**2

    def of_features(self, run: slice) -> PooledTest | PooledPresence:
        if self.kind is Order:
            return self.test(run)
        counts, nonzero = self.sums[[COUNT + 1, TOTAL + 1], :, run]
        return PooledPresence(counts, nonzero, nonzero.sum(0).astype(np.int64), self.test(run))

    def test(self, run: slice) -> PooledTest:
        sums, lower = self.sums[:, :, run], self.covariances[:, :, run].copy()
        excess, variances = sums[WEIGHTED + 1] - sums[WEIGHTED], sums[VARIANCE]
        lower[np.diag_indices(len(lower))] = variances
        chi2, df = np.zeros((2, excess.shape[1]))
        for at in range(len(lower)):  # Gaussian elimination, of all features at once.
            counts = lower[at, at] > _ALIASED * variances[at]
            inverse, later = np.where(counts, 1 / lower[at, at], 0), slice(at + 1, None)
            chi2, df = chi2 + excess[at] ** 2 * inverse, df + counts
            slopes = lower[later, at] * inverse
            excess[later] -= slopes * excess[at]
            lower[later, later] -= slopes[:, None] * lower[later, at]
        n = sums[COUNT + 1].sum(axis=0)
        z, each = np.where(n > 0, np.sqrt(chi2), np.nan), super().test(run)
        shuffled = partial(_of_any_class, each, len(n))
        return PooledTest(n, np.full(len(n), np.nan), z, np.maximum(df, 1), shuffled)


def _of_any_class(each: PooledTest, n_features: int, features: Array) -> Array:
    """Bonferroni's bound, where a class that stands out has a tail that is not normal."""
    places = np.arange(0, len(each.z), n_features)[:, None] + features
    normal = Tail.of_t(each.z[places].ravel(), np.inf)
    tails, some = np.full(places.size, np.nan), normal.significant()
    tails[some] = each.shuffled(places.ravel()[some])
    logs = np.fmax(tails, normal.log10p() * np.log(10)).reshape(places.shape)
    bound = np.fmin.reduce(logs) + np.log(np.count_nonzero(logs == logs, axis=0))
    return np.where(np.isnan(tails).reshape(places.shape).all(0), np.nan, np.minimum(bound, 0))


class WorstTests(Tests):
    """The least effect and the greatest p-value of any batch: an intersection-union test.

    Where two batches disagree on the direction, there is no effect and p is 1.
    """

    #: What tests one batch.
    single = Tests

    def __init__(self, kind: Hashable, fewest: Array, n_features: int) -> None:
        super().__init__(kind, fewest, n_features)
        #: The effect, z, the tail under shuffling, and the number of batches.
        self.worst = np.full((4, len(fewest), n_features), np.nan)
        self.worst[-1] = 0

    @classmethod
    def feature_bytes(cls, comparisons: int) -> int:
        return 4 * super().feature_bytes(comparisons)

    def add(self, part: Any, comparisons: Array, features: slice) -> None:
        super().add(part, comparisons, features)
        alone = self.single(self.kind, self.fewest[comparisons], features.stop - features.start)
        every = slice(0, alone.sums.shape[2])
        alone.add(part, frozen(np.arange(len(comparisons))), every)
        test = alone.test(every)
        counts = np.ravel(alone.sums[COUNT : COUNT + 2].min(0) >= alone.fewest[:, None])
        effect, z, log_p, among = worst = self.worst[:, comparisons, features].reshape(4, -1)
        # A word that a batch lacks has no score there, and is not conserved.
        for least, own in zip((effect, z), np.nan_to_num([test.effect, test.z]), strict=True):
            weaker = np.copysign(np.fmin(np.abs(least), np.abs(own)), own)
            np.copyto(least, np.where(least * own <= 0, 0, weaker), where=counts)
        some = np.flatnonzero(counts & Tail.of_t(z, np.inf).significant())
        log_p[some] = np.fmax(log_p[some], test.shuffled(some))
        among += counts
        self.worst[:, comparisons, features] = worst.reshape(4, len(comparisons), -1)

    def test(self, run: slice) -> PooledTest:
        effect, z, log_p, among = self.worst[:, :, run].reshape(4, -1)
        return replace(super().test(run), effect=effect, z=z, shuffled=log_p.take, among=among)
