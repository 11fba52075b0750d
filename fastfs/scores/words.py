"""Scores from how often a word is used, among all the words of a class."""

from copy import copy
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Block, Columns
from fastfs.data.blocks import frozen
from fastfs.data.entries import values_of
from fastfs.design.design import Design, Traits
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.errors import InputError
from fastfs.scores.statistic import Scope, Statistic
from fastfs.stats.tails import Tail
from fastfs.summaries.words import WordCounts, WordTable

_NO_P = (
    "keyness has no p-values where a class is one document: they come from how documents differ. "
    "For those, split the texts into chapters or the like."
)


class WordStatistic(Statistic):
    signed = True
    #: The total words in each row of the matrix.
    lengths: Array

    def given(self, scope: Scope) -> Self:
        dataset, twin = scope.dataset, copy(self)
        scale, lengths = dataset.scale, np.zeros(dataset.shape[0])
        if scale and scale.kind in ("log", "scaled"):
            raise InputError(
                f"{self.name} needs counts, but would be given {scale}. Leave out any transform, "
                'and for sequencing counts say normalize="none" (--normalize none).'
            )
        whole = dataset.all_features or dataset  # A word's rate is among all the words.
        for some, _, sums in map_tiles(whole, _lengths, scope.resources, Cost(16, 0, 16)):
            lengths[some] += sums
        if not np.isfinite(lengths).all():
            raise InputError(
                f"{self.name} needs counts, but {dataset.origin} has negative, missing or infinite "
                f"values, first in sample {dataset.sample_names[np.isfinite(lengths).argmin()]!r}."
            )
        twin.lengths = np.zeros(dataset.matrix.shape[0])
        twin.lengths[slice(None) if dataset.rows is None else dataset.rows] = lengths
        return twin

    def summary(self, design: Design) -> WordCounts:
        return WordCounts(design.grouping, frozen(self.lengths))


def _lengths(block: Block, samples: slice, features: slice) -> Array:
    """NaN for a document with a negative count."""
    sums = np.asarray(block.astype(np.float64, copy=False).sum(axis=1)).ravel()
    if not values_of(block).min(initial=0) >= 0:
        sums[(block < 0).nonzero()[0]] = np.nan
    return sums


class Keyness(WordStatistic):
    name, title, supports = "keyness", "keyness (log-likelihood G²)", Traits.CLASSES
    effect: tuple[str, float] | None = ("log_ratio", 0)
    df = 1.0

    def given(self, scope: Scope) -> Self:
        twin = super().given(scope)
        if scope.design.kind == Traits.MANY:
            twin.signed, twin.effect, twin.df = False, None, scope.design.grouping.classes - 1.0
        return twin

    def columns(self, part: WordTable) -> Columns:
        counts, words = part.counts, part.words
        g2 = log_likelihood(counts, words)
        if not self.signed:
            return {"keyness": g2, "_keyness_chi2": g2}
        rates = np.where(counts > 0, counts, 0.5) / words
        return {
            "keyness": np.where(part.effect < 0, -g2, g2),
            "log_ratio": np.where(g2 == g2, np.log2(rates[1] / rates[0]).ravel(), np.nan),
            "count_positive": counts[1].ravel(),
            "count_reference": counts[0].ravel(),
            "_keyness_chi2": g2,
        }

    def calibrate(self, columns: Columns, part: WordTable, design: Design) -> None:
        """Words come in bursts, so it is the documents that are independent."""
        tested = np.count_nonzero(part.summary.groups[0] > 1, axis=0) > 1
        chi2 = np.where(tested[:, None], columns["_keyness_chi2"].reshape(len(tested), -1), np.nan)
        floor = np.full(chi2.shape, np.nan)
        if tested.any():
            # As in `Tail.significant`.
            floor = part.among_documents(chi2, self.df + 2.326 * self.df**0.5 + 0.5)[0]
        columns["_keyness_chi2"], columns["_keyness_floor"] = chi2.ravel(), floor.ravel()

    def finish(self, columns: Columns) -> list[str]:
        untested = np.isnan(columns["_keyness_chi2"]) & ~np.isnan(columns["keyness"])
        return [_NO_P] * bool(untested.any())

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_chi2(columns["_keyness_chi2"], self.df)

    def describe(self) -> list[str]:
        units = "documents" if self.settings.calibrated else "words"
        return [
            f"Keyness compares rates among all words, and its test takes {units} as independent."
        ]


def log_likelihood(counts: Array, words: Array) -> Array:
    """G², flat. Both have the groups first."""
    total, shares = counts.sum(axis=0), words / words.sum(axis=0)
    expected = total * shares
    excess = counts - expected
    cells = _deviance(excess, expected) + _deviance(-excess, words - expected)
    scored = (total > 0) & (np.count_nonzero(words, axis=0) > 1)
    return np.where(scored, np.maximum(2 * cells.sum(axis=0), 0), np.nan).ravel()


def _deviance(excess: Array, expected: Array) -> Array:
    """A cell's O ln(O / E). The cell of all other words is huge, so O itself would lose digits."""
    ratio = excess / expected
    return np.where((expected > 0) & (ratio > -1), (expected + excess) * np.log1p(ratio), 0)


class WeightedLogOdds(WordStatistic):
    name, title, supports = "weighted_log_odds", "weighted log odds (z)", Traits.TWO
    effect = ("weighted_log_odds", 0)

    def columns(self, part: WordTable) -> Columns:
        counts, words = (each + each.sum(axis=0) for each in (part.counts, part.words))
        odds = np.log(counts / (words - counts))
        z = (odds[1] - odds[0]) / np.sqrt((1 / counts).sum(axis=0))
        return {"weighted_log_odds": np.where(part.words.all(axis=0), z, np.nan).ravel()}
