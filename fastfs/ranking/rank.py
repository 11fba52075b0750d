"""`rank`: score and order every feature, from one scan."""

from collections.abc import Iterable
from typing import Any

from fastfs.data.inputs import opened
from fastfs.design.design import DesignArguments
from fastfs.engine.resources import Resources
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.choice import Choice
from fastfs.ranking.result import Ranking
from fastfs.scores.statistic import Settings


def rank(
    data: Any,
    y: Any = None,
    *,
    scores: str | Iterable[str] | None = None,
    by: str | None = None,
    positive: Any = None,
    reference: Any = None,
    target: str = "auto",
    covariates: Any = None,
    pairs: Any = None,
    min_nonzero: int = 0,
    bins: int | str = "auto",
    binning: str = "quantile",
    trend: bool = False,
    threads: int | None = None,
    memory: str | int = "1GB",
    progress: bool = False,
    client: Any = None,
) -> Ranking:
    """Score every feature against a label, and order them.

    Args:
        data: Samples × features: an array, a sparse matrix, a DataFrame, an AnnData, an HDF5
            dataset, a path or a `Dataset`. It is never changed. NaN is a missing value.
        y: One value per sample, or the name of a sample annotation. By default the label that
            the format carries.
        scores: By default t, r, mi and auc for two groups; f, mi and kruskal for more classes;
            r, spearman and mi for a continuous target.
        by: The score, or its `_p` column, that orders the result. By default the first score.
        positive: The class to compare with the others. Positive scores mean higher in it.
        reference: The one class to compare it with.
        target: "classes", "continuous", or "auto" to tell from the values.
        covariates: What to adjust for: annotation names, a DataFrame, a mapping or an array.
        pairs: For each sample, what it shares with its partner, or an annotation's name.
        min_nonzero: Features with fewer non-zero values get NaN and do not count as tests.
        bins: The number of bins for `mi`, or "auto" for the cube root of the samples.
        binning: "quantile" or "width".
        trend: Whether the moderated tests' prior variance follows each feature's mean.
        threads: By default one per core. The result does not depend on it.
        memory: The budget for working memory, beyond the data in memory and the result.
        progress: Whether long scans show a bar.
        client: A `dask.distributed.Client` to run on.

    Examples:
        >>> import fastfs
        >>> ranking = fastfs.rank([[1, 5], [2, 3], [3, 4], [6, 4], [8, 6]], [0, 0, 0, 1, 1])
        >>> ranking["auc"].round(2)
        array([1.  , 0.75])
    """
    choice = Choice.of(scores, by)
    resources = Resources.of(threads, memory, progress, client)
    settings = Settings(min_nonzero, bins, binning, trend)
    given = DesignArguments(y, positive, reference, target, covariates, pairs)
    with opened(data, *given.annotations) as dataset:
        return Analysis.of(dataset, given, choice, settings, resources).run()
