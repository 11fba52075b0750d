"""From the selected features and the covariates to the matrices that a model takes."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import get_tags

from fastfs._utils.types import Array, Block
from fastfs.data.categorical_features import categorical_mask
from fastfs.data.dataset import Dataset
from fastfs.engine.loading import load_values
from fastfs.engine.resources import Resources
from fastfs.learners.classifiers import DistanceClassifier, EqualPriors
from fastfs.learners.encoding import MISSING, NUMBER, Encoding
from fastfs.learners.training_set import TrainingSet
from fastfs.summaries.feature_moments import feature_moments

#: Samples × features, as one step hands them to the next.
Values: TypeAlias = Block | pd.DataFrame | Dataset

_ENCODERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)
#: A number's gaps are marked if they go with the target at this level. Others would add noise.
_TELLING = 0.01


def encodes_categories(model: BaseEstimator) -> bool:
    """Whether a model is a pipeline that starts by encoding columns."""
    return isinstance(_steps(model)[0], _ENCODERS)


def takes_gaps(model: BaseEstimator) -> bool:
    """Whether a model has its own way with missing values."""
    steps = _steps(model)
    imputes = any("Impute" in type(step).__name__ for step in steps) or encodes_categories(model)
    tagged = (hasattr(s, "__sklearn_tags__") and get_tags(s).input_tags.allow_nan for s in steps)
    return imputes or all(tagged)


def _steps(model: BaseEstimator) -> list[BaseEstimator]:
    model = model.model if isinstance(model, EqualPriors) else model
    if not isinstance(model, Pipeline):
        return [model]
    return [each for _, step in model.steps if hasattr(step, "fit") for each in _steps(step)]


@dataclass(frozen=True)
class ModelColumns:
    """Features in memory as numbers without gaps."""

    values: Block
    #: The feature of each column, ascending.
    features: Array
    #: Which columns mark a level or a gap.
    indicators: Array

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        training: TrainingSet,
        resources: Resources,
        *,
        model: BaseEstimator | None = None,
        standardise: bool = False,
        purpose: str = "load the features for a model",
    ) -> Self:
        """The columns of all samples of `dataset`, learnt from `training`, which has its features.

        Numbers are standardised beside categories, or on request. Otherwise they are left as they
        are, and so are their gaps if `model` takes them.
        """
        values, mixed = load_values(dataset, resources, purpose), categorical_mask(dataset)
        stored = values.data if sparse.issparse(values) else values
        complete = stored.dtype.kind != "f" or not np.isnan(stored.min(initial=0))
        standardise |= mixed is not None
        if not standardise and (complete or (model is not None and takes_gaps(model))):
            return cls(values, np.arange(values.shape[1]), np.zeros(values.shape[1], bool))
        moments = feature_moments(training.dataset, resources)
        encoding = Encoding.of(
            training.dataset, resources, training.weights, moments=moments, every_level=True
        )
        features, kinds = encoding.features, encoding.kinds
        spread = np.sqrt(moments.squares[0] / np.maximum(moments.count[0], 1))[features]
        spread = np.where(spread > 0, spread, 1)
        marks = (kinds == MISSING) & (True if mixed is None else ~mixed[features])
        kept = ~marks
        if marks.any():
            gaps = Encoding(features[marks], kinds[marks], encoding.fill[marks], False)
            kept[marks] = _go_with_target(
                gaps.applied(training.dataset, resources), training, resources
            )
        # A mark must not be drowned by its own feature, in a model that goes by distances.
        fill = np.where(marks & (not standardise), 2 * spread, encoding.fill)[kept]
        resources.require(24 * stored.size * kept.sum() / values.shape[1], purpose)
        values = Encoding(features[kept], kinds[kept], fill, False).block(values)
        numbers = kinds[kept] == NUMBER
        if standardise:
            values = (values - fill * numbers) / np.where(numbers, spread[kept], 1)
        return cls(values, features[kept], ~numbers)

    def of_features(self, features: Array | list[int]) -> Self:
        kept = np.flatnonzero(np.isin(self.features, features))
        return type(self)(self.values[:, kept], self.features[kept], self.indicators[kept])

    def fresh(self, model: BaseEstimator) -> BaseEstimator:
        """An unfitted copy of a model for these columns."""
        model = clone(model)
        if isinstance(model, DistanceClassifier):
            model.indicators = tuple(np.flatnonzero(self.indicators).tolist())
        return model


def _go_with_target(columns: Dataset, data: TrainingSet, resources: Resources) -> Array:
    """By n R² against the classes, or the thirds of a continuous target, apart for events."""
    codes = data.y
    if data.continuous:
        codes = np.searchsorted(np.quantile(codes, [1 / 3, 2 / 3]), codes)
        codes = codes if data.events is None else 2 * codes + data.events
    levels, codes = np.unique(codes, return_inverse=True)
    moments = feature_moments(columns, resources, codes)
    explained = 1 - moments.squares.sum(axis=0) / moments.merged().squares[0]
    return np.asarray(chdtrc(len(levels) - 1, len(codes) * explained) < _TELLING)


def standardised(train: Array, test: Array) -> tuple[Array, Array]:
    """In units of the training samples' spread. Indicators stay as they are."""
    is_number = ((train != 0) & (train != 1)).any(axis=0)
    centre, unit = train.mean(axis=0) * is_number, train.std(axis=0)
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
