"""`ScoreTable`: the columns behind a result, their p-values, and their order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.ranking.score_selection import split_column
from fastfs.scores.linear import interval
from fastfs.scores.statistic import Statistic
from fastfs.stats.multiple_testing import adjust


@dataclass
class ScoreTable:
    """Each column is `[feature]`, or `[class, feature]` so that no step goes class by class."""

    #: Those whose names start with "_" are internal. A p column that is given is kept.
    values: Columns
    statistics: dict[str, Statistic]
    by: str
    threads: int = 1
    #: Where each feature lies in the data. None unless only the best were kept.
    features: Array | None = None
    #: The table that this is a row of, and which. It works out p-values for all its rows at once.
    parent: "tuple[ScoreTable, int] | None" = None

    def __len__(self) -> int:
        return len(self.values["n"])

    @property
    def columns(self) -> list[str]:
        """Each score is followed by its p-values, and `n` comes last."""
        listed = []
        for name in (name for name in self.values if name != "n" and not name.startswith("_")):
            listed.append(name)
            if name in self.statistics and self.statistics[name].has_p:
                listed += [f"{name}_p", f"{name}_log10p", f"{name}_q"]
        return [*dict.fromkeys(listed), "n"]

    @property
    def leading_score(self) -> str:
        return split_column(self.by, self.statistics)[0]

    def __getitem__(self, column: str) -> Array:
        if column not in self.values:
            self.values[column] = self._derive(column)
        return self.values[column]

    def _derive(self, column: str) -> Array:
        if self.parent is not None:
            return np.asarray(self.parent[0][column][self.parent[1]])
        score, suffix = split_column(column, self.statistics)
        if suffix == "_q":
            return adjust(self[f"{score}_p"])
        tail = self.statistics[score].p_values(self._flat)
        found = tail.p(self.threads) if suffix == "_p" else tail.log10p(self.threads)
        return found.reshape(self["n"].shape)

    def add_interval(self) -> None:
        """Follow `mean_diff` with its interval by the leading test, or else by the first."""
        values = self.values
        if tests := [s for s in (self.leading_score, *self.statistics) if f"_{s}_se" in values]:
            df = self.statistics[tests[0]].tail(values).df2
            found = interval(values["mean_diff"], values[f"_{tests[0]}_se"], df)
            earlier = dict(takewhile(lambda item: item[0] != "mean_diff", values.items()))
            self.values = earlier | found | values | found

    def order_by_evidence(self) -> Iterable[int]:
        """Add `_merit` where the features' numbers of values differ. Say in which rows."""
        (score, by_p), n = split_column(self.by, self.statistics), self["n"]
        if by_p or n.min() == n.max():
            return ()
        strength = self.strength(score)
        scored = {"axis": -1, "where": strength == strength, "keepdims": True}
        gaps = n.min(**scored, initial=n.max()) < n.max(**scored, initial=0)
        if not gaps.any() or (evidence := self.statistics[score].evidence(self._flat)) is None:
            return ()
        self.values["_merit"] = np.where(gaps, evidence.reshape(n.shape), strength)
        return np.flatnonzero(gaps)

    @property
    def _flat(self) -> Columns:
        return {name: values.reshape(-1) for name, values in self.values.items()}

    def strength(self, column: str) -> Array:
        """A score or its p-value, turned so that higher is better."""
        score, suffix = split_column(column, self.statistics)
        if not suffix:
            return self.statistics[score].strength(self.values)
        untested = np.isnan(logs := self[f"{score}_log10p"]).all(axis=-1, keepdims=True)
        # Keyness of a single document has no p-values, but still an order.
        return np.where(untested, self.strength(score), -logs) if untested.any() else -logs

    @property
    def merit(self) -> Array:
        """The strength, or `_merit` if there is one, with the sign of any `_direction`."""
        merit = self.values["_merit"] if "_merit" in self.values else self.strength(self.by)
        direction = self.values.get("_direction")
        merit = merit if direction is None else np.abs(merit) * direction
        if "_listed" in self.values:  # The others come last, even after NaN.
            merit = np.where(self["_listed"], np.where(np.isnan(merit), -np.inf, merit), np.nan)
        return np.asarray(merit)

    @property
    def listed(self) -> int:
        """How many of one class's features pass its filters. They come first in the order."""
        return int(self["_listed"].sum()) if "_listed" in self.values else len(self)

    def split(self, step: int) -> Iterator[Self]:
        """Views of so many classes each."""
        for start in range(0, len(self), step):
            yield replace(self, values={n: v[start : start + step] for n, v in self.values.items()})

    def row(self, row: int) -> Self:
        values = {name: column[row] for name, column in self.values.items()}
        features = None if self.features is None else self.features[row]
        if features is not None and (listed := values.get("_listed")) is not None:
            values, features = {name: v[listed] for name, v in values.items()}, features[listed]
        return replace(self, values=values, features=features, parent=(self, row))

    def only_best(self, k: int) -> Self:
        """Each class's best `k`, best first, with the q-values that they have here."""
        best = _lowest(-self.merit, k)
        flat = best + np.arange(len(self))[:, None] * self["n"].shape[1]
        names = dict.fromkeys([*self.columns, *self.values])
        values = {name: self[name].take(flat) for name in names}
        features = best if self.features is None else self.features.take(flat)
        return replace(self, values=values, features=features)


def _lowest(keys: Array, k: int) -> Array:
    """The first `k` of each row's stable order."""
    if not 0 < 4 * k < keys.shape[1]:
        return np.argsort(keys, axis=1, kind="stable")[:, :k]
    cut = np.partition(keys, k - 1, axis=1)[:, k - 1 : k]
    rows, places = np.nonzero((keys <= cut) | np.isnan(cut))
    ordered = places[np.lexsort((keys[rows, places], rows))]
    return np.asarray(ordered[rows.searchsorted(np.arange(len(keys)))[:, None] + np.arange(k)])
