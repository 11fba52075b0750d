"""Counts, means and centred squares of each feature, for the estimators and the classical tests."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.engine.resources import Resources
from fastfs.types import Array


@dataclass(frozen=True)
class Description:
    """Each array is classes × features, over the values that are not missing."""

    count: Array
    nonzero: Array
    mean: Array
    squares: Array

    def merged(self) -> Self:
        """All classes as one."""
        if len(self.count) == 1:
            return self
        count, nonzero = (part.sum(0, keepdims=True) for part in (self.count, self.nonzero))
        with np.errstate(all="ignore"):
            first = np.fmax.reduce(self.mean)  # Measured from here, a constant stays exact.
            offsets = np.where(self.count > 0, self.mean - first, 0)
            centre = (self.count * offsets).sum(0) / count
            squares = self.squares + self.count * (offsets - centre) ** 2
        return type(self)(count, nonzero, first + centre, squares.sum(0, keepdims=True))

    def of_features(self, features: Any) -> Self:
        return type(self)(*(part[:, features] for part in vars(self).values()))


def describe(dataset: Dataset, resources: Resources, codes: Array | None = None) -> Description:
    import warnings

    from fastfs.data.blocks import to_dense

    X = to_dense(dataset.read()).astype(float)
    codes = np.zeros(len(X), int) if codes is None else codes
    out = []
    with warnings.catch_warnings(action="ignore"):
        for c in range(codes.max() + 1):
            x = X[codes == c]
            f = np.fmax.reduce(x)
            m = f + np.nanmean(x - f, 0)
            m[np.isinf(x).any(0)] = np.nan
            sq = np.nansum((x - m) ** 2, 0)
            sq[np.isinf(x).any(0)] = np.nan
            out.append([(x == x).sum(0), ((x != 0) & (x == x)).sum(0), m, sq])
    return Description(*np.array(out).transpose(1, 0, 2))
