"""The block tasks of a scan, run on a `dask.distributed` cluster.

Workers read files themselves. Nothing is scattered: every task can be run again from its
description, so a lost worker costs time and changes no result.
"""

import math
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from fastfs._utils.slices import shifted
from fastfs._utils.types import Array, Block
from fastfs.data.dask_arrays import DaskMatrix, as_block
from fastfs.data.matrix import Matrix, in_memory, split_by_weight
from fastfs.data.views import FeatureSubset, Mapped
from fastfs.engine import exchange, plan, regroup
from fastfs.engine.plan import BlockFunction, Cost, Tile
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError

if TYPE_CHECKING:
    from distributed import Client, Future

Result = TypeVar("Result")
Value = TypeVar("Value")
#: From the results of two tiles, one below the other, to that of both. It may change the first.
Merge = Callable[[Result, Result], Result]
#: `scan_columns`, whose module imports this one.
_Scan = Callable[..., Iterator[tuple[slice, Any]]]
_Placed = list[tuple[slice, Result]]

_WAIT_FOR_WORKERS_SECONDS = 60
_WINDOWS_PER_THREAD = 4
#: Bands are planned from so many stretches of rows, with so many values each.
_SAMPLED_STRETCHES, _SAMPLED_VALUES = 16, 1 << 15


def thread_memory(resources: Resources) -> int:
    """The budget that one task may count on. A worker's threads share its own."""
    if resources.client is None:
        return resources.memory
    return resources.memory // max(_worker_threads(resources.client))


def tiles_on_cluster(
    matrix: Matrix,
    function: BlockFunction[Result],
    cost: Cost,
    resources: Resources,
    title: str,
    merge: Merge[Result] | None,
) -> Iterator[tuple[Tile, Result]]:
    """With `merge`, a task goes down a range of a file's rows, and sends back one result."""
    memory = min(resources.memory, plan.SHARES // 2 * thread_memory(resources))
    tiles = plan.plan_tiles(matrix, cost, memory)
    # Both the tasks and their results grow few beside the data, whatever the cluster.
    most = math.isqrt(len(tiles)) // 2 + 1 if merge and matrix.on_disk else 1
    bands = (list(band) for _, band in groupby(tiles, lambda tile: tile[1]))
    tasks = [band[at : at + most] for band in bands for at in range(0, len(band), most)]
    job = _Job(matrix if matrix.on_disk else None, matrix.dtype, function, merge=merge)
    results = _in_order(resources.client, _run_tiles, job, matrix, tasks)
    spans = ((slice(task[0][0].start, task[-1][0].stop), task[0][1]) for task in tasks)
    return tracked(zip(spans, results, strict=True), len(tasks), title, resources.progress)


def columns_on_cluster(
    matrix: Matrix,
    function: BlockFunction[Result],
    cost: Cost,
    resources: Resources,
    title: str,
    scan: _Scan,
    least_memory: float,
) -> Iterator[tuple[slice, Result]]:
    """Each task takes a window of features, and runs one machine's `scan` on it."""
    count, memory = sum(_worker_threads(resources.client)), thread_memory(resources)
    n_samples, n_features = matrix.shape
    job = _Job(matrix if matrix.on_disk else None, matrix.dtype, function, cost, memory, scan)
    if exchange.suits(matrix, memory):
        return _exchanged(matrix, job, resources, title, count)
    job = replace(job, memory=max(memory, 2 * int(least_memory)))
    if not matrix.on_disk:
        count = max(count * _WINDOWS_PER_THREAD, 2 * regroup.stored_bytes(matrix) // job.memory)
    elif matrix.grain[1] * count <= n_features:  # Else each window reads the whole file.
        count *= _WINDOWS_PER_THREAD
    grain = matrix.grain[1] if matrix.grain[1] * count <= n_features else 1
    windows = [
        [(slice(0, n_samples), run)]
        for run in plan.even_slices(n_features, -(-n_features // count), grain)
    ]
    results = _in_order(resources.client, _run_window, job, matrix, windows)
    return chain.from_iterable(tracked(results, len(windows), title, resources.progress))


@dataclass(frozen=True)
class _Job(Generic[Result]):
    """What all tasks share. `matrix` is None where their blocks come with them."""

    matrix: Matrix | None
    dtype: np.dtype[Any]
    function: BlockFunction[Result]
    cost: Cost = Cost()  # noqa: RUF009
    memory: int = 0
    scan: _Scan | None = None
    merge: Merge[Result] | None = None
    #: Of an exchange: its bands, and the maps that their blocks have yet to go through.
    bands: Sequence[slice] = ()
    maps: Sequence[Mapped] = ()

    def received(self, block: Block) -> Block:
        return as_block(block, self.dtype) if isinstance(block, np.ndarray) else block

    def scanned(self, window: Matrix, start: int, memory: int) -> _Placed[Result]:
        """The results on a window of whole features, of which the first is `start`."""

        def placed(part: Block, rows: slice, columns: slice) -> tuple[slice, Result]:
            columns = shifted(columns, start)
            for each in self.maps:
                part = each.mapped(part, rows, columns)
            return columns, self.function(part, rows, columns)

        # The caller has checked the budget, so a feature too long for this share is read anyway.
        memory = max(memory, int(plan.smallest_tile_bytes(window, self.cost)) + 1)
        assert self.scan is not None
        results = self.scan(window, placed, self.cost, Resources(1, memory), "")
        return [result for _, result in results]


def _run_tiles(job: _Job[Result], tiles: list[Tile], block: Block) -> Result:
    if job.matrix is None:
        return job.function(job.received(block), *tiles[0])
    results = (job.function(job.matrix.read(*tile), *tile) for tile in tiles)
    return reduce(job.merge, results) if job.merge else next(results)


def _run_window(job: _Job[Result], tiles: list[Tile], block: Block) -> _Placed[Result]:
    start, stop = tiles[0][1].start, tiles[0][1].stop
    if job.matrix is None:
        return job.scanned(in_memory(job.received(block)), start, job.memory)
    return job.scanned(FeatureSubset(job.matrix, np.arange(start, stop)), start, job.memory)


def _exchanged(
    matrix: Matrix, job: _Job[Result], resources: Resources, title: str, threads: int
) -> Iterator[tuple[slice, Result]]:
    """Workers read ranges of rows, and exchange them for bands of whole features."""
    from distributed import as_completed

    client, (stored, maps), cost = resources.client, exchange.unmapped(matrix), job.cost
    assert client is not None
    if maps:
        densifies = cost.densifies or stored.sparse != matrix.sparse
        cost = replace(
            cost, per_value=cost.per_value + plan.read_bytes(matrix), densifies=densifies
        )
    ranges = exchange.row_ranges(stored, job.memory, threads)
    weights = _column_lengths(stored, ranges, client) * plan.value_bytes(stored)
    weights = np.append(0, (weights + cost.per_feature / 4).cumsum())
    bands = split_by_weight(weights, int(min(job.memory / 6, weights[-1] / (2 * threads - 0.5))))
    job = replace(job, matrix=stored, cost=cost, bands=bands, maps=maps)
    with exchange.quietly(), _sharing(client, job) as (shared, pending):
        pending += exchange.exchanged(client, shared, _cut, ranges, _run_band, bands)
        numbers = {future.key: number for number, future in enumerate(pending)}
        # Results are taken as they come, so that they do not pile up on the workers.
        found, done = {}, as_completed(pending, loop=client.loop)
        for future in tracked(done, len(bands), title, resources.progress):
            found[numbers[future.key]] = future.result()
            future.release()
    for number in range(len(bands)):
        yield from found.pop(number)


def _column_lengths(stored: Matrix, ranges: list[slice], client: "Client") -> Array:
    """About how many values each feature has."""
    (n_samples, n_features), offsets = stored.shape, stored.offsets
    if offsets is None:
        return np.full(n_features, n_samples)
    sample = []
    for rows in ranges[:: max(len(ranges) // _SAMPLED_STRETCHES, 4)]:
        stop = int(offsets.searchsorted(offsets[rows.start] + _SAMPLED_VALUES))
        sample.append([(slice(rows.start, min(stop, rows.stop)), slice(0, n_features))])
    job = _Job(stored, stored.dtype, regroup.column_lengths)
    seen = sum(_in_order(client, _run_tiles, job, stored, sample))
    read = sum(offsets[rows.stop] - offsets[rows.start] for ((rows, _),) in sample)
    return np.asarray(np.minimum((seen + 0.1) * offsets[-1] / max(read, 1), n_samples))


def _cut(job: _Job[Any], rows: slice) -> Array:
    assert job.matrix is not None
    return exchange.pieces_of(job.matrix.read_rows(rows), job.bands)


def _run_band(job: _Job[Result], band: slice, pieces: Array) -> _Placed[Result]:
    assert job.matrix is not None
    results, start = [], band.start
    for block in exchange.joined(pieces, job.matrix, job.memory // 4):
        # On one thread, a scan holds only one of its shares: here a quarter of the memory.
        results += job.scanned(in_memory(block), start, job.memory * plan.SHARES // 4)
        start += block.shape[1]
        del block  # The next needs its memory.
    return results


def _in_order(
    client: "Client",
    run: Callable[..., Result],
    job: _Job[Value],
    matrix: Matrix,
    tasks: Iterable[list[Tile]],
) -> Iterator[Result]:
    """Yield results in the order of the tasks, with a bounded number under way.

    Only a file's tasks may have several tiles.
    """
    most = 2 * sum(_worker_threads(client))
    with _sharing(client, job) as (shared, pending):
        for tiles in tasks:
            if len(pending) == most:
                yield pending.popleft().result()
            block = None
            if isinstance(matrix, DaskMatrix):
                block = client.compute(matrix.array[tiles[0]])
            elif not matrix.on_disk:
                block = matrix.read(*tiles[0])
            with _large_tasks():
                pending.append(client.submit(run, shared, tiles, block, pure=False))
        while pending:
            yield pending.popleft().result()


@contextmanager
def _sharing(client: "Client", job: _Job[Value]) -> Iterator[tuple["Future", deque["Future"]]]:
    """The job on the cluster, and a queue for the tasks under way. All are cancelled on leaving."""
    import cloudpickle
    from distributed import KilledWorker

    with _large_tasks():
        shared = client.submit(pickle.loads, cloudpickle.dumps(job), pure=False)
    pending: deque[Future] = deque()
    try:
        yield shared, pending
    except KilledWorker as error:
        raise InputError(
            "The same task ended several Dask workers in a row. If they run out of memory, set "
            "memory= well below each worker's limit."
        ) from error
    finally:
        client.cancel([*pending, shared])


@contextmanager
def _large_tasks() -> Iterator[None]:
    """Dask would advise scattering what is large, but could not then make it again."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        yield


def _worker_threads(client: "Client") -> list[int]:
    try:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)
    except TimeoutError as error:
        raise InputError("The Dask cluster has no workers. Start some, and try again.") from error
    return list(client.nthreads().values()) or [1]
