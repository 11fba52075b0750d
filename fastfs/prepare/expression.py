"""Library sizes, and the filter on expression."""

from functools import partial
from typing import Any

import numpy as np

from fastfs.data.blocks import is_sparse
from fastfs.data.cells import spread, totals, values_of
from fastfs.data.dataset import Dataset
from fastfs.data.views import FeatureSubset
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, listing, real_number, warn, whole_number
from fastfs.prepare.views import left_open
from fastfs.types import Array, Block

_COST = Cost(per_value=24, per_feature=16, per_sample=16)


class _Expressed(FeatureSubset):
    """The features that passed the filter. The others still count towards library sizes."""


def filter_expression(
    data: Any,
    *,
    min_value: float | None = None,
    min_cpm: float | None = None,
    min_samples: int = 1,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Dataset:
    """A view of the features that are expressed in at least `min_samples` samples.

    A value is expressed if it is at least `min_value`, and at least `min_cpm` counts per million
    of its sample's total. With neither, any value above zero is. A missing value never is.
    The labels play no part, so the p-values of the features that remain stay valid.
    """
    resources = Resources.of(threads, memory, progress)
    min_samples = whole_number("min_samples", min_samples, 1)
    dataset = left_open(data)
    if min_samples > dataset.shape[0]:
        raise InputError(
            f"min_samples is {min_samples:,}, but the data has only "
            f"{counted(dataset.shape[0], 'sample')}."
        )
    least = np.full(dataset.shape[0], -np.inf)
    if min_value is not None:
        least[:] = real_number("min_value", min_value)
    if min_cpm is not None:
        cpm = real_number("min_cpm", min_cpm, above=0)
        least = np.maximum(least, library_sizes(dataset, resources) * cpm / 1e6)
    if min_value is None and min_cpm is None:
        least[:] = np.finfo(np.float64).smallest_subnormal

    expressed = np.zeros(dataset.shape[1])
    count = partial(_count_at_least, least)
    for _, features, found in map_tiles(dataset, count, resources, _COST, "Filtering"):
        expressed[features] += found
    kept = np.flatnonzero(expressed >= min_samples)
    if not len(kept):
        raise InputError(
            f"No feature of {dataset.origin} passes the expression filter: none is expressed in "
            f"more than {counted(int(expressed.max()), 'sample')}. Lower min_value, min_cpm or "
            "min_samples."
        )
    return dataset.take_features(kept).with_matrix(_Expressed(dataset.matrix, kept))


def library_sizes(dataset: Dataset, resources: Resources) -> Array:
    """Each sample's total before any expression filter. A sample without counts is given 1."""
    matrix = dataset.matrix
    while isinstance(matrix, _Expressed):
        matrix = matrix.source
    sums = np.zeros((2, dataset.shape[0]))
    whole = dataset.with_matrix(matrix)
    for samples, _, part in map_tiles(whole, _sum_counts, resources, _COST, "Library sizes"):
        sums[:, samples] += part
    sizes, unusable = sums
    if unusable.any():
        raise InputError(
            f"Counts per million need counts, but {dataset.origin} has "
            f"{counted(int(unusable.sum()), 'negative or infinite value')}, the first in sample "
            f"{dataset.sample_names[unusable.astype(bool).argmax()]!r}. If the values are "
            "logarithms already, use them as they are."
        )
    if not sizes.all():
        empty = dataset.sample_names[sizes == 0]
        warn(
            f"Found no counts in {counted(len(empty), 'sample')}: {listing(empty, 3)}. Their "
            "counts per million are taken as 0; consider leaving them out."
        )
    return np.where(sizes > 0, sizes, 1.0)


def _sum_counts(block: Block, samples: slice, features: slice) -> Array:
    values = values_of(block)
    usable = (values >= 0) & np.isfinite(values)
    unusable = ~usable & ~np.isnan(values)
    return np.array([totals(np.where(usable, values, 0), block, 0), totals(unusable, block, 0)])


def _count_at_least(least: Array, block: Block, samples: slice, features: slice) -> Array:
    limits = spread(least[samples], block, 0)
    found = totals(values_of(block) >= limits, block, 1)
    if is_sparse(block) and (least[samples] <= 0).any():  # Zeros that are not stored pass too.
        found += (least[samples] <= 0).sum() - totals(limits <= 0, block, 1)
    return found
