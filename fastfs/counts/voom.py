"""voom (Law, Chen, Shi and Smyth 2014): linear models of log counts, with a weight for each value.

A first scan finds how the variance of log counts depends on their mean. The second is an ordinary
scan of the moderated tests, whose summary weighs each value by that trend.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from fastfs.data.blocks import frozen, to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import Matrix
from fastfs.design.design import Design
from fastfs.design.linear_model import LinearModel
from fastfs.engine.grouping import Members
from fastfs.engine.plan import Cost, even_slices
from fastfs.engine.resources import Resources
from fastfs.engine.scan import scan_columns
from fastfs.engine.summary import Summary
from fastfs.errors import InputError
from fastfs.scores.moderated import ModeratedF, ModeratedStatistic, ModeratedT
from fastfs.stats.lowess import lowess
from fastfs.stats.tails import Tail
from fastfs.summaries.fit import Fit, Fitted, GivenFit, flagged_fit
from fastfs.types import Array, Block, Columns
from fastfs_kernels.models import fits

#: How many values are fitted at a time, to stay in cache.
_STEP = 1 << 16
#: The root of a standard deviation that is only rounding error.
_ROUNDING = 1e-6
_COST = Cost(per_value=48, per_feature=160, densifies=True)


@dataclass(frozen=True)
class Trend:
    """The square root of each gene's residual standard deviation, against its mean log2 count."""

    means: Array
    sqrt_sd: Array
    #: The lowess curve through them.
    knots: Array
    levels: Array


@dataclass(frozen=True)
class LogCounts:
    """Turns counts into log2 counts per million, and fits those by ordinary least squares."""

    #: The rows of the matrix that are fitted, ascending.
    rows: Array
    #: log2 of each sample's library size in millions.
    offsets: Array
    #: Samples × terms, orthonormal, with the tested terms last.
    basis: Array
    #: The upper triangle that takes the tested coefficients to those of `basis`.
    tested: Array

    @classmethod
    def of(cls, model: LinearModel) -> Self:
        rows, matrix = model.matrix()
        basis, triangle = np.linalg.qr(matrix)
        tested = triangle[-model.tested :, -model.tested :]
        return cls(rows, np.zeros(len(basis)), frozen(basis), tested)

    def with_sizes(self, sizes: Array) -> Self:
        return replace(self, offsets=np.log2((sizes + 1) / 1e6))

    @property
    def smallest_group(self) -> float:
        """One over the largest leverage, which for plain groups is the size of the smallest."""
        return float(1 / np.square(self.basis).sum(1).max())

    @property
    def residual_df(self) -> int:
        return int(self.basis.shape[0] - self.basis.shape[1])

    def fits(self, block: Block) -> Iterator[tuple[Array, Array, Array]]:
        """The log counts, their coefficients and fitted values, for one run of genes at a time."""
        from fastfs_kernels.models.voom import log_counts

        samples, terms = self.basis.shape
        for run in even_slices(block.shape[1], max(_STEP // max(samples, terms**2 // 8), 8)):
            logs = np.empty((samples, run.stop - run.start))
            log_counts(frozen(to_dense(block[:, run])), self.rows, self.offsets, logs)
            coefficients = self.basis.T @ logs
            yield logs, coefficients, self.basis @ coefficients


def fit_trend(dataset: Dataset, logs: LogCounts, resources: Resources) -> Trend:
    parts = scan_columns(dataset.matrix, partial(_spreads, logs), _COST, resources, "Trend")
    sums, squares = np.concatenate([run for _, runs in parts for run in runs], axis=1)
    means = sums / len(logs.rows) + logs.offsets.mean()
    sqrt_sd = np.sqrt(np.sqrt(squares / logs.residual_df))
    if 2 * np.count_nonzero(sqrt_sd < _ROUNDING) > len(sqrt_sd):
        raise InputError(
            f"Most genes of {dataset.origin} do not vary between replicates, so there is no noise "
            "to test against. Are some samples copies of others?"
        )
    return Trend(means, sqrt_sd, *lowess(means, sqrt_sd))


def _spreads(logs: LogCounts, block: Block, rows: slice, genes: slice) -> list[Array]:
    from fastfs_kernels.models.voom import sums_and_residual_squares

    return [sums_and_residual_squares(values, fitted) for values, _, fitted in logs.fits(block)]


@dataclass(frozen=True, eq=False)
class Voom(Summary[Fitted]):
    """Each gene's weighted fit."""

    logs: LogCounts
    knots: Array
    levels: Array

    def cost(self, matrix: Matrix) -> Cost:
        return _COST

    def of_block(self, block: Block, members: Members) -> Fitted:
        """The unweighted fit, corrected by a weighted fit of its residuals."""
        from fastfs_kernels.models.voom import weighted_fits, weights_by_trend

        logs, count, runs, unweighted = self.logs, len(self.logs.tested), [], []
        back = frozen(np.linalg.inv(logs.tested))
        for values, coefficients, fitted in logs.fits(block):
            weights = weights_by_trend(self.knots, self.levels, logs.offsets, fitted)
            runs.append(weighted_fits(logs.basis, back, values, fitted, weights))
            unweighted.append(back @ coefficients[-count:])
        sums, residuals, *by_coefficient = np.hstack(runs)
        corrections, variances = np.reshape(by_coefficient, (2, count, -1))
        effects = np.hstack(unweighted) + corrections

        fields = np.empty((fits.FIT_FIELDS, block.shape[1]))
        fields[fits.N], fields[fits.AVERAGE] = len(logs.rows), sums / len(logs.rows)
        # As in limma, F joins the coefficients' t by their correlation without the weights.
        scaled = effects * np.sqrt(np.square(back).sum(1)[:, None] / variances)
        fields[fits.EXPLAINED] = np.square(logs.tested @ scaled).sum(0)
        fields[fits.EFFECT], fields[fits.UNSCALED_VARIANCE] = effects[-1], variances[-1]
        fields[fits.RESIDUAL] = np.maximum(residuals, 0)
        fields[fits.EXPLAINED_DF], fields[fits.RESIDUAL_DF] = count, logs.residual_df
        return GivenFit(flagged_fit(fields))


class _VoomStatistic(ModeratedStatistic):
    """A moderated test of voom's fit. The weights have taken the trend out of the variances."""

    uses = ()

    def __init__(self, logs: LogCounts, trend: Trend, lfc: float = 0) -> None:
        super().__init__()
        self._curve, self._logs, self.lfc = (trend.knots, trend.levels), logs, lfc

    def summary(self, design: Design) -> Summary[Any]:
        return Voom(design.grouping, self._logs, *map(frozen, self._curve))

    def of_fit(self, fit: Fit) -> Columns:
        return {**super().of_fit(fit), "mean": fit.average}


class VoomF(_VoomStatistic, ModeratedF):
    pass


class VoomT(_VoomStatistic, ModeratedT):
    pass


class Treat(VoomT):
    """The test that the effect exceeds `lfc` in size (McCarthy and Smyth 2009)."""

    def of_fit(self, fit: Fit) -> Columns:
        return {**super().of_fit(fit), "_unscaled_variance": fit.unscaled_variance}

    def finish(self, columns: Columns) -> list[str]:
        notes = super().finish(columns)
        effect, error = (
            columns["mean_diff"],
            np.sqrt(columns["_posterior"] * columns["_unscaled_variance"]),
        )
        columns["_near"] = (np.abs(effect) - self.lfc) / error
        columns["_far"] = (np.abs(effect) + self.lfc) / error
        columns["moderated_t"] = np.where(columns["_near"] > 0, np.sign(effect), 0) * np.abs(
            columns["_near"]
        )
        return notes

    def tail(self, columns: Columns) -> Tail:
        return _UpperTails(
            np.array([columns["_near"], columns["_far"]]), 1, columns["_moderated_df"]
        )


class _UpperTails(Tail):
    """The sum of the upper tails of t beyond two `roots`, of which the first may be negative."""

    def p(self, threads: int = 1) -> Array:
        return np.asarray(10 ** self.log10p(threads))

    def log10p(self, threads: int = 1) -> Array:
        near, far = (
            Tail.of_t(t, self.df2).log10p(threads) * np.log(10) - np.log(2) for t in self.roots
        )
        near = np.where(self.roots[0] < 0, np.log1p(-np.exp(near)), near)
        return np.asarray(np.minimum(np.logaddexp(near, far), 0) / np.log(10))
