"""Each sample's nearest neighbours by Manhattan distance, without a samples × samples matrix.

Samples are cut into bands, and each pair of bands is one tile of distances. As many bands as fit
the budget are held while the later ones stream past, so data that fits is read once.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from threading import Lock

import numpy as np

from fastfs._utils.threads import in_threads
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, stack, to_dense
from fastfs.data.dataset import Dataset
from fastfs.engine.maps import map_rows
from fastfs.engine.plan import Cost, threads_within, value_bytes
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.select.multivariate.relief.ranges import Ranges
from fastfs_kernels.select import relief as kernels
from fastfs_kernels.select.relief import STEPS, STRIP

#: A tile with this side stays in cache.
_LARGEST_BAND = 192
#: The most differences in a tile, so that Ctrl-C need not wait for one.
_TILE_WORK = 2e9


@dataclass(frozen=True)
class _Band:
    """Some consecutive samples, in the forms that the kernels take."""

    rows: Array
    dense: Array
    mixed: Array
    sparse: Array
    #: Each sample's distance from zero, over the dense and sparse features.
    norms: Array
    #: Held while these samples' lists of neighbours change.
    lock: Lock = field(default_factory=Lock)

    @property
    def nbytes(self) -> int:
        return sum(getattr(part, "nbytes", 0) + 200 for part in vars(self).values())


def nearest_neighbours(
    dataset: Dataset, ranges: Ranges, y: Array, near: float, count: int, resources: Resources
) -> Array:
    """`[sample, group, neighbour]`: the `count` nearest in each group, or -1 where it has fewer.

    The groups are the classes in `y`; with `near` above 0, the samples whose `y` is nearer than
    that and the others.
    """
    shape = (len(y), 2 if near else int(y.max()) + 1, count)
    lists = 12 * np.prod(shape, dtype=float)
    resources.require(2 * lists, f"list {count:,} neighbours in each class for each sample")
    distances, indices = np.full(shape, np.finfo(np.float64).max), np.full(shape, -1, np.int32)
    search, y = _Search(dataset, ranges, resources.halved()), frozen(y, np.float64)

    def compare(pair: tuple[_Band, _Band]) -> None:
        (left, right), tile = pair, search.distances(*pair)
        with left.lock, nullcontext() if right is left else right.lock:  # Always the earlier first.
            kernels.keep_nearest(tile, left.rows, right.rows, y, near, distances, indices)

    for _ in tracked(search.run(compare), search.count, "Comparing", resources.progress):
        pass
    return frozen(indices)


class _Search:
    """A quarter of the budget reads, a quarter works on tiles, and half holds bands."""

    def __init__(self, dataset: Dataset, ranges: Ranges, resources: Resources) -> None:
        self._dataset, self._ranges, self._resources = dataset, ranges, resources
        self._dense = np.flatnonzero(~ranges.mixed & ~ranges.sparse)
        self._mixed, self._sparse = np.flatnonzero(ranges.mixed), np.flatnonzero(ranges.sparse)
        self._categories = frozen(ranges.categorical[self._mixed])
        matrix, packed = dataset.matrix, max(len(self._dense) + len(self._mixed), 1)
        stored = (
            matrix.shape[1] if matrix.offsets is None else np.ptp(matrix.offsets) / matrix.shape[0]
        )
        sample = 16 * packed + stored * (2 * value_bytes(matrix) + 40 * matrix.sparse)
        resources.require(
            4 * STRIP * (sample + 64 * STRIP), "compare samples with so many features"
        )
        budget = resources.memory / 4
        largest = min(_LARGEST_BAND, (_TILE_WORK / packed) ** 0.5, budget / sample, budget**0.5 / 8)
        self._band_size = max(int(min(largest, dataset.shape[0] / 4)) // STRIP, 1) * STRIP
        self._threads = threads_within(budget, 64 * self._band_size**2, resources.threads)
        bands = -(-dataset.shape[0] // self._band_size)
        self.count = bands * (bands + 1) // 2

    def run(self, task: Callable[[tuple[_Band, _Band]], None]) -> Iterator[None]:
        """Run a task on each pair of bands, in any order."""
        start = 0
        while start < self._dataset.shape[0]:
            bands, loaded, size = self._bands(start), [], 0
            for band in bands:
                loaded.append(band)
                size, start = size + band.nbytes, start + self._band_size
                if size + 2 * band.nbytes > self._resources.memory / 2:
                    break
            # Pairs that run side by side share no band, where that can be helped.
            count = len(loaded)
            pairs = [
                (loaded[at], loaded[at + gap]) for gap in range(count) for at in range(count - gap)
            ]
            yield from in_threads(task, pairs, self._threads)
            del pairs
            for band in bands:
                yield from in_threads(task, [(each, band) for each in loaded], self._threads)

    def distances(self, left: _Band, right: _Band) -> Array:
        tile = np.zeros((len(left.norms), len(right.norms)))
        kernels.dense_overlaps(left.dense, right.dense, tile)
        if len(self._sparse):
            kernels.sparse_overlaps(left.sparse, right.sparse, tile)
        tile *= -2
        tile += left.norms[:, None]
        tile += right.norms
        if len(self._mixed):  # The mean over the features that both samples have.
            gaps = np.zeros_like(tile)
            kernels.mixed_distances(left.mixed, right.mixed, self._categories, tile, gaps)
            with np.errstate(invalid="ignore"):
                tile /= np.subtract(self._dataset.shape[1], gaps, out=gaps)
        return tile

    def _bands(self, start: int) -> Iterator[_Band]:
        reading = replace(self._resources.halved().halved(), threads=1, progress=False)
        parts: list[Block] = []
        for rows, _, block in map_rows(self._dataset, lambda block, *_: block, reading, Cost()):
            while (done := start + sum(part.shape[0] for part in parts)) < rows.stop:
                stop = min(start + self._band_size, self._dataset.shape[0])
                parts.append(block[done - rows.start : stop - rows.start])
                if stop <= rows.stop:
                    yield self._band(stack(parts, 0), np.arange(start, stop))
                    parts, start = [], stop

    def _band(self, block: Block, rows: Array) -> _Band:
        dense, sparse = self._packed(block, self._dense), np.empty((0, 3), np.int32)
        norms = dense.sum(1, np.float64).ravel()
        if len(self._sparse):
            stored = block[:, self._sparse].tocsc().tocoo()
            features = self._sparse[stored.col]
            low, scale = self._ranges.low[features], self._ranges.scale[features] * STEPS
            steps = np.rint((stored.data - low) * scale) - np.rint(-low * scale)
            sparse = np.column_stack([stored.col, stored.row, steps.astype(np.int32)])
            norms += np.bincount(stored.row, np.abs(steps), len(norms))
        return _Band(rows, dense, self._packed(block, self._mixed), frozen(sparse, np.int32), norms)

    def _packed(self, block: Block, features: Array) -> Array:
        packed = np.zeros((-(-block.shape[0] // STRIP), len(features), STRIP), np.int32)
        if len(features):
            values = to_dense(block if len(features) == block.shape[1] else block[:, features])
            low, scale = self._ranges.low[features], self._ranges.scale[features] * STEPS
            kernels.pack(frozen(values, np.float64), low, scale, packed)
        return frozen(packed)
