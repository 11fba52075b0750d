"""Scanning CSR in bands of whole features, without transposing it.

A row of counts, or of normalised counts, has few distinct values, so it is kept as runs: the
features that share a value. That takes about three bytes for each stored value, against twelve for
a transposed copy. Runs that exceed the budget go to a temporary file.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from fastfs._utils.threads import in_threads
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, stack
from fastfs.data.matrix import Matrix
from fastfs.engine import plan, spill
from fastfs.engine.layout import exact_floats
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources

Result = TypeVar("Result")

#: With fewer stored values than this in all, or in the mean run, transposing is as quick.
_FEWEST_VALUES, _SHORTEST_RUNS = 1 << 17, 3
_SAMPLED_STRETCHES, _SAMPLED_VALUES = 16, 1 << 13
_WIDEST_BAND = 1 << 16
#: Each thread gets a band, as long as a row keeps so many values in each.
_VALUES_IN_A_ROW = 48
#: It gets several where a band's tables would be larger: fresh memory is slow to come by.
_TABLE_BYTES = 100e6
#: What a run takes while its band is ranked, besides its value.
_RUN_BYTES = 36
_GROUPING = plan.Cost(per_value=32, per_feature=2, per_sample=8)


@dataclass
class Band:
    """The runs of some features, class by class, laid out as the `row_runs` kernels say."""

    feature_ids: Array
    runs: Array
    values: Array
    #: Where each class's runs start.
    bounds: Array
    n_features: int
    #: The counts of values and of non-zero values, once a summary has made them.
    presence: Array | None = None

    def ascending(self) -> tuple[Array, Array]:
        """The runs by value and then by class, without NaN, and keys that sort as their values."""
        from fastfs_kernels.order.radix import radix_sorted
        from fastfs_kernels.order.row_runs import pack_keys, take_runs

        packed = np.empty(len(self.values), np.int64)
        packed = packed[: pack_keys(frozen(self._keys(), np.int32), self.values, packed)]
        packed = radix_sorted(packed, 32, 64)
        runs, keys = np.empty((len(packed), 3), np.uint32), np.empty(len(packed), np.int32)
        take_runs(packed, self.runs, runs, keys)
        return frozen(runs), frozen(keys)

    def _keys(self) -> Array:
        """32-bit integers with the order, the ties and the signs of the values."""
        narrow = self.values.astype(np.float32, copy=False)
        if narrow is self.values or np.array_equal(narrow, self.values):
            bits = narrow.view(np.int32)
            return np.asarray(bits ^ ((bits >> 31) & 0x7FFFFFFF))
        distinct, places = np.unique(self.values, return_inverse=True)
        return np.asarray(places - distinct.searchsorted(0))


def scan_bands(
    matrix: Matrix,
    codes: Array,
    function: Callable[[Band, slice], Result],
    feature_bytes: float,
    resources: Resources,
    title: str,
) -> Iterator[Result]:
    """Run a function on each band and its features, or on none if values or budget forbid it.

    `codes` gives each row's class, or -1 to leave it out. The function needs `feature_bytes` for
    each feature. The bands depend on the number of threads, so its results must not.
    """
    return _Scan(matrix, frozen(codes, np.int32), feature_bytes, resources).run(function, title)


class _Piece(NamedTuple):
    """The runs of one tile, put aside."""

    #: For the feature ids, the runs and their values.
    tickets: list[spill.Ticket]
    #: Where each band starts in the feature ids, and in the runs.
    starts: Array


@dataclass(frozen=True)
class _Scan:
    matrix: Matrix
    codes: Array
    feature_bytes: float
    resources: Resources

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.promote_types(self.matrix.dtype, np.float32)

    def run(self, function: Callable[[Band, slice], Result], title: str) -> Iterator[Result]:
        """Yields nothing if the plan fails, or if the rows prove unlike the sample."""
        if (planned := self._plan()) is None:
            return
        (edges, on_disk), memory = planned, self.resources.memory
        with spill.store(on_disk=on_disk) as store:
            pieces, kept = [], 0.0
            for piece in self._pieces(edges, store):
                kept += 0 if on_disk or piece is None else self._kept_bytes(*piece.starts[:, -1])
                if piece is None or kept > memory * 0.6:
                    return
                pieces.append(piece)
            feature_ids, runs = np.diff(sum(piece.starts for piece in pieces))
            largest = self._band_bytes(feature_ids, runs, np.diff(edges)).max()
            if kept + largest > memory or feature_ids.max() >= 2**32:
                return
            bands = [slice(*ends) for ends in pairwise(edges.tolist())]

            def task(number: int) -> Result:
                n_features = bands[number].stop - bands[number].start
                return function(self._band(pieces, store, number, n_features), bands[number])

            threads = plan.threads_within(memory - kept, largest, self.resources.threads)
            results = in_threads(task, range(len(bands)), threads)
            yield from tracked(results, len(bands), title, self.resources.progress)

    def _kept_bytes(self, feature_ids: float, runs: float) -> float:
        return 2 * feature_ids + (8 + self.dtype.itemsize) * runs

    def _band_bytes(self, feature_ids: Array, runs: Array, n_features: Array) -> Array:
        sorting = 0 if self.dtype == np.float32 else 32
        run = _RUN_BYTES + self.dtype.itemsize + sorting
        return np.asarray(2 * feature_ids + run * runs + self.feature_bytes * n_features)

    def _plan(self) -> tuple[Array, bool] | None:
        """The edges of the bands, and whether the runs go to disk, judged from a sample of rows."""
        assert self.matrix.offsets is not None
        sizes, n_features = np.diff(self.matrix.offsets)[self.codes >= 0], self.matrix.shape[1]
        stored, memory, threads = int(sizes.sum()), self.resources.memory, self.resources.threads
        tile = plan.smallest_tile_bytes(self.matrix, _GROUPING) + 24 * n_features
        if stored < _FEWEST_VALUES or 4 * tile > memory:
            return None
        sample = self._sample()
        weights = (
            np.bincount(sample.indices, minlength=n_features).cumsum()
            + np.arange(n_features) / n_features
        )
        rounds = 1 + int(self.feature_bytes * n_features / threads // _TABLE_BYTES)
        count = min(rounds * threads, max(stored // len(sizes) // _VALUES_IN_A_ROW, 2))
        while count <= max(n_features, 2):
            edges = _edges(weights, count)
            found = self._grouped(sample, np.zeros(sample.shape[0], np.int32), edges)
            if found is None or len(found[2]) * _SHORTEST_RUNS >= sample.nnz:
                return None
            # Bands with equal shares of the values may differ twofold in their runs.
            feature_ids, runs = np.diff(found[3]) * (stored / sample.nnz)
            kept = self._kept_bytes(stored, runs.sum())
            on_disk = kept > memory * 0.55
            budget = (memory * 0.9 - (0 if on_disk else kept)) / 2
            band = self._band_bytes(feature_ids, runs, np.diff(edges)).max()
            if band <= budget and stored / count < 2**31:
                return edges, on_disk
            count = max(count + 2, int(count * min(band / budget, 1.5))) // 2 * 2
        return None

    def _sample(self) -> Block:
        assert self.matrix.offsets is not None
        offsets, every = self.matrix.offsets, slice(0, self.matrix.shape[1])
        values = min(_SAMPLED_VALUES, self.resources.memory // 256 // _SAMPLED_STRETCHES)
        starts = np.linspace(0, offsets[-1], _SAMPLED_STRETCHES, endpoint=False).astype(np.int64)
        firsts = np.unique(offsets.searchsorted(starts, "right") - 1)
        lasts = np.maximum(offsets.searchsorted(offsets[firsts] + values, "right") - 1, firsts + 1)
        stretches = map(slice, firsts.tolist(), lasts.tolist())
        return stack([self.matrix.read(rows, every) for rows in stretches], 0)

    def _grouped(self, block: Block, codes: Array, edges: Array) -> tuple[Array, ...] | None:
        """None for integers that no float holds."""
        from fastfs_kernels.order.row_runs import BAND_BITS, group_rows

        values = exact_floats(block.data)
        if values.dtype.kind != "f":
            return None
        bands = len(edges) - 1
        shifts = ((np.arange(bands) << BAND_BITS) - edges[:-1]).repeat(np.diff(edges))
        places = frozen(np.arange(edges[-1]) + shifts, np.uint32)
        arrays = frozen(values), frozen(block.indices, np.int32), frozen(block.indptr, np.int64)
        total = int(np.diff(block.indptr)[codes >= 0].sum())
        feature_ids, runs = np.empty(total, np.uint16), np.empty((total, 2), np.int32)
        run_values, starts = np.empty(total, values.dtype), np.empty((2, bands + 1), np.int64)
        group_rows(*arrays, frozen(codes), places, feature_ids, runs, run_values, starts)
        return feature_ids, runs[: starts[1, -1]], run_values[: starts[1, -1]], starts

    def _pieces(self, edges: Array, store: spill.Store) -> Iterator[_Piece | None]:
        def task(tile: plan.Tile) -> _Piece | None:
            found = self._grouped(matrix.read(*tile), self.codes[tile[0]], edges)
            if found is None:
                return None
            feature_ids, runs, values, starts = found
            # The copies let go of the memory that was set aside for more runs.
            arrays = feature_ids, runs.flatten(), values.astype(self.dtype)
            return _Piece([store.put(array) for array in arrays], starts)

        matrix, memory = self.matrix, self.resources.memory * 0.4
        tiles = plan.plan_tiles(matrix, _GROUPING, 2 * memory, 1 << 20)
        largest = max(plan.tile_bytes(matrix, _GROUPING, tile) for tile in tiles)
        results = in_threads(
            task, tiles, plan.threads_within(memory, largest, self.resources.threads)
        )
        return tracked(results, len(tiles), "Grouping", self.resources.progress)

    def _band(self, pieces: list[_Piece], store: spill.Store, number: int, n_features: int) -> Band:
        from fastfs_kernels.order.row_runs import runs_by_class

        spans = np.array([piece.starts[:, number : number + 2] for piece in pieces])
        arrays = []
        layouts: tuple[tuple[DTypeLike, Array], ...] = (
            (np.uint16, spans[:, 0]),
            (np.int32, 2 * spans[:, 1]),
            (self.dtype, spans[:, 1]),
        )
        for field, (dtype, own) in enumerate(layouts):
            ends = np.append(0, np.diff(own).cumsum()).tolist()
            arrays.append(np.empty(ends[-1], dtype))
            for piece, start, part in zip(pieces, own[:, 0].tolist(), pairwise(ends), strict=True):
                store.fetch(piece.tickets[field], start, arrays[-1][slice(*part)])
        feature_ids, found, values = map(frozen, arrays)
        count = np.count_nonzero(values)
        runs, kept = np.empty((count, 3), np.uint32), np.empty(count, values.dtype)
        bounds = np.empty(int(self.codes.max()) + 2, np.int64)
        runs_by_class(found.reshape(-1, 2), values, runs, kept, bounds)
        return Band(feature_ids, frozen(runs), frozen(kept), frozen(bounds), n_features)


def _edges(weights: Array, count: int) -> Array:
    """Cut features with these cumulative weights into `count` even bands, or more if too wide."""
    inner = weights.searchsorted(np.linspace(0, weights[-1], count + 1)[1:-1])
    edges = np.unique([0, *inner, len(weights)]).tolist()
    cuts = (
        start + part.start
        for start, stop in pairwise(edges)
        for part in plan.even_slices(stop - start, _WIDEST_BAND)
    )
    return np.array([*cuts, len(weights)])
