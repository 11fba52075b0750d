"""Finding values that lie far from their feature's centre."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from fastfs._utils.types import Array, Block, Data
from fastfs.data.blocks import is_sparse
from fastfs.data.dataset import Dataset
from fastfs.data.entries import entry_positions, per_entry, values_of, with_values
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.errors import InputError, counted, real_number, unknown
from fastfs.learners.estimators import OnCluster
from fastfs.prepare.base import Preparer
from fastfs.prepare.location_scale import Estimate, location_and_scale, warn_of_features
from fastfs.prepare.views import mapped

ACTIONS = ("missing", "clip")


@dataclass(eq=False, repr=False)
class Outliers(Preparer, OnCluster):
    """Mark as missing, or clip, the values that lie far from their feature's centre.

    A feature whose scale is zero is left alone.

    Parameters
    ----------
    threshold : float, default 3
        How far, in units of the scale.
    method : {"sd", "mad", "huber"}, default "sd"
        The centre and scale: the mean and standard deviation with divisor N; the median, and the
        MAD scaled to equal the sd of normal data; or Huber's proposal 2.
    action : {"missing", "clip"}, default "missing"
        What `transform` does with an outlier.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Attributes
    ----------
    location_, scale_ : ndarray of shape (features,)
        Each feature's centre and scale.
    low_, high_ : ndarray of shape (features,)
        The bounds beyond which a value is an outlier.
    counts_ : ndarray of shape (features,)
        The outliers of each feature in the training data.
    sample_counts_ : ndarray of shape (samples,)
        The same for each sample.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    References
    ----------
    - Huber (1964). Robust estimation of a location parameter. Ann Math Stat 35, 73-101.

    Examples
    --------
    >>> import fastfs
    >>> fastfs.prepare.Outliers(method="mad").fit_transform([[1], [2], [3], [50]]).ravel()
    array([ 1.,  2.,  3., nan])
    """

    threshold: float = 3.0
    _: KW_ONLY
    method: Estimate = "sd"
    action: Literal["missing", "clip"] = "missing"

    def report(self, X: Data) -> pd.DataFrame:
        """List the values that `transform` changes.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Samples × the features seen in `fit`.

        Returns
        -------
        DataFrame
            For each outlier, its `sample`, `feature`, `row`, `column`, `value` and distance `z`.
        """
        dataset = self._open_for_transform(X)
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
        samples = dataset.shape[0]
        if self.method == "sd" and threshold**2 > samples - 1:
            raise InputError(
                f"Among {counted(samples, 'sample')}, no value can lie {threshold:g} standard "
                'deviations from the mean. Use method="mad" or "huber" (--outliers).'
            )
        self.location_, self.scale_ = location_and_scale(dataset, self.method, self._resources())
        flat = self.scale_ == 0
        if self.method != "sd":
            outcome = 'Their MAD is zero, so they are left alone; method="sd" can test them.'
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


def _outside(low: Array, high: Array, values: Array | float) -> Array:
    return np.asarray((values < low) | (values > high))


def _bounds(low: Array, high: Array, block: Block, columns: slice) -> tuple[Array, Array]:
    return per_entry(low[columns], block, 1), per_entry(high[columns], block, 1)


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
    down, across = entry_positions(outside, block)
    values = values[outside].astype(np.float64)
    if is_sparse(block):  # Zero is an outlier only in a nearly full feature, so these are few.
        full = np.flatnonzero(_outside(low[columns], high[columns], 0))
        zero_rows, zero_columns = (block[:, full].toarray() == 0).nonzero()
        down, across = np.append(down, zero_rows), np.append(across, full[zero_columns])
        values = np.append(values, np.zeros(len(zero_rows)))
    return down + rows.start, across + columns.start, values
