"""The formats built on HDF5: how to tell them, and where their matrices and names are."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from fastfs.data.hdf5 import h5ad
from fastfs.data.hdf5.access import KeyNeededError, members
from fastfs.data.hdf5.columns import read_vector
from fastfs.data.hdf5.contents import Axis, Contents
from fastfs.data.hdf5.matrices import is_matrix, is_sparse_group
from fastfs.errors import InputError, listing

_GCTX_MATRIX = "0/DATA/0/matrix"
_NAME_KEYS = ("sample_names", "feature_names")


def _only_key(paths: dict[str, str], origin: str) -> str:
    if not paths:
        raise InputError(f"{origin} holds no matrix: no 2-D dataset of numbers, no sparse group.")
    if len(paths) > 1:
        raise KeyNeededError(
            f"{origin} holds several matrices. Choose one with key= (--key): {listing(paths)}."
        )
    return next(iter(paths))


def _first_key(paths: dict[str, str], origin: str) -> str:
    return next(iter(paths))


@dataclass(frozen=True)
class Format:
    recognises: Callable[[h5py.Group], bool]
    #: The path of each matrix, by the key that a user gives.
    keys: Callable[[h5py.Group], dict[str, str]]
    contents: Callable[[h5py.Group, str, str], Contents]
    default_key: Callable[[dict[str, str], str], str] = _first_key


def _10x_keys(root: h5py.Group) -> dict[str, str]:
    groups = {name: root.get(name) for name in root}
    paths = {n: n for n, group in groups.items() if is_sparse_group(group) and "barcodes" in group}
    if "matrix" in paths and "matrix/features/genome" in root:
        genomes = read_vector(root["matrix/features/genome"], root.file.filename)
        paths |= {name: f"matrix:{name}" for name in dict.fromkeys(genomes) if name}
    return paths


def _10x_contents(root: h5py.Group, path: str, origin: str) -> Contents:
    """Cell Ranger 2 has a group for each genome. Later versions have one for all."""
    path, _, genome = path.partition(":") if path.startswith("matrix:") else (path, "", "")
    group = root[path]
    features = Axis(group.get("features", group), origin, ("name", "gene_names", "id", "genes"))
    found = Contents(group, _NamesOnly(group, origin, ("barcodes",)), features, "rows")
    if genome:
        found.narrow = lambda dataset: dataset.take_features(features.column("genome") == genome)
    return found


class _NamesOnly(Axis):
    def columns(self, length: int) -> dict[str, Any]:
        return {}


def _loom_contents(root: h5py.Group, path: str, origin: str) -> Contents:
    samples = _LoomAxis(root["col_attrs"], origin, ("CellID", "obs_names", "Cell", "colnames"))
    features = _LoomAxis(root["row_attrs"], origin, ("Gene", "var_names", "Accession", "rownames"))
    return Contents(root[path], samples, features, "rows")


class _LoomAxis(Axis):
    """Before version 3, loom wrote characters outside ASCII as XML references."""

    def names(self, length: int) -> Any:
        return _unescaped(super().names(length))

    def columns(self, length: int) -> dict[str, Any]:
        return {name: _unescaped(values) for name, values in super().columns(length).items()}


def _unescaped(values: Any) -> Any:
    if values is not None and values.dtype == object:
        for place, text in enumerate(values):
            if text and "&#" in text:
                values[place] = re.sub(r"&#(\d{3,6});", lambda code: chr(int(code[1])), text)
    return values


def _gctx_contents(root: h5py.Group, path: str, origin: str) -> Contents:
    """The stored matrix is the transpose of GCT's, whose rows are the features."""
    samples, features = (
        _GctxAxis(root.get(f"0/META/{a}"), origin, ("id",)) for a in ("COL", "ROW")
    )
    return Contents(root[path], samples, features, "columns", called="rows")


class _GctxAxis(Axis):
    """Metadata of -666 is missing."""

    def columns(self, length: int) -> dict[str, Any]:
        columns = super().columns(length)
        columns.pop("id", None)
        for name, values in columns.items():
            missing = values == ("-666" if values.dtype == object else -666)
            if missing.any():
                columns[name] = np.where(missing, np.nan, values)
        return columns


def _archs4_contents(root: h5py.Group, path: str, origin: str) -> Contents:
    if "meta/samples" in root:
        features = Axis(root["meta/genes"], origin, ("genes", "symbol", "gene_symbol"))
        samples = Axis(root["meta/samples"], origin, ("geo_accession",))
        return Contents(root[path], samples, features, "rows")
    samples = Axis(root["meta"], origin, ("Sample_geo_accession",))  # Before version 9.
    return Contents(root[path], samples, Axis(root["meta"], origin, ("genes",)), "columns")


def _plain_keys(root: h5py.Group) -> dict[str, str]:
    found = {}

    def note(path: str, node: Any) -> None:
        if is_matrix(node):
            found[path] = node

    root.visititems(note)
    for name in root:  # A visit follows no links.
        if not isinstance(root.get(name, getlink=True), h5py.HardLink):
            note(name, root.get(name))
    # A single row or column beside a real matrix is a label.
    wide = [path for path, node in found.items() if 1 not in getattr(node, "shape", ())]
    return {path: path for path in wide or found}


def plain_contents(root: h5py.Group, path: str, origin: str) -> Contents:
    node, beside = root[path], root[posixpath.dirname(path.rstrip("/")) or "."]
    inside = is_sparse_group(node) and any(key in node for key in _NAME_KEYS)
    samples, features = (_Beside(node if inside else beside, origin, (k,)) for k in _NAME_KEYS)
    return Contents(node, samples, features, None)


class _Beside(Axis):
    def columns(self, length: int) -> dict[str, Any]:
        others = (
            *_NAME_KEYS,
            *("data", "indices", "indptr", "shape") * is_sparse_group(self.group),
        )
        return {n: values for n, values in super().columns(length).items() if n not in others}


def _has(*paths: str) -> Callable[[h5py.Group], bool]:
    return lambda root: all(path in root for path in paths)


#: By the name that `format` takes, in the order in which they are tried.
FORMATS = {
    "h5ad": Format(h5ad.recognises, h5ad.keys, h5ad.contents, h5ad.default_key),
    "10x": Format(
        lambda root: bool(_10x_keys(root)),
        _10x_keys,
        _10x_contents,
        lambda paths, origin: "matrix" if "matrix" in paths else _only_key(paths, origin),
    ),
    "loom": Format(
        _has("matrix", "row_attrs", "col_attrs"),
        lambda root: {"matrix": "matrix"} | {n: f"layers/{n}" for n in members(root, "layers")},
        _loom_contents,
    ),
    "gctx": Format(_has(_GCTX_MATRIX), lambda _: {_GCTX_MATRIX: _GCTX_MATRIX}, _gctx_contents),
    "archs4": Format(
        lambda root: (
            _has("data/expression", "meta/genes")(root)
            and ("meta/samples/geo_accession" in root or "meta/Sample_geo_accession" in root)
        ),
        lambda _: {"data/expression": "data/expression"},
        _archs4_contents,
    ),
    "hdf5": Format(_has(), _plain_keys, plain_contents, _only_key),
}


def format_of(root: h5py.Group) -> str:
    return next(name for name, format in FORMATS.items() if format.recognises(root))
