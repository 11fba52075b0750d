"""Running a function over every block of a matrix, within the budget, in a fixed order."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TypeVar

from fastfs._utils.threads import in_threads
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import column_run, is_sparse
from fastfs.data.matrix import Matrix
from fastfs.engine import cluster, plan, regroup, routes, spill
from fastfs.engine.plan import SHARES, BlockFunction, Cost, Tile
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.engine.routes import Fact

Result = TypeVar("Result")

#: How many values of whole columns a function gets at a time: few enough to stay in cache.
_DENSE_STEP, _SPARSE_STEP = 1 << 20, 1 << 18
#: The most for a function that minds the cache itself. Small steps would leave it waiting for the
#: GIL, which Python holds for a tenth of each.
_LARGE_STEP = 1 << 22
#: Such a function takes this many features at once, one in each SIMD lane.
_STRIP_WIDTH = 8


def scan_tiles(
    matrix: Matrix,
    function: BlockFunction[Result],
    cost: Cost,
    resources: Resources,
    title: str,
    merge: cluster.Merge[Result] | None = None,
) -> Iterator[tuple[Tile, Result]]:
    """Read each part once, in rectangles that suit the layout, down each band of features.

    A cluster's workers `merge` the results of adjacent tiles, rather than send each.
    """
    resources.require(plan.smallest_tile_bytes(matrix, cost), "read this layout")
    if resources.client is not None:
        return cluster.tiles_on_cluster(matrix, function, cost, resources, title, merge)
    tiles = plan.plan_tiles(matrix, cost, resources.memory)
    largest = max(plan.tile_bytes(matrix, cost, tile) for tile in tiles)
    threads = plan.threads_within(resources.memory, largest, resources.threads)
    results = in_threads(lambda tile: function(matrix.read(*tile), *tile), tiles, threads)
    return tracked(zip(tiles, results, strict=True), len(tiles), title, resources.progress)


def smallest_column_bytes(matrix: Matrix, cost: Cost) -> float:
    """The least budget under which `scan_columns` works."""
    if not routes.is_interleaved(matrix):
        return plan.smallest_tile_bytes(matrix, cost)
    n_samples = matrix.shape[0]
    column = n_samples * _regrouped_value_bytes(matrix) + cost.of(n_samples, 1, n_samples)
    return max(column, plan.smallest_tile_bytes(matrix, regroup.regrouping_cost(matrix)))


def scan_columns(
    matrix: Matrix, function: BlockFunction[Result], cost: Cost, resources: Resources, title: str
) -> Iterator[tuple[slice, Result]]:
    """Run a function on whole columns, dense or CSC, from left to right."""
    least = smallest_column_bytes(matrix, cost)
    resources.require(least, "read this layout by whole features")
    facts = routes.layout_facts(matrix, resources)
    facts[Fact.WIDE_GRAIN] = _has_wide_grain(matrix, cost, resources.memory)
    job = matrix, function, cost, resources, title
    match next(routes.choose("columns", facts)):
        case "cluster":
            yield from cluster.columns_on_cluster(*job, scan_columns, least)
        case "regrouping":
            yield from _regrouped(*job)
        case "panels":
            yield from _in_panels(*job)


def _in_panels(
    matrix: Matrix, function: BlockFunction[Result], cost: Cost, resources: Resources, title: str
) -> Iterator[tuple[slice, Result]]:
    n_samples, n_features = matrix.shape
    panels = _Panels(n_samples, cost, plan.read_bytes(matrix), matrix.offsets, resources)
    read = partial(matrix.read, slice(0, n_samples))
    return panels.run(read, panels.cut(slice(0, n_features), matrix.grain[1]), function, title)


def _regrouped(
    matrix: Matrix, function: BlockFunction[Result], cost: Cost, resources: Resources, title: str
) -> Iterator[tuple[slice, Result]]:
    n_samples, n_features = matrix.shape
    least = max(resources.memory / 3, smallest_column_bytes(matrix, cost))
    spare = resources.memory - regroup.stored_bytes(matrix)
    copying = resources if spare < least else replace(resources, memory=spare)
    source = regroup.Source(matrix, copying)
    offsets = source.count_columns() if matrix.sparse else None
    values = (
        n_samples * n_features if offsets is None else int(offsets[-1])
    ) // regroup.MOST_PIECES
    panels = _Panels(n_samples, cost, _regrouped_value_bytes(matrix), offsets, copying)
    cuts = [cut for band in source.bands for cut in panels.cut(band, 1, values)]
    with spill.store(on_disk=spare < least) as store:
        if offsets is None:
            read = regroup.DenseCopy(source, cuts, store).read
        else:
            read = regroup.SparseCopy(source, cuts, offsets, store).read
        yield from panels.run(read, cuts, function, title)


def _regrouped_value_bytes(matrix: Matrix) -> int:
    return plan.value_bytes(matrix) + matrix.sparse * regroup.entry_dtype(matrix).itemsize


def _has_wide_grain(matrix: Matrix, cost: Cost, memory: int) -> bool:
    n_samples, n_features = matrix.shape
    narrowest = min(matrix.grain[1], n_features)
    panel = n_samples * narrowest * plan.read_bytes(matrix) + 2 * narrowest * cost.per_feature
    too_few_tasks = n_samples * narrowest > 4 * _DENSE_STEP and n_features < 4 * narrowest
    return too_few_tasks or panel > memory / 3 or panel + cost.of(n_samples, 1, n_samples) > memory


class _Panels:
    """Ranges of whole columns. A task reads one, and hands it to the function in steps."""

    def __init__(
        self,
        n_samples: int,
        cost: Cost,
        block_bytes: float,
        offsets: Array | None,
        resources: Resources,
    ) -> None:
        self.n_samples, self.cost, self.block_bytes = n_samples, cost, block_bytes
        self.offsets, self.resources = offsets, resources
        self.budget = resources.memory / SHARES
        self._dense_step = _LARGE_STEP if cost.keeps_cached else _DENSE_STEP

    def cut(self, columns: slice, grain: int, values: int = 0) -> list[slice]:
        """Panels of one step each, unless the grain or `values` asks for more."""
        step = _SPARSE_STEP
        if self.offsets is None:
            step = min(max(self._values(columns) // 4, _DENSE_STEP), self._dense_step)
        if values <= step:
            return self._cut(columns, self.cost, step, grain)
        return self._cut(columns, Cost(per_feature=self.cost.per_feature), values, grain)

    def run(
        self,
        read: Callable[[slice], Block],
        panels: list[slice],
        function: BlockFunction[Result],
        title: str,
    ) -> Iterator[tuple[slice, Result]]:
        def task(panel: slice) -> list[tuple[slice, Result]]:
            block, results = read(panel), []
            for step in self._steps(panel, block):
                columns = slice(panel.start + step.start, panel.start + step.stop)
                result = function(column_run(block, step), slice(0, self.n_samples), columns)
                results.append((columns, result))
            return results

        largest = max(map(self._bytes, panels))
        threads = plan.threads_within(self.resources.memory, largest, self.resources.threads)
        results = in_threads(task, panels, threads)
        return chain.from_iterable(tracked(results, len(panels), title, self.resources.progress))

    def _cut(self, columns: slice, cost: Cost, values: int, grain: int = 1) -> list[slice]:
        if self.offsets is None:
            fixed = cost.of(self.n_samples, 0, 0)
            column = (
                self.n_samples * self.block_bytes
                + cost.of(self.n_samples, 1, self.n_samples)
                - fixed
            )
            most = min(
                max(values // self.n_samples, 16), int((self.budget - fixed) // max(column, 1))
            )
            if cost.keeps_cached:  # Two threads that fill their lanes beat six that cannot.
                in_half = (self.resources.memory / 2 - fixed) // max(column, 1)
                most = max(most, min(_STRIP_WIDTH, int(in_half)))
                if grain == 1 and most >= 2 * _STRIP_WIDTH:
                    grain = _STRIP_WIDTH
            runs = plan.even_slices(columns.stop - columns.start, most, grain)
        else:
            offsets = self.offsets[columns.start : columns.stop + 1]
            runs = plan.sparse_runs(
                offsets, self.n_samples, cost, self.block_bytes, self.budget, values
            )
        return [slice(columns.start + run.start, columns.start + run.stop) for run in runs]

    def _steps(self, panel: slice, block: Block) -> list[slice]:
        step = _SPARSE_STEP if is_sparse(block) else self._dense_step
        steps = self._cut(panel, self.cost, 2 * step)
        return [slice(each.start - panel.start, each.stop - panel.start) for each in steps]

    def _values(self, columns: slice) -> int:
        if self.offsets is None:
            return int(self.n_samples * (columns.stop - columns.start))
        return int(self.offsets[columns.stop] - self.offsets[columns.start])

    def _bytes(self, panel: slice) -> float:
        values, n_features = self._values(panel), panel.stop - panel.start
        whole = self.cost.of(self.n_samples, n_features, values)
        least = (
            min(n_features, _STRIP_WIDTH) if self.cost.keeps_cached and self.offsets is None else 1
        )
        step = self.cost.of(self.n_samples, least, min(values, least * self.n_samples))
        stepped = max(self.budget, step) + 2 * n_features * self.cost.per_feature
        return values * self.block_bytes + min(whole, stepped)
