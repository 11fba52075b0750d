"""Gathering summaries in each batch of rows by itself, and pooling them, within one scan."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, is_sparse
from fastfs.data.matrix import Matrix
from fastfs.engine import plan
from fastfs.engine.band import Band
from fastfs.engine.grouping import Grouping, Members
from fastfs.engine.plan import Cost
from fastfs.engine.summary import Parts, Summaries, Summary

#: So many comparisons × features of a band are pooled at a time, to stay in cache.
_POOLED_CELLS = 1 << 15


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
        if not len(compared):
            continue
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
        whole = summaries[0].grouping
        firsts = np.cumsum([0, *(batch.grouping.classes for batch in batches)])
        codes = np.full(len(whole.codes), -1 if batches else 0, np.int32)  # A scan needs rows.
        for batch, first in zip(batches, firsts, strict=False):
            codes[batch.rows] = batch.grouping.codes + first
        strata = Grouping(frozen(codes), comparisons=whole.comparisons, batches=firsts)
        return cls(strata, summaries, batches, *pooling)

    def cost(self, matrix: Matrix) -> Cost:
        costs = [each.cost(matrix) for each in self.summaries]
        work, copied = max(cost.per_value for cost in costs), plan.value_bytes(matrix)
        # One batch is worked on at a time. Of a sparse block, it may have all the values.
        share = max((len(batch.rows) for batch in self.batches), default=0) / matrix.shape[0]
        per_value = work + 3 * copied if matrix.sparse else (work + copied) * share
        per_feature = 2 * max(cost.per_feature for cost in costs) + self.pool_bytes
        return Cost(per_value, per_feature, 16, keeps_cached=True)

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

    def band_bytes(self) -> float | None:
        sizes = [each.band_bytes() for each in self.summaries]
        if None in sizes or not self.batches:
            return None
        return sum(filter(None, sizes)) + self.pool_bytes

    @np.errstate(all="ignore")
    def of_band(self, *bands: Band) -> Callable[[slice], Parts]:
        n_features = bands[0].n_features
        pools = {key: pool(n_features) for key, pool in self.pools.items()}
        for batch, band in zip(self.batches, bands, strict=True):
            step = max(_POOLED_CELLS // len(batch.comparisons), 1)
            for each in self._within(batch):
                part_of = each.of_band(band)
                for run in plan.even_slices(n_features, step):
                    pools[each.key].add(each.compared(part_of(run)), batch.comparisons, run)
        return partial(_pooled, pools)

    def _within(self, batch: Batch) -> Iterator[Summary[Any]]:
        return (each.within(batch.rows, batch.grouping) for each in self.summaries)


@np.errstate(all="ignore")
def _pooled(pools: Mapping[Hashable, Pool], run: slice) -> Parts:
    return {key: pool.of_features(run) for key, pool in pools.items()}
