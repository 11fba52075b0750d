"""The standardised features, which are never formed: only scanned, or read a few at a time."""

import numpy as np
from scipy import sparse

from fastfs._utils.types import Array, Block
from fastfs.engine.centred import Centred
from fastfs.engine.layout import row_major
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.learners.encoding import weighted_moments
from fastfs.learners.training_set import TrainingSet
from fastfs.summaries.feature_moments import FeatureMoments
from fastfs_kernels.lanes import LANES
from fastfs_kernels.select.gradients import ROWS, centred_products


class Standardised:
    """(X - `mean`) × `scale`, as `StandardScaler` gives it. X has no gaps: see `Encoding`."""

    def __init__(
        self, data: TrainingSet, moments: FeatureMoments, levels: Array, resources: Resources
    ) -> None:
        """`levels` marks the indicators of all levels of a category. Each is divided by the root
        of its mean, so that the norm of their coefficients is the spread of the category's effect.
        """
        dataset, samples, squares = data.dataset, len(data.y), moments.squares[0]
        self.mean, variance = np.nan_to_num(moments.mean[0]), squares / samples
        if data.weights is not None:
            self.mean, variance = weighted_moments(dataset, data.weights, self.mean, resources)
        variance = np.where(levels, self.mean, variance)
        self.scale = 1 / np.sqrt(np.where((squares > 0) & (variance > 0), variance, np.inf))
        stored = moments.stored[0]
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
        if self.sparse:
            return self._centred.transposed_times(residuals)
        count = residuals.shape[1]

        def multiply(block: Block, samples: slice, features: slice) -> Array:
            vectors = np.pad(residuals[samples], ((0, -len(block) % ROWS), (0, 0)))
            vectors = vectors.reshape(-1, ROWS, count).swapaxes(1, 2).copy()
            centres, parts = self.mean[features], []
            for values, pitch, width in row_major(block):
                sums = np.zeros((-(-width // LANES), count, LANES))
                centred_products(values, len(block), pitch, centres[:width], vectors, sums.ravel())
                parts.append(sums.swapaxes(1, 2).reshape(-1, count)[:width])
                centres = centres[width:]
            return np.concatenate(parts)

        total, cost = np.zeros((len(self.mean), count)), Cost(2, 16 * count, 8 * count)
        for _, features, part in map_tiles(
            self._centred.dataset, multiply, self._centred.resources, cost, "Projecting"
        ):
            total[features] += part
        total *= self.scale[:, None]
        return total

    def columns(self, first: Array, features: Array) -> Block:
        """The columns `first`, then some features, given in ascending order."""
        samples, free = first.shape
        parts = self._centred.tiles_of(features) if len(features) else ()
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
