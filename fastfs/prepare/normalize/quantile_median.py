"""Making the samples' distributions alike: quantile and median normalisation.

A sample that lacks its lowest values has too high a median and too high quantiles. So where gaps
follow the features' levels, each sample is compared with those levels on the features that it has.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.scale import Scale
from fastfs.engine.maps import map_rows
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.errors import InputError
from fastfs.prepare.views import mapped, per_matrix_row

_SORTING = Cost(per_value=8, per_feature=64, per_sample=16, densifies=True)
#: A feature's level depends on which samples have it, until those are normalised.
_ROUNDS = 3
#: Gaps are not random if in some sample their mean rank is so many standard errors off.
_MOST_Z = 3.5
_NOTE = "Gaps depend on a feature's level, so samples were compared on the features they share."

#: Normalises by each feature's level, or with None by each sample's own values.
_Method = Callable[[Dataset, Array | None, Resources], Dataset]


def quantile_normalized(dataset: Dataset, resources: Resources) -> Dataset:
    """Each value becomes the samples' mean quantile at its rank (Bolstad et al. 2003)."""
    return _normalized(dataset, _by_quantiles, resources)


def median_centred(dataset: Dataset, resources: Resources) -> Dataset:
    """Each sample is shifted so that its median is the mean of all medians."""
    return _normalized(dataset, _by_medians, resources)


def _normalized(dataset: Dataset, method: _Method, resources: Resources) -> Dataset:
    if dataset.scale is not None and dataset.scale.kind == "counts":
        dataset = dataset.with_scale(Scale("linear"))
    levels, counts = _levels(dataset, resources)
    if not counts.any():
        raise InputError(f"There is nothing to normalise: {dataset.origin} has no finite value.")
    if not _gaps_follow(levels, counts, dataset, resources):
        return method(dataset, None, resources)
    for _ in range(_ROUNDS - 1):
        levels = _levels(method(dataset, levels, resources), resources)[0]
    view = method(dataset, levels, resources)
    view.notes = tuple(dict.fromkeys([*view.notes, _NOTE]))
    return view


def _levels(dataset: Dataset, resources: Resources) -> tuple[Array, Array]:
    """Each feature's mean, or NaN, and its number of finite values."""
    parts = map_rows(dataset, _sums, resources, _SORTING, "Levels")
    sums, counts = np.asarray(sum(part for *_, part in parts))
    return sums / np.where(counts > 0, counts, np.nan), counts


def _sums(block: Block, samples: slice, features: slice) -> Array:
    sums = np.zeros((2, block.shape[1]))
    for row in to_dense(block):
        finite = np.isfinite(row)
        sums[0, finite] += row[finite]
        sums[1] += finite
    return sums


def _places(levels: Array) -> Array:
    """Each feature's place among the levels, with those that have none last."""
    # In float32, so that the order in which the sums were taken breaks no tie.
    with np.errstate(over="ignore"):
        return levels.astype(np.float32).argsort(kind="stable").argsort()


def _gaps_follow(levels: Array, counts: Array, dataset: Dataset, resources: Resources) -> bool:
    """Whether some sample lacks lower or higher features than chance would, by a rank-sum test."""
    seen = counts > 0
    if (counts[seen] == dataset.shape[0]).all():
        return False
    total, task = int(seen.sum()), partial(_rank_sums, _places(levels))
    parts = map_rows(dataset, task, resources, _SORTING, "Levels")
    n, sums = np.concatenate([part for *_, part in parts]).T
    excess, variance = sums - n * (total - 1) / 2, n * (total - n) * (total + 1) / 12
    together = excess.sum() ** 2 > _MOST_Z**2 * variance.sum()
    return bool(together or (excess**2 > _MOST_Z**2 * variance).any())


def _rank_sums(places: Array, block: Block, samples: slice, features: slice) -> Array:
    rows = map(np.isfinite, to_dense(block))
    return np.array([(finite.sum(), places[finite].sum()) for finite in rows], np.float64)


def _by_quantiles(dataset: Dataset, levels: Array | None, resources: Resources) -> Dataset:
    places = None if levels is None else _places(levels)
    parts = map_rows(dataset, partial(_sum_quantiles, places), resources, _SORTING, "Sorting")
    sums, counts = np.asarray(sum(part for *_, part in parts))
    quantiles = np.sort(sums / np.where(counts > 0, counts, np.nan))
    return mapped(dataset, partial(_at_ranks, quantiles, places), whole_rows=True)


def _sum_quantiles(places: Array | None, block: Block, samples: slice, features: slice) -> Array:
    sums = np.zeros((2, block.shape[1]))
    for row in to_dense(block):
        finite = np.isfinite(row)
        values = np.sort(row[finite].astype(np.float64))
        if places is not None:
            sums[:, np.sort(places[finite])] += values, np.ones(len(values))
        elif len(values):  # A sample with random gaps is stretched to the full length.
            stretched = np.linspace(0, len(values) - 1, len(row))
            sums[0] += np.interp(stretched, np.arange(len(values)), values)
            sums[1] += 1
    return sums


def _at_ranks(
    quantiles: Array, places: Array | None, block: Array, rows: slice, columns: slice
) -> Array:
    result = block.astype(np.float64)
    for row in result:
        if not (finite := np.isfinite(row)).any():
            continue
        own = quantiles if places is None else quantiles[np.sort(places[finite])]
        _, which, ties = np.unique(row[finite], return_inverse=True, return_counts=True)
        ranks = ties.cumsum() - (ties + 1) / 2
        shares = ranks / (len(which) - 1) if len(which) > 1 else np.full(len(ranks), 0.5)
        row[finite] = np.interp(shares, np.linspace(0, 1, len(own)), own)[which]
    return result


def _by_medians(dataset: Dataset, levels: Array | None, resources: Resources) -> Dataset:
    parts = map_rows(dataset, partial(_medians, levels), resources, _SORTING, "Sorting")
    medians = np.concatenate([part for *_, part in parts])
    shifts = per_matrix_row(np.nan_to_num(np.nanmean(medians) - medians), dataset, 0.0)
    return mapped(dataset, partial(_shifted, shifts))


def _medians(levels: Array | None, block: Block, samples: slice, features: slice) -> Array:
    """Each sample's median, or its median distance from the levels."""
    medians = np.full(block.shape[0], np.nan)
    for place, row in enumerate(to_dense(block)):
        if not (finite := np.isfinite(row)).any():
            continue
        values = row[finite].astype(np.float64)
        if levels is not None:  # Near the limit, only values that noise has raised are seen.
            own = levels[finite]
            values = (values - own)[own >= np.median(own)]
        medians[place] = np.median(values)
    return medians


def _shifted(shifts: Array, block: Array, rows: slice, columns: slice) -> Array:
    return np.asarray(block + shifts[rows, None])
