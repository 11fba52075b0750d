"""What a design leaves unexplained in each sample."""

from dataclasses import replace

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.categories import Categories
from fastfs.design.covariates import Covariate
from fastfs.design.design import Design
from fastfs.design.linear_model import LinearModel, factorise


def model_of_samples(design: Design) -> LinearModel:
    """The linear model, even of a plain design. Its rows count only the samples that it uses."""
    if design.model is not None:
        return replace(design.model, rows=np.argsort(np.argsort(design.model.rows)))
    target, used = design.target, design.grouping.codes >= 0
    codes = design.grouping.codes[used]
    rows = np.arange(len(codes))
    weights = np.ones(len(rows)) if design.weights is None else design.weights[used]
    if target.levels is not None:
        return factorise([], target.levels[None, codes].astype(float), rows, rows, weights)
    classes = Covariate(target.name, Categories(target.groups, codes, target.name))
    return factorise([classes], np.empty((0, len(rows))), rows, rows, weights)


def weighted_residuals(model: LinearModel, values: Array, weights: Array) -> Array:
    """The residuals of `[feature, observation]`, each times the root of its weight.

    `weights` has a row for each feature, or one for all. A weight of 0 leaves a value out.
    """
    weights, starts = weights[:, None], model.bounds[:-1]

    def centred(columns: Array) -> Array:
        if model.centred:
            totals = np.add.reduceat(weights, starts, axis=2)
            sums = np.add.reduceat(columns * weights, starts, axis=2)
            columns = columns - (sums / np.where(totals, totals, 1))[..., model.levels]
        return np.asarray(columns * np.sqrt(weights))

    terms, rest = centred(model.basis.T[None]), centred(values[:, None])
    across = terms.swapaxes(1, 2)
    return np.asarray(rest - rest @ across @ np.linalg.pinv(terms @ across, 1e-10) @ terms)[:, 0]
