"""Library sizes of sequencing counts: totals, and their corrections for composition."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, get_args

import numpy as np

from fastfs.data.blocks import frozen, is_sparse, to_dense
from fastfs.data.categories import as_numbers
from fastfs.data.dataset import Dataset
from fastfs.data.entries import axis_sums, values_of, with_values
from fastfs.data.feature_types import gene_mask
from fastfs.data.inputs import opened
from fastfs.data.names import fold_case
from fastfs.data.per_sample import per_sample
from fastfs.engine.maps import map_rows, map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, listing, unknown
from fastfs.types import Array, Block

Normalization = Literal["tmm", "median-ratio", "upper-quartile", "none"]
NORMALIZATIONS = get_args(Normalization)

COUNTING = Cost(per_value=24, per_feature=16, per_sample=16)
_BY_SAMPLE = Cost(per_value=8, per_feature=48, per_sample=16, densifies=True)
#: The share of genes that TMM cuts from each end, by log ratio and by abundance.
_TRIMS = (0.3, 0.05)
#: Relative distance within which float32 keys may be in the wrong order.
_ROUNDING = 1e-6


def library_sizes(
    data: Any,
    normalize: Normalization | Any = "tmm",
    *,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Array:
    """The effective library size of each sample: its total count times a normalisation factor.

    When a few abundant genes rise, they take reads from all others. The factors correct for that,
    assuming that most genes do not change. Their geometric mean is 1.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Raw counts, samples × genes. A missing value counts as zero.
    normalize : {"tmm", "median-ratio", "upper-quartile", "none"} or array, default "tmm"
        edgeR's trimmed mean of M-values, DESeq2's median of ratios, the upper quartile of the
        genes that were seen, or the plain totals. Your own sizes are checked and returned.
    threads : int, optional
        By default one per core.
    memory : str or float, default "1GB"
        The budget for working memory.
    progress : bool, default False
        Whether long scans show a bar.

    Returns
    -------
    ndarray of shape (samples,)
        Sizes in reads, over the genes that `data` holds: filter the genes first.

    Examples
    --------
    >>> import fastfs
    >>> counts = [[10, 20, 30, 40], [10, 20, 30, 340]]
    >>> fastfs.prepare.library_sizes(counts, "none")
    array([100., 400.])
    >>> fastfs.prepare.library_sizes(counts, "median-ratio").round()
    array([200., 200.])
    """
    resources = Resources.of(threads, memory, progress)
    with opened(data, memory=resources.memory) as dataset:
        given = user_sizes(normalize, dataset)
        if given is not None:
            return given
        genes = only_genes(dataset)
        return effective_sizes(genes, sample_totals(genes, resources), normalize, resources)


def user_sizes(normalize: Any, dataset: Dataset) -> Array | None:
    """The sizes that `normalize` gives or names as an annotation; None if it names a method."""
    if isinstance(normalize, str):
        if normalize in NORMALIZATIONS:
            return None
        if fold_case(normalize) not in map(fold_case, dataset.annotation_names):
            raise unknown("normalisation", normalize, NORMALIZATIONS)
    sizes = as_numbers(per_sample(normalize, dataset, "normalize"))
    if sizes is None or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError("Library sizes in normalize must be a positive number for each sample.")
    return sizes


def only_genes(dataset: Dataset) -> Dataset:
    """Without the antibodies and guides that 10x files list among the genes."""
    genes = gene_mask(dataset)
    return dataset if genes is None else dataset.take_features(genes)


def sample_totals(dataset: Dataset, resources: Resources) -> Array:
    """Each sample's total. Values that cannot be counts are an error."""
    sums = np.zeros((2, dataset.shape[0]))
    for samples, _, part in map_tiles(dataset, sum_counts, resources, COUNTING, "Library sizes"):
        sums[:, samples] += part
    sizes, unusable = sums
    if unusable.any():
        raise InputError(
            f"Library sizes need counts, but {dataset.origin} has "
            f"{counted(int(unusable.sum()), 'negative or infinite value')}, the first in sample "
            f"{dataset.sample_names[unusable.astype(bool).argmax()]!r}. If the values are "
            "logarithms already, use them as they are."
        )
    return np.asarray(sizes)


def sum_counts(block: Block, samples: slice, features: slice) -> Array:
    """For each row, the sum of the values that can be counts, and how many cannot."""
    values = values_of(block)
    if values.min(initial=0) >= 0:
        if is_sparse(block):
            sums = with_values(block, values.astype(np.float64)) @ np.ones(block.shape[1])
        else:
            sums = axis_sums(values, block, 0)
        if np.isfinite(sums).all():
            return np.array([sums, np.zeros_like(sums)])
    usable = (values >= 0) & np.isfinite(values)
    unusable = ~usable & ~np.isnan(values)
    return np.array(
        [axis_sums(np.where(usable, values, 0), block, 0), axis_sums(unusable, block, 0)]
    )


def effective_sizes(dataset: Dataset, sums: Array, method: str, resources: Resources) -> Array:
    """The totals `sums`, times the method's factors."""
    if method == "none":
        return sums
    refuse_empty_libraries(dataset, sums)
    measure = {"tmm": _tmm, "median-ratio": _median_ratio, "upper-quartile": _upper_quartile}
    factors = measure[method](dataset, sums, resources)
    return np.asarray(sums * factors / np.exp(np.log(factors).mean()))


def refuse_empty_libraries(dataset: Dataset, sums: Array) -> None:
    if not sums.all():
        empty = dataset.sample_names[sums == 0]
        raise InputError(
            f"The library is empty in {counted(len(empty), 'sample')} of {dataset.origin}: "
            f"{listing(empty, 3)}. Leave out samples without counts."
        )


def _upper_quartile(dataset: Dataset, sums: Array, resources: Resources) -> Array:
    quartiles = _quartiles(dataset, resources)
    if not quartiles.all():
        raise InputError(
            f"The upper quartile of sample {dataset.sample_names[quartiles.argmin()]!r} is zero. "
            'Filter out rare genes first, or use normalize="tmm".'
        )
    return np.asarray(quartiles / sums)


def _median_ratio(dataset: Dataset, sums: Array, resources: Resources) -> Array:
    mean_logs = _by_gene(dataset, _log_sums, resources) / dataset.shape[0]
    shared = np.flatnonzero(np.isfinite(mean_logs))
    if not len(shared):
        raise InputError(
            'normalize="median-ratio" needs genes that were seen in every sample, and '
            f'{dataset.origin} has none. Use normalize="tmm".'
        )
    measure = partial(_median_log_ratio, shared, mean_logs[shared])
    return np.asarray(np.exp(_by_sample(dataset, measure, resources)) / sums)


def _tmm(dataset: Dataset, sums: Array, resources: Resources) -> Array:
    shares = _quartiles(dataset, resources) / sums
    if np.median(shares) > 0:
        chosen = int(np.abs(shares - shares.mean()).argmin())
    else:
        chosen = int(_by_sample(dataset, _root_sum, resources).argmax())
    counts, one = np.zeros(dataset.shape[1]), dataset.take_samples(np.arange(len(sums)) == chosen)
    for _, genes, part in map_tiles(one, _first_row, resources, COUNTING):
        counts[genes] = part
    measure = partial(_trimmed_m, sums, chosen, frozen(counts))
    return np.asarray(2 ** _by_sample(dataset, measure, resources))


def _trimmed_m(sums: Array, chosen: int, reference: Array, counts: Array, sample: int) -> float:
    from fastfs_kernels.models.tmm import exact_keys, ratios_and_weights, rough_keys

    pair = frozen(counts), reference, sums[[sample, chosen]]
    keys = np.empty((2, len(counts)), np.float32)
    rough_keys(*pair[:2], keys)

    def two_rows(kernel: Callable[..., None], genes: Array) -> Array:
        rows = np.empty((2, len(genes)))
        kernel(*pair, genes, rows)
        return rows

    shared = int(np.count_nonzero(keys[0] < np.inf))
    if not shared or sample == chosen:
        return 0.0
    exact = partial(two_rows, exact_keys)
    by_m, by_a = (_middle(keys, row, shared, exact) for row in range(2))
    ratios, weights = two_rows(ratios_and_weights, np.flatnonzero(by_m & by_a))
    total = weights.sum()
    return float((np.log2(ratios) * weights).sum() / total) if 0 < total < np.inf else 0.0


def _middle(keys: Array, row: int, shared: int, exact: Callable[[Array], Array]) -> Array:
    """The mask of genes that trimming by M (row 0) or A (1) keeps. Ties go by their mean rank.

    Rough keys settle all but the genes next to a cut, and so spare most of the logarithms.
    """
    rough, cut = keys[row], int(shared * _TRIMS[row])
    ordered = np.partition(rough, shared - 1 - cut)  # NumPy vectorises one cut at a time only.
    high = ordered[shared - 1 - cut]
    ordered[: shared - cut].partition(cut)
    low = ordered[cut]
    below = rough < low * (1 - _ROUNDING)
    kept = (rough > low * (1 + _ROUNDING)) & (rough < high * (1 - _ROUNDING))
    near = np.flatnonzero((rough <= high * (1 + _ROUNDING)) ^ (kept | below))
    values = exact(near)[row]
    ascending = np.sort(values)
    ranks = (ascending.searchsorted(values) + ascending.searchsorted(values, "right") + 1) / 2
    ranks += np.count_nonzero(below) + np.count_nonzero(kept) * (
        rough[near] > low * (1 + _ROUNDING)
    )
    kept[near] = (ranks >= cut + 1) & (ranks <= shared - cut)
    return np.asarray(kept)


def _quartiles(dataset: Dataset, resources: Resources) -> Array:
    """Each sample's upper quartile, over the genes that any sample has."""
    unseen = int(np.count_nonzero(_by_gene(dataset, _positives, resources) == 0))
    return _by_sample(dataset, partial(_quartile, unseen), resources)


def _quartile(unseen: int, counts: Array, sample: int) -> float:
    below, fraction = divmod(unseen + 0.75 * (len(counts) - unseen - 1), 1)
    counts.partition(int(below))
    low = counts[int(below)]
    return float(low + fraction * (counts[int(below) + 1 :].min() - low) if fraction else low)


def _median_log_ratio(genes: Array, mean_logs: Array, counts: Array, sample: int) -> float:
    return float(np.median(np.log(counts[genes]) - mean_logs))


def _root_sum(counts: Array, sample: int) -> float:
    return float(np.sqrt(counts).sum())


def _first_row(block: Block, samples: slice, genes: slice) -> Array:
    return np.asarray(np.fmax(to_dense(block)[0], 0))


def _positives(block: Block, samples: slice, genes: slice) -> Array:
    positive = values_of(block) > 0
    return axis_sums(positive, block, 1) if is_sparse(block) else np.asarray(positive.any(0))


def _log_sums(block: Block, samples: slice, genes: slice) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(to_dense(block), dtype=np.float64).sum(0))


def _by_gene(dataset: Dataset, function: Any, resources: Resources) -> Array:
    sums, cost = np.zeros(dataset.shape[1]), Cost(24, 16, densifies=function is _log_sums)
    for _, genes, part in map_tiles(dataset, function, resources, cost, "Normalising"):
        sums[genes] += part
    return sums


def _by_sample(dataset: Dataset, measure: Any, resources: Resources) -> Array:
    """`measure(counts, sample)` of each sample. It gets a float64 copy, with zero for missing."""
    parts = map_rows(dataset, partial(_each_row, measure), resources, _BY_SAMPLE, "Normalising")
    return np.concatenate([part for *_, part in parts])


def _each_row(measure: Any, block: Block, samples: slice, genes: slice) -> list[float]:
    rows = enumerate(to_dense(block), samples.start)
    return [measure(np.fmax(row, 0, dtype=np.float64), sample) for sample, row in rows]
