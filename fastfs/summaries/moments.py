"""The moments of a block: `[class, field, feature]`, as the kernels lay them out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, is_sparse
from fastfs.data.matrix import Matrix
from fastfs.engine.band import Band
from fastfs.engine.grouping import Members
from fastfs.engine.layout import EXACT_INTEGERS, row_major, row_major_bytes, sparse_arrays
from fastfs.engine.plan import Cost
from fastfs.engine.summary import MergeableSummary, Total
from fastfs.summaries.fit import Fit, Fitted, flagged_fit
from fastfs.summaries.row_runs import band_moments
from fastfs_kernels.models import fits
from fastfs_kernels.moments import tables as kernels
from fastfs_kernels.moments.dense import dense_moments
from fastfs_kernels.moments.tables import COUNT, CROSS, MEAN, SHIFT, TARGET_MEAN, TARGET_SQUARES

_DENSIFIED_CELLS = 1 << 18


@dataclass
class MomentTable(Fitted):
    """With two groups, class 1 is the positive one."""

    table: Array

    @cached_property
    def fit(self) -> Fit:
        table, n_features = frozen(self.table), self.table.shape[2]
        fields = np.empty((fits.FIT_FIELDS, n_features))
        if table.shape[1] == kernels.TARGET_FIELDS:
            fits.fit_line(table[0], fields)
        elif len(table) == 2:
            fits.fit_two_groups(table, fields)
        else:
            anova = Anova(n_features)
            anova.add(self, np.arange(len(table)))
            return anova.of_features(slice(None))
        return flagged_fit(fields)

    def add(self, part: "MomentTable", labels: Array) -> None:
        kernels.merge_tables(self.table, frozen(labels, np.int64), part.table)

    def of_features(self, run: slice) -> Self:
        return type(self)(self.table[:, :, run].copy())


class Anova:
    """A one-way analysis of variance accumulated one class at a time. Its `effect` is NaN."""

    def __init__(self, n_features: int) -> None:
        self._sums = np.zeros((fits.ANOVA_FIELDS, n_features))

    def add(self, part: MomentTable, labels: Array) -> None:
        fits.add_classes(frozen(part.table), self._sums)

    def of_features(self, run: slice) -> Fit:
        n, shift, mean, between, within, groups = self._sums[:, run]
        none = np.full(len(n), np.nan)
        fields = [n, shift + mean, none, none, between, groups - 1, within, n - groups]
        return flagged_fit(np.array(fields))


@dataclass(frozen=True, eq=False)
class Moments(MergeableSummary[MomentTable]):
    """Each class's count, mean and centred squares; cross-products with a continuous target."""

    #: Whether only their fit is wanted, so that many classes need not be kept side by side.
    fit_only: bool = False

    copies_sparse = True  # Features with missing values may be made dense.

    @property
    def _as_anova(self) -> bool:
        return self.fit_only and self.grouping.classes > 2 and not self.grouping.comparisons

    def joined(self, other: Self) -> Self:
        return replace(self, fit_only=self.fit_only and other.fit_only)

    def cost(self, matrix: Matrix) -> Cost:
        return Cost(row_major_bytes(matrix), 72 * self.grouping.classes, keeps_cached=True)

    def classwise_bytes(self) -> tuple[float, float]:
        return 96 + (0 if self._as_anova else 56 * self.grouping.classes), 200

    def of_block(self, block: Block, members: Members) -> MomentTable:
        target = None
        if self.grouping.levels is not None:
            target = self.grouping.target[members.first_row + members.rows]
        return MomentTable(block_moments(block, members, target))

    def band_bytes(self) -> float:
        return 32 + 40 * self.grouping.classes

    def of_band(self, band: Band) -> Callable[[slice], MomentTable]:
        table = band_moments(band, self.grouping)
        if self.grouping.against_reference:  # `compared` will copy them.
            return lambda run: MomentTable(table[:, :, run])
        return MomentTable(table).of_features

    def total(
        self, like: MomentTable, *, whole_classes: bool = False
    ) -> Total[MomentTable, Fitted]:
        if whole_classes and self._as_anova:
            return Anova(like.table.shape[2])
        return MomentTable(np.zeros((self.grouping.classes, *like.table.shape[1:])))

    def compared(self, part: MomentTable) -> MomentTable:
        grouping, (_, fields, n_features) = self.grouping, part.table.shape
        if grouping.memberships is not None:
            pairs = np.zeros((grouping.comparisons, 2, fields, n_features))
            for pair, inside in zip(pairs, grouping.memberships, strict=True):
                kernels.merge_tables(pair, frozen(inside, np.int64), part.table)
            return MomentTable(pairs.transpose(1, 2, 0, 3).copy().reshape(2, fields, -1))
        own, others = part.table[: grouping.comparisons], part.table[-1:]
        if not grouping.against_reference:
            others = np.zeros_like(own)
            kernels.pool_the_rest(part.table, others)
        both = np.empty((2, fields, len(own), n_features))
        both[0], both[1] = others.swapaxes(0, 1), own.swapaxes(0, 1)
        return MomentTable(both.reshape(2, fields, -1))


def block_moments(block: Block, members: Members, target: Array | None = None) -> Array:
    """`target` is a continuous target's value for each of the members, who are one class."""
    table = (_sparse if is_sparse(block) else _dense)(block, members, target)
    wide_integers = block.dtype.kind in "iu" and block.dtype.itemsize == 8
    sparse_cross = target is not None and is_sparse(block)
    if not (wide_integers or sparse_cross):
        return table
    awkward = np.zeros(block.shape[1], bool)
    if wide_integers:
        awkward |= (np.abs(table[:, SHIFT]) >= EXACT_INTEGERS / 2).any(axis=0)
    if sparse_cross:
        awkward |= table[0, COUNT] < len(members.rows)  # Its own samples give another target mean.
    columns = awkward.nonzero()[0]
    step = max(1, _DENSIFIED_CELLS // block.shape[0])
    for start in range(0, len(columns), step):
        some = columns[start : start + step]
        part = block[:, some].toarray() if is_sparse(block) else block[:, some]
        redo = _dense if part.dtype.kind == "f" else _of_huge_integers
        table[:, :, some] = redo(part, members, target)
    return table


def _empty_table(members: Members, n_features: int, target: Array | None) -> Array:
    fields = kernels.CLASS_FIELDS if target is None else kernels.TARGET_FIELDS
    return np.empty((len(members.labels), fields, n_features))


def _dense(block: Array, members: Members, target: Array | None) -> Array:
    tables = []
    for values, down, n_features in row_major(block):
        table, starts = _empty_table(members, n_features, target), members.rows * down
        if target is None:
            dense_moments(values, starts, members.bounds, table)
        else:
            dense_moments(values, starts, members.bounds, table, _centred(target))
            _add_target(table, target)
            if (incomplete := table[0, COUNT] < len(target)).any():
                redone = np.empty_like(table[0])
                kernels.cross_moments_with_missing(values, starts, frozen(target), redone)
                np.copyto(table[0], redone, where=incomplete)
        tables.append(table)
    return tables[0] if len(tables) == 1 else np.concatenate(tables, axis=2)


def _sparse(block: Block, members: Members, target: Array | None) -> Array:
    from fastfs_kernels.moments import sparse

    table, arrays = _empty_table(members, block.shape[1], target), sparse_arrays(block)
    if block.format == "csr":
        done = 0  # Cross-products need a feature with implicit zeros to be left unshifted.
        if target is None:
            done = sparse.csr_count_moments(*arrays, members.rows, members.bounds, table)
        if done < len(table):
            sparse.csr_moments(*arrays, members.rows, members.bounds[done:], table[done:])
    else:
        sparse.csc_moments(*arrays, members.codes(block.shape[0]), members.sizes, table)
    if target is not None:
        by_row = np.full(block.shape[0], np.nan)
        by_row[members.rows], table[0, CROSS] = _centred(target), 0
        sparse.sparse_cross(
            *arrays, block.format == "csr", by_row, table[0, SHIFT], table[0, CROSS]
        )
        _add_target(table, target)
    return table


def _of_huge_integers(block: Array, members: Members, target: Array | None) -> Array:
    """Subtract an origin before the values meet floating point, which would round them."""
    origin = block[members.rows[0]] >> 11 << 11  # Now 53 bits: exact as a float.
    distance = (np.maximum(block, origin) - np.minimum(block, origin)).view(np.uint64).astype(float)
    table = _dense(np.where(block < origin, -distance, distance), members, target)
    table[:, MEAN] += table[:, SHIFT]
    table[:, SHIFT] = origin
    return table


def _centred(target: Array) -> Array:
    shifted: Array = target - target[0]
    return frozen(shifted - shifted.mean())


def _add_target(table: Array, target: Array) -> None:
    table[0, TARGET_MEAN] = target[0] + (target - target[0]).mean()
    table[0, TARGET_SQUARES] = np.square(_centred(target)).sum()
