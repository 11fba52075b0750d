"""What the searches for the subset on which a learner does best have in common."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, assert_all_finite, get_tags

from fastfs._utils.types import Array, Data, PerSample
from fastfs.data.dataset import Dataset
from fastfs.engine.loading import load_values
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, whole_number
from fastfs.learners.estimators import as_input_error
from fastfs.learners.folds import Scoring, Splitting, make_folds, pooled_folds
from fastfs.learners.models import as_estimator
from fastfs.learners.scoring import allowing_for_rare_classes, scorer_for, training_set_for
from fastfs.learners.subset_scorers import (
    IncrementalScorer,
    RefittingScorer,
    SubsetScorer,
    is_incremental,
)
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Comparing, Selector
from fastfs.select.filters.filter import Filter
from fastfs.select.ties import best


class Wrapper(Comparing):
    estimator: str | BaseEstimator
    cv: Splitting
    scoring: Scoring
    prefilter: int | BaseEstimator | None
    score_: float

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        return tags

    def fit(self, X: Data, y: "PerSample | None" = None, groups: "PerSample | None" = None) -> Self:
        """Search for the subset. The features that take part are loaded.

        Here and in `transform`, an array may hold NaN only if the estimator takes that.

        Parameters
        ----------
        X, y
            As `data` and `y` in `fastfs.rank`, but `y` is paired with a DataFrame by position.
        groups : array or str, optional
            Samples that share a group, such as a patient, share their fold.

        Returns
        -------
        self
        """
        self._fit(X, y, groups=groups).notes_.extend(self._scoring_notes)
        return self

    def _training_set(self, dataset: Dataset, y: "PerSample | None", **options: Any) -> TrainingSet:
        options |= {name: getattr(self, name) for name in ("positive", "reference", "target")}
        return training_set_for(as_estimator(self.estimator), dataset, y, **options)

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        estimator, built_in = as_estimator(self.estimator), isinstance(self.estimator, str)
        estimator, scoring, self._scoring_notes = allowing_for_rare_classes(
            estimator, self.scoring, data, built_in=built_in
        )
        k, scorer = self._resolve_k(), scorer_for(estimator, scoring, data)
        if self.n_features_in_ == 1:  # There is no choice to make, so no folds are needed.
            self._keep_the_only_feature()
            return np.zeros(1, np.intp)
        folds = pooled_folds(data, make_folds(data, self.cv, None), scoring)
        pool = self._pool(data, k)
        k, incremental = min(k, len(pool)), is_incremental(estimator, scoring)
        self._check_search(len(pool), k, incremental)
        part = data.dataset.take_features(pool) if len(pool) < self.n_features_in_ else data.dataset
        values = load_values(part, resources, "load the data for a wrapper (prefilter takes less)")
        subsets: SubsetScorer
        if incremental:
            subsets = IncrementalScorer(estimator, scoring, values, data.y, folds, resources)
        else:
            threads = self.threads or 1  # Only on request: some estimators share one generator.
            subsets = RefittingScorer(estimator, scorer, values, data.labels, folds, threads)
        return np.asarray(pool[self._search(subsets, pool, k)])

    def _open_for_transform(self, X: Data) -> Dataset:
        if isinstance(X, np.ndarray) and not self.__sklearn_tags__().input_tags.allow_nan:
            with as_input_error():
                assert_all_finite(X, estimator_name=type(self.estimator).__name__, input_name="X")
        return super()._open_for_transform(X)

    def details(self) -> Mapping[str, ArrayLike]:
        return {"subset_score": self.score_}

    def _keep_the_only_feature(self) -> None:
        self.score_ = np.nan

    def _pool(self, data: TrainingSet, k: int) -> Array:
        """The features that take part."""
        if self.prefilter is None:
            return np.arange(self.n_features_in_)
        if not hasattr(self.prefilter, "get_support") or isinstance(self.prefilter, type):
            size = min(max(whole_number("prefilter", self.prefilter, 1), k), self.n_features_in_)
            chooser = Filter(k=size, target=data.kind, **self._run_options())
        else:
            chooser = clone(self.prefilter)
        source = data.dataset if isinstance(chooser, Selector) else data.dataset.read()
        pool: Array = chooser.fit(source, data.labels).get_support(indices=True)
        if not len(pool):
            raise InputError("The prefilter kept no features. Loosen it.")
        return pool

    def _check_search(self, features: int, k: int, incremental: bool) -> None:
        raise NotImplementedError

    def _search(self, subsets: SubsetScorer, pool: Array, k: int) -> list[int]:
        """The best subset, as places in `pool`."""
        raise NotImplementedError


def best_defined(scores: Array) -> int:
    if not np.isfinite(scores).any():
        raise InputError("The score is undefined on these folds. Use fewer, or another scoring.")
    return best(np.where(np.isnan(scores), -np.inf, scores))
