"""The `tables` of moments from a file's uncompressed chunks, read and summed without the GIL.

A step is so many rows of chunks. Of those, a few chunks side by side are read at a time, into a
buffer `[down, across, row, column]` that stays in the cache.
"""

import numpy as np

from fastfs_kernels.jit import Array, helper, lean_kernel
from fastfs_kernels.lanes import LANES, least
from fastfs_kernels.layout.chunks import read_fully
from fastfs_kernels.moments.row_sums import PITCH, ROWS, add_rows, centre_sums, start_sums
from fastfs_kernels.order.strips import aligned


def chunk_moments(
    descriptor: int, positions: Array, buffer: Array, rows: Array, edges: Array, table: Array
) -> bool:
    """Class c has `rows[edges[s, c]:edges[s + 1, c]]` in step s. False if a read failed."""
    down, across, tall, wide = buffer.shape
    chunk, row = np.divmod(rows % (down * tall), tall)
    starts, pitch = (chunk * across * tall + row) * wide, -(-wide // LANES) * PITCH
    sums = aligned(len(table) * positions.shape[1] * pitch, np.float64)
    layout = down, across, tall * wide, wide, table.shape[2]
    buffers = buffer.reshape(-1), np.empty(2, np.int64), sums.reshape(len(table), -1, pitch)
    return _chunk_moments(descriptor, positions, starts, edges, layout, buffers, table.reshape(-1))


@helper
def _read(
    descriptor: int, positions: Array, across: int, size: int, into: tuple[Array, Array]
) -> bool:
    """Chunks that follow one another, in the file and in the buffer, take one call."""
    flat, vector = into
    step, base = size * flat.itemsize, np.int64(flat.ctypes.data)
    begin = at = length = 0
    for row in range(positions.shape[0]):
        for column in range(positions.shape[1]):
            position, place = positions[row, column], (row * across + column) * step
            if position != begin + length or place != at + length:
                if not read_fully(descriptor, begin, base + at, length, vector):
                    return False
                begin, at, length = position, place, 0
            length += step
    return read_fully(descriptor, begin, base + at, length, vector)


@lean_kernel
def _chunk_moments(
    descriptor: int,
    positions: Array,
    starts: Array,
    edges: Array,
    layout: tuple[int, int, int, int, int],
    buffers: tuple[Array, Array, Array],
    table: Array,
) -> bool:
    (down, across, size, wide, width), (flat, vector, sums) = layout, buffers
    for step in range(len(edges) - 1):
        for chunk in range(sums.shape[1]):
            if chunk % across == 0:
                some = positions[step * down : (step + 1) * down, chunk : chunk + across]
                if not _read(descriptor, some, across, size, (flat, vector)):
                    return False
            values, filled = flat[chunk % across * size :], least(wide, width - chunk * wide)
            for label in range(len(sums)):
                start, stop, own = edges[step, label], edges[step + 1, label], sums[label, chunk]
                if start < stop:
                    start_sums(values, starts, (start, stop), filled, own, start > edges[0, label])
                for first in range(start, stop, ROWS):
                    add_rows(values, starts, first, least(ROWS, stop - first), filled, own, False)
    for label in range(len(sums)):
        for chunk in range(sums.shape[1]):
            filled, start = least(wide, width - chunk * wide), label * 4 * width + chunk * wide
            count = edges[-1, label] - edges[0, label]
            centre_sums(sums[label, chunk], count, filled, table, start, width)
    return True
