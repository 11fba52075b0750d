"""Turning whatever the user passes as `data` into a `Dataset`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastfs.data.dataset import Dataset, fold
from fastfs.data.labels import is_pandas
from fastfs.data.matrix import check_shape, in_memory
from fastfs.errors import InputError, listing
from fastfs.types import Array


@contextmanager
def opened(data: Any, *per_sample: Any) -> Iterator[Dataset]:
    """`data` as a `Dataset`, closed afterwards if it was opened here.

    `per_sample` are the call's labels, covariates and so on. Where one names a column of the
    matrix, that column becomes an annotation and stops being a feature.
    """
    names = [name for name in per_sample if isinstance(name, str)]
    if isinstance(data, str | os.PathLike):
        from fastfs.data.opening import open

        with open(data) as dataset:
            yield _with_columns_as_annotations(dataset, names)
    else:
        yield _with_columns_as_annotations(as_dataset(data, names), names)


def as_dataset(data: Any, annotations: Iterable[str] = ()) -> Dataset:
    """Wrap an object in memory or an open file. `annotations` are columns of a DataFrame."""
    if isinstance(data, Dataset):
        return data
    if is_pandas(data, "DataFrame"):
        return _from_frame(data, [name for name in annotations if name in data.columns])
    packages = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "anndata" in packages and not isinstance(data, np.ndarray) and not hasattr(data, "tocsr"):
        from fastfs.data.anndata_objects import from_anndata

        return from_anndata(data)
    if "h5py" in packages:
        from fastfs.data.hdf5 import from_h5py

        return from_h5py(data)
    if "dask" in packages:
        from fastfs.data.dask_arrays import DaskMatrix

        return Dataset(DaskMatrix(data))
    return Dataset(in_memory(data if hasattr(data, "tocsr") else _as_array(data)))


def _with_columns_as_annotations(dataset: Dataset, names: list[str]) -> Dataset:
    if not names or dataset.given_feature_names is None:
        return dataset
    annotated = {fold(column) for column in dataset.annotation_names}
    wanted = {fold(name): name for name in names}
    moved: dict[str, int] = {}
    for key in wanted.keys() - annotated:
        alike = [str(n) for n in dataset.feature_names if fold(n) == key]
        if alike:
            name = wanted[key] if wanted[key] in alike else alike[0]
            moved[name] = int(dataset.feature_indices(name)[0])
    if not moved:
        return dataset
    import pandas as pd

    from fastfs.data.blocks import to_dense

    places = list(moved.values())
    columns = pd.DataFrame(to_dense(dataset.read(places)), columns=list(moved))
    others = np.delete(np.arange(dataset.shape[1]), places)
    return dataset.with_annotations(columns).take_features(others)


def _as_array(data: Any) -> Array:
    if np.ma.isMaskedArray(data):
        data = np.where(np.ma.getmaskarray(data), np.nan, data.data)
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise InputError(f"The data is not a matrix: {error}") from error
    check_shape(values.shape, "the data")
    if values.dtype.kind not in "OUST":
        return values
    for (row, column), item in np.ndenumerate(np.array(data, dtype=object)):
        if isinstance(item, str | bytes):
            raise InputError(
                f"The matrix must hold numbers, but has the text {str(item)!r} in row {row}, "
                f"column {column}."
            )
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The matrix must hold numbers: {error}") from error


def _from_frame(frame: Any, annotations: list[str]) -> Dataset:
    import pandas as pd

    samples = frame[list(dict.fromkeys(annotations))] if annotations else None
    features = frame.drop(columns=annotations) if annotations else frame
    check_shape(features.shape, "the DataFrame")
    dtypes = set(features.dtypes)
    if any(dtype.kind == "O" for dtype in dtypes):
        features = features.fillna(np.nan).infer_objects()
        dtypes = set(features.dtypes)
    if any(dtype.kind not in "biuf" for dtype in dtypes):
        text = [name for name, dtype in features.dtypes.items() if dtype.kind not in "biuf"]
        raise InputError(
            f"The matrix must hold numbers, but these columns hold text or other values: "
            f"{listing(text, 5)}. Drop them, or name one as the label."
        )
    if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        values = features.sparse.to_coo().tocsc()
    elif all(isinstance(dtype, np.dtype) for dtype in dtypes):
        values = features.to_numpy(np.result_type(*dtypes))
    else:
        values = features.to_numpy(np.float64, na_value=np.nan)
    return Dataset(
        in_memory(values, "the DataFrame"),
        feature_names=features.columns,
        sample_names=frame.index,
        samples=samples,
        origin="the DataFrame",
    )
