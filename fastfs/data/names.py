"""Names of samples and features, and of the columns that arguments name."""

import os
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np

from fastfs._utils.types import Array, FilePath, Names
from fastfs.data.foreign import is_pandas

_MOST_LABEL_COLUMNS = 8


def is_paths(value: object) -> TypeGuard[Sequence[FilePath]]:
    """Whether this is a list of files."""
    if not isinstance(value, list | tuple):
        return False
    return len(value) > 0 and all(isinstance(item, str | os.PathLike) for item in value)


def named_columns(arguments: Sequence[object], data: Any = None) -> list[str]:
    """The columns that per-sample arguments may name. "status == 2" names "status"."""
    names = [name for name in arguments if isinstance(name, str)]
    names += [name.partition("==")[0].strip() for name in names if "==" in name]
    return names + [name for each in arguments for name in label_columns(each, data)]


def may_list_columns(y: object) -> TypeGuard[Sequence[str]]:
    """Whether this is a few different names. Classes would repeat."""
    if not isinstance(y, list | tuple) or not 0 < len(y) <= _MOST_LABEL_COLUMNS:
        return False
    return all(isinstance(name, str) for name in y) and len(set(y)) == len(y)


def label_columns(y: object, data: Any) -> list[str]:
    """The columns of a Dataset or frame that a label such as ["a", "b"] or "a,b" combines.

    There are none if it is the name of one column, or has a value for each sample.
    """
    if isinstance(y, str) and "," in y:
        parts = [part.strip() for part in y.split(",")]
    elif may_list_columns(y) and len(y) != getattr(data, "shape", [0])[0]:
        parts = list(y)
    else:
        return []
    columns = getattr(data, "column_names", getattr(data, "columns", ()))
    if hasattr(data, "annotation_names"):
        columns = [*data.annotation_names, *data.feature_names]
    known = set(map(fold_case, columns))
    whole = isinstance(y, str) and fold_case(y) in known
    return [] if whole or known.isdisjoint(map(fold_case, parts)) else parts


def fold_case(name: object) -> str:
    """A name as it is matched when letter case and outer spaces do not count."""
    return str(name).strip().casefold()


def as_names(names: "Names | None", length: int) -> Array:
    """Names as an object array of text. Without any, they are the positions."""
    text = np.empty(length, dtype=object)
    if is_pandas(names, "Index"):
        names = names.tolist()  # Going through Arrow's strings one by one is slow.
    text[:] = [str(name) for name in (range(length) if names is None else names)]
    return text
