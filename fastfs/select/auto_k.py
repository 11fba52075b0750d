"""`k="auto"`: the fewest features not clearly worse than the best (Breiman et al., 1984)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse, to_dense
from fastfs.data.entries import values_of
from fastfs.engine.blas import blas_threads
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted
from fastfs.learners.estimators import as_input_error
from fastfs.learners.folds import (
    Fold,
    InTimeOrder,
    Scoring,
    Splitting,
    make_folds,
    most_folds,
    pooled_folds,
)
from fastfs.learners.model_input import ModelColumns, append_covariates, standardised
from fastfs.learners.neighbours import Neighbours
from fastfs.learners.scoring import HeldOut, Metric
from fastfs.learners.survival import RidgeCox, held_out_loss
from fastfs.learners.training_set import TrainingSet

#: What a selector keeps of some samples for each of some sizes, and the folds for a search in them.
Subsets = Callable[[TrainingSet, list[int], InTimeOrder | None], list[Array]]

_FOLDS = 5
#: With fewer samples than this, the luck of the folds matters, so they are drawn several times.
_FEW, _DRAWS = 100, 3
#: Sparse columns of up to so many cells are made dense, on which the models are faster.
_SMALL = 1 << 20
#: Every size up to this one is tried, and from there each is larger by a factor.
_EVERY, _FACTOR = 30, 1.15
#: Larger sizes are tried while the best is over this share of the largest so far.
_NEAR_THE_END = 0.75
#: The share of each prediction that is spread over all classes, so that no one sample decides.
_DOUBT = 0.02
#: Hard folds inflate every size's standard error, but not that of a difference between sizes.
#: So the tolerance is at most this many of those. With one, noise keeps a feature twice as often.
_PAIRED = 1.5


@dataclass(frozen=True)
class AutoK:
    """The cross-validation of a selector's sizes.

    Counting mistakes is too coarse to tell a few noisy features from none, so the error is a
    smooth loss: of a linear model, or with `nonlinear` of nearest neighbours if they do better.
    If that finds any feature worth keeping, a wrapper's `own` model and scoring say how many.
    """

    data: TrainingSet
    subsets: Subsets
    resources: Resources
    nonlinear: bool
    own: tuple[BaseEstimator, Scoring] | None

    def choose(self, cv: Splitting, seed: int, limits: Iterator[int]) -> tuple[int, pd.DataFrame]:
        """k, and the errors behind it. Paths end at each of `limits` in turn, while that helps."""
        pools = self._pools(cv, seed)
        weights = np.ones(len(self.data.y)) if self.data.weights is None else self.data.weights
        folds = [fold for pool in pools for fold in pool]
        samples = max(max(len(train), int(weights[train].sum())) for train, _ in folds)
        most = min(self.data.dataset.shape[1], max(samples // 2, 1))
        tested, order = np.concatenate([test for _, test in folds]), InTimeOrder.like(folds)
        count = len(pools) * len(np.unique(tested)) / len(tested)  # Testing again adds no samples.
        sizes, parts = list[int](), []
        for limit in limits:
            more = _sizes(sizes[-1] + 1 if sizes else 0, min(limit, most))
            rounds = tracked(pools, len(pools), "Choosing k", self.resources.progress)
            with as_input_error(), blas_threads(1):
                errors = {at: self._errors(pool, more, order) for at, pool in enumerate(rounds)}
            parts.append(pd.concat(errors, names=["pool"]))
            sizes += more
            k, curve = self._one_standard_error(pd.concat(parts), count)
            if limit >= most or curve["error"].idxmin() <= _NEAR_THE_END * limit:
                break
        curve.attrs["folds"] = len(folds)
        return k, curve

    def _pools(self, cv: Splitting, seed: int) -> list[list[Fold]]:
        data = self.data
        if cv is not None:
            folds = make_folds(data, cv, seed)
        else:  # A class of one sample cannot be both learnt and tested.
            rows = np.arange(len(data.y))
            rows = rows if data.continuous else rows[np.bincount(data.y)[data.y] > 1]
            part = data.take(rows) if 0 < len(rows) < len(data.y) else data
            most, reason = most_folds(part)
            if most < 2:
                raise InputError(f'Too few samples for k="auto": {reason}. Give k as a number.')
            seeds = range(seed, seed + (_DRAWS if len(rows) < _FEW else 1))
            drawn = (make_folds(part, min(most, _FOLDS), each) for each in seeds)
            folds = [(rows[train], rows[test]) for each in drawn for train, test in each]
        if len(folds) == 1:  # The parts of one validation set give it a standard error.
            train, test = folds[0]
            test = test[np.argsort(data.y[test], kind="stable")] if data.classes else test
            folds = [(train, np.sort(test[at::_FOLDS])) for at in range(min(len(test), _FOLDS))]
        return pooled_folds(data, folds, self.own[1] if self.own else None)

    def _errors(
        self, pool: list[Fold], sizes: list[int], order: InTimeOrder | None
    ) -> pd.DataFrame:
        """A row for each size, and a column for each model."""
        errors, rows = {"own": self._own_error}, []
        for fits in zip(*(self._fits(*fold, sizes, order) for fold in pool), strict=True):
            rows.append({n: errors.get(n, self._loss)([fit[n] for fit in fits]) for n in fits[0]})
        return pd.DataFrame(rows, pd.Index(sizes, name="k"))

    def _fits(
        self, train: Array, test: Array, sizes: list[int], order: InTimeOrder | None
    ) -> Iterator[dict[str, HeldOut]]:
        """The models of one fold, for each size."""
        data, training = self.data, self.data.take(train)
        subsets = self.subsets(training, [size for size in sizes if size], order)
        subsets = [np.zeros(0, np.intp)] * (sizes[0] == 0) + subsets
        union = np.unique(np.concatenate([*subsets, [0]]))  # Never empty.
        dataset = data.dataset.take_features(union)
        training = replace(training, dataset=dataset.take_samples(train))
        columns = ModelColumns.of(dataset, training, self.resources, purpose="choose k")
        values = columns.values.astype(np.float64)
        values = to_dense(values) if np.prod(values.shape) <= _SMALL else values
        if np.isinf(values_of(values)).any():
            raise InputError('k="auto" cannot use infinite values. Replace them by NaN.')
        scaler = StandardScaler(with_mean=not is_sparse(values))
        scaler.fit(values[train], sample_weight=training.weights)
        scaled = replace(columns, values=scaler.transform(values))
        for subset in subsets:
            places = np.searchsorted(union, subset)
            values = scaled.of_features(places).values
            X_train, X_test = values[train], values[test]
            if data.covariates is not None:
                terms = standardised(data.covariates[train], data.covariates[test])
                X_train, X_test = map(append_covariates, (X_train, X_test), terms)
            with config_context(skip_parameter_validation=True):
                models = dict(self._models(X_train, training))
            fits = {name: HeldOut(model, X_test, test) for name, model in models.items()}
            if self.own and len(subset):
                own = columns.of_features(places)
                model = own.fresh(self.own[0]).fit(own.values[train], training.labels)
                fits["own"] = HeldOut(model, own.values[test], test)
            yield fits

    def _models(self, X: Block, training: TrainingSet) -> Iterator[tuple[str, BaseEstimator]]:
        y, continuous = training.y, training.continuous
        if training.events is not None:
            yield "Cox's model", RidgeCox().fit(X, training.labels)
            return
        name, linear = "ridge regression", Ridge(tol=1e-8)
        if not continuous:
            name, linear = "logistic regression", LogisticRegression(max_iter=1000)
        if not X.shape[1]:
            linear = DummyRegressor() if continuous else DummyClassifier()
        yield name, linear.fit(X, y, sample_weight=training.weights)
        if self.nonlinear:
            model = Neighbours(len(training.classes)).fit(X, y) if X.shape[1] else linear
            yield "nearest neighbours", model

    def _loss(self, parts: Sequence[HeldOut]) -> float:
        """The mean squared error, the log loss, or Cox's."""
        data, rows = self.data, np.concatenate([part.rows for part in parts])
        if data.events is not None or data.continuous:
            predicted = np.concatenate([model.predict(values) for model, values, _ in parts])
            if data.events is not None:
                return held_out_loss(predicted, data.labels[rows])
            losses = np.square(predicted - data.y[rows])
        else:
            chances = [
                np.sum(model.predict_proba(values) * (model.classes_ == data.y[own, None]), axis=1)
                for model, values, own in parts
            ]
            doubt = _DOUBT / len(data.classes)
            losses = -np.log((1 - _DOUBT) * np.concatenate(chances) + doubt)
        return float(
            np.average(losses, weights=None if data.weights is None else data.weights[rows])
        )

    def _own_error(self, parts: Sequence[HeldOut]) -> float:
        assert self.own is not None
        return Metric(self.data, *self.own).error(parts)

    def _one_standard_error(self, errors: pd.DataFrame, folds: float) -> tuple[int, pd.DataFrame]:
        def standard_error(by_pool: pd.DataFrame) -> pd.Series:
            return by_pool.std().fillna(0) / folds**0.5

        def fewest(model: str) -> tuple[int, pd.DataFrame]:
            by_pool = errors[model].unstack("k").dropna(axis=1, how="all")
            error, se = by_pool.mean(), standard_error(by_pool)
            best = error.idxmin()
            paired = standard_error(by_pool.sub(by_pool[best], axis=0))
            tolerance = np.minimum(se[best], _PAIRED * paired)
            curve = pd.DataFrame({"error": error, "error_se": se, "tolerance": tolerance})
            curve.attrs["model"] = "the estimator" if model == "own" else model
            bar = error[best] + tolerance
            return int((error <= bar + 1e-9 * abs(bar)).idxmax()), curve

        judges = errors.drop(columns="own", errors="ignore")
        k, curve = fewest(judges.groupby("k").mean().min().idxmin())
        return fewest("own") if k and self.own else (k, curve)


def how_k_was_chosen(k: int, curve: pd.DataFrame) -> str:
    return (
        f'k="auto" chose {counted(k, "feature")}: the fewest whose error is not clearly above '
        f"the lowest, which {curve.attrs['model']} had with {curve['error'].idxmin():,}, in "
        f"{curve.attrs['folds']:,} folds. Up to {curve.index[-1]:,} were tried."
    )


def _sizes(first: int, last: int) -> list[int]:
    sizes = [first]
    while sizes[-1] < last:
        sizes.append(min(sizes[-1] + 1 if sizes[-1] < _EVERY else int(sizes[-1] * _FACTOR), last))
    return sizes
