"""The standard units in which the Gaussian models of incomplete data work."""

from dataclasses import dataclass, replace

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import in_memory
from fastfs.engine.loading import load_in_blocks
from fastfs.engine.resources import Resources
from fastfs.prepare.views import mapped


@dataclass(frozen=True)
class Units:
    """Each feature's mean and standard deviation. A constant one tells the model nothing."""

    mean: Array
    sd: Array

    def standard(self, block: Block, rows: slice, columns: slice) -> Array:
        """A dense block in standard units, with NaN for all that the model is not to see."""
        sd = self.sd[columns]
        values: Array = (to_dense(block) - self.mean[columns]) / np.where(sd > 0, sd, np.nan)
        values[np.isinf(values)] = np.nan
        return values

    def original(self, values: Array, features: Array) -> Array:
        restored: Array = self.mean[features] + self.sd[features] * values
        return restored

    def for_iterating(self, dataset: Dataset, resources: Resources) -> tuple[Dataset, Resources]:
        """The dataset in standard units, held in memory if that is cheap, and the budget left."""
        view, size = mapped(dataset, self.standard), 8 * dataset.shape[0] * dataset.shape[1]
        if size > resources.memory / 3:
            return view, resources
        left = replace(resources, memory=resources.memory - size)
        return Dataset(in_memory(load_in_blocks(view, left))), left
