"""The samples of a ranking on two principal components."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fastfs._utils.types import Array, Data
from fastfs.counts.result import CountRanking
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.engine.loading import load_in_blocks
from fastfs.engine.resources import Resources
from fastfs.plots.excerpt import scored_values, target_values
from fastfs.plots.projection import projection
from fastfs.plots.style import name_points
from fastfs.ranking.result import Ranking
from fastfs.summaries.feature_moments import feature_moments

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEATURES, MOST_SAMPLES = 500, 2000
#: Up to this many samples are all named. Of more, only a few that lie out of place are.
MOST_NAMES, _MOST_OUTLYING = 40, 10


@dataclass(frozen=True)
class Components:
    #: Samples × 2, and each component's share of the variance.
    points: Array
    shares: Array
    #: Where the samples lie in the data, and their names.
    samples: Array
    names: Array


def principal_components(
    ranking: Ranking,
    data: Data | None = None,
    *,
    threads: int | None = None,
    memory: str | float = "1GB",
    ax: "Axes | None" = None,
) -> "Axes":
    """The samples on two principal components (PCA), named and coloured by the label.

    The components are those of the 500 most variable features, and owe nothing to the label: a
    swapped sample lies among the wrong class. Values that are not logarithms are standardised.
    With over 40 samples, only the 10 farthest from their class's median are named. With over 2,000,
    a random 2,000 are drawn.

    Parameters
    ----------
    ranking : Ranking
        It gives the samples and their labels.
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        What the ranking was made from. A pseudobulk result needs none.
    ax : Axes, optional
        Where to draw. By default on a new figure.
    threads, memory
        As in `fastfs.rank`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> X = np.outer([0, 1, 2, 7, 8, 9], [1.0, 2.0, 3.0])
    >>> ranking = fastfs.rank(X, [0, 0, 0, 1, 1, 1], scores="t")
    >>> fastfs.plots.principal_components(ranking, X).get_xlabel()
    'PC 1 (100% of the variance)'
    """
    import pandas as pd

    resources = Resources.of(threads, memory)
    with scored_values(ranking, data, resources) as dataset:
        found = components(ranking, dataset, resources)
    values, groups = target_values(ranking)
    values, classes = values[found.samples], pd.Index(groups, dtype=object)
    labels = pd.Categorical.from_codes(values, classes) if groups else values
    labelled = groups or ranking.target.values is not None
    y = pd.Series(labels, name=ranking.target.name) if labelled else None
    ax = projection(found.points, y, ax=ax)
    ax.margins(0.14)
    titles = [f"PC {n} ({share:.0%} of the variance)" for n, share in enumerate(found.shares, 1)]
    ax.set(xlabel=titles[0], ylabel=titles[1])
    named = np.arange(len(found.points))
    if len(named) > MOST_NAMES:
        named = _outlying_samples(found.points, values * bool(groups))
    name_points(ax, found.points[named], found.names[named])
    return ax


def components(ranking: Ranking, dataset: Dataset, resources: Resources) -> Components:
    samples = np.flatnonzero(ranking.target.codes >= 0)
    if len(samples) > MOST_SAMPLES:
        samples = np.sort(np.random.default_rng(0).choice(samples, MOST_SAMPLES, replace=False))
    if isinstance(ranking, CountRanking):
        dataset = dataset.take_features(ranking.kept)
    dataset = dataset.take_samples(samples)
    spread = np.nan_to_num(feature_moments(dataset, resources).squares[0], nan=-1)
    varied = dataset.take_features(np.argsort(-spread, kind="stable")[:FEATURES])
    values = np.ma.masked_invalid(to_dense(load_in_blocks(varied, resources)).astype(np.float64))
    centred = (values - values.mean(0)).filled(0)
    scale = dataset.likely_scale()
    if scale is None or scale.kind != "log" or dataset.shape[1] < FEATURES:
        # Features may be in different units, and the one with the largest would be all there is.
        centred /= np.where(centred.any(0), np.abs(centred).max(0), 1)  # Squares could overflow.
        centred /= np.where(centred.std(0) > 0, centred.std(0), 1)
    left, lengths, _ = np.linalg.svd(centred, full_matrices=False)
    points, shares = np.zeros((len(samples), 2)), np.zeros(2)
    points[:, : len(lengths)] = (left * lengths)[:, :2]
    shares[: len(lengths)] = lengths[:2] ** 2 / (np.square(lengths).sum() or 1)
    points *= np.where(points[0] > 0, -1, 1)
    return Components(points, shares, samples, dataset.sample_names)


def _outlying_samples(points: Array, codes: Array) -> Array:
    """The samples that lie farthest from the middle of their own class."""
    distances = np.zeros(len(points))
    for code in np.unique(codes):
        own = points[codes == code]
        distances[codes == code] = np.linalg.norm(own - np.median(own, axis=0), axis=1)
    return np.argsort(-distances, kind="stable")[:_MOST_OUTLYING]
