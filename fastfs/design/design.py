"""`Design`: the target, and the linear model under which every feature is tested."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from typing import Any, Self

import numpy as np

from fastfs.data.blocks import frozen
from fastfs.data.dataset import Dataset
from fastfs.data.labels import Categories, as_numbers, is_pandas, per_sample
from fastfs.design.target import Target, resolve_target
from fastfs.engine.grouping import Grouping
from fastfs.errors import InputError, listing
from fastfs.types import Array
from fastfs_kernels.regression import ALIASED

#: Each feature's fit takes time in proportion to this, and to its square if values are missing.
_MOST_TERMS = 2000


class Tests(Flag):
    """What a design asks of a score: one kind of comparison, and what it is adjusted for."""

    TWO = auto()
    MANY = auto()
    CONTINUOUS = auto()
    SURVIVAL = auto()
    #: One contrast or column of a formula, or several jointly.
    COEFFICIENT = auto()
    COEFFICIENTS = auto()
    #: No label at all.
    NOTHING = auto()
    #: Covariates or pairs.
    COVARIATES = auto()
    WEIGHTS = auto()

    CLASSES = TWO | MANY
    HYPOTHESES = COEFFICIENT | COEFFICIENTS


@dataclass(frozen=True)
class DesignArguments:
    """The arguments of `rank` that make a design, as they were given."""

    y: Any = None
    positive: Any = None
    reference: Any = None
    target: str = "auto"
    covariates: Any = None
    pairs: Any = None

    @property
    def annotations(self) -> list[Any]:
        """What may name a column of the data, for `opened`."""
        return [self.y, self.pairs, *annotation_names(self.covariates)]


@dataclass(frozen=True)
class LinearModel:
    #: `[term, observation]`. The last `tested` terms stand for the label.
    terms: Array
    tested: int
    #: The matrix row of each observation.
    rows: Array
    #: With pairs, the row that is subtracted from each of `rows`.
    partners: Array | None


@dataclass(frozen=True, eq=False)
class Design:
    target: Target
    #: The target by row of the dataset's matrix.
    grouping: Grouping
    #: None where the classes' moments are all that is needed.
    model: LinearModel | None = None
    #: What it was made from, for the record.
    options: dict[str, str] = field(default_factory=dict)
    #: For pairs in two groups: `[positive or reference, pair]` of the dataset's samples.
    partners: Array | None = None

    @classmethod
    def of(cls, dataset: Dataset, target: Target, **fields: Any) -> Self:
        return cls(target, Grouping(dataset.spread_codes(target.codes), target.levels), **fields)

    def with_swapped_pairs(self, dataset: Dataset, swapped: Array) -> Self:
        """The design in which the partners of some pairs have traded their labels."""
        assert self.model is not None and self.model.partners is not None
        both = np.array([self.model.rows, self.model.partners])
        rows, partners = np.where(swapped, both[::-1], both)
        return replace(self, model=replace(self.model, rows=rows, partners=partners))

    @property
    def kind(self) -> Tests:
        return {0: Tests.CONTINUOUS, 2: Tests.TWO}.get(len(self.target.groups), Tests.MANY)

    @property
    def tests(self) -> Tests:
        return self.kind if self.model is None else self.kind | Tests.COVARIATES


def build_design(
    dataset: Dataset, given: DesignArguments, *, correlating: bool = False, signed: bool = True
) -> Design:
    """`correlating` says that a correlation was asked for; `signed`, that direction matters."""
    target = resolve_target(
        dataset,
        given.y,
        kind=given.target,
        positive=given.positive,
        reference=given.reference,
        correlating=correlating,
        signed=signed,
    )
    return _adjusted(dataset, target, given.covariates, given.pairs)


def annotation_names(covariates: Any) -> list[str]:
    """The annotations that a `covariates` argument names."""
    if isinstance(covariates, str):
        return [covariates]
    if isinstance(covariates, list | tuple) and all(isinstance(c, str) for c in covariates):
        return list(covariates)
    return []


def read_covariates(covariates: Any, dataset: Dataset) -> dict[str, Array | Categories]:
    """Each covariate by name: as numbers if it is a slope, or as categories if it is a factor."""
    return {
        name: _numbers_or_categories(per_sample(values, dataset, f"covariate {name!r}"), name)
        for name, values in _named_covariates(covariates, dataset).items()
    }


def _adjusted(dataset: Dataset, target: Target, covariates: Any, pairs: Any) -> Design:
    columns = read_covariates(covariates, dataset)
    if not columns and pairs is None:
        return Design.of(dataset, target)
    for column in columns.values():
        lacking = column.codes < 0 if isinstance(column, Categories) else np.isnan(column)
        target = target.without(lacking, "that lack a covariate")

    partners, options = None, {"covariates": ", ".join(columns)} if columns else {}
    if pairs is not None:
        options["pairs"] = pairs if isinstance(pairs, str) else "given"
        blocks = Categories.of(per_sample(pairs, dataset, "pairs"), "pairs")
        target = _complete_pairs(target, blocks)
        if len(target.groups) != 2:
            columns["pairs"] = blocks
    rows = np.flatnonzero(target.codes >= 0)
    terms = {name: _terms(column, rows) for name, column in columns.items()}
    label = _terms(
        Categories(target.groups, target.codes, "") if target.values is None else target.values,
        rows,
    )
    if pairs is not None and len(target.groups) == 2:
        by_pair = np.lexsort((target.codes[rows], blocks.codes[rows]))
        first, second = by_pair[0::2], by_pair[1::2]
        terms = {name: part[:, second] - part[:, first] for name, part in terms.items()}
        label, partners, rows = np.ones((1, len(first))), rows[first], rows[second]
    else:
        terms = {"": np.ones((1, len(rows))), **terms}

    _check_estimable(terms, label, target.name)
    in_matrix = np.arange(dataset.shape[0]) if dataset.rows is None else dataset.rows
    matrix = frozen(np.concatenate([*terms.values(), label]))
    both = None if partners is None else np.array([rows, partners])
    partners = None if partners is None else in_matrix[partners]
    model = LinearModel(matrix, len(label), in_matrix[rows], partners)
    return Design.of(dataset, target, model=model, options=options, partners=both)


def _named_covariates(covariates: Any, dataset: Dataset) -> dict[str, Any]:
    if covariates is None:
        return {}
    if is_pandas(covariates, "DataFrame"):
        return {str(name): column for name, column in covariates.items()}
    if isinstance(covariates, Mapping):
        return {str(name): values for name, values in covariates.items()}
    if is_pandas(covariates, "Series", "Categorical"):
        return {str(getattr(covariates, "name", None) or "covariate"): covariates}
    names = annotation_names(covariates)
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


def _numbers_or_categories(values: Any, name: str) -> Array | Categories:
    numbers = as_numbers(values)
    if numbers is None:
        return Categories.of(values, name)
    if np.isinf(numbers).any():
        raise InputError(f"The covariate {name!r} has infinite values. Set them to NaN.")
    return numbers


def _terms(column: Array | Categories, rows: Array) -> Array:
    """`[term, sample]`: a number less its median, or an indicator for each level but the first."""
    if not isinstance(column, Categories):
        return np.atleast_2d(column[rows] - np.median(column[rows]))
    levels = np.unique(column.codes[rows])
    if len(levels) > _MOST_TERMS:
        raise InputError(
            f"{column.what or 'The label'} has {len(levels):,} levels, and a design takes at most "
            f"{_MOST_TERMS:,}. If they are measurements, pass them as numbers."
        )
    indicators: Array = (column.codes[rows] == levels[1:, None]).astype(np.float64)
    return indicators


def _complete_pairs(target: Target, blocks: Categories) -> Target:
    used = (target.codes >= 0) & (blocks.codes >= 0)
    sizes = np.bincount(blocks.codes[used], minlength=len(blocks.levels))
    complete = sizes > 1
    if len(target.groups) == 2:
        positives = np.bincount(blocks.codes[used], target.codes[used], len(sizes))
        complete = (positives > 0) & (positives < sizes)
        crowded = [blocks.levels[code] for code in np.flatnonzero(complete & (sizes > 2))]
        if crowded:
            raise InputError(
                f"A pair has one sample in each group, but these have more: {listing(crowded, 5)}. "
                "For blocks of any size, pass the column in covariates instead."
            )
    if not complete.any():
        raise InputError(
            f"There are no complete pairs: no value of pairs has samples that differ in "
            f"{target.name}, so the two are confounded."
        )
    return target.without(~np.append(complete, False)[blocks.codes], "in incomplete pairs")


def _check_estimable(terms: dict[str, Array], label: Array, name: str) -> None:
    def rank_of(*parts: Array) -> int:
        stacked = np.concatenate([*parts, label[:0]])
        lengths = np.linalg.norm(stacked, axis=1, keepdims=True)
        unit = stacked / np.where(lengths > 0, lengths, 1)
        return int(np.linalg.matrix_rank(unit, tol=ALIASED)) if len(unit) else 0

    def confound(names: list[str]) -> bool:
        parts = [terms[name] for name in names]
        return rank_of(*parts, label) < rank_of(*parts) + len(label)

    culprits = list(terms)
    if confound(culprits):
        for suspect in filter(None, terms):
            others = [other for other in culprits if other != suspect]
            culprits = others if confound(others) else culprits
        raise InputError(
            f"The label {name!r} is confounded with {listing(filter(None, culprits))}: their "
            "effects cannot be told apart. Drop that covariate, or use samples where they differ."
        )
    if rank_of(*terms.values(), label) >= label.shape[1]:
        raise InputError(
            f"The design has as many terms as observations ({label.shape[1]}), which leaves "
            "nothing to estimate the noise from. Use fewer covariates or more samples."
        )
