"""The values of a few features, for the samples that a ranking compared."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.inputs import opened
from fastfs.errors import InputError, whole_number
from fastfs.types import Array

if TYPE_CHECKING:
    from fastfs.ranking.result import Ranking


@dataclass(frozen=True)
class Excerpt:
    #: Samples × features, in float64.
    values: Array
    feature_names: Array
    sample_names: Array
    #: Each sample's class, as a place in `groups`, or its value of a continuous target.
    y: Array
    #: Empty for a continuous target.
    groups: list[str]

    def take(self, features: Any) -> "Excerpt":
        values, names = self.values[:, features], self.feature_names[features]
        return Excerpt(values, names, self.sample_names, self.y, self.groups)


def excerpt(ranking: "Ranking", data: Any, features: Any = None, top: int = 1) -> Excerpt:
    """Read the given features, or else the `top` best.

    Several plots can share one reading: `data` may be an excerpt of the best features.
    """
    top = whole_number("top", top, 1)
    if isinstance(data, Excerpt):
        return data.take(slice(top) if features is None else np.atleast_1d(features))
    target = ranking.target
    with opened(data, *_annotations(ranking)) as dataset:
        _check_same_data(ranking, dataset)
        best = ranking.order[:top]
        places = best if ranking.features is None else ranking.features[best]
        if features is not None:
            places = dataset.feature_indices(features)
        if not len(places):
            raise InputError("There is nothing to plot: features is empty.")
        used = target.codes >= 0
        values = to_dense(dataset.read(places)[used]).astype(np.float64)
        names = dataset.feature_names[places], dataset.sample_names[used]
    if target.values is not None:
        return Excerpt(values, *names, target.values[used], [])
    groups = [str(group) for group in target.groups]
    return Excerpt(values, *names, target.codes[used], groups)


def _annotations(ranking: "Ranking") -> list[str]:
    """The columns of a table that the ranking took as its label, covariates or pairs."""
    covariates = ranking.options.get("covariates", "").split(", ")
    named = [ranking.target.name, ranking.options.get("pairs"), *covariates]
    return [name for name in named if name and name not in ranking.names]


def _check_same_data(ranking: "Ranking", dataset: Dataset) -> None:
    samples = len(ranking.target.codes)
    places = slice(None) if ranking.features is None else ranking.features
    too_few = ranking.features is not None and ranking.features.max() >= dataset.shape[1]
    if too_few or not np.array_equal(dataset.feature_names[places], ranking.names):
        difference = "other features"
    elif dataset.shape[0] != samples:
        difference = f"{dataset.shape[0]:,} samples, not {samples:,}"
    else:
        return
    raise InputError(f"Pass the same data as to rank: {dataset.origin} has {difference}.")
