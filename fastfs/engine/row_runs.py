"""Scanning CSR in bands of whole features, without transposing it.

A row of counts, or of normalised counts, has few distinct values, so it is kept as runs: the
features that share a value. That takes about three bytes for each stored value, against twelve for
a transposed copy. Runs that exceed the budget go to a temporary file.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from fastfs._utils.slices import length_of
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, stack
from fastfs.data.matrix import Matrix
from fastfs.engine import plan, spill
from fastfs.engine.band import Band, Piece, working_bytes
from fastfs.engine.grouping import Grouping
from fastfs.engine.layout import exact_floats
from fastfs.engine.resources import Resources
from fastfs.engine.tasks import run_on_tiles, run_tasks

#: With fewer stored values than this in all, or in the mean run, transposing is as quick.
_FEWEST_VALUES, _SHORTEST_RUNS = 1 << 17, 3
_SAMPLED_STRETCHES, _SAMPLED_VALUES = 16, 1 << 13
_WIDEST_BAND = 1 << 16
#: Runs that take more of the budget go to disk.
_KEPT = 0.55
#: Each thread gets a band, as long as a row keeps so many values in each.
_VALUES_IN_A_ROW = 48
#: It gets several where a band's tables would be larger: fresh memory is slow to come by.
_TABLE_BYTES = 100e6
#: Places in a layer have 32 bits.
_LARGEST_LAYER = 2**31
_GROUPING = plan.Cost(per_value=40, per_feature=2, per_sample=8)


class BandScan:
    """Its bands depend on the number of threads, so what is made of them must not."""

    def __init__(
        self, matrix: Matrix, grouping: Grouping, feature_bytes: float, resources: Resources
    ) -> None:
        """`feature_bytes` is what working on a band needs for each feature."""
        assert matrix.offsets is not None
        self.matrix, self.offsets, self.resources = matrix, matrix.offsets, resources
        self.codes, self.batches = frozen(grouping.codes, np.int32), grouping.batches
        self.dtype = np.promote_types(matrix.dtype, np.float32)
        self.feature_bytes = feature_bytes
        self.stored = int(np.diff(self.offsets)[self.codes >= 0].sum())

    def run(self, function: Callable[[list[Band], slice], None], title: str) -> bool:
        """Call a function with each band, in a part for each batch, and with its features.

        False, and no call, if the values or the budget forbid it.
        """
        if (planned := self._plan()) is None:
            return False
        (edges, on_disk), memory = planned, self.resources.memory
        with spill.store(on_disk=on_disk) as store:
            pieces, kept = [], 0.0
            for piece in self._pieces(edges, store):
                kept += 0 if on_disk or piece is None else self._kept_bytes(*piece.starts[:, -1])
                if piece is None or kept > memory * 0.6:  # The rows are unlike the sample.
                    return False
                pieces.append(piece)
            spans = [slice(*ends) for ends in pairwise(edges.tolist())]
            tables, threads = self.feature_bytes * np.diff(edges).max(), self.resources.threads
            free = (memory - kept) * 0.9
            classes = np.diff([0, self.codes.max() + 1] if self.batches is None else self.batches)
            layer = min(max(free / max(threads, 2) - tables, free / 8) * 0.8, _LARGEST_LAYER)

            def parts_of(band: int, width: int) -> list[Band]:
                numbered = enumerate(classes.tolist(), band * len(classes))
                return [Band(pieces, store, at, width, n, self.dtype, layer) for at, n in numbered]

            bands = [parts_of(band, length_of(span)) for band, span in enumerate(spans)]
            largest = max(part.most_bytes for band in bands for part in band)
            if kept + tables + largest > memory or largest >= 2**33:
                return False

            rest = replace(self.resources, memory=int(memory - kept))
            tasks = list(zip(bands, spans, strict=True))
            list(run_tasks(lambda task: function(*task), tasks, tables + largest, rest, title))
        return True

    def _kept_bytes(self, feature_ids: float, runs: float) -> float:
        return 2 * feature_ids + (8 + self.dtype.itemsize) * runs

    def _plan(self) -> tuple[Array, bool] | None:
        """The edges of the bands, and whether the runs go to disk, judged from a sample of rows."""
        n_samples, n_features = np.count_nonzero(self.codes >= 0), self.matrix.shape[1]
        stored, memory, threads = self.stored, self.resources.memory, self.resources.threads
        tile = plan.smallest_tile_bytes(self.matrix, _GROUPING) + 24 * n_features
        if stored < _FEWEST_VALUES or 4 * tile > memory:
            return None
        sample = self._sample()
        weights = (
            np.bincount(sample.indices, minlength=n_features).cumsum()
            + np.arange(n_features) / n_features
        )
        rounds = 1 + int(self.feature_bytes * n_features / threads // _TABLE_BYTES)
        count = min(rounds * threads, max(stored // int(n_samples) // _VALUES_IN_A_ROW, 2))
        while count <= max(n_features, 2):
            edges = _edges(weights, count)
            found = self._grouped(sample, np.zeros(sample.shape[0], np.int32), edges)
            if found is None or len(found[2]) * _SHORTEST_RUNS >= sample.nnz:
                return None
            _, runs, values, _ = found
            kept = self._kept_bytes(stored, len(runs) * stored / sample.nnz)
            on_disk = kept > memory * _KEPT
            budget = (memory * 0.9 - (0 if on_disk else kept)) / 4
            # Equal values are ranked together, so the commonest must fit beside the tables.
            costs = working_bytes(runs[:, 0], np.ones(len(runs)), self.dtype) * stored / sample.nnz
            tied = np.bincount(np.unique(values, return_inverse=True)[1], costs).max() / count
            band = tied + self.feature_bytes * np.diff(edges).max()
            if band <= budget and tied < 2**31:
                return edges, on_disk
            count = max(count + 2, int(count * min(band / budget, 1.5))) // 2 * 2
        return None

    def _sample(self) -> Block:
        offsets = self.offsets
        values = min(_SAMPLED_VALUES, self.resources.memory // 256 // _SAMPLED_STRETCHES)
        starts = np.linspace(0, offsets[-1], _SAMPLED_STRETCHES, endpoint=False).astype(np.int64)
        firsts = np.unique(offsets.searchsorted(starts, "right") - 1)
        lasts = np.maximum(offsets.searchsorted(offsets[firsts] + values, "right") - 1, firsts + 1)
        stretches = map(slice, firsts.tolist(), lasts.tolist())
        return stack([self.matrix.read_rows(rows) for rows in stretches], 0)

    def _grouped(
        self, block: Block, codes: Array, edges: Array
    ) -> tuple[Array, Array, Array, Array] | None:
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
        found = slice(0, starts[1, -1])
        return feature_ids, runs[found], run_values[found].astype(self.dtype), starts

    def _pieces(self, edges: Array, store: spill.Store) -> Iterator[Piece | None]:
        def piece(block: Block, rows: slice, _: slice) -> Piece | None:
            found = self._grouped(block, self.codes[rows], edges)
            return found and Piece.of(*found, store, self.batches)

        # Large tiles make for few reads. They have the budget to themselves where no run stays.
        memory = self.resources.memory
        memory = int(memory * (0.8 if self._kept_bytes(self.stored, 0) > memory * _KEPT else 0.4))
        tiles = plan.plan_tiles(self.matrix, _GROUPING, 2 * memory, 1 << 20)
        share = replace(self.resources, memory=memory)
        return run_on_tiles(self.matrix, tiles, piece, _GROUPING, share, "Grouping")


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
