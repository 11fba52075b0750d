"""The models that may be given by name."""

from collections.abc import Callable
from functools import partial
from typing import Self

from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from fastfs._utils.types import Array, Block
from fastfs.errors import InputError, listing, unknown
from fastfs.learners.classifiers import DistanceClassifier
from fastfs.learners.survival import RidgeCox


class _Standardiser(StandardScaler):
    """Centres all but sparse data. Solvers crawl where the mean dwarfs the spread."""

    def fit(self, X: Block, y: Array | None = None) -> Self:
        self.with_mean = not issparse(X)
        super().fit(X, y)
        return self


def _standardised(kind: type[BaseEstimator], **options: object) -> Callable[[], BaseEstimator]:
    return lambda: make_pipeline(_Standardiser(), kind(**options))


MODELS: dict[str, Callable[[], BaseEstimator]] = {
    "centroid": partial(DistanceClassifier, "centroid"),
    "lda": partial(DistanceClassifier, "lda"),
    "naive_bayes": partial(DistanceClassifier, "naive_bayes"),
    "knn": _standardised(KNeighborsClassifier),
    "svm": _standardised(LinearSVC, dual=False, max_iter=10_000),
    "logistic": _standardised(LogisticRegression, max_iter=10_000),
    "ridge": _standardised(Ridge),
    "cox": _standardised(RidgeCox),
}


def as_estimator(estimator: str | BaseEstimator) -> BaseEstimator:
    """A scikit-learn estimator as it is, or the built-in one of that name."""
    if isinstance(estimator, str):
        if estimator not in MODELS:
            raise unknown("estimator", estimator, MODELS)
        return MODELS[estimator]()
    if not hasattr(estimator, "predict") or isinstance(estimator, type):
        raise InputError(
            f"estimator must be a classifier or regressor, such as SVC(), or one of "
            f"{listing(MODELS)}, not {estimator!r}."
        )
    return estimator
