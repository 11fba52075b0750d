"""Scores for a batch of permutations. Their class sums are one matrix product."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Block
from fastfs.data.entries import values_of, with_values
from fastfs.design.design import Design
from fastfs.design.target import Target
from fastfs.engine.layout import exact_floats
from fastfs.ranking.permutation.prepared import FeatureValues
from fastfs.scores.linear import Pearson, StudentT, Welch
from fastfs.scores.statistic import Statistic
from fastfs.summaries.moments import Moments, MomentTable
from fastfs.summaries.order import Need, Order, OrderTable
from fastfs.summaries.presence import Presence, PresenceTable
from fastfs_kernels.models.permutations import ROUNDING, two_group_strengths
from fastfs_kernels.moments.tables import (
    CLASS_FIELDS,
    COUNT,
    CROSS,
    MEAN,
    SQUARES,
    TARGET_FIELDS,
    TARGET_SQUARES,
)

#: With more classes, their indicators are sparse, and a product costs the same for any number.
MOST_DENSE_CLASSES = 8


class LabelColumns(NamedTuple):
    """`[observation, column]` of what to multiply by, and the sums of its columns."""

    matrix: Block
    sums: Array

    @classmethod
    def of(cls, matrix: Block) -> Self:
        return cls(matrix, matrix.sum(axis=0))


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
class ProductScorer:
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

    def prepare(self, block: Block, *_: slice) -> FeatureValues:
        """The values whose class sums give the score.

        They are paired differences, ranks, 0/1 presence, or centred values.
        """
        values = block[self.samples].T
        with np.errstate(all="ignore"):
            if self.partners is not None:
                return FeatureValues.of(values.astype(np.float64) - block[self.partners].T)
            if self.summary is Order:
                return FeatureValues.of(_exact_in_floats(values)).ranked()
            if self.summary is Presence:
                return FeatureValues.of(values).mapped(lambda each: np.abs(np.sign(each)))
            return FeatureValues.of(values).centred()

    def label_columns(self, permuted: Array) -> LabelColumns:
        """A column for each permutation; with classes, that for each class but the first."""
        codes, (count, n_samples) = permuted.T, permuted.shape
        if self.partners is not None:
            return LabelColumns.of(np.ascontiguousarray(codes, np.float64))
        if self.target.levels is not None:
            values = self.target.levels[codes]
            return LabelColumns.of(values - values.mean(axis=0))
        classes = len(self.target.groups)
        if classes <= MOST_DENSE_CLASSES:
            marks = codes[:, None] == np.arange(1, classes, dtype=codes.dtype)[:, None]
            return LabelColumns.of(marks.astype(np.float64, order="C").reshape(n_samples, -1))
        places = (codes.astype(np.int32) - 1) * count + np.arange(count, dtype=np.int32)
        columns = places[codes > 0]
        offsets = np.append(0, (codes > 0).sum(axis=1).cumsum()).astype(np.int32)
        shape = n_samples, (classes - 1) * count
        return LabelColumns.of(sparse.csr_array((np.ones(len(columns)), columns, offsets), shape))

    def strengths(self, values: FeatureValues, labels: LabelColumns) -> Array:
        """`[feature, permutation]`."""
        values, present = values.gaps or (values, None)
        with np.errstate(all="ignore"):
            if self.partners is not None:
                return _paired(values, present, labels)
            if present is None and isinstance(self.statistic, StudentT | Welch):
                return self._two_groups(values, labels)
            build = _line if self.target.levels is not None else self._classes
            part = build(values, present, labels)
            strength = self.statistic.strength(self.statistic.columns(part))
        return strength.reshape(len(values), -1)

    def _two_groups(self, values: FeatureValues, marks: LabelColumns) -> Array:
        sums, squared = values.times(*marks), values.squared
        welch, n_positive = isinstance(self.statistic, Welch), int(marks.sums[0])
        sizes = len(self.samples) - n_positive, n_positive
        squares = squared.times(*marks) if welch else sums
        two_group_strengths(sums, squares, squared.totals[:, 0], sizes, welch)
        return sums

    def _classes(
        self, values: FeatureValues, present: FeatureValues | None, labels: LabelColumns
    ) -> PresenceTable | OrderTable | MomentTable:
        classes = len(self.target.groups)

        def by_class(summed: FeatureValues) -> Array:
            later = summed.times(*labels).reshape(len(values), classes - 1, -1).swapaxes(0, 1)
            first = summed.totals - later.sum(axis=0)
            return np.concatenate([first[None], later]).reshape(classes, -1)

        sums = by_class(values)
        counts = np.broadcast_to(self._sizes, sums.shape) if present is None else by_class(present)
        if self.summary is Presence:
            return PresenceTable(counts.astype(np.int32, order="C"), sums.astype(np.int32))
        squared = values.squared
        totals = squared.totals.repeat(sums.shape[1] // len(values))
        if self.summary is Order:
            return OrderTable({"counts": counts, "rank_sums": sums, "rank_squares": totals})
        table = np.zeros((classes, CLASS_FIELDS, len(totals)))
        table[:, COUNT], table[:, MEAN] = counts, sums / np.maximum(counts, 1)
        table[:, SQUARES] = _cleaned(by_class(squared) - sums * table[:, MEAN], totals)
        return MomentTable(table)

    @cached_property
    def _sizes(self) -> Array:
        return self.target.sizes[:, None].astype(np.float64)


def _exact_in_floats(values: Block) -> Block:
    """Large integers as their signed places in order, which rank alike."""
    entries = values_of(values)
    if exact_floats(entries).dtype.kind == "f":
        return values
    distinct = np.union1d(entries, np.zeros(1, entries.dtype))
    return with_values(values, distinct.searchsorted(entries) - distinct.searchsorted(0))


def _line(
    values: FeatureValues, present: FeatureValues | None, target: LabelColumns
) -> MomentTable:
    table = np.zeros((1, TARGET_FIELDS, len(values), len(target.sums)))
    table[0, COUNT] = len(target.matrix)
    table[0, TARGET_SQUARES] = np.square(target.matrix[:, 0]).sum()  # The same in any order.
    if present is not None:
        squared = LabelColumns.of(np.square(target.matrix))
        counts, squares = present.totals, present.times(*squared)
        table[0, COUNT] = counts
        table[0, TARGET_SQUARES] = _cleaned(squares - present.times(*target) ** 2 / counts, squares)
    table[0, SQUARES], table[0, CROSS] = values.squared.totals, values.times(*target)
    return MomentTable(table.reshape(1, TARGET_FIELDS, -1))


def _paired(
    differences: FeatureValues, present: FeatureValues | None, signs: LabelColumns
) -> Array:
    pairs = len(signs.matrix) if present is None else present.totals
    totals = differences.squared.totals
    explained = np.square(differences.times(*signs)) / pairs
    strengths: Array = np.sqrt(explained * (pairs - 1) / _cleaned(totals - explained, totals))
    return strengths


def _cleaned(squares: Array, totals: Array) -> Array:
    return np.where(squares > ROUNDING * totals, squares, 0)
