"""Reading only the parts of a file that hold the samples of a view."""

import numpy as np

from fastfs._utils.slices import length_of, shifted
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import compressed
from fastfs.data.matrix import Matrix
from fastfs.data.views import View


def every_row(matrix: Matrix) -> Matrix:
    return matrix.source if isinstance(matrix, KeptRows) else matrix


def reading_only(matrix: Matrix, rows: Array | None) -> Matrix:
    """A matrix of the same shape that is right in `rows`, which ascend, and may be 0 elsewhere."""
    source = every_row(matrix)
    if rows is None or source.resident or (source.sparse and not source.by_rows):
        return source
    height, width = source.shape
    gaps = _values_between(source, np.append(0, rows + 1), np.append(rows, height), width)
    if gaps[gaps >= source.least_gap].sum() <= source.n_values / 10:
        return source  # Joining the runs would cost more.
    return KeptRows(source, *_joined(source, rows, rows + 1, width))


class KeptRows(View):
    """Reads some runs of rows, and gives zeros for the others."""

    def __init__(self, source: Matrix, starts: Array, stops: Array) -> None:
        super().__init__(source)
        self._starts, self._stops = starts, stops
        self.read_copies += 1
        if source.offsets is not None:
            lengths = np.diff(source.offsets)
            for stop, start in zip([0, *stops], [*starts, None], strict=True):
                lengths[stop:start] = 0
            self.offsets = np.append(0, lengths.cumsum())

    def read(self, rows: slice, columns: slice) -> Block:
        shape = length_of(rows), length_of(columns)
        within = slice(
            self._stops.searchsorted(rows.start, "right"), self._starts.searchsorted(rows.stop)
        )
        ends = (part[within].clip(rows.start, rows.stop) for part in (self._starts, self._stops))
        starts, stops = _joined(self.source, next(ends), next(ends), shape[1])
        runs = list(map(slice, starts.tolist(), stops.tolist()))
        if runs == [rows]:
            return self.source.read(rows, columns)
        if not self.sparse:
            values = np.zeros(shape, self.dtype, "C" if self.by_rows else "F")
            for run in runs:
                values[shifted(run, -rows.start)] = self.source.read(run, columns)
            return values
        blocks, lengths = [self.source.read(run, columns) for run in runs], np.zeros(shape[0], int)
        for run, block in zip(runs, blocks, strict=True):
            lengths[shifted(run, -rows.start)] = np.diff(block.indptr)
        index = np.int32 if lengths.sum() < 2**31 else np.int64
        return compressed(
            np.concatenate([np.empty(0, self.dtype), *(block.data for block in blocks)]),
            np.concatenate([np.empty(0, index), *(block.indices for block in blocks)]),
            np.append(0, lengths.cumsum()),
            shape,
            by_rows=True,
        )


def _joined(source: Matrix, starts: Array, stops: Array, width: int) -> tuple[Array, Array]:
    """Runs of rows, joined where it is cheaper to read on than to skip."""
    gaps = _values_between(source, stops[:-1], starts[1:], width) >= source.least_gap
    return np.append(starts[:1], starts[1:][gaps]), np.append(stops[:-1][gaps], stops[-1:])


def _values_between(source: Matrix, starts: Array, stops: Array, width: int) -> Array:
    """What skipping ranges of rows would save, where `width` features are read."""
    if source.offsets is not None:
        return np.asarray(source.offsets[stops] - source.offsets[starts])
    tall = source.grain[0]  # Only whole chunks can be left out.
    return np.asarray((stops // tall + -starts // tall) * tall * width)
