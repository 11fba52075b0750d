"""Each word's count in each class, beside the class's total words."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, is_sparse
from fastfs.data.matrix import Matrix
from fastfs.engine.grouping import Grouping, Members
from fastfs.engine.plan import Cost
from fastfs.engine.summary import Summary

#: A few documents cannot show that their length belongs to one class.
_PRIOR_DOCUMENTS = 5


@dataclass
class WordTable:
    """With two groups, group 1 is the positive one. Without comparisons, there is one test."""

    #: The arrays of CSC, for a test that goes back to the documents.
    block: tuple[Array, Array, Array]
    summary: "WordCounts"

    def __post_init__(self) -> None:
        #: `[group, test, feature]`.
        self.counts = self.summed(1)

    def summed(self, power: int) -> Array:
        """Like `counts`, of the documents' counts to some power."""
        (values, rows, offsets), grouping = self.block, self.summary.grouping
        shape = grouping.classes + 1, len(offsets) - 1
        cells = np.arange(shape[1]).repeat(np.diff(offsets))
        cells += (grouping.codes[rows] + np.int64(1)) * shape[1]
        sums = np.bincount(cells, values**power, shape[0] * shape[1]).reshape(shape)[1:]
        return frozen(self.summary.by_group(sums), np.float64)

    def among_documents(self, chi2: Array, significant: float) -> Array:
        """Lower `chi2` in place. Give the logarithm of p, and the variance of a group's excess."""
        from fastfs_kernels.text.bursts import document_tails

        summary, found = self.summary, np.full((2, *chi2.shape), np.nan)
        strata, groups, grouping = summary.strata, summary.groups, summary.grouping
        tests = strata.sum(axis=1), groups.transpose(0, 2, 1), _label_variances(strata[0], groups)
        document_tails(
            self.block,
            (frozen(grouping.codes, np.int32), summary.lengths, summary.stratum_of),
            tuple(frozen(each.swapaxes(0, 1).copy()) for each in tests),  # type: ignore[arg-type]
            grouping.classes - 1 if grouping.against_reference else -1,
            self.counts,
            significant,
            chi2,
            *found,
        )
        return found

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


def _label_variances(documents: Array, groups: Array) -> Array:
    """The mean square of a group's label, about its share of the words, in each stratum.

    A shuffle gives a group documents of all lengths alike. One that really has the long ones has
    more of a word's scatter than that, and would seem to have key words.
    """
    usual, of_words = (groups[:2] / groups[:2].sum(axis=1, keepdims=True))[..., None]
    inside = (documents + _PRIOR_DOCUMENTS * usual) / (documents.sum(axis=0) + _PRIOR_DOCUMENTS)
    return np.asarray(inside * (1 - of_words) ** 2 + (1 - inside) * of_words**2)


@dataclass(frozen=True, eq=False)
class WordCounts(Summary[WordTable]):
    #: The total words in each row of the matrix.
    lengths: Array

    def within(self, rows: Array, grouping: Grouping) -> Self:
        return replace(self, grouping=grouping, lengths=frozen(self.lengths[rows]))

    def cost(self, matrix: Matrix) -> Cost:
        groups = self.grouping.classes + 2 * self.grouping.comparisons
        return Cost(48, 56 * groups, 16)

    def of_block(self, block: Block, members: Members) -> WordTable:
        from scipy.sparse import csc_array

        block = block if is_sparse(block) else csc_array(block.astype(np.float64, copy=False))
        values, rows = frozen(block.data, np.float64), frozen(block.indices, np.int32)
        return WordTable((values, rows, frozen(block.indptr, np.int64)), self)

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
        return np.array([self.by_group(each.reshape(-1, count)) for each in sums])

    @cached_property
    def groups(self) -> Array:
        """`[field, group, test]`."""
        return np.asarray(self.strata.sum(axis=3))

    def by_group(self, table: Array) -> Array:
        """From `[class, anything]` to `[group, test, anything]`."""
        if not self.grouping.comparisons:
            return table[:, None]
        return self.grouping.compared_sums(table).reshape(2, -1, table.shape[1])
