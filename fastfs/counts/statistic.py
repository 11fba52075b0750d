"""`CountTest`: what every test of raw counts has in common."""

from abc import abstractmethod
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.counts.libraries import CountOptions, Libraries, filter_and_normalize
from fastfs.scores.moderated import ModeratedStatistic, ModeratedT
from fastfs.scores.statistic import Scope, Settings
from fastfs.stats.tails import Tail
from fastfs.summaries.fit import Fit

_SIZES = {
    "tmm": "TMM library sizes",
    "median-ratio": "median-ratio library sizes",
    "upper-quartile": "upper-quartile library sizes",
    "none": "the plain totals",
    "given": "the sizes given",
}


@dataclass(frozen=True)
class Trend:
    """The square root of each gene's residual standard deviation, against its mean log2 count."""

    means: Array
    sqrt_sd: Array
    #: The curve through them.
    knots: Array
    levels: Array


class CountTest(ModeratedStatistic):
    """Its first passes choose the genes worth testing, and find the library sizes."""

    #: What `before` finds. The trend is a subclass's to fit.
    libraries: Libraries
    trend: Trend

    def __init__(self, asked: CountOptions) -> None:
        super().__init__(Settings(intervals=True))
        self.asked = asked

    def before(self, scope: Scope) -> tuple[Self, Scope]:
        test = copy(self)
        counts, test.libraries = filter_and_normalize(scope, self.asked)
        return test, replace(scope, dataset=counts, features=test.libraries.genes)

    def after_passes_of(self, other: "CountTest") -> Self:
        """Take over what `before` found for another hypothesis about the same model."""
        twin = copy(self)
        vars(twin).update(vars(other))
        return twin

    @property
    def options(self) -> dict[str, object]:
        return self.asked.recorded

    @abstractmethod
    def treatment(self, sizes: str) -> str:
        """A sentence on the model, up to the word "test"."""

    def describe(self) -> list[str]:
        donors, lfc = self.asked.replicate, self.asked.lfc
        threshold = f" that the log2 fold change exceeds {lfc:g} in size" * bool(lfc)
        return [
            *[f"Counts were summed by {donors} and the model's terms."] * bool(donors),
            f"{self.treatment(_SIZES[str(self.options['normalize'])])} test{threshold}.",
            *super().describe(),
        ]

    def of_fit(self, fit: Fit) -> Columns:
        return {**super().of_fit(fit), "mean": fit.average}


class ThresholdT(CountTest, ModeratedT):
    """The test that the effect exceeds `lfc` in size (McCarthy and Smyth 2009)."""

    def finish(self, columns: Columns) -> list[str]:
        notes = super().finish(columns)
        effect, lfc = columns["mean_diff"], self.asked.lfc
        error = columns["_moderated_t_se"]
        near, columns["_far"] = (np.abs(effect) - lfc) / error, (np.abs(effect) + lfc) / error
        columns["_near"] = near
        columns["moderated_t"] = np.where(near > 0, np.sign(effect), 0) * np.abs(near)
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
