"""Each feature's least-squares fit to a design with covariates or pairs."""

from dataclasses import dataclass

import numpy as np

from fastfs.data.blocks import to_dense
from fastfs.data.matrix import Matrix
from fastfs.design.design import LinearModel
from fastfs.engine.grouping import Members
from fastfs.engine.plan import Cost
from fastfs.engine.summary import Summary
from fastfs.summaries.fit import Fit, Fitted, GivenFit, screened
from fastfs.types import Block
from fastfs_kernels import fits


@dataclass(frozen=True, eq=False)
class Regression(Summary[Fitted]):
    model: LinearModel

    def cost(self, matrix: Matrix) -> Cost:
        return Cost(64, 72, densifies=True)

    def of_block(self, block: Block, members: Members) -> Fitted:
        return GivenFit(fit_design(block, self.model))


def fit_design(block: Block, design: LinearModel) -> Fit:
    """Fit whole columns to a design with covariates or pairs."""
    from fastfs_kernels.regression import fit_features

    dense = to_dense(block)
    features = np.ascontiguousarray(dense[design.rows].T, np.float64)
    fields = np.empty((fits.FIT_FIELDS, len(features)))
    if design.partners is None:
        fit_features(features, design.terms, design.tested, True, fields)
        return screened(fields)

    partners = dense[design.partners].T
    with np.errstate(all="ignore"):
        both = np.concatenate([features, partners], axis=1)
        average = np.nansum(both, axis=1) / np.maximum((both == both).sum(axis=1), 1)
        fit_features(features - partners, design.terms, design.tested, False, fields)
    # A difference holds two samples and twice their variance.
    fields[[fits.N, fits.LEVERAGE]] *= 2
    fields[[fits.EXPLAINED, fits.RESIDUAL]] /= 2
    fields[fits.AVERAGE] = average
    return screened(fields)
