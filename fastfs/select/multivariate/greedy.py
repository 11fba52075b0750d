"""Greedy filters: each pick is measured against the other features, never all against all."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from fastfs._utils.types import Array, Binning, Bins, Columns, FeatureCount
from fastfs.data.blocks import to_dense
from fastfs.data.categorical_features import require_numbers
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import muted, unknown
from fastfs.learners.training_set import TrainingSet
from fastfs.ranking.score_selection import ScoreSelection
from fastfs.scores.statistic import Settings
from fastfs.select.base import Comparing
from fastfs.select.information.binned import BinnedBlock, BinnedFeatures, BinRule, binned
from fastfs.select.information.mutual import PairedVariables, mutual_information, xlogx_table
from fastfs.select.ties import best
from fastfs_kernels.select.information import (
    LEAST_CONDITIONAL,
    MEAN_CONDITIONAL,
    MEAN_REDUNDANCY,
    update_scores,
)

#: A mean correlation below this counts as this, so that the quotient stays finite.
_LEAST_CORRELATION = 0.001
#: Stands in for NaN: F minus a correlation is never below -1.
_BELOW_ANY_SCORE = -2.0


class _Search:
    """The scores of all features under one rule, as picks are made."""

    def __init__(self, features: BinnedFeatures, y: Array, rule: int, k: int) -> None:
        self.features, self.y, self.rule = features, y, rule
        # Columns of a mixed table differ in their levels, and so in what chance gives them.
        self._adjusted = features.categorical is not None
        self.relevance = start = mutual_information(features, y)
        if self._adjusted:
            start = mutual_information(features, y, adjusted=True)
        self.scores = np.where(features.observed, start, -np.inf)
        sums = np.full(len(start), np.inf if rule == LEAST_CONDITIONAL else 0.0)
        self._state = self.scores, start, sums, np.zeros(len(start), np.int64)
        cells = features.most_levels * (1 if rule == MEAN_REDUNDANCY else int(y.max()))
        features.resources.require(2 * k * (len(y) + 2 * cells), f"remember {k:,} picks")
        self._partners, self._xlogx = PairedVariables(len(y), k, cells), xlogx_table(len(y))

    def picks(self, k: int) -> Iterator[tuple[int, float]]:
        """Each pick with its score. Features with under two values come last."""
        scored, picked_information = min(k, int(self.features.observed.sum())), 0.0
        for step in range(scored):
            pick = best(self.scores)
            # I(X, S; Y) is I(S; Y) + I(X; Y | S), and I(S; Y) is taken on all samples, so missing
            # values in X do not lower it.
            shared = picked_information / step if step and self.rule == MEAN_CONDITIONAL else 0
            yield pick, self.scores[pick] + shared
            picked_information += self._state[1][pick]
            if step + 1 < scored:
                self._take(pick)
        for pick in np.flatnonzero(~self.features.observed)[: k - scored].tolist():
            yield pick, np.nan

    def _take(self, pick: int) -> None:
        """Update every score that could now be the highest."""
        self.scores[pick] = -np.inf
        column = self.features.column(pick)
        self._partners.add(*((column,) if self.rule == MEAN_REDUNDANCY else (self.y, column)))
        list(self.features.map(self._advance))

    def _advance(self, block: BinnedBlock, span: slice) -> None:
        state, partners = tuple(part[span] for part in self._state), self._partners.arrays
        update_scores(tuple(block), partners, self.rule, self._adjusted, self._xlogx, state)


@dataclass(eq=False, repr=False)
class _GreedyFilter(Comparing):
    k: FeatureCount = 10
    _: KW_ONLY
    bins: Bins = "auto"
    binning: Binning = "quantile"

    _rule: ClassVar[int]
    _takes_categories = _nonlinear = True

    def details(self) -> Columns:
        return {"relevance": self.relevance_[self.order_], "score": self.pick_scores_}

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        k, rule = self._resolve_k(), BinRule.of(self.bins, self.binning)
        with binned(data.dataset, rule, resources) as features:
            search = _Search(features, rule.target_codes(data), self._rule, k)
            picks = tracked(search.picks(k), k, "Selecting", resources.progress)
            order, self.pick_scores_ = np.reshape(list(picks), (k, 2)).T
        self.relevance_ = search.relevance
        return np.asarray(order, np.intp)


@dataclass(eq=False, repr=False, kw_only=True)
class MRMR(_GreedyFilter):
    """Minimum redundancy, maximum relevance (Peng, Long and Ding).

    Parameters
    ----------
    k : int, "all" or "auto"
        The number of features to keep.
    criterion : {"mi", "fcq", "fcd"}
        Under "mi" each pick has the highest I(X; Y) less its mean I(X; S) with the earlier picks S.
        "fcq" divides the F statistic by the mean absolute correlation with them, and "fcd"
        subtracts it; neither bins the data.
    bins : int or "auto"
        The number of bins for each feature, up to 255; "auto" is the cube root of the samples.
    binning, positive, reference, target, normalize, threads, memory, progress
        As in `fastfs.rank`.
    cv
        As in `Filter`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the features kept, as they were picked.
    pick_scores_ : ndarray
        The criterion at each pick.
    relevance_ : ndarray
        Every feature's mutual information, or F, with the target.

    References
    ----------
    - Peng, Long and Ding (2005). Feature selection based on mutual information. IEEE Trans Pattern
      Anal Mach Intell 27, 1226-1238.
    - Ding and Peng (2005). Minimum redundancy feature selection from microarray gene expression
      data. J Bioinform Comput Biol 3, 185-205.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 50))
    >>> y = X[:, 3] + X[:, 7] > 0
    >>> fastfs.select.MRMR(2).fit(X, y).get_support(indices=True)
    array([3, 7])
    """

    criterion: Literal["mi", "fcq", "fcd"] = "mi"

    _rule = MEAN_REDUNDANCY

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        if self.criterion == "mi":
            return super()._select(data, resources)
        if self.criterion not in ("fcq", "fcd"):
            raise unknown("criterion", self.criterion, ("mi", "fcq", "fcd"))
        require_numbers(data.dataset, f"criterion={self.criterion!r}", 'Use criterion="mi".')
        k, self.relevance_ = self._resolve_k(), _f_statistic(data, resources)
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


def _f_statistic(data: TrainingSet, resources: Resources) -> Array:
    """With gaps, the F of a complete feature with the same evidence: (n - 1) R² is kept."""
    ranking = data.rank(ScoreSelection.of("r" if data.continuous else "f"), Settings(), resources)
    n, samples, df = ranking["n"], len(data.y), max(len(data.classes) - 1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        if data.continuous:
            explained = ranking["r"] ** 2
        else:
            explained = 1 / (1 + np.maximum(n - df - 1, 1) / (df * ranking["f"]))
        explained *= (n - 1) / (samples - 1)
        f = (samples - df - 1) / df * explained / (1 - explained)
    return np.asarray(f if data.continuous else np.where(n < samples, f, ranking["f"]))


def _correlations(data: TrainingSet, pick: int, resources: Resources) -> Array:
    """Each feature's absolute correlation with the pick; the others' mean where it has none."""
    values = to_dense(data.dataset.read([pick])).ravel().astype(np.float64)
    finite = values[np.isfinite(values)]
    if len(finite) < 3 or finite.min() == finite.max() or np.isinf(values).any():
        return np.zeros(data.dataset.shape[1])
    against_pick = replace(data, y=values, classes=[])
    with muted():
        ranking = against_pick.rank(
            ScoreSelection.of("r"), Settings(), replace(resources, progress=False)
        )
    sizes = np.abs(ranking["r"])
    return np.where(np.isnan(sizes), np.nanmean(sizes), sizes)


class JMI(_GreedyFilter):
    """Joint mutual information (Yang and Moody).

    Each pick has the highest mean of I(X, S; Y) over the earlier picks S.

    Parameters
    ----------
    k, bins
        As in `MRMR`.
    binning, positive, reference, target, normalize, threads, memory, progress
        As in `fastfs.rank`.
    cv
        As in `Filter`.

    Attributes
    ----------
    order_, pick_scores_, relevance_ : ndarray
        As in `MRMR`.

    References
    ----------
    - Yang and Moody (1999). Data visualization and feature selection: new algorithms for
      nongaussian data. NIPS 12.
    - Brown, Pocock, Zhao and Luján (2012). Conditional likelihood maximisation. JMLR 13, 27-66.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 50))
    >>> y = X[:, 3] + X[:, 7] > 0
    >>> fastfs.select.JMI(2).fit(X, y).get_support(indices=True)
    array([3, 7])
    """

    _rule = MEAN_CONDITIONAL


class CMIM(_GreedyFilter):
    """Conditional mutual information maximisation (Fleuret).

    Each pick has the highest minimum of I(X; Y | S) over the earlier picks S.

    Parameters
    ----------
    k, bins
        As in `MRMR`.
    binning, positive, reference, target, normalize, threads, memory, progress
        As in `fastfs.rank`.
    cv
        As in `Filter`.

    Attributes
    ----------
    order_, pick_scores_, relevance_ : ndarray
        As in `MRMR`.

    References
    ----------
    - Fleuret (2004). Fast binary feature selection with conditional mutual information. JMLR 5,
      1531-1555.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 50))
    >>> y = X[:, 3] + X[:, 7] > 0
    >>> fastfs.select.CMIM(2).fit(X, y).get_support(indices=True)
    array([3, 7])
    """

    _rule = LEAST_CONDITIONAL
