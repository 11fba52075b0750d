"""AnnData objects as input: in memory, backed by a file, or views of either."""

from typing import Any

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.data.hdf5 import from_h5py
from fastfs.data.hdf5.h5ad import LABEL_KEY
from fastfs.data.inputs import as_dataset
from fastfs.errors import InputError, listing

_ORIGIN = "the AnnData"


def from_anndata(data: Any) -> Dataset:
    """Wrap an AnnData, its `raw`, or the sparse `X` of a backed one."""
    if hasattr(data, "group") and not hasattr(data, "var_names"):
        return from_h5py(data.group)
    if not hasattr(data, "var_names"):
        raise InputError(f"The data must be a matrix or an AnnData, not a {type(data).__name__}.")
    if getattr(data, "isbacked", False) and data.is_view and (view := _backed_view(data)):
        return view
    owner = getattr(data, "_adata", data)  # `raw` shares the samples of its AnnData.
    values = None if owner is data and data.isbacked and "X" not in _file(data) else data.X
    if values is None:
        layers = f" Pass one of its layers: {listing(data.layers)}." * bool(data.layers)
        raise InputError(f"The AnnData has no matrix X.{layers}")
    return Dataset(
        as_dataset(values).matrix,
        feature_names=data.var_names,
        sample_names=owner.obs_names,
        samples=owner.obs.to_memory() if hasattr(owner.obs, "to_memory") else owner.obs,
        label=owner.uns.get(LABEL_KEY),
        origin=_ORIGIN,
    )


def _file(data: Any) -> Any:
    if not data.file.is_open:
        data.file.open()
    return data.file


def _backed_view(view: Any) -> Dataset | None:
    """The same part of the file, where `view.X` would load it. None for a view that reorders."""
    if not all(hasattr(view, name) for name in ("_adata_ref", "_oidx", "_vidx")):
        return None
    whole = from_anndata(view._adata_ref)
    rows, columns = (
        np.ravel(np.arange(length)[index])
        for length, index in zip(whole.shape, (view._oidx, view._vidx), strict=True)
    )
    if (np.diff(rows) <= 0).any() or (np.diff(columns) <= 0).any():
        return None
    part = whole if len(columns) == whole.shape[1] else whole.take_features(columns)
    return part.take_samples(np.isin(np.arange(whole.shape[0]), rows))
