"""The error of fitted models on the samples that they have not seen."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from fastfs.errors import unknown
from fastfs.learners.folds import Fold, scorable_fold_groups
from fastfs.learners.scoring import scorer_for
from fastfs.learners.survival import concordance
from fastfs.learners.training_set import TrainingSet
from fastfs.types import Array


class HeldOut(NamedTuple):
    """A fitted model with its test samples: their values, and their rows in the data."""

    model: Any
    values: Any
    rows: Array


class Metric:
    """`scoring` as an error, for which lower is better and a perfect model has 0."""

    def __init__(self, data: TrainingSet, model: Any, scoring: Any) -> None:
        self._labels = data.labels
        if data.events is not None and not callable(scoring):
            if scoring not in (None, "concordance"):
                raise unknown("scoring for survival", scoring, ["concordance"])
            scoring = concordance
        scoring = "neg_mean_squared_error" if scoring is None and data.continuous else scoring
        self._scorer = None if scoring is None else scorer_for(model, scoring, data)
        name = getattr(scoring, "__name__", str(scoring))
        self._perfect = 0 if name.startswith("neg_") or "greater_is_better=False" in name else 1
        self.name = f"1 - {name}" if self._perfect else name.removeprefix("neg_")
        if scoring is None:
            self.name = "error rate"
        self._by_sample = scoring in (None, "accuracy")

    def pools(self, data: TrainingSet, folds: list[Fold]) -> list[list[int]]:
        """The places of the folds whose predictions are scored together."""
        alone = [[place] for place in range(len(folds))]
        return alone if self._by_sample else scorable_fold_groups(data, folds)

    def error(self, parts: Sequence[HeldOut]) -> float:
        model, values, rows = parts[0]
        if len(parts) > 1:
            rows = np.concatenate([part.rows for part in parts])
            model, values = _Pooled(parts), rows[:, None]
        if self._scorer is None:
            return float(np.mean(model.predict(values) != self._labels[rows]))
        return float(self._perfect - self._scorer(model, values, self._labels[rows]))


class _Pooled(ClassifierMixin, BaseEstimator):
    """Shows a scorer the held-out predictions of several folds as those of one model."""

    def __init__(self, parts: Sequence[HeldOut]) -> None:
        self.parts = parts

    @property
    def classes_(self) -> Array:
        return np.unique(np.concatenate([part.model.classes_ for part in self.parts]))

    def _all_have(self, method: str) -> bool:
        return all(hasattr(part.model, method) for part in self.parts)

    def predict(self, _: Any) -> Array:
        return np.concatenate([model.predict(values) for model, values, _ in self.parts])

    @available_if(lambda self: self._all_have("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, _: Any) -> Array:
        return np.concatenate([model.decision_function(values) for model, values, _ in self.parts])

    @available_if(lambda self: self._all_have("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, _: Any) -> Array:
        classes = self.classes_  # A fold may have had none of some class to train on.
        return np.vstack(
            [
                model.predict_proba(values) @ (model.classes_[:, None] == classes)
                for model, values, _ in self.parts
            ]
        )
