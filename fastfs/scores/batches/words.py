"""Pooling words over batches: Mantel and Haenszel's rates, and a test from the documents."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.scores.batches import pools
from fastfs.scores.batches.tails import presence_log_p
from fastfs.scores.words import log_likelihood
from fastfs_kernels.moments.batches import BALANCE, COUNT, SPREAD, TOTAL, VARIANCE, WEIGHT, WEIGHTED

#: COUNT has each side's documents, and WORDS their words. Times the label's variance, the word's
#: counts add up to USES and weigh BALANCE, and their squares add up to SPREAD.
USES, WORDS = SPREAD + 1, SPREAD + 2


@dataclass(frozen=True)
class PooledWords:
    """The table of one batch that has the pooled rates, and tells as much as all the batches."""

    counts: Array
    words: Array
    #: The counts as they were.
    found: Array
    #: Its effect is the signed G², and its z is the documents'.
    test: pools.PooledTest

    @property
    def n(self) -> Array:
        return self.test.n

    @property
    def effect(self) -> Array:
        return self.test.effect


class Rates(pools.Tests):
    fields = WORDS + 2

    def add(self, part: Any, comparisons: Array, features: slice) -> None:
        counts, words, documents = part.counts, part.words, part.summary.groups[0, :, :, None]
        own, shares = np.zeros((self.fields, *counts.shape[1:])), words / words.sum(axis=0)
        own[COUNT : COUNT + 2], own[TOTAL : TOTAL + 2], own[WORDS:] = documents, counts, words
        own[WEIGHT], own[WEIGHTED : WEIGHTED + 2] = words[0] * shares[1], counts * shares[::-1]
        unbounded = np.full(counts.shape[1:], np.inf)
        own[VARIANCE] = np.nan_to_num(part.among_documents(unbounded, np.inf)[1])
        balance = documents.prod(axis=0) / documents.sum(axis=0) ** 2
        own[USES], own[SPREAD] = (balance * part.summed(n).sum(axis=0) for n in (1, 2))
        own[BALANCE] = balance * own[USES]
        self.sums[:, comparisons, features] += np.where(words.all(axis=0), own, 0)

    def of_features(self, run: slice) -> PooledWords:
        found = self.sums[TOTAL : TOTAL + 2, :, run].reshape(2, -1)
        return PooledWords(*self._table(run), found, self.test(run))

    def _table(self, run: slice) -> tuple[Array, Array]:
        sums = self.sums[:, :, run].reshape(self.fields, -1)
        odds = np.nan_to_num(sums[WORDS:].sum(axis=0) / sums[WORDS:][::-1])
        return sums[WEIGHTED : WEIGHTED + 2] * odds, sums[WEIGHT] * odds

    def test(self, run: slice) -> pools.PooledTest:
        sums = self.sums[:, :, run].reshape(self.fields, -1)
        excess, n = sums[WEIGHTED + 1] - sums[WEIGHTED], sums[COUNT] + sums[COUNT + 1]
        g2 = log_likelihood(*self._table(run))
        z = np.copysign(np.sqrt(np.minimum(g2, excess**2 / sums[VARIANCE])), excess)
        z[sums[COUNT : COUNT + 2].min(axis=0) < 2] = np.nan

        def shuffled(at: Array) -> Array:
            """That of mere presence, in the effective number of documents (Kish)."""
            table, uses = sums[:, at], sums[USES, at]
            balance, variance = table[BALANCE] / uses, uses**2 / table[SPREAD]
            spread = np.minimum(variance / (balance * n[at]), 0.25)
            table[[VARIANCE, BALANCE, SPREAD]] = variance, variance * balance, variance * spread
            return presence_log_p(table, z[at])

        return pools.PooledTest(n, np.copysign(g2, excess), z, np.ones(len(n)), shuffled)


class WorstRates(pools.WorstTests, Rates):
    single = Rates
