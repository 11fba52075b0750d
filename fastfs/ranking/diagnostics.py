"""Warnings about finished rankings: one for each kind of awkward feature, with a count."""

from collections.abc import Iterator

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.errors import counted, warn
from fastfs.ranking.markers.table import MarkerTable
from fastfs.ranking.result import Ranking


class Diagnostics:
    """Gathers what the statistics find doubtful in one or more rankings of a dataset."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._flawed: dict[str, Array] = {}
        self._has_p = False

    def inspect(self, ranking: Ranking | MarkerTable) -> None:
        """Look at one or many rankings, and drop the columns that served only for this."""
        columns = ranking.values
        for statistic in ranking.statistics.values():
            self._has_p |= statistic.has_p
            for message, where in statistic.flaws(columns).items():
                anywhere = np.atleast_2d(where).any(axis=0)
                self._flawed[message] = np.logical_or(anywhere, self._flawed.get(message, False))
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
        if self._has_p:
            yield from self._dataset.pvalue_warnings
