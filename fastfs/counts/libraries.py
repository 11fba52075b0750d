"""From raw counts to the genes worth testing and each sample's effective library size."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.entries import axis_sums, values_of
from fastfs.data.feature_types import gene_mask
from fastfs.data.matrix import DenseArray
from fastfs.depth.sizes import (
    effective_sizes,
    only_genes,
    refuse_empty_libraries,
    sum_by_gene,
    sum_by_sample,
)
from fastfs.design.linear_model import LinearModel
from fastfs.engine.loading import load_in_blocks
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted
from fastfs.prepare.diagnostics import describe_if_logged
from fastfs.prepare.expression_filter import count_at_least
from fastfs.scores.statistic import Scope

#: In a group larger than this, only this share of the further samples need express a gene.
_LARGE_GROUP, _SHARE_BEYOND = 10, 0.7
#: This many samples with so few reads are single cells.
_FEWEST_CELLS, _MOST_READS_PER_CELL = 200, 50_000
#: voom fails with fewer reads in a gene of a shallow library, and depths this many times apart.
_FEWEST_READS, _UNEVEN = 2, 3
_FOR_LOGARITHMS = 'For logarithms use rank with scores="moderated_t" and trend=True.'


@dataclass(frozen=True)
class CountOptions:
    """The options of `differential_expression` that decide the numbers."""

    min_count: float
    min_total_count: float
    lfc: float
    #: A method, or a size for each sample.
    normalize: str | Array = "tmm"
    method: str = "voom"
    #: The annotations by which the samples were summed, if they were.
    replicate: str = ""

    @property
    def recorded(self) -> dict[str, object]:
        sizes = self.normalize if isinstance(self.normalize, str) else "given"
        limits = {"min_count": self.min_count, "min_total_count": self.min_total_count}
        optional = {"lfc": self.lfc, "replicate": self.replicate}
        return {
            "method": self.method,
            "normalize": sizes,
            **limits,
            **{n: v for n, v in optional.items() if v},
        }


@dataclass(frozen=True)
class Libraries:
    """The genes that passed the filter, and their sums in the samples of the model."""

    #: The shape of the counts, and the places in it of the model's samples and of the genes.
    shape: tuple[int, int]
    samples: Array
    genes: Array
    sample_names: Array
    #: Reads over the genes kept, and the effective library sizes.
    totals: Array
    sizes: Array


def log_cpm(counts: Block, sizes: Array) -> Array:
    """voom's log2 counts per million. The `sizes` broadcast against the counts."""
    shares = np.add(counts, 0.5, dtype=np.float64)
    shares /= sizes + 1
    shares *= 1e6
    return np.asarray(np.log2(shares, out=shares))


def leverages(model: LinearModel) -> Array:
    of_level = model.centred / model.level_weights[model.levels]
    return np.asarray(np.einsum("ij,ij->i", model.basis, model.basis) + of_level)


def require_counts(dataset: Dataset) -> None:
    """Refuse logarithms and scaled values. The scans refuse single values that are no counts."""
    why = describe_if_logged(dataset, fewest_features=1)
    if why is not None:
        hint = ' An AnnData often keeps them in a layer or in raw: key="counts" (--key).'
        raise InputError(
            f"Differential expression needs raw counts, but {why}.{hint * bool(dataset.source)} "
            + _FOR_LOGARITHMS
        )


def filter_and_normalize(scope: Scope, asked: CountOptions) -> tuple[Dataset, Libraries]:
    """The counts of the genes that pass the filter, and library sizes over those."""
    dataset, model, resources = scope.dataset, scope.design.model, scope.resources
    assert model is not None
    samples = np.flatnonzero(scope.design.target.codes >= 0)
    in_model = partial(_in_model, samples=samples)
    mask = gene_mask(dataset)  # 10x files list antibodies and guides among the genes.
    genes = dataset if mask is None else dataset.take_features(mask)
    depths = _depths(in_model(genes), resources)
    if not asked.replicate:
        _refuse_cells(genes, depths)
    kept = _expressed_genes(in_model(genes), depths, model, asked, resources)
    counts = _in_memory_if_small(genes.take_features(kept), resources)
    sums = _depths(in_model(counts), resources)
    if isinstance(asked.normalize, str):
        sizes = effective_sizes(in_model(counts), sums, asked.normalize, resources)
    elif np.median((sizes := asked.normalize[samples]) / sums) < 0.01:
        sizes = sizes * np.exp(np.log(sums / sizes).mean())
        counts = counts.with_warning(
            "The sizes in normalize are far below the samples' totals. They were taken as relative "
            "sizes, such as DESeq2's size factors, and scaled to reads. If they are edgeR's "
            "normalisation factors, multiply them by the totals."
        )
    note = f"The expression filter kept {len(kept):,} of {counted(genes.shape[1], 'gene')}."
    counts.notes += (note,)
    places = kept if mask is None else np.flatnonzero(mask)[kept]
    names = dataset.sample_names[samples]
    return counts, Libraries(dataset.shape, samples, places, names, sums, sizes)


def _expressed_genes(
    dataset: Dataset, depths: Array, model: LinearModel, asked: CountOptions, resources: Resources
) -> Array:
    """The filter of Chen, Lun and Smyth (2016)."""
    group = 1 / leverages(model).max()  # For plain groups, the size of the smallest.
    needed = int(np.ceil(min(group, _LARGE_GROUP + _SHARE_BEYOND * (group - _LARGE_GROUP)) - 1e-9))
    tally = partial(_expressed, asked.min_count * (depths / np.median(depths)))
    expressed, totals = sum_by_gene(dataset, tally, resources, "Filtering")
    kept = np.flatnonzero((expressed >= needed) & (totals >= asked.min_total_count) & (totals > 0))
    if len(kept) < 2:
        raise InputError(
            f"The expression filter leaves {counted(len(kept), 'gene')} of {dataset.origin}: it "
            f"asks for about {asked.min_count:g} reads in {counted(needed, 'sample')}. If the "
            "samples are cells, sum them by donor with replicate= (--replicate). Otherwise lower "
            "min_count and min_total_count."
        )
    return kept


def _depths(dataset: Dataset, resources: Resources) -> Array:
    """The total of each sample, of which every value must be a count."""
    totals, negative = sum_by_sample(dataset, _sums, resources)
    if negative.any() or not np.isfinite(totals).all():
        kind = "negative" if negative.any() else "missing" if np.isnan(totals).any() else "infinite"
        remedy = "Set them to 0 if no reads were seen, or leave out those genes."
        raise InputError(
            f"Differential expression needs raw counts, but {dataset.origin} has {kind} values. "
            + (_FOR_LOGARITHMS if negative.any() else remedy)
        )
    refuse_empty_libraries(dataset, totals)
    return np.asarray(totals)


def _sums(block: Block, samples: slice, genes: slice) -> Array:
    values = values_of(block)
    with np.errstate(invalid="ignore"):
        return np.array(np.broadcast_arrays(axis_sums(values, block, 0), values.min(initial=0) < 0))


def _expressed(least: Array, block: Block, samples: slice, genes: slice) -> Array:
    return np.array([count_at_least(least[samples], block), axis_sums(values_of(block), block, 1)])


def _refuse_cells(dataset: Dataset, depths: Array) -> None:
    shallow = np.median(depths) < min(_MOST_READS_PER_CELL, 2 * dataset.shape[1])
    if len(depths) >= _FEWEST_CELLS and shallow:
        raise InputError(
            f"The {len(depths):,} samples look like single cells. Cells of one donor are not "
            "independent, so their p-values would be far too small. Sum them with replicate= "
            "(--replicate), naming the column of donors. If the samples really are independent, "
            "give each its own value there."
        )


def too_shallow_for_voom(scope: Scope, min_count: float) -> str:
    """Why voom would take depth for an effect, or "".

    The logarithm of a low count is biased by an amount that depends on the depth.
    """
    target = scope.design.target
    samples = np.flatnonzero(target.codes >= 0)
    depths = _depths(_in_model(only_genes(scope.dataset), samples), scope.resources)
    groups = (depths[target.codes[samples] == code] for code in range(len(target.groups)))
    typical = [*np.quantile(depths, [0.25, 0.75]), *(np.median(g) for g in groups if len(g))]
    shallow, deep = min(typical), max(typical)
    reads = min_count * shallow / np.median(depths)
    if reads >= _FEWEST_READS or deep < _UNEVEN * shallow:
        return ""
    return (
        f"Some libraries are {deep / shallow:,.0f} times as deep as others, in which a gene may "
        f'have only {reads:.1g} reads. voom would take that for an effect, so method="deseq2".'
    )


def _in_model(counts: Dataset, samples: Array) -> Dataset:
    return counts if len(samples) == counts.shape[0] else counts.take_samples(samples)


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
