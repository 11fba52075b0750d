"""Choosing a Gaussian model of incomplete data, and fitting it.

In both models the mean depends on a design: a column of ones for `Impute`, and the classes and
covariates as well for multiple imputation. `coefficients` is design columns × features.

`step` takes one step of EM, or with `random` of the Gibbs sampler, and returns how far it moved.
It replaces parameters and never changes them in place, so a shallow copy is a snapshot.
`imputed` is a view with conditional means in the gaps, or with `seeds` conditional draws.
"""

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, warn, whole_number
from fastfs.prepare.impute.factor_gaussian import FactorGaussian
from fastfs.prepare.impute.full_gaussian import FullGaussian
from fastfs.prepare.impute.noise import generator
from fastfs.prepare.impute.units import Units

Gaussian = FullGaussian | FactorGaussian

#: "auto" takes a full covariance for up to so many features, given over 3 samples for each.
_FEW_FEATURES = 100
_MOST_FACTORS = 20
#: A factor model learns from at most so many samples, since it holds a matrix for each.
_MOST_SAMPLES = 5_000


class EMFit:
    """A model fitted by EM, with the data that further steps need."""

    model: Gaussian

    def __init__(
        self,
        dataset: Dataset,
        units: Units,
        design: Array,
        *,
        factors: int | str,
        max_iter: int,
        resources: Resources,
        rough: bool = False,
    ) -> None:
        count = _factor_count(factors, len(design) - design.shape[1], dataset.shape[1])
        if count is None:
            resources.require(100 * dataset.shape[1] ** 2, "hold a full covariance")
            self.model = FullGaussian(units, design.shape[1])
        else:
            if len(design) > _MOST_SAMPLES:
                chosen = generator(0).permutation(len(design)) < _MOST_SAMPLES
                dataset, design = dataset.take_samples(chosen), design[chosen]
            self.model = FactorGaussian(units, len(design), count)
        data, resources = units.for_iterating(dataset, resources)
        self._inputs = data, design, resources
        # A rough fit is enough to start the sampler off.
        tolerance = self.model.rough_tolerance if rough else self.model.tolerance
        self.steps = self._converge(tolerance, whole_number("max_iter", max_iter, 1))

    def redraw(self, random: np.random.Generator) -> None:
        """Move the model to a fresh draw of its parameters from their posterior."""
        thinning = min(max(self.steps, 4), 50)  # About as many steps as the rough fit took.
        if isinstance(self.model, FactorGaussian):
            # Many features pin the factors down, and given those the draws are independent.
            thinning = min(thinning, max(2, 1000 // len(self.model.noise)))
        for _ in range(thinning):
            self.model.step(*self._inputs, random)

    def _converge(self, tolerance: float, max_iter: int) -> int:
        for steps in range(1, max_iter + 1):
            if self.model.step(*self._inputs, None) < tolerance:
                return steps
        warn(
            f"The EM fit had not converged after max_iter={max_iter} iterations, so the imputed "
            "values rest on its last estimate. Raise max_iter, or leave out the features that "
            "are mostly missing."
        )
        return max_iter


def _factor_count(factors: int | str, df: int, features: int) -> int | None:
    """None for a full covariance. `df` is the number of samples less the design's columns."""
    if df < 2:
        raise InputError(
            "Too few samples to fit a model of the missing values: more than 1 sample is needed "
            'beyond one for each class and covariate. Impute by "mean" instead.'
        )
    if factors == "auto":
        few = features <= _FEW_FEATURES and df > 3 * features
        return None if few else int(np.clip(min(df // 5, features // 3), 1, _MOST_FACTORS))
    if factors == "full":
        if df <= features:
            raise InputError(
                f"A full covariance of {counted(features, 'feature')} needs more samples than "
                'that. Set factors to "auto" or a number.'
            )
        return None
    count = whole_number('factors, unless it is "auto" or "full",', factors, 1)
    if count > (most := min(df - 1, features)):
        raise InputError(f"factors is {count:,}, but this data allows at most {most:,}. Lower it.")
    return count
