"""Batches: the donors, runs or bins of depth within which samples are compared."""

from dataclasses import dataclass
from statistics import median_low
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Covariates
from fastfs.data.dataset import Dataset
from fastfs.design.donors import read_factor
from fastfs.design.marker_groups import MarkerGroups
from fastfs.design.target import Target
from fastfs.engine.batches import Batch, split
from fastfs.errors import InputError, counted, listing, warn

#: Why samples are left out. It is ordinary, so it is noted and not warned of.
ALONE = "in batches that have only one class"
#: A batch with fewer samples on a side cannot deny that a marker is conserved.
_FEWEST_TO_JUDGE = 3
#: With this many on each side, it always can.
_ENOUGH_TO_JUDGE = 20
#: Each feature's joint test takes their cube.
_MOST_CLASSES = 200


def fewest_to_judge(batches: list[Batch], comparisons: int) -> Array:
    """For each comparison, how many samples a side needs: about half of what is usual.

    Among many donors some have only a few cells of a type, which lack a true marker by chance.
    """
    sizes: list[list[int]] = [[] for _ in range(comparisons)]
    for batch in batches:
        for comparison, size in zip(batch.comparisons, _smaller_sides(batch), strict=True):
            sizes[comparison] += [size] * int(size >= _FEWEST_TO_JUDGE)
    usual = np.array([median_low(own or [0]) for own in sizes])
    return np.asarray(np.clip(usual / 2, _FEWEST_TO_JUDGE, _ENOUGH_TO_JUDGE))


def _smaller_sides(batch: Batch) -> Array:
    return np.asarray(batch.grouping.compared_sums(batch.grouping.totals[:, None]).min(axis=0))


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
        if (factor.codes < 0).all():
            raise InputError(f"No sample has a batch: all values of {factor.what!r} are missing.")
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
            raise self._confounded(target)
        if classes > _MOST_CLASSES:
            raise InputError(
                f"A joint test within batches takes up to {_MOST_CLASSES} classes, and "
                f"{target.name} has {classes:,}. Use markers to compare each with the rest."
            )
        alone = used & ~np.isin(self.codes, mixed)
        self._warn_of_most(int(alone.sum()), int(used.sum()))
        return target.without(alone, ALONE)

    def check(self, classes: MarkerGroups, dataset: Dataset) -> list[str]:
        """For markers: warn of what cannot be compared, and give the notes."""
        fewest = _FEWEST_TO_JUDGE if self.conserved else 1
        grouping, compared = classes.grouping(dataset, classes.chosen), set[int]()
        codes = dataset.spread_codes(self.codes)
        if not (batches := split(grouping, codes)):
            raise self._confounded(classes.target)
        for batch in batches:
            compared.update(batch.comparisons[_smaller_sides(batch) >= fewest].tolist())
        if missing := np.count_nonzero((self.codes < 0) & (classes.target.codes >= 0)):
            warn(f"Left out {counted(int(missing), 'sample')} with no batch.")
        if alone := [
            classes.labels[c] for at, c in enumerate(classes.chosen) if at not in compared
        ]:
            warn(
                f"No scores for {listing(alone)}: no batch of {self.name!r} has "
                f"{counted(fewest, 'sample')} of the class and of {str(classes.reference)!r}."
            )
        used = np.count_nonzero((codes >= 0) & (grouping.codes >= 0))
        idle = int(used - sum(len(batch.rows) for batch in batches))
        self._warn_of_most(idle, int(used))
        note = f"Left out {counted(idle, 'sample')} in batches with nothing to compare."
        return [note] * bool(idle) + self.describe()

    def _warn_of_most(self, idle: int, samples: int) -> None:
        if 2 * idle > samples:
            warn(
                f"Only {samples - idle:,} of {samples:,} samples have another class to be compared "
                f"with in their level of {self.name}. If that is a measurement, cut it into bins."
            )

    def _confounded(self, target: Target) -> InputError:
        return InputError(
            f"No batch of {self.name!r} has both sides of a comparison in {target.name}, so "
            "nothing can be compared within batches. If the batches are donors with one condition "
            "each, give them as replicate (--replicate) to differential_expression or rank. If "
            "they are a measurement, such as depth, cut it into bins."
        )

    def describe(self) -> list[str]:
        pooled = f"Samples are compared only within a level of {self.name}, and the levels pooled."
        worst = (
            "Tests are those of the worst level that has enough samples of each group. The column "
            "batches counts those. Where they disagree on the direction, there is no effect."
        )
        return [pooled, *[worst] * self.conserved]

    @property
    def options(self) -> dict[str, object]:
        return {"batch": self.name} | ({"conserved": True} if self.conserved else {})
