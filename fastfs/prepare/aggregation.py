"""Combining samples, as for pseudobulk, and combining features, as probes into genes."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from fastfs._utils.types import Annotation, Array, Block, Cluster, Covariates, Data, PerSample
from fastfs.data.blocks import frozen, is_sparse, transposed
from fastfs.data.categories import Categories
from fastfs.data.dataset import Dataset
from fastfs.data.entries import values_of, with_values
from fastfs.data.matrix import DenseArray
from fastfs.data.per_sample import per_sample
from fastfs.data.scale import Scale
from fastfs.engine.cluster import thread_memory
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, unknown
from fastfs.io.inputs import as_dataset, opened
from fastfs.summaries.feature_moments import feature_moments

if TYPE_CHECKING:
    import pandas as pd


def aggregate(
    data: Data,
    by: Covariates,
    how: Literal["sum", "mean"] = "sum",
    *,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
    client: Cluster = None,
) -> Dataset:
    """Combine samples in one scan: sum cells into pseudobulk, or average technical replicates.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features, of any size. A mean skips missing values; a sum that lacks some is an
        error.
    by : str, list of str, DataFrame or array
        The annotations whose combinations define the groups, or one value per sample.
    how : {"sum", "mean"}, default "sum"
        Sum raw counts; average logarithms.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Returns
    -------
    Dataset
        In memory, with a sample for each combination that occurs, named by its values. It keeps
        the annotations in `by`, and those that are constant within every group.

    References
    ----------
    - Squair et al. (2021). Confronting false discoveries in single-cell differential expression.
      Nat Commun 12, 5692.

    Examples
    --------
    >>> import fastfs
    >>> donors = fastfs.prepare.aggregate([[1, 0], [2, 5], [4, 4]], ["ann", "ann", "bo"])
    >>> donors.sample_names.tolist(), donors.read().tolist()
    (['ann', 'bo'], [[3.0, 5.0], [4.0, 4.0]])
    """
    if how not in ("sum", "mean"):
        raise unknown("way to aggregate", how, ("sum", "mean"))
    resources = Resources.of(threads, memory, progress, client)
    with opened(data, *key_names(by), memory=resources.memory) as dataset:
        keys = group_keys(by, dataset, "group")
        dataset = dataset.with_annotations(side_by_side(keys))
        return combine_samples(dataset, list(keys), how, resources)[0]


def key_names(by: Covariates) -> list[str]:
    """The annotations that `by` may be naming."""
    names = [by] if isinstance(by, str) else list(by) if isinstance(by, list | tuple) else []
    distinct = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return names if distinct else []


def group_keys(by: Any, dataset: Dataset, default: str) -> dict[str, Annotation]:
    """The per-sample values of names, a frame, or one array, which is called `default`."""
    names = key_names(by)
    if len(names) == dataset.shape[0] > 1 and names[0] not in dataset.annotation_names:
        names = []
    if names or hasattr(by, "columns"):
        keys = {name: name for name in names} or dict(by.items())
    else:
        keys = {getattr(by, "name", None) or default: by}
    return {name: per_sample(values, dataset, repr(name)) for name, values in keys.items()}


def side_by_side(columns: dict[str, Annotation]) -> "pd.DataFrame":
    """Per-sample arrays or Series side by side, by position."""
    import pandas as pd

    return pd.DataFrame(
        {name: getattr(values, "array", values) for name, values in columns.items()}
    )


def combine_samples(
    dataset: Dataset, by: list[str], how: str, resources: Resources, *, counts: bool = False
) -> tuple[Dataset, Array]:
    """The combined dataset, and each sample's place in it, or -1.

    With `counts`, a negative or missing value is an error, which a sum would hide.
    """
    annotations = dataset.samples
    groups, first = _groups(Categories.of(annotations[name], str(name)) for name in by)
    if not len(first):
        raise InputError(f"No sample has a value for each of {', '.join(map(repr, by))}.")
    if (groups < 0).any():
        lacking = counted(int((groups < 0).sum()), "sample")
        dataset = dataset.with_warning(f"Left out {lacking} without {' or '.join(map(repr, by))}.")
    dataset, values = _combine(dataset, groups, how, resources, counts=counts)
    used = groups >= 0
    leaders = first[groups[used]]
    constant = [_is_constant(annotations[name], used, leaders) for name in annotations]
    kept = annotations.iloc[first][list(dict.fromkeys([*by, *annotations.columns[constant]]))]
    sizes = dataset.library_sizes
    if sizes is not None:
        sizes = np.bincount(groups[used], sizes[used])
        sizes = sizes if how == "sum" else sizes / np.bincount(groups[used])
    levels = [Categories.of(kept[name], str(name)) for name in by]
    names = [
        "_".join(str(key.levels[key.codes[row]]) for key in levels) for row in range(len(kept))
    ]
    combined = _derived_dataset(
        dataset,
        values,
        how,
        feature_names=dataset.given_feature_names,
        features=dataset.features if dataset.feature_annotation_names else None,
        sample_names=names,
        samples=kept,
        library_sizes=sizes,
    )
    return combined, groups


def collapse_features(
    data: Data,
    by: PerSample = "symbol",
    how: Literal["highest", "mean", "sum"] = "highest",
    *,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
    client: Cluster = None,
) -> Dataset:
    """Collapse probes, transcripts or peptides to one feature for each gene.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features.
    by : str, Series or mapping, default "symbol"
        The feature annotation that names the gene, or the genes by feature name. Features
        without one are left out.
    how : {"highest", "mean", "sum"}, default "highest"
        Keep the feature with the highest mean, average logarithms, or sum counts. None of these
        looks at the labels, so p-values stay valid.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Returns
    -------
    Dataset
        With features named by gene. For "highest" it is a view whose feature annotation "probe"
        has the former names; otherwise it is in memory.

    Examples
    --------
    >>> import fastfs
    >>> genes = fastfs.prepare.collapse_features([[1, 5, 2], [3, 7, 2]], ["A", "A", "B"])
    >>> genes.feature_names.tolist(), genes.read().tolist()
    (['A', 'B'], [[5, 2], [7, 2]])
    """
    import pandas as pd

    if how not in ("highest", "mean", "sum"):
        raise unknown("way to collapse features", how, ("highest", "mean", "sum"))
    resources = Resources.of(threads, memory, progress, client)
    dataset = as_dataset(data, memory=resources.memory)
    if not isinstance(by, str):
        dataset, by = dataset.with_features(pd.Series(by).to_frame("symbol")), "symbol"
    if by not in dataset.feature_annotation_names:
        error = unknown("feature annotation", by, dataset.feature_annotation_names)
        raise InputError(f"{error} Join a table of them with features= (--features).")
    genes = Categories.of(dataset.features[by].replace("---", None), by)  # Affymetrix's blank.
    named = genes.codes >= 0
    if not named.any():
        raise InputError(f"No feature of {dataset.origin} has a {by!r}.")
    if not named.all():
        lacking = counted(int((~named).sum()), "feature")
        dataset = dataset.with_warning(f"Left out {lacking} without a {by!r}.")
    names = np.array([str(level) for level in genes.levels], object)
    if how != "highest":
        dataset, values = _combine(dataset, genes.codes, how, resources, of_features=True)
        samples = None if dataset.given_sample_names is None else dataset.sample_names
        parts = {"feature_names": names, "sample_names": samples, "samples": dataset.samples}
        return _derived_dataset(dataset, values.T, how, **parts)
    order = np.lexsort((-feature_moments(dataset, resources).mean[0], genes.codes))
    best = np.sort(order[np.diff(genes.codes[order], prepend=-1) > 0])
    kept = dataset.take_features(best)
    kept = kept.with_features(pd.DataFrame({"probe": kept.feature_names}))
    return kept.with_names(names[genes.codes[best]], None)


def _groups(keys: Iterable[Categories]) -> tuple[Array, Array]:
    """Each sample's combination of the keys, or -1, and the first sample of each combination."""
    groups: Array = np.zeros(1, np.intp)
    for key in keys:
        joint = np.where((groups < 0) | (key.codes < 0), -1, groups * len(key.levels) + key.codes)
        distinct, first, groups = np.unique(joint, return_index=True, return_inverse=True)
        groups, first = groups - (distinct[0] < 0), first[distinct >= 0]
    return groups, first


def _is_constant(column: "pd.Series", used: Array, leaders: Array) -> bool:
    try:
        codes = column.factorize()[0]
    except TypeError:  # Lists and the like.
        return False
    return bool((codes[used] == codes[leaders]).all())


def _derived_dataset(dataset: Dataset, values: Array, how: str, **parts: Any) -> Dataset:
    """A dataset in memory that keeps what is known of the one that it was made from."""
    scale = dataset.scale
    if scale is not None and scale.kind != "linear" and (how == "sum") != (scale.kind == "counts"):
        scale = Scale("linear") if scale.kind == "counts" else None
    label = dataset.label if dataset.label in parts["samples"] else None
    parts |= {"notes": dataset.notes, "source": dataset.source, "origin": dataset.origin}
    result = Dataset(DenseArray(values), label=label, scale=scale, **parts)
    result.pvalue_warnings = dataset.pvalue_warnings
    return result


def _combine(
    dataset: Dataset,
    groups: Array,
    how: str,
    resources: Resources,
    *,
    of_features: bool = False,
    counts: bool = False,
) -> tuple[Dataset, Array]:
    """Groups × the other axis. Blocks, or the sums that workers make of them, add up here."""
    if how == "sum" and dataset.scale is not None and dataset.scale.kind in ("log", "scaled"):
        raise InputError(
            f'Cannot sum values that are {dataset.scale}. Sum raw counts, or use how="mean".'
        )
    groups = frozen(groups, np.int32)
    sums = np.zeros((groups.max() + 1, dataset.shape[not of_features]))
    missing = None
    # Up to three blocks per thread are under way.
    cost = Cost(per_value=3 * (8 + 4 * dataset.matrix.sparse) + 10)
    task, merge = partial(_Addends.of, groups, of_features), None
    if resources.client is not None and not of_features:
        by_group = partial(_Addends.by_group, groups, len(sums))
        if 12 * sums.nbytes <= thread_memory(resources):
            task, merge, cost = by_group, _Addends.plus, replace(cost, per_feature=16 * len(sums))
        elif dataset.matrix.sparse:  # Until merged, its sums are no larger than a block.
            task = by_group
    for down, across, found in map_tiles(dataset, task, resources, cost, "Summing", merge):
        if counts and (found.negative or found.absent is not None):
            kind = "negative" if found.negative else "missing"
            raise InputError(f"Raw counts are needed, but {dataset.origin} has {kind} values.")
        start = down.start if of_features else across.start
        _add(found.values, found.groups, start, sums)
        if found.absent is not None:
            missing = np.zeros_like(sums) if missing is None else missing
            _add(found.absent, found.groups, start, missing)
    observed = np.bincount(groups[groups >= 0])[:, None] - (0 if missing is None else missing)
    if missing is not None:
        sums[observed == 0] = np.nan
        short = int(((missing > 0) & (observed > 0)).sum())
        if how == "sum" and short:
            raise InputError(
                f"{counted(short, 'sum')} would lack some values, and be too low. If a gap means "
                'zero, fill it with Impute("zero") first; if it is unknown, use how="mean".'
            )
    if how == "mean":
        sums /= np.maximum(observed, 1)
    return dataset, sums


class _Addends(NamedTuple):
    """Rows that are to be added to the sums of their `groups`."""

    groups: Array
    #: In float64, with zero for missing.
    values: Block
    #: How many values are missing, if any is.
    absent: Block | None
    negative: bool

    @classmethod
    def of(cls, groups: Array, of_features: bool, block: Block, down: slice, across: slice) -> Self:
        block, own = (transposed(block), groups[across]) if of_features else (block, groups[down])
        values = np.asarray(values_of(block), np.float64)
        lowest = values.min(initial=0)
        if lowest == lowest:
            return cls(own, with_values(block, values), None, lowest < 0)
        absent = np.isnan(values)
        marks = with_values(block, absent.astype(np.float64))
        values = np.where(absent, 0, values)
        return cls(own, with_values(block, values), marks, bool((values < 0).any()))

    @classmethod
    def by_group(cls, groups: Array, count: int, block: Block, down: slice, across: slice) -> Self:
        """A row for each group, so that a worker sends sums and not samples."""
        from scipy import sparse

        own, values, absent, negative = cls.of(groups, False, block, down, across)
        rows = np.flatnonzero(own >= 0)
        adding = sparse.csr_array((np.ones(len(rows)), (own[rows], rows)), (count, len(own)))
        absent = None if absent is None else adding @ absent
        return cls(np.arange(count, dtype=np.int32), adding @ values, absent, negative)

    def plus(self, other: "_Addends") -> "_Addends":
        """Of two that were made `by_group`."""
        gaps = [each.absent for each in (self, other) if each.absent is not None]
        absent = reduce(add, gaps) if gaps else None
        negative = self.negative or other.negative
        return _Addends(self.groups, self.values + other.values, absent, negative)


def _add(block: Block, groups: Array, start: int, sums: Array) -> None:
    from fastfs_kernels.moments.group_sums import add_dense, add_sparse

    groups = frozen(groups)
    if is_sparse(block):
        arrays = frozen(block.data), frozen(block.indices, np.int32), frozen(block.indptr, np.int64)
        add_sparse(*arrays, block.format == "csr", groups, start, sums)
    else:
        add_dense(frozen(block), groups, start, sums)
