"""A dataset narrowed to the samples that have a label, together with those labels."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Covariates, Label, PerSample
from fastfs.data.categories import Categories, as_numbers
from fastfs.data.dataset import Dataset
from fastfs.data.per_sample import per_sample
from fastfs.design.arguments import DesignArguments
from fastfs.design.covariates import read_covariates
from fastfs.design.survival import is_survival_record, survival_record, survival_target
from fastfs.design.target import resolve_target
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, warn
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.result import Ranking
from fastfs.ranking.score_selection import ScoreSelection
from fastfs.scores.statistic import Settings

_PER_SAMPLE = ("y", "groups", "weights", "events", "covariates")


@dataclass(frozen=True)
class TrainingSet:
    dataset: Dataset
    #: Codes into `classes`, the values of a continuous target, or survival times.
    y: Array
    #: Empty for a continuous target.
    classes: list[Label]
    #: Which samples of the dataset as given are here.
    kept: Array
    groups: Array | None = None
    #: All above zero.
    weights: Array | None = None
    #: For a survival target, where the event was seen.
    events: Array | None = None
    #: Samples × terms: numbers as they are, and an indicator for each level but the first.
    covariates: Array | None = None

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        y: "PerSample | None",
        *,
        groups: "PerSample | None" = None,
        sample_weight: "PerSample | None" = None,
        covariates: "Covariates | None" = None,
        event: "PerSample | None" = None,
        target: str = "auto",
        survival: bool = False,
        **options: Any,
    ) -> Self:
        """Read the labels as `rank` does. `options` are those of `resolve_target`.

        `survival` says that the caller can use censored times.
        """
        if dataset.shape[0] < 2:
            raise InputError("Features cannot be selected from 1 sample.")
        if event is None and not is_survival_record(y):
            found = resolve_target(dataset, y, kind=target, signed=False, **options)
        elif survival:
            # Built only for its check: positive and reference do not go with survival.
            DesignArguments(y, options.get("positive"), options.get("reference"), event=True)
            found = survival_target(dataset, y, event)
        else:
            raise InputError(
                "This method does not support survival, since it would take censored times for "
                'events. Use Filter("cox"), alone or inside Stable.'
            )
        if groups is not None:
            groups = Categories.of(per_sample(groups, dataset, "groups"), "groups").codes
            found = found.without(groups < 0, "with no group")
        terms = _covariate_matrix(covariates, dataset)
        if terms is not None:
            found = found.without(np.isnan(terms.sum(axis=1)), "without a covariate")
        for reason, count in found.omissions.items():
            warn(f"Left out {counted(count, 'sample')} {reason}.")
        weights = None if sample_weight is None else _weights(sample_weight, dataset)
        if weights is not None:
            if len(np.unique(found.codes[(weights > 0) & (found.codes >= 0)])) < 2:
                raise InputError("sample_weight leaves only one class or value of y.")
            found = found.without(weights == 0, "of weight zero")
        kept = found.codes >= 0
        values = np.asarray(found.codes if found.levels is None else found.values)
        whole = cls(dataset, values, found.groups, kept, groups, weights, found.events, terms)
        return whole if kept.all() else replace(whole.take(np.flatnonzero(kept)), kept=kept)

    @property
    def continuous(self) -> bool:
        return not self.classes

    @property
    def kind(self) -> Literal["classes", "continuous"]:
        return "continuous" if self.continuous else "classes"

    @cached_property
    def labels(self) -> Array:
        """The target for other estimators: the classes as written if they can take them."""
        if self.events is not None:
            return survival_record(self.events, self.y)
        plain = {type(name) for name in self.classes} in ({int}, {str}, {bool})
        distinct = len(set(self.classes)) == len(self.classes)  # A class may be called "rest".
        return np.array(self.classes)[self.y] if plain and distinct else self.y

    def take(self, rows: Array) -> Self:
        """Some of the samples, given as ascending positions."""
        parts = {name: getattr(self, name) for name in _PER_SAMPLE}
        taken = {name: part[rows] for name, part in parts.items() if part is not None}
        dataset = self.dataset.take_samples(rows)
        return replace(self, dataset=dataset, kept=np.ones(len(rows), bool), **taken)

    def rank(self, choice: ScoreSelection, settings: Settings, resources: Resources) -> Ranking:
        y = self.labels if len(self.classes) > 2 else self.y  # Of two, the second is positive.
        terms = () if self.covariates is None else self.covariates.T
        arguments = DesignArguments(
            y if choice.needs_label else None,
            target=self.kind,
            covariates={f"I(covariate {n})": term for n, term in enumerate(terms, 1)},
            weights=self.weights,
            event=self.events if choice.needs_label else None,
        )
        return Analysis.of(self.dataset, arguments, choice, settings, resources).run()


def _weights(sample_weight: PerSample, dataset: Dataset) -> Array:
    weights = as_numbers(per_sample(sample_weight, dataset, "sample_weight"))
    if weights is None or not np.isfinite(weights).all() or (weights < 0).any():
        raise InputError("sample_weight must be finite numbers, none of them negative.")
    if not weights.any():
        raise InputError("sample_weight is zero for all samples. At least some must count.")
    return weights


def _covariate_matrix(covariates: "Covariates | None", dataset: Dataset) -> Array | None:
    """With NaN where a sample lacks a covariate."""
    terms = []
    for column in (each.values for each in read_covariates(covariates, dataset)):
        if isinstance(column, Categories):
            codes, count = column.codes[:, None], max(len(column.levels), 2)
            terms.append(np.where(codes < 0, np.nan, codes == np.arange(1, count)))
        else:
            terms.append(column.T)
    return np.hstack(terms) if terms else None
