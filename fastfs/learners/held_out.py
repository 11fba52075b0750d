"""Scoring the predictions of several folds together."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from fastfs._utils.types import Array


class HeldOut(NamedTuple):
    """A fitted model with its test samples: their values, and their rows in the data."""

    model: Any
    values: Any
    rows: Array


def pooled_score(scorer: Callable[..., float], parts: Sequence[HeldOut], labels: Array) -> float:
    """`labels` are those of all samples."""
    model, values, rows = parts[0]
    if len(parts) > 1:
        rows = np.concatenate([part.rows for part in parts])
        model, values = _Pooled(parts), rows[:, None]
    return float(scorer(model, values, labels[rows]))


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
