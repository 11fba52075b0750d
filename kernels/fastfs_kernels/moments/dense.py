"""The `tables` of moments from a dense block whose member i has the values `flat[starts[i]:]`."""

import numpy as np

from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.lanes import LANES, least
from fastfs_kernels.moments.row_sums import ROWS, add_cross, add_rows, centre_sums, start_sums
from fastfs_kernels.moments.tables import CROSS, TARGET_FIELDS
from fastfs_kernels.order.strips import aligned

#: The sums of so many features stay in the level 2 cache.
_WIDEST_PANEL = 12_288
_NO_TARGET = np.empty(0)
_NO_TARGET.flags.writeable = False


def dense_moments(
    flat: Array, starts: Array, bounds: Array, table: Array, centred: Array = _NO_TARGET
) -> None:
    """With a `centred` target, also its cross-products, which hold for complete features."""
    width = table.shape[2]
    panel = -(-width // (-(-width // _WIDEST_PANEL) * 2 * LANES)) * 2 * LANES
    sums, cross = aligned(4 * panel, np.float64), np.zeros(width + LANES if len(centred) else 0)
    _dense_moments(flat, starts, bounds, centred, sums, cross, width, table.reshape(-1))
    if table.shape[1] == TARGET_FIELDS:
        table[0, CROSS] = cross[:width]


@lean_kernel
def _dense_moments(
    flat: Array,
    starts: Array,
    bounds: Array,
    centred: Array,
    sums: Array,
    cross: Array,
    width: int,
    table: Array,
) -> None:
    for column in range(0, width, len(sums) // 4):
        values, filled = flat[column:], least(len(sums) // 4, width - column)
        for label in range(len(bounds) - 1):
            start, stop = bounds[label], bounds[label + 1]
            start_sums(values, starts, (start, stop), filled, sums)
            for first in range(start, stop, ROWS):
                add_rows(values, starts, first, least(ROWS, stop - first), filled, sums)
                for row in range(first, least(least(first + ROWS, stop), len(centred))):
                    add_cross(values, starts[row], centred[row], filled, sums, cross[column:])
            centre_sums(sums, stop - start, filled, table, label * 4 * width + column, width)
