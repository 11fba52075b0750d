"""The binary logarithm in plain arithmetic, so that a loop which takes it vectorises."""

import math

import numpy as np

from fastfs_kernels.jit import inline

_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_TWICE_LOG2_E = 2 / math.log(2)


@inline
def log2(x: float) -> float:
    """Of a finite number above 1e-308, to a few units in the last place."""
    bits = np.float64(x).view(np.int64)
    doublings = (bits - _ROOT_HALF_BITS) >> 52
    rest = np.int64(bits - (doublings << 52)).view(np.float64)
    s = (rest - 1) / (rest + 1)
    # The series of artanh(s), which is half of ln(rest). A loop over it would not vectorise.
    z = s * s
    late = 1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19))))
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * late))))
    return float(np.int32(doublings) + _TWICE_LOG2_E * s * series)
