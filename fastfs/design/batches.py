"""Batches: the donors, runs or bins of depth within which samples are compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Covariates
from fastfs.data.dataset import Dataset
from fastfs.design.donors import read_factor
from fastfs.design.target import Target
from fastfs.errors import InputError, counted

#: Why samples are left out. It is ordinary, so it is noted and not warned of.
ALONE = "in batches that have only one class"


@dataclass(frozen=True, eq=False)
class Batches:
    name: str
    #: Each sample's batch, or -1.
    codes: Array
    #: Whether a test is that of the worst batch.
    conserved: bool = False

    @classmethod
    def of(cls, batch: Covariates, dataset: Dataset, conserved: bool = False) -> Self:
        factor = read_factor(batch, dataset, "batch")
        return cls(factor.what, factor.codes, conserved)

    def comparable(self, target: Target) -> Target:
        """The target without the samples that have nothing to be compared with."""
        if target.kind != "classes":
            raise InputError(
                f"batch needs classes to compare, and {target.name} has none. For a continuous "
                "target, give the batches as covariates."
            )
        target = target.without(self.codes < 0, "with no batch")
        used, classes = target.codes >= 0, len(target.groups)
        strata = np.unique(self.codes[used] * classes + target.codes[used])
        mixed = np.flatnonzero(np.bincount(strata // classes) > 1)
        if not len(mixed):
            raise self.confounded(target)
        return target.without(~np.isin(self.codes, mixed), ALONE)

    def confounded(self, target: Target) -> InputError:
        return InputError(
            f"No batch of {self.name!r} has both sides of a comparison in {target.name}, so "
            "nothing can be compared within batches. If the batches are donors with one condition "
            "each, give them as replicate (--replicate) to differential_expression or rank. If "
            "they are a measurement, such as depth, cut it into bins."
        )

    def describe(self, target: Target) -> str:
        count = counted(len(np.unique(self.codes[target.codes >= 0])), "level")
        return f"Samples are compared within each of {count} of {self.name}, and these are pooled."
