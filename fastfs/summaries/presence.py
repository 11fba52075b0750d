"""How many values a block has in each class, and how many of them are not zero."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse
from fastfs.data.matrix import Matrix
from fastfs.engine.band import Band
from fastfs.engine.grouping import Members
from fastfs.engine.layout import row_major, row_major_bytes, sparse_arrays
from fastfs.engine.plan import Cost
from fastfs.engine.summary import MergeableSummary, Total
from fastfs.summaries.row_runs import band_presence


@dataclass
class PresenceTable:
    """Both arrays are `[class, feature]`. With two groups, class 1 is the positive one."""

    counts: Array
    nonzero: Array

    @cached_property
    def n(self) -> Array:
        return np.asarray(self.counts.sum(axis=0, dtype=self.counts.dtype))

    @property
    def doc_freq(self) -> Array:
        if self.nonzero.dtype.kind == "f":  # Weighted.
            return np.asarray(np.rint(self.nonzero.sum(axis=0)), np.int64)
        return np.asarray(self.nonzero.sum(axis=0, dtype=np.int64))

    @property
    def rates(self) -> Array:
        return np.asarray(self.nonzero / self.counts)

    @property
    def effect(self) -> Array:
        return np.asarray(np.diff(self.rates, axis=0)[0])

    def add(self, part: "PresenceTable", labels: Array) -> None:
        first, last = labels[[0, -1]]
        rows = slice(first, last + 1) if last - first < len(labels) else labels
        self.counts[rows] += part.counts
        self.nonzero[rows] += part.nonzero

    def of_features(self, run: slice) -> Self:
        return type(self)(self.counts[:, run], self.nonzero[:, run])


class Presence(MergeableSummary[PresenceTable]):
    """Each class's values, and non-zero values."""

    def cost(self, matrix: Matrix) -> Cost:
        return Cost(row_major_bytes(matrix), 16 * self.grouping.classes)

    def classwise_bytes(self) -> tuple[float, float]:
        return 16 + 8 * self.grouping.classes, 32

    def of_block(self, block: Block, members: Members) -> PresenceTable:
        from fastfs_kernels.moments.presence import csc_presence, csr_presence, dense_presence

        counts, nonzero = np.zeros((2, len(members.labels), block.shape[1]), np.int32)
        counts[:] = members.sizes[:, None]
        if not is_sparse(block):
            start = 0
            for values, down, n_features in row_major(block):
                span, start = (start, start + n_features), start + n_features
                dense_presence(values, members.rows * down, members.bounds, span, counts, nonzero)
        elif block.format == "csr":
            csr_presence(*sparse_arrays(block), members.rows, members.bounds, counts, nonzero)
        else:
            csc_presence(*sparse_arrays(block), members.codes(block.shape[0]), counts, nonzero)
        return PresenceTable(counts, nonzero)

    def band_bytes(self) -> float:
        return 32 + 8 * self.grouping.classes

    def of_band(self, band: Band) -> Callable[[slice], PresenceTable]:
        return PresenceTable(*band_presence(band, self.grouping)).of_features

    def total(
        self, like: PresenceTable, *, whole_classes: bool = False
    ) -> Total[PresenceTable, PresenceTable]:
        shape = (self.grouping.classes, like.counts.shape[1])
        return PresenceTable(np.zeros(shape, np.int32), np.zeros(shape, np.int32))

    def compared(self, part: PresenceTable) -> PresenceTable:
        return PresenceTable(*map(self.grouping.compared_sums, (part.counts, part.nonzero)))
