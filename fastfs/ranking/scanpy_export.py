"""Markers in the form that `scanpy.tl.rank_genes_groups` leaves in an AnnData."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.data.inputs import as_dataset
from fastfs.data.labels import Categories
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, listing
from fastfs.ranking.choice import split_column
from fastfs.ranking.result import Ranking
from fastfs.summaries.describe import describe
from fastfs.types import Array, Columns

if TYPE_CHECKING:
    from fastfs.ranking.markers import Markers

_METHODS = {"auc": "wilcoxon", "welch": "t-test"}


def scanpy_entry(markers: "Markers", adata: Any, groupby: str | None) -> dict[str, Any]:
    first = next(iter(markers.values()))
    score = split_column(first.by)[0]
    use_raw = not np.isin(first.names, adata.var_names.astype(str)).all()
    if use_raw and (adata.raw is None or not np.isin(first.names, adata.raw.var_names).all()):
        raise InputError(
            f"The markers' features ({listing(first.names, 3)}) are not those of this AnnData "
            f"({listing(adata.var_names, 3)})."
        )
    entry: dict[str, Any] = {
        "params": {
            "groupby": groupby or _label_column(markers, adata),
            "reference": str(markers.reference),
            "method": _METHODS.get(score, score),
            "use_raw": use_raw,
            "layer": None,
            "corr_method": "benjamini-hochberg",
        }
    }
    source = adata.raw if use_raw else adata
    fields = [_fields(ranking, score, source) for ranking in markers.values()]
    for name, like in fields[0].items():
        layout = [(str(label), like.dtype) for label in markers]
        entry[name] = np.rec.fromarrays([field[name] for field in fields], dtype=layout)
    return entry


def _label_column(markers: "Markers", adata: Any) -> str:
    target = markers.target
    if target.name in adata.obs:
        return target.name
    for name, column in adata.obs.items():
        found = Categories.of(column, name)
        if found.levels == target.groups and np.array_equal(found.codes, target.codes):
            return str(name)
    raise InputError("No column of adata.obs holds these classes. Add one, and pass groupby.")


def _fields(ranking: Ranking, score: str, source: Any) -> Columns:
    tested = next((name for name in (score, *ranking.scores) if f"{name}_p" in ranking), None)
    untested = np.full(len(ranking), np.nan)
    with np.errstate(all="ignore"):  # scanpy takes the values for log1p of counts.
        other, own = np.expm1(_means(ranking, source)) + 1e-9
        fold_change = np.log2(own / other)
    fields = {
        "names": ranking.names,
        "scores": ranking[score],
        "logfoldchanges": fold_change,
        "pvals": ranking[f"{tested}_p"] if tested else untested,
        "pvals_adj": ranking[f"{tested}_q"] if tested else untested,
    }
    return {name: values[ranking.order] for name, values in fields.items()}


def _means(ranking: Ranking, source: Any) -> Array:
    if "mean_positive" in ranking:
        return np.stack([ranking["mean_reference"], ranking["mean_positive"]])
    dataset: Dataset = as_dataset(source.X)
    if len(ranking.target.codes) != dataset.shape[0]:
        raise InputError("Fold changes need the score 'welch', or the AnnData that was ranked.")
    means = describe(dataset, Resources.of(), ranking.target.codes).mean
    return means if ranking.features is None else means[:, ranking.features]
