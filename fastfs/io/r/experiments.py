"""Objects that hold assays of features × samples, and a table about each axis.

They are told by their slots, since a file does not say which classes a class extends.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from fastfs._utils.types import Frame
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.entries import values_of
from fastfs.data.matrix import in_memory
from fastfs.data.scale import COUNTS, OWN_SIZES, Scale
from fastfs.io.anndata_conventions import counts_if_whole
from fastfs.io.metadata.column_types import with_symbol
from fastfs.io.r.frames import as_frame, as_vector, is_frame
from fastfs.io.r.matrices import NamedMatrix, as_matrix, is_matrix
from fastfs.io.r.objects import RObject

#: Reads each assay, by its key. The default comes first.
Assays = dict[str, Callable[[], Dataset]]

#: What edgeR and DESeq2 call a matrix that corrects the count of each gene in each sample.
_OFFSETS = ("offset", "normalizationFactors", "avgTxLength")
_USUAL = ("counts", "exprs", "E", "data")
#: The bases of the logarithms that scater and Seurat store.
_LOGGED = {"logcounts": 2.0, "data": math.e}


def assays_of(value: RObject, origin: str) -> Assays:
    """Empty for any other kind of object."""
    slots = value.attributes.keys()
    if {"assays", "meta.data"} <= slots:
        return _seurat(value, origin)
    names = None
    if {"assays", "colData"} <= slots:  # SummarizedExperiment
        matrices, ranges = value["assays"]["data"].members, value["rowRanges"]
        samples = value["colData"]
        features = (ranges if ranges.type == "S4" else value)["elementMetadata"]
        names = value["NAMES"].names or ranges["ranges"]["NAMES"].names
        names = names or ranges["partitioning"]["NAMES"].names
    elif {"assayData", "phenoData"} <= slots:  # ExpressionSet
        matrices = value["assayData"].members
        samples, features = value["phenoData"]["data"], value["featureData"]["data"]
    elif {"DGEList", "EList"} & {*value.classes}:
        matrices = [(name, member) for name, member in value.members if is_matrix(member)]
        matrices = [(name, member) for name, member in matrices if name != "design"]
        samples = value.member("samples" if "DGEList" in value.classes else "targets")
        features = value.member("genes")
    else:
        return {}

    def read(name: str, matrix: RObject) -> Dataset:
        values, rows, columns = as_matrix(matrix, origin)
        obs, var = (as_frame(t, origin) if is_frame(t) else None for t in (samples, features))
        found = NamedMatrix(values, names or rows, samples["rownames"].names or columns)
        dataset = _dataset(name, found, obs, var, origin)
        if "colData" in slots and not dataset.scale:  # Pipelines have their own words for counts.
            dataset.scale = counts_if_whole(dataset.matrix)
        return dataset

    assays: Assays = {
        name: partial(read, name, m) for name, m in sorted(matrices, key=_usual_first)
    }
    if "counts" in assays and (kind := next((name for name in _OFFSETS if name in assays), None)):
        offsets, assays["raw"] = dict(matrices)[kind], assays["counts"]
        assays["counts"] = lambda: _corrected(assays["raw"](), kind, as_matrix(offsets, origin))
    return assays


def _corrected(counts: Dataset, kind: str, offsets: NamedMatrix) -> Dataset:
    """Divide out what is particular to a gene in a sample. The rest is the sample's size."""
    values = to_dense(counts.read())
    with np.errstate(all="ignore"):
        logs = np.asarray(offsets.values.T if kind == "offset" else np.log(offsets.values.T))
        logs = np.broadcast_to(logs - logs.mean(axis=0), values.shape)
    logs = np.where(np.isfinite(logs), logs, 0)  # A gene without reads may have no length.
    by_sample = np.median(logs, axis=1, keepdims=True)
    corrected = counts.with_matrix(in_memory(values * np.exp(by_sample - logs), counts.origin))
    corrected.notes += (
        f'Corrected each count of {counts.origin} by its {kind}. key="raw" (--key) does not.',
    )
    if kind == "avgTxLength":
        return corrected
    sizes = np.exp(by_sample[:, 0]) * np.median(values.sum(axis=1))
    return corrected.with_annotations(pd.DataFrame({OWN_SIZES: sizes}, counts.samples.index))


def _usual_first(assay: tuple[str, object]) -> int:
    return (*_USUAL, assay[0]).index(assay[0])


def _dataset(
    name: str, matrix: NamedMatrix, samples: "Frame | None", features: "Frame | None", origin: str
) -> Dataset:
    dataset = Dataset(
        in_memory(matrix.values.T, origin),
        feature_names=matrix.rows,
        sample_names=matrix.columns,
        samples=samples,
        features=None if features is None else with_symbol(features),
        origin=origin,
    )
    if name == "counts" and not (values_of(matrix.values) < 0).any():
        return dataset.with_scale(COUNTS)
    guess = dataset.likely_scale() if name in _LOGGED else None
    if guess and guess.kind == "log":
        return dataset.with_scale(Scale("log", _LOGGED[name]))
    return dataset


def _seurat(value: RObject, origin: str) -> Assays:
    """Keys are like "RNA$counts". The active assay comes first, unless only another has counts."""

    def read(assay: RObject, name: str, layers: dict[str, RObject]) -> Dataset:
        samples, identities = as_frame(value["meta.data"], origin), value["active.ident"]
        if "ident" not in samples and len(identities.values) == len(samples):
            samples["ident"] = as_vector(identities)
        if "layers" in assay.attributes:
            matrix, table = _joined_layers(assay, layers, origin), assay["meta.data"]
            genes = as_matrix(assay["features"], origin).rows
        else:
            matrix, table = as_matrix(layers[name], origin), assay["meta.features"]
            genes = table["row.names"].names
        features = as_frame(table, origin)
        features = features.set_axis(genes).reindex(matrix.rows) if features.shape[1] else None
        return _dataset(name, matrix, samples.reindex(matrix.columns), features, origin)

    found, active = [], value["active.assay"].names or []
    for title, assay in sorted(value["assays"].members, key=lambda pair: pair[0] not in active):
        slots = [(slot, assay[slot]) for slot in ("counts", "data", "scale.data")]
        kinds: dict[str, dict[str, RObject]] = {}
        for name, layer in assay["layers"].members or slots:
            # Seurat 5 splits "counts" into "counts.1" and so on, as when objects are merged.
            kind = next((k for k in ("counts", "data") if name.startswith(f"{k}.")), name)
            if layer.attributes and 0 not in (*layer["Dim"].values, *layer["dim"].values):
                kinds.setdefault(kind, {})[name] = layer
        found += [(title, name, partial(read, assay, name, kinds[name])) for name in kinds]
    found.sort(key=lambda each: each[1] != "counts")
    return {f"{title}${name}": reader for title, name, reader in found}


def _joined_layers(assay: RObject, layers: dict[str, RObject], origin: str) -> NamedMatrix:
    """Layers have no names: two tables of flags say which genes and cells each one has."""
    maps = [as_matrix(assay[axis], origin) for axis in ("features", "cells")]
    genes, cells = (
        [np.flatnonzero(m.values[:, (m.columns or []).index(name)]) for name in layers]
        for m in maps
    )
    parts = [as_matrix(layer, origin).values for layer in layers.values()]
    all_genes, all_cells, values = np.unique(np.hstack(genes)), np.hstack(cells), parts[0]
    if len(parts) > 1:  # A gene that a layer lacks is zero there, as in Seurat's JoinLayers.
        identity = sparse.eye_array(len(all_genes), dtype=np.int8, format="csc")
        spread = (
            identity[:, all_genes.searchsorted(own)] @ sparse.csc_array(part)
            for own, part in zip(genes, parts, strict=True)
        )
        values = sparse.hstack(list(spread), format="csc")[:, all_cells.argsort()]
    kept = zip(maps, (all_genes, np.sort(all_cells)), strict=True)
    return NamedMatrix(values, *(pd.Index(m.rows)[places].tolist() for m, places in kept))
