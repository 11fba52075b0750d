"""Features without a score: how many, why, and in which classes their values are."""

import numpy as np

from fastfs._utils.types import Columns
from fastfs.data.matrix import Matrix
from fastfs.design.design import Design
from fastfs.engine.resources import Resources
from fastfs.engine.summarise import summarise
from fastfs.engine.summary import Parts
from fastfs.errors import counted, warn
from fastfs.ranking.result import Ranking
from fastfs.summaries.presence import Presence

#: With more classes than this, their counts would swamp the table.
_MOST_CLASSES = 12


def report_unscored(ranking: Ranking, matrix: Matrix, design: Design, resources: Resources) -> None:
    """Add a note on the features whose score is NaN.

    Where values are missing, also warn, and add each class's count of values.
    """
    score, unscored = ranking.leading_score, ranking.unscored
    if not np.count_nonzero(unscored):
        return
    target, rare = design.target, ranking.values.get("_rare", False)
    samples = target.sizes.sum()
    if design.repeats_rows and design.weights is not None:
        samples = design.weights.sum()
    incomplete = unscored & (ranking["n"] < samples) & np.logical_not(rare)
    if others := int(np.count_nonzero(unscored & ~incomplete)):
        causes = "constant, or below min_nonzero" if np.any(rare) else "constant or degenerate"
        ranking.notes.append(f"No {score} for {counted(others, 'feature')}: {causes}.")
    if not incomplete.any():
        return
    count = counted(int(incomplete.sum()), "feature")
    message = (
        f"No {score} for {count} with missing values: too few are left, or they are all equal."
    )
    if 0 < len(target.groups) <= _MOST_CLASSES:
        counts = summarise(matrix, [Presence(design.grouping)], _counts, resources)["counts"]
        plain = len(target.groups) == 2 and target.positive is not None
        names = ["reference", "positive"] if plain else target.groups
        for name, values in list(zip(names, counts, strict=True))[:: -1 if plain else 1]:
            ranking.add_column(f"n_{name}", values.astype(np.int64))
        if alone := np.count_nonzero(incomplete & (np.count_nonzero(counts, axis=0) == 1)):
            message += (
                f" {alone:,} of them were seen in one group only, which may be the largest effect "
                f"of all: see the columns n_{names[1]} and n_{names[0]}. If values are missing "
                'because they are low, use prepare.Impute("low") (--impute low).'
            )
    warn(message)
    ranking.notes.append(message)


def _counts(parts: Parts) -> Columns:
    return {"counts": parts[Presence].counts}
