"""`rank_genes_groups`: scanpy's function of that name, on fastfs's engine."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.data.foreign import is_pandas
from fastfs.data.scale import Scale
from fastfs.design.design import Design
from fastfs.design.marker_groups import MarkerGroups
from fastfs.design.target import REST
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, listing, muted, unknown, warn, whole_number
from fastfs.io.opening import open as open_data
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.markers.procedure import rank_classes
from fastfs.ranking.markers.result import Markers
from fastfs.ranking.markers.scanpy_export import fold_changes, log1p_scale, scanpy_entry
from fastfs.ranking.score_selection import ScoreSelection
from fastfs.scores.linear import GroupMeans
from fastfs.scores.presence import NonzeroShare
from fastfs.scores.scanpy_tests import LinearMeans, OverestimatedT, TTest, Wilcoxon
from fastfs.scores.statistic import Settings, Statistic

_CORRECTIONS = ("benjamini-hochberg", "bonferroni")


def rank_genes_groups(
    adata: Any,
    groupby: str,
    *,
    mask_var: Any = None,
    use_raw: bool | None = None,
    groups: Literal["all"] | Iterable[Any] = "all",
    reference: Any = "rest",
    n_genes: int | None = None,
    rankby_abs: bool = False,
    pts: bool = False,
    key_added: str | None = None,
    copy: bool = False,
    method: Literal["t-test", "t-test_overestim_var", "wilcoxon"] | None = None,
    corr_method: Literal["benjamini-hochberg", "bonferroni"] = "benjamini-hochberg",
    tie_correct: bool = False,
    layer: str | None = None,
    mask: Any = None,
    use: Any = None,
    mean_in_log_space: bool = True,
    out: bool = False,
    threads: int | None = None,
    memory: str | int = "1GB",
    progress: bool = False,
    client: Any = None,
) -> Any:
    """Rank genes for each group of cells, as `scanpy.tl.rank_genes_groups` does.

    It takes scanpy's arguments and writes scanpy's entry in ``adata.uns``, so scanpy's tables,
    filters and plots work on the result. The values should be ``log1p`` of normalised counts.

    Parameters
    ----------
    adata : AnnData
        In memory, backed or lazy. A matrix on disk is streamed.
    groupby : str
        The column of ``adata.obs`` that holds the groups. Cells without one count in the rest.
    mask_var : array of bool or str, optional
        Test only these genes: a mask, or the column of ``var`` that holds one.
    use_raw : bool, optional
        Whether to test ``adata.raw``. By default it is used if there is one, unless `layer` or
        `use` names another matrix.
    groups : "all" or list, default "all"
        Rank only these groups. The others stay in the rest.
    reference : str, default "rest"
        The group to compare with.
    n_genes : int, optional
        How many genes to keep for each group. By default all.
    rankby_abs : bool, default False
        Order by the size of the score, whatever its sign.
    pts : bool, default False
        Add ``pts`` and ``pts_rest``: the share of cells in which each gene is not zero.
    key_added : str, default "rank_genes_groups"
        The entry of ``adata.uns`` to write.
    copy : bool, default False
        Write to a copy of `adata`, and return that.
    method : {"t-test", "t-test_overestim_var", "wilcoxon"}, default "t-test"
        Welch's t; the same with the other group taken to be as small as this one; or the
        Wilcoxon rank-sum test.
    corr_method : {"benjamini-hochberg", "bonferroni"}, default "benjamini-hochberg"
        The correction for ``pvals_adj``.
    tie_correct : bool, default False
        Correct the variance of the Wilcoxon test for ties.
    layer : str, optional
        Test this layer, and not ``X``.
    mask : array of bool, AdRef or str, optional
        scanpy 1.13's form of `mask_var`: a mask, ``A.var["name"]`` or ``"var.name"``.
    use : LayerAcc or str, optional
        scanpy 1.13's form of `layer`: ``A.X``, ``A.layers["name"]``, ``"X"`` or ``"layers.name"``.
    mean_in_log_space : bool, default True
        If false, fold changes compare the means of the values with their logarithms undone.
    out : bool, default False
        Return the entry, and do not write it.
    threads : int, optional
        By default one for each core.
    memory : str or int, default "1GB"
        The working memory.
    progress : bool, default False
        Show a progress bar.
    client : dask.distributed.Client, optional
        Run the scan on a cluster.

    Returns
    -------
    AnnData, dict or None
        The copy or the entry, if one was asked for. The entry has ``params``, and the record arrays
        ``names``, ``scores``, ``logfoldchanges``, ``pvals`` and ``pvals_adj``, best first.

    References
    ----------
    - Wolf, Angerer and Theis (2018). SCANPY: large-scale single-cell gene expression data analysis.
      Genome Biol 19, 15.

    Examples
    --------
    >>> import anndata, fastfs, numpy as np
    >>> X = np.log1p([[9, 1], [7, 2], [8, 1], [1, 6], [2, 8], [1, 7]])
    >>> adata = anndata.AnnData(X, {"kind": list("aaabbb")}, {"var_names": ["CD3E", "CD19"]})
    >>> fastfs.rank_genes_groups(adata, "kind", method="wilcoxon")
    >>> adata.uns["rank_genes_groups"]["names"]["b"].tolist()
    ['CD19', 'CD3E']
    """
    statistic = _statistic(method or "t-test", tie_correct)
    if corr_method not in _CORRECTIONS:
        raise unknown("corr_method", corr_method, _CORRECTIONS)
    if not all(hasattr(adata, name) for name in ("obs", "uns", "layers")):
        raise InputError(
            f"rank_genes_groups writes to an AnnData, and got a {type(adata).__name__}. For "
            "files and other data use markers."
        )
    if n_genes is not None:
        whole_number("n_genes", n_genes, 1)
    resources = Resources.of(threads, memory, progress, client)
    if (mask is not None and mask_var is not None) or (use is not None and layer is not None):
        raise InputError("Give only one of mask and mask_var, and one of use and layer.")
    if use is not None or layer is not None:
        if use_raw:
            raise InputError("Cannot test both raw and another matrix. Leave out use_raw.")
        use_raw, layer = False, layer if use is None else _layer_of(use)
    use_raw = adata.raw is not None if use_raw is None else bool(use_raw)
    dataset = _tested_matrix(adata, use_raw, layer, mask_var if mask is None else _mask_of(mask))
    classes, listed = _classes(dataset, groupby, groups, reference)

    likely, scale = dataset.likely_scale(resources.memory), log1p_scale(adata)
    unlogged, means = likely is not None and likely.kind in ("counts", "linear"), GroupMeans("_")
    if unlogged:
        scale = Scale("linear")
    elif not mean_in_log_space:
        means, scale = LinearMeans(scale), Scale("linear")
    first = Design.of(dataset, classes.comparison(classes.chosen[0]))
    analysis = Analysis.of(dataset, first, ScoreSelection.of([statistic]), Settings(), resources)
    analysis = replace(analysis, extras=(means, *[NonzeroShare()] * bool(pts)))
    direction, top = "both" if rankby_abs else "up", None if pts else n_genes
    found = rank_classes(analysis, classes, direction, top, likely)
    if unlogged:
        warn(
            "The values look like counts that were never logged, so the fold changes are ratios of "
            "their plain means, and differences in depth pass for effects. Run normalize_total and "
            "log1p first, or choose the logged matrix with layer or use_raw."
        )

    features, columns = found.best(n_genes)
    p, q = columns[f"{statistic.name}_p"], columns[f"{statistic.name}_q"]
    remedy = "Test the log-normalised values, with use_raw or layer."
    changes = fold_changes(columns["_mean_positive"], columns["_mean_reference"], scale, remedy)
    fields = {
        "names": found.names_of(features),
        "scores": columns[statistic.name].astype(np.float32),
        "pvals": p,
        "pvals_adj": np.minimum(p * dataset.shape[1], 1) if corr_method == "bonferroni" else q,
        "logfoldchanges": changes.astype(np.float32),
    }
    entry = scanpy_entry(classes, fields, groupby, statistic.name, use_raw, layer, corr_method)
    if pts:
        entry |= _shares(found, listed, dataset.feature_names)
    if out:
        return entry
    target = adata if not copy else adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    target.uns[key_added or "rank_genes_groups"] = entry
    if is_pandas(target.obs, "DataFrame"):  # As scanpy does: its later steps expect categories.
        target.strings_to_categoricals()
    return target if copy else None


def _statistic(method: str, tie_correct: bool) -> Statistic:
    known = {each.name: each for each in (TTest(), OverestimatedT(), Wilcoxon(tie_correct))}
    if method == "logreg":
        raise InputError(
            'The method "logreg" is not offered. Use scanpy for it, or fastfs.select.Lasso to '
            "choose a few genes by logistic regression."
        )
    if method not in known:
        raise unknown("method", method, known)
    return known[method]


def _layer_of(use: Any) -> str | None:
    """The layer that `use` names, or None for X."""
    if isinstance(use, str) and (use == "X" or use.startswith("layers.")):
        return use.partition(".")[2] or None
    if type(use).__name__ != "LayerAcc":
        raise InputError(f'use must be X or a layer, as in A.X or "layers.name", not {use!r}.')
    layer: str | None = use.k
    return layer


def _mask_of(mask: Any) -> Any:
    """The column of var that `mask` names, or else the mask itself."""
    if isinstance(mask, str):
        return mask.removeprefix("var.")
    return mask.idx if repr(getattr(mask, "acc", None)) == "A.var" else mask


def _tested_matrix(adata: Any, use_raw: bool, layer: str | None, mask: Any) -> Dataset:
    if use_raw and adata.raw is None:
        raise InputError("use_raw is True, but the AnnData has no raw.")
    if layer is not None and layer not in adata.layers:
        raise unknown("layer", layer, list(adata.layers))
    key = "raw" if use_raw else None if layer is None else f"layers/{layer}"
    if mask is None:
        return open_data(adata, key=key)
    with muted():  # The mask is the way to leave out antibodies and guides.
        dataset = open_data(adata, key=key)
    if isinstance(mask, str):
        owner = adata.raw if use_raw and mask in adata.raw.var else adata
        if mask not in owner.var:
            raise unknown("column of var", mask, list(adata.var))
        mask = owner.var[mask]
    mask = np.asarray(mask)
    if mask.dtype != bool or mask.shape != dataset.shape[1:]:
        raise InputError(
            f"The mask must be true or false for each of the {dataset.shape[1]:,} genes of "
            f"{dataset.source}, but holds {mask.size:,} values of type {mask.dtype}."
        )
    return dataset.take_features(mask)


def _classes(
    dataset: Dataset, groupby: str, groups: Any, reference: Any
) -> tuple[MarkerGroups, list[Any]]:
    """The comparisons, and the groups in the order in which scanpy lists them."""
    if isinstance(groups, str | int) and groups != "all":
        raise InputError(f'groups must be "all" or a list, such as [{groups!r}].')
    every = MarkerGroups.of(dataset, groupby)
    named = None if isinstance(groups, str) else list(groups)
    if named is None and dataset.annotation(groupby).dtype.name != "category":
        named = sorted(every.labels, key=_natural)  # As the categories that scanpy would make.
    classes = every.choosing(named, None if reference == REST else reference)
    base = [] if classes.reference_code is None else [classes.reference_code]
    codes = list(dict.fromkeys([*every.choosing(named, None).chosen, *base]))
    target, sizes = classes.target, classes.target.sizes
    if single := [classes.labels[code] for code in codes if sizes[code] < 2]:
        raise InputError(
            f"Could not calculate statistics for groups {listing(single)} since they only contain "
            "one sample. Leave them out with groups."
        )
    if target.left_out and classes.reference_code is None:
        in_rest = target.with_codes(np.where(target.codes < 0, len(sizes), target.codes))
        target = replace(in_rest, groups=[*target.groups, None], omissions={})
    return replace(classes, target=target), [classes.labels[code] for code in codes]


def _natural(label: Any) -> list[Any]:
    """A key under which "cluster 2" comes before "cluster 10"."""
    if not isinstance(label, str):
        return [label]
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", label))]


def _shares(found: Markers, listed: list[Any], genes: Array) -> dict[str, Any]:
    """`pts`, which has the reference among its groups, or else comes with `pts_rest`."""
    import pandas as pd

    own, other = (
        np.concatenate([table[f"nonzero_{side}"] for table in found.tables])
        for side in ("positive", "reference")
    )
    tables = {"pts": own, "pts_rest": other}
    if len(listed) > len(found):
        tables = {"pts": np.insert(own, listed.index(found.reference), other[0], axis=0)}
    index, columns = pd.Index(genes), [str(label) for label in listed]
    return {name: pd.DataFrame(table.T, index, columns) for name, table in tables.items()}
