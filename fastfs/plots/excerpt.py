"""The values of a few features, for the samples that a ranking compared."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from fastfs._utils.types import Array, Data, Selection
from fastfs.counts.result import CountRanking
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.depth.scoring import normalized
from fastfs.design.formula import Formula
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, listing, whole_number
from fastfs.io.inputs import opened
from fastfs.ranking.result import Ranking


@dataclass(frozen=True)
class Excerpt:
    #: Samples × features, in float64.
    values: Array
    #: Their symbols, where they have them.
    feature_names: Array
    sample_names: Array
    #: Each sample's class, as a place in `groups`, or its value of a continuous target.
    y: Array
    #: Empty for a continuous target.
    groups: list[str]
    #: For a survival target, whether each time in `y` ended in the event.
    events: Array | None
    #: What the values are, where that is known.
    unit: str


def excerpt(
    ranking: Ranking, data: Data, features: "Selection | None" = None, top: int = 1
) -> Excerpt:
    """Read the given features, or else the `top` best."""
    top = whole_number("top", top, 1)
    with scored_values(ranking, data, Resources.of()) as dataset:
        return _read(ranking, dataset, features, top)


def _read(ranking: Ranking, dataset: Dataset, features: "Selection | None", top: int) -> Excerpt:
    target, used = ranking.target, ranking.target.codes >= 0
    labels = dataset.feature_names.astype(object)
    labels[places_of(ranking)] = feature_labels(ranking)
    places = places_of(ranking)[ranking.order[:top]]
    if features is not None:
        places = dataset.feature_indices(_by_symbol(features, labels, dataset.feature_names))
    if not len(places):
        raise InputError("There is nothing to plot: features is empty.")
    if isinstance(ranking, CountRanking) and len(untested := np.setdiff1d(places, ranking.kept)):
        raise InputError(f"The expression filter left out {listing(labels[untested])}.")
    values = to_dense(dataset.read(places)[used]).astype(np.float64)
    names = labels[places], dataset.sample_names[used]
    y, groups = target_values(ranking)
    events = None if target.events is None else target.events[used]
    unit = "log2 counts per million" * isinstance(ranking, CountRanking)
    return Excerpt(values, *names, y[used], groups, events, unit)


@contextmanager
def scored_values(ranking: Ranking, data: Data | None, resources: Resources) -> Iterator[Dataset]:
    """`data` as the ranking saw it. Of counts, that is their logarithms."""
    if not needs_data(ranking):
        assert isinstance(ranking, CountRanking)
        yield ranking.log_cpm()
        return
    if data is None:
        raise InputError("This plot needs the data that the ranking was made from.")
    with opened(data, *_annotations(ranking), memory=resources.memory) as dataset:
        if isinstance(ranking, CountRanking):
            dataset = ranking.log_cpm(dataset)
        else:
            if ranking.source == "raw":
                dataset = dataset.unscaled(same_features=isinstance(data, Dataset))
            if ranking.scale is not None and ranking.scale.kind == "log":
                dataset = normalized(dataset, "auto", resources)
        _check_same_data(ranking, dataset)
        yield dataset


def needs_data(ranking: Ranking) -> bool:
    """A pseudobulk result carries its own."""
    return not isinstance(ranking, CountRanking) or ranking.pseudobulk is None


def target_values(ranking: Ranking) -> tuple[Array, list[str]]:
    """Each sample's class or -1, and the names of the classes. Without any, its value."""
    target, groups = ranking.target, [str(group) for group in ranking.target.groups]
    return target.codes if groups or target.values is None else target.values, groups


def places_of(ranking: Ranking) -> Array:
    """Where the ranking's features lie in the data."""
    return np.arange(len(ranking.names)) if ranking.features is None else ranking.features


def feature_labels(ranking: Ranking, rows: Array | slice = slice(None)) -> Array:
    """What to call each feature: its symbol, or else its name."""
    symbols = ranking.symbols
    if symbols is None:
        return ranking.names[rows]
    pairs = zip(symbols[rows], ranking.names[rows], strict=True)
    return np.array([s if isinstance(s, str) and s else name for s, name in pairs], object)


def _by_symbol(features: Selection, labels: Array, names: Array) -> Selection:
    """Put a feature's name in place of its symbol."""
    wanted = [features] if isinstance(features, str) else features
    if not isinstance(wanted, list | tuple):
        return features
    known, named = set(names), dict(zip(labels[::-1], names[::-1], strict=True))
    return [named.get(f, f) if isinstance(f, str) and f not in known else f for f in wanted]


def _annotations(ranking: Ranking) -> list[str]:
    """The columns of a table that the ranking took for its design, and not as features."""
    options = ranking.options
    named = [ranking.target.name, *map(options.get, ("pairs", "weights", "event"))]
    for several in ("covariates", "replicate"):
        named += options.get(several, "").split(", ")
    if options.get("design") not in (None, "given"):
        named += Formula.of(options["design"]).annotations
    return [name for name in named if name and name not in ranking.names]


def _check_same_data(ranking: Ranking, dataset: Dataset) -> None:
    samples = len(ranking.target.codes)
    places = slice(None) if ranking.features is None else ranking.features
    too_few = ranking.features is not None and ranking.features.max(initial=0) >= dataset.shape[1]
    if too_few or not np.array_equal(dataset.feature_names[places], ranking.names):
        difference = "other features"
    elif dataset.shape[0] != samples:
        difference = f"{dataset.shape[0]:,} samples, not {samples:,}"
    else:
        return
    raise InputError(f"Pass the same data as to rank: {dataset.origin} has {difference}.")
