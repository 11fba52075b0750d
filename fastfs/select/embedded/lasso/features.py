"""The standardised features, which are never formed: only scanned, or read a few at a time."""

from functools import partial

import numpy as np
from scipy import sparse

from fastfs._utils.types import Array, Block
from fastfs.data.dataset import Dataset
from fastfs.data.entries import axis_sums, fill_missing, per_entry, values_of
from fastfs.data.views import Mapped
from fastfs.engine.centred import Centred
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.errors import counted, warn
from fastfs.select.base import refuse_infinite
from fastfs.summaries.feature_moments import feature_moments


class Standardised:
    """(X - `mean`) × `scale`, as `StandardScaler` gives it, with 0 for a missing value."""

    def __init__(self, dataset: Dataset, weights: Array | None, resources: Resources) -> None:
        samples, moments = dataset.shape[0], feature_moments(dataset, resources)
        count, squares, self.mean = moments.count[0], moments.squares[0], moments.mean[0]
        refuse_infinite(dataset, squares)
        self.mean, variance = np.nan_to_num(self.mean), squares / np.maximum(count, 1)
        if weights is not None:
            self.mean, variance = _weighted(dataset, weights, self.mean, resources)
        self.scale = 1 / np.sqrt(np.where((squares > 0) & (variance > 0), variance, np.inf))
        if (gaps := samples - count).any():
            warn(
                f"The lasso took {counted(gaps.sum(), 'missing value')} in "
                f"{counted(np.count_nonzero(gaps), 'feature')} to be the feature's mean. To fill "
                "them another way, use fastfs.prepare.Impute (--impute)."
            )
            filling = Mapped(dataset.matrix, partial(fill_missing, self.mean), keeps_zeros=True)
            dataset = dataset.with_matrix(filling)
        stored = moments.stored[0] + gaps
        filled = stored == samples
        self._centred = Centred(
            dataset, resources, self.mean[None], filled=filled[None], weights=self.scale
        )
        self.sparse = dataset.matrix.sparse
        #: What `columns` leaves in each feature, so that a sparse one keeps its zeros.
        self.offsets = self.mean * self.scale * (self.sparse & ~filled)
        #: The memory for each feature in `columns`, with the copies that the solver makes.
        self.sizes = 72 * stored if self.sparse else np.full(len(stored), 8 * samples)

    def products(self, residuals: Array) -> Array:
        """Each feature's product with each column of `residuals`."""
        return self._centred.transposed_times(residuals)

    def columns(self, first: Array, features: Array) -> Block:
        """The columns `first`, then some features, given in ascending order."""
        samples, free = first.shape
        parts = self._centred.tiles_of(features)
        if self.sparse:
            blocks = [part for _, _, part in parts]
            join = sparse.vstack if self._centred.dataset.matrix.by_rows else sparse.hstack
            blocks = [join(blocks).tocsc()] if blocks else []
            return sparse.hstack([sparse.csc_array(first), *blocks], format="csc")
        columns = np.empty((samples, free + len(features)), order="F")
        columns[:, :free] = first
        for rows, places, part in parts:
            columns[:, free:][rows, places] = part
        return columns


def _weighted(
    dataset: Dataset, weights: Array, centre: Array, resources: Resources
) -> tuple[Array, Array]:
    """Weighted means and variances, summed around `centre` so that no digits are lost."""

    def sums(block: Block, rows: slice, columns: slice) -> Array:
        values = values_of(block) - per_entry(centre[columns], block, 1)
        share, present = per_entry(weights[rows], block, 0), ~np.isnan(values)
        values = np.where(present, values, 0)
        found = np.array([axis_sums(share * present * values**n, block, 1) for n in range(3)])
        if dataset.matrix.sparse:
            stored = axis_sums(np.ones(len(values)), block, 1)
            zeros = (weights[rows].sum() - axis_sums(share, block, 1)) * (stored < block.shape[0])
            found += [zeros * (-centre[columns]) ** n for n in range(3)]
        return found

    total = np.zeros((3, len(centre)))
    for _, columns, part in map_tiles(dataset, sums, resources, Cost(56, per_feature=64)):
        total[:, columns] += part
    shift, square = total[1:] / np.where(total[0] > 0, total[0], np.inf)
    return centre + shift, square - shift**2
