"""Scores under many arrangements at once. Their class sums are one matrix product."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastfs.data.blocks import to_dense
from fastfs.design.design import Design
from fastfs.design.target import Target
from fastfs.scores.linear import Pearson, StudentT, Welch
from fastfs.scores.statistic import Statistic
from fastfs.summaries.moments import Moments, MomentTable
from fastfs.summaries.order import Need, Order, OrderTable
from fastfs.summaries.presence import Presence, PresenceTable
from fastfs.types import Array, Block
from fastfs_kernels.moments import (
    CLASS_FIELDS,
    COUNT,
    CROSS,
    MEAN,
    SQUARES,
    TARGET_FIELDS,
    TARGET_SQUARES,
)
from fastfs_kernels.permutations import ROUNDING, two_group_strengths


def has_product_form(statistic: Statistic, design: Design) -> bool:
    """Whether the score follows from sums over classes, feature by feature."""
    if design.partners is not None:
        return isinstance(statistic, StudentT)
    if design.target.levels is not None:
        return isinstance(statistic, Pearson)
    summary = statistic.summary(design)
    summed = (
        isinstance(summary, Moments | Presence) or getattr(summary, "needs", None) == Need.RANKS
    )
    return summed and not statistic.pools_features


@dataclass(frozen=True)
class Products:
    statistic: Statistic
    #: The kind of summary that the statistic is made from.
    summary: type
    target: Target
    #: The dataset's samples that are observations; with pairs, those subtracted from them too.
    samples: Array
    partners: Array | None

    @classmethod
    def of(cls, statistic: Statistic, design: Design) -> Self:
        target, summary = design.target, type(statistic.summary(design))
        if design.partners is None:
            return cls(statistic, summary, target, np.flatnonzero(target.codes >= 0), None)
        return cls(statistic, summary, target, design.partners[0], design.partners[1])

    def prepare(self, block: Block, *_: slice) -> Array:
        """`[feature, observation]` of what is summed, with NaN for missing."""
        dense = to_dense(block)
        values = dense[self.samples].T
        if self.summary is Order:
            from scipy.stats import rankdata

            ranks: Array = 2 * rankdata(values, axis=1, nan_policy="omit") - 1
            ranks -= np.count_nonzero(values == values, axis=1, keepdims=True)
            return ranks
        if self.summary is Presence:
            return np.where(values == values, values != 0, np.nan)
        values = np.array(values, np.float64, order="C")
        with np.errstate(all="ignore"):
            if self.partners is not None:
                values -= dense[self.partners].T
            for _round in range(0 if self.partners is not None else 2):  # The first one rounds.
                present = np.count_nonzero(values == values, axis=1, keepdims=True)
                values -= np.nansum(values, axis=1, keepdims=True) / present
        return values

    def weights(self, arranged: Array) -> list[Array]:
        """For each class but the first, `[observation, arrangement]` of what to multiply by."""
        if self.partners is not None:
            return [arranged.T.astype(np.float64)]
        if self.target.levels is not None:
            values = self.target.levels[arranged.T]
            return [values - values.mean(axis=0)]
        labels = range(1, len(self.target.groups))
        return [np.equal(arranged.T, label).astype(np.float64) for label in labels]

    def strengths(self, values: Array, weights: list[Array]) -> Array:
        """`[feature, arrangement]`, from prepared values."""
        present = values == values
        complete = bool(present.all())
        values = values if complete else np.where(present, values, 0)
        with np.errstate(all="ignore"):
            if self.partners is not None:
                return _paired(values, present, weights[0])
            if complete and isinstance(self.statistic, StudentT | Welch):
                return self._two_groups(values, weights[0])
            build = _line if self.target.levels is not None else self._classes
            part = build(values, present.astype(np.float64), weights)
            strength = self.statistic.strength(self.statistic.columns(part))
        return strength.reshape(len(values), -1)

    def _two_groups(self, values: Array, marks: Array) -> Array:
        sums, squared, welch = values @ marks, values * values, isinstance(self.statistic, Welch)
        marked = int(marks[:, 0].sum())
        sizes = (len(marks) - marked, marked)
        two_group_strengths(sums, squared @ marks if welch else sums, squared.sum(1), sizes, welch)
        strengths: Array = sums
        return strengths

    def _classes(self, values: Array, present: Array, weights: list[Array]) -> Any:
        def by_class(summed: Array) -> Array:
            later = [summed @ marks for marks in weights]
            first = summed.sum(axis=1, keepdims=True) - sum(later)
            return np.stack([first, *later]).reshape(len(weights) + 1, -1)

        counts, sums = by_class(present), by_class(values)
        if self.summary is Presence:
            return PresenceTable(counts.astype(np.int32), sums.astype(np.int32))
        totals = np.square(values).sum(axis=1).repeat(weights[0].shape[1])
        if self.summary is Order:
            return OrderTable({"counts": counts, "rank_sums": sums, "rank_squares": totals})
        table = np.zeros((len(counts), CLASS_FIELDS, len(totals)))
        table[:, COUNT], table[:, MEAN] = counts, sums / np.maximum(counts, 1)
        table[:, SQUARES] = _cleaned(by_class(values * values) - sums * table[:, MEAN], totals)
        return MomentTable(table)


def _line(values: Array, present: Array, weights: list[Array]) -> MomentTable:
    target = weights[0]
    counts, squares = present.sum(axis=1, keepdims=True), present @ target**2
    table = np.zeros((1, TARGET_FIELDS, len(values), target.shape[1]))
    table[0, COUNT], table[0, SQUARES] = counts, np.square(values).sum(axis=1, keepdims=True)
    table[0, TARGET_SQUARES] = _cleaned(squares - (present @ target) ** 2 / counts, squares)
    table[0, CROSS] = values @ target
    return MomentTable(table.reshape(1, TARGET_FIELDS, -1))


def _paired(differences: Array, present: Array, signs: Array) -> Array:
    pairs = np.count_nonzero(present, axis=1, keepdims=True)
    totals = np.square(differences).sum(axis=1, keepdims=True)
    explained = np.square(differences @ signs) / pairs
    strengths: Array = np.sqrt(explained * (pairs - 1) / _cleaned(totals - explained, totals))
    return strengths


def _cleaned(squares: Array, totals: Array) -> Array:
    return np.where(squares > ROUNDING * totals, squares, 0)
