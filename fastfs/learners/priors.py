"""Classifying as if all classes were equally common, so that a rare one is predicted at all."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from fastfs._utils.types import Array, Block
from fastfs.learners.classifiers import DistanceClassifier


def with_equal_priors(model: Any) -> Any:
    """The classifier with a decision rule that suits balanced accuracy, where it can have one."""
    if isinstance(model, DistanceClassifier):
        return DistanceClassifier(model.kind, equal_priors=True)
    if hasattr(model, "predict_proba"):
        return EqualPriors(model)
    params = model.get_params()
    unset = [n for n in params if n.rpartition("__")[2] == "class_weight" and params[n] is None]
    return clone(model).set_params(**dict.fromkeys(unset, "balanced"))


class EqualPriors(ClassifierMixin, BaseEstimator):
    """Predicts the class whose probability is highest relative to its mean in training.

    That mean is the class's share, unless the model has made up for rarity by itself.
    """

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: Block, y: Array) -> Self:
        self.model_ = clone(self.model).fit(X, y)
        self.classes_ = self.model_.classes_
        self.priors_ = np.maximum(self.model_.predict_proba(X).mean(axis=0), 1 / (2 * len(y)))
        return self

    def predict(self, X: Block) -> Array:
        odds = self.model_.predict_proba(X) / self.priors_
        return np.asarray(self.classes_[odds.argmax(axis=1)])
