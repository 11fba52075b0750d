"""ReliefF: features that differ between near neighbours of different classes."""

from dataclasses import dataclass, replace

import numpy as np

from fastfs._utils.types import Array, Block, Columns, FeatureCount
from fastfs.data.blocks import frozen, to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.entries import per_entry, with_values
from fastfs.engine.maps import map_columns
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.errors import whole_number
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Comparing
from fastfs.select.multivariate.relief.neighbours import nearest_neighbours
from fastfs.select.multivariate.relief.ranges import Ranges
from fastfs.select.ties import best_first
from fastfs_kernels.select.relief import dense_relief, sparse_relief

#: Cells that are made dense float64 at a time.
_CELLS = 1 << 18


@dataclass(eq=False, repr=False)
class ReliefF(Comparing):
    """Keeps the features that tell near neighbours of different classes apart (Kononenko).

    It finds features that matter only together, as in XOR. A feature's score is its mean
    difference between each sample and its nearest misses, in the other classes, less that with
    its nearest hits, in its own. The other classes count in proportion to their size. With a
    continuous target, a hit is a sample whose target is within one standard deviation.

    A difference is a share of the feature's range, or 0 or 1 for a category. The distance between
    samples is their mean difference over the features that both have. Time grows with the square
    of the number of samples.

    Parameters
    ----------
    k : int, "all" or "auto", default 10
        How many features to keep.
    n_neighbors : int, default 10
        The nearest hits of each sample, and its nearest misses in each other class.
    memory : str or float, default "1GB"
        The budget for working memory. Data that exceeds it is read several times.
    positive, reference, target, normalize, threads, progress
        As in `fastfs.rank`.
    cv
        As in `Filter`.

    Attributes
    ----------
    order_ : ndarray of shape (k,)
        The positions of the features kept, best first: by score, times the root of the share of
        samples that have a value.
    scores_ : ndarray of shape (n_features,)
        From -1 to 1, and near 0 for noise. Features that never vary score 0, and come last.

    References
    ----------
    - Kononenko (1994). Estimating attributes: analysis and extensions of RELIEF. ECML, 171-182.
    - Robnik-Šikonja and Kononenko (2003). Theoretical and empirical analysis of ReliefF and
      RReliefF. Mach Learn 53, 23-69.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 10))
    >>> xor = (X[:, 3] > 0) ^ (X[:, 7] > 0)
    >>> fastfs.select.ReliefF(2).fit(X, xor).get_support(indices=True)
    array([3, 7])
    """

    k: FeatureCount = 10
    n_neighbors: int = 10

    _takes_categories = _nonlinear = True

    def details(self) -> Columns:
        return {"score": self.scores_[self.order_]}

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        k, y = self._resolve_k(), data.y
        count = min(whole_number("n_neighbors", self.n_neighbors, 1), len(y))
        ranges = Ranges.of(data.dataset, resources)
        near = float(y.std(ddof=1)) if data.continuous else 0.0
        neighbours = nearest_neighbours(data.dataset, ranges, y, near, count, resources)
        self.scores_ = _scores(data.dataset, ranges, neighbours, _weights(data), resources)
        evidence = self.scores_ * np.sqrt(ranges.present)  # Few values give an erratic score.
        return best_first(np.where(ranges.scale > 0, evidence, np.nan))[:k]


def _weights(data: TrainingSet) -> Array:
    """`[sample, group]`: what the mean difference from a group's neighbours adds to a score."""
    samples = len(data.y)
    if data.continuous:
        return frozen(np.tile([-1.0, 1.0], (samples, 1)) / samples)
    sizes = np.bincount(data.y)
    weights = sizes / (samples - sizes[data.y, None])
    weights[np.arange(samples), data.y] = -1
    return frozen(weights / samples)


def _scores(
    dataset: Dataset, ranges: Ranges, neighbours: Array, weights: Array, resources: Resources
) -> Array:
    samples, features = dataset.shape
    # Beside categories, whose every difference is 1, numbers would always score less. As in
    # Urbanowicz and others (2018), a difference of over one standard deviation then counts as 1.
    limits = np.where(ranges.categorical, 0, ranges.sd if ranges.categorical.any() else np.inf)
    units = np.stack([ranges.low, ranges.scale, limits])
    each = frozen(weights / np.maximum((neighbours >= 0).sum(2), 1))
    as_neighbour = np.zeros(samples + 1)
    if ranges.sparse.any():
        for column in np.moveaxis(neighbours, 2, 0):
            np.add.at(as_neighbour, column, each)
    sparse = ranges.sparse & ~ranges.categorical.any()

    def score(block: Block, _: slice, columns: slice) -> Array:
        stored = sparse[columns]
        scores, dense = np.zeros(len(stored)), np.flatnonzero(~stored)
        step = max(min(block.size, _CELLS) // samples, 1)
        for start in range(0, len(dense), step):
            run = dense[start : start + step]
            values = block[:, run] if stored.any() else block[:, start : start + step]
            values, found = frozen(to_dense(values), np.float64), np.zeros(len(run))
            dense_relief(values, frozen(units[:, columns.start + run]), neighbours, weights, found)
            scores[run] = found
        if stored.any():
            part = block[:, stored]
            values = part.data * per_entry(ranges.scale[columns][stored], part, 1)
            found = as_neighbour[:-1] @ with_values(part, np.abs(values))
            rows, offsets = frozen(part.indices, np.int32), frozen(part.indptr, np.int64)
            sparse_relief(frozen(values), rows, offsets, neighbours, each, found)
            scores[stored] = found
        return scores

    scores, reserved = np.empty(features), neighbours.nbytes + 2 * weights.nbytes
    resources = replace(resources, memory=resources.memory - min(reserved, resources.memory // 2))
    cost = Cost(48 if dataset.matrix.sparse else 8, per_feature=32, per_sample=48)
    for _, columns, part in map_columns(dataset, score, resources, cost, "Scoring"):
        scores[columns] = part
    return scores
