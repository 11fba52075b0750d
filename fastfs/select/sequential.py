"""A wrapper that changes its subset by one feature at a time."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from fastfs.engine.progress import tracked
from fastfs.errors import unknown
from fastfs.learners.subset_scorers import SubsetScorer
from fastfs.select.ties import TIE
from fastfs.select.wrapper import Wrapper, best_defined
from fastfs.types import Array

DIRECTIONS = ("forward", "backward", "floating", "floating_backward")


class Sequential(Wrapper):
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
        target: str = "auto",
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
    ) -> None:
        self.estimator, self.k, self.direction, self.cv = estimator, k, direction, cv
        self.scoring, self.prefilter = scoring, prefilter
        self.positive, self.reference, self.target = positive, reference, target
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

    def _search(self, subsets: SubsetScorer, pool: Array, k: int) -> list[int]:
        forward = not self.direction.endswith("backward")
        walk = _SearchPath(subsets, len(pool), [] if forward else list(range(len(pool))))
        sizes = range(1, k + 1) if forward else range(len(pool) - 1, k - 1, -1)
        for size in tracked(sizes, len(sizes), "Selecting", self.progress):
            while len(walk.subset) != size:
                walk.step(forward)
                while self.direction.startswith("floating") and walk.step_back(forward):
                    pass
        self.score_, subset = (
            walk.records[k] if sizes else (subsets.score(walk.subset), walk.subset)
        )
        self._record([(action, pool[place], *rest) for action, place, *rest in walk.steps])
        return subset

    def _keep_the_only_feature(self) -> None:
        super()._keep_the_only_feature()
        self._record([])

    def _record(self, steps: list[Any]) -> None:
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
