"""AdaBoost on decision stumps, in which each round chooses a feature."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from fastfs._utils.types import Array, Bins, Data, FeatureCount, PerSample
from fastfs.data.blocks import frozen, is_sparse, to_dense
from fastfs.data.dataset import Dataset
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import whole_number
from fastfs.learners.training_set import TrainingSet
from fastfs.select.embedded.base import Embedded
from fastfs.select.information.binned import MOST_BINS, BinnedFeatures, BinRule, binned
from fastfs.select.ties import TIE, best, best_first
from fastfs_kernels.select.information import best_stumps

#: A stump without errors is weighed as if it had this rate.
_LEAST_ERROR = 1e-10


@dataclass(eq=False, repr=False)
class BoostedStumps(Embedded):
    """AdaBoost (SAMME for more than two classes) on one-threshold classifiers.

    Each round takes the stump with the lowest weighted error. Missing values join the better side,
    or are set against all others. It is a classifier as well as a selector.

    Parameters
    ----------
    k : int, "all" or "auto", optional
        Keep the `k` most important features; if fewer were used, the best single stumps make up the
        number. By default all that were used.
    rounds : int
        The number of stumps.
    bins : int or "auto"
        Thresholds lie between so many quantiles, so the search is exact for features with no more
        distinct values than that.
    target : {"auto", "classes", "continuous"}
        Pass "classes" if whole numbers with few samples each are classes.
    normalize, threads, memory, progress
        As in `fastfs.rank`.
    cv
        As in `Filter`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the features kept, most important first.
    stumps_ : DataFrame
        A row for each round.
    feature_importances_ : ndarray
        Each feature's share of the stumps' weight.
    classes_ : ndarray
        The classes.

    References
    ----------
    - Freund and Schapire (1997). A decision-theoretic generalization of on-line learning and an
      application to boosting. J Comput Syst Sci 55, 119-139.
    - Zhu, Zou, Rosset and Hastie (2009). Multi-class AdaBoost. Stat Interface 2, 349-360.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(400, 50))
    >>> y = X[:, 3] + X[:, 7] > 0
    >>> fastfs.select.BoostedStumps(2).fit(X, y).get_support(indices=True)
    array([3, 7])
    """

    k: FeatureCount | None = None
    _: KW_ONLY
    rounds: int = 100
    bins: Bins = MOST_BINS

    _nonlinear = True

    def fit(
        self,
        X: Data,
        y: "PerSample | None" = None,
        sample_weight: "PerSample | None" = None,
        groups: "PerSample | None" = None,
    ) -> Self:
        """Boost the stumps, and so choose the features.

        Parameters
        ----------
        X, y
            As `data` and `y` in `fastfs.rank`, but `y` is paired with a DataFrame by position.
        sample_weight : array or str, optional
            The weights of the samples in the first round, or the name of their column.
        groups : array or str, optional
            Samples that share a group, such as a patient, share their fold under ``k="auto"``.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups)

    def predict_proba(self, X: Data) -> Array:
        """Class probabilities, as the additive logistic model behind AdaBoost gives them.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Samples × features.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return np.asarray(softmax(self._votes(self._open_for_votes(X)), axis=1))

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        k, y = None if self.k is None else self._resolve_k(), frozen(data.y, np.int32)
        shares = np.ones(len(y)) if data.weights is None else data.weights
        shares = shares / shares.sum()
        self.prior_ = np.bincount(y, shares)
        with binned(data.dataset, BinRule.of(self.bins), resources) as features:
            # The classes count equally here, or every stump would ignore a rare one.
            alone = _best_stumps(features, y, shares / self.prior_[y])[0]
            columns = ["feature", "threshold", "low", "high", "missing", "error", "weight"]
            self.stumps_ = stumps = pd.DataFrame(self._boost(features, y, shares), columns=columns)
            raw = zip(_columns(data.dataset, stumps), stumps.itertuples(), strict=True)
            stumps["threshold"] = [
                _threshold(values, features.column(stump.feature), stump.threshold)
                for values, stump in raw
            ]
        # A stump that gives one class on both sides only shifts the balance of the classes.
        real = stumps[(stumps.low != stumps.high) | (stumps.low != stumps.missing)]
        used = real.feature.to_numpy(np.intp)
        weights = np.bincount(used, real.weight.to_numpy(np.float64), self.n_features_in_)
        self.feature_importances_ = weights / (weights.sum() or 1)
        order = best_first(alone)
        order = order[best_first(self.feature_importances_[order])]
        return order[: len(np.unique(used)) if k is None else k]

    def _boost(
        self, features: BinnedFeatures, y: Array, weights: Array
    ) -> Iterator[tuple[float, ...]]:
        """Yield the rows of `stumps_`, with the last code on the low side as the threshold."""
        rounds, classes = whole_number("rounds", self.rounds, 1), len(self.prior_)
        for _ in tracked(range(rounds), rounds, "Boosting", self.progress):
            right, stumps = _best_stumps(features, y, weights)
            feature = best(right)
            if right[feature] <= 1 / classes + TIE:
                return
            cut, low, high, missing = stumps[feature].tolist()
            codes = features.column(feature)
            wrong = np.where(codes == 0, missing, np.where(codes <= cut, low, high)) != y
            error = weights[wrong].sum()
            boost = (classes - 1) * (1 - error) / max(error, _LEAST_ERROR)
            yield feature, cut, low, high, missing, error, np.log(boost)
            if not wrong.any():
                return
            weights[wrong] *= boost
            weights /= weights.sum()

    def _votes(self, dataset: Dataset) -> Array:
        samples = np.arange(dataset.shape[0])
        if not len(self.stumps_):
            return np.tile(np.log(self.prior_), (len(samples), 1))
        votes = np.zeros((len(samples), len(self.classes_)))
        raw = zip(_columns(dataset, self.stumps_), self.stumps_.itertuples(), strict=True)
        for values, stump in raw:
            sides = np.where(values <= stump.threshold, stump.low, stump.high)
            votes[samples, np.where(np.isnan(values), stump.missing, sides)] += stump.weight
        return votes


def _best_stumps(features: BinnedFeatures, y: Array, weights: Array) -> tuple[Array, Array]:
    totals = np.bincount(y, weights)
    stumps = np.zeros((features.n_features, 4), np.int32)
    parts = features.map(
        lambda block, at: best_stumps(tuple(block), y, weights, totals, stumps[at])
    )
    return np.concatenate(list(parts)), stumps


def _columns(dataset: Dataset, stumps: pd.DataFrame) -> Iterator[Array]:
    """The values of each stump's feature, from one read."""
    used, places = np.unique(stumps.feature.to_numpy(np.intp), return_inverse=True)
    block = dataset.read(used)
    block = block.tocsc() if is_sparse(block) else block
    return (to_dense(block[:, [place]]).ravel().astype(np.float64) for place in places)


def _threshold(values: Array, codes: Array, cut: int) -> float:
    """Halfway between the two sides, where that is a number that separates them."""
    low = float(values[(codes > 0) & (codes <= cut)].max(initial=-np.inf))
    high = float(values[codes > cut].min(initial=np.inf))
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low
