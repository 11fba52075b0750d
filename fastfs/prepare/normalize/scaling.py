"""Putting features on a common scale."""

from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from fastfs._utils.types import Array, Block
from fastfs.data.dataset import Dataset
from fastfs.data.entries import per_entry, values_of, with_values
from fastfs.data.scale import Scale
from fastfs.errors import real_number
from fastfs.learners.estimators import OnCluster
from fastfs.prepare.base import Preparer
from fastfs.prepare.location_scale import Estimate, location_and_scale, warn_of_features
from fastfs.prepare.views import mapped


class _Scaler(Preparer, OnCluster):
    method: Estimate

    def _fit(self, dataset: Dataset) -> None:
        mean, scale = location_and_scale(dataset, self.method, self._resources())
        warn_of_features(np.isnan(mean), dataset, "without any value", "They stay missing.")
        self.mean_, self.scale_ = np.nan_to_num(mean), np.where(scale > 0, scale, 1)


@dataclass(eq=False, repr=False)
class Standardize(_Scaler):
    """(x - mean) / sd for each feature. Missing values stay missing.

    Parameters
    ----------
    method : {"sd", "mad", "huber"}, default "sd"
        The mean and standard deviation with divisor N, the median and MAD, or Huber's estimates.
    center : bool, default True
        Whether to subtract the mean, which makes sparse data dense.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Attributes
    ----------
    mean_ : ndarray of shape (features,)
        Each feature's centre.
    scale_ : ndarray of shape (features,)
        Its spread, or 1 if it has none.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import fastfs
    >>> fastfs.prepare.Standardize().fit_transform([[1, 5], [3, 5]])
    array([[-1.,  0.],
           [ 1.,  0.]])
    """

    method: Estimate = "sd"
    _: KW_ONLY
    center: bool = True

    def _view(self, dataset: Dataset) -> Dataset:
        scaled = partial(_scaled, self.mean_ * bool(self.center), self.scale_)
        return mapped(dataset, scaled, keeps_zeros=not self.center).with_scale(Scale("scaled"))


@dataclass(eq=False, repr=False)
class Softmax(_Scaler):
    """1 / (1 + exp(-(x - mean) / (r sd))): nearly linear close to the mean, and within 0 to 1.

    A constant feature becomes 0.5. The result is dense.

    Parameters
    ----------
    r : float, default 1
        A larger value keeps a wider range linear.
    method : {"sd", "mad", "huber"}, default "sd"
        The mean and standard deviation with divisor N, the median and MAD, or Huber's estimates.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Attributes
    ----------
    mean_, scale_, n_features_in_, feature_names_in_
        As in `Standardize`.

    References
    ----------
    - Theodoridis and Koutroumbas (2009). Pattern Recognition, 4th edition, chapter 5. Academic
      Press.

    Examples
    --------
    >>> import fastfs
    >>> fastfs.prepare.Softmax().fit_transform([[1], [3]]).round(2)
    array([[0.27],
           [0.73]])
    """

    r: float = 1.0
    _: KW_ONLY
    method: Estimate = "sd"

    def _fit(self, dataset: Dataset) -> None:
        self._r = real_number("r", self.r, above=0)
        super()._fit(dataset)

    def _view(self, dataset: Dataset) -> Dataset:
        squashed = partial(_squashed, self.mean_, self._r * self.scale_)
        return mapped(dataset, squashed).with_scale(Scale("scaled"))


def _scaled(mean: Array, scale: Array, block: Block, rows: slice, columns: slice) -> Block:
    values = values_of(block).astype(np.float64)
    values -= per_entry(mean[columns], block, 1)
    values /= per_entry(scale[columns], block, 1)
    return with_values(block, values)


def _squashed(mean: Array, scale: Array, block: Array, rows: slice, columns: slice) -> Block:
    values = _scaled(mean, scale, block, rows, columns)
    return expit(values, out=values)
