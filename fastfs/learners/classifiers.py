"""The built-in classifiers, which go by the nearest centre, and equal priors for any classifier."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import to_dense
from fastfs.errors import InputError

#: The share of a feature's total variance that is added to its variances within the classes.
_VARIANCE_FLOOR = 1e-9


Features = slice | Array | list[int]


def centred(block: Block, centre: Array | None = None) -> tuple[Array, Array]:
    """Subtract `centre` (by default the column means) in dense float64, and set NaN to 0."""
    values = np.array(to_dense(block), np.float64, order="C")
    if np.isinf(values).any():
        raise InputError("The built-in learners cannot use infinite values. Replace them by NaN.")
    missing = np.isnan(values)
    if centre is None:
        values[missing] = 0
        centre = values.sum(axis=0) / np.maximum(len(values) - missing.sum(axis=0), 1)
    values -= centre
    values[missing] = 0
    return values, centre


@dataclass(frozen=True)
class DistanceModel:
    """The distance to a class is `start + sum(weights * (x - centres)² + shifts)` over features.

    That is minus twice the log posterior, but for a constant. LDA must first make the features
    uncorrelated, for which `floor` is to be added to their variances.
    """

    start: Array
    centres: Array
    weights: Array
    shifts: Array
    floor: Array

    @classmethod
    def fit(cls, learner: "DistanceClassifier", values: Array, classes: Array, count: int) -> Self:
        """`classes` are codes below `count`. One that does not occur is never predicted."""
        kind, equal_priors = learner.kind, learner.equal_priors or learner.kind == "centroid"
        members = (classes == np.arange(count)[:, None]).astype(np.float64)
        sizes = members.sum(axis=1)
        shares, members = sizes / len(classes), members / np.maximum(sizes, 1)[:, None]
        origin = values[0]  # From here, a constant feature is exactly zero.
        moved = values - origin
        centres = members @ moved
        moved -= centres[classes]
        variances = members @ np.square(moved, out=moved)
        pooled = shares @ variances
        floor = _VARIANCE_FLOOR * (pooled + shares @ (centres - shares @ centres) ** 2)
        floor[floor == 0] = np.inf  # A constant feature gets no weight.
        with np.errstate(divide="ignore"):
            start = -2 * np.log(sizes > 0 if equal_priors else shares, dtype=np.float64)
        # With each class's own variance, a rare level would outweigh all other features.
        marks = list(learner.indicators)
        variances[:, marks] = values[:, marks].var(axis=0)
        weights, shifts = np.ones_like(centres), np.zeros_like(centres)
        if kind == "centroid":
            weights *= np.isfinite(floor)
        else:
            weights /= (pooled if kind == "lda" else variances) + floor
        if kind == "naive_bayes":
            shifts -= np.log(np.where(weights > 0, weights, 1))
        return cls(start, centres + origin, weights, shifts, floor)

    def distances(self, values: Array, features: Features = slice(None)) -> Array:
        """Samples × classes, where `values` holds the given features, taken as uncorrelated."""
        centres, weights = self.centres[:, features], self.weights[:, features]
        sums = [(values - centre) ** 2 @ w for centre, w in zip(centres, weights, strict=True)]
        return np.asarray(np.column_stack(sums) + self.shifts[:, features].sum(axis=1) + self.start)

    def within(
        self, values: Array, classes: Array, features: Features = slice(None)
    ) -> tuple[Array, Array]:
        """Residuals from the class centres, and the covariance within classes.

        `values` holds the given features, none of them constant.
        """
        residuals = values - self.centres[:, features][classes]
        return residuals, residuals.T @ residuals / len(values) + np.diag(self.floor[features])


class DistanceClassifier(ClassifierMixin, BaseEstimator):
    """A built-in learner in scikit-learn's form, for use on a few features."""

    def __init__(
        self, kind: str = "centroid", equal_priors: bool = False, indicators: tuple[int, ...] = ()
    ) -> None:
        """`indicators` are the columns that mark a level or a gap."""
        self.kind, self.equal_priors, self.indicators = kind, equal_priors, indicators

    def fit(self, X: Block, y: Array) -> Self:
        values, self.centre_ = centred(X)
        self.classes_, classes = np.unique(y, return_inverse=True)
        self.model_ = model = DistanceModel.fit(self, values, classes, len(self.classes_))
        if self.kind == "lda":
            self.used_ = used = np.flatnonzero(np.isfinite(model.floor))
            covariance = model.within(values[:, used], classes, used)[1]
            self.directions_ = np.linalg.solve(covariance, model.centres[:, used].T)
        return self

    def predict(self, X: Block) -> Array:
        return np.asarray(self.classes_[self._distances(X).argmin(axis=1)])

    def predict_proba(self, X: Block) -> Array:
        return np.asarray(softmax(self._distances(X) / -2, axis=1))

    def decision_function(self, X: Block) -> Array:
        scores = self._distances(X) / -2
        return np.asarray(scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores)

    def _distances(self, X: Block) -> Array:
        values, model = centred(X, self.centre_)[0], self.model_
        if self.kind != "lda":
            return model.distances(values)
        lengths = (model.centres[:, self.used_].T * self.directions_).sum(axis=0)
        return np.asarray(model.start + lengths - 2 * values[:, self.used_] @ self.directions_)


def with_equal_priors(model: BaseEstimator) -> BaseEstimator:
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

    def __init__(self, model: BaseEstimator) -> None:
        self.model = model

    def fit(self, X: Block, y: Array) -> Self:
        self.model_ = clone(self.model).fit(X, y)
        self.classes_ = self.model_.classes_
        self.priors_ = np.maximum(self.model_.predict_proba(X).mean(axis=0), 1 / (2 * len(y)))
        return self

    def predict(self, X: Block) -> Array:
        odds = self.model_.predict_proba(X) / self.priors_
        return np.asarray(self.classes_[odds.argmax(axis=1)])
