"""Each feature's range, on which ReliefF measures the difference between two samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse
from fastfs.data.categorical_features import categorical_mask
from fastfs.data.dataset import Dataset
from fastfs.data.entries import per_entry
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.select.base import refuse_infinite
from fastfs.summaries.feature_moments import feature_moments

#: Below this share of non-zero values, visiting them one by one beats the vector instructions.
_SPARSE_SHARE = 1 / 12


@dataclass(frozen=True)
class Ranges:
    """`(x - low) * scale` runs from 0 to 1. Each array has an entry per feature."""

    low: Array
    #: 0 for a constant.
    scale: Array
    #: The standard deviation, as a share of the range.
    sd: Array
    #: The share of the samples that have a value.
    present: Array
    categorical: Array
    #: Whether the feature has categories or missing values.
    mixed: Array
    #: Whether it is not mixed, and so seldom stored that it is best left sparse.
    sparse: Array

    @classmethod
    def of(cls, dataset: Dataset, resources: Resources) -> Self:
        samples, features = dataset.shape
        moments = feature_moments(dataset, resources)
        count, stored, squares = moments.count[0], moments.stored[0], moments.squares[0]
        refuse_infinite(dataset, squares)
        low, high = np.tile(np.where(stored < count, 0, np.nan), (2, 1))
        cost = Cost(16 * dataset.matrix.sparse, per_feature=16)
        for _, columns, (least, most) in map_tiles(dataset, _extremes, resources, cost):
            low[columns], high[columns] = np.fmin(low[columns], least), np.fmax(high[columns], most)
        scale = 1 / np.where(high > low, high - low, np.inf)
        categorical = categorical_mask(dataset)
        categorical = np.zeros(features, bool) if categorical is None else categorical
        mixed = categorical | (count < samples)
        sparse = ~mixed & (stored < _SPARSE_SHARE * samples) & dataset.matrix.sparse
        sd = np.sqrt(squares / np.maximum(count, 1)) * scale
        return cls(np.nan_to_num(low), scale, sd, count / samples, categorical, mixed, sparse)


def _extremes(block: Block, _rows: slice, _columns: slice) -> tuple[Array, Array]:
    if not is_sparse(block):
        return np.fmin.reduce(block), np.fmax.reduce(block)
    low, high = np.full((2, block.shape[1]), np.nan)
    columns = per_entry(np.arange(block.shape[1]), block, 1)
    values = block.data.astype(np.float64)
    np.fmin.at(low, columns, values)
    np.fmax.at(high, columns, values)
    return low, high
