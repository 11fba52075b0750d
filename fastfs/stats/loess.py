"""Local quadratic regression on one variable, as scanpy gets it from scikit-misc.

The range is halved until each interval holds few points. A quadratic is fitted at each interval's
ends, and cubics through those values and slopes join them (Cleveland and Grosse 1991).
"""

import numpy as np

from fastfs._utils.types import Array

#: An interval holds at most this share of the points that a local fit uses.
_INTERVAL_SHARE = 0.2
#: The outermost ends lie this share of the range beyond the points.
_MARGIN = 0.005


def loess(x: Array, y: Array, span: float) -> Array:
    """The smoothed `y` at each `x`. Each local fit weighs the nearest `span` of the points."""
    order = np.argsort(x)
    xs, ys = x[order], y[order]
    if xs[0] == xs[-1]:
        return np.full(len(x), y.mean())
    margin = _MARGIN * (xs[-1] - xs[0])
    low, high = xs[0] - margin, xs[-1] + margin
    most = max(int(len(x) * span * _INTERVAL_SHARE), 1)
    ends = np.array([low, *_cuts(xs, 0, len(x), low, high, most), high])
    nearest = min(max(int(len(x) * span + 1e-5), 1), len(x))
    values, slopes = np.array([_local_fit(xs - end, ys, nearest) for end in ends]).T

    left = ends.searchsorted(x) - 1
    width = np.diff(ends)[left]
    along = (x - ends[left]) / width
    rest = 1 - along
    from_left = rest**2 * ((1 + 2 * along) * values[left] + along * width * slopes[left])
    from_right = along**2 * ((1 + 2 * rest) * values[left + 1] - rest * width * slopes[left + 1])
    return np.asarray(from_left + from_right)


def _cuts(xs: Array, start: int, stop: int, low: float, high: float, most: int) -> list[float]:
    """Where to cut the interval from `low` to `high`, which holds the sorted `xs[start:stop]`."""
    if stop - start <= most:
        return []
    middle = (start + stop - 1) // 2
    changes = start + np.flatnonzero(np.diff(xs[start:stop]))
    if len(changes):  # Equal values stay together. Of two ends as near, the upper is taken.
        middle = changes[np.abs(changes - middle - 0.25).argmin()]
    cut = xs[middle]  # R would cut halfway to the next point.
    if cut in (low, high):
        return []
    below = _cuts(xs, start, middle + 1, low, cut, most)
    return [*below, cut, *_cuts(xs, middle + 1, stop, cut, high, most)]


def _local_fit(offsets: Array, ys: Array, nearest: int) -> tuple[float, float]:
    """The value and slope at offset 0 of a quadratic, with tricube weights."""
    distances = np.abs(offsets)
    radius = np.partition(distances, nearest - 1)[nearest - 1]
    near = distances < radius
    if not near.any():  # All the nearest points are equally far.
        return ys[distances == radius].mean(), 0.0
    reach, offsets = distances[near] / radius, offsets[near]
    closeness = 1 - reach * reach * reach
    roots = closeness * np.sqrt(closeness)
    terms = np.array([roots, roots * offsets, roots * offsets * offsets])
    norms = np.linalg.norm(terms, axis=1)
    norms[norms == 0] = 1
    weights = np.linalg.lstsq(terms.T / norms, roots * ys[near], rcond=1e-12)[0] / norms
    return weights[0], weights[1]
