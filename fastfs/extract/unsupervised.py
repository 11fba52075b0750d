"""Principal and independent components."""

import warnings
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from fastfs._utils.types import Array, PerSample
from fastfs.data.dataset import Dataset
from fastfs.errors import InputError, counted, real_number, warn, whole_number
from fastfs.extract.projection import Projection, shape_limit
from fastfs.extract.scatter import Scatter
from fastfs.learners.estimators import Seed, resolve_seed

#: A variance this far below the largest is rounding error.
_NEGLIGIBLE = 1e-13


class _Invertible(Projection):
    _mixing: Array

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Turn components back into features.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            The components.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The samples that have these components.
        """
        check_is_fitted(self)
        scores = np.asarray(X, np.float64)
        if scores.shape[1:] != (self.n_components_,):
            raise InputError(f"Expected {self.n_components_} components a row, not {scores.shape}.")
        return np.asarray(scores @ self._mixing.T + self.mean_)


@dataclass(eq=False, repr=False)
class PCA(_Invertible):
    """Principal components: the orthonormal directions of greatest variance.

    Parameters
    ----------
    n_components : int or float, optional
        A count, or a share of the variance between 0 and 1. By default all.
    tol : float
        The relative residual at which the iteration for large data stops.
    max_iter : int
        The most steps of that iteration.
    threads, memory, progress
        As in `fastfs.rank`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights of each component. The largest is positive.
    mean_ : ndarray
        Each feature's mean.
    explained_variance_ : ndarray
        Each component's variance, with divisor n - 1.
    explained_variance_ratio_ : ndarray
        Its share of the total.
    singular_values_ : ndarray
        Those of the centred data.

    References
    ----------
    - Hotelling (1933). Analysis of a complex of statistical variables into principal components. J
      Educ Psychol 24, 417-441.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(90, 500))
    >>> fastfs.extract.PCA(5).fit_transform(X).shape
    (90, 5)
    """

    n_components: int | float | None = None
    _: KW_ONLY
    tol: float = 1e-7
    max_iter: int = 500

    def _fit(self, dataset: Dataset, y: "PerSample | None") -> None:
        count, share = min(dataset.shape), None
        if isinstance(self.n_components, float):
            share = real_number("n_components, as a share,", self.n_components, 0, 1)
        else:
            count = self._resolve_n_components(count, shape_limit(dataset))
        whole = self._describe(dataset)
        scatter = self._scatter(self._centred(dataset, whole), count)
        squares, directions = scatter.principal()
        ratios = np.maximum(squares, 0) / whole.squares.sum()
        if share:
            count = min(count, int(np.searchsorted(ratios.cumsum(), share, side="right")) + 1)
            directions = directions[:, :count].copy()
        self.explained_variance_ratio_ = ratios[:count]
        self.singular_values_ = np.sqrt(np.maximum(squares[:count], 0))
        self.explained_variance_ = self.singular_values_**2 / (dataset.shape[0] - 1)
        self.n_iter_ = scatter.steps
        self._store_components(directions.T)
        self._mixing = self.components_.T


@dataclass(eq=False, repr=False)
class ICA(_Invertible):
    """Independent components: FastICA on the leading principal components.

    The components have unit variance, and come in order of the variance that they account for.

    Parameters
    ----------
    n_components : int, optional
        By default the rank of the data.
    random_state : int or RandomState, optional
        Seeds the random draws. None is the same as 0.
    tol : float
        FastICA's tolerance.
    max_iter : int
        FastICA's most steps.
    threads, memory, progress
        As in `fastfs.rank`.

    Attributes
    ----------
    components_, mean_ : ndarray
        As in `PCA`.
    mixing_ : ndarray of shape (n_features, n_components)
        What turns components back into features.

    References
    ----------
    - Hyvärinen (1999). Fast and robust fixed-point algorithms for independent component analysis.
      IEEE Trans Neural Netw 10, 626-634.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).laplace(size=(500, 2)) @ [[1, 2, 0], [0, 1, 3]]
    >>> fastfs.extract.ICA(2).fit_transform(X).shape
    (500, 2)
    """

    n_components: int | None = None
    _: KW_ONLY
    random_state: Seed = None
    tol: float = 1e-8
    max_iter: int = 500

    def _fit(self, dataset: Dataset, y: "PerSample | None") -> None:
        unmixing = FastICA(
            whiten=False,
            max_iter=whole_number("max_iter", self.max_iter, 1),
            tol=real_number("tol", self.tol, 0, 1),
            random_state=resolve_seed(self.random_state) % 2**32,
        )
        directions, sds, scores = self._whitened(dataset)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            rotation = unmixing.fit(scores).components_
        self.n_iter_ = unmixing.n_iter_
        if self.n_iter_ >= self.max_iter:
            warn(
                f"ICA had not converged after max_iter={self.max_iter} iterations. Gaussian "
                "components cannot be told apart: lower n_components, or raise max_iter."
            )
        rotation = rotation[np.argsort(-np.square(rotation * sds).sum(1), kind="stable")]
        signs = self._store_components((rotation / sds) @ directions.T)
        self.mixing_ = self._mixing = directions @ (rotation * sds).T * signs

    def _whitened(self, dataset: Dataset) -> tuple[Array, Array, Array]:
        """The principal directions, their standard deviations, and the scores in those units."""
        whole = self._describe(dataset)
        count = self._resolve_n_components(
            min(dataset.shape[0] - 1, dataset.shape[1]), shape_limit(dataset)
        )
        data = self._centred(dataset, whole)
        squares, directions = Scatter(data, count, PCA.tol, PCA.max_iter).principal()
        rank = int((squares > _NEGLIGIBLE * squares[0]).sum())
        count = self._resolve_n_components(
            rank, f"the data varies in only {counted(rank, 'direction')}"
        )
        directions, sds = directions[:, :count], np.sqrt(squares[:count] / dataset.shape[0])
        return directions, sds, data.times(directions) / sds
