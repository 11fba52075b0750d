"""The formats built on HDF5 or Zarr: how to tell them, and where their matrices and names are."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastfs._utils.types import Annotation, Array
from fastfs.data.feature_types import GENES, of_feature_type
from fastfs.data.scale import COUNTS
from fastfs.errors import InputError, listing
from fastfs.io.anndata_conventions import counts_if_whole
from fastfs.io.stores import anndata_layout as anndata
from fastfs.io.stores.columns import read_vector
from fastfs.io.stores.contents import AxisAnnotations, Contents
from fastfs.io.stores.matrices import is_matrix, is_sparse_group
from fastfs.io.stores.nodes import KeyNeededError, Node, child, children, descendants

_GCTX_MATRIX = "0/DATA/0/matrix"
_NAME_KEYS = ("sample_names", "feature_names")
_SPARSE_PARTS = ("data", "indices", "indptr", "shape", "ir", "jc")


def _only_key(paths: dict[str, str], origin: str) -> str:
    if not paths:
        raise InputError(f"{origin} holds no matrix: no 2-D dataset of numbers, no sparse group.")
    if len(paths) > 1:
        raise KeyNeededError(
            f"{origin} holds several matrices. Choose one with key= (--key): {listing(paths)}."
        )
    return next(iter(paths))


@dataclass(frozen=True)
class StoreFormat:
    recognises: Callable[[Node], bool]
    #: The path of each matrix, by the key that a user gives.
    keys: Callable[[Node, str], dict[str, str]]
    contents: Callable[[Node, str, str], Contents]
    default_key: Callable[[dict[str, str], str], str] = lambda paths, origin: next(iter(paths))


def _10x_groups(root: Node) -> list[str]:
    return [n for n in children(root) if is_sparse_group(child(root, n)) and "barcodes" in root[n]]


def _10x_keys(root: Node, origin: str) -> dict[str, str]:
    """Cell Ranger 2 has a group for each genome. Later versions have one for all."""
    paths = {name: name for name in _10x_groups(root)}
    for column in ("genome", "feature_type"):
        if "matrix" in paths and (node := child(root, f"matrix/features/{column}")) is not None:
            names = [name for name in dict.fromkeys(read_vector(node, origin)) if name]
            if column == "genome" or GENES in names:
                paths |= {name: f"matrix:{column}:{name}" for name in names}
    return paths


def _10x_contents(root: Node, path: str, origin: str) -> Contents:
    path, column, wanted = path.split(":", 2) if path.startswith("matrix:") else (path, "", "")
    group = root[path]
    features = _TenXFeatures(
        group.get("features", group), origin, ("name", "gene_names", "id", "genes")
    )
    samples = AxisAnnotations(group, origin, ("barcodes",), hidden=tuple(children(group)))
    found = Contents(group, samples, features, "rows")
    found.scale = (lambda matrix: COUNTS) if group["data"].dtype.kind in "iu" else counts_if_whole
    if column == "genome":
        found.narrow = lambda dataset: of_feature_type(
            dataset.take_features(features.column("genome") == wanted)
        )
    elif column:
        found.narrow = partial(of_feature_type, wanted=wanted)
    return found


class _TenXFeatures(AxisAnnotations):
    def columns(self, length: int) -> dict[str, Annotation]:
        if is_sparse_group(self.group):
            found = {"id": self.column("genes"), "symbol": self.column("gene_names")}
            return {name: values for name, values in found.items() if values is not None}
        columns = super().columns(length)
        columns.pop("_all_tag_keys", None)
        return {"symbol" if name == "name" else name: values for name, values in columns.items()}


def _loom_keys(root: Node, origin: str) -> dict[str, str]:
    return {"matrix": "matrix"} | {n: f"layers/{n}" for n in children(child(root, "layers"))}


def _loom_contents(root: Node, path: str, origin: str) -> Contents:
    axis = partial(AxisAnnotations, decode=_unescaped)
    samples = axis(root["col_attrs"], origin, ("CellID", "obs_names", "Cell", "colnames"))
    features = axis(root["row_attrs"], origin, ("Gene", "var_names", "Accession", "rownames"))
    layer = path.removeprefix("layers/")
    source = None if layer == path else layer
    return Contents(root[path], samples, features, "rows", source=source, scale=counts_if_whole)


def _unescaped(values: Array) -> Array:
    """Before version 3, loom wrote characters outside ASCII as XML references."""
    if values.dtype == object:
        for place, text in enumerate(values):
            if text and "&#" in text:
                values[place] = re.sub(r"&#(\d{3,6});", lambda code: chr(int(code[1])), text)
    return values


def _gctx_contents(root: Node, path: str, origin: str) -> Contents:
    """The stored matrix is the transpose of GCT's, whose rows are the features."""
    samples, features = (
        _GctxAxis(root.get(f"0/META/{a}"), origin, ("id",), ("id",)) for a in ("COL", "ROW")
    )
    return Contents(root[path], samples, features, "columns", documented_features_in="rows")


class _GctxAxis(AxisAnnotations):
    """Metadata of -666 is missing."""

    def columns(self, length: int) -> dict[str, Annotation]:
        columns = super().columns(length)
        for name, values in columns.items():
            missing = values == ("-666" if values.dtype == object else -666)
            if missing.any():
                columns[name] = np.where(missing, np.nan, values)
        return columns


def _archs4_contents(root: Node, path: str, origin: str) -> Contents:
    if "meta/samples" in root:
        features = AxisAnnotations(root["meta/genes"], origin, ("genes", "symbol", "gene_symbol"))
        samples = AxisAnnotations(root["meta/samples"], origin, ("geo_accession",))
        return Contents(root[path], samples, features, "rows", scale=counts_if_whole)
    samples = AxisAnnotations(root["meta"], origin, ("Sample_geo_accession",))  # Before version 9.
    features = AxisAnnotations(root["meta"], origin, ("genes",))
    return Contents(root[path], samples, features, "columns", scale=counts_if_whole)


def _plain_keys(root: Node, origin: str) -> dict[str, str]:
    found = {path: node for path, node in descendants(root) if is_matrix(node)}
    # A single row or column beside a real matrix is a label.
    wide = [path for path, node in found.items() if 1 not in getattr(node, "shape", ())]
    return {path: path for path in wide or found}


def plain_contents(root: Node, path: str, origin: str) -> Contents:
    node, beside = child(root, path), child(root, posixpath.dirname(path.rstrip("/")) or ".")
    inside = is_sparse_group(node) and any(key in node for key in _NAME_KEYS)
    group = node if inside else beside
    hidden = _NAME_KEYS + _SPARSE_PARTS * is_sparse_group(group)
    samples, features = (AxisAnnotations(group, origin, (key,), hidden) for key in _NAME_KEYS)
    return Contents(node, samples, features, None)


def _has(*paths: str) -> Callable[[Node], bool]:
    return lambda root: all(child(root, path) is not None for path in paths)


#: By the name that `format` takes, in the order in which they are tried.
LAYOUTS = {
    "h5mu": StoreFormat(
        anndata.is_mudata, anndata.mudata_keys, anndata.mudata_contents, anndata.mudata_default_key
    ),
    "h5ad": StoreFormat(anndata.recognises, anndata.keys, anndata.contents, anndata.default_key),
    "10x": StoreFormat(
        lambda root: bool(_10x_groups(root)),
        _10x_keys,
        _10x_contents,
        lambda paths, origin: "matrix" if "matrix" in paths else _only_key(paths, origin),
    ),
    "loom": StoreFormat(_has("matrix", "row_attrs", "col_attrs"), _loom_keys, _loom_contents),
    "gctx": StoreFormat(
        _has(_GCTX_MATRIX), lambda *_: {_GCTX_MATRIX: _GCTX_MATRIX}, _gctx_contents
    ),
    "archs4": StoreFormat(
        lambda root: (
            _has("data/expression", "meta/genes")(root)
            and ("meta/samples/geo_accession" in root or "meta/Sample_geo_accession" in root)
        ),
        lambda *_: {"data/expression": "data/expression"},
        _archs4_contents,
    ),
    "hdf5": StoreFormat(_has(), _plain_keys, plain_contents, _only_key),
}


def layout_of(root: Node) -> str:
    return next(name for name, layout in LAYOUTS.items() if layout.recognises(root))
