"""Fitting a selector that is not one of fastfs, and telling what it kept."""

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
    if (kept := traced(selector, columns.features)) is None:
        raise InputError(f"Stable needs a selector, but {selector!r} makes new features.")
    return np.unique(kept)


def traced(step: BaseEstimator, features: Array, width: int | None = None) -> Array | None:
    """The `features` behind a fitted step's `width` outputs; None if it mixes them."""
    if hasattr(step, "get_support"):
        return np.asarray(features[step.get_support()])
    if not hasattr(step, "get_feature_names_out"):  # Such as a plain FunctionTransformer.
        return features if width == len(features) else None
    names = list(getattr(step, "feature_names_in_", (f"x{at}" for at in range(len(features)))))
    try:
        outputs = list(step.get_feature_names_out(names))
    except AttributeError:  # A ColumnTransformer, say, with a part that gives no names.
        return None
    if outputs == names:
        return features
    source = dict(zip(names, features, strict=True))
    return np.array([source[n] for n in outputs], np.intp) if set(outputs) <= set(names) else None
