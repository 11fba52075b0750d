"""Which of a ranking's columns play which part when it is shown."""

from fastfs.ranking.result import Ranking
from fastfs.scores.table import STATISTICS

#: Signed columns, with the value that means no effect.
EFFECTS = dict(each.effect for each in STATISTICS.values() if each.effect)
#: The first choices for a score that has no effect size of its own.
_PREFERRED = ("mean_diff", "r", "spearman", "auc", "log_odds", "bns")


def tested_score(ranking: Ranking) -> str | None:
    """The leading score if it has p-values, or else the first that has."""
    return next(iter(ranking.tests), None)


def effect_column(ranking: Ranking, score: str) -> str | None:
    """The signed column that goes best with a score."""
    statistic = ranking.statistics.get(score)
    own = statistic.effect[:1] if statistic and statistic.effect else ()
    return next((name for name in (*own, *_PREFERRED, *EFFECTS) if name in ranking), None)
