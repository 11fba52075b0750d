"""Scanning uncompressed chunks as they are stored, a few at a time.

Putting their rows in place would take longer than summing them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fastfs.data.matrix import Matrix
from fastfs.engine.plan import SHARES, BlockFunction, Cost, Tile, even_slices, threads_within
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.threads import in_threads
from fastfs.types import Array

Result = TypeVar("Result")

#: A tile's rows far outweigh its result, while Ctrl-C need not wait long for it.
_ROWS, _FEWEST_VALUES, _WIDEST = 2048, 1 << 22, 1 << 14
#: With several tasks each, a thread on a slower core holds up no other.
_TASKS_PER_THREAD, _SMALLEST_TASK = 4, 1 << 21
#: What is read at a time stays in the level 2 cache, unless a few rows of one chunk are more.
_STEP_BYTES, _MOST_STEP_BYTES, _STEP_ROWS = 3 << 17, 3 << 20, 32


@dataclass(frozen=True)
class StoredTile:
    """A rectangle of whole chunks that has not been read yet."""

    matrix: Matrix
    rows: slice
    columns: slice
    chunk: tuple[int, int]
    #: How many chunks are read at a time, down and across.
    step: tuple[int, int]

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    def read_with(self, kernel: Callable[[int, Array], bool]) -> None:
        """Run `kernel(descriptor, positions)`, which tells whether its reads succeeded."""
        with self.matrix.plain_chunks(self.rows, self.columns) as chunks:
            assert chunks is not None
            if kernel(chunks.file.descriptor, chunks.positions):
                return
            room = np.empty(self.chunk, self.matrix.dtype).data.cast("B")
            for position in chunks.positions.flat:  # A kernel cannot tell why, so read again.
                chunks.file.read(room, position)
            raise OSError("a read was interrupted again and again")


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
    step_bytes = min(_MOST_STEP_BYTES, room)
    summed = (room - cost.of(bands[0].stop + tall, 0, 0)) / (3 * cost.per_feature)
    most, chunk_bytes = int(min(_WIDEST, summed)), column_bytes * wide
    if most < wide or chunk_bytes > step_bytes:
        return None
    with matrix.plain_chunks(slice(0, height), slice(0, width)) as chunks:
        if chunks is None:
            return None
    each = min(max(height * width // (_SMALLEST_TASK * resources.threads), 1), _TASKS_PER_THREAD)
    tasks = each * resources.threads
    share = -(-width // (wide * -(-tasks // len(bands)))) * wide
    tiles = [(r, c) for c in even_slices(width, min(most, share), wide) for r in bands]

    def task(tile: Tile) -> Result:
        count = -(-(tile[1].stop - tile[1].start) // wide)
        cached = int(min(_STEP_BYTES, room) // chunk_bytes)
        down = min(max(-(-_STEP_ROWS // tall), cached // count), int(step_bytes // chunk_bytes))
        step = down, min(max(cached // down, 1), count)
        return function(StoredTile(matrix, *tile, chunk, step), *tile)

    largest = step_bytes + room - (summed - most) * 3 * cost.per_feature
    threads = threads_within(resources.memory, largest, resources.threads)
    results = in_threads(task, tiles, threads)
    return tracked(zip(tiles, results, strict=True), len(tiles), title, resources.progress)
