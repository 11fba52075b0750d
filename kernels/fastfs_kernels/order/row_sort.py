"""Sorting each row of a table of 64-bit keys.

NumPy does it, except on Zen 4. Its AVX-512 partition takes five times as long there as a bitonic
network on eight rows at once, which on other processors gains nothing.
"""

import numpy as np
from llvmlite.binding import get_host_cpu_name

from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.lanes import LANES, least, load_some, store
from fastfs_kernels.order.bitonic import padded_rows, sort_lanes
from fastfs_kernels.order.strips import aligned

_NUMPY_IS_SLOW = get_host_cpu_name() == "znver4"
#: NumPy sorts up to this many keys without a partition.
_SHORT = 256
#: With fewer rows than this, the idle lanes take too much time and memory.
_FEWEST_ROWS = 5


def sort_rows(keys: Array) -> None:
    """As `keys.sort()`, for a contiguous table."""
    count, length = keys.shape
    left_over = count % LANES if count % LANES < _FEWEST_ROWS else 0
    in_lanes = count - left_over if _NUMPY_IS_SLOW and length > _SHORT else 0
    keys[in_lanes:].sort()
    if in_lanes:
        strip = aligned(padded_rows(length) * LANES, np.int64)
        strip[length * LANES :] = np.iinfo(np.int64).max
        _sort_rows(keys.reshape(-1), in_lanes, length, strip)


@lean_kernel
def _sort_rows(keys: Array, count: int, length: int, strip: Array) -> None:
    for first in range(0, count, LANES):
        start, lanes = first * length, least(count - first, LANES)
        for at in range(length):
            store(strip, at * LANES, load_some(keys, start + at, lanes, length))
        sort_lanes(strip, length)
        for at in range(length):
            for lane in range(lanes):
                keys[np.uint64(start + lane * length + at)] = strip[np.uint64(at * LANES + lane)]
