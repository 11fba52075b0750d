"""What the selectors that are classifiers too have in common."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from fastfs._utils.types import Array, Columns, Data, PerSample
from fastfs.data.dataset import Dataset
from fastfs.depth.log_counts import LogCounts
from fastfs.depth.scoring import log_normalized, normalized_as_bulk
from fastfs.errors import InputError
from fastfs.io.anndata_conventions import counts_if_whole
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Supervised


class Embedded(ClassifierMixin, Supervised):
    """A classifier in which features vote for classes."""

    feature_importances_: Array
    #: Whether `fit` normalised counts as bulk samples or as cells; None if it normalised nothing.
    _bulk: bool | None = None

    def decision_function(self, X: Data) -> Array:
        """Count the votes for each class.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Samples × features.

        Returns
        -------
        ndarray
            A column for each class; with two, the second's lead over the first.
        """
        votes = self._votes(self._open_for_votes(X))
        return np.asarray(votes[:, 1] - votes[:, 0] if votes.shape[1] == 2 else votes)

    def predict(self, X: Data) -> Array:
        """Classify samples.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Samples × features.

        Returns
        -------
        ndarray
            The class with the most votes, for each sample.
        """
        winners = self._votes(self._open_for_votes(X)).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def details(self) -> Columns:
        return {"importance": self.feature_importances_[self.order_]}

    def _values_to_fit(self, X: Data, dataset: Dataset) -> Dataset:
        scored = super()._values_to_fit(X, dataset)
        self._bulk = normalized_as_bulk(scored) if isinstance(scored.matrix, LogCounts) else None
        return scored

    def _open_for_votes(self, X: Data) -> Dataset:
        """New counts on the scale of the thresholds, however few samples there are."""
        dataset = self._open_for_transform(X)
        if self._bulk is None:
            return dataset
        dataset = dataset.unscaled(same_features=True)
        if isinstance(dataset.matrix, LogCounts) or not counts_if_whole(dataset.matrix):
            return dataset
        return log_normalized(dataset, self._resources(), self._bulk)

    def _votes(self, dataset: Dataset) -> Array:
        raise NotImplementedError

    def _training_set(self, dataset: Dataset, y: "PerSample | None", **options: Any) -> TrainingSet:
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        data = super()._training_set(dataset, y, **options)
        self.classes_ = np.array(data.classes)
        if data.continuous or np.inf in data.classes:
            raise InputError(
                f"Unknown label type: {type(self).__name__} needs classes, but y is continuous. "
                'If its values are classes, say target="classes".'
            )
        return data
