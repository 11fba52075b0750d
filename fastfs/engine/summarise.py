"""One scan of a matrix: summarise every feature, and reduce the summaries to columns."""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from fastfs._utils.slices import length_of, shifted
from fastfs._utils.threads import in_threads
from fastfs._utils.types import Array, Block, Columns
from fastfs.data.matrix import Matrix
from fastfs.engine import classwise, cluster, plan, routes
from fastfs.engine.band import Band
from fastfs.engine.grouping import Grouping
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.engine.routes import Fact
from fastfs.engine.row_runs import BandScan
from fastfs.engine.scan import scan_columns, scan_tiles, smallest_column_bytes
from fastfs.engine.summary import MergeableSummary, Parts, Summaries, Summary, Totals, shared

#: From the parts of some features to their values, with features on the last axis.
Reduction = Callable[[Parts], Columns]
#: By a summary's key, what gives its part of some features of a band.
_PartsOf = Mapping[Hashable, Callable[[slice], object]]

_TITLE = "Scoring"
#: How much is reduced at a time, to stay in cache.
_REDUCED_BYTES, _BAND_REDUCED_BYTES = 1 << 23, 1 << 24
#: The memory for one feature's columns.
_COLUMN_BYTES = 160
#: With more classes, going through them one by one is mostly overhead.
_FEW_CLASSES = 2000


def summarise(
    matrix: Matrix, summaries: Iterable[Summary[Any]], reduce: Reduction, resources: Resources
) -> Columns:
    """Run `reduce` on threads as features become complete, and join what it returns.

    The summaries have one grouping. With its comparisons, each column is `[comparison, feature]`.
    """
    table = _Table(matrix.shape[1])
    task = _Task(shared(summaries), reduce, table if resources.client is None else None)
    scan = _Scan(matrix, task, task.cost(matrix), resources, table)
    with np.errstate(all="ignore"):
        for route in routes.choose("summaries", scan.facts()):
            if getattr(scan, f"by_{route}")():
                break
    return table.columns


class _Table:
    """The columns of all features, filled in from any thread."""

    def __init__(self, n_features: int) -> None:
        self.columns: Columns = {}
        self._n_features, self._lock = n_features, Lock()

    def fill(self, features: slice, part: Columns) -> None:
        with self._lock:
            for name, values in part.items():
                if name not in self.columns:
                    shape = (*values.shape[:-1], self._n_features)
                    self.columns[name] = np.empty(shape, values.dtype)
        for name, values in part.items():
            self.columns[name][..., features] = values


class _Unfinished(NamedTuple):
    """The parts of some of the rows, and the classes that those have."""

    parts: Parts
    labels: Array


@dataclass(frozen=True)
class _Task:
    summaries: Summaries
    reduce: Reduction
    #: Where a thread puts the columns that it has finished. A cluster's workers return theirs.
    table: _Table | None

    @property
    def grouping(self) -> Grouping:
        return self.summaries[0].grouping

    @property
    def mergeable(self) -> list[MergeableSummary[object]]:
        return [each for each in self.summaries if isinstance(each, MergeableSummary)]

    def cost(self, matrix: Matrix) -> Cost:
        costs = [summary.cost(matrix) for summary in self.summaries]
        columns = _COLUMN_BYTES * max(1, 2 * self.grouping.comparisons)
        return Cost(
            max(cost.per_value for cost in costs),  # One works at a time, but all parts are kept.
            sum(cost.per_feature for cost in costs) + columns,
            max(cost.per_sample for cost in costs) + 16,
            any(cost.densifies for cost in costs),
            all(cost.keeps_cached for cost in costs),
        )

    def __call__(self, block: Block, rows: slice, columns: slice) -> _Unfinished | Columns | None:
        """Finish a block of whole columns; give the parts of any other, to be merged."""
        members = self.grouping.members(rows)
        if not len(members.rows):
            return None
        with np.errstate(all="ignore"):
            parts = {each.key: each.of_block(block, members) for each in self.summaries}
        if block.shape[0] < len(self.grouping.codes):
            return _Unfinished(parts, members.labels)
        if self.table is None:
            return self.finish(parts)
        self.table.fill(columns, self.finish(parts))
        return None

    def merged(self, upper: Any, lower: Any) -> Any:
        """One result for two tiles of the same features, which are `_Unfinished` or None."""
        if upper is None or lower is None:
            return upper or lower
        if len(upper.labels) < self.grouping.classes:
            totals = {each.key: each.total(upper.parts[each.key]) for each in self.mergeable}
            upper = self.merged(_Unfinished(totals, np.arange(self.grouping.classes)), upper)
        for key, part in lower.parts.items():
            upper.parts[key].add(part, lower.labels)
        return upper

    def finish(self, parts: Parts) -> Columns:
        comparisons = self.grouping.comparisons
        with np.errstate(all="ignore"):
            if not comparisons:
                return self.reduce(parts)
            columns = self.reduce({s.key: s.compared(parts[s.key]) for s in self.summaries})
        return {name: values.reshape(comparisons, -1) for name, values in columns.items()}


@dataclass(frozen=True)
class _Scan:
    """A method for each route fills the table. It is False if values or budget forbid the route."""

    matrix: Matrix
    task: _Task
    cost: Cost
    resources: Resources
    table: _Table

    def facts(self) -> dict[Fact, bool]:
        matrix, task = self.matrix, self.task
        # Many classes of many features may not fit side by side, while a few columns do.
        tile = plan.smallest_tile_bytes(matrix, self.cost)
        memory = cluster.thread_memory(self.resources)
        fits = 2 * tile <= memory or tile <= smallest_column_bytes(matrix, self.cost)
        from_runs = all(each.band_bytes() is not None for each in task.summaries)
        return routes.layout_facts(matrix, self.resources) | {
            Fact.MERGEABLE: len(task.mergeable) == len(task.summaries),
            Fact.FROM_RUNS: from_runs and task.grouping.levels is None,
            Fact.FEW_CLASSES: task.grouping.classes <= _FEW_CLASSES,
            Fact.TILES_FIT: fits,
        }

    def by_classes(self) -> bool:
        matrix, summaries = self.matrix, self.task.mergeable
        if threads := classwise.classwise_threads(matrix, summaries, self.resources):
            self._finish(classwise.by_class(matrix, summaries, threads), slice(0, matrix.shape[1]))
        return threads > 0

    def by_tiles(self) -> bool:
        """Gather each band of features down its tiles."""
        task = self.task
        results = scan_tiles(self.matrix, task, self.cost, self.resources, _TITLE, task.merged)
        for band, tiles in groupby(results, lambda result: result[0][1]):
            found = functools.reduce(task.merged, (result for _, result in tiles))
            if isinstance(found, _Unfinished):
                self._finish(found.parts, band)
            elif found is not None:
                self.table.fill(band, found)
            del found  # The next band needs its memory.
        return True

    def by_bands(self) -> bool:
        task, budget = self.task, min(_BAND_REDUCED_BYTES, self.resources.memory / 16)

        def fill(bands: list[Band], features: slice) -> None:
            parts_of = {each.key: each.of_band(*bands) for each in task.summaries}
            for run in self._runs(features, budget):
                self._fill(parts_of, features, run)

        rest = replace(self.resources, memory=int(self.resources.memory - 2 * budget))
        feature_bytes = sum(each.band_bytes() or 0 for each in task.summaries)
        return BandScan(self.matrix, task.grouping, feature_bytes, rest).run(fill, _TITLE)

    def by_columns(self) -> bool:
        results = scan_columns(self.matrix, self.task, self.cost, self.resources, _TITLE)
        for features, found in results:
            if isinstance(found, dict):
                self.table.fill(features, found)
        return True

    def _finish(self, totals: Totals, band: slice) -> None:
        """Reduce the totals of a band, a cacheful of features at a time."""
        memory, parts_of = self.resources.memory, {k: t.of_features for k, t in totals.items()}
        budget = min(_REDUCED_BYTES, memory // 8)
        threads = plan.threads_within(memory / 4, budget, self.resources.threads)
        fill = functools.partial(self._fill, parts_of, band)
        list(in_threads(fill, self._runs(band, budget), threads))

    def _runs(self, band: slice, budget: float) -> list[slice]:
        return plan.even_slices(length_of(band), max(int(budget // self.cost.per_feature), 1))

    def _fill(self, parts_of: _PartsOf, band: slice, run: slice) -> None:
        parts = {key: part_of(run) for key, part_of in parts_of.items()}
        self.table.fill(shifted(run, band.start), self.task.finish(parts))
