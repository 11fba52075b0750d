"""A Gaussian whose covariance is low rank plus diagonal, for data with many features.

A sample is design @ coefficients + factors @ loadings + noise. Each step reads the data once, by
whole features: it regresses them on the samples' factors, and gathers what they say about those.
The loadings share a fitted normal prior and are integrated out (variational EM), so that factors
which the data does not support fade away.
"""

from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import chdtri

from fastfs._utils.types import Array, Block
from fastfs.data.dataset import Dataset
from fastfs.data.entries import entry_positions, values_of, with_values
from fastfs.engine.blas import blas_threads
from fastfs.engine.maps import map_columns, map_rows
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.prepare.impute.noise import RowSeeds, generator, new_seed, normal, split_mix, uniform
from fastfs.prepare.impute.units import Units
from fastfs.prepare.views import mapped, per_matrix_row

#: The precision of the design's prior. It matters only where a feature lacks a whole group.
_VAGUE = 1e-4
_LEAST_NOISE = 1e-8
#: Features whose products of loadings are held at a time.
_RUN = 1024
#: Steps before the prior is fitted. Fitted to the random start, it would shrink real factors away.
_FREE_STEPS = 3


class FactorGaussian:
    tolerance, rough_tolerance = 1e-4, 1e-3
    coefficients: Array
    #: Factors × features, and each feature's own variance.
    loadings: Array
    noise: Array

    def __init__(self, units: Units, samples: int, factors: int) -> None:
        self.units = units
        self._prior = np.eye(factors)
        # Each sample's `_evidence`, summed over all features.
        self._factor_evidence = np.zeros((samples, factors, factors + 1))
        self._factor_evidence[:, :, -1] = 1e3 * generator(0).standard_normal((samples, factors))
        self._factor_evidence[:, :, :-1] = 1e3 * np.eye(factors)
        self._log_variances: list[float] = []

    def step(
        self, data: Dataset, design: Array, resources: Resources, random: np.random.Generator | None
    ) -> float:
        regression = self._regression(design, random)
        fixed, n_terms = design.shape[1], regression.regressors.shape[1]
        # The covariance of a feature's loadings, over its noise. A draw has none left.
        loading_covariance = 0 if random else np.linalg.inv(regression.total)[fixed:, fixed:]

        def task(block: Array, _: slice, features: slice) -> tuple[Array, Array, Array]:
            weights, noise = regression.fit(block, features)
            residuals = block - design @ weights[:fixed]
            evidence = _evidence(residuals, weights[fixed:], noise)
            evidence[:, :, :-1] += (block == block).sum(1)[:, None, None] * loading_covariance
            return weights, noise, evidence

        weights, noise = np.empty((n_terms, data.shape[1])), np.empty(data.shape[1])
        factor_evidence = np.zeros_like(self._factor_evidence)
        cost = Cost(per_value=48, per_feature=12 * n_terms**2, per_sample=12 * n_terms**2)
        with blas_threads(1):
            for _, features, part in map_columns(data, task, resources, cost, "Fitting"):
                weights[:, features], noise[features] = part[:2]
                factor_evidence += part[2]
        self.coefficients, self.loadings = np.split(weights, [fixed])
        self.noise, self._factor_evidence = noise, factor_evidence
        self._log_variances.append(float(np.log(noise).mean()))
        fitted = self._log_variances[_FREE_STEPS:]
        if fitted:
            products = (self.loadings / noise) @ self.loadings.T
            self._prior = products / len(noise) + loading_covariance
        # The mean log variance follows the likelihood. Three steps see past a slow start.
        return float(np.ptp(fitted[-4:])) / 3 if len(fitted) > 3 else np.inf

    def imputed(
        self, dataset: Dataset, design: Array, seeds: RowSeeds | None, resources: Resources
    ) -> Dataset:
        """One reading finds each sample's factors. After it, a gap needs no other value."""

        def task(block: Block, rows: slice, columns: slice) -> tuple[Array, Array | None]:
            standard = self.units.standard(block, rows, columns)
            own = seeds(block, rows) if seeds else None
            standard -= design[rows] @ self.coefficients
            return _factors(_evidence(standard, self.loadings, self.noise), own)[0], own

        factors = np.empty((len(design), len(self.loadings)))
        row_seeds = np.zeros(len(design), np.uint64)
        cost = Cost(per_value=48, per_sample=16 * len(self.loadings) ** 2, densifies=True)
        with blas_threads(1):
            for rows, _, (found, own) in map_rows(dataset, task, resources, cost, "Imputing"):
                factors[rows], row_seeds[rows] = found, 0 if own is None else own
        regressors = per_matrix_row(np.hstack([design, factors]), dataset, 0)
        drawn = per_matrix_row(row_seeds, dataset, 0) if seeds else None
        fill = partial(copy(self)._filled, regressors, drawn)
        return mapped(dataset, fill, temporaries=3, keeps_zeros=True)

    def _filled(
        self, regressors: Array, seeds: Array | None, block: Block, rows: slice, columns: slice
    ) -> Block:
        values = values_of(block).astype(np.float64)
        gaps = np.isnan(values)
        down, across = entry_positions(gaps, block)
        samples, features = down + rows.start, across + columns.start
        guesses = np.zeros(len(samples))
        for regressor, weight in zip(
            regressors.T, [*self.coefficients, *self.loadings], strict=True
        ):
            guesses += regressor[samples] * weight[features]
        if seeds is not None:  # The first positions of each seed went to the factors.
            positions = features + len(self.loadings)
            guesses += np.sqrt(self.noise[features]) * normal(seeds[samples], positions)
        values[gaps] = self.units.original(guesses, features)
        return with_values(block, values)

    def _regression(self, design: Array, random: np.random.Generator | None) -> "_Regression":
        """The E step. Whitening the factors, as the model has them, makes EM many times faster."""
        seeds = split_mix(new_seed(random), np.arange(len(design))) if random else None
        factors, covariances = _factors(self._factor_evidence, seeds)
        if random:
            covariances[:] = 0
        factors -= design @ np.linalg.lstsq(design, factors)[0]
        second_moment = factors.T @ factors / len(factors) + covariances.mean(0)
        root = np.linalg.cholesky(second_moment)
        whitening = np.linalg.inv(root)
        regressors = np.hstack([design, factors @ whitening.T])
        products = regressors[:, :, None] * regressors[:, None, :]
        fixed = design.shape[1]
        products[:, fixed:, fixed:] += whitening @ covariances @ whitening.T
        prior = root.T @ self._prior @ root + 1e-10 * np.eye(len(root))
        total = products.sum(0) + block_diag(_VAGUE * np.eye(fixed), np.linalg.inv(prior))
        return _Regression(regressors, products, total, fixed, new_seed(random) if random else None)


@dataclass(frozen=True)
class _Regression:
    """The M step: each feature on the design and the factors, over the samples that it has."""

    regressors: Array
    #: Each sample's expected outer product of regressors, and their sum with the prior's precision.
    products: Array
    total: Array
    fixed: int
    #: With a seed, the parameters are drawn from their posterior.
    seed: int | None

    def fit(self, block: Array, features: slice) -> tuple[Array, Array]:
        missing = np.isnan(block)
        values = np.where(missing, 0, block)
        grams = self.total - _summed(missing.T, self.products)
        sides = (values.T @ self.regressors)[:, :, None]
        weights = np.linalg.solve(grams, sides)
        squares = np.einsum("ij,ij->j", values, values) - (weights * sides).sum((1, 2))
        df = len(block) - missing.sum(0) - self.fixed
        squares, df = np.where(df > 0, squares, 1), np.maximum(df, 1)
        if self.seed is None:
            return weights[:, :, 0].T, np.maximum(squares / df, _LEAST_NOISE)
        seeds = split_mix(self.seed, np.arange(features.start, features.stop))[:, None]
        n_terms = len(self.total)
        chi_squared = chdtri(df, uniform(seeds, np.array([n_terms]))[:, 0])
        noise = np.maximum(squares / chi_squared, _LEAST_NOISE)
        errors = np.sqrt(noise)[:, None] * normal(seeds, np.arange(n_terms))
        weights += np.linalg.solve(np.linalg.cholesky(grams).mT, errors[:, :, None])
        return weights[:, :, 0].T, noise


def _evidence(residuals: Array, loadings: Array, noise: Array) -> Array:
    """The Gaussian likelihood of each sample's factors in information form.

    That is the precision matrix, with precision × mean as a last column.
    """
    missing, weighted = np.isnan(residuals), loadings / noise
    evidence = np.empty((len(residuals), len(loadings), len(loadings) + 1))
    evidence[:, :, -1] = np.where(missing, 0, residuals) @ weighted.T
    evidence[:, :, :-1] = weighted @ loadings.T
    incomplete = np.flatnonzero(missing.any(0))
    for run in np.split(incomplete, range(_RUN, len(incomplete), _RUN)):
        products = weighted.T[run, :, None] * loadings.T[run, None, :]
        evidence[:, :, :-1] -= _summed(missing[:, run], products)
    return evidence


def _factors(evidence: Array, seeds: Array | None) -> tuple[Array, Array]:
    """Each sample's expected factors, or with `seeds` a draw of them, and their covariance."""
    count = evidence.shape[1]
    precisions, pulls = evidence[:, :, :-1] + np.eye(count), evidence[:, :, -1:]
    if seeds is not None:
        errors = normal(seeds[:, None], np.arange(count))[:, :, None]
        pulls = pulls + np.linalg.cholesky(precisions) @ errors
    covariances = np.linalg.inv(precisions)
    return (covariances @ pulls)[:, :, 0], covariances


def _summed(chosen: Array, matrices: Array) -> Array:
    """For each row of a mask, the sum of the matrices that it picks."""
    size = matrices.shape[1]
    sums = sparse.csr_array(chosen, dtype=np.float64) @ matrices.reshape(-1, size * size)
    return np.reshape(sums, (-1, size, size))
