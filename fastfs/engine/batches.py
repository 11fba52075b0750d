"""Gathering summaries in each batch of rows by itself, and pooling them, within one scan."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, is_sparse
from fastfs.data.matrix import Matrix
from fastfs.engine import plan
from fastfs.engine.grouping import Grouping, Members
from fastfs.engine.plan import Cost
from fastfs.engine.summary import Parts, Summaries, Summary


class Pool(Protocol):
    """Takes one batch after another, so its memory does not grow with their number."""

    def add(self, part: Any, comparisons: Array, features: slice) -> None:
        """Add a batch's two-group parts of some features, one comparison after another."""

    def of_features(self, run: slice) -> object:
        """The pooled part of some features."""


class Batch(NamedTuple):
    rows: Array
    #: The classes that it has, numbered anew.
    grouping: Grouping
    #: Which of the scan's comparisons its own are.
    comparisons: Array


def split(grouping: Grouping, codes: Array) -> list[Batch]:
    """The batches in which something can be compared. `codes` has each row's batch, or -1."""
    count, last, batches = grouping.comparisons, grouping.classes - 1, []
    members = Members.of(np.where(grouping.codes < 0, -1, codes), int(codes.max()) + 1)
    for start, stop in pairwise(members.bounds):
        rows = members.rows[start:stop]
        classes, own = np.unique(grouping.codes[rows], return_inverse=True)
        if len(classes) < 2 or (grouping.against_reference and classes[-1] != last):
            continue
        compared, memberships = classes[classes < count], None
        if grouping.memberships is not None:
            inside = grouping.memberships[:, classes]
            compared = np.flatnonzero(inside.any(axis=1) & ~inside.all(axis=1))
            memberships = inside[compared]
        within = Grouping(
            frozen(own, np.int32), None, len(compared), grouping.against_reference, memberships
        )
        batches.append(Batch(rows, within, frozen(compared, np.int64)))
    return batches


@dataclass(frozen=True, eq=False)
class WithinBatches(Summary[Parts]):
    """Its part has the pooled parts of `summaries`. Its classes are those of each batch in turn."""

    summaries: Summaries
    batches: list[Batch]
    #: By a summary's key, what makes its pool for so many features, and their bytes for each.
    pools: Mapping[Hashable, Callable[[int], Pool]]
    pool_bytes: float

    @classmethod
    def of(cls, summaries: Summaries, batches: list[Batch], *pooling: Any) -> Self:
        whole, first = summaries[0].grouping, 0
        codes = np.full(len(whole.codes), -1, np.int32)
        for rows, own, _ in batches:
            codes[rows], first = own.codes + first, first + own.classes
        strata = Grouping(frozen(codes) if batches else whole.codes, comparisons=whole.comparisons)
        return cls(strata, summaries, batches, *pooling)

    def cost(self, matrix: Matrix) -> Cost:
        costs = [each.cost(matrix) for each in self.summaries]
        copies = plan.value_bytes(matrix) * (3 if matrix.sparse else 1)
        return Cost(
            max(cost.per_value for cost in costs) + copies,
            2 * max(cost.per_feature for cost in costs) + self.pool_bytes,
            16,
        )

    def of_block(self, block: Block, members: Members) -> Parts:
        every = slice(0, block.shape[1])
        pools = {key: pool(every.stop) for key, pool in self.pools.items()}
        block = block.tocsr() if is_sparse(block) else block
        for batch in self.batches:
            own = block[batch.rows].tocsc() if is_sparse(block) else block[batch.rows]
            for each in self._within(batch):
                part = each.compared(each.of_block(own, batch.grouping.everyone))
                pools[each.key].add(part, batch.comparisons, every)
        return _pooled(pools, every)

    def _within(self, batch: Batch) -> Iterator[Summary[Any]]:
        return (replace(each, grouping=batch.grouping) for each in self.summaries)


@np.errstate(all="ignore")
def _pooled(pools: Mapping[Hashable, Pool], run: slice) -> Parts:
    return {key: pool.of_features(run) for key, pool in pools.items()}
