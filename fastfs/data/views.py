"""Matrices that show another matrix differently, block by block, without copying it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastfs._utils.slices import cut_at_multiples, length_of
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import compressed, stack, to_dense, transposed
from fastfs.data.matrix import CompressedMatrix, Matrix, split_by_weight


class View(Matrix):
    """Starts out with the shape and layout of its source."""

    def __init__(self, source: Matrix) -> None:
        self.source = source
        self.shape, self.dtype, self.grain = source.shape, source.dtype, source.grain
        self.by_rows, self.offsets, self.on_disk = source.by_rows, source.offsets, source.on_disk
        self.read_copies, self.scratch = source.read_copies, source.scratch
        self.least_gap = source.least_gap

    def describe(self) -> str:
        return self.source.describe()


class Transposed(View):
    """For files that hold features in rows."""

    def __init__(self, source: Matrix) -> None:
        super().__init__(source)
        self.shape, self.grain = source.shape[::-1], source.grain[::-1]
        self.by_rows, self.resident = not source.by_rows, source.resident

    def read(self, rows: slice, columns: slice) -> Block:
        return transposed(self.source.read(columns, rows))

    def describe(self) -> str:
        if self.sparse:
            return Matrix.describe(self)
        return f"{self.source.describe()}, features in rows"


class RowValues(View):
    """CSR with all of a row's entries in one column. Its indices, most of a file, are not read."""

    source: CompressedMatrix

    def __init__(self, source: CompressedMatrix) -> None:
        super().__init__(source)
        self.shape, self.grain = (source.shape[0], 1), (1, 1)

    def read(self, rows: slice, columns: slice) -> Block:
        offsets = self.source.offsets[rows.start : rows.stop + 1]
        values = self.source.stored_values(slice(int(offsets[0]), int(offsets[-1])))
        indices, shape = np.zeros(len(values), np.int32), (len(offsets) - 1, 1)
        return compressed(values, indices, offsets - offsets[0], shape, by_rows=True)


class FeatureSubset(View):
    """Some features of a matrix, given as ascending indices."""

    #: The fewest and the most cells (or stored values) of the source that are read at a time.
    _PIECE = (1 << 15, 1 << 20)

    def __init__(self, source: Matrix, features: Array) -> None:
        super().__init__(source)
        self.features = features
        self.shape = (source.shape[0], len(features))
        self.grain = (source.grain[0], min(source.grain[1], len(features)))
        self.read_copies += 1
        if source.offsets is not None and not source.by_rows:
            self.offsets = np.append(0, np.diff(source.offsets)[features].cumsum())

    def read(self, rows: slice, columns: slice) -> Block:
        wanted = self.features[columns]
        source = self.source
        if wanted[-1] - wanted[0] == len(wanted) - 1:
            return source.read(rows, slice(int(wanted[0]), int(wanted[-1]) + 1))
        if source.resident and not source.sparse:
            whole = source.read_rows(rows)
            return whole.take(wanted, axis=1) if whole.flags.c_contiguous else whole[:, wanted]
        # Wanted features may lie far apart, so the source is read in pieces like the result.
        piece = int(np.clip(length_of(rows) * len(wanted), *self._PIECE))
        if source.offsets is not None and source.by_rows:
            bands = split_by_weight(source.offsets, piece, rows)
            return stack([source.read_rows(band)[:, wanted] for band in bands], 0)
        tall, wide = source.grain
        height = tall * max(1, piece // (tall * wide))
        bands = cut_at_multiples(rows, height)
        width = wide * max(1, piece // (min(height, length_of(rows)) * wide))
        groups = np.split(wanted, np.flatnonzero(np.diff(wanted // width)) + 1)
        return stack([stack([self._pick(b, group) for b in bands], 0) for group in groups], 1)

    def _pick(self, rows: slice, features: Array) -> Block:
        span = slice(int(features[0]), int(features[-1]) + 1)
        return self.source.read(rows, span)[:, features - span.start]


class SampleSelection(View):
    """Samples of a matrix in any order, repeats included."""

    #: Up to this many cells, a column of chunks is read as one, so that no chunk is read twice.
    _BAND = 1 << 22

    def __init__(self, source: Matrix, samples: Array) -> None:
        super().__init__(source)
        self.samples = samples
        self.shape = (len(samples), source.shape[1])
        self.read_copies += 2
        tall, wide = source.grain
        by_columns = source.sparse and not source.by_rows
        banded = by_columns or (tall > 1 and len(samples) * wide <= self._BAND)
        self.grain = (len(samples) if banded else 1, wide)
        if source.offsets is not None and by_columns:
            self.offsets = source.offsets * np.bincount(samples).max()  # An upper bound.
        elif source.offsets is not None:
            self.offsets = np.append(0, np.diff(source.offsets)[samples].cumsum())

    def read(self, rows: slice, columns: slice) -> Block:
        source, wanted = self.source, self.samples[rows]
        if isinstance(source, CompressedMatrix) and source.resident and source.by_rows:
            block = source.gather(wanted)
            return block if length_of(columns) == self.shape[1] else block[:, columns]
        ascending, order = np.unique(wanted, return_inverse=True)
        flipped = FeatureSubset(Transposed(source), ascending)
        return transposed(flipped.read(columns, slice(0, len(ascending))))[order]


def select_features(source: Matrix, features: Array) -> Matrix:
    """Features of a matrix in any order, repeats included."""
    if (features[1:] <= features[:-1]).any():
        return Transposed(SampleSelection(Transposed(source), features))
    return source if len(features) == source.shape[1] else FeatureSubset(source, features)


class Mapped(View):
    """A matrix with `function(block, rows, columns)` applied to each block as it is read.

    The function returns a new block of the same shape, and must pickle to run under Dask.
    With `keeps_zeros` a sparse source gives it sparse blocks; otherwise they are dense.
    With `whole_rows` each block holds all features. `copies` counts its temporary blocks.
    """

    def __init__(
        self,
        source: Matrix,
        function: Callable[[Block, slice, slice], Block],
        *,
        dtype: Any = np.float64,
        keeps_zeros: bool = False,
        whole_rows: bool = False,
        copies: float = 2.0,
    ) -> None:
        super().__init__(source)
        self.function, self.whole_rows = function, whole_rows
        self.dtype = np.dtype(dtype)
        self.read_copies += copies
        if not keeps_zeros:
            self.offsets = None
        if whole_rows:
            tall = source.grain[0] if source.grain[0] * self.shape[1] <= 1 << 21 else 1
            self.grain, self.by_rows = (tall, self.shape[1]), True

    def read(self, rows: slice, columns: slice) -> Block:
        span = slice(0, self.shape[1]) if self.whole_rows else columns
        mapped = self.mapped(self.source.read(rows, span), rows, span)
        return mapped if span == columns else mapped[:, columns]

    def mapped(self, block: Block, rows: slice, columns: slice) -> Block:
        """What a block of the source becomes."""
        return self.function(block if self.sparse else to_dense(block), rows, columns)
