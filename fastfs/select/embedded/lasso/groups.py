"""Which columns the penalty takes together: the levels of a category, and otherwise each alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.types import Array
from fastfs.learners.encoding import NUMBER, Encoding


@dataclass(frozen=True)
class Groups:
    """Runs of adjacent columns. A number and the mark of its gaps are two groups.

    As one, a single gap would raise the number's penalty by the root of 2.
    """

    #: The first column, the number of columns and the feature of each group.
    starts: Array
    widths: Array
    features: Array

    @classmethod
    def of(cls, encoding: Encoding) -> Self:
        follows = np.diff(encoding.features, prepend=-1) == 0
        starts = np.flatnonzero(~follows | np.roll(encoding.kinds == NUMBER, 1))
        widths = np.diff(starts, append=len(follows))
        return cls(starts, widths, encoding.features[starts])

    @property
    def weights(self) -> Array:
        """The root of the degrees of freedom (Yuan and Lin 2006)."""
        return np.asarray(np.sqrt(np.maximum(self.widths - 1, 1)))

    def norms(self, by_column: Array) -> Array:
        if len(by_column) == len(self.starts):
            return np.asarray(np.abs(by_column))
        return np.asarray(np.sqrt(np.add.reduceat(np.square(by_column), self.starts)))

    def largest(self, by_group: Array) -> Array:
        """For each feature, the largest value of its groups that is not NaN."""
        firsts = np.flatnonzero(np.diff(self.features, prepend=-1))
        return np.asarray(np.fmax.reduceat(by_group, firsts))

    def columns(self, groups: Array) -> Array:
        widths = self.widths[groups]
        shifts = self.starts[groups] - (widths.cumsum() - widths)
        return np.asarray(np.arange(widths.sum()) + shifts.repeat(widths))
