"""Presence, with each class's sum of the values on their linear scale."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse
from fastfs.data.matrix import Matrix
from fastfs.engine.band import Band
from fastfs.engine.grouping import Members
from fastfs.engine.layout import row_major, row_major_bytes, sparse_arrays
from fastfs.engine.plan import Cost
from fastfs.engine.summary import MergeableSummary, Total
from fastfs.summaries.presence import Presence
from fastfs.summaries.row_runs import band_presence


@dataclass
class AmountTable:
    """Each array is `[class, feature]`. With two groups, class 1 is the positive one."""

    counts: Array
    nonzero: Array
    sums: Array

    def add(self, part: Self, labels: Array) -> None:
        for name, own in vars(self).items():
            own[labels] += getattr(part, name)

    def of_features(self, run: slice) -> Self:
        return type(self)(*(each[:, run] for each in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Amounts(MergeableSummary[AmountTable]):
    #: A value x is summed as exp(unit × x) - 1, or with zero as it is.
    unit: float = 0.0

    def cost(self, matrix: Matrix) -> Cost:
        return Cost(row_major_bytes(matrix), 32 * self.grouping.classes)

    def classwise_bytes(self) -> tuple[float, float]:
        return 32 + 16 * self.grouping.classes, 64

    def of_block(self, block: Block, members: Members) -> AmountTable:
        from fastfs_kernels.moments.amounts import dense_amounts, sparse_amounts

        found = Presence(self.grouping).of_block(block, members)
        sums, start = np.zeros(found.counts.shape), 0
        if is_sparse(block):
            by_rows, codes = block.format == "csr", members.codes(block.shape[0])
            sparse_amounts(*sparse_arrays(block), by_rows, codes, self.unit, sums)
        else:
            for values, down, n_features in row_major(block):
                span, start = (start, start + n_features), start + n_features
                dense_amounts(values, members.rows * down, members.bounds, span, self.unit, sums)
        return AmountTable(found.counts, found.nonzero, sums)

    def band_bytes(self) -> float:
        return 32 + 16 * self.grouping.classes

    def of_band(self, band: Band) -> Callable[[slice], AmountTable]:
        from fastfs_kernels.moments.amounts import run_amounts

        counts, nonzero = band_presence(band, self.grouping)
        sums = np.zeros(counts.shape)
        for runs in band.by_rows():
            run_amounts(*runs[:3], self.unit, sums)
            del runs  # The next need their memory.
        return AmountTable(counts, nonzero, sums).of_features

    def total(
        self, like: AmountTable, *, whole_classes: bool = False
    ) -> Total[AmountTable, AmountTable]:
        shape = (self.grouping.classes, like.counts.shape[1])
        return AmountTable(*(np.zeros(shape, each.dtype) for each in vars(like).values()))

    def compared(self, part: AmountTable) -> AmountTable:
        return AmountTable(*map(self.grouping.compared_sums, vars(part).values()))
