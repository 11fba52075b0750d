"""The label of each sample, which may be made of several columns."""

from typing import Any

import numpy as np

from fastfs.data.categories import Categories
from fastfs.data.dataset import Dataset
from fastfs.data.names import label_columns
from fastfs.data.per_sample import per_sample
from fastfs.errors import InputError, listing


def label_values(y: Any, dataset: Dataset, what: str = "y") -> Any:
    """`per_sample`, where a list of annotations, or "a,b", gives their combinations."""
    if not (columns := label_columns(y, dataset)):
        return per_sample(y, dataset, what)
    import pandas as pd

    found = [Categories.of(dataset.annotation(name), name).in_own_order() for name in columns]
    codes = np.array([each.codes for each in found]).T
    known = (codes >= 0).all(axis=1)
    cells, places = np.unique(codes[known], axis=0, return_inverse=True)
    names = pd.Index(
        "_".join(str(each.levels[code]) for each, code in zip(found, cell, strict=True))
        for cell in cells
    )
    if names.has_duplicates:
        raise InputError(
            f"Several combinations of {listing(columns)} would be called "
            f"{listing(names[names.duplicated()], 1)}. Rename the values that hold an underscore."
        )
    classes = np.full(len(codes), -1)
    classes[known] = places.ravel()
    labels = pd.Categorical.from_codes(classes, names)
    return pd.Series(labels, dataset.sample_names, name=",".join(columns))
