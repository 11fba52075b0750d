"""What the searches for the subset on which a learner does best have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import Tags, get_tags

from fastfs._utils.types import Array, Data, Label, PerSample, TargetKind
from fastfs.data.dataset import Dataset
from fastfs.depth.scoring import Normalize
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, whole_number
from fastfs.learners.encoding import Encoding
from fastfs.learners.folds import Scoring, make_folds, most_folds, pooled_folds
from fastfs.learners.model_input import ModelColumns
from fastfs.learners.models import as_estimator
from fastfs.learners.scoring import allowing_for_rare_classes, scorer_for, training_set_for
from fastfs.learners.subset_scorers import (
    GroupScorer,
    IncrementalScorer,
    RefittingScorer,
    SubsetScorer,
    is_incremental,
)
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Selector
from fastfs.select.filters.filter import Filter
from fastfs.select.foreign import picks_of
from fastfs.select.ties import best

#: The folds of a search within a fold, where the user's own cannot be used.
_INNER_FOLDS = 5


@dataclass(eq=False, repr=False, kw_only=True)
class _Learning(Selector):
    """`Comparing` without its `cv`, which a wrapper takes by position."""

    target: TargetKind = "auto"
    normalize: Normalize = "auto"
    positive: Label | None = None
    reference: Label | None = None


class Wrapper(_Learning):
    estimator: str | BaseEstimator
    scoring: Scoring
    prefilter: int | BaseEstimator | None
    score_: float

    _takes_categories = _nonlinear = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags

    def fit(self, X: Data, y: "PerSample | None" = None, groups: "PerSample | None" = None) -> Self:
        """Search for the subset. The features that take part are loaded.

        The learner gets categories and gaps as in `fastfs.evaluate`, and all the columns of a
        feature enter or leave together.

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
        estimator, scoring = self._own_model(data)
        k, scorer = self._resolve_k(), scorer_for(estimator, scoring, data)
        if self.n_features_in_ == 1 or not k:  # There is no choice to make, so no folds are needed.
            self._skip_search()
            return np.zeros(k, np.intp)
        folds = pooled_folds(data, make_folds(data, self.cv, None), scoring)
        pool = self._pool(data, k, resources)
        k, incremental = min(k, len(pool)), is_incremental(estimator, scoring)
        self._check_search(len(pool), k, incremental)
        if len(pool) < self.n_features_in_:
            data = replace(data, dataset=data.dataset.take_features(pool))
        purpose = "load the data for a wrapper (prefilter takes less)"
        columns = ModelColumns.of(data.dataset, data, resources, model=estimator, purpose=purpose)
        subsets: SubsetScorer
        if incremental:
            learner = columns.fresh(estimator)
            subsets = IncrementalScorer(learner, scoring, columns.values, data.y, folds, resources)
            if len(columns.features) > len(pool):
                subsets = GroupScorer(subsets, columns.features)
        else:
            threads = self.threads or 1  # Only on request: some estimators share one generator.
            subsets = RefittingScorer(estimator, scorer, columns, data.labels, folds, threads)
        return np.asarray(pool[self._search(subsets, pool, k)])

    def _own_model(self, data: TrainingSet) -> tuple[BaseEstimator, Scoring]:
        estimator, built_in = as_estimator(self.estimator), isinstance(self.estimator, str)
        estimator, scoring, self._scoring_notes = allowing_for_rare_classes(
            estimator, self.scoring, data, built_in=built_in
        )
        return estimator, scoring

    def _subsets(self, data: TrainingSet, ks: list[int], resources: Resources) -> list[Array]:
        """The search has its own folds, within the training samples of the one that judges it."""
        most, cv = max(most_folds(data)[0], 2), self.cv
        if isinstance(cv, PredefinedSplit) or not (hasattr(cv, "split") or isinstance(cv, Real)):
            self.cv = min(_INNER_FOLDS, most)
        elif isinstance(count := getattr(cv, "n_splits", cv), Integral) and int(count) > most:
            self.cv = most
        return super()._subsets(data, ks, resources)

    def _takes(self, argument: str) -> bool:
        return argument == "groups"

    def details(self) -> Mapping[str, ArrayLike]:
        return {"subset_score": self.score_}

    def _skip_search(self) -> None:
        self.score_ = np.nan

    def _pool(self, data: TrainingSet, k: int, resources: Resources) -> Array:
        """The features that take part."""
        if self.prefilter is None:
            return np.arange(self.n_features_in_)
        if isinstance(self.prefilter, Selector):
            pool = clone(self.prefilter).fit(data.dataset, data.labels).get_support(indices=True)
        elif hasattr(self.prefilter, "get_support") and not isinstance(self.prefilter, type):
            pool = picks_of(clone(self.prefilter), data, resources)
        else:
            size = min(max(whole_number("prefilter", self.prefilter, 1), k), self.n_features_in_)
            # Levels and gaps are ranked as columns, and a feature is as good as its best.
            encoding = Encoding.of(data.dataset, resources, every_level=True)
            ranked = Filter(k="all", target=data.kind, **self._run_options())
            order = ranked.fit(encoding.applied(data.dataset, resources), data.labels).order_
            pool = np.sort(pd.unique(encoding.features[order])[:size])
        if not len(pool):
            raise InputError("The prefilter kept no features. Loosen it.")
        return np.asarray(pool)

    def _check_search(self, features: int, k: int, incremental: bool) -> None:
        raise NotImplementedError

    def _search(self, subsets: SubsetScorer, pool: Array, k: int) -> list[int]:
        """The best subset, as places in `pool`."""
        raise NotImplementedError


def best_defined(scores: Array) -> int:
    if not np.isfinite(scores).any():
        raise InputError("The score is undefined on these folds. Use fewer, or another scoring.")
    return best(np.where(np.isnan(scores), -np.inf, scores))
