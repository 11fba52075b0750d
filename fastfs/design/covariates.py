"""What a model adjusts for: each covariate as a slope or as a factor."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastfs._utils.types import Array, Covariates, PerSample
from fastfs.data.categories import Categories, as_numbers, refuse_stray_text
from fastfs.data.dataset import Dataset
from fastfs.data.foreign import is_pandas
from fastfs.data.names import may_list_columns
from fastfs.data.per_sample import per_sample
from fastfs.errors import InputError, counted, listing, warn

#: `C(name)` makes a factor and `I(name)` a slope, as in a formula.
_WRAPPED = re.compile(r"\s*([CI])\(\s*`?(.+?)`?\s*\)\s*")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NAMES_OF_FACTORS = re.compile(
    r"batch|donor|patient|subject|individual|replicate|\b(plate|lane|block|id|run|site|rep)\b"
)
#: Words that make a name a measurement's, unless its last word says otherwise, as in age_group.
_NAMES_OF_AMOUNTS = re.compile(
    r"\b(age|dose|dosage|bmi|weight|height|size|length|count|score|rin|pmi|duration|years|months"
    r"|weeks|days|hours)\b(?!.*\b(group|class|category|code|id|batch)$)"
)
#: Whole numbers with at most so many values look like levels, if they repeat.
_FEW_VALUES = 12


@dataclass(frozen=True)
class Covariate:
    name: str
    #: A factor's levels, or `[column, sample]` of numbers with NaN for missing.
    values: Categories | Array
    #: Why numbers were taken as a factor, if fastfs chose that.
    note: str = ""

    @classmethod
    def of(
        cls, spelled: str, column: PerSample, dataset: Dataset, in_formula: bool = False
    ) -> Self:
        """`column` is one value per sample, or the name of an annotation."""
        wrapper, name = ("", spelled) if spelled in dataset.annotation_names else unwrap(spelled)
        values = per_sample(name if column is spelled else column, dataset, f"covariate {name!r}")
        numbers = None if wrapper == "C" else as_numbers(values)
        if numbers is None:
            if wrapper == "I":
                raise InputError(f"{spelled} asks for a slope, but {name!r} is not numbers.")
            found = Categories.of(values, name).in_own_order()
            if not wrapper:
                refuse_stray_text(found)
            return cls(name, found)
        if np.isinf(numbers).any():
            raise InputError(f"The covariate {name!r} has infinite values. Set them to NaN.")
        if not wrapper and in_formula:
            warn_of_slope(name, numbers)
        elif not wrapper and (clause := _numbered(name, numbers)):
            note = f"{clause}, so it was taken as a factor. For one slope, call it I({name})."
            return cls(name, Categories.of(numbers, name), note)
        return cls(name, numbers[None])

    @property
    def missing(self) -> Array:
        if isinstance(self.values, Categories):
            return self.values.codes < 0
        return np.asarray(np.isnan(self.values).any(axis=0))

    def levels(self, samples: Array) -> Array | None:
        """A factor's codes in some samples, from 0 without gaps."""
        if not isinstance(self.values, Categories):
            return None
        codes = self.values.codes[samples]
        return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])

    def width(self, samples: Array) -> int:
        """How many rows `terms` has."""
        if isinstance(self.values, Categories):
            return int(np.count_nonzero(np.bincount(self.values.codes[samples]))) - 1
        return len(self.values)

    def terms(self, samples: Array) -> Array:
        """`[term, sample]`: the numbers, or an indicator for each level but the first."""
        if not isinstance(self.values, Categories):
            return self.values[:, samples]
        levels = self.levels(samples)
        assert levels is not None
        return np.asarray(levels == np.arange(1, levels.max() + 1)[:, None], np.float64)

    def describe(self, samples: Array) -> str:
        width = self.width(samples)
        if isinstance(self.values, Categories):
            return f"{self.name} as a factor of {counted(width + 1, 'level')}"
        if width == 1 and self.name.endswith("]"):  # A formula's indicator, such as sex[T.male].
            return self.name
        return f"{self.name} as {'a slope' if width == 1 else counted(width, 'column')}"


def read_covariates(covariates: "Covariates | None", dataset: Dataset) -> list[Covariate]:
    """From any form of the `covariates` argument."""
    named = named_covariates(covariates, dataset)
    return [Covariate.of(name, values, dataset) for name, values in named.items()]


def unwrap(spelled: str) -> tuple[str, str]:
    """The wrapper of a covariate ("C", "I" or none), and the name inside it."""
    match = _WRAPPED.fullmatch(spelled)
    return (match[1], match[2]) if match else ("", spelled)


def annotation_names(covariates: object) -> list[str]:
    """The annotations that a `covariates` argument names."""
    return [unwrap(spelled)[1] for spelled in _spellings(covariates)]


def column_names(y: object, **per_sample: object) -> list[str]:
    """The columns or annotations that a call's per-sample arguments may name."""
    y = ",".join(y) if may_list_columns(y) else y
    names = [name for name in (y, *per_sample.values()) if isinstance(name, str)]
    return names + annotation_names(per_sample.get("covariates"))


def named_covariates(covariates: Any, dataset: Dataset) -> dict[str, PerSample]:
    """Any form of `covariates` as a mapping to per-sample values. An annotation maps to itself."""
    if covariates is None:
        return {}
    if is_pandas(covariates, "DataFrame") or isinstance(covariates, Mapping):
        return {str(name): values for name, values in covariates.items()}
    if is_pandas(covariates, "Series", "Categorical"):
        return {str(getattr(covariates, "name", None) or "covariate"): covariates}
    names = _spellings(covariates)
    if len(covariates) == 0 or (names and len(names) != dataset.shape[0]):
        return {name: name for name in names}
    if np.isscalar(covariates[0]) or covariates[0] is None:
        if len(covariates) == dataset.shape[0] or not any(map(np.ndim, covariates)):
            return {"covariate": covariates}
    elif isinstance(covariates, np.ndarray) or len(covariates) == dataset.shape[0]:
        covariates = list(np.array(covariates, dtype=object).T)
    return {
        item if isinstance(item, str) else str(getattr(item, "name", None) or number): item
        for number, item in enumerate(covariates)
    }


def _numbered(name: str, numbers: Array) -> str | None:
    """A clause that says that numbers look like those of batches or donors, if they do.

    A factor where a slope would do costs a few degrees of freedom. The reverse makes false
    discoveries, so doubt goes to the factor.
    """
    known, words = numbers[numbers == numbers], " ".join(_WORDS.findall(name)).lower()
    if (known != np.floor(known)).any() or _NAMES_OF_AMOUNTS.search(words):
        return None
    values, counts = np.unique(known, return_counts=True)
    if len(values) < 3 or counts.max() == 1:  # A slope through two values is their factor.
        return None
    counted_off = values[0] % 100 in (0, 1) and len(values) >= 0.8 * (np.ptp(values) + 1)
    few, dates_or_barcodes = len(values) <= _FEW_VALUES, values[0] > 9999
    if (
        _NAMES_OF_FACTORS.search(words)
        or (counted_off and counts.mean() >= 1.5)
        or (few and counts.mean() >= 3)
        or (counts.min() > 1 and (few or dates_or_barcodes or counts.min() == counts.max()))
    ):
        levels = listing(map(int, values), 4)
        return f"{name!r} holds {len(values):,} whole numbers that repeat like levels ({levels})"
    return None


def warn_of_slope(name: str, numbers: Array) -> None:
    """In a formula, numbers are a slope whatever they look like, as in R."""
    if clause := _numbered(name, numbers):
        warn(
            f"{clause}, and the formula makes it one slope. If they name batches or donors, write "
            f"C({name}); to keep the slope without this warning, I({name})."
        )


def _spellings(covariates: object) -> list[str]:
    if isinstance(covariates, str):
        return [covariates]
    if isinstance(covariates, list | tuple) and all(isinstance(c, str) for c in covariates):
        return list(covariates)
    return []
