"""AnnData's .h5ad, in the encodings of every version, read without anndata."""

from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from fastfs.data.hdf5.access import KeyNeededError, damaged, members
from fastfs.data.hdf5.columns import (
    as_text,
    attribute,
    categorical,
    is_column,
    read_column,
    read_vector,
)
from fastfs.data.hdf5.contents import Axis, Contents
from fastfs.data.hdf5.matrices import is_matrix
from fastfs.errors import InputError, listing

#: The entry of `uns` in which `convert` notes which annotation is the label.
LABEL_KEY = "fastfs_label"


def recognises(root: h5py.Group) -> bool:
    return all(
        name in root and (_is_records(root[name]) or "_index" in root[name].attrs)
        for name in ("obs", "var")
    )


def keys(root: h5py.Group) -> dict[str, str]:
    paths = {"X": "X", "raw": "raw.X" if "raw.X" in root else "raw/X"}
    paths = {key: path for key, path in paths.items() if path in root}
    for name in members(root, "layers"):
        paths[f"layers/{name}" if name in paths else name] = f"layers/{name}"
    embeddings = members(root, "obsm")
    return paths | {f"obsm/{n}": f"obsm/{n}" for n in embeddings if is_matrix(embeddings.get(n))}


def default_key(paths: dict[str, str], origin: str) -> str:
    if "X" in paths:
        return "X"
    if not paths:
        raise InputError(f"{origin} has no matrix X, and no layer either.")
    raise KeyNeededError(f"{origin} has no matrix X. Choose with key= (--key): {listing(paths)}.")


def contents(root: h5py.Group, path: str, origin: str) -> Contents:
    var = {"raw/X": "raw/var", "raw.X": "raw.var"}.get(path, "var")
    features = Axis(None, origin) if path.startswith("obsm/") else _table(root, var, origin)
    label = root.get(f"uns/{LABEL_KEY}")
    name = label.asstr()[()] if isinstance(label, h5py.Dataset) and label.shape == () else None
    return Contents(root[path], _table(root, "obs", origin), features, "columns", label=name)


def _is_records(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and bool(node.dtype.names)


def _table(root: h5py.Group, name: str, origin: str) -> Axis:
    node = root.get(name)
    if _is_records(node):
        return _Records(node, origin, uns=members(root, "uns"))
    if not isinstance(node, h5py.Group):
        raise damaged(origin, f"it has no table {name}")
    return _Frame(node, origin)


def _checked(values: Any, length: int, name: str, origin: str) -> Any:
    if len(values) != length:
        raise damaged(origin, f"{name} has {len(values):,} values, but the matrix has {length:,}")
    return values


class _Frame(Axis):
    """A table as a group of columns, since anndata 0.7."""

    def names(self, length: int) -> Any:
        return self._read(attribute(self.group, "_index") or "_index", length)

    def columns(self, length: int) -> dict[str, Any]:
        order = as_text(np.ravel(self.group.attrs.get("column-order", [])))
        return {name: self._read(name, length) for name in order if self._is_readable(name)}

    def _read(self, name: str, length: int) -> Any:
        node = self.group[name]
        return _checked(read_column(node, self.origin), length, node.name, self.origin)

    def _is_readable(self, name: str) -> bool:
        node = self.group[name]
        return is_column(node) or (
            isinstance(node, h5py.Group) and ("codes" in node or "mask" in node)
        )


@dataclass
class _Records(Axis):
    """A table as one compound dataset, with its categories in `uns`, before anndata 0.7."""

    uns: Any = None

    def names(self, length: int) -> Any:
        _checked(self.group, length, self.group.name, self.origin)
        return as_text(read_vector(self.group, self.origin)[self.group.dtype.names[0]])

    def columns(self, length: int) -> dict[str, Any]:
        _checked(self.group, length, self.group.name, self.origin)
        records = read_vector(self.group, self.origin)
        fields = [name for name in self.group.dtype.names[1:] if records[name].ndim == 1]
        return {name: self._decoded(name, records[name]) for name in fields}

    def column(self, name: str) -> Any:
        return self.columns(len(self.group)).get(name)

    def _decoded(self, name: str, values: Any) -> Any:
        categories = self.uns.get(f"{name}_categories")
        if categories is None or values.dtype.kind not in "iu":
            return as_text(values)
        return categorical(values, categories, self.origin)
