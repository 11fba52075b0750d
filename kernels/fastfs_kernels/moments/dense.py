"""The `tables` of moments from a dense block whose member i has the values `flat[starts[i]:]`."""

import numpy as np

from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.lanes import LANES, least
from fastfs_kernels.moments.row_sums import ROWS, add_cross, add_rows, centre_sums, start_sums
from fastfs_kernels.moments.tables import CROSS, TARGET_FIELDS
from fastfs_kernels.order.strips import aligned

#: The sums of so many features leave most of the level-2 cache to the values.
_WIDEST_PANEL = 1 << 13
_NO_TARGET = np.empty(0)
_NO_TARGET.flags.writeable = False


def dense_moments(
    flat: Array, starts: Array, bounds: Array, table: Array, centred: Array = _NO_TARGET
) -> None:
    """With a `centred` target, also its cross-products, which hold for complete features."""
    width = table.shape[2]
    panel = (width // (width // _WIDEST_PANEL + 1) | 2 * LANES - 1) + 1  # Even, in pairs of strips.
    sums, cross = aligned(4 * panel, np.float64), np.zeros((width + LANES) * bool(len(centred)))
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
    panel = len(sums) >> 2
    for left in range(0, width, panel):
        values, products, filled = flat[left:], cross[left:], least(panel, width - left)
        for label in range(len(bounds) - 1):
            stop = bounds[label + 1]
            start_sums(values, starts, (bounds[label], stop), filled, sums, False)
            for first in range(bounds[label], stop, ROWS):
                add_rows(values, starts, first, least(ROWS, stop - first), filled, sums)
                for row in range(first, least(least(first + ROWS, stop), len(centred))):
                    add_cross(values, starts[row], centred[row], filled, sums, products)
            centre_sums(sums, stop - bounds[label], filled, table, label * 4 * width + left, width)
