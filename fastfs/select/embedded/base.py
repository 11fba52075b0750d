"""What the selectors that are classifiers too have in common."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.errors import InputError
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Selector


class Embedded(ClassifierMixin, Selector):
    """A classifier in which features vote for classes."""

    feature_importances_: Array

    def decision_function(self, X: Any) -> Array:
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
        votes = self._votes(self._open_for_transform(X))
        return np.asarray(votes[:, 1] - votes[:, 0] if votes.shape[1] == 2 else votes)

    def predict(self, X: Any) -> Array:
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
        winners = self._votes(self._open_for_transform(X)).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def details(self) -> dict[str, Any]:
        return {"importance": self.feature_importances_[self.order_]}

    def _votes(self, dataset: Dataset) -> Array:
        raise NotImplementedError

    def _training_set(self, dataset: Dataset, y: Any, **options: Any) -> TrainingSet:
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
