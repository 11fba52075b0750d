"""Selecting and fitting on some samples, and measuring the error on others."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier, DummyRegressor

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse, stack
from fastfs.data.categorical_features import categorical_mask, decoded, with_coded_categories
from fastfs.data.dataset import Dataset
from fastfs.engine.loading import load_values, loaded_bytes
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, muted
from fastfs.evaluation.pipeline import FoldData, SelectionPipeline
from fastfs.evaluation.result import lowest
from fastfs.io.inputs import as_dataset
from fastfs.learners.classifiers import DistanceClassifier
from fastfs.learners.folds import Fold, Scoring, make_folds, most_folds, pooled_folds
from fastfs.learners.model_input import (
    ModelColumns,
    Values,
    append_covariates,
    encodes_categories,
    standardised,
    takes_gaps,
)
from fastfs.learners.scoring import HeldOut, Metric
from fastfs.learners.training_set import TrainingSet

_INNER_FOLDS = 5
#: Copies of the data held at once: the fold, its inner fold, and a step's temporaries.
_COPIES = 4


class CrossValidation:
    """One pipeline and model on one dataset, for each of `ks`.

    Errors have a row for each fold. Folds that lack a class or an event are pooled into one row.
    """

    def __init__(
        self,
        data: TrainingSet,
        table: pd.DataFrame | None,
        pipeline: SelectionPipeline,
        model: BaseEstimator,
        scoring: Scoring,
        ks: list[int] | None,
        resources: Resources,
    ) -> None:
        """`table` is the DataFrame that the data was made from, if it was.

        With None for `ks`, the selector chooses its own k.
        """
        self.data, self.pipeline, self.model, self.ks = data, pipeline, model, ks
        self.resources, self.metric = resources, Metric(data, model, scoring)
        self._scoring, self._mixed = scoring, categorical_mask(data.dataset) is not None
        self.values = self._values(table)

    def pools(self, folds: list[Fold]) -> list[list[Fold]]:
        return pooled_folds(self.data, folds, self._scoring)

    def baseline(self, pools: list[list[Fold]]) -> tuple[str, Array]:
        """The best that can be done without features, in words, and its errors."""
        nothing = np.empty((len(self.data.y), 0))

        def errors(guess: BaseEstimator | None) -> Array:
            """With None for a guess, those of the model itself."""

            def held_out(train: Array, test: Array) -> HeldOut:
                if guess is None:
                    return self._fit_and_hold_out(nothing[train], nothing[test], train, test)
                return HeldOut(guess, nothing[test], test)

            return np.array([self.metric.error([held_out(*fold) for fold in p]) for p in pools])

        found = {name: errors(guess) for name, guess in self._guesses().items()}
        if self.data.covariates is not None:
            found["the covariates alone"] = errors(None)
        return min(found.items(), key=lambda item: np.nan_to_num(item[1].mean(), nan=np.inf))

    def biased_errors(self, pools: list[list[Fold]]) -> tuple[Array, list[int]]:
        """The mean error for each k, when selection has seen the test samples; and each k."""
        whole, errors = FoldData(self.values, None, np.arange(self.values.shape[1])), []
        for chosen in self.pipeline.selections(whole, self.data, self.ks):
            values = chosen.train
            fits = (
                [self._fit_and_hold_out(_rows(values, a), _rows(values, b), a, b) for a, b in p]
                for p in pools
            )
            errors.append(np.mean(list(map(self.metric.error, fits))))
        if np.isnan(errors).any():
            raise InputError(
                f"The error, {self.metric.name}, is undefined on some fold, which may hold one "
                "class or one sample. Use fewer folds, or another scoring."
            )
        return np.array(errors), self.ks or [values.shape[1]]

    def nested_cv_errors(
        self, pools: list[list[Fold]], seed: int | None
    ) -> tuple[Array, Array, list[list[Any]]]:
        """The errors by k, those of a k tuned with `seed`, and each fold's features by k."""
        errors, tuned, features = [], [], list[list[Any]]()
        for pool in tracked(pools, len(pools), "Cross-validating", self.resources.progress):
            fits, chosen = zip(*(zip(*self._fold(*f), strict=True) for f in pool), strict=True)
            errors.append(list(map(self.metric.error, zip(*fits, strict=True))))
            features += map(list, chosen)
            if seed is None:
                tuned.append(np.nan)
                continue
            places = (self._inner_choice(train, seed) for train, _ in pool)
            tuned.append(self.metric.error([f[at] for f, at in zip(fits, places, strict=True)]))
        return np.array(errors), np.array(tuned), features

    def _fold(self, train: Array, test: Array) -> Iterator[tuple[HeldOut, Array | None]]:
        """One fold's model and features for each k."""
        parts = _rows(self.values, train), _rows(self.values, test)
        whole = FoldData(*parts, np.arange(self.values.shape[1]))
        for chosen in self.pipeline.selections(whole, self.data.take(train), self.ks):
            yield self._fit_and_hold_out(chosen.train, chosen.test, train, test), chosen.features

    def _inner_choice(self, train: Array, seed: int) -> int:
        """The place of the k that cross-validation within the training samples prefers."""
        if self.ks is None or len(self.ks) == 1:
            return 0
        inside = self.data.take(train)
        most, reason = most_folds(inside)
        if most < 2:
            raise InputError(
                f"Too few samples to choose k inside a training set: {reason}. Set tune=False."
            )
        cv = self.pipeline.time_order or min(most, _INNER_FOLDS)
        folds = [(train[a], train[b]) for a, b in make_folds(inside, cv, seed)]
        errors = []
        for pool in self.pools(folds):
            fits = ([fit for fit, _ in self._fold(*fold)] for fold in pool)
            errors.append(list(map(self.metric.error, zip(*fits, strict=True))))
        return lowest(np.nansum(errors, axis=0), self.ks)  # A fold without a score has no say.

    def _fit_and_hold_out(
        self, X_train: Values, X_test: Values, train: Array, test: Array
    ) -> HeldOut:
        model = clone(self.model)
        if X_train.shape[1] and self._needs_encoding(X_train, X_test):
            columns = self._columns(X_train, X_test, train)
            X_train, X_test = columns.values[: len(train)], columns.values[len(train) :]
            model = columns.fresh(model)
        if (covariates := self.data.covariates) is not None:
            terms = standardised(covariates[train], covariates[test])
            X_train, X_test = map(append_covariates, (X_train, X_test), terms)
        n_features = X_train.shape[1]
        if not n_features:  # A strict rule kept nothing, so all that is left is to guess.
            return HeldOut(next(iter(self._guesses().values())), X_test, test)
        if isinstance(model, DistanceClassifier):
            cells = (3 * len(train) + 2 * n_features * (model.kind == "lda")) * n_features
            self.resources.require(8 * cells, f"fit {model.kind!r} to {n_features:,} features")
        return HeldOut(model.fit(X_train, self.data.labels[train]), X_test, test)

    def _needs_encoding(self, *parts: Block) -> bool:
        if self._mixed and isinstance(parts[0], pd.DataFrame):
            return not encodes_categories(self.model)
        stored = (part.data if sparse.issparse(part) else np.asarray(part) for part in parts)
        return any(pd.isna(values).any() for values in stored) and not takes_gaps(self.model)

    def _columns(self, X_train: Values, X_test: Values, train: Array) -> ModelColumns:
        """Both parts, one below the other, so that their levels have the same codes."""
        if isinstance(X_train, pd.DataFrame):
            with muted():
                both = with_coded_categories(pd.concat([X_train, X_test], ignore_index=True))
        else:
            both = stack([X_train, X_test], axis=0)
        dataset = as_dataset(both)
        training = replace(self.data.take(train), dataset=dataset.take_samples(slice(len(train))))
        return ModelColumns.of(dataset, training, self.resources, standardise=self._mixed)

    def _guesses(self) -> dict[str, BaseEstimator]:
        """Constant predictions, by name.

        They are fitted to all samples. A fold's own majority is often the minority of its test
        samples, which would be a baseline worse than chance.
        """
        labels = self.data.labels
        if self.data.events is not None:
            return {"guessing": DummyRegressor().fit(self.data.y, self.data.y)}
        if self.data.continuous:
            guesses = {
                f"guessing the {how}": DummyRegressor(strategy=how) for how in ("mean", "median")
            }
        else:
            guesses = {"guessing the majority": DummyClassifier()}
            if len(self.data.classes) == 2:  # Recall or F1 may be best served by the other class.
                rarer = labels[[(self.data.y != np.bincount(self.data.y).argmax()).argmax()]]
                guesses["guessing the minority"] = DummyClassifier(
                    strategy="constant", constant=rarer
                )
        return {name: guess.fit(labels, labels) for name, guess in guesses.items()}

    def _values(self, table: pd.DataFrame | None) -> Values:
        """What the folds are cut from. A `Dataset` is cut into views, which copy nothing."""
        dataset, pipeline = self.data.dataset, self.pipeline
        if self._mixed:
            if table is None:
                return decoded(dataset)
            return table.loc[self.data.kept, table.columns.isin(dataset.given_feature_names)]
        matrix = dataset.matrix
        is_small = matrix.resident and _COPIES * loaded_bytes(matrix) < self.resources.memory
        # A lazy step before the selector is worked out anew at each reading, so loading is faster.
        # But loaded values have no annotations.
        if pipeline.streams and (pipeline.annotations or not (pipeline.before and is_small)):
            return dataset
        values = load_values(dataset, self.resources, "load the data for this selector")
        if is_sparse(values):
            return values.tocsr()
        by_name = any(isinstance(step, ColumnTransformer) for step in pipeline.before)
        named = by_name and dataset.given_feature_names is not None
        return pd.DataFrame(values, columns=dataset.feature_names) if named else values


def _rows(values: Values, rows: Array) -> Values:
    if isinstance(values, Dataset):
        return values.take_samples(rows)
    return values.iloc[rows] if hasattr(values, "iloc") else values[rows]
