"""Putting features on a common scale."""

from functools import partial

import numpy as np
from scipy.special import expit

from fastfs.data.cells import spread, values_of, with_values
from fastfs.data.dataset import Dataset
from fastfs.errors import real_number
from fastfs.prepare.estimates import location_and_scale, warn_of_features
from fastfs.prepare.preparer import Preparer
from fastfs.prepare.views import mapped
from fastfs.types import Array, Block


class _Scaler(Preparer):
    method: str

    def _fit(self, dataset: Dataset) -> None:
        mean, scale = location_and_scale(dataset, self.method, self._resources())
        warn_of_features(np.isnan(mean), dataset, "without any value", "They stay missing.")
        self.mean_, self.scale_ = np.nan_to_num(mean), np.where(scale > 0, scale, 1)


class Standardize(_Scaler):
    """(x - mean) / sd for each feature, with divisor N. Missing values stay missing.

    `method` "mad" or "huber" puts robust estimates in place of the mean and sd. A feature without
    spread is only centred. Centring makes sparse data dense; `center=False` keeps it sparse.
    Fitted: `mean_` and `scale_`.
    """

    def __init__(
        self,
        method: str = "sd",
        *,
        center: bool = True,
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
    ) -> None:
        self.method, self.center = method, center
        self.threads, self.memory, self.progress = threads, memory, progress

    def _view(self, dataset: Dataset) -> Dataset:
        scaled = partial(_scaled, self.mean_ * bool(self.center), self.scale_)
        return mapped(dataset, scaled, keeps_zeros=not self.center)


class Softmax(_Scaler):
    """1 / (1 + exp(-(x - mean) / (r sd))): nearly linear close to the mean, and within 0 to 1.

    A larger `r` keeps a wider range linear. A constant feature becomes 0.5. The result is dense.
    `method`, `mean_` and `scale_` are as in `Standardize`.
    """

    def __init__(
        self,
        r: float = 1.0,
        *,
        method: str = "sd",
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
    ) -> None:
        self.r, self.method = r, method
        self.threads, self.memory, self.progress = threads, memory, progress

    def _fit(self, dataset: Dataset) -> None:
        self._r = real_number("r", self.r, above=0)
        super()._fit(dataset)

    def _view(self, dataset: Dataset) -> Dataset:
        return mapped(dataset, partial(_squashed, self.mean_, self._r * self.scale_))


def _scaled(mean: Array, scale: Array, block: Block, rows: slice, columns: slice) -> Block:
    values = values_of(block).astype(np.float64)
    values -= spread(mean[columns], block, 1)
    values /= spread(scale[columns], block, 1)
    return with_values(block, values)


def _squashed(mean: Array, scale: Array, block: Array, rows: slice, columns: slice) -> Block:
    values = _scaled(mean, scale, block, rows, columns)
    return expit(values, out=values)
