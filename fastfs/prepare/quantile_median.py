"""Making the samples' distributions alike: quantile and median normalisation."""

from functools import partial

import numpy as np

from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.engine.maps import map_rows
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.errors import InputError
from fastfs.prepare.views import mapped, per_matrix_row
from fastfs.types import Array, Block

_SORTING = Cost(per_value=8, per_feature=48, per_sample=16, densifies=True)


def quantile_normalized(dataset: Dataset, resources: Resources) -> Dataset:
    """Each value becomes the samples' mean quantile at its rank (Bolstad et al. 2003)."""
    sums, samples = np.zeros(dataset.shape[1]), 0
    for *_, (part, count) in map_rows(dataset, _sum_quantiles, resources, _SORTING, "Sorting"):
        sums, samples = sums + part, samples + count
    _require_values(samples, dataset)
    return mapped(dataset, partial(_at_ranks, sums / samples), whole_rows=True)


def median_centred(dataset: Dataset, resources: Resources) -> Dataset:
    """Each sample is shifted so that its median is the mean of all medians."""
    parts = map_rows(dataset, _medians, resources, _SORTING, "Sorting")
    medians = np.concatenate([part for *_, part in parts])
    _require_values(np.count_nonzero(~np.isnan(medians)), dataset)
    shifts = per_matrix_row(np.nan_to_num(np.nanmean(medians) - medians), dataset, 0.0)
    return mapped(dataset, partial(_shifted, shifts))


def _require_values(samples: int | np.intp, dataset: Dataset) -> None:
    if not samples:
        raise InputError(f"There is nothing to normalise: {dataset.origin} has no finite value.")


def _observed(row: Array) -> Array:
    return np.asarray(row[np.isfinite(row)], np.float64)


def _sum_quantiles(block: Block, samples: slice, features: slice) -> tuple[Array, int]:
    sums, count = np.zeros(block.shape[1]), 0
    for values in map(_observed, to_dense(block)):
        if len(values):  # A sample with missing values is stretched to the full length.
            places = np.linspace(0, len(values) - 1, len(sums))
            sums += np.interp(places, np.arange(len(values)), np.sort(values))
            count += 1
    return sums, count


def _at_ranks(quantiles: Array, block: Array, rows: slice, columns: slice) -> Array:
    result, places = block.astype(np.float64), np.linspace(0, 1, len(quantiles))
    for row in result:
        finite = np.isfinite(row)
        _, which, ties = np.unique(row[finite], return_inverse=True, return_counts=True)
        ranks = ties.cumsum() - (ties + 1) / 2
        shares = ranks / (len(which) - 1) if len(which) > 1 else np.full(len(ranks), 0.5)
        row[finite] = np.interp(shares, places, quantiles)[which]
    return result


def _medians(block: Block, samples: slice, features: slice) -> Array:
    rows = map(_observed, to_dense(block))
    return np.array([np.median(values) if len(values) else np.nan for values in rows])


def _shifted(shifts: Array, block: Array, rows: slice, columns: slice) -> Array:
    return np.asarray(block + shifts[rows, None])
