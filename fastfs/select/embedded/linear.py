"""What the selectors that fit a linear or logistic model have in common."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Columns, Covariates, Data, PerSample
from fastfs.engine.resources import Resources
from fastfs.learners.encoding import MISSING, NUMBER, Encoding
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Comparing, refuse_infinite
from fastfs.select.embedded.lasso.groups import Groups
from fastfs.select.embedded.loss import Loss
from fastfs.select.embedded.standardised import Standardised
from fastfs.summaries.feature_moments import feature_moments


@dataclass(frozen=True)
class LinearProblem:
    loss: Loss
    #: The columns that every model has: the intercept, and the covariates that vary, standardised.
    terms: Array
    encoding: Encoding
    columns: Standardised
    #: Of each feature as given, with a category as its codes.
    means: Array
    #: Whole weights count as repeated samples.
    samples: float

    @classmethod
    def of(cls, data: TrainingSet, resources: Resources, *, every_level: bool = False) -> Self:
        """With `every_level`, a category's columns are those that a group penalty needs."""
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        loss = Loss.of(data.y, len(data.classes), weights)
        moments = feature_moments(data.dataset, resources)
        refuse_infinite(data.dataset, moments.squares[0])
        encoding = Encoding.of(
            data.dataset, resources, data.weights, moments=moments, every_level=every_level
        )
        widths = Groups.of(encoding).widths
        encoded = replace(data, dataset=encoding.applied(data.dataset, resources))
        of_columns = moments if encoding.plain else feature_moments(encoded.dataset, resources)
        levels = (widths > 1).repeat(widths) & every_level
        columns = Standardised(encoded, of_columns, levels, resources)
        terms = np.ones_like(loss.weights)
        if data.covariates is not None:
            varying = data.covariates[:, np.ptp(data.covariates, axis=0) > 0]
            centred = varying - loss.weights.T @ varying
            terms = np.hstack([terms, centred / np.sqrt(loss.weights.T @ np.square(centred))])
        samples = max(weights.sum(), len(weights))
        return cls(loss, terms, encoding, columns, moments.mean[0], samples)


class LinearSelector(Comparing):
    _takes_categories = True

    def fit(
        self,
        X: Data,
        y: "PerSample | None" = None,
        sample_weight: "PerSample | None" = None,
        covariates: "Covariates | None" = None,
        groups: "PerSample | None" = None,
    ) -> Self:
        """Choose the features.

        Parameters
        ----------
        X, y
            As `data` and `y` in `fastfs.rank`, but `y` is paired with a DataFrame by position.
        sample_weight : array or str, optional
            A weight for each sample. Whole weights equal repeated samples.
        covariates : array, DataFrame, str or list of str, optional
            Kept in the model with no penalty, such as age or batch. The features chosen are then
            those that add to them.
        groups : array or str, optional
            Samples that share a group, such as a patient, share their fold under ``k="auto"``.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight=sample_weight, covariates=covariates, groups=groups)

    def details(self) -> Columns:
        return self._by_class("coef", self.coef_[..., self.order_])

    def _by_class(self, title: str, values: Array) -> Columns:
        if values.ndim == 1:
            return {title: values}
        return {f"{title}_{name}": row for name, row in zip(self._classes, values, strict=True)}

    def _keep_model(
        self, data: TrainingSet, problem: LinearProblem, intercept: Array, coef: Array
    ) -> None:
        """Set the attributes, from `coef[column, output]` for a target in standard units."""
        loss, encoding, columns = problem.loss, problem.encoding, problem.columns
        coef, many, firsts = coef * loss.unit, len(data.classes) > 2, encoding.starts[:-1]
        intercept = intercept * loss.unit + columns.offsets @ coef + loss.centre
        numbers, effects = encoding.kinds == NUMBER, coef * columns.scale[:, None]
        shares = np.where(numbers, 0, columns.mean)[:, None]
        mean, square = (np.add.reduceat(shares * effects**n, firsts) for n in (1, 2))
        spreads = np.sqrt(np.maximum(square - mean**2, 0))
        # Of two levels only one has a column. It is the first if its code is not above the mean.
        signs = np.where(numbers[firsts] | (encoding.kinds[firsts] > problem.means), 1, -1)
        alone = numbers[firsts] | (np.diff(encoding.starts) == 1)
        by_feature = np.where(alone[:, None], signs[:, None] * coef[firsts], spreads) + 0.0
        self.coef_ = by_feature.T.copy() if many else by_feature[:, 0]
        self.intercept_ = intercept - intercept.mean() if many else float(intercept[0])
        marks = np.flatnonzero(~numbers & coef.any(1))
        names = encoding.names(data.dataset) if len(marks) else []
        effects = effects if many else effects[:, 0]
        self.effects_ = {names[mark]: effects[mark].tolist() for mark in marks}
        gaps = marks[encoding.kinds[marks] == MISSING]
        self._gap_effects = dict(zip(encoding.features[gaps], effects[gaps], strict=True))
        self._classes = data.classes
        self.positive_ = data.classes[1] if len(data.classes) == 2 else None
