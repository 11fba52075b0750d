"""The tails of one distribution, read off a piecewise polynomial.

Piece i has eight coefficients, lowest power first. Its variable is the fraction of the way from
the root `i / scale` to the next. A piece that is NaN gives NaN, and the last one is.
"""

import numpy as np

from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.lanes import (
    LANES,
    any_lane,
    choose,
    convert,
    gather,
    greatest,
    least,
    load_some,
    multiply_add,
    repeat,
    store_some,
)

DEGREE = 7


@lean_kernel
def read_curve(roots: Array, curve: Array, scale: float, most: float, out: Array) -> bool:
    """Tell whether any is NaN. `curve` is flat. The tail at zero is `most`, and none is above."""
    total = repeat(0.0)
    for j in range(0, len(out), LANES):
        root = load_some(roots, j, len(out) - j, 1)
        place = least(greatest(root * -1, root) * scale, len(curve) // (DEGREE + 1) - 1)
        piece = convert(place, np.int32)
        x, first = place - convert(piece, np.float64), piece * (DEGREE + 1)
        value = gather(curve, first + DEGREE)
        for power in range(DEGREE - 1, -1, -1):
            value = multiply_add(value, x, gather(curve, first + power))
        value = choose((value > most) | (place == 0), repeat(most), value)
        store_some(out, j, value, len(out) - j)
        total = total + value
    return any_lane(total != total)
