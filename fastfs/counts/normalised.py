"""Telling FPKM, TPM and CPM from the estimated counts of salmon or RSEM: all are fractions."""

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.scale import sample_values
from fastfs.engine.loading import load_in_blocks
from fastfs.engine.resources import Resources
from fastfs.errors import InputError

#: How many samples are looked at, and the fewest genes in a band of like expression.
_FEWEST_SAMPLES, _MOST_SAMPLES, _FEWEST_GENES = 3, 24, 50
#: The variance of counts is at least their mean. In three samples its median is 0.69 of that.
_LEAST_DISPERSION = 0.4


def refuse_normalised(dataset: Dataset, resources: Resources) -> None:
    """Refuse fractions that vary less than sampling makes any count of reads vary."""
    scale, (samples, genes) = dataset.scale, dataset.shape
    if (scale and scale.kind == "counts" and not scale.guessed) or dataset.matrix.dtype.kind != "f":
        return
    some = sample_values(dataset.matrix, dataset.rows, resources.memory)
    if (some == np.round(some)).all():
        return
    count = np.clip(resources.memory // (96 * genes), _FEWEST_SAMPLES, _MOST_SAMPLES)
    first = load_in_blocks(dataset.take_samples(np.arange(samples) < count), resources.halved())
    values = to_dense(first).astype(np.float64)
    values = values[(np.isfinite(values) & (values >= 0)).all(1) & values.any(1)]
    if len(values) >= _FEWEST_SAMPLES and (why := _unlike_counts(values)):
        raise InputError(
            f"Differential expression needs raw counts, but the values of {dataset.origin} look "
            f"like FPKM, TPM, CPM or logarithms: {why}. Use the counts that they were made from. "
            'Without those, use rank with scores="moderated_t" and trend=True on logarithms, as '
            'from transform(data, "log2") (--transform log2). If they are counts, round them.'
        )


def _unlike_counts(values: Array) -> str | None:
    totals, by_gene = values.sum(1), values.sum(0)
    if np.ptp(totals) < 0.05 * np.sqrt(totals[0]):
        return f"each sample sums to {totals[0]:,.0f}"
    # An estimate of a fraction of one read says nothing of sampling.
    genes = np.flatnonzero(by_gene >= 2)
    genes = genes[np.argsort(by_gene[genes])]
    for band in np.array_split(genes, np.clip(len(genes) // _FEWEST_GENES, 1, 10)):
        if len(band) >= _FEWEST_GENES:
            expected = np.outer(totals / totals.sum(), by_gene[band])
            pearson = (np.square(values[:, band] - expected) / expected).sum(0) / (len(values) - 1)
            if (dispersion := np.median(pearson)) < _LEAST_DISPERSION:
                return (
                    f"for genes near {np.median(expected):.2g}, the variance is {dispersion:.2g} "
                    "times the mean, where that of counts is at least the mean"
                )
    return None
