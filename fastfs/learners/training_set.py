"""A dataset narrowed to the samples that have a label, together with those labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

import fastfs
from fastfs.data.dataset import Dataset
from fastfs.data.labels import Categories, per_sample
from fastfs.design.target import resolve_target
from fastfs.errors import InputError, counted, warn
from fastfs.ranking.choice import split_column
from fastfs.types import Array


@dataclass(frozen=True)
class TrainingSet:
    dataset: Dataset
    #: Codes into `classes`, or the values of a continuous target.
    y: Array
    #: Empty for a continuous target.
    classes: list[Any]
    #: Which samples of the dataset as given are here.
    kept: Array
    groups: Array | None

    @classmethod
    def of(
        cls, dataset: Dataset, y: Any, *, groups: Any = None, target: str = "auto", **options: Any
    ) -> Self:
        """Read the labels as `rank` does. `options` are those of `resolve_target`."""
        if dataset.shape[0] < 2:
            raise InputError("Features cannot be selected from 1 sample.")
        found = resolve_target(dataset, y, kind=target, signed=False, **options)
        if groups is not None:
            groups = Categories.of(per_sample(groups, dataset, "groups"), "groups").codes
            found = found.without(groups < 0, "with no group")
        for reason, count in found.omissions.items():
            warn(f"Left out {counted(count, 'sample')} {reason}.")
        kept = found.codes >= 0
        values = found.codes if found.levels is None else found.values
        dataset = dataset if kept.all() else dataset.take_samples(kept)
        groups = None if groups is None else groups[kept]
        return cls(dataset, np.asarray(values)[kept], found.groups, kept, groups)

    @property
    def continuous(self) -> bool:
        return not self.classes

    @property
    def kind(self) -> str:
        return "continuous" if self.continuous else "classes"

    @cached_property
    def labels(self) -> Array:
        """The target for other estimators: the classes as written if they can take them."""
        plain = {type(name) for name in self.classes} in ({int}, {str}, {bool})
        distinct = len(set(self.classes)) == len(self.classes)  # A class may be called "rest".
        return np.array(self.classes)[self.y] if plain and distinct else self.y

    def take(self, rows: Array) -> Self:
        """Some of the samples, given as ascending positions."""
        keep = np.isin(np.arange(len(self.y)), rows)
        groups = None if self.groups is None else self.groups[keep]
        dataset = self.dataset.take_samples(keep)
        return replace(self, dataset=dataset, y=self.y[keep], kept=keep[keep], groups=groups)

    def rank(self, score: str, **options: Any) -> Any:
        """The ranking by one score, or by its p-value."""
        y = self.labels if len(self.classes) > 2 else self.y  # Of two, the second is positive.
        scores = [split_column(score)[0]]
        return fastfs.rank(self.dataset, y, scores=scores, by=score, target=self.kind, **options)
