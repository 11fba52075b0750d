"""What the extractors share: checking the data, and projecting it."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from fastfs._utils.types import Array, Data, PerSample
from fastfs.data.dataset import Dataset
from fastfs.engine.blas import blas_threads
from fastfs.engine.centred import Centred
from fastfs.errors import InputError, counted, real_number, whole_number
from fastfs.extract.scatter import Scatter
from fastfs.learners.estimators import Estimator
from fastfs.summaries.feature_moments import FeatureMoments, feature_moments

#: With fewer cells at a time, BLAS's threads wait for each other longer than they work.
_SMALL = 1 << 20


class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Maps X to (X - mean_) @ components_.T. The result is an array, whatever X is."""

    n_components: float | None
    tol: float
    max_iter: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def fit(self, X: Data, y: "PerSample | None" = None) -> Self:
        """Find the components.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Samples × features.
        y : array-like or str, optional
            One class per sample, by position, or the name of an annotation. Unlabelled samples are
            left out. `PCA` and `ICA` ignore it.

        Returns
        -------
        self
        """
        with self._open_for_fit(X, y) as dataset:
            resources, (samples, features) = self._resources(), dataset.shape
            is_small = min(samples * features, resources.memory // 8) < _SMALL
            with blas_threads(1 if is_small else resources.threads):
                self._fit(dataset, y)
        return self

    def transform(self, X: Data) -> Array:
        """Project samples onto the components.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Samples × features.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            ``(X - mean_) @ components_.T``.
        """
        dataset = self._open_for_transform(X)
        centred = Centred(dataset, self._resources(), self.mean_[None], filled=np.array(False))
        with np.errstate(invalid="ignore"):
            projected = centred.times(self.components_.T)
        for sample in np.flatnonzero(~np.isfinite(projected).all(1))[:1]:
            raise self._incomplete(f"sample {dataset.sample_names[sample]!r} has")
        return projected

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _fit(self, dataset: Dataset, y: "PerSample | None") -> None:
        raise NotImplementedError

    def _describe(self, dataset: Dataset, codes: Array | None = None) -> FeatureMoments:
        """The moments of data that can be projected. Sets `mean_`."""
        if dataset.shape[0] < 2:
            raise InputError(f"{type(self).__name__} needs at least 2 samples, but got 1 sample.")
        groups = feature_moments(dataset, self._resources(), codes)
        whole = groups.merged()
        unusable = (whole.count[0] < dataset.shape[0]) | ~np.isfinite(whole.squares[0])
        if unusable.any():
            first = dataset.feature_names[unusable.argmax()]
            raise self._incomplete(f"{counted(unusable.sum(), 'feature')}, from {first!r} on, have")
        if not whole.squares.any():
            raise InputError(f"Every feature of {dataset.origin} is constant: nothing to extract.")
        self.mean_: Array = whole.mean[0]
        return groups

    def _incomplete(self, subject: str) -> InputError:
        return InputError(
            f"{type(self).__name__} needs complete data, but {subject} NaN or infinite values. "
            "Fill them with fastfs.prepare.Impute (--impute), or use drop_incomplete."
        )

    def _centred(self, dataset: Dataset, groups: FeatureMoments, **options: Any) -> Centred:
        # Centring the products loses few digits unless the mean dwarfs the spread.
        dwarfs = groups.count * groups.mean**2 > 1000 * groups.squares
        filled = (groups.stored == groups.count) & dwarfs
        return Centred(dataset, self._resources(), groups.mean, filled=filled, **options)

    def _scatter(self, data: Centred, count: int) -> Scatter:
        tol = real_number("tol", self.tol, 0, 1)
        return Scatter(data, count, tol, whole_number("max_iter", self.max_iter, 1))

    def _resolve_n_components(self, most: int, reason: str, default: int | None = None) -> int:
        """`n_components`, which may not exceed `most`."""
        if self.n_components is None:
            return min(most, default or most)
        if whole_number("n_components", self.n_components, 1) > most:
            raise InputError(
                f"n_components is {self.n_components:,}, but {type(self).__name__} can find at "
                f"most {most:,} here: {reason}. Lower it."
            )
        return int(self.n_components)

    def _store_components(self, components: Array) -> Array:
        """Store the rows with their largest weight positive, and return the signs that do it."""
        signs = np.array([-1 if -row.min() > row.max() else 1 for row in components])
        components *= signs[:, None]
        self.components_, self.n_components_ = components, len(components)
        return signs


def shape_limit(dataset: Dataset) -> str:
    samples, features = dataset.shape
    return f"the data has {counted(samples, 'sample')} and {counted(features, 'feature')}"
