"""voom (Law, Chen, Shi and Smyth 2014): linear models of log counts, with a weight for each value.

A first scan finds how the variance of log counts depends on their mean. The second is an ordinary
scan of the moderated tests, whose summary weighs each value by that trend.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.counts.statistic import CountTest, ThresholdT, Trend
from fastfs.counts.troubles import Curve, Silence, class_curves, classes_of, fewest_silent
from fastfs.data.blocks import frozen, to_dense
from fastfs.data.matrix import Matrix
from fastfs.design.design import Design
from fastfs.design.linear_model import LinearModel
from fastfs.engine.grouping import Members
from fastfs.engine.plan import Cost, even_slices
from fastfs.engine.scan import scan_columns
from fastfs.engine.summary import Summary
from fastfs.errors import InputError, counted
from fastfs.scores.moderated import ModeratedF, ModeratedT, fit_priors
from fastfs.scores.statistic import Scope, Settings
from fastfs.stats.lowess import lowess
from fastfs.summaries.fit import Fitted, flagged_fit
from fastfs.summaries.mixed import MixedFits
from fastfs_kernels.models import fits
from fastfs_kernels.models.voom import (
    add_level_means,
    log_counts,
    sums_and_residual_squares,
    weighted_factor,
    weights_by_trend,
)

#: How many values are fitted at a time, to stay in cache.
_STEP = 1 << 16
#: The root of a standard deviation that is only rounding error.
_ROUNDING = 1e-6
#: Up to so many terms, genes are fitted side by side. With more, BLAS is quicker on each alone.
_FEW_TERMS = 48
#: The weight that takes a sample out of a fit, and leaves it solvable.
_NO_WEIGHT = 1e-10


@dataclass(frozen=True)
class Unweighted:
    """Some genes' ordinary least squares. The genes are the last axis of each array."""

    logs: Array
    fitted: Array
    #: Of the model's basis.
    coefficients: Array
    level_means: Array
    #: The genes that some group lacks, and `[observation, such gene]` of that group's samples.
    silent_genes: Array
    silent: Array


@dataclass(frozen=True)
class LogCounts:
    """Turns counts into log2 counts per million, and fits those by ordinary least squares."""

    model: LinearModel
    #: For each of the model's observations, log2 of its library size in millions.
    offsets: Array
    classes: Array
    silence: Silence

    @classmethod
    def of(
        cls, design: Design, sizes: Array, fewest: int = 1, curves: tuple[Curve, ...] = ()
    ) -> Self:
        """`sizes` are in the order of the matrix's rows. The rest is for `Silence`."""
        model = design.model
        assert model is not None
        offsets = np.log2((sizes + 1) / 1e6)[np.argsort(np.argsort(model.rows))]
        return cls(
            model, offsets, classes_of(design, model), Silence.of(design, model, fewest, curves)
        )

    @property
    def residual_df(self) -> int:
        return len(self.offsets) - self.model.rank

    @property
    def cost(self) -> Cost:
        """A gene's products of terms count too, which keeps the tasks of a large model short."""
        terms, levels = len(self.model.terms), len(self.model.bounds) - 1
        per_value = 48 + (0 if self.model.tested else 16 * (terms + 2) * levels / len(self.offsets))
        return Cost(
            per_value=per_value,
            per_feature=160 + 8 * terms**2 + 64 * int(self.classes.max()),
            densifies=True,
        )

    def fits(self, block: Block) -> Iterator[Unweighted]:
        """One run of genes at a time."""
        model = self.model
        samples, terms = model.basis.shape
        step = 1 if terms > _FEW_TERMS else max(_STEP // max(samples, terms**2 // 8), 8)
        for run in even_slices(block.shape[1], step):
            logs = np.empty((samples, run.stop - run.start))
            log_counts(counts := frozen(to_dense(block[:, run])), model.rows, self.offsets, logs)
            coefficients = model.basis.T @ logs
            fitted = np.dot(model.basis, coefficients)
            means = add_level_means(logs, model.bounds[: None if model.centred else 1], fitted)
            yield Unweighted(
                logs, fitted, coefficients, means, *self.silence.find(counts, model.rows)
            )


def _fit_trend(scope: Scope, logs: LogCounts) -> tuple[Trend, tuple[Curve, ...], int, int]:
    """Also each class's trend, the `fewest` of `Silence`, and how many genes have so many."""
    dataset, samples, classes = scope.dataset, len(logs.offsets), logs.classes
    parts = scan_columns(
        dataset.matrix, partial(_spreads, logs), logs.cost, scope.resources, "Trend"
    )
    fields = np.concatenate([run for _, runs in parts for run in runs], axis=1)
    silent, kept_means, kept_variances = fields[:3]
    (sums, squares), sizes = fields[3:].reshape(2, -1, len(silent)), np.bincount(classes)
    fewest = fewest_silent(silent, samples)
    mended = (silent >= fewest) & (kept_variances == kept_variances)
    means = np.where(mended, kept_means, sums.sum(axis=0) / samples + logs.offsets.mean())
    variances = np.where(mended, kept_variances, squares.sum(axis=0) / logs.residual_df)
    sqrt_sd = np.sqrt(np.sqrt(variances))
    if 2 * np.count_nonzero(sqrt_sd < _ROUNDING) > len(sqrt_sd):
        raise InputError(
            f"Most genes of {dataset.origin} do not vary between replicates, so there is no noise "
            "to test against. Are some samples copies of others?"
        )
    curve = lowess(means, sqrt_sd)
    class_means = (sums + np.bincount(classes, logs.offsets)[:, None]) / sizes[:, None]
    curves = class_curves(logs.model, classes, class_means, squares, curve)
    return Trend(means, sqrt_sd, *curve), curves, fewest, int(np.sum(silent >= fewest))


def _spreads(logs: LogCounts, block: Block, rows: slice, genes: slice) -> list[Array]:
    """The silent samples, and the others' mean and variance; each class's sum, and its squares."""
    runs, classes = [], logs.classes
    for fit in logs.fits(block):
        sums = sums_and_residual_squares(fit.logs, fit.fitted, classes, int(classes.max()) + 1)
        kept = np.zeros((3, fit.logs.shape[1]))
        if len(some := fit.silent_genes):
            squares, df = _without_silent(logs.model, fit, np.ones(fit.silent.shape))
            means = np.mean(fit.logs[:, some] + logs.offsets[:, None], axis=0, where=~fit.silent)
            kept[:, some] = fit.silent.sum(axis=0), means, squares / np.where(df, df, np.nan)
        runs.append(np.vstack([kept, *sums]))
    return runs


def _without_silent(model: LinearModel, fit: Unweighted, weights: Array) -> tuple[Array, Array]:
    """The residual squares and df of the `silent_genes`, from their other samples."""
    some, heard, terms = fit.silent_genes, ~fit.silent, len(model.terms)
    logs, fitted = fit.logs.take(some, axis=1), fit.fitted.take(some, axis=1)
    weights = np.ascontiguousarray(np.where(heard, weights, _NO_WEIGHT))
    means = np.empty((int(model.centred), terms + 2, len(some)))
    factor = _weighted_factor(model, logs, fitted, weights, means)
    pivots = np.square(factor[np.diag_indices(terms)])
    levels = model.centred * np.logical_or.reduceat(heard, model.bounds[:-1]).sum(axis=0)
    df = heard.sum(axis=0) - levels - np.sum(pivots > 1000 * _NO_WEIGHT, axis=0)
    return np.maximum(factor[-1, -1], 0), df


class _Terms:
    """The hypothesis that the model's last terms have no effect."""

    def __init__(self, model: LinearModel) -> None:
        self.count = model.tested
        #: The upper triangle that takes the tested coefficients to those of the basis.
        self._triangle = np.triu(model.basis[:, -self.count :].T @ model.terms[-self.count :].T)
        self._back = np.linalg.inv(self._triangle)
        self.variances = np.square(self._back).sum(1)

    def weighted(self, fit: Unweighted, factor: Array, means: Array) -> tuple[Array, Array]:
        """Each coefficient and its unscaled variance."""
        tested = slice(-self.count - 1, -1)
        shifts, variances = _solved(factor[tested.start :, tested], self._back[:, :, None])
        return self._back @ fit.coefficients[-self.count :] + shifts, variances

    def explained(self, effects: Array) -> Array:
        """The sum of squares that some coefficients explain without weights."""
        return np.asarray(np.square(self._triangle @ effects).sum(0))


class _Levels:
    """The hypothesis that the absorbed levels are alike. Each is compared with the first."""

    def __init__(self, model: LinearModel) -> None:
        sizes, terms = model.level_weights, len(model.terms)
        self.count, self._roots = len(sizes) - 1, np.sqrt(sizes)[:, None]
        # What centring took out of the basis: `[level, term]`.
        centres = np.add.reduceat(model.terms, model.bounds[:-1], axis=1) / sizes
        self._centres = np.linalg.solve(np.tril(model.terms @ model.basis), centres).T
        apart = self._centres[1:] - self._centres[0]
        self.variances = 1 / sizes[1:] + 1 / sizes[0] + np.square(apart).sum(1)
        # The intercept and the covariates, between the levels and then within them.
        between = self._roots * np.c_[np.ones(len(sizes)), self._centres]
        self._null = np.linalg.qr(np.vstack([between, np.eye(terms, terms + 1, 1)]))[0]

    def weighted(self, fit: Unweighted, factor: Array, means: Array) -> tuple[Array, Array]:
        centres, totals = means[:, :-2] + self._centres[:, :, None], means[:, -1]
        shifts, variances = _solved(factor[:, :-1], centres[1:] - centres[0])
        levels = fit.level_means - self._centres @ fit.coefficients + means[:, -2]
        return levels[1:] - levels[0] - shifts, variances + 1 / totals[1:] + 1 / totals[0]

    def explained(self, effects: Array) -> Array:
        values = np.zeros((len(self._null), effects.shape[1]))
        values[1 : self.count + 1] = self._roots[1:] * effects
        return np.asarray(np.square(values - self._null @ (self._null.T @ values)).sum(0))


def _solved(factor: Array, contrasts: Array) -> tuple[Array, Array]:
    """The estimates and unscaled variances of `[contrast, term, gene]`, by forward substitution."""
    roots = np.empty((len(contrasts), *factor.shape[1:]))
    for term in range(factor.shape[1]):
        known = np.einsum("ctg,tg->cg", roots[:, :term], factor[term, :term])
        roots[:, term] = (contrasts[:, term] - known) / factor[term, term]
    return np.einsum("ctg,tg->cg", roots, factor[-1]), np.einsum("ctg,ctg->cg", roots, roots)


def _factor_by_blas(
    basis: Array, bounds: Array, logs: Array, fitted: Array, weights: Array, means: Array
) -> Array:
    """The kernel `weighted_factor` for one gene, of a model with many terms."""
    columns, terms = np.c_[basis, logs - fitted], basis.shape[1]
    if len(means):
        totals = np.add.reduceat(weights, bounds[:-1])
        centres = np.add.reduceat(columns * weights, bounds[:-1]) / totals
        columns -= centres.repeat(np.diff(bounds), axis=0)
        means[:, :, 0] = np.c_[centres, totals][: len(means)]
    columns *= np.sqrt(weights)
    products = columns.T @ columns
    squares = products[terms, terms]
    products[terms, terms] = 2 * squares + 1  # A perfect fit would leave no last pivot.
    factor = np.linalg.cholesky(products)
    factor[terms, terms] = squares - factor[terms, :terms] @ factor[terms, :terms]
    return np.asarray(factor[:, :, None])


def _weighted_factor(model: LinearModel, *arrays: Array) -> Array:
    factorise = _factor_by_blas if len(model.terms) > _FEW_TERMS else weighted_factor
    return factorise(model.basis, model.bounds, *arrays)


@dataclass(frozen=True, eq=False)
class Voom(Summary[Fitted]):
    """Each gene's weighted fit."""

    logs: LogCounts
    hypothesis: _Terms | _Levels
    #: One trend, or one for each class.
    curves: tuple[Curve, ...]

    def cost(self, matrix: Matrix) -> Cost:
        return self.logs.cost

    def of_block(self, block: Block, members: Members) -> Fitted:
        return flagged_fit(np.hstack([self._refitted(fit) for fit in self.logs.fits(block)]))

    def weights(self, fit: Unweighted) -> Array:
        if len(self.curves) == 1:
            return weights_by_trend(*self.curves[0], self.logs.offsets, fit.fitted)
        weights = np.empty(fit.fitted.shape)
        for code, curve in enumerate(self.curves):
            own = self.logs.classes == code
            weights[own] = weights_by_trend(*curve, self.logs.offsets[own], fit.fitted[own])
        return weights

    def _refitted(self, fit: Unweighted) -> Array:
        """The unweighted fit, corrected by a weighted fit of its residuals."""
        model, hypothesis = self.logs.model, self.hypothesis
        (samples, genes), terms = fit.logs.shape, len(model.terms)
        weights = self.weights(fit)
        kept = int(model.centred) if model.tested else len(fit.level_means)
        means = np.empty((kept, terms + 2, genes))
        factor = _weighted_factor(model, fit.logs, fit.fitted, weights, means)
        effects, variances = hypothesis.weighted(fit, factor, means)

        fields = np.empty((fits.FIT_FIELDS, genes))
        fields[fits.N], fields[fits.AVERAGE] = samples, fit.logs.mean(0)
        # As in limma, F joins the coefficients' t by their correlation without the weights.
        scaled = effects * np.sqrt(hypothesis.variances[:, None] / variances)
        fields[fits.EXPLAINED] = hypothesis.explained(scaled)
        fields[fits.EFFECT], fields[fits.UNSCALED_VARIANCE] = effects[-1], variances[-1]
        fields[fits.RESIDUAL] = np.maximum(factor[-1, -1], 0)
        fields[fits.EXPLAINED_DF] = hypothesis.count
        fields[fits.RESIDUAL_DF] = self.logs.residual_df
        if len(some := fit.silent_genes):
            rest = _without_silent(model, fit, weights[:, some])
            fields[fits.RESIDUAL, some], fields[fits.RESIDUAL_DF, some] = rest
        return fields


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedVoom(MixedFits):
    """Each gene's weighted fit with a random intercept."""

    voom: Voom

    def runs(self, block: Block) -> Iterator[tuple[Array, Array]]:
        for fit in self.voom.logs.fits(block):
            weights = self.voom.weights(fit)
            weights[:, fit.silent_genes] *= ~fit.silent
            yield fit.logs.T, weights.T

    def of_block(self, block: Block, members: Members) -> Fitted:
        return flagged_fit(np.hstack([self._refitted(fit) for fit in self.voom.logs.fits(block)]))

    def _refitted(self, fit: Unweighted) -> Array:
        """Silent samples are left out, unless the hypothesis is about them."""
        weights = self.voom.weights(fit)
        fields = self.fields(fit.logs.T, weights.T)
        if len(some := fit.silent_genes):
            rest = self.fields(fit.logs[:, some].T, (weights[:, some] * ~fit.silent).T)
            able = (rest[fits.EXPLAINED_DF] == self.model.tested) & (rest[fits.RESIDUAL_DF] > 0)
            fields[fits.EFFECT :, some[able]] = rest[fits.EFFECT :, able]
        return fields


class _VoomStatistic(CountTest):
    """A moderated test of voom's fit. The weights have taken the trend out of the variances."""

    #: Each class's trend, if they are unlike.
    curves: tuple[Curve, ...]
    #: In how many samples a gene must be silent to lose them, and how many genes do.
    fewest_silent: int
    silent_genes: int

    def before(self, scope: Scope) -> tuple[Self, Scope]:
        test, scope = super().before(scope)
        found = _fit_trend(scope, LogCounts.of(scope.design, test.libraries.sizes))
        test.trend, test.curves, test.fewest_silent, test.silent_genes = found
        if scope.design.donors:
            # The weights take the trend out of the two variances' sum, but not out of each.
            test.priors = fit_priors(test.summary(scope.design), scope, Settings(trend=True))
        return test, scope

    def summary(self, design: Design) -> Summary[Fitted]:
        logs = LogCounts.of(design, self.libraries.sizes, self.fewest_silent, self.curves)
        model, curves = logs.model, self.curves or [(self.trend.knots, self.trend.levels)]
        hypothesis = _Terms(model) if model.tested else _Levels(model)
        voom = Voom(
            design.grouping, logs, hypothesis, tuple((frozen(x), frozen(y)) for x, y in curves)
        )
        if design.donors:
            return MixedVoom(design.grouping, model, design.donors, self.priors, voom=voom)
        return voom

    def describe(self) -> list[str]:
        silent = (
            f"In {counted(self.silent_genes, 'gene')}, groups without a read of it have no part in "
            "the variance."
        )
        unlike = (
            "The classes differ much in variance, so each has its own trend, and quiet ones "
            "outside the comparison have no part in its variance."
        )
        return [
            *super().describe(),
            *[silent] * bool(self.silent_genes),
            *[unlike] * bool(self.curves),
        ]

    def treatment(self, sizes: str) -> str:
        return (
            f"Each gene's log2 counts per million, by {sizes}, were fitted with voom's weights and "
            f"given a {self.title}"
        )


class VoomF(_VoomStatistic, ModeratedF):
    pass


class VoomT(_VoomStatistic, ModeratedT):
    pass


class Treat(_VoomStatistic, ThresholdT):
    pass
