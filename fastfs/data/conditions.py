"""Conditions on sample annotations, such as "age>=50" and "tissue=liver,lung"."""

import csv
import operator
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np

from fastfs._utils.types import Annotation, Array, Label
from fastfs.data.categories import COLLECTIONS, Categories, as_numbers, holds_lists
from fastfs.errors import InputError, listing, unknown

_OPERATOR = re.compile("[!<>=]=|[<>=]")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
#: Stands for a missing value, unless it is a value itself.
_MISSING = "NA"


class Condition(NamedTuple):
    column: str
    operator: str
    text: str

    @classmethod
    def of(cls, text: object, columns: Collection[str]) -> Self:
        """Split at the first operator, unless that is a part of the name of one of `columns`."""
        found = [
            cls(str(text)[: at.start()].strip(), at[0].replace("==", "="), str(text)[at.end() :])
            for at in _OPERATOR.finditer(str(text))
        ]
        if not found:
            raise InputError(
                f"A condition is COLUMN=VALUE, or has !=, <, <=, > or >=. {text!r} is none."
            )
        return next((each for each in found if each.column in columns), found[0])

    def holds(self, cells: Annotation) -> Array:
        """A mask of the samples. A missing value is neither equal, unequal, less nor more."""
        if self.operator in _COMPARISONS:
            return self._compared(cells)
        values = _Values(cells, self.column)
        try:
            codes = [values.code(self.text)]
        except InputError:
            items = next(csv.reader([re.sub("[\r\n]", " ", self.text)], skipinitialspace=True))
            codes = [values.code(item, self.operator == "!=") for item in items or [""]]
        if self.operator == "=":
            return values.has(codes)
        return values.has(range(len(values.found.levels))) & ~values.has(codes)

    def _compared(self, cells: Annotation) -> Array:
        compare, numbers = _COMPARISONS[self.operator], as_numbers(cells)
        if numbers is not None:
            try:
                return np.asarray(compare(numbers, _as_stored(self.text, cells)))
            except ValueError:
                raise InputError(
                    f"{self.column} holds numbers, but {self.text!r} is none."
                ) from None
        found = Categories.of(cells, self.column)
        scales: list[Callable[[Any], Any]] = [float, _date]
        if getattr(cells.dtype, "ordered", False):
            ranks = {found.levels[code]: rank for rank, code in enumerate(found.order)}
            scales.insert(1, lambda value: ranks[found.levels[found.index(value)]])
        for scale in scales:
            with suppress(TypeError, ValueError):
                limit = scale(self.text)
                passes = [compare(scale(level), limit) for level in found.levels]
                return np.array([*passes, False])[found.codes]
        raise InputError(
            f"{self.column}{self.operator}{self.text} needs numbers, dates as 2024-05-31, or "
            f"ordered categories on both sides, but {self.column} has {listing(found.levels, 6)}."
        )


def meeting(conditions: Iterable[Condition], annotation: Callable[[str], Annotation]) -> Array:
    """A mask of the samples that meet all conditions; of several = for one column, any."""
    masks: dict[object, Array] = {}
    for each in conditions:
        key = each.column if each.operator == "=" else each
        masks[key] = each.holds(annotation(each.column)) | masks.get(key, False)
    return np.asarray(np.logical_and.reduce(list(masks.values())))


def having(cells: Annotation, column: str, wanted: Iterable[Label]) -> Array:
    """A mask of the samples that have any of some values."""
    values = _Values(cells, column)
    return values.has([values.code(value) for value in wanted])


class _Values:
    """An annotation, in which a sample may have a list of values."""

    def __init__(self, cells: Annotation, column: str) -> None:
        self._cells, self._owners = cells, np.arange(len(cells))
        if holds_lists(cells):
            lists = [
                list(c) or [None] if isinstance(c, COLLECTIONS) else [c] for c in cells.tolist()
            ]
            cells = np.fromiter((item for items in lists for item in items), object)
            self._owners = self._owners.repeat([len(items) for items in lists])
        self.found = Categories.of(cells, column)

    def code(self, value: Label, any_number: bool = False) -> int:
        """-1 for missing. A value that no sample has is likely a slip, and so an error."""
        with suppress(InputError):
            return self.found.index(value)
        if str(value).strip() == _MISSING:
            return -1
        if self._cells.dtype.kind == "M":
            with suppress(ValueError):
                return self.found.index(str(_date(value)))
        elif as_numbers(self._cells) is not None:
            with suppress(TypeError, ValueError):
                if (number := _as_stored(value, self._cells)) in self.found.levels:
                    return self.found.levels.index(number)
                if any_number:
                    return len(self.found.levels)
        raise unknown(f"value of {self.found.what}", value, self.found.levels)

    def has(self, codes: Iterable[int]) -> Array:
        mask = np.zeros(len(self._cells), bool)
        mask[self._owners[np.isin(self.found.codes, list(codes))]] = True
        return mask


def _as_stored(text: Any, cells: Annotation) -> float:
    """A number as its column would hold it: in float32, 0.1 is a little more than 0.1."""
    number = float(text)
    with np.errstate(over="ignore"):
        return float(np.float32(number)) if cells.dtype.name.lower() == "float32" else number


def _date(value: object) -> Any:
    import pandas as pd

    return pd.to_datetime(str(value).strip(), format="ISO8601")
