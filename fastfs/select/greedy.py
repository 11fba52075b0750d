"""Greedy filters: each pick is measured against the other features, never all against all."""

from typing import Any, ClassVar

import numpy as np

import fastfs
from fastfs.data.blocks import to_dense
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import muted, unknown
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Selector
from fastfs.select.binned import BinnedBlock, BinnedFeatures, BinRule, binned
from fastfs.select.information import Conditions, mutual_information, xlogx_table
from fastfs.select.ties import best
from fastfs.types import Array
from fastfs_kernels.information import LEAST_CONDITIONAL, MEAN_JOINT, MEAN_REDUNDANCY, advance

#: A mean correlation below this counts as this, so that the quotient stays finite.
_LEAST_CORRELATION = 0.001
#: An F less a correlation is at least -1.
_BELOW_ANY_SCORE = -2.0


class _Search:
    """The scores of all features under one rule, as picks are made."""

    def __init__(
        self, features: BinnedFeatures, y: Array, rule: int, relevance: Array, k: int
    ) -> None:
        self.features, self.y, self.rule = features, y, rule
        self.scores = relevance.copy()
        sums = np.full(len(relevance), np.inf if rule == LEAST_CONDITIONAL else 0.0)
        self._state = self.scores, relevance, sums, np.zeros(len(relevance), np.int64)
        cells = features.most_levels * (1 if rule == MEAN_REDUNDANCY else int(y.max()))
        features.resources.require(2 * k * (len(y) + 2 * cells), f"remember {k:,} picks")
        self._partners, self._xlogx = Conditions(len(y), k, cells), xlogx_table(len(y))

    def take(self, pick: int) -> None:
        """Update every score that could now be the highest."""
        self.scores[pick] = -np.inf
        column = self.features.column(pick)
        self._partners.add(*((column,) if self.rule == MEAN_REDUNDANCY else (self.y, column)))
        # The runner-up will probably do well again, and so spares most others the update.
        likely = int(self.scores.argmax())
        self._floor = -np.inf
        self._advance(self.features.alone(likely), slice(likely, likely + 1))
        self._floor = self.scores[likely]
        list(self.features.map(self._advance))

    def _advance(self, panel: BinnedBlock, span: slice) -> None:
        state, prune = tuple(part[span] for part in self._state), self.rule != MEAN_JOINT
        partners = self._partners.arrays
        advance(tuple(panel), partners, self.rule, self._xlogx, state, self._floor, prune)


class _GreedyFilter(Selector):
    _rule: ClassVar[int]

    def __init__(
        self,
        k: int = 10,
        *,
        bins: int | str = "auto",
        binning: str = "quantile",
        positive: Any = None,
        reference: Any = None,
        target: str = "auto",
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
    ) -> None:
        self.k, self.bins, self.binning = k, bins, binning
        self.positive, self.reference, self.target = positive, reference, target
        self.threads, self.memory, self.progress = threads, memory, progress

    def details(self) -> dict[str, Any]:
        return {"relevance": self.relevance_[self.order_], "score": self.pick_scores_}

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        k, rule = self._resolve_k(), BinRule.of(self.bins, self.binning)
        y, order, self.pick_scores_ = rule.target_codes(data), np.empty(k, np.intp), np.empty(k)
        with binned(data.dataset, rule, resources) as features:
            self.relevance_ = mutual_information(features, y)
            search = _Search(features, y, self._rule, self.relevance_, k)
            for step in tracked(range(k), k, "Selecting", resources.progress):
                if step:
                    search.take(order[step - 1])
                order[step] = best(search.scores)
                self.pick_scores_[step] = search.scores[order[step]]
        return order


class MRMR(_GreedyFilter):
    """Minimum redundancy, maximum relevance (Peng, Long and Ding).

    Under `criterion="mi"` each pick has the highest I(X; Y) less its mean I(X; S) with the earlier
    picks S. `"fcq"` divides the F statistic by the mean absolute correlation with them, and
    `"fcd"` subtracts it; neither bins the data.

    After `fit`, `order_` lists the features as picked, `pick_scores_` gives the criterion at each
    pick, and `relevance_` is every feature's MI or F with the target.
    """

    _rule = MEAN_REDUNDANCY

    def __init__(
        self,
        k: int = 10,
        *,
        criterion: str = "mi",
        bins: int | str = "auto",
        binning: str = "quantile",
        positive: Any = None,
        reference: Any = None,
        target: str = "auto",
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
    ) -> None:
        super().__init__(k, bins=bins, binning=binning)
        self.criterion = criterion
        self.positive, self.reference, self.target = positive, reference, target
        self.threads, self.memory, self.progress = threads, memory, progress

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        if self.criterion == "mi":
            return super()._select(data, resources)
        if self.criterion not in ("fcq", "fcd"):
            raise unknown("criterion", self.criterion, ("mi", "fcq", "fcd"))
        k, self.relevance_ = self._resolve_k(), _f_statistic(data, self._run_options())
        order, self.pick_scores_ = np.empty(k, np.intp), np.empty(k)
        scores, sums = self.relevance_, np.zeros(self.n_features_in_)
        for step in tracked(range(k), k, "Selecting", resources.progress):
            if step:
                sums += _correlations(data, order[step - 1], resources)
                quotient = self.relevance_ / np.maximum(sums / step, _LEAST_CORRELATION)
                scores = quotient if self.criterion == "fcq" else self.relevance_ - sums / step
            open_scores = np.where(np.isnan(scores), _BELOW_ANY_SCORE, scores)
            open_scores[order[:step]] = -np.inf
            order[step] = best(open_scores)
            self.pick_scores_[step] = scores[order[step]]
        return order


def _f_statistic(data: TrainingSet, running: dict[str, Any]) -> Array:
    ranking = data.rank("r" if data.continuous else "f", **running)
    if not data.continuous:
        return np.asarray(ranking["f"])
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray((ranking["n"] - 2) * ranking["r"] ** 2 / (1 - ranking["r"] ** 2))


def _correlations(data: TrainingSet, pick: int, resources: Resources) -> Array:
    """Each feature's absolute correlation with the pick; 0 where that is undefined."""
    values = to_dense(data.dataset.read([pick])).ravel().astype(np.float64)
    finite = values[np.isfinite(values)]
    if len(finite) < 3 or finite.min() == finite.max() or np.isinf(values).any():
        return np.zeros(data.dataset.shape[1])
    running: dict[str, Any] = {"threads": resources.threads, "memory": resources.memory}
    with muted():
        ranking = fastfs.rank(data.dataset, values, scores=["r"], target="continuous", **running)
    return np.asarray(np.nan_to_num(np.abs(ranking["r"])))


class JMI(_GreedyFilter):
    """Joint mutual information (Yang and Moody).

    Each pick has the highest mean of I(X, S; Y) over the earlier picks S. The fitted attributes
    are those of `MRMR`.
    """

    _rule = MEAN_JOINT


class CMIM(_GreedyFilter):
    """Conditional mutual information maximisation (Fleuret).

    Each pick has the highest minimum of I(X; Y | S) over the earlier picks S. The fitted
    attributes are those of `MRMR`.
    """

    _rule = LEAST_CONDITIONAL
