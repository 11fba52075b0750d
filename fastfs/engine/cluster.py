"""The block tasks of a scan, run on a `dask.distributed` cluster.

Workers read files themselves. Nothing is scattered: every task can be run again from its
description, so a lost worker costs time and changes no result.
"""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from fastfs._utils.types import Block
from fastfs.data.dask_arrays import DaskMatrix, as_block
from fastfs.data.matrix import Matrix, in_memory
from fastfs.data.views import FeatureSubset
from fastfs.engine import plan, regroup
from fastfs.engine.plan import BlockFunction, Cost, Tile
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")
Value = TypeVar("Value")
#: `scan_columns`, whose module imports this one.
_Scan = Callable[..., Iterator[tuple[slice, Any]]]

_WAIT_FOR_WORKERS_SECONDS = 60
_WINDOWS_PER_THREAD = 4


def tiles_on_cluster(
    matrix: Matrix, function: BlockFunction[Result], tiles: list[Tile], client: "Client"
) -> Iterator[Result]:
    job = _Job(matrix if matrix.on_disk else None, matrix.dtype, function)
    return _in_order(client, _run_tile, job, matrix, tiles)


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
    threads = _worker_threads(resources.client)
    n_samples, n_features = matrix.shape
    memory = max(resources.memory // max(threads), 2 * int(least_memory))
    count = sum(threads)
    if not matrix.on_disk:
        count = max(count * _WINDOWS_PER_THREAD, 2 * regroup.stored_bytes(matrix) // memory)
    elif matrix.grain[1] * count <= n_features:  # Else each window reads the whole file.
        count *= _WINDOWS_PER_THREAD
    grain = matrix.grain[1] if matrix.grain[1] * count <= n_features else 1
    windows = [
        (slice(0, n_samples), run)
        for run in plan.even_slices(n_features, -(-n_features // count), grain)
    ]
    job = _Job(matrix if matrix.on_disk else None, matrix.dtype, function, cost, memory)
    results = _in_order(resources.client, partial(_run_window, scan), job, matrix, windows)
    return chain.from_iterable(tracked(results, len(windows), title, resources.progress))


@dataclass(frozen=True)
class _Job(Generic[Result]):
    """What all tasks share. `matrix` is None where their blocks come with them."""

    matrix: Matrix | None
    dtype: np.dtype[Any]
    function: BlockFunction[Result]
    cost: Cost = Cost()  # noqa: RUF009
    memory: int = 0

    def received(self, block: Block) -> Block:
        return as_block(block, self.dtype) if isinstance(block, np.ndarray) else block


def _run_tile(job: _Job[Result], tile: Tile, block: Block) -> Result:
    return job.function(job.matrix.read(*tile) if job.matrix else job.received(block), *tile)


def _run_window(
    scan: _Scan, job: _Job[Result], tile: Tile, block: Block
) -> list[tuple[slice, Result]]:
    start, stop = tile[1].start, tile[1].stop
    if job.matrix is None:
        window = in_memory(job.received(block))
    else:
        window = FeatureSubset(job.matrix, np.arange(start, stop))

    def placed(part: Block, rows: slice, columns: slice) -> tuple[slice, Result]:
        columns = slice(start + columns.start, start + columns.stop)
        return columns, job.function(part, rows, columns)

    results = scan(window, placed, job.cost, Resources(1, job.memory), "")
    return [result for _, result in results]


def _in_order(
    client: "Client",
    run: Callable[..., Result],
    job: _Job[Value],
    matrix: Matrix,
    tiles: Sequence[Tile],
) -> Iterator[Result]:
    """Yield results in the order of the tiles, with a bounded number under way."""
    import cloudpickle
    from distributed import Future, KilledWorker

    most = 2 * sum(_worker_threads(client))
    shared = client.submit(pickle.loads, cloudpickle.dumps(job), pure=False)
    pending: deque[Future] = deque()
    try:
        for tile in tiles:
            if len(pending) == most:
                yield pending.popleft().result()
            block = None
            if isinstance(matrix, DaskMatrix):
                block = client.compute(matrix.array[tile])
            elif not matrix.on_disk:
                block = matrix.read(*tile)
            pending.append(client.submit(run, shared, tile, block, pure=False))
        while pending:
            yield pending.popleft().result()
    except KilledWorker as error:
        raise InputError(
            "The same task ended several Dask workers in a row. If they run out of memory, set "
            "memory= well below each worker's limit."
        ) from error
    finally:
        client.cancel([*pending, shared])


def _worker_threads(client: "Client") -> list[int]:
    try:
        client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)
    except TimeoutError as error:
        raise InputError("The Dask cluster has no workers. Start some, and try again.") from error
    return list(client.nthreads().values()) or [1]
