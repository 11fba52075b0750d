"""Logarithms of the rows of counts in CSR."""

import math

import numpy as np

from fastfs_kernels.jit import Array, kernel

#: Nearly all of a cell's counts are below this.
_SMALL = 64


@kernel
def log_rows(values: Array, offsets: Array, sizes: Array, total: float, logs: Array) -> None:
    """ln(1 + value / size × total). A row takes the logarithm of each small count only once."""
    known = np.empty(_SMALL)
    for row in range(len(sizes)):
        own, size = values[offsets[row] : offsets[row + 1]], sizes[row]
        out = logs[offsets[row] : offsets[row + 1]]
        known[:] = -1.0
        for place in range(len(own)):
            value = np.float64(own[place])
            if 0 <= value < _SMALL and int(value) == value:
                count = np.uint64(value)
                if known[count] < 0:
                    known[count] = math.log1p(value / size * total)
                out[place] = known[count]
            else:
                out[place] = math.log1p(value / size * total)
