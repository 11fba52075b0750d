"""Mutual information between binned features and other coded variables."""

from collections.abc import Sequence

import numpy as np

from fastfs._utils.types import Array
from fastfs.select.information.binned import BinnedBlock, BinnedFeatures
from fastfs_kernels.select.information import MEAN_CONDITIONAL, update_scores


def xlogx_table(samples: int) -> Array:
    """n log n for every count."""
    counts = np.arange(samples + 1.0)
    table: Array = counts * np.log(np.maximum(counts, 1))
    return table


def joint_codes(columns: Sequence[Array], samples: int) -> Array:
    """One code for each combination of codes, and 0 where any of them is missing."""
    key, levels = np.ones(samples, np.int64), 1
    for column in columns:
        count = int(column.max())
        key = np.where((key > 0) & (column > 0), (key - 1) * count + column, 0)
        levels *= count
        if levels > samples:  # Most combinations cannot occur.
            seen, key = np.unique(key, return_inverse=True)
            key, levels = key + int(seen[0] > 0), len(seen)
    return key


def strata(columns: Sequence[Array], samples: int) -> Array:
    """`joint_codes` to condition on, in which a gap is a level.

    Otherwise a column that is mostly missing would leave too few samples to show anything.
    """
    return joint_codes([each.astype(np.intp) + (each.min() == 0) for each in columns], samples)


class PairedVariables:
    """The (Y, Z) pairs for which the kernel computes I(X; Y | Z), as cell codes and counts."""

    def __init__(self, samples: int, most: int, most_cells: int) -> None:
        dtype = np.uint16 if most_cells < 2**16 else np.int32
        self._cells = np.empty((most, samples), dtype)
        self._totals = np.zeros((most, most_cells + 1), np.int32)
        self._shapes = np.empty((most, 2), np.int64)
        self._count = 0

    def add(self, y: Array, z: Array | None = None) -> None:
        """Both are codes from 1, with 0 for missing."""
        zs, ys = 1 if z is None else int(z.max()), int(y.max())
        cells = y.astype(np.int64) - 1
        if z is not None:
            cells += (z.astype(np.int64) - 1) * ys
            cells[z == 0] = zs * ys
        cells[y == 0] = zs * ys
        self._cells[self._count], self._shapes[self._count] = cells, (zs, ys)
        self._totals[self._count] = np.bincount(cells, minlength=self._totals.shape[1])
        self._count += 1

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self._cells[: self._count], self._totals[: self._count], self._shapes[: self._count]


class ConditionalMI:
    """I(X; Y | Z) for any features X, times the share of the samples that have all three.

    Without that weight, a feature with few values would seem to tell much. `adjusted` takes off
    what chance gives, which grows with the number of levels.
    """

    def __init__(
        self, xlogx: Array, y: Array, z: Array | None = None, *, adjusted: bool = False
    ) -> None:
        cells = int(y.max()) * (1 if z is None else int(z.max()))
        self._xlogx, self._adjusted = xlogx, adjusted
        self._partners = PairedVariables(len(y), 1, cells)
        self._partners.add(y, z)

    def __call__(self, block: BinnedBlock, *_: slice) -> Array:
        count = len(block.levels)
        scores, start, sums = np.zeros((3, count))
        state = scores, start, sums, np.zeros(count, np.int64)
        partners = self._partners.arrays
        update_scores(tuple(block), partners, MEAN_CONDITIONAL, self._adjusted, self._xlogx, state)
        return np.asarray(sums)


def mutual_information(
    features: BinnedFeatures, y: Array, z: Array | None = None, *, adjusted: bool = False
) -> Array:
    """Each feature's `ConditionalMI` with the codes `y`, perhaps given `z`."""
    measure = ConditionalMI(xlogx_table(len(y)), y, z, adjusted=adjusted)
    return np.concatenate(list(features.map(measure)))
