"""Markers in the form that `scanpy.tl.rank_genes_groups` leaves in an AnnData."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.categories import Categories
from fastfs.data.scale import Scale
from fastfs.depth.scoring import normalized
from fastfs.design.marker_groups import MarkerGroups
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, listing, warn
from fastfs.io.inputs import as_dataset
from fastfs.ranking.table import ScoreTable
from fastfs.summaries.feature_moments import feature_moments

_METHODS = {"auc": "wilcoxon", "welch": "t-test"}
#: What scanpy adds to both means, so that a gene that is absent has a finite fold change.
_PSEUDOCOUNT = 1e-9


def scanpy_entry(
    classes: MarkerGroups,
    fields: Columns,
    groupby: str,
    method: str,
    use_raw: bool,
    layer: str | None,
    corr_method: str = "benjamini-hochberg",
) -> dict[str, Any]:
    params = {"groupby": groupby, "reference": str(classes.reference), "method": method}
    tested = {"use_raw": use_raw, "layer": layer, "corr_method": corr_method}
    labels = [classes.labels[code] for code in classes.chosen]
    return {"params": params | tested} | {n: _records(labels, table) for n, table in fields.items()}


def _records(labels: Iterable[Any], table: Array) -> Array:
    """A table of `[class, place]` as a record array with a field for each class."""
    layout = np.dtype([(str(label), table.dtype) for label in labels])
    if table.dtype == object:
        return np.rec.fromarrays(list(table), dtype=layout)
    return np.ascontiguousarray(table.T).view(layout).reshape(-1).view(np.recarray)


def fold_changes(own: Array, other: Array, scale: Scale, remedy: str) -> Array:
    """log2 of the ratio of two groups' means, which are first taken back from a log scale."""
    with np.errstate(all="ignore"):
        if scale.kind == "log":
            unit = math.log(scale.base or math.e)
            if scale.offset != 1:
                return np.asarray((own - other) * (unit / math.log(2)))
            own, other = np.expm1(own * unit), np.expm1(other * unit)
        changes: Array = np.log2((own + _PSEUDOCOUNT) / (other + _PSEUDOCOUNT))
    if negative := int(np.count_nonzero((own < 0) | (other < 0))):
        warn(
            f"A group's mean is negative in {counted(negative, 'comparison')}, so the values look "
            f"scaled or centred. They have no fold changes, which are all NaN. {remedy}"
        )
        changes[:] = np.nan
    return changes


def log1p_scale(adata: Any) -> Scale:
    """The scale that scanpy takes an AnnData to have."""
    return Scale("log", adata.uns.get("log1p", {}).get("base") or math.e)


def export_markers(
    adata: Any,
    columns: Columns,
    classes: MarkerGroups,
    like: ScoreTable,
    *,
    source: str | None,
    scale: Scale | None,
    groupby: str | None,
) -> dict[str, Any]:
    """The entry for `uns`. `columns` are `[class, place]`, best first, with their `names`."""
    names, score = columns["names"], like.leading_score
    use_raw, layer = _matrix_of(adata, set(names.flat), source)
    groupby = groupby or _label_column(classes, adata)
    hidden = "" if "mean_positive" in columns else "_"
    if f"{hidden}mean_positive" in columns:
        own, other = columns[f"{hidden}mean_positive"], columns[f"{hidden}mean_reference"]
    else:
        own, other, scale = _means_in(adata.raw if use_raw else adata, names, classes)
    if scale is None or scale.kind == "scaled" or (scale.kind == "log" and scale.base is None):
        scale = log1p_scale(adata)
    elif scale.kind == "counts":
        warn(
            "The markers were ranked on counts, so their fold changes are ratios of mean counts, "
            'and include differences in depth. Rank transform(data, "log1p", total=1e4) instead.'
        )
    remedy = 'Rank the log-normalised values: fastfs.open(adata, key="raw"), or a layer.'
    tested = next((name for name in (score, *like.statistics) if f"{name}_p" in columns), None)
    untested = np.full(names.shape, np.nan)
    fields = {
        "names": np.where(columns.get("_listed", True), names, np.nan),
        "scores": columns[score],
        "logfoldchanges": fold_changes(own, other, scale, remedy),
        "pvals": columns[f"{tested}_p"] if tested else untested,
        "pvals_adj": columns[f"{tested}_q"] if tested else untested,
    }
    return scanpy_entry(classes, fields, groupby, _METHODS.get(score, score), use_raw, layer)


def _matrix_of(adata: Any, names: set[str], source: str | None) -> tuple[bool, str | None]:
    """scanpy's `use_raw` and `layer` for the matrix that was ranked."""
    in_raw = adata.raw is not None and names <= set(adata.raw.var_names.astype(str))
    in_var = names <= set(adata.var_names.astype(str))
    if not (in_raw or in_var):
        raise InputError(
            f"The markers' features ({listing(sorted(names), 3)}) are not those of this AnnData "
            f"({listing(adata.var_names, 3)})."
        )
    if in_raw and (source == "raw" or not in_var):
        return True, None
    layer = None if source in (None, "X", "raw") else str(source).removeprefix("layers/")
    if layer is not None and layer not in adata.layers:
        warn(f"The markers are from {source!r}, which this AnnData lacks: scanpy will plot X.")
        layer = None
    return False, layer


def _label_column(classes: MarkerGroups, adata: Any) -> str:
    target = classes.target
    if classes.memberships is not None:
        raise InputError("scanpy needs one class for each sample. Name such a column as groupby.")
    if target.name in adata.obs:
        return target.name
    ours = np.array([*target.groups, None], object)[target.codes]
    for name, column in adata.obs.items():
        if column.dtype.kind == "c" or column.nunique() != len(target.groups):
            continue
        found = Categories.of(column, name)
        if np.array_equal(np.array([*found.levels, None], object)[found.codes], ours):
            return str(name)
    raise InputError("No column of adata.obs holds these classes. Add one, and pass groupby.")


def _means_in(owner: Any, names: Array, classes: MarkerGroups) -> tuple[Array, Array, Scale | None]:
    """For scores of presence in a plain matrix, which keep no means: those of the AnnData."""
    dataset = normalized(as_dataset(owner), "auto", Resources.of())
    if len(classes.target.codes) != dataset.shape[0]:
        raise InputError("Fold changes need the score 'welch', or the AnnData that was ranked.")
    means = [
        feature_moments(dataset, Resources.of(), classes.comparison(code).codes).mean[
            :, dataset.feature_indices(own)
        ]
        for code, own in zip(classes.chosen, names, strict=True)
    ]
    other, own = np.stack(means, axis=1)
    return own, other, dataset.likely_scale()
