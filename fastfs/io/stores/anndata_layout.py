"""AnnData and MuData as every version stores them, in HDF5 or Zarr, read without anndata."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Annotation, Frame
from fastfs.data.feature_types import GENES, of_feature_type
from fastfs.errors import InputError, listing
from fastfs.io.anndata_conventions import LABEL_KEY, scale_of
from fastfs.io.damage import damaged_error
from fastfs.io.stores.columns import categorical, is_column, read_column, read_scalar, read_vector
from fastfs.io.stores.contents import AxisAnnotations, Contents
from fastfs.io.stores.matrices import is_matrix
from fastfs.io.stores.nodes import (
    KeyNeededError,
    Node,
    attribute,
    check_encoding_version,
    child,
    children,
    decode_strings,
    is_array,
    is_group,
)


def recognises(root: Node) -> bool:
    tables = [child(root, name) for name in ("obs", "var")]
    if any(table is None for table in tables):
        return False
    return attribute(root, "encoding-type") == "anndata" or all(
        _is_records(table)
        or "_index" in table.attrs
        or attribute(table, "encoding-type") == "dataframe"
        for table in tables
    )


def keys(root: Node, origin: str) -> dict[str, str]:
    check_encoding_version(root, origin)
    paths = {"X": "X", "raw": _raw_path(root)}
    paths = {key: path for key, path in paths.items() if _is_present(root, path)}
    for name, path in _entries(root, "layers", origin).items():
        paths[f"layers/{name}" if name in paths else name] = path
    for name, path in _entries(root, "obsm", origin).items():
        if is_matrix(child(root, path)):
            paths[f"obsm/{name}"] = path
    var = _table(root, "var", origin)
    types = var.column("feature_types")
    types = var.column("feature_type") if types is None else types
    kinds = [] if types is None or "X" not in paths else list(dict.fromkeys(map(str, types)))
    if GENES in kinds and len(kinds) > 1:
        paths |= {kind: f"X:{kind}" for kind in kinds if kind not in paths}
    return paths


def default_key(paths: dict[str, str], origin: str) -> str:
    if "X" in paths:
        return "X"
    if not paths:
        raise InputError(f"{origin} has no matrix X, and no layer either.")
    raise KeyNeededError(f"{origin} has no matrix X. Choose with key= (--key): {listing(paths)}.")


def contents(root: Node, path: str, origin: str) -> Contents:
    path, feature_type = ("X", path[2:]) if path.startswith("X:") else (path, None)
    var = {"raw/X": "raw/var", "raw.X": "raw.var"}.get(path, "var")
    folder = path.partition("/")[0]
    source = "X" if var == "var" else "raw"
    if folder in ("layers", "obsm"):
        name = next(n for n, at in _entries(root, folder, origin).items() if at == path)
        source = name if folder == "layers" and name not in ("X", "raw") else f"{folder}/{name}"
    check_encoding_version(root[path], origin)
    uns = _entries(root, "uns", origin)
    label = read_scalar(child(root, uns.get(LABEL_KEY, "")))
    found = Contents(
        root[path],
        _table(root, "obs", origin),
        AxisAnnotations(None, origin) if folder == "obsm" else _table(root, var, origin),
        "columns",
        label=label if isinstance(label, str) else None,
        source=source,
        narrow=partial(of_feature_type, wanted=feature_type),
    )
    log1p = None
    if "log1p" in uns:
        base = read_scalar(child(root, _entries(root, uns["log1p"], origin).get("base", "")))
        log1p = {"base": base}
    found.scale = partial(scale_of, source=source, log1p=log1p, uns=set(uns))
    raw = _raw_path(root)
    if path == "X" and not feature_type and child(root, raw) is not None and _is_present(root, raw):
        found.raw = partial(contents, root, raw, origin)
    return found


def is_mudata(root: Node) -> bool:
    return is_group(child(root, "mod")) and child(root, "X") is None and "obs" in root


def mudata_keys(root: Node, origin: str) -> dict[str, str]:
    """A modality's name stands for its X. "rna/raw" and "rna/counts" are its other matrices."""
    paths = {}
    for modality, home in _entries(root, "mod", origin).items():
        if recognises(root[home]):
            for key, path in keys(root[home], origin).items():
                paths[modality if key == "X" else f"{modality}/{key}"] = f"{home}/{path}"
    return paths


def mudata_default_key(paths: dict[str, str], origin: str) -> str:
    modalities = {key.partition("/")[0] for key in paths}
    if len(modalities) == 1 and modalities <= paths.keys():
        return modalities.pop()
    raise KeyNeededError(
        f"{origin} is MuData. Choose a modality with key= (--key): {listing(paths)}."
    )


def mudata_contents(root: Node, path: str, origin: str) -> Contents:
    folder, modality, inside = path.split("/", 2)
    found = contents(root[f"{folder}/{modality}"], inside, origin)
    return replace(found, shared_samples=partial(_whole_table, _table(root, "obs", origin)))


def _whole_table(table: AxisAnnotations) -> Frame:
    import pandas as pd

    names = table.names(None)
    assert names is not None  # An AnnData's table has an index.
    return pd.DataFrame(table.columns(len(names)), names)


def _raw_path(root: Node) -> str:
    return "raw.X" if "raw.X" in root else "raw/X"


def _is_present(root: Node, path: str) -> bool:
    """A link that leads nowhere is present, so that the error can say so."""
    node = child(root, path)
    return path in root if node is None else attribute(node, "encoding-type") != "null"


def _entries(root: Node, path: str, origin: str) -> dict[str, str]:
    """The path of each entry of a mapping. Since anndata 0.14 they may be numbered."""
    group = child(root, path)
    if not is_group(group):
        return {}
    if (
        check_encoding_version(group, origin) == "dict"
        and attribute(group, "encoding-version") >= "0.2"
    ):
        names = read_column(group["keys"], origin)
        return {str(name): f"{path}/item_{place}" for place, name in enumerate(names)}
    return {name: f"{path}/{name}" for name in children(group)}


def _is_records(node: Node) -> bool:
    return is_array(node) and bool(node.dtype.names)


def _table(root: Node, name: str, origin: str) -> AxisAnnotations:
    node = child(root, name)
    if _is_records(node):
        return _Records(node, origin, uns=child(root, "uns"))
    if not is_group(node):
        raise damaged_error(origin, f"it has no table {name}")
    check_encoding_version(node, origin)
    return _Frame(node, origin)


def _checked(values: Annotation, length: int | None, name: str, origin: str) -> Annotation:
    if length is not None and (found := values.shape[0]) != length:
        raise damaged_error(origin, f"{name} has {found:,} values, but the matrix has {length:,}")
    return values


class _Frame(AxisAnnotations):
    """A table as a group of columns, since anndata 0.7. Since 0.14 they may be numbered."""

    @cached_property
    def _layout(self) -> tuple[str, dict[str, str]]:
        """The member of the group that holds the index, and the one for each column."""
        group = self.group
        if "df:index" not in group.attrs:
            order = decode_strings(np.ravel(group.attrs.get("column-order", [])))
            return attribute(group, "_index") or "_index", {name: name for name in order}
        index = int(np.ravel(group.attrs["df:index"])[0])
        names = enumerate(read_column(group["columns"], self.origin))
        return f"column_{index}", {str(n): f"column_{at}" for at, n in names if at != index}

    def names(self, length: int | None) -> "Annotation | None":
        return self._read(self.group[self._layout[0]], length)

    def columns(self, length: int) -> dict[str, Annotation]:
        nodes = {name: self.group[member] for name, member in self._layout[1].items()}
        return {name: self._read(node, length) for name, node in nodes.items() if self._fits(node)}

    def column(self, name: str) -> "Annotation | None":
        return super().column(self._layout[1].get(name, name))

    def _read(self, node: Node, length: int | None) -> Annotation:
        check_encoding_version(node, self.origin)
        return _checked(read_column(node, self.origin), length, node.name, self.origin)

    def _fits(self, node: Node) -> bool:
        check_encoding_version(node, self.origin)
        return is_column(node) or (is_group(node) and ("codes" in node or "mask" in node))


@dataclass
class _Records(AxisAnnotations):
    """A table as one compound dataset, with its categories in `uns`, before anndata 0.7."""

    uns: Node = None

    def names(self, length: int | None) -> "Annotation | None":
        _checked(self.group, length, self.group.name, self.origin)
        return decode_strings(read_vector(self.group, self.origin)[self.group.dtype.names[0]])

    def columns(self, length: int) -> dict[str, Annotation]:
        _checked(self.group, length, self.group.name, self.origin)
        records = read_vector(self.group, self.origin)
        fields = [name for name in self.group.dtype.names[1:] if records[name].ndim == 1]
        return {name: self._decoded(name, records[name]) for name in fields}

    def column(self, name: str) -> "Annotation | None":
        if name not in self.group.dtype.names:
            return None
        return self.columns(self.group.shape[0]).get(name)

    def _decoded(self, name: str, values: Annotation) -> Annotation:
        categories = child(self.uns, f"{name}_categories")
        if categories is None or values.dtype.kind not in "iu":
            return decode_strings(values)
        return categorical(values, categories, self.origin)
