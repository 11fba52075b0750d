"""Nearest neighbours, as a yardstick for features that matter only together."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import to_dense

#: Neighbours are sought among so many training samples, or the time would be quadratic.
_MOST_SAMPLES = 2000
_AT_ONCE = 256


class Neighbours(BaseEstimator):
    """The mean target of the √n / 2 nearest samples, and of all that are as near as the last.

    scikit-learn's breaks ties by position, and among indicators most distances tie.
    """

    def __init__(self, classes: int) -> None:
        """`classes` is their number, or 0 for a continuous target."""
        self.classes = classes

    def fit(self, X: Block, y: Array) -> Self:
        rows = np.random.default_rng(0).permutation(len(y))[:_MOST_SAMPLES]
        self.values_, self.classes_ = to_dense(X[rows]), np.arange(self.classes)
        self.targets_ = (y[rows, None] == self.classes_ if self.classes else y[rows, None]) * 1.0
        return self

    def predict_proba(self, X: Block) -> Array:
        lengths = np.square(self.values_).sum(axis=1)
        last, means = int(np.sqrt(len(lengths)) / 2), []
        for start in range(0, X.shape[0], _AT_ONCE):
            distances = lengths - 2 * (X[start : start + _AT_ONCE] @ self.values_.T)
            near = distances <= np.partition(distances, last, axis=1)[:, [last]] + 1e-9
            means.append(near @ self.targets_ / near.sum(axis=1, keepdims=True))
        return np.vstack(means)

    def predict(self, X: Block) -> Array:
        means = self.predict_proba(X)
        return np.asarray(means.argmax(axis=1) if self.classes else means[:, 0])
