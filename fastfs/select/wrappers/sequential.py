"""A wrapper that changes its subset by one feature at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from itertools import count
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from fastfs._utils.types import Array, FeatureCount
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import unknown
from fastfs.learners.folds import Scoring, Splitting
from fastfs.learners.subset_scorers import SubsetScorer
from fastfs.learners.training_set import TrainingSet
from fastfs.select.ties import TIE
from fastfs.select.wrappers.base import Wrapper, best_defined

DIRECTIONS = ("forward", "backward", "floating", "floating_backward")


@dataclass(eq=False, repr=False)
class Sequential(Wrapper):
    """Adds or removes one feature at a time, by the cross-validated score of a learner.

    Parameters
    ----------
    estimator : estimator, or {"lda", "centroid", "naive_bayes"}
        Any of scikit-learn's, or a built-in learner, which is much faster.
    k : int, "all" or "auto"
        The number of features to keep. "auto" cross-validates the whole search, and keeps the
        fewest whose error is not clearly above the lowest.
    direction : {"forward", "backward", "floating", "floating_backward"}
        "floating" goes forward, but steps back whenever that beats the best subset of that size.
    cv : int, float, splitter or iterable
        A number of folds, the share of samples in a validation set, a splitter, or pairs of
        training and test positions.
    scoring : str or callable, optional
        A scikit-learn scorer. By default the estimator's own score; but if one class is over twice
        the size of another, balanced accuracy, of a learner that takes all as equally common.
    prefilter : int or selector, optional
        How many of the best-ranked features take part, or a selector that chooses them.
    positive, reference, target, normalize, threads, memory, progress
        As in `fastfs.rank`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the features kept.
    steps_ : DataFrame
        Each step, with its score.
    score_ : float
        The cross-validated score of the subset. The search has tuned it upward: `fastfs.evaluate`
        gives an honest error.

    References
    ----------
    - Pudil, Novovičová and Kittler (1994). Floating search methods in feature selection. Pattern
      Recognit Lett 15, 1119-1125.
    - Kohavi and John (1997). Wrappers for feature subset selection. Artif Intell 97, 273-324.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 50))
    >>> y = X[:, 3] + X[:, 7] > 0
    >>> fastfs.select.Sequential("lda", 2).fit(X, y).get_support(indices=True)
    array([3, 7])
    """

    estimator: str | BaseEstimator = "lda"
    k: FeatureCount = 10
    direction: Literal["forward", "backward", "floating", "floating_backward"] = "forward"
    cv: Splitting = 5
    _: KW_ONLY
    scoring: Scoring = None
    prefilter: int | BaseEstimator | None = None

    def details(self) -> Mapping[str, ArrayLike]:
        stepwise = self.direction == "forward" and len(self.order_) > 1
        return {"subset_score": self.scores_ if stepwise else self.score_}

    def first_picks(self, k: int) -> Array | None:
        kept = len(self.order_)
        widened = isinstance(self.prefilter, Integral) and kept > self.prefilter
        if widened or self.direction not in ("forward", "backward"):
            return None
        return self.order_[:k] if self.direction == "forward" or k >= kept else None

    def _path_lengths(self) -> Iterator[int]:
        return (10 * 2**step for step in count())

    def _subsets(self, data: TrainingSet, ks: list[int], resources: Resources) -> list[Array]:
        """One search passes through every size."""
        end = ks[0] if self.direction.endswith("backward") else ks[-1]
        (last,) = super()._subsets(data, [end], resources)
        most = max(self._best_of_size, default=0)  # A prefilter may have left fewer than k.
        return [self._best_of_size.get(min(k, most), last) for k in ks]

    def _check_search(self, features: int, k: int, incremental: bool) -> None:
        if self.direction not in DIRECTIONS:
            raise unknown("direction", self.direction, DIRECTIONS)

    def _search(self, subsets: SubsetScorer, pool: Array, k: int) -> list[int]:
        forward = not self.direction.endswith("backward")
        walk = _SearchPath(subsets, len(pool), [] if forward else list(range(len(pool))))
        sizes = range(1, k + 1) if forward else range(len(pool) - 1, k - 1, -1)
        for size in tracked(sizes, len(sizes), "Selecting", self.progress):
            while len(walk.subset) != size:
                walk.step(forward)
                while self.direction.startswith("floating") and walk.step_back(forward):
                    pass
        if sizes:
            self.score_, subset = walk.records[k]
        else:  # All are kept, so no step was taken.
            subset = walk.subset
            self.score_ = float(subsets.adding(subset[:-1], np.array(subset[-1:]))[0])
        self._record([(move, pool[at], size, score) for move, at, size, score in walk.steps])
        self._best_of_size = {size: pool[best] for size, (_, best) in walk.records.items()}
        self._best_of_size[len(pool)] = pool
        return subset

    def _skip_search(self) -> None:
        super()._skip_search()
        self._record([])
        self._best_of_size = {}

    def _record(self, steps: list[tuple[str, int, int, float]]) -> None:
        self.steps_ = pd.DataFrame(steps, columns=["action", "feature", "size", "score"])
        self.scores_ = self.steps_["score"].to_numpy(np.float64)


class _SearchPath:
    """A subset that changes by one feature at a time, with the best one seen of each size."""

    def __init__(self, subsets: SubsetScorer, features: int, subset: list[int]) -> None:
        self.subsets, self.features, self.subset = subsets, features, subset
        self.records: dict[int, tuple[float, list[int]]] = {}
        self.steps: list[tuple[str, int, int, float]] = []

    def step(self, add: bool, above: float = -np.inf) -> bool:
        """Make the best move, if it scores `above` a level."""
        if add:
            moves = np.delete(np.arange(self.features), self.subset)
            scores = self.subsets.adding(self.subset, moves)
        else:
            moves = np.sort(self.subset)
            scores = self.subsets.removing(moves.tolist())
        place = best_defined(scores)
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
