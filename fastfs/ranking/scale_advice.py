"""A warning where the user's own matrix, which is scored as given, looks like raw measurements."""

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.data.scale import Scale, sample_values
from fastfs.errors import warn
from fastfs.ranking.analysis import Analysis

#: A bulk study has at most so many samples, and any study at least so many genes.
_MOST_SAMPLES, _FEWEST_GENES = 1000, 20
_AS_GIVEN = 'If they are meant as they are, say so with normalize="none" (--normalize none).'


def advise_on_scale(analysis: Analysis) -> None:
    dataset, memory, advice = analysis.dataset, analysis.resources.memory, []
    if not all(each.presence_only for each in analysis.statistics.values()):
        advice = advice_on_raw_counts(dataset, memory)
    if not advice and any(each.pools_features for each in analysis.statistics.values()):
        advice = _advice_on_intensities(dataset, memory)
    for message in advice:
        warn(message)


def advice_on_raw_counts(dataset: Dataset, memory: int) -> list[str]:
    """A warning's text if the values look like reads; nothing for words, pixels or genotypes."""
    matrix, (samples, genes) = dataset.matrix, dataset.shape
    if dataset.scale is not None or matrix.sparse:
        return []
    if genes < max(samples, _FEWEST_GENES) or samples > _MOST_SAMPLES:
        return []
    if matrix.resident and not _whole(matrix.read(slice(0, 1), slice(0, 8))):
        return []  # Most arrays leave here, within microseconds.
    values = sample_values(matrix, dataset.rows, memory)
    if not values.size or not _whole(values) or values.min() < 0:
        return []
    if values.max() < max(100, 3 * values.mean()) or np.count_nonzero(values) <= values.size / 4:
        return []
    return [
        "The values look like raw counts, in which sequencing depth passes for an effect. For "
        "RNA-seq use differential_expression (fastfs de), or first take "
        f'transform(data, "log-cpm") (--transform log-cpm, with a filter). {_AS_GIVEN}'
    ]


def _advice_on_intensities(dataset: Dataset, memory: int) -> list[str]:
    """A warning's text, for the moderated tests, if the values look like unlogged intensities."""
    matrix = dataset.matrix
    if dataset.scale not in (None, Scale("linear")) or matrix.sparse:
        return []
    if dataset.shape[1] < _FEWEST_GENES:
        return []
    if matrix.resident and not (matrix.read(slice(0, 1), slice(0, _FEWEST_GENES)) > 30).any():
        return []
    values = sample_values(matrix, dataset.rows, memory)
    if not values.size or values.min() < 0 or values.max() < max(1000, 10 * values.mean()):
        return []
    return [
        f"The values reach {values.max():,.0f}, as raw intensities do. The moderated tests need "
        f'logarithms: first take transform(data, "log2") (--transform log2). {_AS_GIVEN}'
    ]


def _whole(values: Array) -> bool:
    return not (values > np.floor(values)).any()
