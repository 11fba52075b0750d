"""Warnings about a finished ranking: one for each kind of awkward feature, with a count."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.errors import counted, warn
from fastfs.ranking.result import Ranking
from fastfs.scores.table import SCORES
from fastfs.stats.multiple import count_discoveries
from fastfs.types import Array
from fastfs_kernels.fits import INFINITE, NO_NOISE, OUT_OF_RANGE

_SIGNIFICANT = 0.05
_DIVIDED_BY_NOISE = {"t", "welch", "f", "snr", "cohens_d"}
_FLAWS = {
    INFINITE: "Infinite values in {count}, first in {first!r}: scores from means and variances "
    "are NaN there, while rank scores treat them as extremes.",
    OUT_OF_RANGE: "Values too large or too small to square in {count}, first in {first!r}: "
    "scores from means and variances are NaN there. Rescale the data.",
    NO_NOISE: "No variation within the classes in {count}, first in {first!r}: the score is "
    "infinite there, with p = 0, however small the difference. moderated_t weighs these sensibly.",
}


class Cautions:
    """Gathers what is awkward in one or more rankings of a dataset."""

    def __init__(self, dataset: Dataset, *, approximate: bool = True) -> None:
        """`approximate` says whether the user relies on the scores' own p-values."""
        self._dataset, self._approximate = dataset, approximate
        self._flawed: dict[int, Array] = {}
        self._shaky: Counter[tuple[str, str]] = Counter()
        self._has_p = False

    def inspect(self, ranking: Ranking) -> None:
        """Take the columns that are only there for this purpose out of a ranking."""
        self._has_p |= any(SCORES[name].tail for name in ranking.scores)
        flaws = ranking.take_internal("_flaws")
        for flaw in _FLAWS if flaws is not None and flaws.any() else ():
            if flaw != NO_NOISE or _DIVIDED_BY_NOISE.intersection(ranking.scores):
                self._flawed[flaw] = np.logical_or(flaws == flaw, self._flawed.get(flaw, False))
        for name in ranking.scores:
            shaky = ranking.take_internal(f"_{name}_shaky")
            if self._approximate and shaky is not None and shaky.any():
                p = ranking[f"{name}_p"]
                doubtful = p[shaky & (p < _SIGNIFICANT)]
                self._shaky[name, "p"] += len(doubtful)
                if len(doubtful):
                    self._shaky[name, "q"] += count_discoveries(doubtful, p, _SIGNIFICANT)

    def issue(self) -> list[str]:
        """Warn, and return the messages."""
        messages = list(self._messages())
        for message in messages:
            warn(message)
        return messages

    def _messages(self) -> Iterator[str]:
        for flaw, where in self._flawed.items():
            if where.any():
                first = self._dataset.feature_names[where.argmax()]
                yield _FLAWS[flaw].format(count=counted(int(where.sum()), "feature"), first=first)
        counts = [
            f"{name} gives {counted(count, 'feature')} p < 0.05 ({self._shaky[name, 'q']:,} with "
            "q < 0.05)"
            for (name, level), count in self._shaky.items()
            if level == "p" and count
        ]
        if counts:
            yield (
                f"{' and '.join(counts)} by an approximation that fails for so rare a feature or "
                "so few samples. Drop rare features with min_nonzero=5, or use permutation_test."
            )
        if self._has_p:
            yield from self._dataset.cautions
