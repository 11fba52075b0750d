"""What the four transformers share."""

from typing import Any, Self

from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from fastfs._utils.types import Data, PerSample
from fastfs.data.dataset import Dataset
from fastfs.engine.loading import load_in_blocks
from fastfs.learners.estimators import Estimator, is_lazy


class Preparer(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Gives each feature new values. Data in memory comes back in memory, the rest as a view."""

    def fit(self, X: Data, y: "PerSample | None" = None) -> Self:
        """Learn what the transformation needs of each feature.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Samples × features.
        y : optional
            Labels are never read. If `y` names a column of `X`, that column is not a feature.

        Returns
        -------
        self
        """
        with self._open_for_fit(X, y) as dataset:
            self._fit(dataset)
        return self

    def transform(self, X: Data) -> Any:
        """Give the features their new values.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Samples × the features seen in `fit`.

        Returns
        -------
        array, sparse matrix or Dataset
            In memory for an array, a sparse matrix or a DataFrame; otherwise a lazy view.
        """
        view = self._view(self._open_for_transform(X))
        return self._lazy_result(view) if is_lazy(X) else load_in_blocks(view, self._resources())

    def _fit(self, dataset: Dataset) -> None:
        raise NotImplementedError

    def _view(self, dataset: Dataset) -> Dataset:
        """The transformed data, which a later `fit` must not change."""
        raise NotImplementedError
