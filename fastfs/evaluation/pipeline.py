"""Fitting any selector or pipeline for several sizes of subset, as few times as possible."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.pipeline import Pipeline

from fastfs._utils.types import Array
from fastfs.data.categorical_features import categorical_mask
from fastfs.data.dataset import Dataset
from fastfs.design.covariates import column_names
from fastfs.errors import InputError, unknown
from fastfs.learners.estimators import Estimator
from fastfs.learners.folds import InTimeOrder
from fastfs.learners.model_input import Values
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Selector
from fastfs.select.filters.filter import Filter
from fastfs.select.foreign import traced
from fastfs.select.wrappers.base import Wrapper

#: What scikit-learn's selectors call k.
_USUAL_NAMES = ("k", "n_features_to_select", "max_features")
#: Parameters that cannot exceed the number of features. Others, such as a percentile, can.
_COUNTS = (*_USUAL_NAMES, "n_components")
_UNSET = {"threads": None, "memory": "1GB"}


@dataclass(frozen=True)
class FoldData:
    """Training and test data after selection, with the original features that are left."""

    train: Values
    test: Values | None
    #: None once a step, such as PCA, has mixed the features.
    features: Array | None

    def through(self, step: BaseEstimator, training: TrainingSet) -> "FoldData":
        """The result of fitting a step to the training data, and applying it to both."""
        if not self.train.shape[1]:  # An earlier step kept nothing.
            return self
        train = step.fit_transform(self.train, training.labels, **_fit_options(step, training))
        test = None if self.test is None else step.transform(self.test)
        features = None if self.features is None else traced(step, self.features, train.shape[1])
        return FoldData(train, test, features)

    def narrowed(self, columns: Array) -> "FoldData":
        train, test = (_take(values, columns) for values in (self.train, self.test))
        return FoldData(train, test, None if self.features is None else self.features[columns])

    def loaded(self) -> "FoldData":
        train, test = (v.read() if isinstance(v, Dataset) else v for v in (self.train, self.test))
        return FoldData(train, test, self.features)


def _fit_options(step: BaseEstimator, training: TrainingSet) -> dict[str, Array]:
    """The groups and covariates, for a selector of ours that takes them."""
    if not isinstance(step, Selector):
        return {}
    offered = {"groups": training.groups, "covariates": training.covariates}
    if isinstance(step, Wrapper) and not step._chooses_k:
        del offered["groups"]  # Its own cv decides its folds, and may not keep groups whole.
    filters = isinstance(getattr(step, "selector", step), Filter)
    if filters and categorical_mask(training.dataset) is not None:
        del offered["covariates"]  # Its test of categories cannot adjust for them.
    return {n: values for n, values in offered.items() if values is not None and step._takes(n)}


def _take(values: Values | None, columns: Array) -> Values | None:
    if values is None:
        return None
    if isinstance(values, Dataset):
        return values.read(columns)
    if hasattr(values, "iloc"):
        return values.iloc[:, columns]
    return (values.tocsr() if hasattr(values, "tocsr") else values)[:, columns]


class SelectionPipeline:
    """A selector or pipeline, cut into the step that has k and the steps before and after it.

    `has_model` says that a model is given apart from it. `run_options` holds `threads` and `memory`
    for those of our own steps that set none.
    """

    #: The folds that choose k, if the outer ones run forward. Others would suit k to the past.
    time_order: InTimeOrder | None = None

    def __init__(
        self, selector: BaseEstimator, k_param: str, has_model: bool, run_options: dict[str, object]
    ) -> None:
        usable = isinstance(selector, Pipeline) or hasattr(selector, "transform")
        if not usable or isinstance(selector, type):
            raise InputError(
                f"selector must be a selector or pipeline, such as fastfs.select.Filter(), not "
                f"{selector!r}."
            )
        steps, self.run_options = dict(_steps(selector)), run_options
        #: The model at the end of the pipeline, if it has one.
        self.model = None if hasattr(selector, "transform") else steps.popitem()[1]
        params = {
            f"{path}{name}": (place, name)
            for place, (path, step) in enumerate(steps.items())
            for name in step.get_params()
        }
        place, self.k_name = params[_resolved(k_param, params)]
        self.counts_features = self.k_name.rpartition("__")[2] in _COUNTS
        chain = list(steps.values())
        # Some models, such as LDA, can transform as well. A pipeline would predict with them.
        predicts = isinstance(chain[-1], ClassifierMixin | RegressorMixin)
        if predicts and place < len(chain) - 1 and self.model is None and not has_model:
            self.model = chain.pop()
        self.before, self.core, self.after = chain[:place], chain[place], chain[place + 1 :]

    @property
    def annotations(self) -> list[str]:
        """The columns that steps name in their parameters, such as a batch. None is a feature."""
        ours = (step for step in (*self.before, self.core) if isinstance(step, Estimator))
        return [name for step in ours for name in column_names(None, **step._per_sample_params())]

    @property
    def streams(self) -> bool:
        """Whether it can select from a `Dataset` without loading it."""
        return isinstance(self.core, Selector) and all(
            isinstance(s, Estimator) for s in self.before
        )

    def selections(
        self, data: FoldData, training: TrainingSet, ks: list[int] | None
    ) -> Iterator[FoldData]:
        """What is left of the data for each k; with None, for the one that the selector chooses."""
        for step in self.before:
            data = data.through(self._fresh(step, training), training)
        selections: Iterable[FoldData]
        if ks is None:
            fitted = self._fitted(data, training, "auto")
            selections = [data.narrowed(np.sort(fitted.order_))]
        elif data.train.shape[1]:
            ks = [min(k, data.train.shape[1]) for k in ks] if self.counts_features else ks
            selections = self._selections_by_k(data, training, ks)
        else:
            selections = [data] * len(ks)
        for chosen in selections:
            for step in self.after:
                chosen = chosen.through(self._fresh(step, training), training)
            yield chosen

    def _selections_by_k(
        self, data: FoldData, training: TrainingSet, ks: list[int]
    ) -> Iterator[FoldData]:
        core = self.core
        picks: list[Array | None] = [None] * len(ks)
        if isinstance(core, Selector | SelectKBest) and self.k_name == "k":
            fitted = self._fitted(data, training, max(ks))
            picks = [_first_picks(fitted, k) for k in ks]
        elif type(core) is RFE and core.step == 1 and self.k_name == "n_features_to_select":
            fitted = self._fresh(core, training, n_features_to_select=min(ks))
            places = fitted.fit(data.train, training.labels).ranking_
            picks = [np.flatnonzero(places <= k - min(ks) + 1) for k in ks]
        listed = [columns for columns in picks if columns is not None]
        union = np.unique(np.concatenate(listed)) if listed else None
        shared = data if union is None else data.narrowed(union)  # One read serves every k.
        for k, columns in zip(ks, picks, strict=True):
            if union is None or columns is None:
                refit = self._fresh(core, training, **{self.k_name: k})
                yield data.through(refit, training).loaded()
            else:
                yield shared.narrowed(np.searchsorted(union, np.sort(columns)))

    def _fitted(self, data: FoldData, training: TrainingSet, k: int | str) -> BaseEstimator:
        core = self._fresh(self.core, training, k=k)
        return core.fit(data.train, training.labels, **_fit_options(core, training))

    def _fresh(self, step: BaseEstimator, training: TrainingSet, **params: object) -> BaseEstimator:
        if isinstance(step, Estimator):
            unset = (name for name, usual in _UNSET.items() if getattr(step, name, ...) == usual)
            params |= {name: self.run_options[name] for name in unset}
        if getattr(step, "target", None) == "auto" and isinstance(step, Selector):
            params["target"] = training.kind
        step = clone(step).set_params(**params)
        for each in [step, *step.get_params().values()] if self.time_order else []:
            if isinstance(each, Selector) and each._chooses_k and isinstance(each.cv, Real | None):
                each.cv = self.time_order
        return step


def _first_picks(fitted: Selector | SelectKBest, k: int) -> Array | None:
    if isinstance(fitted, Selector):
        return fitted.order_ if k == fitted.k else fitted.first_picks(k)
    return np.flatnonzero(fitted.set_params(k=k).get_support())


def _steps(estimator: BaseEstimator, path: str = "") -> Iterator[tuple[str, BaseEstimator]]:
    """The steps of nested pipelines, each with the prefix of its parameters."""
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps:
            yield from _steps(step, f"{path}{name}__")
    elif estimator is not None and not isinstance(estimator, str):
        yield path, estimator


def _resolved(k_param: str, params: dict[str, tuple[int, str]]) -> str:
    """The full name of the parameter. A short one will do if only one step has it."""
    if k_param in params:
        return k_param
    for short in _USUAL_NAMES if k_param == "k" else (k_param,):
        found = [full for full, (_, name) in params.items() if name == short]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f"Several steps have {short}: set k_param to {' or '.join(found)}.")
    raise unknown("k_param", k_param, params)
