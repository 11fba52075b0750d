"""Cleveland's (1979) robust locally weighted regression."""

import numpy as np

from fastfs._utils.types import Array


def lowess(x: Array, y: Array, span: float = 0.5, rounds: int = 3) -> tuple[Array, Array]:
    """The curve's knots, which lie about 1% of the range of `x` apart, and its level at each.

    Each level comes from a line through the nearest `span` of the points. Each of the `rounds`
    fits again with less weight on the points that lay far from the curve.
    """
    from fastfs_kernels.lanes import LANES
    from fastfs_kernels.models.lowess import local_sums

    order = np.argsort(x)
    x, y = x[order], y[order]
    if x[0] == x[-1]:
        return x[:1], np.array([y.mean()])
    knots, points = _knots(x), np.zeros((3, len(x) + LANES))
    points[0, :-LANES], points[1, :-LANES], points[2, :-LANES] = x, y, 1
    reach = _reach(x, knots, max(2, int(span * len(x) + 1e-7)))
    spans = np.array([x.searchsorted(knots - reach), x.searchsorted(knots + reach, "right")])
    for _ in range(rounds + 1):
        sums = np.zeros((5, len(knots)))
        local_sums(points[0], points[1], points[2], knots, reach, spans, sums)
        weight = sums[0]
        with np.errstate(all="ignore"):
            offset, square, mean, product = sums[1:] / weight
            variance = square - offset**2
            sloped = variance > (0.001 * (x[-1] - x[0])) ** 2
            fitted = mean - np.where(sloped, offset * (product - offset * mean) / variance, 0)
        levels = np.where(weight > 0, fitted, y[np.searchsorted(x, knots)])
        distance = np.abs(y - np.interp(x, knots, levels))
        limit = 6 * np.median(distance)
        if limit <= 1e-7 * distance.mean():
            break
        far = distance / limit
        points[2, :-LANES] = np.where(far > 0.999, 0, np.where(far > 0.001, (1 - far**2) ** 2, 1))
    return knots, levels


def _knots(x: Array) -> Array:
    """From the lowest point, each next knot is the last point within 1%, or else the next one."""
    step, knots = 0.01 * (x[-1] - x[0]), [x[0]]
    while knots[-1] < x[-1]:
        beyond = x.searchsorted(knots[-1] + step, "right")
        knots.append(x[beyond - 1] if x[beyond - 1] > knots[-1] else x[beyond])
    return np.array(knots)


def _reach(x: Array, knots: Array, count: int) -> Array:
    """The distance from each knot to the farthest of its `count` nearest points."""
    # A window slides right for as long as that brings in a nearer point than it drops.
    first = np.searchsorted((x[:-count] + x[count:]) / 2, knots)
    farthest = np.maximum(knots - x[first], x[first + count - 1] - knots)
    return np.asarray(np.maximum(farthest, 1e-300))
