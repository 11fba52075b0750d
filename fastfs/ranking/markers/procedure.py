"""`markers`: what sets each class apart."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from fastfs._utils.types import Binning, Bins, Cluster, Data, Label, PerSample, PValues
from fastfs.depth.scoring import Normalize, opened_for_scoring
from fastfs.design.design import Design
from fastfs.design.marker_groups import MarkerGroups
from fastfs.engine.resources import Resources
from fastfs.errors import recorded, unknown, whole_number
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.diagnostics import Flaws, diagnose, take_flaws
from fastfs.ranking.markers.result import Markers
from fastfs.ranking.scale_advice import advise_on_scale
from fastfs.ranking.score_selection import ScoreSelection
from fastfs.scores.linear import GroupMeans, UnlistedMeans
from fastfs.scores.statistic import Settings, Statistic

_DEFAULT_SCORES = ("auc", "welch")
_DIRECTIONS = ("up", "down", "both")
#: About how many bytes one score's columns take for a feature, and one ranking's sorting.
_SCORE_BYTES, _SORTING_BYTES = 40, 120
#: So many values of each column are worked on at a time, to stay in cache.
_TABLE_CELLS = 1 << 17


def markers(
    data: Data,
    y: "PerSample | None" = None,
    *,
    scores: str | Iterable[str] | None = None,
    by: str | None = None,
    reference: Label = None,
    groups: Label | Iterable[Label] = None,
    direction: Literal["up", "down", "both"] = "up",
    top: int | None = None,
    normalize: Normalize = "auto",
    p_values: PValues = "calibrated",
    min_nonzero: int = 0,
    bins: Bins = "auto",
    binning: Binning = "quantile",
    trend: bool = False,
    threads: int | None = None,
    memory: str | int = "1GB",
    progress: bool = False,
    client: Cluster = None,
) -> Markers:
    """Rank the features for each class, against the rest or a reference, from one scan.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features: anything that `rank` takes.
    y : array-like or str, optional
        Each sample's class, or the name of an annotation. By default the label that the data
        carries. If samples have lists of labels, or `y` is a table of 0 and 1 with a column for
        each label, each label is ranked against the samples that lack it.
    scores : str or list of str, default ("auc", "welch")
        Any of `rank`'s scores for two groups.
    by : str, optional
        The score, or its p-value, that orders the features. By default the first.
    reference : optional
        The class to compare with, such as the controls of a screen. By default the rest.
    groups : label or list of labels, optional
        Rank only these classes, in this order. The others stay in the rest.
    direction : {"up", "down", "both"}, default "up"
        Which features come first: those higher in the class, those lower, or the strongest of
        either kind.
    top : int, optional
        Keep only each class's best, with the q-values that they have among all features. Classes
        are then taken in as many scans as `memory` requires.
    normalize : {"auto", "none"}, default "auto"
        Sequencing counts, from a source that says so, are scored as logarithms: of counts per
        10,000 for cells, and of TMM counts per million for bulk samples. "none" leaves them raw.
    p_values : {"calibrated", "textbook"}, default "calibrated"
        Calibrated p-values also hold for sparse, tied or skewed features and for few samples.
        The textbook's are those of SciPy and R.
    min_nonzero : int, default 0
        Do not score a feature with fewer non-zero values in the two groups together.
    bins : int or "auto", default "auto"
        The number of bins for ``mi``.
    binning : {"quantile", "width"}, default "quantile"
        How ``mi`` places its bins.
    trend : bool, default False
        Let the prior variance of ``moderated_t`` follow the mean.
    threads : int, optional
        By default one for each core.
    memory : str or int, default "1GB"
        The working memory. Without `top`, the result comes on top of it.
    progress : bool, default False
        Show a progress bar.
    client : dask.distributed.Client, optional
        Run the scan on a cluster.

    Returns
    -------
    Markers
        A mapping from each class to its `Ranking`, in the order of a Categorical's categories,
        or else sorted.

    References
    ----------
    - Mann and Whitney (1947). On a test of whether one of two random variables is stochastically
      larger than the other. Ann Math Stat 18, 50-60.
    - Welch (1947). The generalization of Student's problem when several different population
      variances are involved. Biometrika 34, 28-35.

    Examples
    --------
    >>> import fastfs
    >>> X = [[5, 1], [6, 2], [7, 1], [0, 2], [1, 1], [0, 2], [6, 9], [5, 8], [7, 9]]
    >>> guide = ["control"] * 3 + ["a"] * 3 + ["b"] * 3
    >>> found = fastfs.markers(X, guide, scores="t", reference="control", direction="both")
    >>> found.top(1)[["class", "mean_diff"]].round(1)  # doctest: +NORMALIZE_WHITESPACE
            class  mean_diff
    feature
    0           a       -5.7
    1           b        7.3
    """
    choice = ScoreSelection.of(_DEFAULT_SCORES if scores is None else scores, by)
    settings = Settings(min_nonzero, bins, binning, trend, p_values)
    resources = Resources.of(threads, memory, progress, client)
    if direction not in _DIRECTIONS:
        raise unknown("direction", direction, _DIRECTIONS)
    if top is not None:
        whole_number("top", top, 1)
    with (
        recorded() as warned,
        opened_for_scoring(data, y, normalize=normalize, resources=resources) as dataset,
    ):
        classes = MarkerGroups.of(dataset, y, groups, reference)
        first = Design.of(dataset, classes.comparison(classes.chosen[0]))
        analysis = Analysis.of(dataset, first, choice, settings, resources)
        statistics = analysis.statistics.values()
        extras: tuple[Statistic, ...] = (UnlistedMeans(),)
        if any(each.needs_scale for each in statistics):
            extras = (GroupMeans(),)
        advise_on_scale(analysis)
        if all(each.presence_only for each in statistics) and dataset.source is None:
            extras = ()  # Words, for which nobody will want a fold change.
        return rank_classes(replace(analysis, extras=extras), classes, direction, top, warned)


def rank_classes(
    analysis: Analysis, classes: MarkerGroups, direction: str, top: int | None, warned: list[str]
) -> Markers:
    """Scan, and warn of what is doubtful. `warned` is collecting the warnings, for the notes."""
    dataset, resources = analysis.dataset, analysis.resources
    size = len(classes.chosen)
    if top is not None:
        size = _classes_per_scan(dataset.shape[1], len(analysis.statistics), resources.memory)
        resources = resources.halved()
    analysis = replace(analysis, resources=resources, directed=direction != "both")
    cells = min(_TABLE_CELLS, resources.memory // 4 // _SORTING_BYTES)
    step, tables = max(cells // dataset.shape[1], 1), []
    class_notes, flaws = list[list[str]](), Flaws()
    for start in range(0, len(classes.chosen), size):
        grouping = classes.grouping(dataset, classes.chosen[start : start + size])
        batch = replace(analysis, design=Design(classes.target, grouping))
        table, notes = batch.finish(batch.scan())
        if direction == "down":
            table.values["_direction"] *= -1
        class_notes, flaws = class_notes + notes, take_flaws(table, flaws)
        tables += [part if top is None else part.only_best(top) for part in table.split(step)]
        del table  # The next batch needs its memory.
    found = diagnose(tables[0], dataset, flaws)
    scale = dataset.likely_scale(resources.memory) if analysis.extras else dataset.scale
    shared = list(dict.fromkeys([*dataset.notes, *warned, *found]))
    provenance = replace(analysis.provenance, scale=scale)
    return Markers(tables, classes, provenance, direction, shared, class_notes)


def _classes_per_scan(features: int, scores: int, memory: int) -> int:
    """How many classes' columns fit in half of the budget. The scan has the other half."""
    budget = memory // 2 - features * _SORTING_BYTES
    return max(1, budget // (features * (scores * _SCORE_BYTES + 16)))
