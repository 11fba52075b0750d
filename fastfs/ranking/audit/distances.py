"""Samples that are far nearer to one another, or far less near to any, than is usual."""

import numpy as np

from fastfs._utils.types import Array

#: In a larger study, a sample is compared only with so many that lie near it along one axis.
_WINDOW = 512
#: Ratios of distances: to the usual one for duplicates and for failures, and for exact copies.
_NEAR, _FAR, _SAME = 0.3, 1.75, 1e-3


def neighbours(values: Array) -> tuple[Array, Array]:
    """Each sample's nearest other, and `[2, sample]` of mean squares to the nearest two."""
    count, lengths = len(values), np.einsum("ij,ij->i", values, values)
    order = np.arange(count)
    if count > _WINDOW:
        axis = values[0]
        for _ in range(3):  # Roughly the first principal component, along which noise counts least.
            axis = (values @ axis) @ values / lengths.sum()
        order = np.argsort(values @ axis, kind="stable")
    nearest, squares = np.empty(count, np.intp), np.empty((2, count))
    step = _WINDOW // 4
    for start in range(0, count, step):
        first = max(min(start + (step - _WINDOW) // 2, count - _WINDOW), 0)
        some, window = order[start : start + step], order[first : first + _WINDOW]
        between = lengths[some, None] + lengths[window] - 2 * values[some] @ values[window].T
        between[some[:, None] == window] = np.inf
        nearest[some] = window[between.argmin(axis=1)]
        squares[:, some] = np.partition(between, 1, axis=1)[:, :2].T
    return nearest, np.maximum(squares, 0) / values.shape[1]


def duplicates(nearest: Array, squares: Array) -> Array:
    """Each sample's distance from its copy, as a share of the usual one. NaN if it has none."""
    first, second = np.median(squares, axis=1)
    # Samples that all come in pairs, or that are in a tight class, are no copies.
    others = np.minimum(np.minimum(squares[1], squares[1, nearest]), first)
    ratios = np.sqrt(squares[0] / (first or np.inf))
    ratios[squares[0] >= _NEAR**2 * others] = np.nan
    return np.where(squares[0] < _SAME**2 * second, 0, ratios)


def outliers(squares: Array, codes: Array, sampling: Array) -> Array:
    """The distance of each sample that is unlike all others, over the usual one. Otherwise NaN.

    `sampling` is the variance that each sample's depth accounts for.
    """
    # The second nearest, where there is one in the class, looks past a sample's partner.
    usual = np.maximum(np.median(squares[int(len(codes) > 4)]), usual_in_class(squares[0], codes))
    far = (usual > 0) & (squares[0] > _FAR**2 * usual + 2 * sampling)
    return np.asarray(np.sqrt(squares[0] / np.where(far, usual, np.nan)))


def usual_in_class(values: Array, codes: Array) -> Array:
    """For each sample, the lower median of its class."""
    sizes = np.bincount(codes)
    return np.asarray(values[np.lexsort((values, codes))][sizes.cumsum() - sizes // 2 - 1][codes])
