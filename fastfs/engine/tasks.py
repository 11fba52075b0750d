"""Running tasks on as many of this machine's threads as the budget allows, in a fixed order."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from fastfs._utils.threads import in_threads
from fastfs.data.matrix import Matrix
from fastfs.engine.plan import BlockFunction, Cost, Tile, threads_within, tile_bytes
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources

Task = TypeVar("Task")
Result = TypeVar("Result")


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    task_bytes: float,
    resources: Resources,
    title: str,
) -> Iterator[Result]:
    threads = threads_within(resources.memory, task_bytes, resources.threads)
    return tracked(in_threads(function, tasks, threads), len(tasks), title, resources.progress)


def run_on_tiles(
    matrix: Matrix,
    tiles: Sequence[Tile],
    function: BlockFunction[Result],
    cost: Cost,
    resources: Resources,
    title: str,
) -> Iterator[Result]:
    def task(tile: Tile) -> Result:
        return function(matrix.read(*tile), *tile)

    largest = max(tile_bytes(matrix, cost, tile) for tile in tiles)
    return run_tasks(task, tiles, largest, resources, title)
