"""Backward elimination by approximate Markov blankets."""

from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from fastfs._utils.types import Array, Binning, Bins, Columns, FeatureCount
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import whole_number
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Comparing
from fastfs.select.information.binned import BinnedFeatures, BinRule, binned
from fastfs.select.information.mutual import ConditionalMI, mutual_information, strata, xlogx_table
from fastfs.select.ties import best, best_first

#: Neighbours remembered for each feature, so that losing one seldom means a new search.
_SPARE_NEIGHBOURS = 64
_SAMPLES_PER_CELL = 10
_BELOW_ANY_SCORE = -1e3


@dataclass(eq=False, repr=False)
class MarkovBlanket(Comparing):
    """Koller and Sahami's filter: keep dropping the feature that its neighbours make needless.

    The feature with the lowest I(X; Y | blanket) goes.

    Parameters
    ----------
    k : int, "all" or "auto"
        The number of features to keep.
    neighbours : int
        A feature's blanket is so many of the remaining features: those with which it has the
        highest mutual information.
    prefilter : int or None
        The time grows with the square of the number of features, so only so many of the best take
        part, or ``2 * k`` if that is more. None lets all in.
    bins : int or "auto"
        The number of bins for each feature. Three keep the blanket's table small enough to
        estimate.
    binning, positive, reference, target, normalize, threads, memory, progress
        As in `fastfs.rank`.
    cv
        As in `Filter`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the features kept, starting with the one that would be dropped last.
    relevance_ : ndarray
        Every feature's mutual information with the target.

    References
    ----------
    - Koller and Sahami (1996). Toward optimal feature selection. ICML, 284-292.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 50))
    >>> y = X[:, 3] + X[:, 7] > 0
    >>> fastfs.select.MarkovBlanket(2).fit(X, y).get_support(indices=True)
    array([3, 7])
    """

    k: FeatureCount = 10
    _: KW_ONLY
    neighbours: int = 2
    prefilter: int | None = 200
    bins: Bins = 3
    binning: Binning = "quantile"

    _takes_categories = _nonlinear = True

    def first_picks(self, k: int) -> Array | None:
        widened = self.prefilter is not None and 2 * len(self.order_) > self.prefilter
        return None if widened else self.order_[:k]

    def details(self) -> Columns:
        return {"relevance": self.relevance_[self.order_]}

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        k, rule = self._resolve_k(), BinRule.of(self.bins, self.binning)
        size, y = whole_number("neighbours", self.neighbours, 1), rule.target_codes(data)
        most = None if self.prefilter is None else whole_number("prefilter", self.prefilter, 1)
        with binned(data.dataset, rule, resources) as features:
            self.relevance_ = mutual_information(features, y)
            if most is None or max(most, 2 * k) >= features.n_features:
                return _Elimination(features, y, size).run()[:k]
            mixed = features.categorical is not None
            fair = mutual_information(features, y, adjusted=True) if mixed else self.relevance_
        pool = np.sort(best_first(np.where(features.observed, fair, np.nan))[: max(most, 2 * k)])
        with binned(data.dataset.take_features(pool), rule, resources) as features:
            return pool[_Elimination(features, y, size).run()[:k]]


class _Elimination:
    def __init__(self, features: BinnedFeatures, y: Array, size: int) -> None:
        self.features, self.y, self.size = features, y, size
        adjusted, count = features.categorical is not None, features.n_features
        self.measure = partial(ConditionalMI, xlogx_table(len(y)), adjusted=adjusted)
        self.alive, self.added = np.ones(count, bool), np.empty(count)
        self.nearest = [np.empty(0, np.intp)] * count
        self.blankets = np.full((count, size), -1)
        # Conditioning on a category of many levels drives every conditional MI to zero. So it joins
        # a blanket only if it explains over half of the feature's entropy.
        levels = np.concatenate(list(features.map(lambda block, _: block.levels - 1)))
        self.high_cardinality = levels > max((len(y) / _SAMPLES_PER_CELL) ** (1 / size), 3)
        self.high_cardinality &= False if features.categorical is None else features.categorical

    def run(self) -> Array:
        """All features, from the last one standing to the first one dropped."""
        count, show = self.features.n_features, self.features.resources.progress
        for feature in tracked(range(count), count, "Finding neighbours", show):
            self._assess(feature, count)
        order = np.empty(count, np.intp)
        for left in tracked(range(count - 1, -1, -1), count, "Eliminating", show):
            order[left] = dropped = count - 1 - best(-self.added[::-1])  # The lower index stays.
            self.alive[dropped], self.added[dropped], self.blankets[dropped] = False, np.inf, -1
            for feature in np.flatnonzero((self.blankets == dropped).any(axis=1)).tolist():
                self._assess(feature, left)
        return order

    def _assess(self, feature: int, left: int) -> None:
        """Find the feature's blanket among the `left` that remain, and what it adds to that."""
        nearest = self.nearest[feature][self.alive[self.nearest[feature]]]
        if len(nearest) < min(self.size, left - 1):
            measure = self.measure(self.features.column(feature))
            others = np.flatnonzero(self.alive)
            others = others[others != feature]
            closeness = np.concatenate(list(self.features.map(measure)))
            others = others[
                ~self.high_cardinality[others] | (closeness[others] > closeness[feature] / 2)
            ]
            nearest = others[best_first(closeness[others])[: self.size + _SPARE_NEIGHBOURS]]
        self.nearest[feature], blanket = nearest, nearest[: self.size]
        self.blankets[feature] = -1
        self.blankets[feature, : len(blanket)] = blanket
        condition = strata([self.features.column(other) for other in blanket], len(self.y))
        added = self.measure(self.y, condition)(self.features.feature_block(feature))[0]
        self.added[feature] = added if self.features.observed[feature] else _BELOW_ANY_SCORE
