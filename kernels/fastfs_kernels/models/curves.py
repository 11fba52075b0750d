"""Fitting a curve by local regression, and reading it."""

import numpy as np

from fastfs_kernels.jit import Array, kernel, lean_kernel

_BUCKETS = 4096


@lean_kernel
def local_sums(
    x: Array, y: Array, robustness: Array, knots: Array, reach: Array, sums: Array
) -> None:
    """For each knot, add the tricube-weighted sums of 1, d, d², y and d y, where d = x - knot.

    `x` and `knots` ascend, and `reach` is where each knot's weights fall to zero.
    """
    first = last = 0
    for at in range(len(x)):
        while first < len(knots) and knots[first] + reach[first] < x[at]:
            first += 1
        while last < len(knots) and knots[last] - reach[last] <= x[at]:
            last += 1
        point, value, trusted = x[at], y[at], robustness[at]
        for knot in range(np.uint64(first), np.uint64(last)):
            distance = point - knots[knot]
            far = abs(distance) / reach[knot]
            near = 1 - far * far * far
            weight = trusted * (near * near * near if far > 0.001 else 1.0)
            weight = 0.0 if far > 0.999 else weight
            sums[0, knot] += weight
            sums[1, knot] += weight * distance
            sums[2, knot] += weight * distance * distance
            sums[3, knot] += weight * value
            sums[4, knot] += weight * distance * value


@kernel
def read_curve(knots: Array, levels: Array, places: Array) -> None:
    """Replace finite `places` by `np.interp(places, knots, levels)`, without a search for each."""
    low, high, last = knots[0], knots[-1], len(knots) - 1
    per_unit = _BUCKETS / (high - low) if last else 0.0
    slopes, pieces = np.zeros(last + 1), np.zeros(_BUCKETS + 2, np.int32)
    for knot in range(last):
        slopes[knot] = (levels[knot + 1] - levels[knot]) / (knots[knot + 1] - knots[knot])
        for bucket in range(
            int((knots[knot] - low) * per_unit) + 1, int((knots[knot + 1] - low) * per_unit) + 1
        ):
            pieces[bucket] = knot
    for at in range(len(places)):
        place = min(max(places[at], low), high)
        knot = pieces[np.uint32((place - low) * per_unit)]
        while knot < last and knots[knot + 1] < place:
            knot += 1
        places[at] = levels[knot] + slopes[knot] * (place - knots[knot])
