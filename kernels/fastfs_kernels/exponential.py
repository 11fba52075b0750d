"""The exponential function for eight values at a time, which libm does not offer."""

import math

from fastfs_kernels.jit import inline
from fastfs_kernels.lanes import Lanes, greatest, least, multiply_add, power_of_two, repeat

#: Larger arguments are taken as this one, and likewise below zero.
LARGEST = 700.0
#: How far `expm1_float32` reaches on either side of zero.
LARGEST_FLOAT32 = 80.0
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, 1, -1))
_TAYLOR_FLOAT32 = _TAYLOR[-6:]
#: ln 2 in two parts, of which the first times a whole number is exact.
_LN2, _LN2_REST = 0.693359375, -2.121944400546905827679e-4
#: Adding one of these rounds to a whole number, and leaves it in the last bits as an exponent.
_ROUNDER, _ROUNDER_FLOAT32 = 1.5 * 2**52 + 1023, 1.5 * 2**23 + 127


@inline
def _parts(x: Lanes, rounder: float, taylor: tuple[float, ...]) -> tuple[Lanes, Lanes]:
    rounded = multiply_add(x, 1 / math.log(2), rounder)
    doublings, power = rounded - rounder, power_of_two(rounded)
    rest = multiply_add(doublings, -_LN2_REST, multiply_add(doublings, -_LN2, x))
    series = rest * taylor[0] + taylor[1]
    for coefficient in taylor[2:]:
        series = multiply_add(series, rest, coefficient)
    return power, power * multiply_add(series, rest * rest, rest)


@inline
def exponential(x: Lanes) -> tuple[Lanes, Lanes]:
    """A power of two, and how much exp(x) exceeds it. Apart, they give expm1 too."""
    return _parts(least(repeat(LARGEST), greatest(repeat(-LARGEST), x)), _ROUNDER, _TAYLOR)


@inline
def expm1_float32(x: Lanes) -> Lanes:
    """In float32, to two units in its last place."""
    power, excess = _parts(x, _ROUNDER_FLOAT32, _TAYLOR_FLOAT32)
    return power - 1.0 + excess
