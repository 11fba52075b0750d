"""Narrowing counts, and the few decimals of text tables, to float32 without changing a rank."""

import numpy as np

from fastfs_kernels.jit import Array, inline, lean_kernel
from fastfs_kernels.lanes import prefetch

#: Below this many units of the last decimal, float32 keeps all values apart, and off whole numbers.
_MOST_UNITS = 1 << 23
_PIECE = 128


@inline
def _misfits(wide: Array, scale: float, narrow: Array) -> int:
    misfits = 0
    if scale:
        for j in range(len(narrow)):
            units = np.rint(wide[j] * scale)
            fits = (units / scale == wide[j]) & (abs(units) < _MOST_UNITS)
            misfits += (wide[j] == wide[j]) & ~fits
            narrow[j] = wide[j]
    else:
        for j in range(len(narrow)):
            narrow[j] = wide[j]
            misfits += abs(narrow[j]) >= np.float32(_MOST_UNITS)
    return misfits


@lean_kernel
def narrow_rows(values: Array, down: int, scale: float, out: Array) -> bool:
    """Copy rows that lie `down` apart, for as long as all values are multiples of `1 / scale`.

    Tell whether they all were. If so, `out` has the same order, ties and whole numbers.
    Integers have a `scale` of 0.
    """
    height, width = out.shape
    for row in range(height):
        for first in range(0, width, _PIECE):
            piece, start = out[row, first : first + _PIECE], row * down + first
            for ahead in range(0, len(piece), 64 // values.itemsize):
                prefetch(values, start + down + ahead)
            if _misfits(values[start:], scale, piece):
                return False
    return True
