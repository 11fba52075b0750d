"""Checks that a preparation suits the data."""

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.data.scale import guess_scale, sample_values
from fastfs.errors import InputError

#: With fewer features, a table is not taken for expression data.
FEWEST_FEATURES = 100


def describe_if_logged(dataset: Dataset, fewest_features: int = FEWEST_FEATURES) -> str | None:
    """A clause that says why the values seem to be logarithms or scaled; None if they do not."""
    scale = dataset.scale
    if scale is not None:
        logged = scale.kind in ("log", "scaled")
        return f"the values of {dataset.origin} are {scale}" if logged else None
    if dataset.shape[1] < fewest_features:
        return None
    values = sample_values(dataset.matrix, dataset.rows)
    scale = guess_scale(values)
    if scale is None or scale.kind != "log" or values.max() <= 1 or _long_tailed(values):
        return None
    return (
        f"the values of {dataset.origin} look like logarithms (those of its first samples lie "
        f"between {values.min():.3g} and {values.max():.3g}, and are not whole)"
    )


def check_not_logged(dataset: Dataset, method: str) -> Dataset:
    """Refuse values that are recorded as logarithms. Small amounts can merely look like them."""
    why = describe_if_logged(dataset)
    if why is None:
        return dataset
    harm = "A second logarithm distorts every fold change: use the values as they are."
    if dataset.scale is not None:
        raise InputError(f"Cannot take {method}, as {why}. {harm}")
    return dataset.with_warning(f"Taking {method}, but {why}. {harm}")


def require_logarithms(dataset: Dataset, what: str) -> None:
    if dataset.shape[1] < FEWEST_FEATURES or (dataset.scale and dataset.scale.kind == "log"):
        return
    values = sample_values(dataset.matrix, dataset.rows)
    scale = guess_scale(values)
    if scale is not None and scale.kind in ("counts", "linear") and _long_tailed(values):
        raise InputError(
            f"{what} is meant for logarithms, but the values of {dataset.origin} reach "
            f'{values.max():.3g}. Take transform(data, "log2") first (--transform log2).'
        )


def _long_tailed(values: Array) -> bool:
    return bool(values.max() > 12 * np.abs(values[values != 0]).mean())
