"""`rank` with `compare`: a ranking for each of several contrasts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fastfs.data.dataset import Dataset
from fastfs.design.arguments import DesignArguments
from fastfs.design.build import build_design
from fastfs.design.design import Traits
from fastfs.engine.resources import Resources
from fastfs.errors import listing
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.rankings import Rankings
from fastfs.ranking.result import Ranking
from fastfs.ranking.scale_advice import advise_on_scale
from fastfs.ranking.score_selection import ScoreSelection
from fastfs.scores.statistic import Settings, Statistic


def rank_each(
    dataset: Dataset,
    comparisons: Mapping[Any, DesignArguments],
    choice: ScoreSelection,
    settings: Settings,
    resources: Resources,
    warned: list[str],
) -> Rankings[Ranking]:
    """Every comparison is checked before any is scanned. `warned` is what the call has said."""
    planned = {
        name: _planned(dataset, given, choice, settings, resources)
        for name, given in comparisons.items()
    }
    for analysis in next(iter(planned.values())):
        advise_on_scale(analysis)
    advice = list(warned)
    prepared: dict[str, Statistic] = {}
    found: dict[tuple[Any, ...], Ranking] = {}
    for name, parts in planned.items():
        found[name,] = ranking = _joined(*(part.run(prepared) for part in parts))
        ranking.add_notes(*advice)
    return Rankings(found)


def _planned(
    dataset: Dataset,
    given: DesignArguments,
    choice: ScoreSelection,
    settings: Settings,
    resources: Resources,
) -> list[Analysis]:
    """One analysis, or two if some scores take no contrast. The first orders the features."""
    design = build_design(dataset, given)
    sides = design.target.sides
    if dataset.is_corpus and not choice.listed and design.traits == Traits.COEFFICIENT and sides:
        choice = ScoreSelection.of("keyness,t", choice.by or None)
    alone = {n: each for n, each in choice.named.items() if design.kind not in each.supports}
    if not alone or design.kind != Traits.COEFFICIENT or sides is None:
        return [Analysis.of(dataset, design, choice, settings, resources).with_estimates()]
    two = replace(given, contrast=None, positive=sides[1], reference=sides[0])
    shared = {n: each for n, each in choice.named.items() if n not in alone}
    by = choice.by or next(iter(choice.listed))
    leading, parts = choice.leading.name, list[Analysis]()
    for own, scores in ((design, shared), (two, alone)):
        if scores:
            some = ScoreSelection(scores, by * (leading in scores))
            trend = settings.trend and (scores is shared or not shared)
            part = Analysis.of(dataset, own, some, replace(settings, trend=trend), resources)
            parts.insert(0 if leading in scores else 1, part)
    estimating = max(parts, key=Analysis.gives_difference)
    parts = [part.with_estimates() if part is estimating else part for part in parts]
    return [replace(part, reports_unscored=place == 0) for place, part in enumerate(parts)]


def _joined(ranking: Ranking, other: Ranking | None = None) -> Ranking:
    if other is None:
        return ranking
    table = ranking.table
    # The second's p-values are worked out first, while it has its own `n`.
    theirs = {column: other[column] for column in other.columns} | other.table.values
    table.values |= {n: v for n, v in theirs.items() if n not in table.values and n != "_merit"}
    alone = (ranking if ranking.design.kind == Traits.TWO else other).scores
    table.statistics |= other.statistics
    ranking.scores += other.scores
    ranking.options |= other.options
    note = f"Only the samples of the two classes count in {listing(alone)}."
    ranking.add_notes(*other.notes, note)
    return ranking
