"""One scan of a matrix: summarise every feature, and reduce the summaries to columns."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from fastfs.data.matrix import Matrix
from fastfs.engine import classwise, plan, row_runs, scan
from fastfs.engine.grouping import Grouping
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.engine.summary import MergeableSummary, Parts, Summary, Total, shared
from fastfs.threads import in_threads
from fastfs.types import Array, Block, Columns

#: From the parts of some features to their values, with features on the last axis.
Reduction = Callable[[Parts], Columns]
_ColumnChunks = Iterator[tuple[slice, Columns]]

_TITLE = "Scoring"
#: How much is reduced at a time, to stay in cache.
_REDUCED_BYTES, _BAND_REDUCED_BYTES = 1 << 23, 1 << 24
#: The memory for one feature's columns.
_COLUMN_BYTES = 160
#: From this many rows on, panels are so narrow that sums are quicker in a scan of their own.
_TALL = 1 << 15


def summarise(
    matrix: Matrix, summaries: Iterable[Summary[Any]], reduce: Reduction, resources: Resources
) -> Columns:
    """Run `reduce` on threads as features become complete, and join what it returns.

    The summaries have one grouping. With its comparisons, each column is `[comparison, feature]`.
    """
    table = _Table(matrix.shape[1])
    task = _Task(list(shared(summaries)), reduce, table if resources.client is None else None)
    with np.errstate(all="ignore"):
        for features, part in _reduced_runs(matrix, task, resources, table):
            table.fill(features, part)
    return table.columns


class _Table:
    """The columns of all features, filled in from any thread."""

    def __init__(self, width: int) -> None:
        self.columns: Columns = {}
        self._width, self._lock = width, Lock()

    def fill(self, features: slice, part: Columns) -> None:
        with self._lock:
            for name, values in part.items():
                if name not in self.columns:
                    self.columns[name] = np.empty((*values.shape[:-1], self._width), values.dtype)
        for name, values in part.items():
            self.columns[name][..., features] = values


class _Unfinished(NamedTuple):
    """The parts of some of the rows, and the classes that those have."""

    parts: Parts
    labels: Array


@dataclass(frozen=True)
class _Task:
    summaries: Sequence[Summary[Any]]
    reduce: Reduction
    #: Where a thread puts the columns that it has finished. A cluster's workers return theirs.
    table: _Table | None

    @property
    def grouping(self) -> Grouping:
        return self.summaries[0].grouping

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
        found = self.parts(block, rows, columns)
        if found is None or block.shape[0] < len(self.grouping.codes):
            return found
        if self.table is None:
            return self.finish(found.parts)
        self.table.fill(columns, self.finish(found.parts))
        return None

    def parts(self, block: Block, rows: slice, columns: slice) -> _Unfinished | None:
        """None if no row of the block is used."""
        members = self.grouping.members(rows)
        if not len(members.rows):
            return None
        with np.errstate(all="ignore"):
            parts = {each.key: each.of_block(block, members) for each in self.summaries}
        return _Unfinished(parts, members.labels)

    def finish(self, parts: Parts) -> Columns:
        comparisons = self.grouping.comparisons
        with np.errstate(all="ignore"):
            if not comparisons:
                return self.reduce(parts)
            columns = self.reduce({s.key: s.compared(parts[s.key]) for s in self.summaries})
        return {name: values.reshape(comparisons, -1) for name, values in columns.items()}


def _reduced_runs(
    matrix: Matrix, task: _Task, resources: Resources, table: _Table
) -> _ColumnChunks:
    """Take the first route that applies.

    They are: CSR class by class; tiles as they are stored, or as blocks, merged; CSR by its rows'
    equal values; whole columns.
    """
    cost = task.cost(matrix)
    mergeable = [each for each in task.summaries if isinstance(each, MergeableSummary)]
    others = [each for each in task.summaries if not isinstance(each, MergeableSummary)]
    if not others:
        if threads := classwise.classwise_threads(matrix, mergeable, resources):
            totals = classwise.by_class(matrix, mergeable, threads)
            return _finished(totals, slice(0, matrix.shape[1]), task, cost, resources)
        for_tiles = plan.smallest_tile_bytes(matrix, cost)
        # Many classes of many features may not fit side by side, while a few columns do.
        if 2 * for_tiles <= resources.memory or for_tiles <= scan.smallest_column_bytes(
            matrix, cost
        ):
            tiles = scan.scan_tiles(matrix, task, cost, resources, _TITLE, by_thread=True)
            return _merged(tiles, mergeable, task, cost, resources)
    # Sums come first: they count the values on the way, which ranks need too.
    if _filled_by_bands(
        matrix, replace(task, summaries=mergeable + others), cost, resources, table
    ):
        return iter(())
    if mergeable and others and _is_tall_array(matrix, cost, resources):
        sums = replace(task, summaries=mergeable).cost(matrix)
        if plan.plan_tiles(matrix, sums, resources.memory)[0][1].stop == matrix.shape[1]:
            return _sums_apart(matrix, mergeable, task, resources)
    # Sorting takes longest to compile, so it goes first: see `cli.compiling`.
    task = replace(task, summaries=[*others, *mergeable])
    results = scan.scan_columns(matrix, task, cost, resources, _TITLE)
    return ((columns, result) for columns, result in results if isinstance(result, dict))


def _is_tall_array(matrix: Matrix, cost: Cost, resources: Resources) -> bool:
    """Whether panels are narrow, and the parts of all features may be kept until the end."""
    height, width = matrix.shape
    in_rows = matrix.resident and matrix.by_rows and not matrix.sparse
    narrow = cost.of(0, width, 0) < resources.memory / 32
    return in_rows and height >= _TALL and narrow and resources.client is None


def _sums_apart(
    matrix: Matrix, mergeable: Sequence[MergeableSummary[Any]], task: _Task, resources: Resources
) -> _ColumnChunks:
    """Gather the mergeable summaries from whole rows, and the others from whole columns."""
    others = replace(task, summaries=[each for each in task.summaries if each not in mergeable])
    sums = replace(task, summaries=mergeable)
    functions, costs = (others.parts, sums.parts), (others.cost(matrix), sums.cost(matrix))
    totals: dict[Hashable, Total] = {}
    panels = []
    for tile, found in scan.scan_panels_and_tiles(matrix, functions, costs, resources, _TITLE):
        if found is not None and mergeable[0].key in found.parts:
            totals = _added(totals, found, mergeable)
        elif found is not None:
            panels.append((tile[1], found.parts))
    for run, parts in panels:
        yield run, task.finish(parts | {key: each.of_features(run) for key, each in totals.items()})


def _added(
    totals: dict[Hashable, Total], found: _Unfinished, summaries: Sequence[MergeableSummary[Any]]
) -> dict[Hashable, Total]:
    totals = totals or {each.key: each.total(found.parts[each.key]) for each in summaries}
    for key, part in found.parts.items():
        totals[key].add(part, found.labels)
    return totals


def _filled_by_bands(
    matrix: Matrix, task: _Task, cost: Cost, resources: Resources, table: _Table
) -> bool:
    """Take CSR by the runs of equal values in its rows, if the summaries and the values allow."""
    sizes = [size for each in task.summaries if (size := each.band_bytes()) is not None]
    if len(sizes) < len(task.summaries) or task.grouping.levels is not None:
        return False
    room = min(_BAND_REDUCED_BYTES, resources.memory / 16)
    step = max(int(room // cost.per_feature), 1)

    def fill(band: row_runs.Band, features: slice) -> bool:
        parts_of = {each.key: each.of_band(band) for each in task.summaries}
        for run in plan.even_slices(band.width, step):
            columns = task.finish({key: part_of(run) for key, part_of in parts_of.items()})
            table.fill(slice(features.start + run.start, features.start + run.stop), columns)
        return True

    rest = replace(resources, memory=int(resources.memory - 2 * room))
    done = row_runs.scan_bands(matrix, task.grouping.codes, fill, sum(sizes), rest, _TITLE)
    return done is not None and all(done)


def _merged(
    results: Iterable[tuple[plan.Tile, _Unfinished | Columns | None]],
    summaries: Sequence[MergeableSummary[Any]],
    task: _Task,
    cost: Cost,
    resources: Resources,
) -> _ColumnChunks:
    """Gather each band of features down its tiles."""
    for band, tiles in groupby(results, lambda result: result[0][1]):
        totals: dict[Hashable, Total] = {}
        for _, found in tiles:
            if isinstance(found, dict):
                yield band, found
            elif found is not None:
                totals = _added(totals, found, summaries)
        if totals:
            yield from _finished(totals, band, task, cost, resources)


def _finished(
    totals: dict[Hashable, Total], band: slice, task: _Task, cost: Cost, resources: Resources
) -> _ColumnChunks:
    """Reduce the totals of a band, a cacheful of features at a time."""

    def finish(run: slice) -> tuple[slice, Columns]:
        parts = {key: total.of_features(run) for key, total in totals.items()}
        return slice(band.start + run.start, band.start + run.stop), task.finish(parts)

    room = min(_REDUCED_BYTES, resources.memory // 8)
    runs = plan.even_slices(band.stop - band.start, max(int(room // cost.per_feature), 1))
    return in_threads(
        finish, runs, plan.threads_within(resources.memory / 4, room, resources.threads)
    )
