"""The `tables` of moments from chunks as they are stored: side by side, and each row by row."""

import numpy as np

from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.lanes import LANES, least
from fastfs_kernels.moments.row_sums import PITCH, ROWS, add_rows, centre_sums, start_sums
from fastfs_kernels.order.strips import aligned


class ChunkSums:
    """The sums of rows that arrive a few at a time, in chunks that lie `size` values apart."""

    def __init__(self, classes: int, width: int, wide: int, size: int) -> None:
        self._layout = width, wide, size
        pitch = -(-wide // LANES) * PITCH
        self._sums = aligned(classes * -(-width // wide) * pitch, np.float64).reshape(
            classes, -1, pitch
        )
        self._begun = np.zeros(classes, np.bool_)

    def add(self, flat: Array, starts: Array, spans: Array) -> None:
        """Class c has the rows `starts[spans[c, 0]:spans[c, 1]]` of the first chunks."""
        _add_chunks(flat, starts, spans, self._layout, self._begun, self._sums)

    def finish(self, sizes: Array, table: Array) -> None:
        _centre_chunks(self._sums, sizes, self._layout, table.reshape(-1))


@lean_kernel
def _add_chunks(
    flat: Array,
    starts: Array,
    spans: Array,
    layout: tuple[int, int, int],
    begun: Array,
    sums: Array,
) -> None:
    width, wide, size = layout
    for chunk in range(sums.shape[1]):
        values, filled = flat[chunk * size :], least(wide, width - chunk * wide)
        for label in range(len(sums)):
            start, stop, own = spans[label, 0], spans[label, 1], sums[label, chunk]
            if start < stop:
                start_sums(values, starts, (start, stop), filled, own, begun[label])
            for first in range(start, stop, ROWS):
                add_rows(values, starts, first, least(ROWS, stop - first), filled, own, False)
    for label in range(len(sums)):
        begun[label] |= spans[label, 0] < spans[label, 1]


@lean_kernel
def _centre_chunks(sums: Array, sizes: Array, layout: tuple[int, int, int], table: Array) -> None:
    width, wide, _ = layout
    for label in range(len(sums)):
        for chunk in range(sums.shape[1]):
            filled, start = least(wide, width - chunk * wide), label * 4 * width + chunk * wide
            centre_sums(sums[label, chunk], sizes[label], filled, table, start, width)
