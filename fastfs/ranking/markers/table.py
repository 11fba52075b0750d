"""The columns of many classes side by side, so that no step is taken once for each class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.ranking.result import column_order, directed
from fastfs.ranking.score_selection import split_column
from fastfs.scores.statistic import Statistic
from fastfs.stats.multiple_testing import benjamini_hochberg_by_row


@dataclass(frozen=True)
class MarkerTable:
    """What a `Ranking` holds, for several classes. Each column is `[class, feature]`."""

    values: Columns
    statistics: dict[str, Statistic]
    by: str
    #: What the statistics found in each class.
    notes: Sequence[list[str]]
    threads: int = 1
    #: Where each feature lies in the data. None unless only the best were kept.
    features: Array | None = None

    def __len__(self) -> int:
        return len(self.notes)

    @property
    def columns(self) -> list[str]:
        return column_order(self.values, self.statistics)

    def __getitem__(self, column: str) -> Array:
        if column not in self.values:
            self.values[column] = self._derive(*split_column(column, self.statistics))
        return self.values[column]

    def _derive(self, score: str, suffix: str) -> Array:
        if suffix == "_q":
            return benjamini_hochberg_by_row(self[f"{score}_p"])
        tail = self.statistics[score].p_values({n: v.reshape(-1) for n, v in self.values.items()})
        found = tail.p(self.threads) if suffix == "_p" else tail.log10p(self.threads)
        return found.reshape(len(self), -1)

    def order(self, k: int) -> Array:
        """The first `k` of each class's `Ranking.order`."""
        name, suffix = split_column(self.by, self.statistics)
        strength = (
            -self[f"{name}_log10p"] if suffix else self.statistics[name].strength(self.values)
        )
        keys = -directed(strength, self.values)
        if not 0 < 4 * k < keys.shape[1]:
            return np.argsort(keys, axis=1, kind="stable")[:, :k]
        cut = np.partition(keys, k - 1, axis=1)[:, k - 1 : k]
        rows, places = np.nonzero((keys <= cut) | np.isnan(cut))
        ordered = places[np.lexsort((keys[rows, places], rows))]
        return np.asarray(ordered[rows.searchsorted(np.arange(len(self)))[:, None] + np.arange(k)])

    def only_best(self, k: int) -> Self:
        """Each class's best `k`, best first, with the q-values that they have here."""
        best = self.order(k)
        flat = best + np.arange(len(self))[:, None] * self.values["n"].shape[1]
        names = dict.fromkeys([*self.columns, *self.values])
        values = {name: self[name].take(flat) for name in names}
        features = best if self.features is None else self.features.take(flat)
        return replace(self, values=values, features=features)
