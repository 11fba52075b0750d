"""Filling in missing values."""

from functools import partial

import numpy as np

from fastfs.data.cells import spread, values_of, with_values
from fastfs.data.dataset import Dataset
from fastfs.errors import unknown
from fastfs.prepare.estimates import location_and_scale, warn_of_features
from fastfs.prepare.factor_gaussian import FactorGaussian
from fastfs.prepare.full_gaussian import FullGaussian
from fastfs.prepare.gaussian import Gaussian, Units
from fastfs.prepare.models import Fit
from fastfs.prepare.noise import RowSeeds, generator, new_seed
from fastfs.prepare.preparer import Preparer
from fastfs.prepare.views import mapped
from fastfs.types import Array, Block

METHODS = ("zero", "mean", "conditional", "draw")
CAUTION = (
    "These p-values treat singly imputed values as if they had been measured, so they cannot be "
    "trusted. Rank the data with its gaps, or use multiple imputation: "
    "fastfs.prepare.rank_imputed (--imputations)."
)


class Impute(Preparer):
    """Fills each NaN with "zero", its feature's "mean", a "conditional" mean, or a "draw".

    The last two fit a Gaussian by EM, and condition on the other values of the same sample. Its
    covariance is "full", or that of so many `factors` plus a diagonal; "auto" chooses by the shape.
    A draw depends only on `seed` and the content of its row. A feature that had no value in `fit`
    is filled with zero.

    Fitted: `mean_`. For the Gaussian also `n_iter_`, and either `covariance_` or `loadings_`
    (factors × features) and `noise_variance_`.
    """

    def __init__(
        self,
        method: str = "mean",
        *,
        factors: int | str = "auto",
        seed: int = 0,
        max_iter: int = 1000,
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
    ) -> None:
        self.method, self.factors, self.seed, self.max_iter = method, factors, seed, max_iter
        self.threads, self.memory, self.progress = threads, memory, progress

    def _fit(self, dataset: Dataset) -> None:
        if self.method not in METHODS:
            raise unknown("imputation method", self.method, METHODS)
        seed = new_seed(generator(self.seed))
        self._seeds = RowSeeds(seed, by_content=True) if self.method == "draw" else None
        for stale in ("covariance_", "loadings_", "noise_variance_"):
            self.__dict__.pop(stale, None)
        self._model: Gaussian | None = None
        self.n_iter_, self.mean_ = 1, np.zeros(dataset.shape[1])
        if self.method == "zero":
            return
        mean, sd = location_and_scale(dataset, "sd", self._resources())
        warn_of_features(np.isnan(mean), dataset, "without any value", "They are filled with 0.")
        self.mean_ = np.nan_to_num(mean)
        if self.method != "mean":
            self._fit_gaussian(dataset, Units(self.mean_, sd))

    def _fit_gaussian(self, dataset: Dataset, units: Units) -> None:
        fit = Fit(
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
        elif isinstance(fit.model, FactorGaussian):
            self.loadings_ = fit.model.loadings * units.sd
            self.noise_variance_ = fit.model.noise * units.sd**2

    def _view(self, dataset: Dataset) -> Dataset:
        if self._model is None:
            view = mapped(dataset, partial(_filled, self.mean_), keeps_zeros=True)
        else:
            design = np.ones((dataset.shape[0], 1))
            view = self._model.imputed(dataset, design, self._seeds, self._resources())
        view.cautions = tuple(dict.fromkeys((*dataset.cautions, CAUTION)))
        return view


def _filled(fill: Array, block: Block, rows: slice, columns: slice) -> Block:
    values = values_of(block)
    return with_values(block, np.where(np.isnan(values), spread(fill[columns], block, 1), values))
