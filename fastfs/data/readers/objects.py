"""Objects in memory, read with the options of `fastfs.open`."""

from typing import Any

from fastfs.data.dataset import Dataset
from fastfs.data.inputs import as_dataset
from fastfs.data.labels import is_pandas
from fastfs.data.readers.layout import from_table
from fastfs.data.readers.request import Request, flipped
from fastfs.data.readers.table import frame_table
from fastfs.errors import InputError, unknown


def read_object(source: Any, request: Request) -> Dataset:
    names_columns = isinstance(request.feature_names, str) or isinstance(request.sample_names, str)
    as_table = is_pandas(source, "DataFrame") and (names_columns or _has_text(source))
    if as_table and request.key is None:
        return from_table(frame_table(source, "the DataFrame"), request)
    request.refuse_named_part()
    dataset = as_dataset(source) if request.key is None else _part(source, request.key)
    return flipped(dataset) if request.features_in == "rows" else dataset


def _has_text(frame: Any) -> bool:
    return any(dtype.kind not in "biuf" for dtype in frame.dtypes)


def _part(source: Any, key: str) -> Dataset:
    """A layer of an AnnData, or a member of an h5py group."""
    if hasattr(source, "layers"):
        layer = key.removeprefix("layers/")
        others = {"X": source} | ({} if source.raw is None else {"raw": source.raw})
        if key in others:
            return as_dataset(others[key])
        if layer not in source.layers:
            raise unknown("key", key, [*others, *source.layers])
        return Dataset(
            as_dataset(source.layers[layer]).matrix,
            feature_names=source.var_names,
            sample_names=source.obs_names,
            samples=source.obs,
            origin="the AnnData",
        )
    if not hasattr(source, "require_group"):
        raise InputError(f"key={key!r} has no meaning for a {type(source).__name__}.")
    if key not in source:
        raise unknown("key", key, list(source))
    return as_dataset(source[key])
