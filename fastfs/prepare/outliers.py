"""Finding values that lie far from their feature's centre."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fastfs.data.blocks import is_sparse
from fastfs.data.cells import places, spread, values_of, with_values
from fastfs.data.dataset import Dataset
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.errors import real_number, unknown
from fastfs.prepare.estimates import location_and_scale, warn_of_features
from fastfs.prepare.preparer import Preparer
from fastfs.prepare.views import mapped
from fastfs.types import Array, Block

ACTIONS = ("missing", "clip")


class Outliers(Preparer):
    """Marks as missing, or clips, the values more than `threshold` scale units from the centre.

    `method` gives the centre and scale: "sd" (mean and standard deviation, divisor N), "mad"
    (median, and MAD scaled to equal the sd of normal data) or "huber" (Huber's proposal 2).
    A feature whose scale is zero is left alone.

    Fitted: `location_`, `scale_`, the bounds `low_` and `high_`, and the outliers counted in the
    training data, `counts_` per feature and `sample_counts_` per sample. `report` lists them.
    """

    def __init__(
        self,
        threshold: float = 3.0,
        *,
        method: str = "sd",
        action: str = "missing",
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
    ) -> None:
        self.threshold, self.method, self.action = threshold, method, action
        self.threads, self.memory, self.progress = threads, memory, progress

    def report(self, X: Any) -> pd.DataFrame:
        """A row for each value of `X` that `transform` touches, with its distance as `z`."""
        dataset = self._applying(X)
        rows, columns, values = map(np.concatenate, zip(*self._outliers(dataset), strict=True))
        order = np.lexsort((columns, rows))
        rows, columns, values = rows[order], columns[order], values[order]
        return pd.DataFrame(
            {
                "sample": dataset.sample_names[rows],
                "feature": dataset.feature_names[columns],
                "row": rows,
                "column": columns,
                "value": values,
                "z": (values - self.location_[columns]) / self.scale_[columns],
            }
        )

    def _fit(self, dataset: Dataset) -> None:
        threshold = real_number("threshold", self.threshold, above=0)
        if self.action not in ACTIONS:
            raise unknown("action", self.action, ACTIONS)
        self.location_, self.scale_ = location_and_scale(dataset, self.method, self._resources())
        flat = self.scale_ == 0
        if self.method != "sd":
            outcome = 'Their MAD is zero, so they are left alone; method="sd" can judge them.'
            warn_of_features(flat, dataset, "in which most values are equal", outcome)
        reach = np.where(flat, np.inf, threshold * self.scale_)
        centre = np.nan_to_num(self.location_)
        self.low_, self.high_ = centre - reach, centre + reach
        self.sample_counts_, self.counts_ = (np.zeros(size, np.int64) for size in dataset.shape)
        for rows, columns, _ in self._outliers(dataset):
            np.add.at(self.sample_counts_, rows, 1)
            np.add.at(self.counts_, columns, 1)

    def _view(self, dataset: Dataset) -> Dataset:
        treat = partial(_clipped if self.action == "clip" else _marked, self.low_, self.high_)
        return mapped(dataset, treat, keeps_zeros=not _outside(self.low_, self.high_, 0).any())

    def _outliers(self, dataset: Dataset) -> Iterator[tuple[Array, Array, Array]]:
        """Rows, columns and values, a block at a time."""
        find = partial(_found, self.low_, self.high_)
        tiles = map_tiles(dataset, find, self._resources(), Cost(48), "Finding outliers")
        return (found for *_, found in tiles)


def _outside(low: Array, high: Array, values: Any) -> Array:
    return np.asarray((values < low) | (values > high))


def _bounds(low: Array, high: Array, block: Block, columns: slice) -> tuple[Array, Array]:
    return spread(low[columns], block, 1), spread(high[columns], block, 1)


def _clipped(low: Array, high: Array, block: Block, rows: slice, columns: slice) -> Block:
    return with_values(block, np.clip(values_of(block), *_bounds(low, high, block, columns)))


def _marked(low: Array, high: Array, block: Block, rows: slice, columns: slice) -> Block:
    values = values_of(block).astype(np.float64)
    values[_outside(*_bounds(low, high, block, columns), values)] = np.nan
    return with_values(block, values)


def _found(
    low: Array, high: Array, block: Block, rows: slice, columns: slice
) -> tuple[Array, Array, Array]:
    values = values_of(block)
    outside = _outside(*_bounds(low, high, block, columns), values)
    if is_sparse(block):
        outside &= values != 0
    down, across = places(outside, block)
    values = values[outside].astype(np.float64)
    if is_sparse(block):  # Zero is an outlier only in a nearly full feature, so these are few.
        full = np.flatnonzero(_outside(low[columns], high[columns], 0))
        zero_rows, zero_columns = (block[:, full].toarray() == 0).nonzero()
        down, across = np.append(down, zero_rows), np.append(across, full[zero_columns])
        values = np.append(values, np.zeros(len(zero_rows)))
    return down + rows.start, across + columns.start, values
