"""Each feature's linear model: what t, F, r and the moderated tests are made from."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.blocks import frozen
from fastfs_kernels.models import fits
from fastfs_kernels.moments.tables import TARGET_FIELDS


class Fit(NamedTuple):
    """Each feature's least-squares fit.

    `effect` is the tested coefficient, `unscaled_variance` its variance at unit noise, and
    `explained` and `residual` are sums of squares. `flaws` has the codes of the `fits` kernels.
    """

    n: Array
    average: Array
    effect: Array
    unscaled_variance: Array
    explained: Array
    explained_df: Array
    residual: Array
    residual_df: Array
    t: Array
    flaws: Array


class Fitted(ABC):
    """A part from which each feature's fit follows."""

    @property
    @abstractmethod
    def fit(self) -> Fit: ...

    @property
    def n(self) -> Array:
        return self.fit.n

    @property
    def effect(self) -> Array:
        return self.fit.effect


class GivenFit(Fitted):
    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    @property
    def fit(self) -> Fit:
        return self._fit


class _HasMoments(Protocol):
    table: Array


class Anova:
    """A one-way analysis of variance accumulated one class at a time. Its `effect` is NaN."""

    def __init__(self, n_features: int) -> None:
        self._sums = np.zeros((fits.ANOVA_FIELDS, n_features))

    def add(self, part: _HasMoments, labels: Array) -> None:
        self.add_classes(part.table)

    def add_classes(self, table: Array) -> None:
        fits.add_classes(frozen(table).ravel(), table.shape[2], self._sums.ravel())

    def of_features(self, run: slice) -> GivenFit:
        n, shift, mean, between, within, groups = self._sums[:, run]
        none = np.full(len(n), np.nan)
        fields = [n, shift + mean, none, none, between, groups - 1, within, n - groups]
        return GivenFit(flagged_fit(np.array(fields)))


def fit_moments(table: Array) -> Fit:
    if len(table) != 2 and table.shape[1] != TARGET_FIELDS:
        anova = Anova(table.shape[2])
        anova.add_classes(table)
        return anova.of_features(slice(None)).fit
    fields = np.empty((fits.FIT_FIELDS, table.shape[2]))
    if table.shape[1] == TARGET_FIELDS:
        fits.fit_line(frozen(table[0]), fields)
    else:
        fits.fit_two_groups(frozen(table).ravel(), table.shape[2], fields.ravel())
    return flagged_fit(fields)


def flagged_fit(fields: Array) -> Fit:
    t, flaws = np.empty(fields.shape[1]), np.empty(fields.shape[1], np.int8)
    fits.flag_fits(fields, t, flaws)
    return Fit._make((*fields, t, flaws))
