"""Wrappers: searches for the subset on which a learner does best."""

from itertools import combinations
from math import comb
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.utils import assert_all_finite, get_tags

from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, unknown, whole_number
from fastfs.estimators import as_input_error
from fastfs.select.base import Selector, loaded
from fastfs.select.filter import Filter
from fastfs.select.folds import make_folds
from fastfs.select.judges import Incremental, Judge, Refitting, is_incremental
from fastfs.select.labelled import Labelled
from fastfs.select.learners import as_estimator
from fastfs.select.ties import TIE, best
from fastfs.types import Array

DIRECTIONS = ("forward", "backward", "floating", "floating_backward")
#: The most subsets that `Exhaustive` tries unless told otherwise.
_MOST_INCREMENTAL, _MOST_REFITTED = 1_000_000, 10_000


class _Wrapper(Selector):
    estimator: Any
    cv: Any
    scoring: Any
    prefilter: Any
    positive: Any
    reference: Any
    score_: float

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        return tags

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Search for the subset. Samples with the same value of `groups` share their fold."""
        resources = Resources.of(self.threads, self.memory, self.progress)
        estimator = as_estimator(self.estimator)
        kind = "continuous" if is_regressor(estimator) else "classes"
        with self._fitting(X, y, groups) as dataset:
            compared = {"positive": self.positive, "reference": self.reference}
            data = Labelled.of(dataset, y, groups=groups, target=kind, **compared)
            k = self._count()
            if self.n_features_in_ == 1:  # There is no choice to make, so no folds are needed.
                self.order_, self.score_ = np.zeros(1, np.intp), np.nan
                return self
            folds, pool = make_folds(data, self.cv, None), self._pool(data, k)
            k, incremental = min(k, len(pool)), is_incremental(estimator, self.scoring)
            self._check_search(len(pool), k, incremental)
            pooled = (
                data.dataset.take_features(pool) if len(pool) < dataset.shape[1] else data.dataset
            )
            values = loaded(pooled, resources, "load the data for a wrapper (prefilter takes less)")
        if incremental:
            judge: Judge = Incremental(
                estimator.kind, self.scoring, values, data.y, folds, resources
            )
        else:
            # Some estimators share one random generator, so threads are used only on request.
            judge = Refitting(
                estimator, self.scoring, values, data.labels, folds, self.threads or 1
            )
        self.order_ = pool[self._search(judge, pool, k)]
        return self

    def transform(self, X: Any) -> Any:
        """As for other selectors, but an array may hold NaN only if the estimator takes that."""
        if isinstance(X, np.ndarray) and not self.__sklearn_tags__().input_tags.allow_nan:
            with as_input_error():
                assert_all_finite(X, estimator_name=type(self.estimator).__name__, input_name="X")
        return super().transform(X)

    def details(self) -> dict[str, Any]:
        return {"subset_score": self.score_}

    def _pool(self, data: Labelled, k: int) -> Array:
        """The features that take part."""
        if self.prefilter is None:
            return np.arange(self.n_features_in_)
        if isinstance(self.prefilter, Integral):
            size = min(max(whole_number("prefilter", self.prefilter, 1), k), self.n_features_in_)
            chooser = Filter(k=size, target=data.kind, **self._running())
        else:
            chooser = clone(self.prefilter)
        source = data.dataset if isinstance(chooser, Selector) else data.dataset.read()
        pool: Array = chooser.fit(source, data.labels).get_support(indices=True)
        if not len(pool):
            raise InputError("The prefilter kept no features. Loosen it.")
        return pool

    def _check_search(self, features: int, k: int, incremental: bool) -> None:
        raise NotImplementedError

    def _search(self, judge: Judge, pool: Array, k: int) -> list[int]:
        """The best subset, as places in `pool`."""
        raise NotImplementedError


class Sequential(_Wrapper):
    """Adds or removes one feature at a time, by the cross-validated score of a learner.

    `estimator` is any of scikit-learn's, or the much faster "lda", "centroid" or "naive_bayes".
    `direction` is "forward", "backward", "floating" (forward, but stepping back whenever that
    beats the best subset of that size) or "floating_backward". `cv` is a number of folds, the share
    of samples in a validation set, a splitter, or pairs of positions. `prefilter` is how many of
    the best-ranked features take part, or a selector that chooses them.

    After `fit`, `order_` lists the features kept, and `steps_` each step with its score. The search
    has tuned `score_` upward: `fastfs.evaluate` gives an honest error.
    """

    def __init__(
        self,
        estimator: Any = "lda",
        k: int = 10,
        direction: str = "forward",
        cv: Any = 5,
        *,
        scoring: Any = None,
        prefilter: Any = None,
        positive: Any = None,
        reference: Any = None,
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
    ) -> None:
        self.estimator, self.k, self.direction, self.cv = estimator, k, direction, cv
        self.scoring, self.prefilter = scoring, prefilter
        self.positive, self.reference = positive, reference
        self.threads, self.memory, self.progress = threads, memory, progress

    def details(self) -> dict[str, Any]:
        stepwise = self.direction == "forward" and len(self.order_) > 1
        return {"subset_score": self.scores_ if stepwise else self.score_}

    def first_picks(self, k: int) -> Array | None:
        widened = isinstance(self.prefilter, Integral) and self.k > self.prefilter
        if widened or self.direction not in ("forward", "backward"):
            return None
        return self.order_[:k] if self.direction == "forward" or k >= self.k else None

    def _check_search(self, features: int, k: int, incremental: bool) -> None:
        if self.direction not in DIRECTIONS:
            raise unknown("direction", self.direction, DIRECTIONS)

    def _search(self, judge: Judge, pool: Array, k: int) -> list[int]:
        forward = not self.direction.endswith("backward")
        walk = _Walk(judge, len(pool), [] if forward else list(range(len(pool))))
        sizes = range(1, k + 1) if forward else range(len(pool) - 1, k - 1, -1)
        for size in tracked(sizes, len(sizes), "Selecting", self.progress):
            while len(walk.subset) != size:
                walk.step(forward)
                while self.direction.startswith("floating") and walk.step_back(forward):
                    pass
        self.score_, subset = walk.records[k] if sizes else (judge.score(walk.subset), walk.subset)
        self.steps_ = pd.DataFrame(walk.steps, columns=["action", "feature", "size", "score"])
        self.steps_["feature"] = pool[self.steps_["feature"].to_numpy(np.intp)]
        self.scores_ = self.steps_["score"].to_numpy(np.float64)
        return subset


class _Walk:
    """A subset that changes by one feature at a time, with the best one seen of each size."""

    def __init__(self, judge: Judge, features: int, subset: list[int]) -> None:
        self.judge, self.features, self.subset = judge, features, subset
        self.records: dict[int, tuple[float, list[int]]] = {}
        self.steps: list[tuple[str, int, int, float]] = []

    def step(self, add: bool, above: float = -np.inf) -> bool:
        """Make the best move, if it scores `above` a level."""
        if add:
            moves = np.delete(np.arange(self.features), self.subset)
            scores = self.judge.adding(self.subset, moves)
        else:
            moves = np.sort(self.subset)
            scores = self.judge.removing(moves.tolist())
        place = _best_defined(scores)
        feature, score = int(moves[place]), float(scores[place])
        if score <= above + TIE:
            return False
        self.subset = [*self.subset, feature] if add else [f for f in self.subset if f != feature]
        size = len(self.subset)
        self.steps.append(("add" if add else "remove", feature, size, score))
        if size not in self.records or score > self.records[size][0] + TIE:
            self.records[size] = score, self.subset
        return True

    def step_back(self, forward: bool) -> bool:
        """Move against the direction, if that sets a record."""
        size = len(self.subset) + (-1 if forward else 1)
        # The first step has already tried every subset of its size.
        first = 1 if forward else self.features - 1
        if size == first or size not in self.records:
            return False
        return self.step(not forward, self.records[size][0])


class Exhaustive(_Wrapper):
    """Tries every subset of `k` features. Of equals, the first in index order wins.

    It refuses more than `limit` subsets: by default a million with a built-in learner, and
    10,000 with others. The other options, and `score_`, are those of `Sequential`.
    """

    def __init__(
        self,
        estimator: Any = "lda",
        k: int = 2,
        cv: Any = 5,
        *,
        scoring: Any = None,
        prefilter: Any = None,
        limit: int | None = None,
        positive: Any = None,
        reference: Any = None,
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
    ) -> None:
        self.estimator, self.k, self.cv = estimator, k, cv
        self.scoring, self.prefilter, self.limit = scoring, prefilter, limit
        self.positive, self.reference = positive, reference
        self.threads, self.memory, self.progress = threads, memory, progress

    def first_picks(self, k: int) -> Array | None:
        return self.order_ if k >= self.k else None

    def _check_search(self, features: int, k: int, incremental: bool) -> None:
        usual = _MOST_INCREMENTAL if incremental else _MOST_REFITTED
        limit = usual if self.limit is None else whole_number("limit", self.limit, 1)
        subsets = comb(features, min(k, features - k, 64))  # Any more is as far out of reach.
        if subsets > limit:
            count = f"{subsets:,}" if subsets < 10**15 else "over 10^15"
            raise InputError(
                f"The search is too large: there are {count} subsets of {k:,} among {features:,} "
                f"features, and the limit is {limit:,}. Use prefilter, Sequential or limit."
            )

    def _search(self, judge: Judge, pool: Array, k: int) -> list[int]:
        count, subset, self.score_ = len(pool), list(range(k)), -np.inf
        starts = combinations(range(count - 1), k - 1)
        for start in tracked(starts, comb(count - 1, k - 1), "Trying subsets", self.progress):
            lasts = np.arange(start[-1] + 1 if start else 0, count)
            scores = judge.adding(list(start), lasts)
            place = _best_defined(scores)
            if scores[place] > self.score_ + TIE:
                self.score_, subset = float(scores[place]), [*start, int(lasts[place])]
        return subset


def _best_defined(scores: Array) -> int:
    if not np.isfinite(scores).any():
        raise InputError("The score is undefined on these folds. Use fewer, or another scoring.")
    return best(np.where(np.isnan(scores), -np.inf, scores))
