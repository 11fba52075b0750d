"""What makes a selection method a scikit-learn selector."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from fastfs.data.categorical_features import categorical_mask, decoded
from fastfs.errors import warn
from fastfs.estimators import Estimator, is_lazy
from fastfs.select.method import Method
from fastfs.types import Array


class Selector(SelectorMixin, Estimator, Method):
    """A `Method` that takes any input, and applies its result."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def transform(self, X: Any) -> Any:
        """Keep the chosen features, in the data's own order.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Samples with the same features as in `fit`.

        Returns
        -------
        array, sparse matrix, DataFrame or Dataset
            Sparse data stays sparse, a table with categories keeps its dtypes, and a path or a
            `Dataset` gives a lazy view.
        """
        dataset, kept = self._open_for_transform(X), np.sort(self.order_)
        mixed = categorical_mask(dataset) is not None
        if is_lazy(X):
            view = dataset.take_features(kept)
            return decoded(view) if mixed and self._wants_table() else self._lazy_result(view)
        if not len(kept):
            warn("No features were selected: the data is too noisy, or the rule too strict.")
        if isinstance(X, pd.DataFrame) and (mixed or self._wants_table()):
            features = X.columns.isin(dataset.given_feature_names)
            return X.iloc[:, np.flatnonzero(features)[kept]]
        if mixed:
            return X.select(list(dataset.feature_names[kept]))  # Polars or Arrow.
        if hasattr(X, "tocsr"):
            return (X if X.format == "csc" else X.tocsr())[:, kept]
        return dataset.read(kept)

    def first_picks(self, k: int) -> Array | None:
        """Tell what a fit with a smaller `k` would keep, without fitting again.

        Parameters
        ----------
        k : int
            At most the `k` that was fitted.

        Returns
        -------
        ndarray or None
            The positions of the features; None if only such a fit can tell.
        """
        return self.order_[:k]

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "order_")
        mask = np.zeros(self.n_features_in_, bool)
        mask[self.order_] = True
        return mask
