"""Scores under many arrangements at once. Their class sums are one matrix product."""

from dataclasses import dataclass

import numpy as np

from fastfs.data.blocks import to_dense
from fastfs.engine.request import Design, Need
from fastfs.engine.summary import Summary
from fastfs.ranking.target import Target
from fastfs.scores.table import SCORES, strength_of
from fastfs.types import Array, Block
from fastfs_kernels.moments import (
    CLASS_FIELDS,
    COUNT,
    CROSS,
    MEAN,
    SQUARES,
    TARGET_FIELDS,
    TARGET_SQUARES,
)
from fastfs_kernels.permutations import ROUNDING, two_group_strengths


def has_product_form(score: str, target: Target, design: Design | None) -> bool:
    """Whether the score follows from sums over classes, feature by feature."""
    if design is not None:
        return score == "t"
    if target.levels is not None:
        return score == "r"
    summed = SCORES[score].needs in (Need.MOMENTS, Need.RANKS, Need.PRESENCE)
    return summed and not score.startswith("moderated_")


@dataclass(frozen=True)
class Products:
    score: str
    target: Target
    #: The dataset's samples that are observations; with pairs, those subtracted from them too.
    samples: Array
    partners: Array | None

    def prepare(self, block: Block, *_: slice) -> Array:
        """`[feature, observation]` of what is summed, with NaN for missing."""
        dense, needs = to_dense(block), SCORES[self.score].needs
        values = dense[self.samples].T
        if needs == Need.RANKS:
            from scipy.stats import rankdata

            ranks: Array = 2 * rankdata(values, axis=1, nan_policy="omit") - 1
            ranks -= np.count_nonzero(values == values, axis=1, keepdims=True)
            return ranks
        if needs == Need.PRESENCE:
            return np.where(values == values, values != 0, np.nan)
        values = np.array(values, np.float64, order="C")
        with np.errstate(all="ignore"):
            if self.partners is not None:
                values -= dense[self.partners].T
            for _round in range(0 if self.partners is not None else 2):  # The first one rounds.
                present = np.count_nonzero(values == values, axis=1, keepdims=True)
                values -= np.nansum(values, axis=1, keepdims=True) / present
        return values

    def weights(self, arranged: Array) -> list[Array]:
        """For each class but the first, `[observation, arrangement]` of what to multiply by."""
        if self.partners is not None:
            return [arranged.T.astype(np.float64)]
        if self.target.levels is not None:
            values = self.target.levels[arranged.T]
            return [values - values.mean(axis=0)]
        labels = range(1, len(self.target.groups))
        return [np.equal(arranged.T, label).astype(np.float64) for label in labels]

    def strengths(self, values: Array, weights: list[Array]) -> Array:
        """`[feature, arrangement]`, from prepared values."""
        present = values == values
        complete = bool(present.all())
        values = values if complete else np.where(present, values, 0)
        with np.errstate(all="ignore"):
            if self.partners is not None:
                return _paired(values, present, weights[0])
            if complete and self.score in ("t", "welch"):
                return self._two_groups(values, weights[0])
            build = _line if self.target.levels is not None else self._classes
            summary = build(values, present.astype(np.float64), weights)
            strength = strength_of(self.score, SCORES[self.score].formula(summary))
        return strength.reshape(len(values), -1)

    def _two_groups(self, values: Array, marks: Array) -> Array:
        sums, squared, welch = values @ marks, values * values, self.score == "welch"
        marked = int(marks[:, 0].sum())
        sizes = (len(marks) - marked, marked)
        two_group_strengths(sums, squared @ marks if welch else sums, squared.sum(1), sizes, welch)
        strengths: Array = sums
        return strengths

    def _classes(self, values: Array, present: Array, weights: list[Array]) -> Summary:
        def by_class(summed: Array) -> Array:
            later = [summed @ marks for marks in weights]
            first = summed.sum(axis=1, keepdims=True) - sum(later)
            return np.stack([first, *later]).reshape(len(weights) + 1, -1)

        counts, sums, needs = by_class(present), by_class(values), SCORES[self.score].needs
        labels = np.arange(len(counts))
        if needs == Need.PRESENCE:
            return Summary(labels, presence=(counts.astype(np.int32), sums.astype(np.int32)))
        totals = np.square(values).sum(axis=1).repeat(weights[0].shape[1])
        if needs == Need.RANKS:
            return Summary(
                labels, order={"counts": counts, "rank_sums": sums, "rank_squares": totals}
            )
        table = np.zeros((len(counts), CLASS_FIELDS, len(totals)))
        table[:, COUNT], table[:, MEAN] = counts, sums / np.maximum(counts, 1)
        table[:, SQUARES] = _cleaned(by_class(values * values) - sums * table[:, MEAN], totals)
        return Summary(labels, table)


def _line(values: Array, present: Array, weights: list[Array]) -> Summary:
    target = weights[0]
    counts, squares = present.sum(axis=1, keepdims=True), present @ target**2
    table = np.zeros((1, TARGET_FIELDS, len(values), target.shape[1]))
    table[0, COUNT], table[0, SQUARES] = counts, np.square(values).sum(axis=1, keepdims=True)
    table[0, TARGET_SQUARES] = _cleaned(squares - (present @ target) ** 2 / counts, squares)
    table[0, CROSS] = values @ target
    return Summary(np.arange(1), table.reshape(1, TARGET_FIELDS, -1))


def _paired(differences: Array, present: Array, signs: Array) -> Array:
    pairs = np.count_nonzero(present, axis=1, keepdims=True)
    totals = np.square(differences).sum(axis=1, keepdims=True)
    explained = np.square(differences @ signs) / pairs
    strengths: Array = np.sqrt(explained * (pairs - 1) / _cleaned(totals - explained, totals))
    return strengths


def _cleaned(squares: Array, totals: Array) -> Array:
    return np.where(squares > ROUNDING * totals, squares, 0)
