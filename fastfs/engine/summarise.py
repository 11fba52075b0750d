"""One scan of a matrix: summarise every feature, and reduce the summaries to columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from fastfs._utils.threads import in_threads
from fastfs._utils.types import Array, Block, Columns
from fastfs.data.matrix import Matrix
from fastfs.engine import classwise, cluster, plan, routes, row_runs, scan
from fastfs.engine.band import Band
from fastfs.engine.grouping import Grouping
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.engine.routes import Fact
from fastfs.engine.summary import MergeableSummary, Parts, Summaries, Summary, Totals, shared

#: From the parts of some features to their values, with features on the last axis.
Reduction = Callable[[Parts], Columns]
_ColumnChunks = Iterator[tuple[slice, Columns]]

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
    task = _Task(list(shared(summaries)), reduce, table if resources.client is None else None)
    cost = task.cost(matrix)
    with np.errstate(all="ignore"):
        for route in routes.choose("summaries", _facts(matrix, task, cost, resources)):
            if (chunks := _ROUTES[route](matrix, task, cost, resources)) is not None:
                for features, part in chunks:
                    table.fill(features, part)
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
                    self.columns[name] = np.empty(
                        (*values.shape[:-1], self._n_features), values.dtype
                    )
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


def _facts(matrix: Matrix, task: _Task, cost: Cost, resources: Resources) -> dict[Fact, bool]:
    # Many classes of many features may not fit side by side, while a few columns do.
    tile = plan.smallest_tile_bytes(matrix, cost)
    memory = cluster.thread_memory(resources)
    fits = 2 * tile <= memory or tile <= scan.smallest_column_bytes(matrix, cost)
    from_runs = all(each.band_bytes() is not None for each in task.summaries)
    return routes.layout_facts(matrix, resources) | {
        Fact.MERGEABLE: len(task.mergeable) == len(task.summaries),
        Fact.FROM_RUNS: from_runs and task.grouping.levels is None,
        Fact.FEW_CLASSES: task.grouping.classes <= _FEW_CLASSES,
        Fact.TILES_FIT: fits,
    }


def _by_classes(
    matrix: Matrix, task: _Task, cost: Cost, resources: Resources
) -> _ColumnChunks | None:
    """None if the budget is too small."""
    if not (threads := classwise.classwise_threads(matrix, task.mergeable, resources)):
        return None
    totals = classwise.by_class(matrix, task.mergeable, threads)
    return _finished(totals, slice(0, matrix.shape[1]), task, cost, resources)


def _by_tiles(matrix: Matrix, task: _Task, cost: Cost, resources: Resources) -> _ColumnChunks:
    """Gather each band of features down its tiles."""
    results = scan.scan_tiles(matrix, task, cost, resources, _TITLE, task.merged)
    for band, tiles in groupby(results, lambda result: result[0][1]):
        totals: Totals = {}
        for _, found in tiles:
            if isinstance(found, dict):
                yield band, found
            elif found is not None:
                totals = totals or {s.key: s.total(found.parts[s.key]) for s in task.mergeable}
                for key, part in found.parts.items():
                    totals[key].add(part, found.labels)
        if totals:
            yield from _finished(totals, band, task, cost, resources)


def _by_bands(
    matrix: Matrix, task: _Task, cost: Cost, resources: Resources
) -> _ColumnChunks | None:
    """Fill the table from the runs in CSR's rows. None if the values or the budget forbid it."""
    # Sums come first: they count the values on the way, which ranks need too.
    summaries = sorted(task.summaries, key=lambda each: not isinstance(each, MergeableSummary))
    budget = min(_BAND_REDUCED_BYTES, resources.memory / 16)
    step = max(int(budget // cost.per_feature), 1)

    def fill(bands: list[Band], features: slice) -> bool:
        assert task.table is not None
        parts_of = {each.key: each.of_band(*bands) for each in summaries}
        for run in plan.even_slices(features.stop - features.start, step):
            columns = task.finish({key: part_of(run) for key, part_of in parts_of.items()})
            task.table.fill(slice(features.start + run.start, features.start + run.stop), columns)
        return True

    rest = replace(resources, memory=int(resources.memory - 2 * budget))
    feature_bytes = sum(each.band_bytes() or 0 for each in summaries)
    filled = list(row_runs.scan_bands(matrix, task.grouping, fill, feature_bytes, rest, _TITLE))
    return iter(()) if filled else None


def _by_columns(matrix: Matrix, task: _Task, cost: Cost, resources: Resources) -> _ColumnChunks:
    results = scan.scan_columns(matrix, task, cost, resources, _TITLE)
    return ((columns, result) for columns, result in results if isinstance(result, dict))


_ROUTES = {"classes": _by_classes, "tiles": _by_tiles, "bands": _by_bands, "columns": _by_columns}


def _finished(
    totals: Totals, band: slice, task: _Task, cost: Cost, resources: Resources
) -> _ColumnChunks:
    """Reduce the totals of a band, a cacheful of features at a time."""

    def finish(run: slice) -> tuple[slice, Columns]:
        parts = {key: total.of_features(run) for key, total in totals.items()}
        return slice(band.start + run.start, band.start + run.stop), task.finish(parts)

    budget = min(_REDUCED_BYTES, resources.memory // 8)
    runs = plan.even_slices(band.stop - band.start, max(int(budget // cost.per_feature), 1))
    return in_threads(
        finish, runs, plan.threads_within(resources.memory / 4, budget, resources.threads)
    )
