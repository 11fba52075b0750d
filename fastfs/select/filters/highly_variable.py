"""Highly variable genes, as Seurat defines them and scanpy computes them."""

import math
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from fastfs._utils.types import Array, Block, Columns, Data, FeatureCount, PerSample
from fastfs.data.blocks import frozen, is_sparse
from fastfs.data.categories import Categories
from fastfs.data.dataset import Dataset
from fastfs.data.per_sample import per_sample
from fastfs.data.scale import Scale
from fastfs.depth.scoring import Normalize, log_normalized
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, listing, unknown, warn
from fastfs.learners.estimators import OnCluster
from fastfs.learners.folds import Splitting
from fastfs.learners.training_set import TrainingSet
from fastfs.prepare.diagnostics import FEWEST_FEATURES, describe_if_logged
from fastfs.select.base import Selector
from fastfs.stats.loess import loess

_FLAVORS = ("seurat", "seurat_v3")
_BATCH = "fastfs batch"
_BINS, _SPAN = 20, 0.3


@dataclass(eq=False, repr=False)
class HighlyVariable(Selector, OnCluster):
    """Keep the genes that vary most for their mean, as `scanpy.pp.highly_variable_genes` does.

    It needs no label, and streams data on disk. Logarithms in float32 are undone in float32, as
    in scanpy; all sums are in float64.

    Parameters
    ----------
    k : int, "all" or "auto", default 2000
        How many genes to keep. "auto" needs a label, and keeps the fewest that predict it.
    flavor : {"seurat", "seurat_v3"}, default "seurat"
        "seurat" takes log1p of normalised counts, or makes them from raw counts, and standardises
        each gene's dispersion among genes of like mean. "seurat_v3" takes raw counts, and divides
        each variance by a loess curve's, with outliers clipped.
    batch : str or array, optional
        The annotation that names each cell's batch. Genes are then chosen within each batch. As
        in scanpy, "seurat" orders them by the number of batches that choose them, then by score;
        "seurat_v3" by their median place in those batches, then by the number. Of genes with
        equal scores the first comes first, where scanpy's order is arbitrary.
    cv
        As in `Filter`.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the genes kept, best first.
    scores_ : ndarray of shape (n_features,)
        scanpy's ``dispersions_norm`` or ``variances_norm``, averaged over the batches.
    n_batches_ : ndarray of shape (n_features,)
        In how many batches each gene is among the best `k`.

    References
    ----------
    - Satija et al. (2015). Spatial reconstruction of single-cell gene expression data. Nat
      Biotechnol 33, 495-502.
    - Stuart et al. (2019). Comprehensive integration of single-cell data. Cell 177, 1888-1902.

    Examples
    --------
    >>> import numpy as np
    >>> from fastfs.select import HighlyVariable
    >>> means = np.tile(np.geomspace(0.5, 20, 200), (300, 1))
    >>> means[:100, 50] *= 10
    >>> counts = np.random.default_rng(0).poisson(means)
    >>> HighlyVariable(1, flavor="seurat_v3").fit(counts).order_
    array([50])
    """

    k: FeatureCount = 2000
    flavor: Literal["seurat", "seurat_v3"] = "seurat"
    batch: "PerSample | None" = None
    cv: Splitting = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.input_tags.allow_nan = self._chooses_k, False
        return tags

    def fit(self, X: Data, y: "PerSample | None" = None, groups: "PerSample | None" = None) -> Self:
        """Choose the genes.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Cells × genes.
        y, groups : array or str, optional
            The label, and the samples that share a fold. Only ``k="auto"`` uses them.

        Returns
        -------
        self
        """
        if self._chooses_k:
            return self._fit(X, y, groups=groups)
        with self._recording(X, y if isinstance(y, str) else None) as dataset:
            self.order_ = self._choose(dataset, self.batch, self._resources())
        return self

    def first_picks(self, k: int) -> Array | None:
        return self.order_[:k] if self.batch is None else None

    def details(self) -> Columns:
        name = "dispersions_norm" if self.flavor == "seurat" else "variances_norm"
        batches = {} if self.batch is None else {"n_batches": self.n_batches_[self.order_]}
        return {name: self.scores_[self.order_], **batches}

    def _normalization(self) -> Normalize:
        return "none" if self.flavor == "seurat_v3" else "auto"

    def _values_to_fit(self, X: Data, dataset: Dataset) -> Dataset:
        dataset = super()._values_to_fit(X, dataset)
        scale = dataset.likely_scale(self._resources().memory)
        if self.flavor == "seurat" and scale is not None and scale.kind == "counts":
            return log_normalized(dataset, self._resources())
        return dataset

    def _per_sample_params(self) -> dict[str, "PerSample | None"]:
        return {"batch": self.batch}

    def _training_set(self, dataset: Dataset, y: "PerSample | None", **options: Any) -> TrainingSet:
        if self.batch is not None:  # As an annotation, it follows the samples into each subset.
            batches = pd.Series(per_sample(self.batch, dataset, "batch")).reset_index(drop=True)
            dataset = dataset.with_annotations(batches.to_frame(_BATCH))
        return super()._training_set(dataset, y, **options)

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        return self._choose(data.dataset, None if self.batch is None else _BATCH, resources)

    def _choose(self, dataset: Dataset, batch: "PerSample | None", resources: Resources) -> Array:
        if self.flavor not in _FLAVORS:
            raise unknown("flavor", self.flavor, _FLAVORS)
        k, cells = self._resolve_k(), _Cells(dataset, _batches(dataset, batch), resources)
        choose = _by_dispersion if self.flavor == "seurat" else _by_variance
        with np.errstate(all="ignore"):
            self.scores_, self.n_batches_, order = choose(cells, k)
        return order[:k]


def _batches(dataset: Dataset, batch: "PerSample | None") -> Array:
    if dataset.shape[0] < 2:
        raise InputError("Variable genes cannot be found from 1 sample.")
    if batch is None:
        return np.zeros(dataset.shape[0], np.int32)
    found = Categories.of(per_sample(batch, dataset, "batch"), "batch")
    sizes = np.bincount(found.codes[found.codes >= 0], minlength=1)
    if sizes.min() < 2:
        alone = listing(np.array(found.levels, object)[sizes[: len(found.levels)] < 2], 5)
        raise InputError(f"Each batch needs two cells or more. These have one: {alone}.")
    if missing := int(np.count_nonzero(found.codes < 0)):
        warn(f"Left out {counted(missing, 'sample')} with no batch.")
    return found.codes


@dataclass(frozen=True)
class _Cells:
    dataset: Dataset
    batches: Array
    resources: Resources

    @property
    def sizes(self) -> Array:
        """As a column."""
        return np.bincount(self.batches[self.batches >= 0])[:, None]

    def powers(self, unit: float | None = None, limits: Array | None = None) -> tuple[Array, Array]:
        """Sums and sums of squares by `[batch, gene]`."""
        count, dataset = len(self.sizes), self.dataset
        cost = Cost(20 if dataset.matrix.sparse else 48, 32 * (count + 1), 12)
        task = partial(_block_powers, frozen(self.batches, np.int32), count, unit, limits)
        sums = np.zeros((count, dataset.shape[1], 2))
        for _, genes, part in map_tiles(dataset, task, self.resources, cost, "Variances", add):
            sums[:, genes] += part
        if not np.isfinite(sums).all():
            raise InputError(
                f"{dataset.origin} has NaN or inf, or values too large to be logarithms. "
                'flavor="seurat" takes log1p of normalised counts, and "seurat_v3" raw counts.'
            )
        return sums[..., 0], sums[..., 1]

    def moments(self, unit: float | None = None) -> tuple[Array, Array]:
        (sums, squares), n = self.powers(unit), self.sizes
        spread = squares - sums * sums / n
        return sums / n, np.where(spread > 1e-13 * squares, spread, 0) / (n - 1)


def _block_powers(
    batches: Array,
    count: int,
    unit: float | None,
    limits: Array | None,
    block: Block,
    rows: slice,
    genes: slice,
) -> Array:
    from scipy import sparse

    from fastfs_kernels.moments.variability import add_powers

    block = block if is_sparse(block) else sparse.csr_array(block)
    values = frozen(block.data, np.promote_types(block.dtype, np.float32))
    indices, targets, n_genes = block.indices, batches[rows], block.shape[1]
    limits = None if limits is None else frozen(limits[:, genes])
    if block.format == "csr":
        sums = by_batch = np.zeros((count, n_genes, 2))
    else:  # Each gene's line goes to its batches, and a spare one for the cells that have none.
        indices, targets = np.where(targets < 0, count, targets)[indices], np.arange(n_genes)
        sums = np.zeros((n_genes, count + 1, 2))
        by_batch = sums[:, :count].swapaxes(0, 1)
        limits = None if limits is None else frozen(np.pad(limits.T, ((0, 0), (0, 1))))
    arrays = values, frozen(indices, np.int32), frozen(block.indptr, np.int64)
    add_powers(arrays, frozen(targets, np.int32), unit, limits, sums)
    return by_batch


def _is_evident(scale: Scale | None, dataset: Dataset, *kinds: str) -> bool:
    """Whether the values are of one of these kinds, by record or by enough features to tell."""
    if scale is None or scale.kind not in kinds:
        return False
    return not scale.guessed or dataset.shape[1] >= FEWEST_FEATURES


def _by_dispersion(cells: _Cells, k: int) -> tuple[Array, Array, Array]:
    """The scores, the number of batches that choose each gene, and the order of the best."""
    scale = cells.dataset.likely_scale(cells.resources.memory)
    if _is_evident(scale, cells.dataset, "counts", "linear", "scaled"):
        raise InputError(
            f'flavor="seurat" takes log1p of normalised counts, but the data looks like {scale}. '
            'Choose the counts with key= (--key), or first take transform(data, "log1p").'
        )
    means, variances = cells.moments(math.log((scale and scale.base) or math.e))
    scores, chosen = np.zeros(means.shape), np.zeros(means.shape[1], np.int64)
    for own, mean, variance in zip(scores, means, variances, strict=True):
        seen = (mean != 0) | (len(means) == 1)  # A batch has no say on genes that it lacks.
        if seen.any():
            own[seen] = _standardised_dispersions(mean[seen], variance[seen])
            known = np.sort(own[seen & (own == own)])
            chosen += seen & (own >= known[-k:][:1].min(initial=np.inf))
    mean_scores = np.nansum(scores, axis=0) / np.count_nonzero(scores == scores, axis=0)
    likely = np.flatnonzero(chosen >= np.sort(chosen)[-k])
    return mean_scores, chosen, likely[np.lexsort((-mean_scores[likely], -chosen[likely]))]


def _standardised_dispersions(means: Array, variances: Array) -> Array:
    means = np.where(means == 0, 1e-12, means)
    logs = np.log(np.where(variances == 0, np.nan, variances / means))
    levels, known = np.nan_to_num(np.log1p(means)), logs == logs
    bins = np.searchsorted(np.linspace(levels.min(), levels.max(), _BINS + 1)[1:-1], levels)
    sizes = np.bincount(bins, known)
    centres = (np.bincount(bins, np.where(known, logs, 0)) / sizes)[bins]
    squares = np.bincount(bins, np.where(known, np.square(logs - centres), 0))
    spreads = np.sqrt(squares / np.maximum(sizes - 1, 0))[bins]
    # A gene that is alone in its bin scores 1.
    return np.where(sizes[bins] < 2, logs / centres, (logs - centres) / spreads)


def _by_variance(cells: _Cells, k: int) -> tuple[Array, Array, Array]:
    scale = cells.dataset.likely_scale(cells.resources.memory)
    if _is_evident(scale, cells.dataset, "scaled") or describe_if_logged(cells.dataset):
        raise InputError(
            f'flavor="seurat_v3" takes raw counts, but the data looks like {scale}. Choose the '
            'counts, as with open(adata, key="counts"), or use flavor="seurat".'
        )
    (means, variances), n = cells.moments(), cells.sizes
    expected = np.ones(means.shape)
    for own, mean, variance in zip(expected, means, variances, strict=True):
        if (varies := (variance > 0) & (mean > 0)).any():
            own[varies] = 10 ** loess(np.log10(mean[varies]), np.log10(variance[varies]), _SPAN)
    sums, squares = cells.powers(limits=means + np.sqrt(expected * n))
    scores = (n * means * means + squares - 2 * sums * means) / ((n - 1) * expected)
    places = np.argsort(-scores, axis=1, kind="stable").argsort(axis=1)
    chosen = (places < k).sum(axis=0)
    middle = np.asarray(pd.DataFrame(np.where(places < k, places, np.nan)).median())
    return scores.mean(axis=0), chosen, np.lexsort((-chosen, middle))
