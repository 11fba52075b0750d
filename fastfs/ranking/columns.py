"""Which of a ranking's columns play which part when it is shown."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastfs.ranking.result import Ranking

#: Signed columns, best first as a measure of effect, with the value that means no effect.
EFFECTS = {"mean_diff": 0, "r": 0, "spearman": 0, "auc": 0.5, "log_odds": 0, "bns": 0, "snr": 0}


def tested_score(ranking: "Ranking") -> str | None:
    """The leading score if it has p-values, or else the first that has."""
    scores = (ranking.leading_score, *ranking.scores)
    return next((score for score in scores if f"{score}_log10p" in ranking), None)


def effect_column(ranking: "Ranking", score: str) -> str | None:
    """The signed column that goes best with a score."""
    return next((name for name in (score, *EFFECTS) if name in EFFECTS and name in ranking), None)
