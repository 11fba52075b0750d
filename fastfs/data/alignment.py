"""Lining up names, masks and tables with the axes of a matrix."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs._utils.types import Array, Frame, Names
from fastfs.data.foreign import is_pandas
from fastfs.errors import InputError, listing, unknown

if TYPE_CHECKING:
    import pandas as pd


def check_names(
    samples: "Names | None", features: "Names | None", shape: tuple[int, int], origin: str
) -> None:
    for axis, names, length in zip(("sample", "feature"), (samples, features), shape, strict=True):
        if names is not None and len(names) != length:
            raise InputError(
                f"There are {len(names):,} {axis} names for the {length:,} {axis}s of "
                f"{origin}. If the matrix is the other way round, set features_in."
            )


def positions(wanted: Any, axis: str, count: int, names: Callable[[], Array], named: bool) -> Array:
    """The positions of samples or features that are given as names, positions, a slice or a mask.

    `names` gives those of the axis, and is called only if they are needed. Unless it is `named`,
    they are its positions.
    """
    if isinstance(wanted, slice):
        return np.arange(count)[wanted]
    if is_pandas(wanted, "Series") and wanted.dtype.kind == "b":
        wanted = (_in_order_of(wanted, names()) if named else wanted).fillna(False).astype(bool)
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


def _in_order_of(mask: "pd.Series", names: Array) -> "pd.Series":
    """A mask that has the same names in another order is joined by them."""
    theirs = mask.index.map(str)
    if is_pandas(mask.index, "RangeIndex") or len(theirs) != len(names) or theirs.has_duplicates:
        return mask
    places = theirs.get_indexer(names)
    return mask if (places < 0).any() else mask.iloc[places]


def by_feature(table: Frame, ours: Array, origin: str) -> Frame:
    """A table's rows in the order of our features, with missing values for those it lacks."""
    theirs = table.index.map(str)
    same_length = len(ours) == len(theirs)
    unnamed = is_pandas(table.index, "RangeIndex") and table.index.start == 0
    if same_length and (unnamed or (ours == theirs).all()):
        return table
    named = table.set_axis(theirs)[theirs.isin(ours)]
    if not len(named):
        raise InputError(
            f"No name in the feature annotations matches {origin}. They have "
            f"{listing(theirs, 3)}; the data has {listing(ours, 3)}."
        )
    if named.index.has_duplicates:
        named = named[~named.reset_index(drop=True).assign(_=named.index).duplicated().to_numpy()]
    if named.index.has_duplicates:
        repeated = listing(named.index[named.index.duplicated()].unique(), 3)
        raise InputError(f"The feature annotations have rows that disagree for {repeated}.")
    return named.reindex(ours)


def with_columns(table: "Frame | None", columns: Frame) -> Frame:
    """A table with more columns, joined by position. They replace those of the same name."""
    import pandas as pd

    added = columns.reset_index(drop=True)
    if table is None:
        return added
    kept = table.drop(columns=added.columns, errors="ignore")
    return pd.concat([kept.reset_index(drop=True), added], axis=1)
