"""The groups and arrays of h5py and of zarr, through one interface."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeAlias

import h5py
import numpy as np

from fastfs._utils.types import Array
from fastfs.errors import InputError

if TYPE_CHECKING:
    import zarr

Node: TypeAlias = "h5py.Group | h5py.Dataset | zarr.Group | zarr.Array"

#: The newest version that is known of each of AnnData's encodings.
_ENCODINGS = {
    **dict.fromkeys(("anndata", "MuData", "raw", "null", "csr_matrix", "csc_matrix"), (0, 1)),
    **dict.fromkeys(("nullable-integer", "nullable-boolean", "nullable-string-array"), (0, 1)),
    **dict.fromkeys(("array", "string-array", "rec-array", "categorical", "dict"), (0, 2)),
    **dict.fromkeys(("string", "numeric-scalar"), (0, 2)),
    "dataframe": (0, 3),
}


class KeyNeededError(InputError):
    """The file has no default matrix, so `key` must be given."""


def _is_zarr(node: Node, kind: str) -> bool:
    return "zarr" in sys.modules and isinstance(node, getattr(sys.modules["zarr"], kind, ()))


def is_group(node: Node) -> bool:
    return isinstance(node, h5py.Group) or _is_zarr(node, "Group")


def is_array(node: Node) -> bool:
    return isinstance(node, h5py.Dataset) or _is_zarr(node, "Array")


def child(group: Node, path: str) -> Node:
    """The node at a path below a group, or None. The path "." is the group itself."""
    if path == ".":
        return group
    if not is_group(group) or not path:
        return None
    if isinstance(group, h5py.Group):
        return group.get(path)
    return None if {".", ".."} & set(path.split("/")) else group.get(path)


def children(group: Node) -> list[str]:
    """The names in a group, sorted. Anything else has none."""
    if isinstance(group, h5py.Group):
        return list(group)
    return sorted(set(group.keys())) if is_group(group) else []


def descendants(root: Node) -> Iterator[tuple[str, Node]]:
    """Every node below a group, with its path. Links count only directly below it."""
    if not isinstance(root, h5py.Group):
        found = dict(root.members(max_depth=None)) if is_group(root) else {}
        yield from sorted(found.items())
        return
    paths: list[str] = []
    root.visit(lambda path: paths.append(path))  # Python code, so that signals are handled.
    paths += [name for name in root if not isinstance(root.get(name, getlink=True), h5py.HardLink)]
    yield from ((path, root.get(path)) for path in paths)


def decode_strings(values: Array) -> Array:
    """Text as an object array of `str`, without the padding of a fixed width. Numbers stay."""
    if values.dtype.kind not in "SOUT":
        return values
    items = values.tolist()
    if values.dtype.kind == "S":
        items = [item.partition(b"\0")[0].rstrip(b" ") for item in items]
    text = np.empty(len(values), dtype=object)
    text[:] = [i.decode(errors="backslashreplace") if isinstance(i, bytes) else i for i in items]
    return text


def attribute(node: Node, name: str) -> str:
    """A text attribute, or "". R writes them as arrays of one."""
    values = decode_strings(np.ravel(node.attrs.get(name, "")))
    return str(values[0]) if len(values) else ""


def check_encoding_version(node: Node, origin: str) -> str:
    """AnnData's name for how a node is encoded, or "" in older files. Refuses an unknown one."""
    name, version = attribute(node, "encoding-type"), attribute(node, "encoding-version")
    numbers = [part for part in version.split(".")[:2] if version]
    newest = _ENCODINGS.get(name)
    if name and not (
        newest and all(map(str.isdecimal, numbers)) and tuple(map(int, numbers)) <= newest
    ):
        raise InputError(
            f"Cannot read {origin}: {node.name} has the encoding {f'{name} {version}'.strip()!r}, "
            "which this fastfs does not know. Upgrade fastfs, or load the file with anndata and "
            "pass the AnnData."
        )
    return name
