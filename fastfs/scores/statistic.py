"""`Statistic`: all that is particular to one score."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.dataset import Dataset
from fastfs.design.design import Design, Traits
from fastfs.engine.resources import Resources
from fastfs.engine.summary import Summary
from fastfs.errors import InputError, unknown, whole_number
from fastfs.stats.tails import Tail

_BINNINGS = ("quantile", "width")
_P_VALUES = ("calibrated", "textbook")
_MOST_BINS = 1_000_000


@dataclass(frozen=True)
class Settings:
    """The options that decide the numbers."""

    min_nonzero: int = 0
    bins: int | str = "auto"
    binning: str = "quantile"
    trend: bool = False
    p_values: str = "textbook"
    #: Whether tests of `mean_diff` give its standard error, as `_NAME_se`, for an interval.
    intervals: bool = False

    def __post_init__(self) -> None:
        whole_number("min_nonzero", self.min_nonzero)
        if self.bins != "auto" and whole_number('bins, unless "auto",', self.bins, 2) > _MOST_BINS:
            raise InputError(f"bins can be at most {_MOST_BINS:,}, not {self.bins:,}.")
        if self.binning not in _BINNINGS:
            raise unknown("binning", self.binning, _BINNINGS)
        if self.p_values not in _P_VALUES:
            raise unknown("p_values", self.p_values, _P_VALUES)

    @property
    def calibrated(self) -> bool:
        return self.p_values == "calibrated"


@dataclass(frozen=True)
class Scope:
    """What a pass reads, under which design, and with which resources."""

    dataset: Dataset
    design: Design
    resources: Resources
    #: Where the features lie in the caller's data, if an earlier pass has left some out.
    features: Array | None = None


class Statistic(ABC):
    """A score: the passes and the summary that it needs, its columns, and its p-value.

    An analysis calls `given`, `before`, `summary`, `columns`, `calibrate`, `finish` and `after`,
    in turn. Columns whose names start with "_" are not shown, and those with "_check" serve the
    diagnostics alone.
    """

    name: str
    #: What it is, in a few words, for help and for the axes of plots.
    title: str
    #: The designs that it can test.
    supports: Traits
    #: Whether it is positive where the positive group is higher, and ordered by its size.
    signed = False
    #: Whether it is an error rate, so that the lowest is best.
    lowest_first = False
    #: The column that is its effect size, and that column's value where there is no effect.
    effect: tuple[str, float] | None = None
    #: Whether it depends on the values' scale, as means do, and ranks or presence do not.
    needs_scale = False
    #: Whether it asks only which values are zero.
    presence_only = False
    #: Whether `finish` makes a feature's score depend on the others.
    pools_features = False
    #: The fields of `Settings` that bear on it.
    uses: tuple[str, ...] = ()

    def __init__(self, settings: Settings = Settings()) -> None:
        self.settings = settings

    def under(self, settings: Settings) -> Self:
        twin = copy(self)
        twin.settings = settings
        return twin

    def given(self, scope: Scope) -> Self:
        """A copy that knows what it needs of the samples, under any labelling of this kind."""
        return self

    def before(self, scope: Scope) -> tuple[Self, Scope]:
        """Passes before the scan. Give a copy that has what they found, and what to scan."""
        return self, scope

    @abstractmethod
    def summary(self, design: Design) -> Summary[Any]:
        """What the scan must gather. Its parts have `n`, and for two groups a signed `effect`."""

    @abstractmethod
    def columns(self, part: Any) -> Columns:
        """The columns of some features, from the summary's part. It runs on any thread."""

    def calibrate(self, columns: Columns, part: Any, design: Design) -> None:
        """Add `_NAME_floor` to fresh columns, if the part is enough to calibrate the p-values."""
        return

    def finish(self, columns: Columns) -> list[str]:
        """Complete, in place, what depends on all features. Return notes on what was found."""
        return []

    @staticmethod
    def after(peers: Sequence[Any], columns: Columns, scope: Scope) -> None:
        """Passes after the scan, which add to the finished columns.

        The `peers` are the statistics that inherit the same `after`. They share one call.
        """
        return

    def strength(self, columns: Columns) -> Array:
        """The score turned so that higher is better."""
        values = columns[self.name]
        return 1 - values if self.lowest_first else np.abs(values) if self.signed else values

    def evidence(self, columns: Columns) -> Array | None:
        """What orders features with unequal numbers of values: a few can score high by chance."""
        if type(self).tail is not Statistic.tail:
            return -self.p_values(columns).log10p()
        if self.effect is None:
            return None
        n = columns["n"]
        return -Tail.of_t(self.strength(columns) * np.sqrt(n), n - 2.0).log10p()

    def signed_strength(self, columns: Columns) -> Array:
        """`strength`, negative for what is lower in the positive group."""
        values = columns[self.name]
        return np.where(values < 0, values, self.strength(columns))

    def tail(self, columns: Columns) -> Tail:
        """The test statistic and its null distribution. Only scores with p-values override it."""
        raise NotImplementedError

    def p_values(self, columns: Columns) -> Tail:
        """`tail`, raised to the tail under shuffled labels wherever that was worked out."""
        tail, floor = self.tail(columns), columns.get(f"_{self.name}_floor")
        return tail if floor is None else replace(tail, floor=floor)

    @property
    def has_p(self) -> bool:
        return type(self).tail is not Statistic.tail

    @property
    def options(self) -> dict[str, object]:
        """The settings that bear on it, for the record."""
        names = ["min_nonzero", *self.uses, *["p_values"] * self.has_p]
        return {name: getattr(self.settings, name) for name in names}

    def describe(self) -> list[str]:
        """Sentences on how it treats the values, for the result's `model`."""
        return []

    def flaws(self, columns: Columns) -> dict[str, Array]:
        """Warnings, with `{count}` and `{first}` to fill in, and the features that each is for."""
        return {}
