"""Values that come one per sample (labels, covariates, pairs, groups), lined up with the data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.categories import COLLECTIONS
from fastfs.data.dataset import Dataset, length_mismatch
from fastfs.data.foreign import is_pandas
from fastfs.errors import InputError, counted, listing, warn


def per_sample(values: Any, dataset: Dataset, what: str) -> Any:
    """An array or Series with one value per sample of the dataset, in its order.

    Text names an annotation. A Series or mapping is joined by name where the data has names.
    """
    if isinstance(values, str):
        return dataset.annotation(values)
    if is_pandas(values, "DataFrame") and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, Mapping) or is_pandas(values, "Categorical", "Index", "Series"):
        import pandas as pd

        has_names = not is_pandas(values, "Categorical", "Index")
        values = _joined(pd.Series(values), dataset, what) if has_names else pd.Series(values)
    else:
        values = _as_vector(values, what)
    if len(values) != dataset.shape[0]:
        raise length_mismatch(what, len(values), dataset.shape)
    return values


def by_position(values: Any, data: Any, what: str = "y") -> Any:
    """Per-sample values as an estimator takes them: in the order of the rows of a frame.

    Every other step of a pipeline goes by position, whatever the indices say. A Series or
    DataFrame gets the index of the frame `data`, so that joining them by name changes nothing.
    Anything else is returned as it is: a file, a `Dataset` and an AnnData are joined by name.
    """
    if not (is_pandas(data, "DataFrame") and is_pandas(values, "Series", "DataFrame")):
        return values
    if len(values) != len(data):
        raise length_mismatch(what, len(values), data.shape)
    if values.index.equals(data.index):
        return values
    if set(values.index) == set(data.index):
        raise InputError(
            f"{what} has the index of X in another order, and estimators go by position. To pair "
            f"them by index, pass {what}.loc[X.index]; if position is right, {what}.to_numpy()."
        )
    return values.set_axis(data.index)


def _as_vector(values: Any, what: str) -> Array:
    if np.ma.isMaskedArray(values):
        return _as_vector(values.tolist(), what)
    if _is_label_lists(values):
        return np.fromiter(values, object, len(values))
    try:
        vector = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{what} must have one value per sample: {error}") from error
    if vector.dtype.kind in "US" and not isinstance(values, np.ndarray):
        vector = np.array(values, dtype=object)  # NumPy would spell a NaN among text as "nan".
    if vector.ndim == 2 and 1 in vector.shape:
        vector = vector.ravel()
    if vector.ndim != 1:
        raise InputError(f"{what} must have one value per sample, but has shape {vector.shape}.")
    return vector


def _is_label_lists(values: object) -> bool:
    """Whether a list holds a list for each sample, and is not just a column or a table."""
    if not isinstance(values, list | tuple) or not values:
        return False
    if not all(isinstance(item, COLLECTIONS) and np.iterable(item) for item in values):
        return False
    lengths = set(map(len, values))
    if len(lengths) > 1 or isinstance(values[0], set | frozenset):
        return True
    return lengths != {1} and len(values) > 1 and all(isinstance(v, str) for v in values[0])


def _joined(series: Any, dataset: Dataset, what: str) -> Any:
    names = dataset.given_sample_names
    if names is None:
        return series
    ours, theirs = dataset.sample_names, series.index.map(str)
    same_length = len(ours) == len(theirs)
    if same_length and (ours == theirs).all():
        return series
    integers = series.index.dtype.kind in "iu"
    numbered = integers and getattr(names, "dtype", np.dtype(object)).kind in "iu"
    # pandas' default numbering is no names, unless the other side has those very numbers.
    default = any(is_pandas(i, "RangeIndex") and i.start == 0 for i in (series.index, names))
    if default and set(ours) != set(theirs) and (same_length or not numbered):
        if numbered:
            warn(
                f"The data and {what} are numbered differently ({listing(ours, 3)} against "
                f"{listing(theirs, 3)}), and were paired by position. If that is right, pass "
                f"{what} as a plain array."
            )
        return series
    if theirs.has_duplicates:
        repeated = listing(theirs[theirs.duplicated()].unique(), 3)
        raise InputError(f"{what} cannot be joined by name: it repeats {repeated}.")
    found = theirs.get_indexer(ours) >= 0
    if not found.any():
        if theirs.isin(dataset.feature_names).all() and len(theirs) == dataset.shape[1]:
            raise length_mismatch(what, len(theirs), dataset.shape)
        raise InputError(
            f"No sample name in {what} matches the data. It has {listing(theirs, 3)}; the data "
            f"has {listing(ours, 3)}. Rename them, or pass a plain array to match by position."
        )
    # Row numbers may be left from before a shuffle, or be made anew after it. AnnData's are text.
    if same_length and integers and (default or ours.tolist() == list(map(str, range(len(ours))))):
        raise InputError(
            f"{what} and the data are numbered differently ({listing(theirs, 3)} against "
            f"{listing(ours, 3)}), so they could be paired by index or by position. For the index, "
            f"put {what} in the data's order with .loc; for position, pass it as a plain array."
        )
    if not found.all():
        lacking = ours[~found]
        warn(
            f"Left out {counted(len(lacking), 'sample')} that {what} lacks: {listing(lacking, 3)}."
        )
    return series.set_axis(theirs).reindex(ours)
