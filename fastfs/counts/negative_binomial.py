"""The negative binomial tests of DESeq2 (Love, Huber and Anders 2014).

A first scan finds each gene's dispersion, and their trend with the mean. The second shrinks each
toward that trend, and gives the Wald or the likelihood-ratio test.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Block, Columns
from fastfs.counts.libraries import log_cpm
from fastfs.counts.statistic import CountTest, ThresholdT, Trend
from fastfs.data.blocks import frozen, to_dense
from fastfs.data.matrix import Matrix
from fastfs.design.design import Design
from fastfs.design.linear_model import LinearModel
from fastfs.engine.grouping import Members
from fastfs.engine.plan import Cost, even_slices
from fastfs.engine.scan import scan_columns
from fastfs.engine.summary import Summary
from fastfs.errors import counted
from fastfs.scores.moderated import ModeratedF, ModeratedT
from fastfs.scores.statistic import Scope
from fastfs.stats.loess import loess
from fastfs.summaries.fit import Fit, Fitted, flagged_fit
from fastfs_kernels.models import fits
from fastfs_kernels.models import negative_binomial as kernels

#: Samples × terms² × genes of one call of a kernel, so that Ctrl-C never waits long.
_STEP = 1 << 20
_LEAST_PRIOR_VARIANCE = 0.25


@dataclass(frozen=True)
class CountModel:
    model: LinearModel
    #: The library size of each of the model's observations.
    sizes: Array

    @property
    def cost(self) -> Cost:
        return Cost(per_value=32, per_feature=200 + 8 * len(self.model.terms) ** 2, densifies=True)

    @property
    def df(self) -> int:
        return len(self.sizes) - self.model.rank

    @property
    def full(self) -> kernels.Model:
        bounds = self.model.bounds[: None if self.model.centred else 1]
        return frozen(self.model.terms), frozen(bounds), frozen(np.log(self.sizes))

    @property
    def null(self) -> kernels.Model:
        """Without the tested terms. If there are none, the levels are what is tested."""
        (terms, bounds, offsets), tested = self.full, self.model.tested
        if tested:
            return frozen(terms[:-tested]), bounds, offsets
        return terms, frozen(bounds[[0, -1]]), offsets

    @property
    def factors(self) -> Array:
        """What takes a count to the typical library size."""
        return np.asarray(np.exp(np.log(self.sizes).mean()) / self.sizes)

    def runs(self, block: Block) -> Iterator[Array]:
        """Some genes at a time, as `[gene, observation]`."""
        step = max(_STEP // (len(self.sizes) * (len(self.model.terms) + 1) ** 2), 1)
        for run in even_slices(block.shape[1], step):
            yield frozen(to_dense(block[:, run])[self.model.rows].T, np.float64)

    def own_dispersions(self, block: Block, rows: slice, genes: slice) -> Array:
        """`[mean or dispersion, gene]`. As in DESeq2, it is 0 if the moments show none."""
        parts, model = [], self.model
        for counts in self.runs(block):
            scaled = counts * self.factors
            levels = np.add.reduceat(scaled, model.bounds[:-1], 1) / model.level_weights
            fitted = scaled @ model.basis @ model.basis.T + model.centred * levels[:, model.levels]
            fitted, means = np.maximum(fitted, 1), scaled.mean(axis=1)
            rough = (((scaled - fitted) ** 2 - fitted) / fitted**2).sum(axis=1) / self.df
            overall = (scaled.var(axis=1, ddof=1) / means - self.factors.mean()) / means
            kernels.own_dispersions(counts, self.full, found := np.minimum(rough, overall).clip(0))
            parts.append([means, found])
        return np.concatenate(parts, axis=1)


@dataclass(frozen=True)
class Prior:
    """Log dispersions are normal about the logarithm of `asymptote + extra / mean`."""

    asymptote: float
    extra: float
    variance: float = np.nan
    #: The spread of the genes' own log dispersions about the trend.
    spread: float = np.nan

    def trend(self, means: Array) -> Array:
        return np.maximum(self.asymptote + self.extra / means, kernels.LEAST_DISPERSION)

    @classmethod
    def of(cls, means: Array, dispersions: Array, df: int) -> Self:
        """A gamma regression without outlying genes, and the variance that sampling leaves."""
        from scipy.optimize import nnls
        from scipy.special import polygamma

        above = dispersions > 1.01 * kernels.LEAST_DISPERSION
        if not above.any():
            return cls(0, 0, _LEAST_PRIOR_VARIANCE, 1)
        means, dispersions = means[above], dispersions[above]
        curve = cls(float(np.median(dispersions)), 0)
        for _ in range(20):
            ratios = dispersions / (fitted := curve.trend(means))
            used = (ratios > 1e-4) & (ratios < 15)
            terms = np.c_[1 / fitted, 1 / (fitted * means)][used]
            curve = cls(*nnls(terms, ratios[used])[0])
        logs = np.log(dispersions / curve.trend(means))
        spread = 1.4826 * np.median(np.abs(logs - np.median(logs)))
        variance = spread**2 - polygamma(1, df / 2) if df > 3 else _matched_variance(logs, df)
        return cls(curve.asymptote, curve.extra, max(variance, _LEAST_PRIOR_VARIANCE), spread)


def _matched_variance(logs: Array, df: int) -> float:
    """With so few df, the variance whose sum with log chi-squared has the likeliest histogram."""
    from scipy.special import chdtri, ndtr

    edges, variances = np.linspace(-10, 10, 41), np.linspace(1e-3, 8, 200)
    noise = np.log(chdtri(df, (np.arange(100) + 0.5) / 100) / df)
    shares = np.diff(
        ndtr((edges - noise[:, None, None]) / np.sqrt(variances)[:, None]).mean(axis=0)
    )
    seen = np.histogram(logs, edges)[0]
    shares += 1 / max(seen.sum(), 1)  # One far gene must not decide.
    return float(variances[loess(variances, np.log(shares) @ seen, 0.2).argmax()])


@dataclass(frozen=True, eq=False)
class NegativeBinomialFits(Summary[Fitted]):
    """Each gene's fit, as one with noise of variance 1. Its `n` leaves out a wild count."""

    counts: CountModel
    prior: Prior
    joint: bool

    def cost(self, matrix: Matrix) -> Cost:
        return self.counts.cost

    def of_block(self, block: Block, members: Members) -> Fitted:
        return flagged_fit(np.hstack([self._fields(run) for run in self.counts.runs(block)]))

    def _fields(self, counts: Array) -> Array:
        from scipy.special import fdtri

        model, prior, found = self.counts.model, self.prior, np.empty((len(counts), 4))
        df = self.counts.df
        limits = 1 / prior.variance, 2 * prior.spread, model.rank * fdtri(model.rank, df, 0.99)
        models = self.counts.full, self.counts.null
        trend = frozen(prior.trend((counts * self.counts.factors).mean(axis=1)))
        kernels.fit_genes(counts, models, self.joint, trend, limits, found)
        fields = np.ones((fits.FIT_FIELDS, len(counts)))
        fields[fits.N], fields[fits.EXPLAINED] = len(model.rows) - found[:, 3], found[:, 0]
        fields[fits.AVERAGE] = log_cpm(counts, self.counts.sizes).mean(axis=1)
        fields[fits.EFFECT] = found[:, 1] / np.log(2)
        fields[fits.UNSCALED_VARIANCE] = found[:, 2] / np.log(2) ** 2
        fields[fits.EXPLAINED_DF] = model.tested or len(model.bounds) - 2
        return fields


class _NegativeBinomial(CountTest):
    """The dispersions are moderated instead of a variance, and the tests are asymptotic."""

    prior: Prior

    def _counts(self, design: Design) -> CountModel:
        assert design.model is not None
        return CountModel(design.model, self.libraries.sizes[design.model.rows.argsort().argsort()])

    def before(self, scope: Scope) -> tuple[Self, Scope]:
        test, scope = super().before(scope)
        own = test._counts(scope.design)
        matrix, resources = scope.dataset.matrix, scope.resources
        parts = scan_columns(matrix, own.own_dispersions, own.cost, resources, "Dispersions")
        means, dispersions = np.hstack([part for _, part in parts])
        test.prior = Prior.of(means, dispersions, own.df)
        knots = np.geomspace(means.min(), means.max(), 100)
        test.trend = Trend(
            *_as_log_spread(means, dispersions), *_as_log_spread(knots, test.prior.trend(knots))
        )
        return test, scope

    def summary(self, design: Design) -> NegativeBinomialFits:
        joint = isinstance(self, ModeratedF)
        return NegativeBinomialFits(design.grouping, self._counts(design), self.prior, joint)

    def of_fit(self, fit: Fit) -> Columns:
        ones = np.ones(len(fit.n))
        return {**super().of_fit(fit), "_posterior": ones, "_moderated_df": ones * np.inf}

    def finish(self, columns: Columns) -> list[str]:
        wild = np.count_nonzero(columns["n"] < len(self.libraries.sizes))
        note = f"Left out one wild count in {counted(wild, 'gene')}: see the column n."
        return super().finish(columns) + [note] * bool(wild)

    def evidence(self, columns: Columns) -> None:
        """The statistic is the evidence, whatever `n` is."""

    def treatment(self, sizes: str) -> str:
        test = "a likelihood-ratio" if isinstance(self, ModeratedF) else "a Wald"
        return f"Each gene's counts, with {sizes}, got DESeq2's negative binomial model and {test}"


class LikelihoodRatio(_NegativeBinomial, ModeratedF):
    title = "likelihood ratio per df"


class Wald(_NegativeBinomial, ModeratedT):
    title = "Wald z"


class ThresholdWald(_NegativeBinomial, ThresholdT):
    title = "Wald z"


def _as_log_spread(means: Array, dispersions: Array) -> tuple[Array, Array]:
    """On voom's axes: log2 of the mean, and the root of the log2 counts' standard deviation."""
    return np.log2(means), np.sqrt(np.sqrt(1 / means + dispersions) / np.log(2))
