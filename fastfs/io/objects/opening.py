"""Any object that the caller holds as a `Dataset`."""

from collections.abc import Iterable
from typing import Any

from fastfs.data.dataset import Dataset
from fastfs.data.feature_types import of_feature_type
from fastfs.data.foreign import is_pandas
from fastfs.errors import InputError
from fastfs.io.objects.anndata_objects import from_anndata, is_anndata
from fastfs.io.objects.arrays import as_matrix, stored_node
from fastfs.io.objects.frames import as_pandas, from_frame


def from_object(data: Any, annotations: Iterable[str] = (), key: str | None = None) -> Dataset:
    """Wrap an object in memory, or one that reads an open file.

    `annotations` are columns of a data frame. `key` is a part of an AnnData or of a group.
    """
    if isinstance(data, Dataset):
        return data if key is None else of_feature_type(data, key)
    if (node := stored_node(data)) is not None:
        from fastfs.io.stores.opening import from_node

        return from_node(node, key)
    if is_anndata(data):
        return from_anndata(data, key)
    if key is not None:
        raise InputError(f"key={key!r} has no meaning for a {type(data).__name__}.")
    data = as_pandas(data)
    return (
        from_frame(data, annotations) if is_pandas(data, "DataFrame") else Dataset(as_matrix(data))
    )
