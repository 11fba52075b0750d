"""Data frames as input: pandas, and Polars, Arrow and others through narwhals."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastfs._utils.types import Frame
from fastfs.data.dataset import Dataset
from fastfs.data.foreign import packages_of, with_inferred_numbers
from fastfs.data.matrix import check_shape, in_memory
from fastfs.errors import InputError, listing

_OTHER_FRAMES = {"polars", "pyarrow", "modin", "cudf", "duckdb", "ibis"}


def as_pandas(data: Any) -> Any:
    """Another library's table as a pandas DataFrame. Anything else is returned as it is."""
    if not packages_of(data) & _OTHER_FRAMES:
        return data
    import narwhals

    table = narwhals.from_native(data, pass_through=True)
    if isinstance(table, narwhals.LazyFrame):
        table = table.collect()
    is_table = isinstance(table, narwhals.DataFrame) or hasattr(table, "column_names")
    return table.to_pandas() if is_table else data


def from_frame(frame: Frame, annotations: Iterable[str] = ()) -> Dataset:
    """A pandas DataFrame of numbers, but for the columns that are named as annotations."""
    import pandas as pd

    annotations = [name for name in dict.fromkeys(annotations) if name in frame.columns]
    samples = frame[annotations] if annotations else None
    features = frame.drop(columns=annotations) if annotations else frame
    check_shape(features.shape, "the DataFrame")
    dtypes = set(features.dtypes)
    if any(dtype.kind == "O" for dtype in dtypes):
        features = features.apply(with_inferred_numbers)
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
