"""Each word's count in each class, beside the class's total words."""

from dataclasses import dataclass

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, is_sparse
from fastfs.data.matrix import Matrix
from fastfs.engine.grouping import Members
from fastfs.engine.plan import Cost
from fastfs.engine.summary import Summary


@dataclass
class WordTable:
    """With two groups, group 1 is the positive one. Without comparisons, there is one test."""

    #: `[group, test, feature]`.
    counts: Array
    #: The arrays of CSC, for a test that goes back to the documents.
    block: tuple[Array, Array, Array]
    summary: "WordCounts"

    @property
    def words(self) -> Array:
        """The groups' total words, lined up with `counts`."""
        return self.summary.groups[1, :, :, None]

    @property
    def n(self) -> Array:
        return np.asarray(self.summary.groups[0].sum(axis=0).repeat(self.counts.shape[2]))

    @property
    def effect(self) -> Array:
        return np.ravel(self.counts[1] * self.words[0] - self.counts[0] * self.words[1])


@dataclass(frozen=True, eq=False)
class WordCounts(Summary[WordTable]):
    #: The total words in each row of the matrix.
    lengths: Array

    def cost(self, matrix: Matrix) -> Cost:
        groups = self.grouping.classes + 2 * self.grouping.comparisons
        return Cost(48, 56 * groups, 16)

    def of_block(self, block: Block, members: Members) -> WordTable:
        from scipy.sparse import csc_array

        block = block if is_sparse(block) else csc_array(block.astype(np.float64, copy=False))
        values, rows = frozen(block.data, np.float64), frozen(block.indices, np.int32)
        shape = self.grouping.classes + 1, block.shape[1]
        cells = np.arange(shape[1]).repeat(np.diff(block.indptr))
        cells += (self.grouping.codes[rows] + np.int64(1)) * shape[1]
        counts = np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)[1:]
        counts = frozen(self._by_group(counts), np.float64)
        return WordTable(counts, (values, rows, frozen(block.indptr, np.int64)), self)

    @cached_property
    def stratum_of(self) -> Array:
        """Each row's stratum. The lengths in one differ by less than a factor of √2."""
        steps = np.frexp(self.lengths**2)[1]
        return frozen(np.unique(steps, return_inverse=True)[1], np.int32)

    @cached_property
    def strata(self) -> Array:
        """`[field, group, test, stratum]`: the documents, their words, and the squares of those."""
        (rows, codes), count = self.grouping.kept, int(self.stratum_of.max()) + 1
        cells, size = codes * count + self.stratum_of[rows], self.grouping.classes * count
        sums = (np.bincount(cells, self.lengths[rows] ** power, size) for power in range(3))
        return np.array([self._by_group(each.reshape(-1, count)) for each in sums])

    @cached_property
    def groups(self) -> Array:
        """`[field, group, test]`."""
        return np.asarray(self.strata.sum(axis=3))

    def _by_group(self, table: Array) -> Array:
        """From `[class, anything]` to `[group, test, anything]`."""
        if not self.grouping.comparisons:
            return table[:, None]
        return self.grouping.compared_sums(table).reshape(2, -1, table.shape[1])
