"""What all selection methods share. It needs no scikit-learn, which takes a second to import."""

from collections.abc import Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any, Self

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.data.inputs import opened
from fastfs.design.covariates import column_names
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, recorded, warn, whole_number
from fastfs.learners.training_set import TrainingSet
from fastfs.types import Array


def resolve_k(k: Any, features: int) -> int:
    """A checked `k`, lowered to the number of features with a warning. "all" is that number."""
    if isinstance(k, str) and k == "all":
        return features
    if whole_number("k", k, 1) > features:
        warn(f"k is {k:,}, but the data has only {counted(features, 'feature')}: keeping them all.")
    return min(int(k), features)


def refuse_infinite(dataset: Dataset, squares: Array) -> None:
    """`squares` are each feature's centred squares, which an infinite value makes NaN."""
    if (infinite := np.isnan(squares)).any():
        raise InputError(
            f"There are infinite values in {counted(infinite.sum(), 'feature')}, from "
            f"{dataset.feature_names[infinite.argmax()]!r} on. Set them to NaN."
        )


class Method:
    """A way to choose features. It lists those that it keeps in `order_`."""

    k: Any
    threads: int | None
    memory: str | float
    progress: bool
    n_features_in_: int
    order_: Array
    notes_: list[str]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the features.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Samples × features, in any form that `fastfs.rank` takes.
        y : array or str, optional
            The target, or the name of its column or annotation; by default the file's own label.
            With an array or a DataFrame for `X`, it is paired by position.

        Returns
        -------
        self
            The fitted selector.
        """
        return self._fit(X, y)

    def details(self) -> dict[str, Any]:
        """List what is known about the features that were kept.

        Returns
        -------
        dict
            Columns by name, in the order of `order_`.
        """
        return {}

    def _takes(self, argument: str) -> bool:
        """Whether `fit` can use `groups`, `covariates` or the like."""
        return argument in signature(self.fit).parameters

    def _fit(self, X: Any, y: Any, **per_sample: Any) -> Self:
        """`per_sample` are keywords of `TrainingSet.of`, such as `groups` and `sample_weight`."""
        with self._recording(X, y, **per_sample) as dataset:
            data = self._training_set(dataset, y, **per_sample)
            self.order_ = self._select(data, self._resources())
        return self

    @contextmanager
    def _recording(self, X: Any, y: Any, **per_sample: Any) -> Iterator[Dataset]:
        """`_open_for_fit`, with the file's notes and the fit's warnings kept in `notes_`."""
        with recorded() as self.notes_, self._open_for_fit(X, y, **per_sample) as dataset:
            yield dataset
        self.notes_ = list(dict.fromkeys([*dataset.notes, *self.notes_]))

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        """The positions of the features to keep, best first."""
        raise NotImplementedError

    def _training_set(self, dataset: Dataset, y: Any, **options: Any) -> TrainingSet:
        names = {"positive", "reference", "target"} & vars(self).keys()
        return TrainingSet.of(dataset, y, **{n: getattr(self, n) for n in names}, **options)

    def _run_options(self) -> dict[str, Any]:
        return {"threads": self.threads, "memory": self.memory, "progress": self.progress}

    def _resolve_k(self) -> int:
        return resolve_k(self.k, self.n_features_in_)

    def _resources(self) -> Resources:
        return Resources.of(**self._run_options())

    @contextmanager
    def _open_for_fit(self, X: Any, y: Any = None, **per_sample: Any) -> Iterator[Dataset]:
        """For a `Dataset`. A selector has `Estimator`'s instead, which takes any input."""
        with opened(X, *column_names(y, **per_sample)) as dataset:
            self.n_features_in_ = dataset.shape[1]
            yield dataset
