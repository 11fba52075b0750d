"""Selecting and fitting on some samples, and measuring the error on others."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier, DummyRegressor

from fastfs.data.blocks import is_sparse
from fastfs.data.dataset import Dataset
from fastfs.engine.resources import Resources
from fastfs.errors import InputError
from fastfs.estimators import as_input_error
from fastfs.evaluation.pipeline import FoldData, SelectionPipeline
from fastfs.evaluation.result import lowest
from fastfs.learners.classifiers import DistanceClassifier
from fastfs.learners.folds import Fold, make_folds, most_folds
from fastfs.learners.scoring import scorer_for
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import load_values
from fastfs.types import Array

_INNER_FOLDS = 5


class CrossValidation:
    """One pipeline and model on one dataset, for each of `ks`."""

    def __init__(
        self,
        data: TrainingSet,
        pipeline: SelectionPipeline,
        model: Any,
        scoring: Any,
        ks: list[int],
        resources: Resources,
    ) -> None:
        self.data, self.pipeline, self.model, self.ks = data, pipeline, model, ks
        self.resources, self.labels, self.values = resources, data.labels, data.dataset
        if data.dataset.matrix.resident or not pipeline.streams:
            self.values = load_values(data.dataset, resources, "load the data for this selector")
            self.values = self.values.tocsr() if is_sparse(self.values) else self.values
        by_name = any(isinstance(step, ColumnTransformer) for step in pipeline.before)
        if by_name and data.dataset.given_feature_names is not None and not is_sparse(self.values):
            self.values = pd.DataFrame(self.values, columns=data.dataset.feature_names)
        scoring = "neg_mean_squared_error" if scoring is None and data.continuous else scoring
        self.scorer = None if scoring is None else scorer_for(model, scoring, data)
        name = getattr(scoring, "__name__", str(scoring))
        self.perfect = 0 if name.startswith("neg_") or "greater_is_better=False" in name else 1
        self.measure = f"1 - {name}" if self.perfect else name.removeprefix("neg_")
        if scoring is None:
            self.measure = "error rate"

    def selected_first(self, folds: list[Fold]) -> Array:
        """The mean error for each k, when selection has seen the test samples."""
        whole, errors = FoldData(self.values, None, np.arange(self.values.shape[1])), []
        with as_input_error():
            for chosen in self.pipeline.selections(whole, self.labels, self.ks):
                values = chosen.train
                found = [self._error(_rows(values, a), _rows(values, b), a, b) for a, b in folds]
                errors.append(np.mean(found))
        if np.isnan(errors).any():
            raise InputError(
                f"The error, {self.measure}, is undefined on some fold, which may hold one class "
                "or one sample. Use fewer folds, or another scoring."
            )
        return np.array(errors)

    def selected_inside(self, train: Array, test: Array) -> tuple[Array, list[Any]]:
        """One fold's error and features for each k."""
        parts = _rows(self.values, train), _rows(self.values, test)
        whole, errors, features = FoldData(*parts, np.arange(self.values.shape[1])), [], []
        with as_input_error():
            for chosen in self.pipeline.selections(whole, self.labels[train], self.ks):
                errors.append(self._error(chosen.train, chosen.test, train, test))
                features.append(chosen.features)
        return np.array(errors), features

    def inner_choice(self, train: Array, seed: int) -> int:
        """The place of the k that cross-validation within the training samples prefers."""
        if len(self.ks) == 1:
            return 0
        inside = self.data.take(train)
        most, reason = most_folds(inside)
        if most < 2:
            raise InputError(
                f"Too few samples to choose k inside a training set: {reason}. Set tune=False."
            )
        folds = make_folds(inside, min(most, _INNER_FOLDS), seed)
        errors = [self.selected_inside(train[a], train[b])[0] for a, b in folds]
        return lowest(np.nansum(errors, axis=0), self.ks)  # A fold without a score has no say.

    def _error(self, known: Any, unseen: Any, train: Array, test: Array) -> float:
        model = clone(self.model)
        if not known.shape[1]:  # A strict rule kept nothing, so all that is left is to guess.
            model = DummyRegressor() if self.data.continuous else DummyClassifier()
        elif isinstance(model, DistanceClassifier):
            width = known.shape[1]
            cells = (3 * len(train) + 2 * width * (model.kind == "lda")) * width
            self.resources.require(8 * cells, f"fit {model.kind!r} to {width:,} features")
        model.fit(known, self.labels[train])
        if self.scorer is None:
            return float(np.mean(model.predict(unseen) != self.labels[test]))
        return float(self.perfect - self.scorer(model, unseen, self.labels[test]))


def _rows(values: Any, rows: Array) -> Any:
    if isinstance(values, Dataset):
        return values.take_samples(np.isin(np.arange(values.shape[0]), rows))
    return values.iloc[rows] if hasattr(values, "iloc") else values[rows]
