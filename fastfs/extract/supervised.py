"""Projections that separate classes."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from sklearn.utils import Tags

from fastfs._utils.types import Array, PerSample
from fastfs.data.categories import Categories
from fastfs.data.dataset import Dataset
from fastfs.data.labels import label_values
from fastfs.errors import InputError, counted, real_number, warn
from fastfs.extract.projection import Projection, shape_limit
from fastfs.extract.scatter import orthonormal
from fastfs.summaries.feature_moments import FeatureMoments


class _Supervised(Projection):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _fit(self, dataset: Dataset, y: "PerSample | None") -> None:
        dataset, codes = self._labelled(dataset, dataset.label if y is None else y)
        classes = self._describe(dataset, codes)
        self.means_ = classes.mean
        self._store_components(self._directions(dataset, codes, classes).T)

    def _directions(self, dataset: Dataset, codes: Array, classes: FeatureMoments) -> Array:
        """The components, as columns."""
        raise NotImplementedError

    def _labelled(self, dataset: Dataset, y: "PerSample | None") -> tuple[Dataset, Array]:
        found = Categories.of(label_values(y, dataset), "y")
        name, count, labelled = type(self).__name__, len(found.levels), found.codes >= 0
        if count < 2:
            raise InputError(f"{name} needs at least 2 classes, but y has {count} class.")
        if count > 2 and any(isinstance(level, float) for level in found.levels):
            raise InputError(f"{name} needs classes, but y is continuous. Cut it into groups.")
        self.classes_ = np.array(found.levels)
        if labelled.all():
            return dataset, found.codes
        warn(f"Left out {counted(int((~labelled).sum()), 'sample')} without a label.")
        return dataset.take_samples(labelled), found.codes[labelled]

    def _between(self, classes: FeatureMoments) -> Array:
        """M, classes × features, for which M'M is the between-class covariance."""
        return np.asarray(
            np.sqrt(classes.count / classes.count.sum(0)) * (self.means_ - self.mean_)
        )

    def _class_limit(self, dataset: Dataset) -> str:
        return f"{shape_limit(dataset)}, in {len(self.classes_):,} classes"


@dataclass(eq=False, repr=False)
class LDA(_Supervised):
    """Fisher's discriminants: the most between-class scatter relative to within-class scatter.

    Each is scaled to unit within-class variance.

    Parameters
    ----------
    n_components : int, optional
        At most, and by default, one fewer than the classes.
    shrinkage : float or "auto"
        The within-class covariance is taken as (1 - shrinkage) Sw + shrinkage diag(Sw). "auto" is 0
        where the samples suffice for Sw to be inverted, and otherwise the oracle-approximating
        estimate (OAS).
    tol, max_iter
        As in `PCA`.
    threads, memory, progress
        As in `fastfs.rank`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights of each component. The largest is positive.
    mean_ : ndarray
        Each feature's mean.
    classes_ : ndarray
        The classes.
    means_ : ndarray of shape (n_classes, n_features)
        The class centroids.
    shrinkage_ : float
        The shrinkage that was used.
    explained_variance_ratio_ : ndarray
        Each component's share of the between-class variance.

    References
    ----------
    - Fisher (1936). The use of multiple measurements in taxonomic problems. Ann Eugen 7, 179-188.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X, y = np.random.default_rng(0).normal(size=(90, 500)), np.arange(90) % 3
    >>> fastfs.extract.LDA().fit_transform(X, y).shape
    (90, 2)
    """

    n_components: int | None = None
    _: KW_ONLY
    shrinkage: float | Literal["auto"] = "auto"
    tol: float = 1e-7
    max_iter: int = 500

    def _directions(self, dataset: Dataset, codes: Array, classes: FeatureMoments) -> Array:
        count = self._resolve_n_components(
            min(len(self.classes_) - 1, dataset.shape[1]), self._class_limit(dataset)
        )
        within, total = classes.squares.sum(0), classes.merged().squares[0]
        # In these units Sw is a correlation matrix. Constant features get no weight.
        squares = np.where(within > 0, within, total)
        weights = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
        varying, df = int(np.count_nonzero(within)), len(codes) - len(self.classes_)
        singular = varying > df or varying < int(np.count_nonzero(total))
        shrinkage = self._given_shrinkage(singular=singular)

        between = self._between(classes) * weights
        data = self._centred(dataset, classes, codes=codes, weights=weights)
        scatter = self._scatter(data, len(between))
        if shrinkage is None:
            shrinkage = _oas(scatter.squared_norm(), varying, df)
        solved = between.T
        if shrinkage < 1:  # A tiny ridge keeps collinear features solvable.
            ridge = max(shrinkage / (1 - shrinkage), 1e-14 * dataset.shape[1])
            solved = scatter.solve(between.T, ridge) / (1 - shrinkage)
        ratios, mixes = (part[..., ::-1] for part in np.linalg.eigh(between @ solved))
        rank = int((ratios > 1e-12 * ratios[0]).sum())
        if not rank:
            raise InputError("The classes all have the same mean, so no direction separates them.")
        count = self._resolve_n_components(
            min(count, rank), f"the class means span {counted(rank, 'direction')}"
        )
        self.shrinkage_, self.n_iter_ = shrinkage, scatter.steps
        self.explained_variance_ratio_ = ratios[:count] / ratios[:rank].sum()
        scaled = mixes[:, :count] * np.sqrt(len(codes) / ratios[:count])
        return np.asarray(solved @ scaled * weights[:, None])

    def _given_shrinkage(self, *, singular: bool) -> float | None:
        """None if it has to be estimated."""
        if self.shrinkage == "auto":
            return None if singular else 0.0
        shrinkage = real_number("shrinkage, unless it is 'auto',", self.shrinkage)
        if not 0 <= shrinkage <= 1:
            raise InputError(f"shrinkage must be 'auto' or from 0 to 1, not {shrinkage:g}.")
        if singular and shrinkage < 1e-6:
            raise InputError(
                "The within-class covariance cannot be inverted: features outnumber the samples, "
                "or one is constant within the classes. Set shrinkage to 'auto', or at least 1e-6."
            )
        return shrinkage


def _oas(squared_norm: float, features: int, df: int) -> float:
    """Chen and others' shrinkage for a correlation matrix, kept within 0.001 to 1."""
    excess = squared_norm - features
    if excess <= 0:
        return 1.0
    return float(np.clip((squared_norm + features**2) / ((df + 1) * excess), 1e-3, 1))


@dataclass(eq=False, repr=False)
class MMC(_Supervised):
    """The maximum margin criterion: orthonormal directions with the largest trace of Sb - Sw.

    Nothing is inverted, so it suits data with more features than samples; the directions then lie
    in the span of the samples.

    Parameters
    ----------
    n_components : int, optional
        By default one fewer than the classes, past which no margin is positive.
    tol, max_iter
        As in `PCA`.
    threads, memory, progress
        As in `fastfs.rank`.

    Attributes
    ----------
    components_, mean_, classes_, means_ : ndarray
        As in `LDA`.
    margins_ : ndarray
        The eigenvalues of Sb - Sw.

    References
    ----------
    - Li, Jiang and Zhang (2006). Efficient and robust feature extraction by maximum margin
      criterion. IEEE Trans Neural Netw 17, 157-165.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X, y = np.random.default_rng(0).normal(size=(90, 500)), np.arange(90) % 3
    >>> fastfs.extract.MMC().fit_transform(X, y).shape
    (90, 2)
    """

    n_components: int | None = None
    _: KW_ONLY
    tol: float = 1e-7
    max_iter: int = 500

    def _directions(self, dataset: Dataset, codes: Array, classes: FeatureMoments) -> Array:
        # A constant feature has margin 0, which would beat every real but negative one.
        whole = classes.merged()
        varying = whole.squares[0] > 0
        if not varying.all():
            dataset, whole = dataset.take_features(varying), whole.of_features(varying)
        most = min(len(codes) - 1, dataset.shape[1])
        count = self._resolve_n_components(
            most, f"{shape_limit(dataset)} that vary", len(self.classes_) - 1
        )
        indicators = (codes[:, None] == np.arange(len(self.classes_))) / np.sqrt(np.bincount(codes))
        scatter = self._scatter(self._centred(dataset, whole), count)
        margins, found = scatter.widest_margin(indicators)
        self._resolve_n_components(
            len(margins), f"the data varies in only {counted(len(margins), 'direction')}"
        )
        self.margins_, self.n_iter_ = margins / len(codes), scatter.steps
        directions = np.zeros((len(varying), len(margins)))
        directions[varying] = found
        return directions


@dataclass(eq=False, repr=False)
class OrthogonalCentroid(_Supervised):
    """An orthonormal basis of the class centroids, from a single reading of the data.

    Parameters
    ----------
    n_components : int, optional
        By default as many as the classes. All but the last span the differences between the
        centroids, in order of between-class variance, and the last completes the basis.
    threads, memory, progress
        As in `fastfs.rank`.

    Attributes
    ----------
    components_, mean_, classes_, means_ : ndarray
        As in `LDA`.

    References
    ----------
    - Park, Jeon and Rosen (2003). Lower dimensional representation of text data based on centroids
      and least squares. BIT 43, 427-448.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X, y = np.random.default_rng(0).normal(size=(90, 500)), np.arange(90) % 3
    >>> fastfs.extract.OrthogonalCentroid().fit_transform(X, y).shape
    (90, 3)
    """

    n_components: int | None = None

    def _directions(self, dataset: Dataset, codes: Array, classes: FeatureMoments) -> Array:
        count = self._resolve_n_components(
            min(len(self.classes_), dataset.shape[1]), self._class_limit(dataset)
        )
        differences = np.linalg.svd(self._between(classes).T, full_matrices=False)[0]
        spanning = np.column_stack([differences[:, : len(self.classes_) - 1], self.mean_])
        return orthonormal(spanning)[:, :count]
