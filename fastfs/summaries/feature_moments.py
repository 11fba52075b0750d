"""Counts, means and centred squares of each feature, for the estimators and the classical tests."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.dataset import Dataset
from fastfs.engine.grouping import Grouping
from fastfs.engine.resources import Resources
from fastfs.engine.summarise import summarise
from fastfs.engine.summary import Parts
from fastfs.summaries.moments import Moments
from fastfs.summaries.presence import Presence
from fastfs_kernels.moments.tables import COUNT, MEAN, SHIFT, SQUARES


@dataclass(frozen=True)
class FeatureMoments:
    """Each array is classes × features, over the values that are not missing.

    The mean of no values is NaN. An infinite value makes the mean and the squares NaN.
    """

    count: Array
    #: As `count`, less the zeros of a sparse matrix, or with `find_zeros` of any.
    stored: Array
    mean: Array
    squares: Array

    def merged(self) -> Self:
        """All classes as one."""
        if len(self.count) == 1:
            return self
        count, stored = (part.sum(0, keepdims=True) for part in (self.count, self.stored))
        with np.errstate(all="ignore"):
            first = np.fmax.reduce(self.mean)  # Measured from here, a constant stays exact.
            offsets = np.where(self.count > 0, self.mean - first, 0)
            centre = (self.count * offsets).sum(0) / count
            squares = self.squares + self.count * (offsets - centre) ** 2
        return type(self)(count, stored, first + centre, squares.sum(0, keepdims=True))

    def of_features(self, features: slice | Array) -> Self:
        return type(self)(*(part[:, features] for part in vars(self).values()))


def feature_moments(
    dataset: Dataset, resources: Resources, codes: Array | None = None, *, find_zeros: bool = False
) -> FeatureMoments:
    """`codes` gives each sample's class, from 0. Without them there is one class.

    `find_zeros` takes a second pass over each block of a dense matrix.
    """
    codes = np.zeros(dataset.shape[0], np.int32) if codes is None else codes
    grouping = Grouping(dataset.spread_codes(codes))
    kinds = (Moments, Presence) if find_zeros or dataset.matrix.sparse else (Moments,)
    summaries = [kind(grouping) for kind in kinds]
    return FeatureMoments(**summarise(dataset.matrix, summaries, _fields, resources))


def _fields(parts: Parts) -> Columns:
    table = parts[Moments].table
    count, mean, squares = table[:, COUNT], table[:, SHIFT] + table[:, MEAN], table[:, SQUARES]
    usable = np.isfinite(mean) & np.isfinite(squares)
    return {
        "count": count.astype(np.int64),
        "stored": parts[Presence].nonzero if Presence in parts else count.astype(np.int32),
        "mean": np.where(usable & (count > 0), mean, np.nan),
        "squares": np.where(count > 0, np.where(usable, squares, np.nan), 0),
    }
