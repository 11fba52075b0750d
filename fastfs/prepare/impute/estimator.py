"""Filling in missing values."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.data.entries import fill_missing
from fastfs.errors import unknown
from fastfs.learners.estimators import Seed, resolve_seed
from fastfs.prepare.base import Preparer
from fastfs.prepare.diagnostics import require_logarithms
from fastfs.prepare.impute.em import EMFit, Gaussian
from fastfs.prepare.impute.full_gaussian import FullGaussian
from fastfs.prepare.impute.noise import RowSeeds, generator, new_seed, normal
from fastfs.prepare.impute.units import Units
from fastfs.prepare.location_scale import location_and_scale, warn_of_features
from fastfs.prepare.views import mapped

Method = Literal["zero", "mean", "conditional", "draw", "low"]
METHODS = get_args(Method)
#: Where "low" draws, in standard deviations of the sample (Tyanova et al. 2016).
_SHIFT, _WIDTH = 1.8, 0.3
CAUTION = (
    "These p-values treat singly imputed values as if they had been measured, so they cannot be "
    "trusted. Rank the data with its missing values, or use multiple imputation: "
    "fastfs.prepare.rank_imputed (--imputations)."
)


@dataclass(eq=False, repr=False)
class Impute(Preparer):
    """Fill in missing values.

    Parameters
    ----------
    method : {"zero", "mean", "conditional", "draw", "low"}, default "mean"
        "mean" is the feature's; one that had no value in `fit` is filled with zero. "conditional"
        and "draw" fit a Gaussian by EM, and take its mean or a draw given the sample's other
        values. "low" is for log intensities that are missing because they were too low to be
        detected: as in Perseus, it draws from a normal distribution that lies 1.8 of the sample's
        standard deviations below the sample's mean, and is 0.3 of them wide.
    factors : int or {"auto", "full"}, default "auto"
        The Gaussian's covariance: so many factors plus a diagonal, full, or chosen by the shape.
    random_state : int, RandomState or Generator, optional
        A draw depends only on this and on the content of its row. None is the same as 0.
    max_iter : int, default 1000
        The most steps of EM.
    threads, memory, progress
        As in `fastfs.rank`.

    Attributes
    ----------
    mean_ : ndarray of shape (features,)
        Each feature's mean; zero for the method "zero".
    n_iter_ : int
        The steps that EM took.
    covariance_ : ndarray of shape (features, features)
        The Gaussian's covariance, if it is full.
    loadings_ : ndarray of shape (factors, features)
        Otherwise, its factors.
    noise_variance_ : ndarray of shape (features,)
        The diagonal that goes with them.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    References
    ----------
    - Dempster, Laird and Rubin (1977). Maximum likelihood from incomplete data via the EM
      algorithm. J R Stat Soc B 39, 1-38.
    - Tyanova et al. (2016). The Perseus computational platform for comprehensive analysis of
      (prote)omics data. Nat Methods 13, 731-740.

    Examples
    --------
    >>> import fastfs
    >>> fastfs.prepare.Impute().fit_transform([[1, 2], [3, float("nan")], [5, 6]])[1]
    array([3., 4.])
    """

    method: Method = "mean"
    _: KW_ONLY
    factors: int | Literal["auto", "full"] = "auto"
    random_state: Seed = None
    max_iter: int = 1000

    def _fit(self, dataset: Dataset) -> None:
        if self.method not in METHODS:
            raise unknown("imputation method", self.method, METHODS)
        seed = resolve_seed(self.random_state)
        seeds = RowSeeds(new_seed(generator(seed)), by_content=True)
        self._seeds = seeds if self.method == "draw" else None
        for stale in ("covariance_", "loadings_", "noise_variance_"):
            self.__dict__.pop(stale, None)
        self._model: Gaussian | None = None
        self._low = None
        self.n_iter_, self.mean_ = 1, np.zeros(dataset.shape[1])
        if self.method == "zero":
            return
        mean, sd = location_and_scale(dataset, "sd", self._resources())
        self.mean_ = np.nan_to_num(mean)
        if self.method == "low":
            require_logarithms(dataset, 'Imputation by "low"')
            seen = ~np.isnan(mean) if not np.isnan(mean).all() else slice(None)
            spread_of_all = np.sqrt(self.mean_[seen].var() + np.square(sd[seen]).mean())
            self._low = partial(_drawn_low, seeds, (self.mean_[seen].mean(), spread_of_all))
            return
        warn_of_features(np.isnan(mean), dataset, "without any value", "They are filled with 0.")
        if self.method != "mean":
            self._fit_gaussian(dataset, Units(self.mean_, sd))

    def _fit_gaussian(self, dataset: Dataset, units: Units) -> None:
        fit = EMFit(
            dataset,
            units,
            np.ones((dataset.shape[0], 1)),
            factors=self.factors,
            max_iter=self.max_iter,
            resources=self._resources(),
        )
        self._model, self.n_iter_ = fit.model, fit.steps
        self.mean_ = units.mean + units.sd * fit.model.coefficients[0]
        if isinstance(fit.model, FullGaussian):
            self.covariance_ = fit.model.covariance * np.outer(units.sd, units.sd)
        else:
            self.loadings_ = fit.model.loadings * units.sd
            self.noise_variance_ = fit.model.noise * units.sd**2

    def _view(self, dataset: Dataset) -> Dataset:
        if self._low is not None:
            view = mapped(dataset, self._low, whole_rows=True)
        elif self._model is None:
            view = mapped(dataset, partial(fill_missing, self.mean_), keeps_zeros=True)
        else:
            design = np.ones((dataset.shape[0], 1))
            view = self._model.imputed(dataset, design, self._seeds, self._resources())
        view.pvalue_warnings = tuple(dict.fromkeys((*dataset.pvalue_warnings, CAUTION)))
        return view


def _drawn_low(
    seeds: RowSeeds, overall: tuple[float, float], block: Array, rows: slice, columns: slice
) -> Array:
    """`overall` is the mean and deviation for a sample that has too few values of its own."""
    filled = block.astype(np.float64)
    for row, seed in zip(filled, seeds(block, rows), strict=True):
        missing, seen = np.flatnonzero(np.isnan(row)), row[np.isfinite(row)]
        mean, sd = (seen.mean(), seen.std(ddof=1)) if len(seen) > 2 else overall
        row[missing] = mean + sd * (_WIDTH * normal(seed, missing) - _SHIFT)
    return filled
