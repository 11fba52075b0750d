"""Running a function over every block of a matrix, within the budget, in a fixed order."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TypeVar

from fastfs.data.blocks import column_run, is_sparse
from fastfs.data.matrix import Matrix
from fastfs.engine import cluster, plan, regroup, spill
from fastfs.engine.plan import SHARES, BlockFunction, Cost, Tile
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.threads import in_threads
from fastfs.types import Array, Block

Result = TypeVar("Result")
_Job = tuple[BlockFunction[Result], Cost, Tile]

#: How many values of whole columns a function gets at a time: few enough to stay in cache.
_DENSE_STEP, _SPARSE_STEP = 1 << 20, 1 << 18
#: The most for a function that minds the cache itself. Small steps would leave it waiting for the
#: GIL, which Python holds for a tenth of each.
_LARGE_STEP = 1 << 22
#: Such a function takes this many features at once, one in each SIMD lane.
_STRIP_WIDTH = 8
#: How many of a CSR row's values make it worth a visit, when a panel is gathered in place.
_VALUES_PER_VISIT = 64
#: How many tiles are queued after the panels. Their results wait in memory for the last panel.
_FILLERS = 4


def scan_tiles(
    matrix: Matrix,
    function: BlockFunction[Result],
    cost: Cost,
    resources: Resources,
    title: str,
    *,
    by_thread: bool = False,
) -> Iterator[tuple[Tile, Result]]:
    """Read each part once, in rectangles that suit the layout, down each band of features.

    `by_thread` is for a function whose result for a feature does not depend on its neighbours.
    """
    resources.require(plan.smallest_tile_bytes(matrix, cost), "read this layout")
    tiles = []
    if by_thread and resources.client is None:
        tiles = plan.thread_shares(matrix, cost, resources.memory, resources.threads)
    tiles = tiles or plan.plan_tiles(matrix, cost, resources.memory)
    if resources.client is None:
        return _run_jobs(matrix, [(function, cost, tile) for tile in tiles], resources, title)
    results = cluster.tiles_on_cluster(matrix, function, tiles, resources.client)
    return tracked(zip(tiles, results, strict=True), len(tiles), title, resources.progress)


def smallest_column_bytes(matrix: Matrix, cost: Cost) -> float:
    """The least budget under which `scan_columns` works."""
    if not _regroupable(matrix):
        return plan.smallest_tile_bytes(matrix, cost)
    height = matrix.shape[0]
    column = height * _regrouped_value_bytes(matrix) + cost.of(height, 1, height)
    return max(column, plan.smallest_tile_bytes(matrix, regroup.regrouping_cost(matrix)))


def scan_columns(
    matrix: Matrix, function: BlockFunction[Result], cost: Cost, resources: Resources, title: str
) -> Iterator[tuple[slice, Result]]:
    """Run a function on whole columns, dense or CSC, from left to right."""
    least = smallest_column_bytes(matrix, cost)
    resources.require(least, "read this layout by whole features")
    if resources.client is not None:
        job = matrix, function, cost, resources, title
        yield from cluster.columns_on_cluster(*job, scan_columns, least)
        return
    height, width = matrix.shape
    if not _needs_regrouping(matrix, cost, resources.memory):
        panels = _Panels(height, cost, plan.read_bytes(matrix), matrix.offsets, resources)
        read = partial(matrix.read, slice(0, height))
        yield from panels.run(read, panels.cut(slice(0, width), matrix.grain[1]), function, title)
    else:
        yield from _regrouped(matrix, function, cost, resources, title)


def scan_panels_and_tiles(
    matrix: Matrix,
    functions: tuple[BlockFunction[Result], BlockFunction[Result]],
    costs: tuple[Cost, Cost],
    resources: Resources,
    title: str,
) -> Iterator[tuple[Tile, Result]]:
    """Scan a dense array by whole columns for one function, and by tiles for another.

    They share a queue, so threads that are left without a panel go on to the tiles.
    """
    resources.require(smallest_column_bytes(matrix, costs[0]), "read this layout by whole features")
    panels = _tall_panels(matrix, costs[0], resources)
    tiles = plan.plan_tiles(matrix, costs[1], resources.memory)
    jobs = [(functions[1], costs[1], tile) for tile in tiles]
    at = max(len(tiles) - _FILLERS, 0)
    jobs[at:at] = [(functions[0], costs[0], panel) for panel in panels]
    return _run_jobs(matrix, jobs, resources, title, _FILLERS)


def _run_jobs(
    matrix: Matrix,
    jobs: list[_Job[Result]],
    resources: Resources,
    title: str,
    extra: int = 0,
) -> Iterator[tuple[Tile, Result]]:
    largest = max(plan.tile_bytes(matrix, cost, tile) for _, cost, tile in jobs)
    threads = plan.threads_within(resources.memory, largest, resources.threads)
    results = in_threads(partial(_run_job, matrix), jobs, threads, extra)
    return tracked(results, len(jobs), title, resources.progress)


def _run_job(matrix: Matrix, job: _Job[Result]) -> tuple[Tile, Result]:
    function, _, tile = job
    return tile, function(matrix.read(*tile), *tile)


def _tall_panels(matrix: Matrix, cost: Cost, resources: Resources) -> list[Tile]:
    """Each panel is a pass over all the rows, so take wide ones if every thread can have one."""
    rows, width = slice(0, matrix.shape[0]), matrix.shape[1]
    cuts = _Panels(rows.stop, cost, 0, None, resources).cut(slice(0, width), 1)
    wide = plan.even_slices(width, 4 * _STRIP_WIDTH, _STRIP_WIDTH)
    largest = max(plan.tile_bytes(matrix, cost, (rows, cut)) for cut in wide)
    if resources.threads <= min(len(wide), resources.memory / largest) and len(wide) < len(cuts):
        cuts = wide
    return [(rows, cut) for cut in cuts]


def _regrouped(
    matrix: Matrix, function: BlockFunction[Result], cost: Cost, resources: Resources, title: str
) -> Iterator[tuple[slice, Result]]:
    height, width = matrix.shape
    least = max(resources.memory / 3, smallest_column_bytes(matrix, cost))
    spare = resources.memory - regroup.stored_bytes(matrix)
    copying = resources if spare < least else replace(resources, memory=spare)
    source = regroup.Source(matrix, copying)
    offsets, in_place = source.count_columns() if matrix.sparse else (None, False)
    values = (height * width if offsets is None else int(offsets[-1])) // regroup.MOST_PIECES

    if offsets is not None and in_place:
        rest = replace(resources, memory=resources.memory * 2 // 3)
        panels = _Panels(height, cost, plan.value_bytes(matrix), offsets, rest)
        cuts = panels.cut(slice(0, width), 1, max(values, _VALUES_PER_VISIT * height))
        if rest.memory >= least and 4 * height * (len(cuts) + 1) <= resources.memory / 3:
            read = regroup.SparseInPlace(source, cuts, offsets).read
            yield from panels.run(read, cuts, function, title)
            return

    panels = _Panels(height, cost, _regrouped_value_bytes(matrix), offsets, copying)
    cuts = [cut for band in source.bands for cut in panels.cut(band, 1, values)]
    with spill.store(on_disk=spare < least) as store:
        if offsets is None:
            read = regroup.DenseCopy(source, cuts, store).read
        else:
            read = regroup.SparseCopy(source, cuts, offsets, store).read
        yield from panels.run(read, cuts, function, title)


def _regroupable(matrix: Matrix) -> bool:
    return matrix.by_rows if matrix.sparse else matrix.grain[1] > 1 or matrix.grain[0] > 1


def _regrouped_value_bytes(matrix: Matrix) -> int:
    return plan.value_bytes(matrix) + matrix.sparse * regroup.entry_dtype(matrix).itemsize


def _needs_regrouping(matrix: Matrix, cost: Cost, memory: int) -> bool:
    if matrix.sparse or not _regroupable(matrix):
        return _regroupable(matrix)
    height, width = matrix.shape
    narrowest = min(matrix.grain[1], width)
    held = height * narrowest * plan.read_bytes(matrix) + 2 * narrowest * cost.per_feature
    too_few_tasks = height * narrowest > 4 * _DENSE_STEP and width < 4 * narrowest
    return too_few_tasks or held > memory / 3 or held + cost.of(height, 1, height) > memory


class _Panels:
    """Ranges of whole columns. A task reads one, and hands it to the function in steps."""

    def __init__(
        self, height: int, cost: Cost, held: float, offsets: Array | None, resources: Resources
    ) -> None:
        self.height, self.cost, self.held = height, cost, held
        self.offsets, self.resources = offsets, resources
        self.room = resources.memory / SHARES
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
                result = function(column_run(block, step), slice(0, self.height), columns)
                results.append((columns, result))
            return results

        largest = max(map(self._bytes, panels))
        threads = plan.threads_within(self.resources.memory, largest, self.resources.threads)
        results = in_threads(task, panels, threads)
        return chain.from_iterable(tracked(results, len(panels), title, self.resources.progress))

    def _cut(self, columns: slice, cost: Cost, values: int, grain: int = 1) -> list[slice]:
        if self.offsets is None:
            fixed = cost.of(self.height, 0, 0)
            column = self.height * self.held + cost.of(self.height, 1, self.height) - fixed
            most = min(max(values // self.height, 16), int((self.room - fixed) // max(column, 1)))
            if cost.keeps_cached:  # Two threads that fill their lanes beat six that cannot.
                in_half = (self.resources.memory / 2 - fixed) // max(column, 1)
                most = max(most, min(_STRIP_WIDTH, int(in_half)))
                if grain == 1 and most >= 2 * _STRIP_WIDTH:
                    grain = _STRIP_WIDTH
            runs = plan.even_slices(columns.stop - columns.start, most, grain)
        else:
            offsets = self.offsets[columns.start : columns.stop + 1]
            runs = plan.sparse_runs(offsets, self.height, cost, self.held, self.room, values)
        return [slice(columns.start + run.start, columns.start + run.stop) for run in runs]

    def _steps(self, panel: slice, block: Block) -> list[slice]:
        step = _SPARSE_STEP if is_sparse(block) else self._dense_step
        steps = self._cut(panel, self.cost, 2 * step)
        return [slice(each.start - panel.start, each.stop - panel.start) for each in steps]

    def _values(self, columns: slice) -> int:
        if self.offsets is None:
            return int(self.height * (columns.stop - columns.start))
        return int(self.offsets[columns.stop] - self.offsets[columns.start])

    def _bytes(self, panel: slice) -> float:
        values, width = self._values(panel), panel.stop - panel.start
        whole = self.cost.of(self.height, width, values)
        least = min(width, _STRIP_WIDTH) if self.cost.keeps_cached and self.offsets is None else 1
        step = self.cost.of(self.height, least, min(values, least * self.height))
        stepped = max(self.room, step) + 2 * width * self.cost.per_feature
        return values * self.held + min(whole, stepped)
