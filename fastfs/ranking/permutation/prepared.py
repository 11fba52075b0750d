"""The values that a permutation test sums, `[feature, observation]`, dense or sparse."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse, to_dense
from fastfs.data.entries import per_entry, values_of, with_values


@dataclass(frozen=True)
class FeatureValues:
    """NaN is missing. Where `stored` is CSR, feature i's implicit entries are `fill_value[i]`."""

    stored: Block
    fill_value: Array

    @classmethod
    def of(cls, values: Block) -> Self:
        if is_sparse(values):
            stored = sparse.csr_array(values, dtype=np.float64, copy=True)
            stored.eliminate_zeros()
        else:
            stored = np.array(values, np.float64, order="C")
        return cls(stored, np.zeros(values.shape[0]))

    def __len__(self) -> int:
        return len(self.fill_value)

    def __getitem__(self, features: slice) -> Self:
        return type(self)(self.stored[features], self.fill_value[features])

    @property
    def entries(self) -> Array:
        return values_of(self.stored)

    def mapped(self, function: Callable[[Array], Array]) -> Self:
        return self._holding(function(self.entries), function(self.fill_value))

    @cached_property
    def totals(self) -> Array:
        """Each feature's sum, as a column."""
        sums = np.asarray(self.stored.sum(axis=1)) + self.fill_value * self._implicit_count
        return np.asarray(sums[:, None])

    @cached_property
    def squared(self) -> Self:
        return self.mapped(np.square)

    @cached_property
    def gaps(self) -> tuple[Self, Self] | None:
        """If any value is missing: the values with 0 for it, and 1 for each that is present."""
        if not np.isnan(self.entries).any():
            return None
        return self.mapped(_zero_for_missing), self.mapped(lambda each: (each == each) * 1.0)

    def times(self, weights: Block, weight_sums: Array) -> Array:
        """The product with `[observation, column]`, whose columns have these sums."""
        if not is_sparse(self.stored):
            return np.ascontiguousarray(self.stored @ weights)
        excess = self._holding(self.entries - self._spread(self.fill_value), self.fill_value).stored
        return np.asarray(to_dense(excess @ weights) + np.outer(self.fill_value, weight_sums))

    def centred(self) -> Self:
        counts = self.mapped(lambda values: (values == values) * 1.0).totals[:, 0]
        for _ in range(2):  # The first mean is rounded.
            means = self.mapped(_zero_for_missing).totals[:, 0] / counts
            fill_value = np.where(self._implicit_count > 0, self.fill_value - means, 0)
            self = self._holding(self.entries - self._spread(means), fill_value)
        return self

    def ranked(self) -> Self:
        """Twice each value's rank, less the mean of those."""
        if not is_sparse(self.stored):
            from scipy.stats import rankdata

            ranks = 2 * rankdata(self.stored, axis=1, nan_policy="omit") - 1
            return self._holding(
                ranks - (ranks == ranks).sum(axis=1, keepdims=True), self.fill_value
            )
        values, zeros = self.entries, self._implicit_count
        features = self._spread(np.arange(len(self)))
        keys = features * (len(values) + 1) + np.unique(values, return_inverse=True)[1]
        ordered, starts = np.sort(keys), self._spread(self.stored.indptr[:-1].astype(np.int64))
        doubled = ordered.searchsorted(keys) + ordered.searchsorted(keys, "right") - 2 * starts
        counts = zeros + np.bincount(features, values == values, len(self))
        ranks = doubled + 2 * zeros[features] * (values > 0) - counts[features]
        fill_value = 2 * np.bincount(features, values < 0, len(self)) + zeros - counts
        return self._holding(np.where(values == values, ranks, np.nan), fill_value)

    @property
    def _implicit_count(self) -> Array:
        if not is_sparse(self.stored):
            return np.zeros(len(self))
        return np.asarray(self.stored.shape[1] - np.diff(self.stored.indptr))

    def _spread(self, by_feature: Array) -> Array:
        return per_entry(by_feature, self.stored, 0)

    def _holding(self, entries: Array, fill_value: Array) -> Self:
        return type(self)(with_values(self.stored, entries), fill_value)


def _zero_for_missing(values: Array) -> Array:
    return np.where(values == values, values, 0)
