"""Library sizes of sequencing counts: totals, and their corrections for composition."""

from collections.abc import Callable
from functools import partial
from operator import add

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, is_sparse, to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.entries import axis_sums, values_of
from fastfs.data.feature_types import gene_mask
from fastfs.data.kept_rows import every_row, reading_only
from fastfs.data.matrix import CompressedMatrix
from fastfs.data.views import RowValues
from fastfs.engine.maps import map_rows, map_tiles
from fastfs.engine.plan import BlockFunction, Cost
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, listing

#: From the counts of some samples, and which those are, to a number for each.
_Measure = Callable[[Array, slice], Array]
COUNTING = Cost(per_value=24, per_feature=16, per_sample=16)
_BY_SAMPLE = Cost(per_value=24, per_feature=40, per_sample=16, densifies=True)
#: Few studies of cells have fewer samples, no droplet has more reads, and hardly any well has.
_FEWEST_CELLS, _DROPLET_READS, _WELL_READS = 100, 100_000, 3_000_000
#: A gene with so many reads is well covered.
_COVERED_READS = 10


def only_genes(dataset: Dataset) -> Dataset:
    """Without the antibodies and guides that 10x files list among the genes."""
    genes = gene_mask(dataset)
    return dataset if genes is None else dataset.take_features(genes)


def sample_totals(dataset: Dataset, resources: Resources) -> Array:
    """Each sample's total. Values that cannot be counts are an error."""
    matrix, read = every_row(dataset.matrix), dataset
    if isinstance(matrix, CompressedMatrix) and matrix.by_rows and matrix.on_disk:
        read = dataset.with_matrix(reading_only(RowValues(matrix), dataset.rows))
    sizes, unusable = sum_by_sample(read, sum_counts, resources)
    if unusable.any():
        raise InputError(
            f"Library sizes need counts, but {dataset.origin} has "
            f"{counted(int(unusable.sum()), 'negative or infinite value')}, the first in sample "
            f"{dataset.sample_names[unusable.astype(bool).argmax()]!r}. If the values are "
            'logarithms already, use them as they are (normalize="none" in rank and its kin).'
        )
    return np.asarray(sizes)


def sum_by_sample(dataset: Dataset, function: BlockFunction[Array], resources: Resources) -> Array:
    """Add up the two rows that `function` gives for the samples of each block."""
    sums, join = np.zeros((2, dataset.shape[0])), partial(np.append, axis=1)
    for rows, _, part in map_tiles(dataset, function, resources, COUNTING, "Library sizes", join):
        sums[:, rows] += part
    return sums


def sum_by_gene(
    dataset: Dataset,
    function: BlockFunction[Array],
    resources: Resources,
    title: str = "Normalising",
    *,
    densifies: bool = False,
) -> Array:
    """Add up the row or rows that `function` gives for the genes of each block."""
    sums, cost = None, Cost(24, 32, densifies=densifies)
    for _, genes, part in map_tiles(dataset, function, resources, cost, title, add):
        sums = np.zeros((*part.shape[:-1], dataset.shape[1])) if sums is None else sums
        sums[..., genes] += part
    return np.asarray(sums)


def with_totals(dataset: Dataset, resources: Resources) -> tuple[Dataset, Array]:
    """The dataset with its `library_sizes` recorded, and those as divisors: 1 in place of 0."""
    sizes = dataset.library_sizes
    if sizes is None or (dataset.scale is not None and dataset.scale.kind in ("log", "scaled")):
        sizes = sample_totals(only_genes(dataset), resources)
        dataset = dataset.with_library_sizes(sizes)
    if not sizes.all():
        empty = dataset.sample_names[sizes == 0]
        dataset = dataset.with_warning(
            f"Found no counts in {counted(len(empty), 'sample')}: {listing(empty, 3)}. Their "
            "counts per million are taken as 0; consider leaving them out."
        )
    return dataset, np.where(sizes > 0, sizes, 1.0)


def is_bulk(dataset: Dataset, resources: Resources) -> bool:
    """Whether counts with recorded `library_sizes` are of bulk samples, and not of cells."""
    assert dataset.library_sizes is not None
    depth, few = np.median(dataset.library_sizes), dataset.shape[0] < _FEWEST_CELLS
    if depth >= _WELL_READS or few == (depth >= _DROPLET_READS):
        return bool(depth >= _DROPLET_READS)
    tiles = map_tiles(dataset, _coverage, resources, COUNTING, "Library sizes")
    covered, seen = np.sum([part for *_, part in tiles], axis=0)
    # A shallow bulk library covers most genes that it has; a deep cell lacks most genes.
    return bool(covered > (seen / 2 if few else dataset.shape[0] * dataset.shape[1] / 4))


def _coverage(block: Block, samples: slice, genes: slice) -> tuple[int, int]:
    values = values_of(block)
    return int(np.count_nonzero(values >= _COVERED_READS)), int(np.count_nonzero(values > 0))


def tmm_sizes(dataset: Dataset, resources: Resources) -> Array:
    """Effective library sizes over the genes, and zero for a sample without counts."""
    genes = only_genes(dataset)
    sizes = sample_totals(genes, resources)
    if dataset.library_sizes is not None and 2 * sizes.sum() < dataset.library_sizes.sum():
        return dataset.library_sizes  # So few genes were picked, and may all have changed.
    if (used := sizes > 0).any():
        genes = genes if used.all() else genes.take_samples(used)
        sizes[used] = effective_sizes(genes, sizes[used], "tmm", resources)
    return sizes


def sum_counts(block: Block, samples: slice, features: slice) -> Array:
    """For each row, the sum of the values that can be counts, and how many cannot."""
    values = values_of(block)
    if values.min(initial=0) >= 0:
        sums = block @ np.ones(block.shape[1]) if is_sparse(block) else values.sum(1, np.float64)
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
    mean_logs = sum_by_gene(dataset, _log_sums, resources, densifies=True) / dataset.shape[0]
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
    counts = sum_by_gene(dataset.take_samples([chosen]), _first_row, resources)
    means = _by_sample(dataset, partial(_trimmed_m, sums, chosen, frozen(counts)), resources)
    means[chosen] = 0
    return np.asarray(2**means)


def _trimmed_m(sums: Array, chosen: int, reference: Array, counts: Array, samples: slice) -> Array:
    from fastfs_kernels.models.tmm import trimmed_means

    means = np.empty(len(counts))
    trimmed_means(counts, frozen(sums[samples]), reference, sums[chosen], means)
    return means


def _quartiles(dataset: Dataset, resources: Resources) -> Array:
    """Each sample's upper quartile, over the genes that any sample has."""
    unseen = int(np.count_nonzero(sum_by_gene(dataset, _positives, resources) == 0))
    place = unseen + 0.75 * (dataset.shape[1] - unseen - 1)
    return _by_sample(dataset, partial(_quantiles, place), resources)


def _quantiles(place: float, counts: Array, samples: slice) -> Array:
    from fastfs_kernels.models.tmm import quantiles

    found = np.empty(len(counts))
    quantiles(counts, place, found)
    return found


def _median_log_ratio(genes: Array, mean_logs: Array, counts: Array, samples: slice) -> Array:
    ratios = counts.take(genes, axis=1)
    np.log(ratios, out=ratios)
    ratios -= mean_logs
    return np.asarray(np.median(ratios, axis=1, overwrite_input=True))


def _root_sum(counts: Array, samples: slice) -> Array:
    return np.asarray(np.sqrt(counts).sum(1))


def _first_row(block: Block, samples: slice, genes: slice) -> Array:
    return np.asarray(np.fmax(to_dense(block)[0], 0))


def _positives(block: Block, samples: slice, genes: slice) -> Array:
    positive = values_of(block) > 0
    return axis_sums(positive, block, 1) if is_sparse(block) else np.asarray(positive.any(0))


def _log_sums(block: Block, samples: slice, genes: slice) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(to_dense(block), dtype=np.float64).sum(0))


def _by_sample(dataset: Dataset, measure: _Measure, resources: Resources) -> Array:
    parts = map_rows(dataset, partial(_measured, measure), resources, _BY_SAMPLE, "Normalising")
    return np.concatenate([part for *_, part in parts])


def _measured(measure: _Measure, block: Block, samples: slice, genes: slice) -> Array:
    """In float64, with zero for missing."""
    return measure(np.fmax(to_dense(block), 0, dtype=np.float64, order="C"), samples)
