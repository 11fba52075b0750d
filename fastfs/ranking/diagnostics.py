"""Warnings about finished scores: one for each kind of awkward feature, with a count."""

from itertools import compress

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.dataset import Dataset
from fastfs.engine.summarise import summarise
from fastfs.engine.summary import Parts
from fastfs.errors import counted, listing, warn
from fastfs.ranking.table import ScoreTable
from fastfs.scores.statistic import Scope
from fastfs.summaries.presence import Presence

#: With more classes than this, their counts would swamp the table.
_MOST_CLASSES = 12
#: Each warning, and a mask of the features that it is for.
Flaws = dict[str, Array]


def take_flaws(table: ScoreTable, earlier: Flaws) -> Flaws:
    """`earlier`, and what the statistics doubt here. The columns that served for this go."""
    flaws = dict(earlier)
    for statistic in table.statistics.values():
        for message, where in statistic.flaws(table.values).items():
            flaws[message] = np.logical_or(np.atleast_2d(where).any(0), flaws.get(message, False))
    for name in [name for name in table.values if name.startswith("_check")]:
        del table.values[name]
    return flaws


def diagnose(table: ScoreTable, dataset: Dataset, flaws: Flaws | None = None) -> list[str]:
    """Warn of the table's flaws, or of those taken from several, and return the messages."""
    messages = [
        text.format(
            count=counted(mask.sum(), "feature"), first=dataset.feature_names[mask.argmax()]
        )
        for text, mask in (take_flaws(table, {}) if flaws is None else flaws).items()
        if mask.any()
    ]
    if any(each.has_p for each in table.statistics.values()):
        messages += dataset.pvalue_warnings
    for message in messages:
        warn(message)
    return messages


def report_unscored(table: ScoreTable, scope: Scope) -> list[str]:
    """Notes on the features whose score is NaN.

    Where values are missing, also warn, and add each class's count of values.
    """
    design, score, notes = scope.design, table.leading_score, []
    if not (unscored := np.isnan(table[score])).any():
        return []
    target, rare = design.target, table.values.get("_rare", False)
    samples = target.sizes.sum()
    if design.repeats_rows and design.weights is not None:
        samples = design.weights.sum()
    incomplete = unscored & (table["n"] < samples) & np.logical_not(rare)
    if others := int(np.count_nonzero(unscored & ~incomplete)):
        causes = "constant, or below min_nonzero" if np.any(rare) else "constant or degenerate"
        notes.append(f"No {score} for {counted(others, 'feature')}: {causes}.")
    if not incomplete.any():
        return notes
    count = counted(int(incomplete.sum()), "feature")
    sides = f"{target.positive} against {target.reference}" * (target.positive is not None)
    where = f" in {sides or target.hypothesis}" * bool(target.hypothesis or target.chosen)
    message = (
        f"No {score} for {count} with missing values{where}: too few are left, or they are all "
        "equal."
    )
    if target.shares is not None or 0 < len(target.groups) <= _MOST_CLASSES:
        message += _count_values(table, scope, incomplete)
    warn(message)
    return [*notes, message]


def _count_values(table: ScoreTable, scope: Scope, incomplete: Array) -> str:
    """Add each group's count of values, and `only_in` for the features that just one group has."""
    target, presence = scope.design.target, [Presence(scope.design.grouping)]
    counts = summarise(scope.dataset.matrix, presence, _counts, scope.resources)["counts"]
    groups = [str(each) for each in target.groups]
    if target.shares is None or 2 < len(groups) <= _MOST_CLASSES:
        table.values |= {f"n_{g}": n.astype(np.int64) for g, n in zip(groups, counts, strict=True)}
    if target.shares is not None:
        sides = target.shares[::-1] > 0
        counts, groups = sides @ counts, [", ".join(compress(groups, side)) for side in sides]
        table.values["n_positive"], table.values["n_reference"] = counts.astype(np.int64)
    alone = incomplete & (np.count_nonzero(counts, axis=0) == 1)
    table.values["only_in"] = np.array([*groups, ""], object)[np.where(alone, counts.argmax(0), -1)]
    fullest = np.argsort(-counts.sum(axis=0) * alone, kind="stable")[: alone.sum()]
    names = listing(scope.dataset.feature_names[fullest], 3)
    return (
        f" {alone.sum():,} of them were seen in one group only, which may be the largest effect of "
        f"all: the column only_in marks them ({names}). If "
        'values are missing because they are low, use prepare.Impute("low") (--impute low).'
    ) * bool(alone.any())


def _counts(parts: Parts) -> Columns:
    return {"counts": parts[Presence].counts}
