"""A Gaussian with a full covariance, for data with few features."""

from collections.abc import Iterator
from copy import copy
from functools import partial

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse, to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.entries import per_entry, with_values
from fastfs.engine.blas import blas_threads
from fastfs.engine.maps import map_rows
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.prepare.impute.noise import RowSeeds, new_seed, normal
from fastfs.prepare.impute.units import Units
from fastfs.prepare.views import mapped, per_matrix_row

#: Added to each variance before inverting, so that collinear features stay usable.
_RIDGE = 1e-9


class FullGaussian:
    tolerance, rough_tolerance = 1e-9, 1e-2

    def __init__(self, units: Units, n_terms: int) -> None:
        self.units = units
        self.coefficients = np.zeros((n_terms, len(units.mean)))
        self._set_covariance(np.eye(len(units.mean)))

    def step(
        self, data: Dataset, design: Array, resources: Resources, random: np.random.Generator | None
    ) -> float:
        seeds = RowSeeds(new_seed(random)) if random else None

        def sums(block: Array, rows: slice, _: slice) -> Array:
            own = seeds(block, rows) if seeds else None
            filled, uncertainty = self._completed(block, design[rows], own)
            return np.vstack([filled.T @ filled + uncertainty, design[rows].T @ filled])

        samples, features = data.shape
        cost = Cost(per_value=48, per_feature=24 * (features + design.shape[1]))
        with blas_threads(1):
            total = sum(part for *_, part in map_rows(data, sums, resources, cost, "Fitting"))
        squares, products = np.split(total, [features])
        inverse = np.linalg.inv(design.T @ design)
        coefficients = inverse @ products
        scatter = squares - products.T @ coefficients
        covariance = (scatter + scatter.T) / (2 * samples)
        if random:
            from scipy.stats import invwishart

            scatter = samples * (covariance + _RIDGE * np.eye(features))
            covariance = np.atleast_2d(invwishart.rvs(samples - len(inverse), scatter, 1, random))
            errors = np.linalg.cholesky(inverse) @ random.standard_normal(coefficients.shape)
            coefficients += errors @ np.linalg.cholesky(covariance).T
        moves = np.vstack([coefficients - self.coefficients, covariance - self.covariance])
        self.coefficients = coefficients
        self._set_covariance(covariance)
        return float(np.abs(moves).max())

    def imputed(
        self, dataset: Dataset, design: Array, seeds: RowSeeds | None, resources: Resources
    ) -> Dataset:
        fill = partial(copy(self)._filled, per_matrix_row(design, dataset, 0), seeds)
        by_rows = dataset.matrix.by_rows
        return mapped(dataset, fill, temporaries=5, whole_rows=True, keeps_zeros=by_rows)

    def _set_covariance(self, covariance: Array) -> None:
        self.covariance = covariance
        self._precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(covariance)))

    def _filled(
        self, design: Array, seeds: RowSeeds | None, block: Block, rows: slice, columns: slice
    ) -> Block:
        dense = to_dense(block)
        standard = self.units.standard(dense, rows, columns)
        filled, _ = self._completed(standard, design[rows], seeds(dense, rows) if seeds else None)
        guesses = self.units.original(filled, np.arange(columns.stop))
        values = np.where(np.isnan(dense), guesses, dense)
        if not is_sparse(block):
            return values
        return with_values(
            block, values[per_entry(np.arange(len(values)), block, 0), block.indices]
        )

    def _completed(self, block: Array, design: Array, seeds: Array | None) -> tuple[Array, Array]:
        """The block with its missing values filled, and the sum of their conditional covariances.

        With P the precision, the gaps g of a row have covariance inv(P[g, g]) given the rest.
        """
        missing, means = np.isnan(block), design @ self.coefficients
        residuals = np.where(missing, 0, block - means)
        pull = residuals @ self._precision
        uncertainty = np.zeros_like(self._precision)
        errors = None if seeds is None else normal(seeds[:, None], np.arange(block.shape[1]))
        for rows, gaps in _by_number_of_gaps(missing):
            pairs = gaps[:, :, None], gaps[:, None, :]
            covariances = np.linalg.inv(self._precision[pairs])
            guesses = -covariances @ pull[rows, gaps, None]
            if errors is None:
                np.add.at(uncertainty, pairs, covariances)
            else:
                roots = np.linalg.cholesky(self._precision[pairs])
                guesses += covariances @ (roots @ errors[rows, gaps, None])
            residuals[rows, gaps] = guesses[:, :, 0]
        return means + residuals, uncertainty


def _by_number_of_gaps(missing: Array) -> Iterator[tuple[Array, Array]]:
    """Batches of rows (as a column) that lack equally many values, with the places of these."""
    counts = missing.sum(1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        step = max(1, missing.size // (4 * count**2))
        for batch in np.split(rows, range(step, len(rows), step)):
            yield batch[:, None], missing[batch].nonzero()[1].reshape(-1, count)
