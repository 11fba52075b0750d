"""Fitting a selector that is not one of fastfs."""

import numpy as np
from sklearn.base import BaseEstimator

from fastfs._utils.types import Array
from fastfs.engine.resources import Resources
from fastfs.errors import InputError
from fastfs.learners.estimators import as_input_error
from fastfs.learners.model_input import ModelColumns
from fastfs.learners.training_set import TrainingSet


def picks_of(selector: BaseEstimator, data: TrainingSet, resources: Resources) -> Array:
    """The features that it keeps. A category is kept if any of its levels is."""
    purpose = f"load the samples for {type(selector).__name__}"
    columns = ModelColumns.of(data.dataset, data, resources, model=selector, purpose=purpose)
    passed = {} if data.covariates is None else {"covariates": data.covariates}
    with as_input_error():
        selector.fit(columns.values, data.labels, **passed)
    if hasattr(selector, "get_support"):
        return np.unique(columns.features[selector.get_support()])
    names = [f"x{place}" for place in range(len(columns.features))]  # A pipeline, say.
    kept = selector.get_feature_names_out(names)
    if not set(kept) <= set(names):
        raise InputError(f"Stable needs a selector, but {selector!r} makes new features.")
    return np.unique(columns.features[np.isin(names, list(kept))])
