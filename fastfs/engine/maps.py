"""Running a function over the samples that a `Dataset` keeps, block by block.

Each map calls `function(block, samples, features)` on threads, where the two slices say which
part of the dataset the read-only block holds, and yields `(samples, features, result)` in a
fixed order. Blocks are dense or sparse as the data is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import transposed
from fastfs.data.dataset import Dataset
from fastfs.data.views import Transposed
from fastfs.engine.cluster import Merge
from fastfs.engine.plan import BlockFunction, Cost, value_bytes
from fastfs.engine.resources import Resources
from fastfs.engine.scan import scan_columns, scan_tiles

Result = TypeVar("Result")
_Placed = tuple[slice, slice, Result]
Mapped = Iterator[_Placed[Result]]


def map_tiles(
    dataset: Dataset,
    function: BlockFunction[Result],
    resources: Resources,
    cost: Cost,
    title: str = "Reading",
    merge: Merge[Result] | None = None,
) -> Mapped[Result]:
    """Rectangles in the layout's own order: the cheapest way to see every value once.

    A cluster's workers `merge` the results of adjacent samples, rather than send each.
    """
    task, cost = _OnKeptSamples(function, dataset.rows), _with_selection(cost, dataset)
    both = partial(_merged, merge) if merge else None
    results = scan_tiles(dataset.matrix, task, cost, resources, title, both)
    return (result for _, result in results if result is not None)


def map_columns(
    dataset: Dataset,
    function: BlockFunction[Result],
    resources: Resources,
    cost: Cost,
    title: str = "Reading",
) -> Mapped[Result]:
    """All samples of a range of features at a time. Sparse blocks are CSC."""
    task = _OnKeptSamples(function, dataset.rows)
    results = scan_columns(dataset.matrix, task, _with_selection(cost, dataset), resources, title)
    return (result for _, result in results if result is not None)


def map_rows(
    dataset: Dataset,
    function: BlockFunction[Result],
    resources: Resources,
    cost: Cost,
    title: str = "Reading",
) -> Mapped[Result]:
    """All features of a range of samples at a time. Sparse blocks are CSR."""
    task = _OnKeptSamples(function, dataset.rows, flipped=True)
    cost = _with_selection(cost, dataset).transposed()
    results = scan_columns(Transposed(dataset.matrix), task, cost, resources, title)
    return (result for _, result in results if result is not None)


def _merged(
    merge: Merge[Result], upper: _Placed[Result] | None, lower: _Placed[Result] | None
) -> _Placed[Result] | None:
    if upper is None or lower is None:
        return upper or lower
    return slice(upper[0].start, lower[0].stop), upper[1], merge(upper[2], lower[2])


def _with_selection(cost: Cost, dataset: Dataset) -> Cost:
    if dataset.rows is None:
        return cost
    return replace(cost, per_value=cost.per_value + value_bytes(dataset.matrix))


@dataclass(frozen=True)
class _OnKeptSamples(Generic[Result]):
    function: BlockFunction[Result]
    kept: Array | None
    flipped: bool = False

    def __call__(self, block: Block, rows: slice, columns: slice) -> _Placed[Result] | None:
        if self.flipped:
            block, rows, columns = transposed(block), columns, rows
        if self.kept is not None:
            start, stop = np.searchsorted(self.kept, (rows.start, rows.stop)).tolist()
            if start == stop:
                return None
            block, rows = block[self.kept[start:stop] - rows.start], slice(start, stop)
        return rows, columns, self.function(block, rows, columns)
