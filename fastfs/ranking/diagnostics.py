"""Warnings about finished rankings: one for each kind of awkward feature, with a count."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.errors import counted, warn
from fastfs.ranking.markers.table import MarkerTable
from fastfs.ranking.result import Ranking
from fastfs.stats.multiple_testing import count_discoveries

_SIGNIFICANT = 0.05
#: How many of the best features are checked for missing values.
_TOP = 20


class Diagnostics:
    """Gathers what the statistics find doubtful in one or more rankings of a dataset."""

    def __init__(self, dataset: Dataset, *, approximate: bool = True) -> None:
        """`approximate` says whether the user relies on the scores' own p-values."""
        self._dataset, self._approximate = dataset, approximate
        self._flawed: dict[str, Array] = {}
        #: By remedy and score: unreliable p-values below 0.05, and those whose q is too.
        self._unreliable: dict[str, dict[str, Counter[str]]] = defaultdict(dict)
        self._has_p = False

    def inspect(self, ranking: Ranking | MarkerTable) -> None:
        """Look at one or many rankings, and drop the columns that served only for this."""
        columns = ranking.values
        for name, statistic in ranking.statistics.items():
            self._has_p |= statistic.has_p
            for message, where in (
                statistic.flaws(columns) | _mostly_missing_warning(ranking, name)
            ).items():
                anywhere = np.atleast_2d(where).any(axis=0)
                self._flawed[message] = np.logical_or(anywhere, self._flawed.get(message, False))
            unreliable = statistic.unreliable(columns) if self._approximate else None
            if unreliable is not None and unreliable.any():
                table = np.atleast_2d(ranking[f"{name}_p"])
                flagged = unreliable & (table < _SIGNIFICANT)
                for row in np.flatnonzero(flagged.any(axis=1)):
                    p, doubtful = table[row], table[row][flagged[row]]
                    counts = self._unreliable[statistic.remedy].setdefault(name, Counter())
                    counts.update(p=len(doubtful), q=count_discoveries(doubtful, p, _SIGNIFICANT))
        for name in [name for name in columns if name.startswith("_check")]:
            del columns[name]

    def issue(self) -> list[str]:
        """Warn, and return the messages."""
        messages = list(self._messages())
        for message in messages:
            warn(message)
        return messages

    def _messages(self) -> Iterator[str]:
        for message, where in self._flawed.items():
            if where.any():
                first = self._dataset.feature_names[where.argmax()]
                yield message.format(count=counted(int(where.sum()), "feature"), first=first)
        for remedy, scores in self._unreliable.items():
            counts = " and ".join(
                f"{name} gives {counted(count['p'], 'feature')} p < 0.05 ({count['q']:,} with "
                "q < 0.05)"
                for name, count in scores.items()
            )
            yield (
                f"{counts} by an approximation that fails for so rare a feature or so few "
                f"samples. {remedy}"
            )
        if self._has_p:
            yield from self._dataset.pvalue_warnings


def _mostly_missing_warning(ranking: Ranking | MarkerTable, score: str) -> dict[str, Array]:
    """A warning if `score` orders the ranking, and puts features that are mostly missing on top."""
    statistic, n = ranking.statistics[score], ranking["n"]
    if not (statistic.favours_missing and ranking.by == score and 2 * n.min() < n.max()):
        return {}
    n, k = np.atleast_2d(n), min(_TOP, -(-n.shape[-1] // 10))
    best = ranking.order[None, :k] if isinstance(ranking, Ranking) else ranking.order(k)
    mostly_missing = 2 * np.take_along_axis(n, best, 1) < n.max(axis=1, keepdims=True)
    where = np.zeros(n.shape[1], bool)
    where[best[mostly_missing & (4 * mostly_missing.sum(axis=1, keepdims=True) >= k)]] = True
    remedy = f'Order with by="{score}_p"' if statistic.has_p else "Drop them, or order by a p-value"
    message = (
        f"Most values are missing in {{count}} among the best by {score}, first in {{first!r}}: "
        f"with few values, a feature can score high by chance. {remedy}."
    )
    return {message: where}
