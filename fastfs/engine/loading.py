"""Bringing all the values of a Dataset into memory."""

from dataclasses import replace

import numpy as np

from fastfs._utils.types import Block
from fastfs.data.blocks import stack
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import Matrix
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost, value_bytes
from fastfs.engine.resources import Resources


def loaded_bytes(matrix: Matrix) -> int:
    """The memory that all of a matrix's stored values take."""
    return matrix.n_values * value_bytes(matrix)


def load_values(dataset: Dataset, resources: Resources, purpose: str) -> Block:
    """All the values, not to be written to. Data that is not in memory must fit the budget."""
    matrix = dataset.matrix
    if matrix.resident and dataset.rows is None:
        return matrix.read_whole()
    if not matrix.resident:
        resources.require(loaded_bytes(matrix), purpose)
    return dataset.read()


def load_in_blocks(dataset: Dataset, resources: Resources) -> Block:
    """All values, worked out a block at a time so that the temporaries stay within the budget."""
    matrix = dataset.matrix
    cost = Cost(per_value=16)
    if matrix.sparse:
        tiles = map_tiles(dataset, lambda block, *_: block, resources, cost)
        return stack([block for *_, block in tiles], axis=0 if matrix.by_rows else 1).copy()
    values = np.empty(dataset.shape, matrix.dtype)

    def put(block: Block, samples: slice, features: slice) -> None:
        values[samples, features] = block

    list(map_tiles(dataset, put, replace(resources, client=None), cost))  # In this process.
    return values
