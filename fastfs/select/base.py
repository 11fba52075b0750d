"""What all selectors share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from itertools import count
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastfs._utils.types import Array, Data, FeatureCount, Label, PerSample, TargetKind
from fastfs.data.categorical_features import categorical_mask, decoded
from fastfs.data.dataset import Dataset
from fastfs.depth.scoring import Normalize, as_scored
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, muted, recorded, warn, whole_number
from fastfs.learners.estimators import Estimator, is_lazy, resolve_seed
from fastfs.learners.folds import InTimeOrder, Scoring, Splitting
from fastfs.learners.training_set import TrainingSet
from fastfs.select.auto_k import AutoK, how_k_was_chosen


class Selector(SelectorMixin, Estimator):
    """A way to choose features. It lists those that it keeps in `order_`."""

    k: FeatureCount | None
    cv: Splitting
    normalize: Normalize = "auto"
    order_: Array
    notes_: list[str]
    #: Whether the features are those of an AnnData's `raw`, and not of its X.
    _from_raw = False
    #: Whether it finds features that a linear model cannot use, which `k="auto"` must then value.
    _nonlinear = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(
        self, X: Data, y: "PerSample | None" = None, *, groups: "PerSample | None" = None
    ) -> Self:
        """Choose the features.

        Parameters
        ----------
        X, y
            As `data` and `y` in `fastfs.rank`, but `y` is paired with a DataFrame by position.
        groups : array or str, optional
            Samples that share a group, such as a patient, share their fold under ``k="auto"``.

        Returns
        -------
        self
        """
        return self._fit(X, y, groups=groups)

    @property
    def k_(self) -> int:
        """How many features were kept."""
        return len(self.order_)

    def details(self) -> Mapping[str, ArrayLike]:
        """List what is known about the features that were kept.

        Returns
        -------
        dict
            Columns by name, in the order of `order_`.
        """
        return {}

    def transform(self, X: Any) -> Any:
        """Keep the chosen features, in the data's own order.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame, AnnData, path or Dataset
            Samples with the same features as in `fit`.

        Returns
        -------
        array, sparse matrix, DataFrame or Dataset
            Sparse data stays sparse, a table with categories keeps its dtypes, and a path or a
            `Dataset` gives a lazy view. Counts stay counts. If `fit` chose among the features of
            an AnnData's `raw`, they are taken from there.
        """
        dataset, kept = self._open_for_transform(X), np.sort(self.order_)
        mixed = categorical_mask(dataset) is not None
        if not len(kept):
            warn("No features were selected: the data is too noisy, or the rule too strict.")
            if not isinstance(X, pd.DataFrame) and not hasattr(X, "tocsr"):
                return dataset.read(kept)
        if is_lazy(X):
            view = dataset.take_features(kept)
            return decoded(view) if mixed and self._wants_table() else self._lazy_result(view)
        if isinstance(X, pd.DataFrame) and (mixed or self._wants_table()):
            features = X.columns.isin(dataset.given_feature_names)
            return X.iloc[:, np.flatnonzero(features)[kept]]
        if mixed:
            return X.select(list(dataset.feature_names[kept]))  # Polars or Arrow.
        if hasattr(X, "tocsr"):
            return (X if X.format == "csc" else X.tocsr())[:, kept]
        return dataset.read(kept)

    def first_picks(self, k: int) -> Array | None:
        """What a fit with a smaller `k` would keep; None if only such a fit can tell."""
        return self.order_[:k]

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "order_")
        mask = np.zeros(self.n_features_in_, bool)
        mask[self.order_] = True
        return mask

    def _takes(self, argument: str) -> bool:
        """Whether `fit` can use `groups`, `covariates` or the like."""
        if argument == "groups" and not self._chooses_k:
            return False
        return argument in signature(self.fit).parameters

    def _values_to_fit(self, X: Data, dataset: Dataset) -> Dataset:
        self._from_raw = dataset.raw is not None and not isinstance(X, Dataset)
        return as_scored(X, dataset, self._normalization(), self._resources())

    def _values_to_transform(self, dataset: Dataset) -> Dataset:
        return dataset.unscaled() if self._from_raw else dataset

    def _normalization(self) -> Normalize:
        """A selector that resamples another needs the counts if that one does."""
        nested = (each for each in self.get_params(False).values() if isinstance(each, Selector))
        return "none" if any(each._normalization() == "none" for each in nested) else self.normalize

    def _fit(self, X: Data, y: "PerSample | None", **per_sample: Any) -> Self:
        """`per_sample` are keywords of `TrainingSet.of`, such as `groups` and `sample_weight`."""
        self.__dict__.pop("k_errors_", None)
        with self._recording(X, y, **per_sample) as dataset:
            data = self._training_set(dataset, y, **per_sample)
            self.order_ = self._selected(data, self._resources())
        if self._chooses_k:
            self.notes_.append(how_k_was_chosen(self._auto_k, self.k_errors_))
        return self

    @property
    def _chooses_k(self) -> bool:
        return isinstance(self.k, str) and self.k == "auto"

    def _selected(self, data: TrainingSet, resources: Resources) -> Array:
        """`_select`, after choosing k if that is "auto"."""
        if self._chooses_k:
            if isinstance(self.cv, Iterator):  # The folds are needed more than once.
                self.cv = list(self.cv)
            subsets = partial(self._subsets_of_a_fold, replace(resources, progress=False))
            search = AutoK(data, subsets, resources, self._nonlinear, self._own_model(data))
            seed = resolve_seed(getattr(self, "random_state", None))
            with muted():  # Each fold would say what the fit to all samples says.
                self._auto_k, self.k_errors_ = search.choose(self.cv, seed, self._path_lengths())
        return self._select(data, resources)

    def _subsets(self, data: TrainingSet, ks: list[int], resources: Resources) -> list[Array]:
        """For `k="auto"`: the features to keep for each of `ks`, which ascend from 1 or more.

        It is called on a copy, once for each fold. By default it fits the largest k, and again
        wherever `first_picks` cannot tell. Override it if sets that are not nested can share work.
        """
        self.k = ks[-1]
        self.order_ = self._select(data, resources)
        subsets = [*(self.first_picks(k) for k in ks[:-1]), self.order_]
        for place, k in enumerate(ks):
            if subsets[place] is None:
                self.k = k
                subsets[place] = self._select(data, resources)
        return [np.asarray(subset) for subset in subsets]

    def _subsets_of_a_fold(
        self, resources: Resources, data: TrainingSet, ks: list[int], order: InTimeOrder | None
    ) -> list[Array]:
        selector = copy(self)
        selector.progress, selector.cv = False, order or self.cv
        return selector._subsets(data, ks, resources)

    def _path_lengths(self) -> Iterator[int]:
        """The largest k to try at first, and then each time that the best is near the end."""
        return (50 * 4**step for step in count())

    def _own_model(self, data: TrainingSet) -> tuple[BaseEstimator, Scoring] | None:
        """The model and the scoring that the features are chosen for, if the user names one."""
        return None

    @contextmanager
    def _recording(self, X: Data, y: "PerSample | None", **per_sample: Any) -> Iterator[Dataset]:
        """`_open_for_fit`, with the file's notes and the fit's warnings kept in `notes_`."""
        with recorded() as self.notes_, self._open_for_fit(X, y, **per_sample) as dataset:
            yield dataset
        self.notes_ = list(dict.fromkeys([*dataset.notes, *self.notes_]))

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        """The positions of the features to keep, best first. Under "auto", k may be 0."""
        raise NotImplementedError

    def _training_set(self, dataset: Dataset, y: "PerSample | None", **options: Any) -> TrainingSet:
        names = {"positive", "reference", "target"} & vars(self).keys()
        return TrainingSet.of(dataset, y, **{n: getattr(self, n) for n in names}, **options)

    def _run_options(self) -> dict[str, Any]:
        return {"threads": self.threads, "memory": self.memory, "progress": self.progress}

    def _resolve_k(self) -> int:
        return self._auto_k if self._chooses_k else resolve_k(self.k, self.n_features_in_)


@dataclass(eq=False, repr=False, kw_only=True)
class Supervised(Selector):
    """A selector that reads a target, and takes counts, as `rank` does."""

    cv: Splitting = None
    target: TargetKind = "auto"
    normalize: Normalize = "auto"


@dataclass(eq=False, repr=False, kw_only=True)
class Comparing(Supervised):
    """One that can also compare a class with the rest, or with one other."""

    positive: Label | None = None
    reference: Label | None = None


def resolve_k(k: FeatureCount | None, features: int) -> int:
    """A checked `k`, lowered to the number of features with a warning. "all" is that number."""
    if isinstance(k, str) and k == "all":
        return features
    if isinstance(k, str):
        raise InputError(f'k must be a whole number, "auto" or "all", not {k!r}.')
    if (k := whole_number("k", k, 1)) > features:
        warn(f"k is {k:,}, but the data has only {counted(features, 'feature')}: keeping them all.")
    return min(k, features)


def refuse_infinite(dataset: Dataset, squares: Array) -> None:
    """`squares` are each feature's centred squares, which an infinite value makes NaN."""
    if (infinite := np.isnan(squares)).any():
        raise InputError(
            f"There are infinite values in {counted(infinite.sum(), 'feature')}, from "
            f"{dataset.feature_names[infinite.argmax()]!r} on. Set them to NaN."
        )
