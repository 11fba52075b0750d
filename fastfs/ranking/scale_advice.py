"""Recognising raw counts and intensities, which should not be scored as they are."""

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.data.scale import sample_values
from fastfs.types import Array

#: A bulk study has at most so many samples, and any study at least so many genes.
_MOST_SAMPLES, _FEWEST_GENES = 1000, 20


def advice_on_raw_counts(dataset: Dataset, memory: int) -> list[str]:
    """A warning's text if the values look like reads; nothing for words, pixels or genotypes."""
    samples, genes = dataset.shape
    from_anndata, scale = dataset.source is not None, dataset.scale
    if genes < _FEWEST_GENES or (scale is not None and scale.kind != "counts"):
        return []
    matrix = dataset.matrix
    if not from_anndata and (matrix.sparse or samples > min(genes, _MOST_SAMPLES)):
        return []
    if matrix.resident and not matrix.sparse and not _whole(matrix.read(slice(0, 1), slice(0, 8))):
        return []  # Most arrays leave here, within microseconds.
    values = sample_values(matrix, dataset.rows, memory)
    if not values.size or not _whole(values) or values.min() < 0:
        return []
    if values.max() < 10 or values.max() <= 3 * values.mean():
        return []
    deep = values.max() >= 100 and np.count_nonzero(values) > values.size / 4
    if deep and samples <= _MOST_SAMPLES:
        return [
            "The values look like raw counts, so sequencing depth and composition will pass for "
            "effects. For RNA-seq use differential_expression (fastfs de). For other scores, first "
            'take transform(data, "log-cpm", normalize="tmm") (--transform log-cpm, with a filter '
            "and --normalize tmm)."
        ]
    if from_anndata:
        return [
            "The values look like raw counts, so sequencing depth will pass for effects. For cells "
            'first take transform(data, "log1p", total=1e4) (--transform log1p --total 1e4). To '
            "compare conditions use differential_expression with replicate (fastfs de --replicate)."
        ]
    return []


def advice_on_intensities(dataset: Dataset, memory: int) -> list[str]:
    """A warning's text, for the moderated tests, if the values look like unlogged intensities."""
    matrix = dataset.matrix
    if matrix.sparse or dataset.shape[1] < _FEWEST_GENES:
        return []
    if matrix.resident and not (matrix.read(slice(0, 1), slice(0, _FEWEST_GENES)) > 30).any():
        return []
    values = sample_values(matrix, dataset.rows, memory)
    if not values.size or values.min() < 0 or values.max() < max(1000, 10 * values.mean()):
        return []
    return [
        f"The values reach {values.max():,.0f}, as raw intensities do. The moderated tests need "
        'logarithms: first take transform(data, "log2") (--transform log2).'
    ]


def _whole(values: Array) -> bool:
    return not (values > np.floor(values)).any()
