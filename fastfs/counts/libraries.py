"""From raw counts to the genes worth testing and each sample's effective library size."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse, to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.entries import axis_sums, values_of
from fastfs.data.matrix import DenseArray
from fastfs.data.views import FeatureSubset
from fastfs.depth.sizes import COUNTING, effective_sizes, refuse_empty_libraries
from fastfs.engine.loading import load_in_blocks
from fastfs.engine.maps import map_tiles
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted
from fastfs.prepare.diagnostics import describe_if_logged
from fastfs.prepare.expression_filter import count_at_least

#: In a group larger than this, only this share of the further samples need express a gene.
_LARGE_GROUP, _SHARE_BEYOND = 10, 0.7
#: This many samples with so few reads are single cells.
_FEWEST_CELLS, _MOST_READS_PER_CELL = 200, 50_000


@dataclass(frozen=True)
class Libraries:
    """The counts that passed the filter, and their sizes in the samples of the model."""

    counts: Dataset
    #: Where the genes lay before the filter.
    kept: Array
    totals: Array
    sizes: Array


def require_counts(dataset: Dataset) -> None:
    """Refuse logarithms and scaled values. The scans refuse single values that are no counts."""
    why = describe_if_logged(dataset, fewest_features=1)
    if why is not None:
        hint = ' An AnnData often keeps them in a layer or in raw: key="counts" (--key).'
        raise InputError(
            f"Differential expression needs raw counts, but {why}.{hint * bool(dataset.source)} "
            'For logarithms use rank with scores="moderated_t" and trend=True.'
        )


def filter_and_normalize(
    dataset: Dataset,
    samples: Array,
    smallest_group: float,
    normalize: Any,
    min_count: float,
    min_total_count: float,
    resources: Resources,
) -> Libraries:
    """The filter of Chen, Lun and Smyth (2016), then library sizes over the genes that pass.

    `samples` are those of the model, ascending. `normalize` is a method, or a size for every
    sample of the dataset.
    """
    used = dataset if len(samples) == dataset.shape[0] else dataset.take_samples(samples)
    depths, gene_totals = _margins(used, resources)
    refuse_empty_libraries(used, depths)
    dataset = _warn_of_cells(dataset, depths)

    needed = min(smallest_group, _LARGE_GROUP + _SHARE_BEYOND * (smallest_group - _LARGE_GROUP))
    needed = int(np.ceil(needed - 1e-9))
    tally = partial(_expressed, min_count * (depths / np.median(depths)))
    expressed = np.zeros(dataset.shape[1])
    for _, genes, part in map_tiles(used, tally, resources, COUNTING, "Filtering"):
        expressed[genes] += part
    kept = np.flatnonzero(
        (expressed >= needed) & (gene_totals >= min_total_count) & (gene_totals > 0)
    )
    if len(kept) < 2:
        raise InputError(
            f"The expression filter leaves {counted(len(kept), 'gene')} of {dataset.origin}: it "
            f"asks for about {min_count:g} reads in {counted(needed, 'sample')}. If the samples "
            "are cells, sum them by donor with replicate= (--replicate). Otherwise lower min_count "
            "and min_total_count."
        )

    counts = _in_memory_if_small(_take_genes(dataset, kept), resources)
    used = counts if len(samples) == dataset.shape[0] else counts.take_samples(samples)
    sums = _margins(used, resources)[0]
    refuse_empty_libraries(used, sums)
    if isinstance(normalize, str):
        return Libraries(counts, kept, sums, effective_sizes(used, sums, normalize, resources))
    sizes = normalize[samples]
    if np.median(sizes / sums) < 0.01:
        sizes = sizes * np.exp(np.log(sums / sizes).mean())
        counts = counts.with_warning(
            "The sizes in normalize are far below the samples' totals. They were taken as relative "
            "sizes, such as DESeq2's size factors, and scaled to reads. If they are edgeR's "
            "normalisation factors, multiply them by the totals."
        )
    return Libraries(counts, kept, sums, sizes)


def _margins(dataset: Dataset, resources: Resources) -> tuple[Array, Array]:
    """The total of each sample and of each gene."""
    by_sample, by_gene = np.zeros(dataset.shape[0]), np.zeros(dataset.shape[1])
    for samples, genes, (lowest, down, across) in map_tiles(
        dataset, _sums, resources, COUNTING, "Library sizes"
    ):
        if lowest < 0 or not np.isfinite(across).all():
            kind = "negative" if lowest < 0 else "missing" if lowest != lowest else "infinite"
            raise not_counts(dataset, kind)
        by_sample[samples] += down
        by_gene[genes] += across
    return by_sample, by_gene


def not_counts(dataset: Dataset, kind: str) -> InputError:
    remedy = 'For logarithms use rank with scores="moderated_t" and trend=True.'
    if kind != "negative":
        remedy = "Set them to 0 if no reads were seen, or leave out those genes."
    return InputError(
        f"Differential expression needs raw counts, but {dataset.origin} has {kind} values. "
        + remedy
    )


def _sums(block: Block, samples: slice, genes: slice) -> tuple[float, Array, Array]:
    values = values_of(block)
    with np.errstate(invalid="ignore"):
        return values.min(initial=0), axis_sums(values, block, 0), axis_sums(values, block, 1)


def _expressed(least: Array, block: Block, samples: slice, genes: slice) -> Array:
    if is_sparse(block):
        return count_at_least(least[samples], block)
    return np.asarray((block >= least[samples, None]).sum(0, np.int32))


def _warn_of_cells(dataset: Dataset, depths: Array) -> Dataset:
    shallow = np.median(depths) < min(_MOST_READS_PER_CELL, 2 * dataset.shape[1])
    if len(depths) >= _FEWEST_CELLS and shallow:
        return dataset.with_warning(
            f"The {len(depths):,} samples look like single cells. Cells of one donor are not "
            "independent, so the p-values are far too small. Sum them with replicate= "
            "(--replicate), naming the column of donors."
        )
    return dataset


def _take_genes(dataset: Dataset, kept: Array) -> Dataset:
    if dataset.given_feature_names is None and not dataset.feature_annotation_names:
        # Spelling out the positions as names would take a tenth of the whole analysis.
        return dataset.with_matrix(FeatureSubset(dataset.matrix, kept)).with_names(kept, None)
    return dataset.take_features(kept)


def _in_memory_if_small(dataset: Dataset, resources: Resources) -> Dataset:
    """Several scans follow, and each would read the file or pick the genes again."""
    matrix = dataset.matrix
    if matrix.shape[0] * matrix.shape[1] * (matrix.dtype.itemsize + 32 * matrix.sparse) > (
        resources.memory / 4
    ):
        return dataset
    return dataset.with_matrix(
        DenseArray(to_dense(load_in_blocks(Dataset(matrix), resources.halved())))
    )
