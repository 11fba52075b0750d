"""Cutting a matrix into blocks that suit its layout and fit the memory budget.

The number of threads has no say in it, so it changes no result.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.matrix import Matrix, split_by_weight

Tile = tuple[slice, slice]
Result = TypeVar("Result")
#: Called with a block and the rows and columns of the matrix that it holds.
BlockFunction = Callable[[Block, slice, slice], Result]

#: Blocks are sized so that this many fit the budget. As many threads run as fit.
SHARES = 6
_TASK_OVERHEAD = 16_000
_DENSE_TILE, _SPARSE_TILE = 1 << 22, 1 << 21
#: The length of a run of adjacent cells that lets the processor or the disk read ahead.
_RUN = 4096
#: The fewest such runs in a tile of a file, where the budget allows.
_LINES = 64
_SMALLEST_SIDE = 32


@dataclass(frozen=True)
class Cost:
    """The bytes that a function needs beyond the block it is given, its result included."""

    #: For each cell of a dense block, or stored value of a sparse one.
    per_value: float = 0
    per_feature: float = 0
    per_sample: float = 0
    #: Whether sparse blocks are made dense, so that `per_value` is paid for every cell.
    densifies: bool = False
    #: Whether the function takes a dense block a cacheful at a time, so that it may be large.
    keeps_cached: bool = False

    def transposed(self) -> Self:
        return replace(self, per_feature=self.per_sample, per_sample=self.per_feature)

    def of(self, n_samples: float, n_features: float, values: float) -> float:
        paid = n_samples * n_features if self.densifies else values
        # A thread's last result may still be waiting while it works on the next.
        margins = 2 * (n_samples * self.per_sample + n_features * self.per_feature)
        return paid * self.per_value + margins + _TASK_OVERHEAD


def value_bytes(matrix: Matrix) -> int:
    """The size of one value in a block, with its index if it has one."""
    return matrix.dtype.itemsize + 4 * matrix.sparse


def read_bytes(matrix: Matrix) -> float:
    """The memory that reading takes for each value."""
    if matrix.resident:
        return value_bytes(matrix) * matrix.sparse  # Duplicate entries are added up in a copy.
    return value_bytes(matrix) * matrix.read_copies


def tile_bytes(matrix: Matrix, cost: Cost, tile: Tile) -> float:
    """The memory for reading one tile and running a function on it."""
    rows, columns = tile
    n_samples, n_features = rows.stop - rows.start, columns.stop - columns.start
    values = n_samples * n_features
    if matrix.offsets is not None:
        lines = rows if matrix.by_rows else columns
        values = int(matrix.offsets[lines.stop] - matrix.offsets[lines.start])
    return float(
        values * read_bytes(matrix) + matrix.scratch + cost.of(n_samples, n_features, values)
    )


def smallest_tile_bytes(matrix: Matrix, cost: Cost) -> float:
    """The memory for the largest piece that cannot be cut."""
    n_samples, n_features = _smallest_shape(matrix)
    if matrix.offsets is None:
        return tile_bytes(matrix, cost, (slice(0, n_samples), slice(0, n_features)))
    fullest = int(np.diff(matrix.offsets).argmax())
    line = slice(fullest, fullest + 1)
    tile = (line, slice(0, n_features)) if matrix.by_rows else (slice(0, n_samples), line)
    return tile_bytes(matrix, cost, tile)


def threads_within(memory: float, task_bytes: float, threads: int) -> int:
    """How many tasks can run at once."""
    return max(1, min(threads, int(memory // task_bytes)))


def plan_tiles(matrix: Matrix, cost: Cost, memory: float, values: int = 0) -> list[Tile]:
    """Tiles that read each grain once, down one band of features after another.

    A tile holds about `values` values where the budget allows; by default what runs fastest.
    """
    n_samples, n_features = matrix.shape
    if matrix.offsets is None:
        # One row's result may take a whole share, while more rows add little to it.
        least = min(smallest_tile_bytes(matrix, cost) + memory / SHARES / 2, memory / 2)
        budget = max(memory / SHARES, least)
        rows, columns = _tile_shape(matrix, cost, budget, values or _tile_values(matrix))
        bands = even_slices(n_samples, rows, matrix.grain[0])
        return [(r, c) for c in even_slices(n_features, columns, matrix.grain[1]) for r in bands]
    along, length = (cost.transposed(), n_features) if matrix.by_rows else (cost, n_samples)
    runs = sparse_runs(
        matrix.offsets, length, along, read_bytes(matrix), memory / SHARES, values or _SPARSE_TILE
    )
    whole = slice(0, length)
    return [(run, whole) if matrix.by_rows else (whole, run) for run in runs]


def _tile_values(matrix: Matrix) -> int:
    """Views cost nothing, so few large ones keep Python out of the way."""
    quarter = -(-matrix.n_values // 4)
    return min(max(quarter, 1 << 20), 1 << 24) if matrix.resident else _DENSE_TILE


def sparse_runs(
    offsets: Array, n_samples: int, cost: Cost, block_bytes: float, budget: float, values: int
) -> list[slice]:
    """Cut sparse columns into ranges that take at most `budget` bytes and hold about `values`."""
    fixed = cost.of(n_samples, 0, 0)
    per_column = cost.of(n_samples, 1, 0) - fixed + 8
    per_value = block_bytes + (0 if cost.densifies else cost.per_value) + 1
    # A range of nearly empty columns is bounded too, or it could take long and fill the cache.
    most = min(max(budget - fixed, budget / 2), values * max(per_value, 16))
    weights = offsets * per_value + np.arange(len(offsets)) * per_column
    return split_by_weight(weights, int(most))


def even_slices(length: int, most: int, step: int = 1) -> list[slice]:
    """Cut 0..length at multiples of `step` into nearly equal slices of at most `most` or a step."""
    if most >= length:
        return [slice(0, length)]
    steps = -(-length // step)
    count = -(-steps // max(1, most // step))
    count = min(steps, count + count % 2)  # An odd one out would leave a core idle.
    edges = [min(length, steps * part // count * step) for part in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _smallest_shape(matrix: Matrix) -> list[int]:
    """One grain. An array has none, and cell by cell it would take for ever."""
    least = _SMALLEST_SIDE if matrix.resident and not matrix.sparse else 1
    pairs = zip(matrix.grain, matrix.shape, strict=True)
    return [min(max(grain, least), length) for grain, length in pairs]


def _tile_shape(matrix: Matrix, cost: Cost, budget: float, cells: int) -> tuple[int, int]:
    """Grow a tile from one grain: to a good run in the order of storage, across, then along."""
    shape = _smallest_shape(matrix)
    along = int(matrix.by_rows)
    if matrix.resident:  # Go straight to the end, which usually fits.
        run = min(matrix.shape[along], max(_RUN, -(-cells // matrix.shape[1 - along])))
        count = min(matrix.shape[1 - along], -(-cells // run))
        rows, columns = (count, run) if along else (run, count)
        if tile_bytes(matrix, cost, (slice(0, rows), slice(0, columns))) <= budget:
            return rows, columns
    # A file is read fastest in long runs, so take only the lines that outweigh a tile's result.
    lines = cells if matrix.resident else max(cost.per_feature / 4 if along else 0, _LINES)
    # The first run gets half the budget: its result alone could leave none for a second line.
    steps = (along, _RUN, 0.5), (1 - along, lines, 1), (along, cells, 1), (1 - along, cells, 1)
    for axis, goal, share in steps:
        while shape[axis] < min(goal, matrix.shape[axis]):
            grown = shape.copy()
            grain, filling = matrix.grain[axis], cells // shape[1 - axis]
            grown[axis] = min(2 * shape[axis], matrix.shape[axis], -(-filling // grain) * grain)
            tile = (slice(0, grown[0]), slice(0, grown[1]))
            if grown[axis] <= shape[axis] or tile_bytes(matrix, cost, tile) > share * budget:
                break
            shape = grown
    return shape[0], shape[1]
