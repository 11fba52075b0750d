"""Views that leave out incomplete or outlying samples."""

from typing import Any

import numpy as np

from fastfs.data.cells import totals, values_of
from fastfs.data.dataset import Dataset
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, real_number
from fastfs.prepare.views import left_open
from fastfs.types import Array, Block


def drop_incomplete(
    data: Any,
    *,
    max_share: float = 0.0,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Dataset:
    """A view without the samples in which more than `max_share` of the values are missing.

    Its `rows` are the positions kept, so that `y[view.rows]` lines a plain array up with it.
    """
    max_share, resources = _checked(max_share), Resources.of(threads, memory, progress)
    dataset = left_open(data)
    missing, cost = np.zeros(dataset.shape[0]), Cost(per_value=24, per_sample=8)
    for samples, _, found in map_tiles(dataset, _count_missing, resources, cost):
        missing[samples] += found
    return _within(dataset, missing, max_share, "missing")


def drop_outlying(
    data: Any,
    threshold: float = 3.0,
    *,
    method: str = "sd",
    max_share: float = 0.0,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Dataset:
    """A view without the samples in which more than `max_share` of the values are `Outliers`.

    Among thousands of features every sample has a few, so allow a share such as 0.05 there.
    """
    from fastfs.prepare.outliers import Outliers

    max_share, dataset = _checked(max_share), left_open(data)
    outliers = Outliers(threshold, method=method, threads=threads, memory=memory, progress=progress)
    return _within(dataset, outliers.fit(dataset).sample_counts_, max_share, "outlying")


def _checked(max_share: float) -> float:
    if not 0 <= real_number("max_share", max_share) < 1:
        raise InputError(f"max_share must be at least 0 and below 1, not {max_share!r}.")
    return max_share


def _count_missing(block: Block, samples: slice, features: slice) -> Array:
    return totals(np.isnan(values_of(block)), block, 0)


def _within(dataset: Dataset, counts: Array, max_share: float, kind: str) -> Dataset:
    shares = counts / dataset.shape[1]
    if shares.min() > max_share:
        raise InputError(
            f"No sample of {dataset.origin} would be left: even in the best, a share of "
            f"{shares.min():.3g} of the values is {kind}. Allow a larger share (max_share)."
        )
    return dataset.take_samples(shares <= max_share)
