"""What every scikit-learn estimator of fastfs does with its input."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fastfs._utils.types import Cluster, Data, PerSample
from fastfs.data.blocks import to_dense
from fastfs.data.categorical_features import require_numbers, with_coded_categories
from fastfs.data.dataset import Dataset
from fastfs.data.foreign import packages_of
from fastfs.data.per_sample import by_position
from fastfs.design.covariates import column_names
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, muted, whole_number
from fastfs.io.inputs import as_dataset, opened
from fastfs.io.objects.frames import as_pandas
from fastfs.io.opening import is_file_input

#: What scikit-learn's `random_state` may be.
Seed = int | np.random.RandomState | np.random.Generator | None

_STORES = {"anndata", "dask", "h5py", "zarr"}


def is_lazy(X: Data) -> bool:
    """Whether `X` is files, a `Dataset`, AnnData, h5py, Zarr or Dask data: not to be loaded."""
    if is_file_input(X) or isinstance(X, Dataset):
        return True
    is_store = bool(packages_of(X) & _STORES)
    return is_store and not isinstance(X, np.ndarray) and not hasattr(X, "tocsr")


@contextmanager
def as_input_error() -> Iterator[None]:
    """Raise scikit-learn's complaints about input as ours, in its words."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error


def resolve_seed(random_state: Seed) -> int:
    """The seed that scikit-learn's `random_state` stands for. None is 0."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4), "little") >> 1
    return 0 if random_state is None else whole_number("random_state", random_state)


def paired_by_position(dataset: Dataset, X: Data, **per_sample: Any) -> Dataset:
    """The dataset of a frame `X`, such that nothing is joined to it by name.

    It is an error if one of `per_sample` has the frame's index in another order.
    """
    indexed = [by_position(values, X, name) is not values for name, values in per_sample.items()]
    return _without_sample_names(dataset) if any(indexed) else dataset


def _without_sample_names(dataset: Dataset) -> Dataset:
    dataset = copy(dataset)
    dataset.given_sample_names = None
    return dataset


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):
    """Takes arrays, sparse matrices, DataFrames, paths and Datasets, and sees each as a `Dataset`.

    NaN and sparse input are accepted unless a subclass turns their tags off. List this class
    after scikit-learn's mixins. Parameters are dataclass fields, so a subclass lists only those
    that it adds. `eq` and `repr` are left to scikit-learn.
    """

    threads: int | None = None
    memory: str | float = "1GB"
    progress: bool = False
    #: Whether the category, text and boolean columns of a table are features, as codes.
    _takes_categories: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @contextmanager
    def _open_for_fit(
        self, X: Data, y: "PerSample | None" = None, **per_sample: Any
    ) -> Iterator[Dataset]:
        """`X` for `fit`. Records `n_features_in_` and `feature_names_in_`.

        `y` and `per_sample` may name columns, which are then not features, now or in `transform`.
        With an array or a frame, they are paired with the dataset by position.
        """
        data, per_sample = as_pandas(X), per_sample | self._per_sample_params()
        self._annotations = column_names(y, **per_sample)
        supervised, memory = self.__sklearn_tags__().target_tags.required, self._resources().memory
        with opened(self._checked(data), *self._annotations, memory=memory) as dataset:
            if y is None and dataset.label is None and supervised:
                raise InputError(
                    f"{type(self).__name__} requires y to be passed, but the target y is None. "
                    "Give the labels, or name their column (--label)."
                )
            dataset = self._values_to_fit(X, dataset)
            self._match_features(data, dataset, reset=True)
            if not self._takes_categories:
                require_numbers(dataset, type(self).__name__)
            if data is not X:  # Polars and Arrow have no index: pandas made one up.
                dataset = _without_sample_names(dataset)
            yield paired_by_position(dataset, X, y=y if supervised else None, **per_sample)

    def _values_to_fit(self, X: Data, dataset: Dataset) -> Dataset:
        return dataset

    def _values_to_transform(self, dataset: Dataset) -> Dataset:
        return dataset

    def _per_sample_params(self) -> dict[str, "PerSample | None"]:
        """Parameters, here or in a nested estimator, that name a column or hold its values."""
        nested = (each for each in self.get_params().values() if isinstance(each, Estimator))
        return {name: value for each in nested for name, value in each._per_sample_params().items()}

    def _resources(self) -> Resources:
        return Resources.of(self.threads, self.memory, self.progress)

    def _open_for_transform(self, X: Data) -> Dataset:
        """`X` for `transform` or `predict`. A path stays open for as long as the result lives."""
        check_is_fitted(self)
        X = as_dataset(X, memory=self._resources().memory) if is_file_input(X) else as_pandas(X)
        with muted():  # What cannot be scored was named in fit.
            data = self._checked(X)
        with opened(data, *self._annotations) as dataset:
            dataset = self._values_to_transform(dataset)
            self._match_features(X, dataset, reset=False)
            return dataset

    def _lazy_result(self, dataset: Dataset) -> Dataset | pd.DataFrame:
        """What `transform` gives for lazy input: the Dataset, or a table under `set_output`."""
        if not self._wants_table():
            return dataset
        return pd.DataFrame(to_dense(dataset.read()), index=dataset.sample_names)

    def _wants_table(self) -> bool:
        own = getattr(self, "_sklearn_output_config", {})
        return bool(own.get("transform", get_config()["transform_output"]) != "default")

    def _checked(self, X: Data) -> Any:
        if self._takes_categories:
            X = with_coded_categories(X, *self._annotations)
        if is_lazy(X) or isinstance(X, pd.DataFrame):
            return X
        if np.ma.isMaskedArray(X):
            return as_dataset(X)
        sparse = self.__sklearn_tags__().input_tags.sparse
        with as_input_error():
            return check_array(X, accept_sparse=sparse, ensure_all_finite=False, estimator=self)

    def _match_features(self, X: Data, dataset: Dataset, *, reset: bool) -> None:
        if is_lazy(X) or (isinstance(X, pd.DataFrame) and X.columns.has_duplicates):
            self._match_dataset(dataset, reset=reset)
            return
        no_rows = np.empty((0, dataset.shape[1]))
        if isinstance(X, pd.DataFrame):  # Given only names, pandas makes each column by itself.
            X = pd.DataFrame(no_rows, columns=dataset.given_feature_names)
        elif not hasattr(X, "columns"):
            X = no_rows
        with as_input_error():
            validate_data(self, X, "no_validation", reset=reset, skip_check_array=True)

    def _match_dataset(self, dataset: Dataset, *, reset: bool) -> None:
        named = dataset.given_feature_names is not None
        if reset:
            self.n_features_in_: int = dataset.shape[1]
            if named:
                self.feature_names_in_ = dataset.feature_names
            elif hasattr(self, "feature_names_in_"):
                del self.feature_names_in_
        elif dataset.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {dataset.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        elif named and hasattr(self, "feature_names_in_"):
            for place in np.flatnonzero(dataset.feature_names != self.feature_names_in_)[:1]:
                raise InputError(
                    f"Feature {place} of {dataset.origin} is {dataset.feature_names[place]!r}, but "
                    f"was {self.feature_names_in_[place]!r} in fit. Give the same features in the "
                    "same order."
                )


@dataclass(eq=False, repr=False, kw_only=True)
class OnCluster(Estimator):
    """One whose passes can run on Dask. A clone shares its client, and a pickle has none."""

    client: Cluster = None

    def _resources(self) -> Resources:
        return Resources.of(self.threads, self.memory, self.progress, self.client)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __sklearn_clone__(self) -> Self:
        twin: Self = BaseEstimator.__sklearn_clone__(copy(self).set_params(client=None))
        twin.client = self.client
        return twin
