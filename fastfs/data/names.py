"""Names of samples and features: spelling them, and finding positions by them."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeGuard

import numpy as np

from fastfs._utils.types import Array, FilePath, Names
from fastfs.data.foreign import is_pandas
from fastfs.errors import InputError, unknown


def is_paths(value: object) -> TypeGuard[Sequence[FilePath]]:
    """Whether this is a list of files."""
    if not isinstance(value, list | tuple):
        return False
    return len(value) > 0 and all(isinstance(item, str | os.PathLike) for item in value)


def named_columns(arguments: Iterable[object]) -> list[str]:
    """The columns that per-sample arguments may name. "status == 2" names "status"."""
    names = [name for name in arguments if isinstance(name, str)]
    return names + [name.partition("==")[0].strip() for name in names if "==" in name]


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


def positions(wanted: Any, axis: str, count: int, names: Callable[[], Array]) -> Array:
    """The positions of samples or features that are given as names, positions, a slice or a mask.

    `names` gives those of the axis, and is called only if they are needed.
    """
    if isinstance(wanted, slice):
        return np.arange(count)[wanted]
    if is_pandas(wanted, "Series") and wanted.dtype.name == "boolean":
        wanted = wanted.fillna(False).astype(bool)
    items = np.atleast_1d(np.asarray(sorted(wanted) if isinstance(wanted, set) else wanted))
    if items.dtype == object and all(isinstance(item, bool | np.bool_) for item in items.flat):
        items = items.astype(bool if items.size else int)
    if items.ndim != 1:
        raise InputError(f"Give a list of {axis}s, not an array of shape {items.shape}.")
    if items.dtype.kind == "b":
        if len(items) != count:
            raise InputError(
                f"The mask has {len(items):,} values, but the data has {count:,} {axis}s."
            )
        return np.flatnonzero(items)
    if items.dtype.kind in "iu" or items.size == 0:
        outside = items[(items < -count) | (items >= count)]
        if outside.size:
            raise InputError(f"There is no {axis} {outside[0]}: the data has {count:,}.")
        return items.astype(np.intp) % count
    places: dict[str, list[int]] = {str(name): [] for name in items}
    for place, name in enumerate(names()):
        if name in places:
            places[name].append(place)
    for name, found in places.items():
        if not found:
            raise unknown(axis, name, names())
        if len(found) > 1:
            raise InputError(f"{axis.title()}s {found} are all called {name!r}: give a position.")
    return np.array([places[str(name)][0] for name in items])
