"""Each feature's location and scale: by moments, by median and MAD, or by Huber's estimates."""

from functools import partial
from typing import Literal, get_args

import numpy as np
from scipy.special import ndtr, ndtri

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse, to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.entries import values_of, with_values
from fastfs.engine.maps import map_columns
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.errors import counted, unknown, warn
from fastfs.prepare.views import mapped
from fastfs.summaries.feature_moments import feature_moments

Estimate = Literal["sd", "mad", "huber"]
ESTIMATES = get_args(Estimate)

#: Huber's proposal 2 pulls values in to this many scale units, as MASS::hubers does.
_CORNER = 1.5
#: The variance of a standard normal so pulled in.
_NORMAL_VARIANCE = (
    1
    + 2 * (_CORNER**2 - 1) * ndtr(-_CORNER)
    - _CORNER * np.sqrt(2 / np.pi) * np.exp(-(_CORNER**2) / 2)
)
_HUBER_STEPS = 1000


def location_and_scale(dataset: Dataset, method: str, resources: Resources) -> Array:
    """Two rows, from the finite values. A feature that has none gets NaN and 0."""
    if method not in ESTIMATES:
        raise unknown("method", method, ESTIMATES)
    if method == "sd":
        return _by_moments(dataset, resources)
    estimates = np.empty((2, dataset.shape[1]))
    cost = Cost(per_value=96 if dataset.matrix.sparse else 48, per_feature=64)
    task = partial(_robust, huber=method == "huber")
    for _, features, part in map_columns(dataset, task, resources, cost, "Sorting"):
        estimates[:, features] = part
    return estimates


def warn_of_features(which: Array, dataset: Dataset, problem: str, outcome: str) -> None:
    if which.any():
        first = dataset.feature_names[which.argmax()]
        warn(f"Found {counted(int(which.sum()), 'feature')} {problem}, first {first!r}. {outcome}")


def _by_moments(dataset: Dataset, resources: Resources) -> Array:
    found = feature_moments(dataset, resources)
    if not np.isfinite(found.squares).all():
        unusable = ~np.isfinite(found.squares[0])
        outcome = "Those take no part in the mean and standard deviation."
        warn_of_features(unusable, dataset, "with infinite or overflowing values", outcome)
        found = feature_moments(mapped(dataset, _huge_as_nan, keeps_zeros=True), resources)
    return np.vstack([found.mean, np.sqrt(found.squares / np.maximum(found.count, 1))])


def _huge_as_nan(block: Block, samples: slice, features: slice) -> Block:
    values = values_of(block).astype(np.float64)
    return with_values(block, np.where(np.abs(values) < 1e145, values, np.nan))


def _robust(block: Block, samples: slice, features: slice, *, huber: bool) -> Array:
    estimates = np.zeros((2, block.shape[1]))
    # Where most values are zero, so are both estimates. This keeps sparse data cheap.
    full = 2 * np.diff(block.indptr) >= block.shape[0] if is_sparse(block) else slice(None)
    values = np.array(to_dense(block[:, full]).T, np.float64, order="C")
    values[np.isinf(values)] = np.nan
    counts = (values == values).sum(1)
    location = _median(values, counts)
    scale = np.nan_to_num(_median(np.abs(values - location[:, None]), counts)) / ndtri(0.75)
    if huber:
        _refine_by_huber(values, counts, location, scale)
    estimates[:, full] = location, scale
    return estimates


def _median(values: Array, counts: Array) -> Array:
    """Of each row, which is sorted in place."""
    values.sort(axis=1)
    middle = np.column_stack([(counts - 1) // 2, counts // 2])
    return np.asarray(np.take_along_axis(values, middle, 1).mean(1))


def _refine_by_huber(values: Array, counts: Array, location: Array, scale: Array) -> None:
    """Winsorise each row, take its mean and standard deviation, and repeat until they converge."""
    moving = np.flatnonzero(scale > 0)
    for _ in range(_HUBER_STEPS):
        units = (values[moving] - location[moving, None]) / scale[moving, None]
        units = np.clip(units, -_CORNER, _CORNER, out=units)
        units[np.isnan(units)] = 0
        n = counts[moving]
        shift = units.sum(1) / n
        squares = np.einsum("ij,ij->i", units, units) - n * shift**2
        stretch = np.sqrt(squares / ((n - 1) * _NORMAL_VARIANCE))
        location[moving] += shift * scale[moving]
        scale[moving] *= stretch
        moving = moving[np.maximum(np.abs(shift), np.abs(stretch - 1)) > 1e-10]
        if not len(moving):
            return
