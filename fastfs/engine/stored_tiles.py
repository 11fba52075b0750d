"""Scanning uncompressed chunks as they are stored, a few at a time.

Putting their rows in place would take longer than summing them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from fastfs.data.matrix import Matrix
from fastfs.engine.plan import SHARES, BlockFunction, Cost, Tile, even_slices, threads_within
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.threads import in_threads
from fastfs.types import Array

Result = TypeVar("Result")

#: A tile's rows far outweigh its result, while Ctrl-C need not wait long for it.
_ROWS, _FEWEST_VALUES, _WIDEST = 2048, 1 << 22, 1 << 14
#: Enough to outweigh Python, and little enough to stay in the cache.
_STEP_BYTES = 3 << 20


@dataclass(frozen=True)
class StoredTile:
    """A rectangle of whole chunks that has not been read yet."""

    matrix: Matrix
    rows: slice
    columns: slice
    chunk: tuple[int, int]
    #: How many rows are read at a time: a multiple of the chunk's.
    step: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    def steps(self) -> Iterator[Array]:
        """The chunks of each step, as `Matrix.read_chunks` gives them."""
        return self.matrix.read_chunks(self.rows, self.columns, self.step // self.chunk[0])


def scan_stored_tiles(
    matrix: Matrix, function: BlockFunction[Result], cost: Cost, resources: Resources, title: str
) -> Iterator[tuple[Tile, Result]] | None:
    """As `scan_tiles`, with a `StoredTile` for a block. None if the layout or budget forbids it."""
    chunk = matrix.plain_chunk
    if chunk is None or resources.client is not None:
        return None
    (height, width), (tall, wide) = matrix.shape, chunk
    bands = even_slices(height, max(_ROWS, _FEWEST_VALUES // width), tall)
    # Half of a task's share is for the chunks of one step, and half for the sums.
    room, column_bytes = resources.memory / SHARES / 2, tall * matrix.dtype.itemsize
    step_bytes = min(_STEP_BYTES, room)
    summed = (room - cost.of(bands[0].stop + tall, 0, 0)) / (3 * cost.per_feature)
    most = int(min(_WIDEST, step_bytes / column_bytes, summed))
    if most < wide:
        return None
    share = -(-width // (wide * -(-resources.threads // len(bands)))) * wide
    tiles = [(r, c) for c in even_slices(width, min(most, share), wide) for r in bands]

    def task(tile: Tile) -> Result:
        padded = -(-(tile[1].stop - tile[1].start) // wide) * wide
        step = max(int(step_bytes // (padded * column_bytes)), 1) * tall
        return function(StoredTile(matrix, *tile, chunk, step), *tile)

    largest = step_bytes + room - (summed - most) * 3 * cost.per_feature
    threads = threads_within(resources.memory, largest, resources.threads)
    results = in_threads(task, tiles, threads)
    return tracked(zip(tiles, results, strict=True), len(tiles), title, resources.progress)
