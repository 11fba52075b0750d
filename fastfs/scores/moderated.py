"""Empirical Bayes tests (Smyth 2004), with the conventions of limma 3.54.

Each feature's variance is pulled toward a prior that is fitted to all features, so these scores
are finished after the scan. With a random intercept there are two variances, within the donors and
between them. A first scan finds a prior for each, and the fit weighs those in.
"""

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.design.design import Design, Traits
from fastfs.engine.scan import scan_columns
from fastfs.engine.summary import Summary
from fastfs.scores.linear import ADJUSTED, LinearStatistic
from fastfs.scores.statistic import Scope, Settings
from fastfs.stats.tails import Tail
from fastfs.summaries.fit import Fit

if TYPE_CHECKING:
    from fastfs.summaries.mixed import MixedFits, Prior

#: Variances are raised to this share of their median before their logarithm is taken.
_VARIANCE_FLOOR = 1e-5


class ModeratedStatistic(LinearStatistic):
    divides_by_noise, pools_features = False, True
    uses: tuple[str, ...] = ("trend",)
    #: With a random intercept, those of the variances within donors and between them.
    priors: tuple["Prior", ...] = ()

    def before(self, scope: Scope) -> tuple[Self, Scope]:
        if not scope.design.donors:
            return self, scope
        test = copy(self)
        test.priors = fit_priors(self.summary(scope.design), scope, self.settings)
        return test, scope

    def summary(self, design: Design) -> Summary[Any]:
        fits = super().summary(design)
        return replace(cast("MixedFits", fits), priors=self.priors) if self.priors else fits

    def describe(self) -> list[str]:
        if not self.priors:
            return []
        within, between = (f"{prior.df:.4g}" for prior in self.priors)
        return [
            f"The variances within and between donors have priors of {within} and {between} "
            "degrees of freedom."
        ]

    def of_fit(self, fit: Fit) -> Columns:
        if self.priors:
            return {"_posterior": fit.residual / fit.residual_df, "_moderated_df": fit.residual_df}
        return {"_residual": fit.residual, "_df": fit.residual_df, "_average": fit.average}

    def finish(self, columns: Columns) -> list[str]:
        """Add `_posterior` and `_moderated_df`, unless the other moderated score has."""
        if "_posterior" in columns:
            return []
        residual, df, average = columns.pop("_residual"), columns["_df"], columns.pop("_average")
        informs, trend = (df > 0) & (residual == residual), self.settings.trend
        prior_df, prior = _fit_prior(residual / df, df, informs, average if trend else None)
        posterior = np.broadcast_to(prior, df.shape)
        if prior_df < np.inf:
            posterior = (np.where(informs, residual, 0) + prior_df * prior) / (df + prior_df)
        columns["_posterior"] = posterior
        columns["_moderated_df"] = np.minimum(df + prior_df, df[informs].sum())
        scale = "follows the mean" if trend else f"is {float(prior):.4g}"
        return [f"The prior variance {scale}, with {prior_df:.4g} degrees of freedom."]


class ModeratedT(ModeratedStatistic):
    name, title = "moderated_t", "moderated t"
    supports = Traits.TWO | Traits.CONTINUOUS | Traits.COEFFICIENT | ADJUSTED
    signed, effect = True, ("mean_diff", 0)

    def of_fit(self, fit: Fit) -> Columns:
        error = np.sqrt(fit.unscaled_variance)
        columns = {"moderated_t": fit.effect / error, "mean_diff": fit.effect}
        return {**columns, "_moderated_t_se": error, **super().of_fit(fit)}

    def finish(self, columns: Columns) -> list[str]:
        notes = super().finish(columns)
        noise = np.sqrt(columns["_posterior"])
        columns["moderated_t"] /= noise
        columns["_moderated_t_se"] *= noise
        return notes

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_t(columns["moderated_t"], columns["_moderated_df"])


class ModeratedF(ModeratedStatistic):
    name, title = "moderated_f", "moderated F"
    supports = Traits.CLASSES | Traits.HYPOTHESES | ADJUSTED

    def of_fit(self, fit: Fit) -> Columns:
        unscaled = fit.explained / fit.explained_df
        return {"moderated_f": unscaled, "_class_df": fit.explained_df, **super().of_fit(fit)}

    def finish(self, columns: Columns) -> list[str]:
        notes = super().finish(columns)
        columns["moderated_f"] /= columns["_posterior"]
        return notes

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_f(columns["moderated_f"], columns["_class_df"], columns["_moderated_df"])


def fit_priors(fits: Any, scope: Scope, settings: Settings) -> tuple["Prior", ...]:
    """Scan for the mean squares within donors and between them, and fit a prior to each."""
    from fastfs.summaries.mixed import Prior

    matrix, priors = scope.dataset.matrix, []
    parts = scan_columns(matrix, fits.strata, fits.cost(matrix), scope.resources, "Variances")
    *strata, average, nonzero = np.hstack([part for _, part in parts])
    for squares, df in (strata[:2], strata[2:]):
        informs = (df > 0) & (squares > 0) & (squares < np.inf) & (nonzero >= settings.min_nonzero)
        if np.count_nonzero(informs) < 2:
            priors.append(Prior(0, np.zeros(1), np.zeros(1)))
            continue
        squares, df, means = squares[informs], df[informs], average[informs]
        prior_df, prior = _fit_prior(squares / df, df, df > 0, means if settings.trend else None)
        means, places = np.unique(means if prior.ndim else 0, return_index=True)
        priors.append(Prior(min(prior_df, df.sum()), means, prior.ravel()[places]))
    return tuple(priors)


def _fit_prior(
    variances: Array, df: Array, informs: Array, average: Array | None
) -> tuple[float, Array]:
    """The df and scale of the prior, from the mean and variance of the log variances."""
    from scipy.special import digamma, polygamma

    variances, df = variances[informs], df[informs].astype(np.intp)
    if len(variances) < 2:
        return 0.0, np.array(variances[0] if len(variances) else np.nan)
    variances = np.maximum(variances, _VARIANCE_FLOOR * (np.median(variances) or 1))
    # Without missing values, one feature's df stand for all.
    distinct, which = np.unique(df[:1] if df.min() == df.max() else df, return_inverse=True)
    halves = distinct / 2
    logs = np.log(variances) - (digamma(halves) - np.log(halves))[which]

    fitted, spread = logs.mean(), logs.var(ddof=1)
    trend = None if average is None else _trend(logs, average, informs)
    if trend is not None:
        fitted, spread = trend
    excess = spread - polygamma(1, halves)[which].mean()
    if not excess > 0:
        return np.inf, np.exp(fitted) if trend else np.array(variances.mean())
    half = _inverse_trigamma(excess)
    return 2 * half, np.exp(fitted + digamma(half) - np.log(half))


def _trend(logs: Array, average: Array, informs: Array) -> tuple[Array, float] | None:
    """Regress on a natural cubic spline of the mean: every feature's fit, and the variance left."""
    known = average[informs]
    size = min(1 + sum(len(known) >= least for least in (3, 6, 30)), len(np.unique(known)))
    if size < 2:
        return None
    x = (average - known.min()) / np.ptp(known)
    knots = np.unique(np.quantile(x[informs], np.linspace(0, 1, size)))
    bends = [
        (np.maximum(x - knot, 0) ** 3 - np.maximum(x - 1, 0) ** 3) / (1 - knot)
        for knot in knots[:-1]
    ]
    basis = np.column_stack([np.ones_like(x), x, *(bend - bends[-1] for bend in bends[:-1])])
    weights, _, rank, _ = np.linalg.lstsq(basis[informs], logs)
    fitted = basis @ weights
    return fitted, float(np.square(logs - fitted[informs]).sum() / (len(logs) - rank))


def _inverse_trigamma(value: float) -> float:
    """Newton's method on the reciprocal, which is nearly linear."""
    from scipy.special import polygamma

    x = 0.5 + 1 / value
    for _ in range(100):
        trigamma = polygamma(1, x)
        step = trigamma * (1 - trigamma / value) / polygamma(2, x)
        x += step
        if abs(step) < 1e-13 * x:
            break
    return float(x)
