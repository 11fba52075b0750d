"""Checks that several selection methods make."""

from typing import Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.errors import InputError, counted, warn, whole_number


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
