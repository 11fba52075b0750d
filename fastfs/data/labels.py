"""Values that come one per sample (labels, covariates, pairs, groups), lined up with the data."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from fastfs.data.dataset import Dataset, fold, length_mismatch
from fastfs.errors import InputError, counted, listing, unknown, warn
from fastfs.types import Array


def is_pandas(value: Any, *kinds: str) -> bool:
    """Whether a value is, say, a "Series", without importing pandas to find out."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, k) for k in kinds))


def per_sample(values: Any, dataset: Dataset, what: str) -> Any:
    """An array or Series with one value per sample of the dataset, in its order.

    Text names an annotation. A Series or mapping is joined by name where the data has names.
    """
    if isinstance(values, str):
        return dataset.annotation(values)
    if isinstance(values, Mapping) or is_pandas(values, "Categorical", "Index"):
        import pandas as pd

        series = pd.Series(values)
        values = series if isinstance(values, Mapping) else series.reset_index(drop=True)
    if is_pandas(values, "DataFrame") and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if is_pandas(values, "Series"):
        values = _joined(values, dataset, what)
    else:
        values = _as_vector(values, what)
    if len(values) != dataset.shape[0]:
        raise length_mismatch(what, len(values), dataset.shape)
    return values


def _as_vector(values: Any, what: str) -> Array:
    if np.ma.isMaskedArray(values):
        return _as_vector(values.tolist(), what)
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


def _joined(series: Any, dataset: Dataset, what: str) -> Any:
    if dataset.given_sample_names is None:
        return series
    ours, theirs = dataset.sample_names, series.index.map(str)
    if len(ours) == len(theirs) and (ours == theirs).all():
        return series
    series_counts = is_pandas(series.index, "RangeIndex") and series.index.start == 0
    given = dataset.given_sample_names
    data_counts = is_pandas(given, "RangeIndex") and given.start == 0
    if (series_counts or data_counts) and set(ours) != set(theirs):
        numbered = getattr(given, "dtype", np.dtype(object)).kind in "iu"
        both_numbered = numbered and series.index.dtype.kind in "iu"
        if not both_numbered or (len(ours) == len(theirs) and not set(ours) <= set(theirs)):
            return series  # One side has only pandas' default numbering, which is no names.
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
    if not found.all():
        lacking = ours[~found]
        warn(
            f"Left out {counted(len(lacking), 'sample')} that {what} lacks: {listing(lacking, 3)}."
        )
    return series.set_axis(theirs).reindex(ours)


def as_numbers(values: Any) -> Array | None:
    """Per-sample values as float64 with NaN for missing; None for text, bool or categories."""
    if values.dtype.name == "category":
        return None
    if values.dtype.kind in "iuf":
        if is_pandas(values, "Series"):
            return np.asarray(values.to_numpy(np.float64, na_value=np.nan))
        return np.asarray(values, np.float64)
    if values.dtype == object:
        items = [np.nan if _is_missing(item) else item for item in values]
        if all(isinstance(item, Real) and not isinstance(item, bool) for item in items):
            return np.array(items, np.float64)
    return None


def _is_missing(item: Any) -> bool:
    if isinstance(item, str):
        return not item.strip()
    return item is None or type(item).__name__ == "NAType" or bool(item != item)


@dataclass(frozen=True)
class Categories:
    """Per-sample values as sorted distinct `levels`, and `codes` into them with -1 for missing."""

    levels: list[Any]
    codes: Array
    what: str

    @classmethod
    def of(cls, values: Any, what: str) -> Self:
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            numbers = np.asarray(values)
            if numbers.dtype.kind == "i" and 0 <= numbers.min() <= numbers.max() < len(numbers):
                seen = np.bincount(numbers) > 0  # Quicker than sorting.
                codes = (seen.cumsum(dtype=np.int32) - 1)[numbers]
                return cls(np.flatnonzero(seen).tolist(), codes, what)
            present = numbers == numbers
            distinct, inverse = np.unique(numbers[present], return_inverse=True)
            codes = np.full(len(numbers), -1, np.int32)
            codes[present] = inverse
            return cls([_plain(level) for level in distinct.tolist()], codes, what)
        if values.dtype.kind == "c":
            raise InputError(f"{what} holds complex numbers.")
        if is_pandas(values, "Series"):
            seen_codes, first_seen = values.factorize()
        else:
            places: dict[Any, int] = {}
            try:
                seen_codes = [places.setdefault(item, len(places)) for item in values.tolist()]
            except TypeError as error:
                raise InputError(f"{what} must have one value per sample: {error}") from error
            first_seen = places
        items = [_plain(item) for item in first_seen]
        levels = sorted({item for item in items if not _is_missing(item)}, key=_sort_key)
        code_of = {level: code for code, level in enumerate(levels)}
        recode = np.array([*(code_of.get(item, -1) for item in items), -1], np.int32)
        return cls(levels, recode[seen_codes], what)

    def index(self, value: Any) -> int:
        """The code of a value, which may be spelled as text, as on the command line."""
        text = str(value).strip()
        for matches in (
            lambda level: level == value,
            lambda level: str(level).strip() == text,
            lambda level: fold(level) == fold(text),
            lambda level: isinstance(level, Real) and str(float(level)) == text,
        ):
            found = [code for code, level in enumerate(self.levels) if matches(level)]
            if len(found) == 1:
                return found[0]
        raise unknown(f"value of {self.what}", value, self.levels)


def _plain(item: Any) -> Any:
    """A level as Python would write it: no NumPy scalars, no bytes, and 1 rather than 1.0."""
    item = item.item() if isinstance(item, np.generic) else item
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    return int(item) if isinstance(item, float) and item.is_integer() else item


def _sort_key(level: Any) -> tuple[bool, Any]:
    return (False, level) if isinstance(level, Real) else (True, str(level))
