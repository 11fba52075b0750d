"""Per-sample values as classes, as numbers, or as lists of labels."""

import re
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any, Self

import numpy as np

from fastfs._utils.types import Annotation, Array
from fastfs.data.foreign import is_pandas
from fastfs.data.names import fold_case
from fastfs.errors import InputError, listing, unknown

#: The types of a cell that holds several values.
COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_NUMERAL = re.compile(r" *[+-]?(\d+|\d*[.,]\d+)([eE][+-]\d+)? *")
#: More doses or time points than this are taken for a measurement.
_MOST_DOSES = 12


def holds_lists(values: Annotation) -> bool:
    """Whether any sample has a list, tuple, set or array of values in place of one."""
    if values.dtype.kind != "O" or values.dtype.name in ("category", "string", "str"):
        return False
    return any(issubclass(kind, COLLECTIONS) for kind in set(map(type, values.tolist())))


def as_numbers(values: Annotation) -> Array | None:
    """Per-sample values as float64 with NaN for missing; None for text, bool or categories."""
    if values.dtype.kind in "iuf":
        if is_pandas(values, "Series"):
            return np.asarray(values.to_numpy(np.float64, na_value=np.nan))
        return np.asarray(values, np.float64)
    boxed = values.dtype == object or values.dtype.name.startswith("decimal")
    if boxed and not holds_lists(values):
        items = [np.nan if _is_missing(item) else item for item in values]
        if all(isinstance(item, Real | Decimal) and not isinstance(item, bool) for item in items):
            return np.array(items, np.float64)
    return None


def refuse_stray_text(found: "Categories") -> None:
    """Refuse a measurement that a few cells of text would turn into categories.

    Numbered clusters with a "doublet", and doses with a "vehicle", are categories.
    """
    numeric = np.array([bool(_NUMERAL.fullmatch(str(level))) for level in found.levels], bool)
    numbers = np.array([float(str(n).replace(",", ".")) for n in compress(found.levels, numeric)])
    if len(numbers) < 3 or numeric.all():
        return
    sizes = np.bincount(found.codes[found.codes >= 0], minlength=len(numeric))
    # Ids and tickets are often partly numbers, but then the others are many.
    if len(numeric) - len(numbers) > min(len(numbers) - 1, max(3, len(numbers) / 8)):
        return
    numbered = not (numbers % 1).any() and numbers.min() >= -1 and numbers.max() <= len(numbers) + 1
    repeated = sizes[numeric].sum() >= 2 * len(numbers)
    if (numbered and repeated) or (sizes.min() > 1 and len(numbers) <= _MOST_DOSES):
        return
    strays = list(compress(found.levels, ~numeric))
    raise InputError(
        f"{found.what} holds numbers, but also {listing(strays, 3)}. If it is a measurement, "
        "correct those cells or leave them empty, so that the column is numbers. If its "
        f"{len(found.levels):,} values are categories, write C({found.what}) for a covariate or in "
        'a formula, and set target="classes" (--target) for a label.'
    )


def _is_missing(item: object) -> bool:
    if isinstance(item, str):
        return not item.strip()
    return item is None or type(item).__name__ == "NAType" or bool(item != item)


@dataclass(frozen=True)
class Categories:
    """Per-sample values as sorted distinct `levels`, and `codes` into them with -1 for missing."""

    levels: list[Any]
    codes: Array
    what: str
    #: The codes in the order of a Categorical's own categories. None for any other values.
    own_order: list[int] | None = None

    @classmethod
    def of(cls, values: Annotation, what: str) -> Self:
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            numbers = np.asarray(values)
            present = numbers == numbers
            distinct, inverse = np.unique(numbers[present], return_inverse=True)
            codes = np.full(len(numbers), -1, np.int32)
            codes[present] = inverse
            return cls([_plain(level) for level in distinct.tolist()], codes, what)
        if values.dtype.kind == "c":
            raise InputError(f"{what} holds complex numbers.")
        _refuse_compound(values, what)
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
        order = None
        if is_pandas(values.dtype, "CategoricalDtype"):
            listed = (code_of.get(_plain(category)) for category in values.dtype.categories)
            order = list(dict.fromkeys(code for code in listed if code is not None))
        return cls(levels, recode[seen_codes], what, order)

    @property
    def order(self) -> list[int]:
        """The codes in the order in which to list the classes."""
        return self.own_order or list(range(len(self.levels)))

    def in_own_order(self) -> Self:
        """The same classes, with `levels` and `codes` in `order` and so not always sorted."""
        if self.own_order is None:
            return self
        recode = np.append(np.argsort(self.own_order), -1).astype(np.int32)
        return type(self)([self.levels[code] for code in self.order], recode[self.codes], self.what)

    def index(self, value: Any) -> int:
        """The code of a value, which may be spelled as text, as on the command line."""
        text = str(value).strip()
        for matches in (
            lambda level: level == value,
            lambda level: str(level).strip() == text,
            lambda level: fold_case(level) == fold_case(text),
            lambda level: isinstance(level, Real) and str(float(level)) == text,
        ):
            found = [code for code, level in enumerate(self.levels) if matches(level)]
            if len(found) == 1:
                return found[0]
        raise unknown(f"value of {self.what}", value, self.levels)


def _refuse_compound(values: Annotation, what: str) -> None:
    """Lists and records would otherwise become classes by their text."""
    if fields := getattr(values.dtype, "names", None):
        raise InputError(
            f"{what} holds records ({', '.join(fields)}), not classes. For survival times use "
            'scores="cox"; otherwise pass one of the fields.'
        )
    if holds_lists(values):
        first = next(item for item in values.tolist() if isinstance(item, COLLECTIONS))
        raise InputError(
            f"{what} must have one value per sample, but has {str(first)[:60]}. If samples have "
            "several labels, markers (fastfs markers) ranks each label against the rest. For "
            "survival, give the times as y and the events as event."
        )
    if values.dtype == object and dict in set(map(type, values.tolist())):
        raise InputError(f"{what} holds records, not classes. Pass one of their fields.")


def _plain(item: Any) -> Any:
    """A level as Python would write it: no NumPy scalars, no bytes, and 1 rather than 1.0."""
    item = item.item() if isinstance(item, np.generic) else item
    item = float(item) if isinstance(item, Decimal) else item
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    return int(item) if isinstance(item, float) and item.is_integer() else item


def _sort_key(level: object) -> tuple[bool, Any]:
    return (False, level) if isinstance(level, Real) else (True, str(level))
