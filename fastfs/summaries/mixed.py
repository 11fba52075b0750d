"""Each feature's fit with a random intercept for each donor."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, to_dense
from fastfs.data.matrix import Matrix
from fastfs.design.donors import Donors
from fastfs.design.linear_model import LinearModel
from fastfs.engine.grouping import Members
from fastfs.engine.plan import Cost, even_slices
from fastfs.engine.summary import Summary
from fastfs.summaries.fit import Fitted, flagged_fit
from fastfs_kernels.models import fits
from fastfs_kernels.models import random_intercept as kernels

#: Samples × terms × features of one call of the kernel, to stay in cache.
_STEP = 1 << 18
#: A change of a variance with the ratio that is only rounding error.
_ROUNDING = 1e-9
#: With up to so many df between the donors, chance may put their variance so many times too low.
#: lmerTest then gives too many df, and at 0 those of independent samples, which makes false calls.
_FEW_DF, _UNDERRATED = 12, 10


class Prior(NamedTuple):
    """For the mean square within donors, or between them. It may follow the features' means."""

    df: float
    means: Array
    variances: Array


@dataclass(frozen=True, eq=False)
class MixedFits(Summary[Fitted]):
    """A fit's `residual_df` is Satterthwaite's, and its `residual` that times the noise."""

    model: LinearModel
    donors: Donors
    #: Within the donors and between them, for the moderated tests.
    priors: tuple[Prior, ...] = ()
    #: Whether, without priors, the df are lmerTest's even where those are too many.
    textbook: bool = False

    @property
    def key(self) -> Hashable:
        return type(self), bool(self.priors)

    def cost(self, matrix: Matrix) -> Cost:
        return Cost(per_value=64, per_feature=400 + 40 * self.model.tested**2, densifies=True)

    def of_block(self, block: Block, members: Members) -> Fitted:
        return flagged_fit(np.hstack([self.fields(*run) for run in self.runs(block)]))

    def strata(self, block: Block, rows: slice, features: slice) -> Array:
        """The squares and df within donors and between them, the mean, and the non-zero count."""
        parts = []
        for values, weights in self.runs(block):
            found, _, _, average = self._fitted(values, weights, search=False)
            parts.append([*found[:4], average, np.count_nonzero(np.abs(values) > 0, axis=1)])
        return np.concatenate(parts, axis=1)

    def runs(self, block: Block) -> Iterator[tuple[Array, Array]]:
        """Some features at a time: `[feature, observation]` of values, and their weights."""
        for run in even_slices(block.shape[1], max(_STEP // self._layout[1].size, 1)):
            yield to_dense(block[:, run])[self.model.rows].T, self.model.weights[None]

    def fields(self, values: Array, weights: Array) -> Array:
        found, slopes, n, average = self._fitted(values, weights, search=True)
        fields, df = np.empty((fits.FIT_FIELDS, len(n))), self._df(found, slopes)
        fields[fits.N], fields[fits.AVERAGE] = n, average
        fields[fits.EFFECT] = found[kernels.EFFECT] / self.model.length
        fields[fits.UNSCALED_VARIANCE] = found[kernels.UNSCALED_VARIANCE] / self.model.length**2
        fields[fits.EXPLAINED] = found[kernels.EXPLAINED]
        fields[fits.EXPLAINED_DF] = found[kernels.EXPLAINED_DF]
        fields[fits.RESIDUAL] = np.where(df > 0, found[kernels.NOISE] * df, 0)
        fields[fits.RESIDUAL_DF] = df
        return fields

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        """The observations donor by donor, `[term, observation]` in that order, and the bounds."""
        model, order = self.model, np.argsort(self.donors.codes, kind="stable")
        levels = model.levels == np.arange(model.rank - len(model.terms))[:, None]
        terms = np.vstack([levels / np.sqrt(model.level_weights[model.levels]), model.basis.T])
        bounds = np.append(0, np.bincount(self.donors.codes).cumsum())
        return order, frozen(terms[:, order]), frozen(bounds)

    @np.errstate(all="ignore")
    def _fitted(self, values: Array, weights: Array, search: bool) -> tuple[Array, ...]:
        """The kernel's `[field, feature]` and slopes, and each feature's count and mean."""
        (order, terms, bounds), features = self._layout, len(values)
        values, weights = np.array(values[:, order], np.float64, order="C"), weights[:, order]
        weights = np.where(np.isnan(values), 0.0, weights)
        present = weights > 0
        origin = values[np.arange(features), present.argmax(axis=1)] * self.model.centred
        values = np.where(present, values - origin[:, None], 0)  # A constant stays exact.
        n = present.sum(axis=1)
        average, priors = origin + values.sum(axis=1) / n, np.zeros((features * search, 4))
        for at, (df, means, variances) in enumerate(self.priors):
            priors[:, 2 * at] = df * np.interp(average, means, variances)
            priors[:, 2 * at + 1] = df
        size, tested = len(terms) + 1, self.model.tested
        shapes = (size, len(order)), (len(bounds) - 1, size + 1), (5, size, size)
        found, slopes = np.empty((features, kernels.FIELDS)), np.zeros((features, tested, tested))
        arrays = frozen(values), frozen(weights), terms, bounds, priors
        kernels.fit_features(*arrays, tuple(map(np.empty, shapes)), found, slopes)
        return found.T, slopes, n, average

    @np.errstate(all="ignore")
    def _df(self, found: Array, slopes: Array) -> Array:
        """Satterthwaite's for each independent contrast, joined as by Fai and Cornelius (1996)."""
        count, noise_df = found[kernels.EXPLAINED_DF], found[kernels.NOISE_DF]
        # How fast the logarithm of each contrast's variance grows with the ratio, fastest first.
        growth = np.linalg.eigvalsh(np.nan_to_num(slopes, posinf=0, neginf=0)).T[::-1]
        information = found[kernels.OBSERVED]
        information = np.where(information > 0, information, found[kernels.EXPECTED])
        doubt = np.square(growth - found[kernels.TRADE]) / np.abs(information)
        each = 1 / (1 / noise_df + doubt)
        lone = found[kernels.BETWEEN_DF] == 0
        between_df = found[kernels.BETWEEN_DF] + (self.priors[1].df if self.priors else 0)
        few = (between_df <= _FEW_DF) & ~lone & (bool(self.priors) or not self.textbook)
        if not self.priors:
            each = np.where((found[kernels.RATIO] == 0) & ~few, noise_df, each)
        # The share of each contrast's variance that is between donors, and the most it may be.
        share = np.clip(growth / (found[kernels.TRADE] * noise_df / between_df), 0, 1)
        most = _UNDERRATED * share / (1 + (_UNDERRATED - 1) * share)
        each = np.maximum(np.where(few, np.fmin(each, between_df / most**2), each), 1)
        used = np.arange(len(each))[:, None] < count
        least = each.min(axis=0, where=used, initial=np.inf)
        df = np.where(least > 2, 2 + count / np.sum(1 / (each - 2), axis=0, where=used), least)
        between = growth[0] > _ROUNDING * self.model.weights.mean()
        untestable = (lone & between) | (noise_df < 1) | (count < 1)
        return np.where(untestable, 0, np.where(df == df, df, noise_df))
