"""From the selected features and the covariates to the matrices that a model takes."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from fastfs._utils.types import Array
from fastfs.data.categorical_features import decoded, mixed_frame, with_coded_categories
from fastfs.errors import muted
from fastfs.evaluation.pipeline import Values
from fastfs.learners.classifiers import EqualPriors

_ENCODERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)


def encodes_categories(model: BaseEstimator) -> bool:
    """Whether a model is a pipeline that starts by encoding columns."""
    model = model.model if isinstance(model, EqualPriors) else model
    return isinstance(model, Pipeline) and isinstance(model[0], _ENCODERS)


def one_hot(train: Values, test: Values) -> tuple[Values, Values]:
    """Columns of a mixed table as standardised numbers, and an indicator for each level."""
    if not isinstance(train, pd.DataFrame):
        return train, test
    both = pd.concat([train, test], ignore_index=True)
    if mixed_frame(both) is not None:
        with muted():
            both = pd.get_dummies(decoded(with_coded_categories(both)))
    values = both.to_numpy(np.float64, na_value=np.nan)
    return standardised(values[: len(train)], values[len(train) :])


def standardised(train: Array, test: Array) -> tuple[Array, Array]:
    """In units of the training samples' spread. Indicators stay as they are."""
    known = np.ma.masked_invalid(train)
    is_number = ((known != 0) & (known != 1)).filled(False).any(axis=0)
    centre, unit = known.mean(axis=0).filled(0) * is_number, known.std(axis=0).filled(0)
    unit = np.where(is_number & (unit > 0), unit, 1)
    return (train - centre) / unit, (test - centre) / unit


def append_covariates(values: Values, covariates: Array) -> Values:
    """The features, then the covariates."""
    if not values.shape[1]:
        return covariates
    if sparse.issparse(values):
        return sparse.hstack([values, sparse.csr_array(covariates)], format="csr")
    if isinstance(values, pd.DataFrame) and all(isinstance(name, str) for name in values.columns):
        return values.assign(**{f"covariate_{n}": term for n, term in enumerate(covariates.T)})
    return np.hstack([values, covariates])
