"""Names and annotations: vectors with one value per sample or feature."""

from collections.abc import Mapping

import h5py
import numpy as np

from fastfs._utils.types import Annotation, Array, Frame
from fastfs.data.matrix import MAX_AXIS
from fastfs.errors import InputError
from fastfs.io import heartbeat
from fastfs.io.hdf5.access import require_readable
from fastfs.io.stores.nodes import (
    Node,
    attribute,
    child,
    children,
    decode_strings,
    is_array,
    is_group,
)
from fastfs.io.stores.stored_codes import decoded_vector

#: Annotations are loaded, the smallest first, up to this size. The rest are fetched by name.
_LOADED_BYTES = 200_000_000
#: How netCDF names the vector of zeros that it writes for an axis without coordinates.
_BARE_DIMENSION = "This is a netCDF dimension but not"


def vector_length(node: Node) -> int | None:
    """The length of a dataset that is 1-D, or a single row or column as MATLAB and R write."""
    if is_array(node) and (node.ndim == 1 or (node.ndim == 2 and 1 in node.shape)):
        return int(node.size)
    return None


def is_column(node: Node) -> bool:
    """Whether this is a vector of text or of plain numbers."""
    if vector_length(node) is None or attribute(node, "NAME").startswith(_BARE_DIMENSION):
        return False
    return node.dtype.kind in "biufSUT" or (
        h5py.check_string_dtype(node.dtype) is not None
        if isinstance(node, h5py.Dataset)
        else node.dtype.kind == "O"
    )


def read_vector(node: Node, origin: str) -> Array:
    """A whole vector, with text decoded and numbers in the machine's byte order."""
    length = vector_length(node)
    if length is None or length > MAX_AXIS + 1:
        kind = f"has shape {node.shape}" if is_array(node) else "is a group"
        raise InputError(f"Expected a list of values, but {node.name} in {origin} {kind}.")
    if isinstance(node, h5py.Dataset):
        require_readable(node, origin)
    # A damaged file may declare any length, but cannot store more than it has.
    stored = isinstance(node, h5py.Dataset) and not node.is_virtual
    heartbeat.listener.expect_values(
        min(length, 100 * node.id.get_storage_size()) if stored else length
    )
    values = node[()].ravel()
    return decode_strings(
        values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))
    )


def read_scalar(node: Node) -> object:
    """A single number or text, or None if the node is anything else."""
    if not is_array(node) or node.shape != () or node.attrs.get("encoding-type") == "null":
        return None
    return decode_strings(np.ravel(node[()])).tolist()[0]


def read_column(node: Node, origin: str) -> Annotation:
    """An annotation as an array, or as a pandas array if it has categories or missing values."""
    if is_group(node) and "codes" in node and "categories" in node:
        return categorical(read_vector(node["codes"], origin), node["categories"], origin, node)
    if is_group(node) and "values" in node and "mask" in node:
        return _nullable(read_vector(node["values"], origin), read_vector(node["mask"], origin))
    values = read_vector(node, origin)
    if isinstance(reference := node.attrs.get("categories"), h5py.Reference):
        return categorical(values, node.file[reference], origin)
    if members := h5py.check_enum_dtype(node.dtype):  # R writes factors and logicals so.
        names = {code: name for name, code in members.items() if name != "NA"}
        return np.array([names.get(code) for code in values.tolist()], dtype=object)
    return decoded_vector(values, node)


def categorical(codes: Array, categories: Node, origin: str, group: Node = None) -> Annotation:
    """The categories that codes stand for. The code -1 is a missing value."""
    import pandas as pd

    if is_group(categories):
        levels = _nullable(*(read_vector(categories[part], origin) for part in ("values", "mask")))
    elif categories.shape == ():  # Old files hold a lone category as a scalar.
        levels = [read_scalar(categories)]
    else:
        levels = read_vector(categories, origin)
    ordered = bool(
        np.any([n.attrs.get("ordered", False) for n in (categories, group) if n is not None])
    )
    return pd.Categorical.from_codes(codes, levels, ordered=ordered)


def _nullable(values: Array, missing: Array) -> Annotation:
    import pandas as pd

    column = values if values.dtype.kind in "Of" else pd.array(values)
    column[missing.astype(bool)] = None
    return column


def columns_in(group: Node, length: int) -> list[str]:
    """The names of the annotations of that length in a group."""
    nodes = {name: child(group, name) for name in children(group)}
    nodes = {n: v for n, v in nodes.items() if vector_length(v) == length and is_column(v)}
    sizes = {
        n: length * (v.dtype.itemsize + 100 * (v.dtype.kind in "SOUT")) for n, v in nodes.items()
    }
    smallest_first = sorted(nodes, key=sizes.__getitem__)
    totals = np.cumsum([sizes[name] for name in smallest_first], dtype=float)
    loaded = set(smallest_first[: int((totals <= _LOADED_BYTES).sum())])
    return [name for name in nodes if name in loaded]


def as_frame(columns: Mapping[str, Annotation]) -> "Frame | None":
    """A DataFrame; or None, which spares the import of pandas."""
    if not columns:
        return None
    import pandas as pd

    return pd.DataFrame(columns, copy=False)
