"""`Design`: the target, and the model under which every feature is tested."""

from dataclasses import dataclass, field, replace
from enum import Flag, auto
from typing import Self

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.blocks import frozen
from fastfs.data.dataset import Dataset
from fastfs.design.batches import Batches
from fastfs.design.donors import Donors
from fastfs.design.linear_model import LinearModel
from fastfs.design.survival import RiskSets
from fastfs.design.target import Target
from fastfs.engine.grouping import Grouping


class Traits(Flag):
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
    #: A random intercept.
    DONORS = auto()

    CLASSES = TWO | MANY
    HYPOTHESES = COEFFICIENT | COEFFICIENTS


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
    #: The weight of each row of the matrix.
    weights: Array | None = None
    risk_sets: RiskSets | None = None
    #: Who gets a random intercept.
    donors: Donors | None = None
    #: Within which samples are compared.
    batches: Batches | None = None
    #: COEFFICIENT or COEFFICIENTS with a contrast or a formula; otherwise None.
    coefficients: Traits | None = None
    #: In words, how each covariate entered.
    adjustments: tuple[str, ...] = ()
    #: The warnings issued while it was built, and the choices made.
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, dataset: Dataset, target: Target, batches: Batches | None = None) -> Self:
        levels = target.levels if target.events is None else None
        codes = target.codes if target.events is None else np.minimum(target.codes, 0)
        return cls(target, Grouping(dataset.spread_codes(codes), levels), batches=batches)

    def on(self, dataset: Dataset) -> Self:
        """The design for the same samples, which may lie in other rows of this dataset's matrix."""
        grouping, model, weights = self.of(dataset, self.target).grouping, self.model, None
        old, new = (np.flatnonzero(each.codes >= 0) for each in (self.grouping, grouping))
        if model is not None:
            model = replace(model, rows=frozen(new[old.searchsorted(model.rows)], np.int64))
        if self.weights is not None:
            weights = np.bincount(new, self.weights[old], len(grouping.codes))
        return replace(self, grouping=grouping, model=model, weights=weights)

    def with_swapped_pairs(self, swapped: Array) -> Self:
        """The design in which the partners of some pairs have traded their labels."""
        assert self.model is not None and self.partners is not None
        pairs = self.model.rows.reshape(-1, 2)
        rows = frozen(np.where(swapped[:, None], pairs[:, ::-1], pairs).ravel())
        codes = self.grouping.codes.copy()
        codes[rows] = self.grouping.codes[self.model.rows]
        return replace(self, model=replace(self.model, rows=rows), grouping=Grouping(frozen(codes)))

    @property
    def kind(self) -> Traits:
        if self.coefficients is not None:
            return self.coefficients
        if self.target.kind == "classes":
            return Traits.TWO if len(self.target.groups) == 2 else Traits.MANY
        kinds = {
            "continuous": Traits.CONTINUOUS,
            "survival": Traits.SURVIVAL,
            "none": Traits.NOTHING,
        }
        return kinds[self.target.kind]

    @property
    def traits(self) -> Traits:
        traits = self.kind | Traits.COVARIATES if self.adjustments else self.kind
        traits = traits | Traits.COVARIATES | Traits.DONORS if self.donors else traits
        return traits if self.weights is None else traits | Traits.WEIGHTS

    @property
    def repeats_rows(self) -> bool:
        """Whether the weights are whole numbers, which count as so many samples."""
        if self.weights is None or self.donors:
            return False
        return bool((self.weights == np.floor(self.weights)).all())

    def describe(self) -> list[str]:
        """Sentences on the covariates and the weights. The target describes the comparison."""
        sentences = [f"Adjusted for {', '.join(self.adjustments)}."] * bool(self.adjustments)
        if self.donors:
            sentences.append(self.donors.describe())
        if self.batches:
            sentences += self.batches.describe()
        if self.weights is not None:
            sentences.append(
                "The weights are whole numbers, and count as repeated samples."
                if self.repeats_rows
                else f"The weights are {'fractional: they are ' * (not self.donors)}precisions, as "
                "in R's lm, and add no degrees of freedom."
            )
        return sentences
