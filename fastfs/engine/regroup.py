"""Getting whole columns out of a layout that stores rows, in time linear in its size.

The source is read in its own order. Each tile is rearranged so that its share of every panel
(a range of columns) lies together, and put aside. A panel then takes one slice from each tile.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from fastfs._utils.slices import length_of
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import compressed, frozen
from fastfs.data.matrix import Matrix
from fastfs.engine.plan import BlockFunction, Cost, Tile, plan_tiles
from fastfs.engine.resources import Resources
from fastfs.engine.spill import Store, Ticket
from fastfs.engine.tasks import run_on_tiles
from fastfs.errors import InputError

Result = TypeVar("Result")

#: With at most this many tiles and panels, the slices stay large enough to fetch quickly.
MOST_PIECES = 256


def entry_dtype(matrix: Matrix) -> np.dtype[Any]:
    return np.dtype([("row", np.int32), ("column", np.int32), ("value", matrix.dtype)], align=True)


def stored_bytes(matrix: Matrix) -> int:
    """The size of a regrouped copy."""
    return matrix.n_values * int(regrouping_cost(matrix).per_value)


def regrouping_cost(matrix: Matrix) -> Cost:
    if matrix.sparse:
        return Cost(per_value=entry_dtype(matrix).itemsize, per_feature=4)
    return Cost(per_value=matrix.dtype.itemsize)


def column_lengths(block: Block, rows: slice, columns: slice) -> Array:
    """How many values a CSR block stores of each feature."""
    return np.bincount(block.indices, minlength=block.shape[1])


class Source:
    """A dense or CSR matrix, in the tiles that it is regrouped from."""

    def __init__(self, matrix: Matrix, resources: Resources) -> None:
        self.matrix, self._cost, self._resources = matrix, regrouping_cost(matrix), resources
        values = max(matrix.n_values // MOST_PIECES, 1 << 20)
        self._tiles = plan_tiles(matrix, self._cost, resources.memory, values)
        #: The ranges of columns in which it is read. No panel may straddle two.
        self.bands = [columns for rows, columns in self._tiles if rows.start == 0]

    def map(self, function: BlockFunction[Result], title: str) -> Iterator[Result]:
        return run_on_tiles(self.matrix, self._tiles, function, self._cost, self._resources, title)

    def count_columns(self) -> Array:
        """The CSC offsets of CSR."""
        return np.append(0, np.cumsum(sum(self.map(column_lengths, "Counting"))))


class DenseCopy:
    def __init__(self, source: Source, panels: Sequence[slice], store: Store) -> None:
        self._matrix, self._store = source.matrix, store
        self._edges = np.array([panel.stop for panel in panels])
        self._pieces: dict[int, list[tuple[slice, Ticket]]] = {}
        for (rows, band), ticket in source.map(self._split_by_panel, "Regrouping"):
            self._pieces.setdefault(band.start, []).append((rows, ticket))

    def _split_by_panel(self, block: Array, rows: slice, band: slice) -> tuple[Tile, Ticket]:
        inside = self._edges[(self._edges > band.start) & (self._edges < band.stop)] - band.start
        dealt, at = np.empty(block.size, block.dtype), 0
        for part in np.split(block, inside, axis=1):
            dealt[at : at + part.size].reshape(part.shape)[:] = part
            at += part.size
        return (rows, band), self._store.put(dealt)

    def read(self, panel: slice) -> Block:
        band = max(start for start in self._pieces if start <= panel.start)
        block = np.empty((self._matrix.shape[0], length_of(panel)), self._matrix.dtype)
        for rows, ticket in self._pieces[band]:
            start = (panel.start - band) * length_of(rows)
            self._store.fetch(ticket, start, block[rows].reshape(-1))
        return block


class SparseCopy:
    """CSC panels of a CSR source, from the `offsets` that it counted."""

    def __init__(
        self, source: Source, panels: Sequence[slice], offsets: Array, store: Store
    ) -> None:
        self._matrix, self._offsets, self._panels = source.matrix, offsets, len(panels)
        self._store, self._entry = store, entry_dtype(source.matrix)
        self._panel_of = np.arange(len(panels), dtype=np.int32).repeat([*map(length_of, panels)])
        self._pieces = list(source.map(self._split_by_panel, "Regrouping"))

    def _split_by_panel(self, block: Block, rows: slice, _: slice) -> tuple[Ticket, Array]:
        from fastfs_kernels.layout.compressed import group_by_panel

        entries = np.empty(len(block.data), self._entry)
        arrays = frozen(block.data), frozen(block.indices), frozen(block.indptr, np.int64)
        starts = group_by_panel(*arrays, rows.start, self._panel_of, self._panels, entries)
        return self._store.put(entries), starts

    def read(self, panel: slice) -> Block:
        from fastfs_kernels.layout.compressed import entries_to_columns

        offsets = self._offsets[panel.start : panel.stop + 1] - self._offsets[panel.start]
        values, rows = np.empty(offsets[-1], self._matrix.dtype), np.empty(offsets[-1], np.int32)
        cursors, ends, number = offsets[:-1].copy(), offsets[1:], self._panel_of[panel.start]
        fitted = True
        for ticket, starts in self._pieces:
            entries = np.empty(starts[number + 1] - starts[number], self._entry)
            self._store.fetch(ticket, int(starts[number]), entries)
            fitted &= entries_to_columns(entries, panel.start, cursors, ends, values, rows)
        if not fitted or not np.array_equal(cursors, ends):
            raise InputError("The data changed while it was being read.")
        shape = (self._matrix.shape[0], length_of(panel))
        return compressed(values, rows, offsets, shape, by_rows=False)
