"""AnnData objects as input: in memory, backed by a file, lazy, or views of any of these."""

from typing import Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.data.feature_types import feature_types, of_feature_type
from fastfs.data.foreign import is_pandas, packages_of
from fastfs.data.matrix import Matrix
from fastfs.data.views import select_features
from fastfs.errors import InputError, listing, unknown
from fastfs.io.anndata_conventions import (
    LABEL_KEY,
    is_scaled,
    scale_of,
    with_shared_annotations,
    with_standard_columns,
)
from fastfs.io.objects.arrays import as_matrix
from fastfs.io.objects.frames import from_frame

_ORIGIN = "the AnnData"


def is_anndata(data: object) -> bool:
    """Whether this is an object of anndata or mudata, other than a view of an array or a frame."""
    is_values = (
        isinstance(data, np.ndarray) or hasattr(data, "tocsr") or is_pandas(data, "DataFrame")
    )
    packages = packages_of(data)
    return bool(packages & {"anndata", "mudata"}) and not is_values and "dask" not in packages


def from_anndata(data: Any, key: str | None = None) -> Dataset:
    """Wrap an AnnData or its `raw`. `key` is "raw", a layer, "obsm/..." or a feature type."""
    if "mudata" in packages_of(data):
        return _modality(data, key)
    if hasattr(data, "adatas"):
        raise InputError(
            f"An {type(data).__name__} cannot be read as it is. Open its files together with "
            "fastfs.open([paths]), or load it with .to_adata()."
        )
    if not hasattr(data, "var_names"):
        raise InputError(
            f"The data must be a matrix or an AnnData, not a {type(data).__name__}. Pass the "
            "AnnData that it belongs to, or load it with .to_memory()."
        )
    if not hasattr(data, "layers"):  # This is `raw`, which shares the samples of its AnnData.
        return of_feature_type(_dataset(as_matrix(data.X), data._adata, data.var, "raw"), key)
    layers = [name for name in data.layers if name is not None]
    if key in ("raw", "raw/X") and data.raw is not None:
        return from_anndata(data.raw)
    if key not in (None, "X") and (layer := str(key).removeprefix("layers/")) in layers:
        source = layer if layer not in ("X", "raw") else f"layers/{layer}"
        return of_feature_type(_dataset(as_matrix(data.layers[layer]), data, data.var, source))
    if str(key).startswith("obsm/") and (name := str(key)[5:]) in data.obsm:
        table = data.obsm[name]
        if is_pandas(table, "DataFrame"):
            return _dataset(from_frame(table).matrix, data, table.T.iloc[:, :0], key)
        return _dataset(as_matrix(table), data, None, key)
    if key in (None, "X"):
        dataset = of_feature_type(_main_matrix(data))
        if key is None and data.raw is not None and is_scaled(dataset.matrix):
            dataset.raw = _raw_beside(data)
        return dataset
    main = _main_matrix(data) if _has_x(data) else None
    types = feature_types(main) if main else None
    if main is None or types is None or key not in types:
        choices = ["X"] * bool(main) + ["raw"] * (data.raw is not None) + layers
        raise unknown("key", key, [*choices, *dict.fromkeys([] if types is None else types)])
    return of_feature_type(main, key)


def _raw_beside(data: Any) -> Dataset | None:
    """`raw`, over the same rows as X. None if it is scaled too."""
    whole, rows = data, None
    if _is_part_of_file(data):
        whole, rows = data._adata_ref, _positions(data)[0]
    raw = _dataset(as_matrix(whole.raw.X), whole, whole.raw.var, "raw")
    if is_scaled(raw.matrix):
        return None
    return raw if rows is None else raw.take_samples(rows)


def _modality(data: Any, key: str | None) -> Dataset:
    if key is None and len(data.mod) > 1:
        raise InputError(
            "The data is MuData. Choose a modality with fastfs.open(data, key=): "
            f"{listing(data.mod)}."
        )
    name, _, part = str(key or next(iter(data.mod), "")).removeprefix("mod/").partition("/")
    if name not in data.mod:
        raise unknown("key", key, list(data.mod))
    dataset = from_anndata(data.mod[name], part or None)
    return with_shared_annotations(dataset, dataset.sample_names, data.obs)


def _has_x(data: Any) -> bool:
    if not data.isbacked:
        return data.X is not None
    if not data.file.is_open:
        data.file.open()
    return "X" in data.file


def _main_matrix(data: Any) -> Dataset:
    if not _has_x(data):
        layers = f" Pass one of its layers: {listing(data.layers)}." * bool(data.layers)
        raise InputError(f"The AnnData has no matrix X.{layers}")
    if not _is_part_of_file(data):
        return _dataset(as_matrix(data.X), data, data.var, "X")
    whole = data._adata_ref  # `data.X` would load this part of the file.
    rows, columns = _positions(data)
    if not len(columns):
        raise InputError(f"No features of {_ORIGIN} are left.")
    matrix = select_features(as_matrix(whole.X), columns)
    return _dataset(matrix, whole, data.var, "X").take_samples(rows)


def _is_part_of_file(data: Any) -> bool:
    knows_its_part = all(hasattr(data, name) for name in ("_adata_ref", "_oidx", "_vidx"))
    return bool(data.isbacked and data.is_view and knows_its_part)


def _positions(view: Any) -> list[Array]:
    """The rows and the columns that a view has of its AnnData."""
    axes = zip(view._adata_ref.shape, (view._oidx, view._vidx), strict=True)
    return [np.ravel(np.arange(length)[index]) for length, index in axes]


def _dataset(matrix: Matrix, owner: Any, var: Any, source: str | None) -> Dataset:
    obs, var = (t.to_memory() if hasattr(t, "to_memory") else t for t in (owner.obs, var))
    log1p = owner.uns.get("log1p")
    return Dataset(
        matrix,
        feature_names=None if var is None else var.index,
        sample_names=owner.obs_names,
        samples=obs,
        features=with_standard_columns(var),
        label=owner.uns.get(LABEL_KEY),
        scale=scale_of(matrix, source, log1p if hasattr(log1p, "get") else None, owner.uns),
        source=source,
        origin=_ORIGIN,
    )
