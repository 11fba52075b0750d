"""`markers`: what sets each class apart."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from fastfs._utils.types import (
    Array,
    Binning,
    Bins,
    Cluster,
    Covariates,
    Data,
    Label,
    PerSample,
    PValues,
)
from fastfs.data.scale import Scale
from fastfs.depth.scoring import Normalize, opened_for_scoring
from fastfs.design.batches import Batches
from fastfs.design.covariates import annotation_names
from fastfs.design.design import Design
from fastfs.design.guides import Targets
from fastfs.design.marker_groups import MarkerGroups
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, recorded, unknown, whole_number
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.diagnostics import Flaws, diagnose, take_flaws
from fastfs.ranking.markers.fold_changes import Filters, FoldChange, like_cells, scale_of_cells
from fastfs.ranking.markers.result import Markers
from fastfs.ranking.scale_advice import advise_on_scale
from fastfs.ranking.score_selection import ScoreSelection, for_corpus
from fastfs.ranking.table import ScoreTable
from fastfs.scores.linear import GroupMeans
from fastfs.scores.statistic import Settings, Statistic

_DEFAULT_SCORES = ("auc", "welch")
_DIRECTIONS = ("up", "down", "both")
#: About how many bytes one score's columns take for a feature, and one ranking's sorting.
_SCORE_BYTES, _SORTING_BYTES = 40, 120
#: So many values of each column are worked on at a time, to stay in cache.
_TABLE_CELLS = 1 << 17
#: A guide agrees with its target if its own p-value is below this.
_AGREEING = 0.05


def markers(
    data: Data,
    y: "PerSample | None" = None,
    *,
    scores: str | Iterable[str] | None = None,
    by: str | None = None,
    reference: Label | Iterable[Label] = None,
    groups: Label | Iterable[Label] = None,
    targets: "Targets | None" = None,
    batch: "Covariates | None" = None,
    conserved: bool = False,
    direction: Literal["up", "down", "both"] = "up",
    top: int | None = None,
    min_share: float | None = None,
    min_log2fc: float | None = None,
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

    On cells the table also has ``log2fc``, the ratio of the two groups' means with any logarithm
    undone, and ``nonzero_positive`` and ``nonzero_reference``, the share of each that is not zero.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features: anything that `rank` takes.
    y : array-like or str, optional
        Each sample's class, or the name of an annotation. By default the label that the data
        carries. If samples have lists of labels, or `y` is a table of 0 and 1 with a column for
        each label, each label is ranked against the samples that lack it.
    scores : str or list of str, default ("auc", "welch")
        Any of `rank`'s scores for two groups. For a corpus, ``keyness`` leads the default ones.
    by : str, optional
        The score, or its p-value, that orders the features. By default the first.
    reference : label or list of labels, optional
        The class to compare with, or several together, such as the controls of a screen. By
        default the rest.
    groups : label or list of labels, optional
        Rank only these classes, in this order. The others stay in the rest.
    targets : mapping, DataFrame, path or str, optional
        Each guide's target gene, where the classes are guides: a table, or an annotation's name.
        The result is then for each target, whose guides are pooled. The column ``guides`` counts
        them, and ``guides_agreeing`` those that on their own differ from `reference` in the same
        direction, with p < 0.05. That takes a second scan.
    batch : array-like, str or list of str, optional
        Compare samples only within a batch, such as a donor or a bin of depth, and pool the
        batches, as in `rank`. ``welch`` then leaves the default scores. Means, shares and
        ``log2fc`` weigh the batches alike for both groups.
    conserved : bool, default False
        With `batch`, give a test's least effect and greatest p-value in any batch that has enough
        samples of each group: 20, or half as many as is usual for the class, but at least 3. The
        column ``batches`` counts those. Other columns stay pooled.
    direction : {"up", "down", "both"}, default "up"
        Which features come first: those higher in the class, those lower, or the strongest of
        either kind.
    top : int, optional
        Keep only each class's best, with the q-values that they have among all features. Classes
        are then taken in as many scans as `memory` requires.
    min_share : float, optional
        List only the features that are not zero in this share of one of the two groups.
    min_log2fc : float, optional
        List only the features whose ``log2fc`` is this large, in the `direction`; with
        ``keyness``, whose ``log_ratio`` is. Both filters come before `top`, and change no q-value.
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
    usual = _DEFAULT_SCORES if batch is None else ("auc",)
    choice = ScoreSelection.of(usual if scores is None else scores, by)
    settings = Settings(min_nonzero, bins, binning, trend, p_values)
    resources = Resources.of(threads, memory, progress, client)
    filters = Filters(min_share, min_log2fc)
    if direction not in _DIRECTIONS:
        raise unknown("direction", direction, _DIRECTIONS)
    if top is not None:
        whole_number("top", top, 1)
    if conserved and batch is None:
        raise InputError("conserved needs batch (--batch): the batches that must all agree.")
    named = [y, *annotation_names(batch)]
    with (
        recorded() as warned,
        opened_for_scoring(data, *named, normalize=normalize, resources=resources) as dataset,
    ):
        classes = MarkerGroups.of(dataset, y, groups, reference, targets)
        batches = None if batch is None else Batches.of(batch, dataset, conserved)
        if scores is None and dataset.is_corpus:
            choice = ScoreSelection.of(for_corpus(usual, classes.target), by)
        first = Design.of(dataset, classes.comparison(classes.chosen[0]), batches=batches)
        analysis = Analysis.of(dataset, first, choice, settings, resources)
        if batches:
            classes = replace(classes, notes=(*classes.notes, *batches.check(classes, dataset)))
        advise_on_scale(analysis)
        extras, scale = _beside_the_scores(analysis, filters)
        analysis = replace(analysis, extras=extras)
        return rank_classes(analysis, classes, direction, top, scale, warned, filters)


def _beside_the_scores(
    analysis: Analysis, filters: Filters
) -> tuple[tuple[Statistic, ...], Scale | None]:
    """The means and fold changes that suit the values, and the values' scale."""
    dataset, resources, statistics = analysis.dataset, analysis.resources, analysis.statistics
    by_means = any(each.needs_scale for each in statistics.values())
    means = GroupMeans("" if by_means else "_")
    words = all(each.presence_only for each in statistics.values()) and dataset.source is None
    words |= dataset.is_corpus and not by_means
    cells = not (words or dataset.is_corpus) and like_cells(dataset, resources.memory)
    if filters.given or cells:
        scale, count = scale_of_cells(dataset, resources)
        changes = FoldChange(scale, count, ratio="keyness" not in statistics)
        filters.check(changes)
        return (means, changes), scale
    if words and not analysis.design.batches:
        return (), dataset.scale
    return (means,), dataset.likely_scale(resources.memory)


def rank_classes(
    analysis: Analysis,
    classes: MarkerGroups,
    direction: str,
    top: int | None,
    scale: Scale | None,
    warned: Sequence[str] = (),
    filters: Filters = Filters(),  # noqa: B008
) -> Markers:
    """Scan, and warn of what is doubtful. `warned` is collecting the warnings, for the notes."""
    dataset, resources = analysis.dataset, analysis.resources
    size = len(classes.chosen)
    if top is not None:
        size = _classes_per_scan(analysis)
        resources = resources.halved()
    directed = direction != "both" or classes.guides is not None
    analysis = replace(analysis, resources=resources, directed=directed)
    cells = min(_TABLE_CELLS, resources.memory // 4 // _SORTING_BYTES)
    step, tables = max(cells // dataset.shape[1], 1), []
    class_notes, flaws = list[list[str]](), Flaws()
    for start in range(0, len(classes.chosen), size):
        table, notes = _scan(analysis, classes, some := classes.chosen[start : start + size])
        if classes.guides is not None:
            _add_agreement(table, analysis, some, *classes.guides)
        if direction == "down":
            table.values["_direction"] *= -1
        elif direction == "both":
            table.values.pop("_direction", None)
        if filters.given:
            table.values["_listed"] = filters.passed(table.values, direction)
        class_notes, flaws = class_notes + notes, take_flaws(table, flaws)
        tables += [part if top is None else part.only_best(top) for part in table.split(step)]
        del table  # The next scan needs its memory.
    found = diagnose(tables[0], dataset, flaws)
    made = [line for each in analysis.extras for line in each.describe()] + filters.describe()
    shared = list(dict.fromkeys([*dataset.notes, *classes.notes, *warned, *found, *made]))
    provenance = replace(analysis.provenance, scale=scale)
    provenance.options.update(filters.given)
    return Markers(tables, classes, provenance, direction, shared, class_notes)


def _scan(
    analysis: Analysis, classes: MarkerGroups, some: Sequence[int]
) -> tuple[ScoreTable, list[list[str]]]:
    grouping = classes.grouping(analysis.dataset, some)
    design = Design(classes.target, grouping, batches=analysis.design.batches)
    analysis = replace(analysis, design=design)
    return analysis.finish(analysis.scan())


def _add_agreement(
    table: ScoreTable, analysis: Analysis, some: Sequence[int], guides: MarkerGroups, targets: Array
) -> None:
    """Test each guide of the table's targets on its own, by the leading test or else the first."""
    scores = analysis.statistics
    tests = [name for name in (table.leading_score, *scores) if scores[name].has_p]
    if not tests:
        raise InputError("targets needs a score with p-values, such as auc, to test each guide.")
    choice = ScoreSelection({tests[0]: scores[tests[0]]}, tests[0])
    alone, rows = replace(analysis, choice=choice, extras=()), {c: n for n, c in enumerate(some)}
    own, size = [code for code in guides.chosen if targets[code] in rows], _classes_per_scan(alone)
    total, agreeing = np.zeros((len(table), 1), np.int32), np.zeros(table["n"].shape, np.int32)
    for start in range(0, len(own), size):
        found, _ = _scan(alone, guides, part := own[start : start + size])
        for code, p, way in zip(part, found[f"{tests[0]}_p"], found["_direction"], strict=True):
            row = rows[targets[code]]
            total[row] += (p == p).any()  # Else it shares no batch with the reference.
            agreeing[row] += (p < _AGREEING) & (way == table["_direction"][row])
    table.values |= {"guides": np.broadcast_to(total, agreeing.shape), "guides_agreeing": agreeing}


def _classes_per_scan(analysis: Analysis) -> int:
    """How many classes' columns fit in half of the budget. The scan has the other half."""
    features = analysis.dataset.shape[1]
    scores = len(analysis.statistics) + len(analysis.extras[1:])
    budget = analysis.resources.memory // 2 - features * _SORTING_BYTES
    return max(1, budget // (features * (scores * _SCORE_BYTES + 16)))
