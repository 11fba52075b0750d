"""The exponential function for eight values at a time, which libm does not offer."""

import math

import numpy as np

from fastfs_kernels.jit import Array, inline
from fastfs_kernels.lanes import Lanes, convert, greatest, least, load, multiply_add, repeat, store

#: Larger arguments are taken as this one, and likewise below zero.
LARGEST = 700.0
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, 0, -1))
#: ln 2 in two parts, of which the first times a whole number is exact.
_LN2, _LN2_REST = 0.693359375, -2.121944400546905827679e-4
_BIAS = 1023


@inline
def exponential(x: Lanes, floats: Array, bits: Array) -> tuple[Lanes, Lanes]:
    """A power of two, and how much exp(x) exceeds it. Apart, they give expm1 too.

    `floats` and `bits` are the same eight spare places, as float64 and as int64.
    """
    x = least(repeat(LARGEST), greatest(repeat(-LARGEST), x))
    biased = convert(greatest(x, repeat(-LARGEST)) * (1 / math.log(2)) + (_BIAS + 0.5), np.int32)
    store(bits, 0, convert(biased, np.int64) << 52)
    doublings, series = convert(biased, np.float64) - _BIAS, repeat(0.0)
    rest = x - doublings * _LN2 - doublings * _LN2_REST
    for coefficient in _TAYLOR:
        series = multiply_add(series, rest, repeat(coefficient))
    power = load(floats, 0)
    return power, power * (series * rest)
