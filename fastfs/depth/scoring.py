"""The values that `rank`, `markers` and the selectors score, given what the source says."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from fastfs._utils.types import Data
from fastfs.data.dataset import Dataset
from fastfs.data.scale import COUNTS, Scale
from fastfs.depth.log_counts import LogCounts
from fastfs.depth.sizes import is_bulk, tmm_sizes, with_totals
from fastfs.engine.resources import Resources
from fastfs.errors import unknown
from fastfs.io.inputs import opened

Normalize = Literal["auto", "none"]

_NOTE = (
    "The values are sequencing counts of {}, and were scored as {}. "
    'normalize="none" (--normalize none) scores them as they are.'
)
_OF_CELLS = _NOTE.format("cells", "ln(1 + counts per 10,000)")
_OF_BULK = _NOTE.format("bulk samples", "log2(1 + TMM counts per million)")


@contextmanager
def opened_for_scoring(
    data: Data, *per_sample: object, normalize: Normalize, resources: Resources
) -> Iterator[Dataset]:
    """`opened`, with the values that are to be scored."""
    with opened(data, *per_sample, memory=resources.memory) as dataset:
        yield as_scored(data, dataset, normalize, resources)


def as_scored(data: Data, dataset: Dataset, normalize: Normalize, resources: Resources) -> Dataset:
    """`raw` in place of a scaled X, and logarithms in place of sequencing counts.

    `dataset` was opened from `data`. If that is a Dataset itself, the caller reads it by the
    result's positions, so it keeps its features.
    """
    unscaled = dataset.unscaled(same_features=isinstance(data, Dataset))
    return normalized(unscaled, normalize, resources)


def normalized(dataset: Dataset, normalize: Normalize, resources: Resources) -> Dataset:
    """A lazy view. No label is read, and a later call with "auto" leaves the view as it is."""
    if not isinstance(normalize, str) or normalize not in get_args(Normalize):
        raise unknown("choice for normalize", normalize, get_args(Normalize))
    if normalize == "none":
        return _as_counted(dataset, resources)
    return log_normalized(dataset, resources) if dataset.scale == COUNTS else dataset


def log_normalized(dataset: Dataset, resources: Resources, bulk: bool | None = None) -> Dataset:
    """Counts per 10,000 of cells, or TMM counts per million of bulk samples, as logarithms."""
    library, totals = with_totals(dataset.all_features or dataset, resources)
    if is_bulk(library, resources) if bulk is None else bulk:
        sizes, total, base, note = tmm_sizes(library, resources), 1e6, 2.0, _OF_BULK
    else:
        sizes, total, base, note = totals, 1e4, math.e, _OF_CELLS
    by_row = np.ones(dataset.matrix.shape[0])
    by_row[slice(None) if dataset.rows is None else dataset.rows] = np.where(sizes > 0, sizes, 1)
    view = dataset.with_matrix(LogCounts(dataset.matrix, by_row, total, base))
    view.notes = tuple(dict.fromkeys([*dataset.notes, *library.notes, note]))
    return view.with_scale(Scale("log", base))


def normalized_as_bulk(dataset: Dataset) -> bool:
    """Which of its two ways `log_normalized` took."""
    return _OF_BULK in dataset.notes


def _as_counted(dataset: Dataset, resources: Resources) -> Dataset:
    """Undo `log_normalized`, and keep nested calls from normalising or advising it."""
    if isinstance(dataset.matrix, LogCounts):
        dataset = dataset.with_matrix(dataset.matrix.source).with_scale(COUNTS)
        dataset.notes = tuple(note for note in dataset.notes if note not in (_OF_CELLS, _OF_BULK))
    scale = dataset.likely_scale(resources.memory)
    if scale is None or scale.kind not in ("counts", "linear"):
        return dataset
    return dataset.with_scale(replace(scale, guessed=True))
