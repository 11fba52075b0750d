"""Each class's moments and non-zero values, with a weight for each sample."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse
from fastfs.data.matrix import Matrix
from fastfs.engine.grouping import Members
from fastfs.engine.plan import Cost
from fastfs.engine.summary import Part, Summary
from fastfs.summaries.fit import Fit, Fitted, flagged_fit
from fastfs.summaries.presence import Presence, PresenceTable
from fastfs_kernels.moments import tables


@dataclass
class WeightedMomentTable(Fitted):
    """Each array is `[class, feature]`. The mean is `shift + mean`, and 0 for no values."""

    #: How many samples the values count as.
    counts: Array
    weights: Array
    shift: Array
    mean: Array
    squares: Array

    @cached_property
    def table(self) -> Array:
        """As `Moments` gives it, with each class's weights scaled to sum to its count."""
        table = np.empty((len(self.counts), tables.CLASS_FIELDS, self.counts.shape[1]))
        table[:, tables.COUNT], table[:, tables.SHIFT] = self.counts, self.shift
        table[:, tables.MEAN] = self.mean
        table[:, tables.SQUARES] = self.squares * _share(self.counts, self.weights)
        return table

    @cached_property
    def fit(self) -> Fit:
        weights, seen = self.weights, self.counts > 0
        origin = np.take_along_axis(self.shift, seen.argmax(axis=0)[None], 0)
        offsets = np.where(seen, (self.shift - origin) + self.mean, 0)
        centre = _share((weights * offsets).sum(axis=0), weights.sum(axis=0))
        between = (weights * np.square(offsets - centre)).sum(axis=0)
        n, groups = self.counts.sum(axis=0), seen.sum(axis=0)
        effect, unscaled_variance = offsets[-1] - offsets[0], 1 / weights[0] + 1 / weights[-1]
        fields = (n, origin[0] + centre, effect, unscaled_variance, between, groups - 1)
        return flagged_fit(np.array([*fields, self.squares.sum(axis=0), n - groups], np.float64))


@dataclass(frozen=True, eq=False)
class WeightedSummary(Summary[Part]):
    #: For each row of the matrix.
    weights: Array

    def _entries(self, block: Block, members: Members) -> tuple[Array, Array, Array]:
        """The stored values of the members: their cell of `[class, feature]`, value and weight."""
        labels = members.codes(block.shape[0])[block.indices]
        features = np.arange(block.shape[1]).repeat(np.diff(block.indptr))
        used = labels >= 0
        cells = labels[used].astype(np.int64) * block.shape[1] + features[used]
        return cells, block.data[used].astype(np.float64), self.weights[block.indices[used]]

    def _classes(self, members: Members) -> list[Array]:
        return np.split(members.rows, members.bounds[1:-1])


@dataclass(frozen=True, eq=False)
class WeightedMoments(WeightedSummary[WeightedMomentTable]):
    #: Whether the weights count as repeated rows.
    repeats: bool

    def cost(self, matrix: Matrix) -> Cost:
        return Cost(64 if matrix.sparse else 32, 160 * self.grouping.classes)

    def of_block(self, block: Block, members: Members) -> WeightedMomentTable:
        counts, weights, shift, mean, squares = (self._sparse if is_sparse(block) else self._dense)(
            block, members
        )
        if self.repeats:
            return WeightedMomentTable(weights, weights, shift, mean, squares)
        unit = self.weights[members.rows].mean()  # Cohen's d must not depend on it.
        return WeightedMomentTable(counts, weights / unit, shift, mean, squares / unit)

    def _dense(self, block: Array, members: Members) -> Array:
        table = np.empty((5, len(members.labels), block.shape[1]))
        for label, rows in enumerate(self._classes(members)):
            values, own = block[rows].astype(np.float64, copy=False), self.weights[rows]
            missing = np.isnan(values)
            shift = np.nan_to_num(np.fmax.reduce(values), posinf=np.inf, neginf=-np.inf)
            weight = np.einsum("i,ij->j", own, ~missing)
            values -= shift
            values[missing] = 0
            mean = _share(np.einsum("i,ij->j", own, values), weight)
            values -= mean
            values[missing] = 0
            squares = np.einsum("i,ij,ij->j", own, values, values)
            table[:, label] = len(rows) - missing.sum(axis=0), weight, shift, mean, squares
        return table

    def _sparse(self, block: Block, members: Members) -> Array:
        cells, values, own = self._entries(block, members)
        shape = (len(members.labels), block.shape[1])

        def total(terms: Array | None = None) -> Array:
            return np.bincount(cells, terms, shape[0] * shape[1]).astype(np.float64)

        zeros = members.sizes.repeat(shape[1]) - total()
        class_weights = np.add.reduceat(self.weights[members.rows], members.bounds[:-1])
        zeros_weight = np.where(zeros > 0, class_weights.repeat(shape[1]) - total(own), 0)
        cells, values, own = (part[values == values] for part in (cells, values, own))
        shift = np.zeros(len(zeros))
        shift[cells] = values  # Measured from one of its values, a constant stays exact.
        shift[zeros > 0] = 0
        values -= shift[cells]
        weight = zeros_weight + total(own)
        mean = _share(total(own * values), weight)
        squares = total(own * np.square(values - mean[cells])) + zeros_weight * np.square(mean)
        return np.array([zeros + total(), weight, shift, mean, squares]).reshape(5, *shape)


@dataclass(frozen=True, eq=False)
class WeightedPresence(WeightedSummary[PresenceTable]):
    """A sample counts as its weight, even if that is a fraction."""

    @property
    def key(self) -> Hashable:
        return Presence

    def cost(self, matrix: Matrix) -> Cost:
        return Cost(64 if matrix.sparse else 16, 64 * self.grouping.classes)

    def of_block(self, block: Block, members: Members) -> PresenceTable:
        counts, nonzero = table = np.empty((2, len(members.labels), block.shape[1]))
        if is_sparse(block):
            cells, values, own = self._entries(block, members)
            for tally, where in zip(table, (values != values, np.abs(values) > 0), strict=True):
                tally.flat = np.bincount(cells, own * where, tally.size)
            totals = np.add.reduceat(self.weights[members.rows], members.bounds[:-1])[:, None]
            counts[:] = np.where(counts < totals * (1 - 1e-12), totals - counts, 0)
        else:
            for label, rows in enumerate(self._classes(members)):
                values, own = block[rows], self.weights[rows]
                counts[label] = np.einsum("i,ij->j", own, values == values)
                nonzero[label] = np.einsum("i,ij->j", own, (values != 0) & (values == values))
        # A feature that is never zero must not seem to be, by the rounding of two sums.
        return PresenceTable(counts, np.where(nonzero < counts * (1 - 1e-12), nonzero, counts))


def _share(part: Array, whole: Array) -> Array:
    return np.asarray(np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0))
