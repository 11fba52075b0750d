"""Making lazy Datasets of prepared values, and loading them."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from fastfs.data.blocks import stack
from fastfs.data.dataset import Dataset
from fastfs.data.inputs import as_dataset
from fastfs.data.views import Mapped
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.types import Array, Block


def left_open(data: Any) -> Dataset:
    """`data` as a `Dataset` that outlives the call. Closing a view of it closes the file."""
    if isinstance(data, str | os.PathLike):
        from fastfs.data.opening import open

        return open(data)
    return as_dataset(data)


def mapped(
    dataset: Dataset,
    function: Callable[[Block, slice, slice], Block],
    *,
    temporaries: float = 2,
    **layout: bool,
) -> Dataset:
    """A view through a function whose result is float64, as are its `temporaries` of that size."""
    copies = temporaries + 1
    return dataset.with_matrix(Mapped(dataset.matrix, function, copies=copies, **layout))


def loaded(dataset: Dataset, resources: Resources) -> Block:
    """All values, worked out a block at a time so that the temporaries stay within the budget."""
    matrix = dataset.matrix
    tiles = map_tiles(dataset, lambda block, *_: block, resources, Cost(per_value=16))
    if matrix.sparse:
        return stack([block for *_, block in tiles], axis=0 if matrix.by_rows else 1).copy()
    values = np.empty(dataset.shape, matrix.dtype)
    for samples, features, block in tiles:
        values[samples, features] = block
    return values


def per_matrix_row(values: Array, dataset: Dataset, elsewhere: Any) -> Array:
    """Per-sample values for every row of the matrix, including those that the view leaves out."""
    if dataset.rows is None:
        return values
    full = np.full((dataset.matrix.shape[0], *values.shape[1:]), elsewhere, values.dtype)
    full[dataset.rows] = values
    return full
