"""Views that leave out incomplete or outlying samples."""

from typing import Literal

import numpy as np

from fastfs._utils.types import Array, Block, Cluster, Data
from fastfs.data.dataset import Dataset
from fastfs.data.entries import axis_sums, values_of
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, real_number
from fastfs.io.inputs import as_dataset


def drop_incomplete(
    data: Data,
    *,
    max_share: float = 0.0,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
    client: Cluster = None,
) -> Dataset:
    """Leave out the samples that have missing values.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features.
    max_share : float, default 0
        The largest share of a sample's values that may be missing.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Returns
    -------
    Dataset
        A view. Its `rows` are positions in the original data, even if `data` was a view, so use
        `y[view.rows]` with the original `y`.

    Examples
    --------
    >>> import fastfs
    >>> fastfs.prepare.drop_incomplete([[1, 2], [3, float("nan")], [5, 6]]).rows
    array([0, 2])
    """
    max_share, resources = _checked(max_share), Resources.of(threads, memory, progress, client)
    dataset = as_dataset(data, memory=resources.memory)
    missing, cost = np.zeros(dataset.shape[0]), Cost(per_value=24, per_sample=8)
    for samples, _, found in map_tiles(dataset, _count_missing, resources, cost):
        missing[samples] += found
    return _within(dataset, missing, max_share, "missing")


def drop_outlying(
    data: Data,
    threshold: float = 3.0,
    *,
    method: Literal["sd", "mad", "huber"] = "sd",
    max_share: float = 0.0,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
    client: Cluster = None,
) -> Dataset:
    """Leave out the samples that have `Outliers`.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features.
    threshold, method
        What an outlier is, as in `Outliers`.
    max_share : float, default 0
        The largest share of a sample's values that may be outliers. Among thousands of features
        every sample has a few, so allow a share such as 0.05 there.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Returns
    -------
    Dataset
        A view. Its `rows` are positions in the original data, even if `data` was a view, so use
        `y[view.rows]` with the original `y`.

    Examples
    --------
    >>> import fastfs
    >>> fastfs.prepare.drop_outlying([[1], [2], [3], [50]], method="mad").rows
    array([0, 1, 2])
    """
    from fastfs.prepare.outliers import Outliers

    max_share, resources = _checked(max_share), Resources.of(threads, memory, progress, client)
    dataset = as_dataset(data, memory=resources.memory)
    outliers = Outliers(
        threshold, method=method, threads=threads, memory=memory, progress=progress, client=client
    )
    return _within(dataset, outliers.fit(dataset).sample_counts_, max_share, "outlying")


def _checked(max_share: float) -> float:
    if not 0 <= real_number("max_share", max_share) < 1:
        raise InputError(f"max_share must be at least 0 and below 1, not {max_share!r}.")
    return max_share


def _count_missing(block: Block, samples: slice, features: slice) -> Array:
    return axis_sums(np.isnan(values_of(block)), block, 0)


def _within(dataset: Dataset, counts: Array, max_share: float, kind: str) -> Dataset:
    shares = counts / dataset.shape[1]
    if shares.min() > max_share:
        raise InputError(
            f"No sample of {dataset.origin} would be left: even in the best, a share of "
            f"{shares.min():.3g} of the values is {kind}. Allow a larger share (max_share)."
        )
    return dataset.take_samples(shares <= max_share)
