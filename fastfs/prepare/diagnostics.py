"""Warnings that a preparation does not suit the data."""

import numpy as np

from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.scale import guess_scale, sample_values
from fastfs.engine.loading import load_in_blocks
from fastfs.engine.resources import Resources
from fastfs.types import Array

#: With fewer features, a table is not taken for expression data.
_FEWEST_FEATURES = 100
#: Composition is compared on `_SAMPLES` samples and `_GENES` genes. Over `_MOST_BULK` samples are
#: taken for single cells, and not checked.
_SAMPLES, _GENES, _MOST_BULK = 64, 2000, 2000
#: How far apart two samples' typical genes may lie, as a ratio, before it is worth a warning.
_COMPOSITION_RATIO = 1.2


def describe_if_logged(dataset: Dataset, fewest_features: int = _FEWEST_FEATURES) -> str | None:
    """A clause that says why the values seem to be logarithms or scaled; None if they do not."""
    scale = dataset.scale
    if scale is not None:
        logged = scale.kind in ("log", "scaled")
        return f"the values of {dataset.origin} are {scale}" if logged else None
    if dataset.shape[1] < fewest_features:
        return None
    values = sample_values(dataset.matrix, dataset.rows)
    scale = guess_scale(values)
    if scale is None or scale.kind != "log" or values.max() <= 1 or _long_tailed(values):
        return None
    return (
        f"the values of {dataset.origin} look like logarithms (those of its first samples lie "
        f"between {values.min():.3g} and {values.max():.3g}, and are not whole)"
    )


def warn_if_logged(dataset: Dataset, method: str) -> Dataset:
    why = describe_if_logged(dataset)
    if why is None:
        return dataset
    return dataset.with_warning(
        f"Taking {method}, but {why}. A second logarithm distorts every fold change: use the "
        "values as they are."
    )


def warn_unless_logged(dataset: Dataset, what: str) -> Dataset:
    if dataset.shape[1] < _FEWEST_FEATURES or (dataset.scale and dataset.scale.kind == "log"):
        return dataset
    values = sample_values(dataset.matrix, dataset.rows)
    scale = guess_scale(values)
    if scale is None or scale.kind not in ("counts", "linear") or not _long_tailed(values):
        return dataset
    return dataset.with_warning(
        f"{what} is meant for logarithms, but the values of {dataset.origin} reach "
        f'{values.max():.3g}. Take transform(data, "log2") first (--transform log2).'
    )


def warn_of_composition(dataset: Dataset, sizes: Array, resources: Resources) -> Dataset:
    """Warn if dividing by `sizes` leaves the typical gene higher in some samples than in others."""
    samples, genes = dataset.shape
    if not 2 <= samples <= _MOST_BULK or genes < _FEWEST_FEATURES:
        return dataset
    random = np.random.default_rng(0)
    drawn = random.permutation(samples) < _SAMPLES
    part = dataset.take_samples(drawn).take_features(random.permutation(genes)[:_GENES])
    counts = to_dense(load_in_blocks(part, resources)).astype(np.float64)
    seen = np.count_nonzero(counts > 0, axis=1)
    deep = seen > seen.max() / 2
    chosen, counts = np.flatnonzero(drawn)[deep], counts[deep]
    counts = counts[:, (counts > 0).all(0) & (counts.sum(0) >= 10 * len(counts))]
    if counts.shape[1] < 50:
        return dataset
    logs = np.log(counts / sizes[chosen, None])
    low, middle, high = np.percentile(logs - logs.mean(0), [25, 50, 75], axis=1)
    margin = 2 * (high - low) / np.sqrt(counts.shape[1])  # Two standard errors of a median.
    top, bottom = (middle - margin).argmax(), (middle + margin).argmin()
    ratio = np.exp(middle[top] - middle[bottom])
    if ratio < _COMPOSITION_RATIO * np.exp(margin[top] + margin[bottom]):
        return dataset
    higher, lower = dataset.sample_names[chosen[[top, bottom]]]
    return dataset.with_warning(
        f"The samples differ in composition: the typical gene has {ratio:.2f} times the counts per "
        f"million in {higher!r} that it has in {lower!r}, so unchanged genes can appear "
        'differentially expressed. Correct for it by TMM with normalize="tmm" (--normalize tmm), '
        "or use differential_expression (fastfs de)."
    )


def _long_tailed(values: Array) -> bool:
    return bool(values.max() > 12 * np.abs(values[values != 0]).mean())
