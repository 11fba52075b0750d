"""Each feature's linear model: the summary behind t, F, r and the moderated tests."""

from typing import NamedTuple, Self

import numpy as np

from fastfs.data.blocks import frozen, to_dense
from fastfs.engine.request import Design
from fastfs.types import Array, Block
from fastfs_kernels import fits
from fastfs_kernels.moments import TARGET_FIELDS


class Fit(NamedTuple):
    """The fields of `fastfs_kernels.fits`, and each feature's flaw."""

    n: Array
    average: Array
    effect: Array
    leverage: Array
    explained: Array
    explained_df: Array
    residual: Array
    residual_df: Array
    flaws: Array


class Anova:
    """A one-way analysis of variance that takes its classes as they come. It has no one effect."""

    def __init__(self, width: int) -> None:
        self._sums = np.zeros((7, width))

    def add(self, table: Array) -> Self:
        fits.add_classes(frozen(table), self._sums)
        return self

    def fit(self, features: slice = slice(None)) -> Fit:
        n, shift, mean, _, between, groups, within = self._sums[:, features]
        none = np.full(len(n), np.nan)
        fields = [n, shift + mean, none, none, between, groups - 1, within, n - groups]
        return _screened(np.array(fields))


def fit_moments(table: Array) -> Fit:
    if len(table) > 2:
        return Anova(table.shape[2]).add(table).fit()
    fields = np.empty((fits.FIT_FIELDS, table.shape[2]))
    if table.shape[1] == TARGET_FIELDS:
        fits.fit_line(frozen(table[0]), fields)
    else:
        fits.fit_two_groups(frozen(table), fields)
    return _screened(fields)


def fit_design(block: Block, design: Design) -> Fit:
    """Fit whole columns to a design with covariates or pairs."""
    from fastfs_kernels.regression import fit_features

    dense = to_dense(block)
    features = np.ascontiguousarray(dense[design.rows].T, np.float64)
    fields = np.empty((fits.FIT_FIELDS, len(features)))
    if design.partners is None:
        fit_features(features, design.terms, design.tested, True, fields)
        return _screened(fields)

    partners = dense[design.partners].T
    with np.errstate(all="ignore"):
        both = np.concatenate([features, partners], axis=1)
        average = np.nansum(both, axis=1) / np.maximum((both == both).sum(axis=1), 1)
        fit_features(features - partners, design.terms, design.tested, False, fields)
    # A difference holds two samples and twice their variance.
    fields[[fits.N, fits.LEVERAGE]] *= 2
    fields[[fits.EXPLAINED, fits.RESIDUAL]] /= 2
    fields[fits.AVERAGE] = average
    return _screened(fields)


def _screened(fields: Array) -> Fit:
    flaws = np.empty(fields.shape[1], np.int8)
    fits.screen_fits(fields, flaws)
    return Fit._make((*fields, flaws))
