"""The tails of one distribution, read off a piecewise polynomial.

Piece i has eight coefficients, lowest power first. Its variable is the fraction of the way from
the root `i / scale` to the next. A piece that is NaN gives NaN, and the last one is.
"""

import numpy as np

from fastfs_kernels.jit import Array, inline, lean_kernel
from fastfs_kernels.lanes import (
    LANES,
    Lanes,
    any_lane,
    choose,
    convert,
    greatest,
    lane_of,
    least,
    load,
    load_some,
    multiply_add,
    repeat,
    store_some,
)
from fastfs_kernels.layout.transpose import turned

DEGREE = 7


@inline
def _coefficients(curve: Array, at: Lanes) -> tuple[Lanes, ...]:
    """Eight loads and a transposition are quicker than gathering 64 numbers."""
    return turned(
        (
            load(curve, lane_of(at, 0)),
            load(curve, lane_of(at, 1)),
            load(curve, lane_of(at, 2)),
            load(curve, lane_of(at, 3)),
            load(curve, lane_of(at, 4)),
            load(curve, lane_of(at, 5)),
            load(curve, lane_of(at, 6)),
            load(curve, lane_of(at, 7)),
        )
    )


@lean_kernel
def read_curve(roots: Array, curve: Array, scale: float, most: float, out: Array) -> bool:
    """Tell whether any is NaN. `curve` is flat. The tail at zero is `most`, and none is above."""
    total = repeat(0.0)
    for j in range(0, len(out), LANES):
        root = load_some(roots, j, len(out) - j, 1)
        place = least(greatest(root * -1, root) * scale, len(curve) // (DEGREE + 1) - 1)
        piece = convert(place, np.int32)
        x, terms = place - convert(piece, np.float64), _coefficients(curve, piece * (DEGREE + 1))
        value = terms[DEGREE]
        for power in range(DEGREE - 1, -1, -1):
            value = multiply_add(value, x, terms[power])
        value = choose((value > most) | (place == 0), repeat(most), value)
        store_some(out, j, value, len(out) - j)
        total = total + value
    return any_lane(total != total)
