"""Littlestone's Winnow."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real

import numpy as np
from scipy import sparse

from fastfs._utils.types import Array, Block, FeatureCount
from fastfs.data.blocks import frozen, is_sparse
from fastfs.data.dataset import Dataset
from fastfs.data.entries import axis_sums, values_of
from fastfs.engine.maps import map_rows, map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, whole_number
from fastfs.learners.estimators import Seed, resolve_seed
from fastfs.learners.training_set import TrainingSet
from fastfs.select.embedded.base import Embedded
from fastfs.select.ties import best_first
from fastfs_kernels.select.learners import winnow_epoch

#: Weights stay below e to this power, so that their sums are finite.
_LARGEST_EXPONENT = 300
_MOST_STEPS = 1 << 16
#: Limits one kernel call, since Ctrl-C is handled only between calls.
_VOTES_PER_CALL = 1 << 25
_COST = Cost(per_value=32, per_feature=16, per_sample=8)


@dataclass(eq=False, repr=False)
class Winnow(Embedded):
    """Balanced Winnow: a linear threshold unit that learns by multiplying its weights.

    A feature is active where it is above its mean (below, if the mean is negative): for 0/1 data,
    where it is 1. As a classifier it predicts from all features. As a selector it keeps the `k`
    most important.

    Parameters
    ----------
    k : int, "all" or "auto"
        The number of features to keep.
    rate : float
        After each mistake, the active features' positive weights for the true class are multiplied
        by this and their negative ones divided, and the reverse for the class that won.
    epochs : int
        The most passes over the data. If mistakes remain, the exponents are averaged over the run.
    random_state : int or RandomState, optional
        Seeds the random draws. None is the same as 0.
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
    coef_, intercept_ : ndarray
        The weights of the active features, and the thresholds.
    feature_importances_ : ndarray
        Each feature's largest weight, in size.
    classes_ : ndarray
        The classes.

    References
    ----------
    - Littlestone (1988). Learning quickly when irrelevant attributes abound. Mach Learn 2, 285-318.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).integers(2, size=(400, 50))
    >>> fastfs.select.Winnow(2).fit(X, X[:, 3] | X[:, 7]).get_support(indices=True)
    array([3, 7])
    """

    k: FeatureCount = 10
    _: KW_ONLY
    rate: float = 1.2
    epochs: int = 30
    random_state: Seed = None

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        if not isinstance(self.rate, Real) or not 1 < float(self.rate) <= 1000:
            raise InputError(f"rate must be above 1 and at most 1000, not {self.rate!r}.")
        k = self._resolve_k()
        self.means_: Array = _finite_means(data.dataset, resources)
        active = self._all_active(data.dataset, resources)
        weights = 2 * np.sinh(self._train(active, data.y, len(data.classes)))
        self.coef_: Array = weights[:-1].T
        self.intercept_: Array = weights[-1]
        self.feature_importances_ = np.abs(self.coef_).max(axis=0)
        return best_first(self.feature_importances_)[:k]

    def _train(self, active: sparse.csr_array, y: Array, classes: int) -> Array:
        """The logarithm of the positive weight, for each feature and class."""
        epochs, unit = whole_number("epochs", self.epochs, 1), np.log(self.rate)
        random = np.random.default_rng(resolve_seed(self.random_state))
        most = min(int(_LARGEST_EXPONENT / unit), _MOST_STEPS)
        weight_of = np.sinh(unit * np.arange(-most, most + 1))
        pattern = frozen(active.indptr, np.int64), frozen(active.indices, np.int32), frozen(y)
        steps, step_sums = np.zeros((2, active.shape[1], classes), np.int64)
        batch = max(1, _VOTES_PER_CALL * len(y) // (active.nnz * classes))
        self.mistakes_: list[int] = []
        for epoch in tracked(range(epochs), epochs, "Learning", self.progress):
            order, state = random.permutation(len(y)), (weight_of, steps, step_sums)
            mistakes = (
                winnow_epoch(*pattern, order[at : at + batch], *state, epoch * len(y) + at)
                for at in range(0, len(y), batch)
            )
            self.mistakes_.append(sum(mistakes))
            if not self.mistakes_[-1]:
                return np.asarray(unit * steps)
        return np.asarray(unit * (steps - step_sums / (epochs * len(y))))

    def _all_active(self, dataset: Dataset, resources: Resources) -> sparse.csr_array:
        """Which features are active in each sample, with a last one that always is."""
        parts, size = [], 0
        for *_, part in map_rows(dataset, self._active, resources, _COST):
            parts.append(sparse.hstack([part, np.ones((part.shape[0], 1), bool)], format="csr"))
            size += 10 * part.nnz
            if size > resources.memory:
                seen = sum(part.shape[0] for part in parts) / dataset.shape[0]
                resources.require(size / seen, "hold the active features for Winnow")
        return sparse.vstack(parts, format="csr")

    def _active(self, block: Block, *_: slice) -> sparse.csr_array:
        if not is_sparse(block):
            return sparse.csr_array(_beyond(block, self.means_))
        marks = _beyond(block.data, self.means_[block.indices])
        active = sparse.csr_array((marks, block.indices, block.indptr), block.shape, copy=True)
        active.eliminate_zeros()
        return active.sorted_indices()

    def _votes(self, dataset: Dataset) -> Array:
        def votes(block: Block, *_: slice) -> Array:
            return np.asarray(self._active(block) @ self.coef_.T + self.intercept_)

        parts = map_rows(dataset, votes, Resources.of(self.threads, self.memory), _COST)
        return np.concatenate([part for _, _, part in parts])


def _beyond(values: Array, means: Array) -> Array:
    return np.where(means < 0, values < means, values > means)


def _finite_means(dataset: Dataset, resources: Resources) -> Array:
    def totals(block: Block, *_: slice) -> tuple[Array, Array]:
        finite = np.isfinite(values := values_of(block))
        return axis_sums(np.where(finite, values, 0), block, 1), axis_sums(~finite, block, 1)

    sums = np.zeros((2, dataset.shape[1]))
    for _, features, part in map_tiles(dataset, totals, resources, _COST):
        sums[:, features] += part
    return np.asarray(sums[0] / np.maximum(dataset.shape[0] - sums[1], 1))
