"""Running a function over every block of a matrix, within the budget, in a fixed order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TypeVar

from fastfs._utils.slices import length_of, shifted
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import column_run
from fastfs.data.matrix import Matrix
from fastfs.engine import cluster, plan, regroup, routes, spill
from fastfs.engine.plan import SHARES, BlockFunction, Cost, Tile
from fastfs.engine.resources import Resources
from fastfs.engine.routes import Fact
from fastfs.engine.tasks import run_on_tiles, run_tasks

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
    return zip(tiles, run_on_tiles(matrix, tiles, function, cost, resources, title), strict=True)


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
    route = next(routes.choose("columns", facts))
    if route == "cluster":
        yield from cluster.columns_on_cluster(
            matrix, function, cost, resources, title, scan_columns, least
        )
    elif route == "regrouping":
        yield from _regrouped(matrix, function, cost, resources, title)
    else:
        n_samples, n_features = matrix.shape
        panels = _Panels(n_samples, cost, plan.read_bytes(matrix), matrix.offsets, resources)
        cuts = panels.cut(slice(0, n_features), matrix.grain[1])
        yield from panels.run(partial(matrix.read, slice(0, n_samples)), cuts, function, title)


def _regrouped(
    matrix: Matrix, function: BlockFunction[Result], cost: Cost, resources: Resources, title: str
) -> Iterator[tuple[slice, Result]]:
    least = max(resources.memory / 3, smallest_column_bytes(matrix, cost))
    spare = resources.memory - regroup.stored_bytes(matrix)
    copying = resources if spare < least else replace(resources, memory=spare)
    source = regroup.Source(matrix, copying)
    offsets = source.count_columns() if matrix.sparse else None
    values = (matrix.n_values if offsets is None else int(offsets[-1])) // regroup.MOST_PIECES
    panels = _Panels(matrix.shape[0], cost, _regrouped_value_bytes(matrix), offsets, copying)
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


@dataclass(frozen=True)
class _Panels:
    """Ranges of whole columns. A task reads one, and hands it to the function in steps."""

    n_samples: int
    cost: Cost
    #: What reading takes for each value.
    block_bytes: float
    #: Those of CSC, or None for dense columns.
    offsets: Array | None
    resources: Resources

    def cut(self, columns: slice, grain: int, values: int = 0) -> list[slice]:
        """Panels of one step each, unless the grain or `values` asks for more."""
        step = min(max(self._values(columns) // 4, _DENSE_STEP), self._step)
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
            block, rows = read(panel), slice(0, self.n_samples)
            return [
                (step, function(column_run(block, shifted(step, -panel.start)), rows, step))
                for step in self._cut(panel, self.cost, 2 * self._step)
            ]

        largest = max(map(self._bytes, panels))
        return chain.from_iterable(run_tasks(task, panels, largest, self.resources, title))

    @property
    def _step(self) -> int:
        if self.offsets is not None:
            return _SPARSE_STEP
        return _LARGE_STEP if self.cost.keeps_cached else _DENSE_STEP

    def _cut(self, columns: slice, cost: Cost, values: int, grain: int = 1) -> list[slice]:
        n, budget = self.n_samples, self.resources.memory / SHARES
        if self.offsets is None:
            fixed = cost.of(n, 0, 0)
            column = max(n * self.block_bytes + cost.of(n, 1, n) - fixed, 1)
            most = min(max(values // n, 16), int((budget - fixed) // column))
            if cost.keeps_cached:  # Two threads that fill their lanes beat six that cannot.
                in_half = (self.resources.memory / 2 - fixed) // column
                most = max(most, min(_STRIP_WIDTH, int(in_half)))
                if grain == 1 and most >= 2 * _STRIP_WIDTH:
                    grain = _STRIP_WIDTH
            runs = plan.even_slices(length_of(columns), most, grain)
        else:
            offsets = self.offsets[columns.start : columns.stop + 1]
            runs = plan.sparse_runs(offsets, n, cost, self.block_bytes, budget, values)
        return [shifted(run, columns.start) for run in runs]

    def _values(self, columns: slice) -> int:
        if self.offsets is None:
            return self.n_samples * length_of(columns)
        return int(self.offsets[columns.stop] - self.offsets[columns.start])

    def _bytes(self, panel: slice) -> float:
        values, n_features = self._values(panel), length_of(panel)
        whole = self.cost.of(self.n_samples, n_features, values)
        least = min(n_features, _STRIP_WIDTH) if self._step == _LARGE_STEP else 1
        step = self.cost.of(self.n_samples, least, min(values, least * self.n_samples))
        stepped = max(self.resources.memory / SHARES, step) + 2 * n_features * self.cost.per_feature
        return values * self.block_bytes + min(whole, stepped)
