"""The result of `evaluate`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fastfs.errors import InputError
from fastfs.select.ties import best
from fastfs.types import Array


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Errors by number of features. `error`, `biased_error` and `stability` follow `ks`."""

    ks: Array
    #: Folds × ks, with the features chosen inside each fold.
    fold_errors: Array
    #: With the features chosen once, from all samples. Far too low: never report it.
    biased_error: Array
    #: The error when k too is chosen inside each fold. This is the figure to report.
    tuned_error: float
    #: For each k, the features that each fold chose; None if the pipeline mixes features.
    chosen: list[list[Array]] | None
    names: Array
    #: What the errors measure.
    measure: str
    notes: list[str] = field(default_factory=list)

    @property
    def error(self) -> Array:
        return np.asarray(self.fold_errors.mean(axis=0))

    @property
    def error_sd(self) -> Array:
        """The standard deviation between folds."""
        return np.asarray(pd.DataFrame(self.fold_errors).std())

    @property
    def best_k(self) -> int:
        """The smallest k with the lowest `error`."""
        return int(self.ks[lowest(self.error, self.ks)])

    @property
    def frequency(self) -> Array:
        """For each feature, the share of folds that chose it at `best_k`."""
        return self.frequency_at(self.best_k)

    def frequency_at(self, k: int) -> Array:
        if k not in self.ks:
            raise InputError(f"k={k} was not evaluated: ks is {self.ks.tolist()}.")
        if self.chosen is None:
            return np.full(len(self.names), np.nan)
        sets = self.chosen[self.ks.tolist().index(k)]
        return np.bincount(np.concatenate(sets), minlength=len(self.names)) / len(sets)

    def chosen_features(self) -> pd.Series:
        """The `frequency` of the features that any fold chose, by name, highest first."""
        shares = pd.Series(self.frequency, pd.Index(self.names, name="feature"), name="frequency")
        return shares[shares > 0].sort_values(ascending=False, kind="stable")

    @property
    def stability(self) -> Array:
        """Nogueira's index: 1 if all folds agree, near 0 by chance, NaN if all are kept."""
        folds, indices = len(self.fold_errors), np.full(len(self.ks), np.nan)
        for place, shares in enumerate(map(self.frequency_at, self.ks)):
            by_chance = shares.mean() * (1 - shares.mean())
            if by_chance > 0 and folds > 1:
                indices[place] = (
                    1 - folds / (folds - 1) * np.mean(shares * (1 - shares)) / by_chance
                )
        return indices

    def to_frame(self) -> pd.DataFrame:
        """A row for each k."""
        names = ("error", "error_sd", "biased_error", "stability")
        return pd.DataFrame({n: getattr(self, n) for n in names}, pd.Index(self.ks, name="k"))

    def plot(self, ax: Any = None) -> Any:
        """Draw the curves, and return the matplotlib axes."""
        import fastfs

        return fastfs.plots.error_curves(self, ax=ax)

    def __repr__(self) -> str:
        summary = f"{self.measure}: best_k {self.best_k}, tuned_error {self.tuned_error:.3g}"
        return "\n".join([summary, self.to_frame().round(3).to_string(), *self.notes])


def lowest(errors: Array, ks: Any) -> int:
    """The place of the smallest k with the lowest error."""
    order = np.argsort(ks, kind="stable")
    return int(order[best(-np.nan_to_num(errors[order], nan=np.inf))])
