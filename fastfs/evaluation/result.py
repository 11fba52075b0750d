"""The result of `evaluate`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from fastfs._utils.types import Array
from fastfs.errors import InputError
from fastfs.select.ties import best

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = "error", "error_sd", "biased_error", "stability", "baseline_error", "gain", "gain_margin"


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Errors by number of features, beside the error with none. `fastfs.evaluate` returns it.

    Attributes
    ----------
    ks : ndarray
        The numbers of features. `error`, `gain`, `biased_error` and `stability` follow them.
    fold_errors : ndarray of shape (n_folds, n_ks)
        With the features chosen inside each fold. Folds that were pooled have one row.
    biased_error : ndarray
        With the features chosen once, from all samples. Far too low: never report it.
    tuned_error : float
        The error when k too is chosen inside each fold. Report it, beside `baseline_error`.
    chosen : list of list of ndarray, or None
        For each k, the features that each fold chose; None if the pipeline mixes features.
    names : ndarray
        The names of all features.
    measure : str
        What the errors measure.
    notes : list of str
        What was left out, pooled, or is doubtful.
    baseline : str
        What does best without features: a constant guess, or the covariates alone.
    baseline_fold_errors, tuned_fold_errors : ndarray of shape (n_folds,)
        The errors by fold, whose means are `baseline_error` and `tuned_error`.
    test_share : float
        The share of the samples behind a row of `fold_errors`.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> noise = np.random.default_rng(0).normal(size=(60, 500))
    >>> result = fastfs.evaluate(noise, np.arange(60) % 2, fastfs.select.Filter(), ks=[20], cv=5)
    >>> result.baseline_error, result.beats_baseline
    (0.5, False)
    """

    ks: Array
    fold_errors: Array
    biased_error: Array
    tuned_error: float
    chosen: list[list[Array]] | None
    names: Array
    measure: str
    notes: list[str]
    baseline: str
    baseline_fold_errors: Array
    tuned_fold_errors: Array
    test_share: float

    @property
    def error(self) -> Array:
        """For each k, the mean error with the features chosen inside each fold."""
        return np.asarray(self.fold_errors.mean(axis=0))

    @property
    def error_sd(self) -> Array:
        """The standard deviation between folds."""
        return np.asarray(pd.DataFrame(self.fold_errors).std())

    @property
    def baseline_error(self) -> float:
        """The error with no features, on the same folds."""
        return float(self.baseline_fold_errors.mean())

    @property
    def gain(self) -> Array:
        """For each k, `baseline_error` less `error`."""
        return self.baseline_error - self.error

    @property
    def gain_margin(self) -> Array:
        """For each k, half the width of the gain's 95% interval."""
        return np.array([self._margin(errors) for errors in self.fold_errors.T])

    @property
    def tuned_gain_margin(self) -> float:
        """The same for `baseline_error` less `tuned_error`."""
        return self._margin(self.tuned_fold_errors)

    @property
    def beats_baseline(self) -> bool:
        """Whether the 95% interval of the gain lies above 0: with k tuned, or else at `best_k`.

        There the interval is widened for the number of `ks` that were tried.
        """
        error, margin = self._headline()
        return bool(self.baseline_error - error > margin)

    @property
    def advice(self) -> str:
        """What to conclude, in words."""
        (error, margin), tuned = self._headline(), not np.isnan(self.tuned_error)
        gain = self.baseline_error - error
        name = "tuned_error" if tuned else f"The error at k = {self.best_k:,}"
        figures = (
            f"{name} is {error:.3g}, and baseline_error, from {self.baseline}, is "
            f"{self.baseline_error:.3g}: a gain of {gain:.3g}"
        )
        if np.isnan(margin):
            figures += ", whose uncertainty needs more than one fold."
        else:
            figures += f" (95% interval {gain - margin:.3g} to {gain + margin:.3g})."
        if gain <= 0:
            return f"{figures} The features do no better than {self.baseline}."
        if not self.beats_baseline:
            return f"{figures} The features are not shown to beat {self.baseline}."
        if not tuned and len(self.ks) > 1:
            return (
                f"{figures} The lowest error of several k is optimistic: run with tune=True "
                "before you report it."
            )
        return f"{figures} Report both."

    @property
    def best_k(self) -> int:
        """The smallest k with the lowest `error`."""
        return int(self.ks[lowest(self.error, self.ks)])

    @property
    def frequency(self) -> Array:
        """For each feature, the share of folds that chose it at `best_k`."""
        return self.frequency_at(self.best_k)

    def frequency_at(self, k: int) -> Array:
        """Tell how often each feature was chosen.

        Parameters
        ----------
        k : int
            One of `ks`.

        Returns
        -------
        ndarray of shape (n_features,)
            The share of the folds that chose each feature.
        """
        if k not in self.ks:
            raise InputError(f"k={k} was not evaluated: ks is {self.ks.tolist()}.")
        if self.chosen is None:
            return np.full(len(self.names), np.nan)
        sets = self.chosen[self.ks.tolist().index(k)]
        return np.bincount(np.concatenate(sets), minlength=len(self.names)) / len(sets)

    def chosen_features(self) -> pd.Series:
        """List the features that any fold chose at `best_k`.

        Returns
        -------
        Series
            Their `frequency` by name, highest first.
        """
        shares = pd.Series(self.frequency, pd.Index(self.names, name="feature"), name="frequency")
        return shares[shares > 0].sort_values(ascending=False, kind="stable")

    @property
    def stability(self) -> Array:
        """Nogueira's index: 1 if all folds agree, near 0 by chance, NaN if all are kept."""
        folds, indices = len(self.chosen[0]) if self.chosen else 0, np.full(len(self.ks), np.nan)
        for place, shares in enumerate(map(self.frequency_at, self.ks)):
            by_chance = shares.mean() * (1 - shares.mean())
            if by_chance > 0 and folds > 1:
                indices[place] = (
                    1 - folds / (folds - 1) * np.mean(shares * (1 - shares)) / by_chance
                )
        return indices

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the errors.

        Returns
        -------
        DataFrame
            A row for each k.
        """
        return pd.DataFrame({n: getattr(self, n) for n in _COLUMNS}, pd.Index(self.ks, name="k"))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the error against k, with the baseline.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
            Those drawn on.
        """
        from fastfs.plots.evaluation import error_curves

        return error_curves(self, ax=ax)

    def __repr__(self) -> str:
        summary = f"{self.measure}: best_k {self.best_k}, tuned_error {self.tuned_error:.3g}"
        return "\n".join([summary, self.to_frame().round(3).to_string(), self.advice, *self.notes])

    def _headline(self) -> tuple[float, float]:
        """The error to judge by, and the margin of its gain."""
        if not np.isnan(self.tuned_error):
            return self.tuned_error, self.tuned_gain_margin
        place = lowest(self.error, self.ks)
        # The lowest of several errors is too low, so the ks share the 5% (Bonferroni).
        return float(self.error[place]), self._margin(self.fold_errors[:, place], len(self.ks))

    def _margin(self, errors: Array, tries: int = 1) -> float:
        """Nadeau and Bengio's (2003), which allows for the folds' sharing of training samples."""
        gains = self.baseline_fold_errors - errors
        if len(gains) < 2 or not self.test_share < 1:
            return np.nan
        variance = gains.var(ddof=1) * (1 / len(gains) + self.test_share / (1 - self.test_share))
        # Drawing the folds again adds no samples, and so no degrees of freedom.
        df = min(len(gains), max(round(1 / self.test_share), 2)) - 1
        return float(stdtrit(df, 1 - 0.025 / tries) * np.sqrt(variance))


def lowest(errors: Array, ks: ArrayLike) -> int:
    """The place of the smallest k with the lowest error."""
    order = np.argsort(ks, kind="stable")
    return int(order[best(-np.nan_to_num(errors[order], nan=np.inf))])
