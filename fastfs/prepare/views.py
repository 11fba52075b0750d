"""Making lazy Datasets of prepared values."""

from collections.abc import Callable

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.dataset import Dataset
from fastfs.data.views import Mapped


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


def per_matrix_row(values: Array, dataset: Dataset, elsewhere: float) -> Array:
    """Per-sample values for every row of the matrix, including those that the view leaves out."""
    if dataset.rows is None:
        return values
    full = np.full((dataset.matrix.shape[0], *values.shape[1:]), elsewhere, values.dtype)
    full[dataset.rows] = values
    return full
