"""Getting whole columns out of a layout that stores rows, in time linear in its size.

The source is read in its own order. Each tile is rearranged so that its share of every panel
(a run of columns) lies together, and put aside. A panel then takes one slice from each tile.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from fastfs.data.blocks import compressed, frozen
from fastfs.data.matrix import Matrix
from fastfs.engine.plan import Cost, Tile, plan_tiles, threads_within, tile_bytes
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.engine.spill import Store
from fastfs.engine.threads import in_threads
from fastfs.errors import InputError
from fastfs.types import Array, Block

Result = TypeVar("Result")

#: With at most this many tiles and panels, the slices stay large enough to fetch quickly.
MOST_PIECES = 256


def entry_dtype(matrix: Matrix) -> np.dtype[Any]:
    return np.dtype([("row", np.int32), ("column", np.int32), ("value", matrix.dtype)], align=True)


def stored_bytes(matrix: Matrix) -> int:
    """The size of a regrouped copy."""
    if matrix.offsets is None:
        return matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize
    return int(matrix.offsets[-1]) * entry_dtype(matrix).itemsize


def dealing_cost(matrix: Matrix) -> Cost:
    if matrix.sparse:
        return Cost(per_value=entry_dtype(matrix).itemsize, per_feature=2)
    return Cost(per_value=matrix.dtype.itemsize)


@dataclass
class _Piece:
    tile: Tile
    ticket: Any
    #: Where each panel starts, in a sparse piece.
    starts: Array


class Regrouped:
    """A copy of a dense or CSR matrix from which panels can be read whole."""

    def __init__(self, matrix: Matrix, store: Store, resources: Resources) -> None:
        self._matrix, self._store = matrix, store
        cost = dealing_cost(matrix)
        size = stored_bytes(matrix) // int(cost.per_value)
        self._tiles = plan_tiles(matrix, cost, resources.memory, max(size // MOST_PIECES, 1 << 20))
        largest = max(tile_bytes(matrix, cost, tile) for tile in self._tiles)
        threads = threads_within(resources.memory, largest, resources.threads)
        self._resources = replace(resources, threads=threads)
        self._pieces: dict[int, list[_Piece]] = {}

    @property
    def bands(self) -> list[slice]:
        """The runs of columns in which the source is read. No panel may straddle two."""
        return [columns for rows, columns in self._tiles if rows.start == 0]

    def count_columns(self) -> Array:
        """The CSC offsets of a CSR source, which take a reading of their own."""
        from fastfs_kernels.compressed import count_indices

        def count(tile: Tile) -> Array:
            counts = np.zeros(self._matrix.shape[1], np.int32)
            count_indices(frozen(self._matrix.read(*tile).indices), counts)
            return counts

        self._offsets = np.zeros(self._matrix.shape[1] + 1, np.int64)
        for counts in self._each_tile(count, "Counting"):
            self._offsets[1:] += counts
        return np.cumsum(self._offsets, out=self._offsets)

    def fill(self, panels: Sequence[slice]) -> None:
        self._edges = np.array([0, *(panel.stop for panel in panels)])
        if self._matrix.sparse:
            self._panel_of = np.arange(len(panels), dtype=np.int32).repeat(np.diff(self._edges))
        deal = self._deal_sparse if self._matrix.sparse else self._deal_dense
        for piece in self._each_tile(deal, "Regrouping"):
            self._pieces.setdefault(piece.tile[1].start, []).append(piece)

    def read(self, panel: slice) -> Block:
        pieces = self._pieces[max(start for start in self._pieces if start <= panel.start)]
        return (self._read_sparse if self._matrix.sparse else self._read_dense)(panel, pieces)

    def _each_tile(self, function: Callable[[Tile], Result], title: str) -> Any:
        results = in_threads(function, self._tiles, self._resources.threads)
        return tracked(results, len(self._tiles), title, self._resources.progress)

    def _deal_dense(self, tile: Tile) -> _Piece:
        block, band = self._matrix.read(*tile), tile[1]
        inside = self._edges[(self._edges > band.start) & (self._edges < band.stop)] - band.start
        dealt, at = np.empty(block.size, block.dtype), 0
        for part in np.split(block, inside, axis=1):
            dealt[at : at + part.size].reshape(part.shape)[:] = part
            at += part.size
        return _Piece(tile, self._store.put(dealt), inside[:0])

    def _read_dense(self, panel: slice, pieces: list[_Piece]) -> Block:
        block = np.empty((self._matrix.shape[0], panel.stop - panel.start), self._matrix.dtype)
        for piece in pieces:
            rows, band = piece.tile
            start = (panel.start - band.start) * (rows.stop - rows.start)
            self._store.fetch(piece.ticket, start, block[rows].reshape(-1))
        return block

    def _deal_sparse(self, tile: Tile) -> _Piece:
        from fastfs_kernels.compressed import deal_entries

        block = self._matrix.read(*tile)
        entries = np.empty(len(block.data), entry_dtype(self._matrix))
        arrays = frozen(block.data), frozen(block.indices), frozen(block.indptr, np.int64)
        starts = deal_entries(*arrays, tile[0].start, self._panel_of, len(self._edges) - 1, entries)
        return _Piece(tile, self._store.put(entries), starts)

    def _read_sparse(self, panel: slice, pieces: list[_Piece]) -> Block:
        from fastfs_kernels.compressed import entries_to_columns

        number = int(self._panel_of[panel.start])
        spans = [piece.starts[number : number + 2].tolist() for piece in pieces]
        entries = np.empty(sum(stop - start for start, stop in spans), entry_dtype(self._matrix))
        at = 0
        for piece, (start, stop) in zip(pieces, spans, strict=True):
            self._store.fetch(piece.ticket, start, entries[at : at + stop - start])
            at += stop - start
        offsets = self._offsets[panel.start : panel.stop + 1] - self._offsets[panel.start]
        values, rows = np.empty(at, self._matrix.dtype), np.empty(at, np.int32)
        if at != offsets[-1] or not entries_to_columns(entries, panel.start, offsets, values, rows):
            raise InputError("The data changed while it was being read.")
        shape = (self._matrix.shape[0], panel.stop - panel.start)
        return compressed(values, rows, offsets, shape, by_rows=False)
