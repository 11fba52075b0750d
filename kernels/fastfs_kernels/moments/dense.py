"""The `tables` of moments from a dense block whose member i has the values `flat[starts[i]:]`."""

import numpy as np

from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.lanes import LANES, least
from fastfs_kernels.moments.row_sums import ROWS, add_cross, add_rows, centre_sums, start_sums
from fastfs_kernels.moments.tables import CROSS, TARGET_FIELDS
from fastfs_kernels.order.strips import aligned

_NO_TARGET = np.empty(0)
_NO_TARGET.flags.writeable = False


def dense_moments(
    flat: Array, starts: Array, bounds: Array, table: Array, centred: Array = _NO_TARGET
) -> None:
    """With a `centred` target, also its cross-products, which hold for complete features."""
    padded = -(-table.shape[2] // LANES) * LANES
    sums, cross = aligned(4 * padded, np.float64), np.zeros(padded * bool(len(centred)))
    _dense_moments(flat, starts, bounds, centred, sums, cross, table.shape[2], table.reshape(-1))
    if table.shape[1] == TARGET_FIELDS:
        table[0, CROSS] = cross[: table.shape[2]]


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
    for label in range(len(bounds) - 1):
        stop = bounds[label + 1]
        start_sums(flat, starts, (bounds[label], stop), width, sums, False)
        for first in range(bounds[label], stop, ROWS):
            add_rows(flat, starts, first, least(ROWS, stop - first), width, sums)
            for row in range(first, least(least(first + ROWS, stop), len(centred))):
                add_cross(flat, starts[row], centred[row], width, sums, cross)
        centre_sums(sums, stop - bounds[label], width, table, label * 4 * width, width)
