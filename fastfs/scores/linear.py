"""Scores from means and variances."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.design.design import Design, Traits
from fastfs.engine.summary import Summary
from fastfs.scores.calibration.second_look import ValueTest
from fastfs.scores.statistic import Statistic
from fastfs.stats.tails import Z_95, Tail
from fastfs.summaries.fit import Fit, Fitted
from fastfs.summaries.moments import Moments, MomentTable
from fastfs.summaries.weighted import WeightedMoments
from fastfs_kernels.models.fits import INFINITE, NO_NOISE, OUT_OF_RANGE
from fastfs_kernels.moments.tables import COUNT, MEAN, SHIFT, SQUARES

_FLAWS = {
    INFINITE: "Infinite values in {count}, first in {first!r}: scores from means and variances "
    "are NaN there, while rank scores treat them as extremes.",
    OUT_OF_RANGE: "Values too large or too small to square in {count}, first in {first!r}: "
    "scores from means and variances are NaN there. Rescale the data.",
    NO_NOISE: "No variation within the classes in {count}, first in {first!r}: the score is "
    "infinite there, with p = 0, however small the difference. moderated_t weighs these sensibly.",
}
#: A linear model may have covariates, weights and a random intercept.
ADJUSTED = Traits.COVARIATES | Traits.WEIGHTS | Traits.DONORS


class LinearStatistic(ValueTest):
    """A score from each feature's linear model."""

    needs_scale = True
    tolerated_imbalance = 0.72  # Groups of one to two.
    #: Whether it is infinite for a feature that varies between the classes alone.
    divides_by_noise = True

    def summary(self, design: Design) -> Summary[Any]:
        if design.model is None:
            return _moments(design, fit_only=True)
        if design.donors:
            from fastfs.summaries.mixed import MixedFits

            textbook = not self.settings.calibrated
            return MixedFits(design.grouping, design.model, design.donors, textbook=textbook)
        from fastfs.summaries.regression import Regression

        paired = design.partners is not None
        return Regression(design.grouping, design.model, design.repeats_rows, paired)

    def columns(self, part: Fitted) -> Columns:
        return {**self.of_fit(part.fit), "_check_fit": part.fit.flaws}

    def of_fit(self, fit: Fit) -> Columns:
        raise NotImplementedError

    def flaws(self, columns: Columns) -> dict[str, Array]:
        found = columns["_check_fit"]
        if not np.count_nonzero(found):
            return {}
        flaws = {_FLAWS[kind]: found == kind for kind in (INFINITE, OUT_OF_RANGE)}
        if self.divides_by_noise:  # Welch's t of a class of one is NaN, and claims nothing.
            flaws[_FLAWS[NO_NOISE]] = (found == NO_NOISE) & ~np.isnan(columns[self.name])
        return flaws


class StudentT(LinearStatistic):
    name, title, supports = "t", "Student's t", Traits.TWO | Traits.COEFFICIENT | ADJUSTED
    signed, effect = True, ("mean_diff", 0)

    def of_fit(self, fit: Fit) -> Columns:
        error = {"_t_se": _standard_error(fit)} if self.settings.intervals else {}
        return {"t": fit.t, "mean_diff": fit.effect, "_df": fit.residual_df, **error}

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_t(columns["t"], columns["_df"])


class AnovaF(LinearStatistic):
    name, title, supports = "f", "ANOVA F", Traits.CLASSES | Traits.HYPOTHESES | ADJUSTED

    def of_fit(self, fit: Fit) -> Columns:
        value = fit.explained / fit.explained_df / _variance(fit)
        return {"f": value, "_df": fit.residual_df, "_class_df": fit.explained_df}

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_f(columns["f"], columns["_class_df"], columns["_df"])


class Pearson(LinearStatistic):
    name, title = "r", "Pearson correlation"
    supports = Traits.TWO | Traits.CONTINUOUS | Traits.COEFFICIENT | ADJUSTED
    signed, effect, divides_by_noise = True, ("r", 0), False

    def of_fit(self, fit: Fit) -> Columns:
        value = np.copysign(np.sqrt(fit.explained / (fit.explained + fit.residual)), fit.effect)
        return {"r": value, "_r_t": fit.t, "_df": fit.residual_df}

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_t(columns["_r_t"], columns["_df"])


class MeanDifference(LinearStatistic):
    name, title = "mean_diff", "mean difference"
    supports = Traits.TWO | Traits.COEFFICIENT | ADJUSTED
    signed, effect, divides_by_noise = True, ("mean_diff", 0), False

    def of_fit(self, fit: Fit) -> Columns:
        return interval(fit.effect, _standard_error(fit), fit.residual_df)


def interval(effect: Array, error: Array, df: Array | float) -> Columns:
    """A mean difference, its standard error, and its 95% interval."""
    from scipy.special import stdtrit

    dfs, which = np.unique(df, return_inverse=True)
    margin = stdtrit(dfs, 0.975)[which] * error
    bounds = {"mean_diff_low": effect - margin, "mean_diff_high": effect + margin}
    return {
        "mean_diff": effect,
        "mean_diff_se": np.where(effect == effect, error, np.nan),
        **bounds,
    }


class GroupStatistic(LinearStatistic):
    """A score from the two groups' own moments."""

    supports, signed = Traits.TWO | Traits.WEIGHTS, True

    def summary(self, design: Design) -> Summary[Any]:
        return _moments(design)

    def columns(self, part: Any) -> Columns:
        return {**self.of_groups(part), "_check_fit": part.fit.flaws}

    def of_groups(self, moments: MomentTable) -> Columns:
        raise NotImplementedError


class Welch(GroupStatistic):
    name, title, effect = "welch", "Welch's t", ("mean_diff", 0)
    # A group that lacks a feature's few large values seems to have no noise.
    tolerated_imbalance, tolerates_outliers = 0.2, True

    def of_groups(self, moments: MomentTable) -> Columns:
        counts, variances = _counts_and_variances(moments)
        t, df = welch_test(moments.fit, counts, variances)
        columns = {"welch": t, "mean_diff": moments.fit.effect, "_welch_df": df}
        if self.settings.intervals:
            columns["_welch_se"] = np.sqrt((variances / counts).sum(axis=0))
        return columns

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_t(columns["welch"], columns["_welch_df"])


def welch_test(fit: Fit, counts: Array, variances: Array) -> tuple[Array, Array]:
    """t and its degrees of freedom, from each group's count and variance."""
    parts = variances / counts
    total = parts[0] + parts[1]
    df = 1 / (np.square(parts / total) / (counts - 1)).sum(axis=0)
    return fit.effect / np.sqrt(total), np.where(total == 0, fit.residual_df, df)


class SignalToNoise(GroupStatistic):
    name, title, effect = "snr", "signal-to-noise ratio", ("snr", 0)

    def of_groups(self, moments: MomentTable) -> Columns:
        return {"snr": moments.fit.effect / np.sqrt(_counts_and_variances(moments)[1]).sum(axis=0)}


class CohensD(GroupStatistic):
    name, title, effect = "cohens_d", "Cohen's d", ("cohens_d", 0)

    def of_groups(self, moments: MomentTable) -> Columns:
        fit = moments.fit
        d = fit.effect / np.sqrt(_variance(fit))
        margin = Z_95 * np.sqrt(fit.unscaled_variance + d * d / (2 * fit.n))
        margin[np.isinf(d)] = np.nan
        return {"cohens_d": d, "cohens_d_low": d - margin, "cohens_d_high": d + margin}


class GroupMeans(Statistic):
    """The two groups' means. With the `prefix` "_" they serve fold changes, and are not shown."""

    name, title = "mean_positive", "mean"

    def __init__(self, prefix: str = "") -> None:
        super().__init__()
        self.prefix = prefix

    def summary(self, design: Design) -> Summary[Any]:
        return _moments(design)

    def class_means(self, part: Any) -> Array:
        means = part.table[:, SHIFT] + part.table[:, MEAN]
        # Whether an infinite mean would stay so depends on the order of the sums.
        return np.where((part.table[:, COUNT] == 0) | np.isinf(means), np.nan, means)

    def sides(self, means: Array) -> Iterable[Array]:
        return means

    def columns(self, part: Any) -> Columns:
        reference, positive = self.sides(self.class_means(part))
        return {f"{self.prefix}mean_positive": positive, f"{self.prefix}mean_reference": reference}


class SideMeans(GroupMeans):
    """The mean of each side of a contrast: its classes' means, averaged by their `shares`."""

    def __init__(self, shares: Array) -> None:
        super().__init__()
        self.shares = shares

    def sides(self, means: Array) -> Iterable[Array]:
        return ((s[s > 0, None] * means[s > 0]).sum(axis=0) for s in self.shares)


class Variance(Statistic):
    name, title, needs_scale = "variance", "variance", True
    supports = (
        Traits.NOTHING | Traits.CLASSES | Traits.CONTINUOUS | Traits.SURVIVAL | Traits.WEIGHTS
    )

    def summary(self, design: Design) -> Summary[Any]:
        return _moments(design, fit_only=True)

    def columns(self, part: Fitted) -> Columns:
        fit = part.fit
        squares = np.nan_to_num(fit.explained) + np.nan_to_num(fit.residual)
        mean = np.where(fit.n > 0, fit.average, np.nan)
        value = np.where((fit.n > 1) & (mean == mean), squares / (fit.n - 1), np.nan)
        return {"variance": value, "mean": mean, "_check_fit": fit.flaws}

    def flaws(self, columns: Columns) -> dict[str, Array]:
        return {_FLAWS[kind]: columns["_check_fit"] == kind for kind in (INFINITE, OUT_OF_RANGE)}


def _moments(design: Design, fit_only: bool = False) -> Summary[Any]:
    if design.weights is None:
        return Moments(design.grouping, fit_only)
    return WeightedMoments(design.grouping, design.weights, design.repeats_rows)


def _variance(fit: Fit) -> Array:
    return np.asarray(fit.residual / fit.residual_df)


def _standard_error(fit: Fit) -> Array:
    return np.asarray(np.sqrt(_variance(fit) * fit.unscaled_variance))


def _counts_and_variances(moments: MomentTable) -> tuple[Array, Array]:
    """Each group's count and variance."""
    counts = moments.table[:, COUNT]
    return counts, np.where(counts > 1, moments.table[:, SQUARES] / (counts - 1), np.nan)
