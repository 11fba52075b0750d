"""Turning whatever the user passes as `data` into a `Dataset`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

import numpy as np

from fastfs._utils.types import Data
from fastfs.data.blocks import to_dense
from fastfs.data.categorical_features import without_named
from fastfs.data.dataset import Dataset
from fastfs.data.names import fold_case, named_columns
from fastfs.io.objects.opening import from_object
from fastfs.io.opening import is_file_input, open


def as_dataset(data: Data, annotations: Iterable[str] = (), memory: int | None = None) -> Dataset:
    """`data` as a `Dataset`. A file is opened, and stays open until that or a view is closed.

    `annotations` are columns of a data frame that are not features. A table larger than
    `memory` goes to a temporary file.
    """
    if not is_file_input(data):
        return from_object(data, annotations)
    return open(data, memory=memory)


@contextmanager
def opened(data: Data, *per_sample: object, memory: int | None = None) -> Iterator[Dataset]:
    """`data` as a `Dataset`, closed afterwards if it was opened here.

    `per_sample` are the call's labels, covariates and so on. Where one names a column of the
    matrix, that column becomes an annotation and stops being a feature.
    """
    dataset = as_dataset(data, named_columns(per_sample, data), memory)
    names = named_columns(per_sample, dataset)
    with dataset if is_file_input(data) else nullcontext():
        if dataset.unranked:
            used = {fold_case(name) for name in names}
            dataset = dataset.with_unranked(c for c in dataset.unranked if fold_case(c) not in used)
        yield _with_columns_as_annotations(dataset, names)


def _with_columns_as_annotations(dataset: Dataset, names: list[str]) -> Dataset:
    if not names or dataset.given_feature_names is None:
        return dataset
    dataset = without_named(dataset, names)
    annotated = {fold_case(column) for column in dataset.annotation_names}
    wanted = {fold_case(name): name for name in names}
    moved: dict[str, int] = {}
    for key in wanted.keys() - annotated:
        alike = [str(n) for n in dataset.feature_names if fold_case(n) == key]
        if alike:
            name = wanted[key] if wanted[key] in alike else alike[0]
            moved[name] = int(dataset.feature_indices(name)[0])
    if not moved:
        return dataset
    import pandas as pd

    places = list(moved.values())
    columns = pd.DataFrame(to_dense(dataset.read(places)), columns=list(moved))
    others = np.delete(np.arange(dataset.shape[1]), places)
    return dataset.with_annotations(columns).take_features(others)
