"""A wrapper that tries every subset."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import combinations, takewhile
from math import comb
from numbers import Integral

import numpy as np
from sklearn.base import BaseEstimator

from fastfs._utils.types import Array, FeatureCount
from fastfs.engine.progress import tracked
from fastfs.errors import InputError, whole_number
from fastfs.learners.folds import Scoring, Splitting
from fastfs.learners.models import as_estimator
from fastfs.learners.subset_scorers import SubsetScorer, is_incremental
from fastfs.select.ties import TIE
from fastfs.select.wrappers.base import Wrapper, best_defined

#: The most subsets that `Exhaustive` tries unless told otherwise.
_MOST_INCREMENTAL, _MOST_REFITTED = 1_000_000, 10_000


@dataclass(eq=False, repr=False)
class Exhaustive(Wrapper):
    """Tries every subset of `k` features. Of equals, the first in index order wins.

    Parameters
    ----------
    estimator, k, cv, scoring, prefilter
        As in `Sequential`.
    limit : int, optional
        More subsets than this are refused: by default a million with a built-in learner, and 10,000
        with others. ``k="auto"`` tries larger subsets while they do better, within the limit.
    positive, reference, target, normalize, threads, memory, progress
        As in `fastfs.rank`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the features kept.
    score_ : float
        The cross-validated score of the subset. The search has tuned it upward: `fastfs.evaluate`
        gives an honest error.

    References
    ----------
    - Kohavi and John (1997). Wrappers for feature subset selection. Artif Intell 97, 273-324.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 50))
    >>> y = X[:, 3] + X[:, 7] > 0
    >>> fastfs.select.Exhaustive("lda", 2).fit(X, y).get_support(indices=True)
    array([3, 7])
    """

    estimator: str | BaseEstimator = "lda"
    k: FeatureCount = 2
    cv: Splitting = 5
    _: KW_ONLY
    scoring: Scoring = None
    prefilter: int | BaseEstimator | None = None
    limit: int | None = None

    def first_picks(self, k: int) -> Array | None:
        return self.order_ if k >= len(self.order_) else None

    def _path_lengths(self) -> Iterator[int]:
        limit = self._limit(is_incremental(as_estimator(self.estimator), self.scoring))
        features = self.n_features_in_
        if isinstance(self.prefilter, Integral):
            features = min(features, int(self.prefilter))
        sizes = takewhile(lambda k: comb(features, k) <= limit, range(2, features + 1))
        return iter(list(sizes) or [1])

    def _limit(self, incremental: bool) -> int:
        usual = _MOST_INCREMENTAL if incremental else _MOST_REFITTED
        return usual if self.limit is None else whole_number("limit", self.limit, 1)

    def _check_search(self, features: int, k: int, incremental: bool) -> None:
        limit = self._limit(incremental)
        # The cap keeps comb cheap: a count that it changes exceeds any limit.
        subsets = comb(features, min(k, features - k, 64))
        if subsets > limit:
            count = f"{subsets:,}" if subsets < 10**15 else "over 10^15"
            raise InputError(
                f"The search is too large: there are {count} subsets of {k:,} among {features:,} "
                f"features, and the limit is {limit:,}. Use prefilter, Sequential or limit."
            )

    def _search(self, subsets: SubsetScorer, pool: Array, k: int) -> list[int]:
        count, subset, self.score_ = len(pool), list(range(k)), -np.inf
        starts = combinations(range(count - 1), k - 1)
        for start in tracked(starts, comb(count - 1, k - 1), "Trying subsets", self.progress):
            lasts = np.arange(start[-1] + 1 if start else 0, count)
            scores = subsets.adding(list(start), lasts)
            place = best_defined(scores)
            if scores[place] > self.score_ + TIE:
                self.score_, subset = float(scores[place]), [*start, int(lasts[place])]
        return subset
