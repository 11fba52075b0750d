"""One scale for the numbers and categories of a mixed table.

Mutual information grows by chance with a column's levels and gaps, and so does the G-test's
significance once cells are nearly empty. Pearson's statistic has an exactly known mean and
variance under shuffling, however thin the table, so its p-values can be compared.
"""

from dataclasses import replace

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.engine.resources import Resources
from fastfs.learners.training_set import TrainingSet
from fastfs.scores.calibration.tables import presence_log_p
from fastfs.scores.statistic import Settings
from fastfs.select.information.binned import BinnedBlock, BinRule, binned
from fastfs.select.information.mutual import mutual_information
from fastfs.stats.multiple_testing import adjust
from fastfs.stats.tails import Tail


def association(data: TrainingSet, settings: Settings, resources: Resources) -> Columns:
    """Each feature's `mi` beyond chance, and its test of independence from the target."""
    rule = BinRule.of(settings.bins, settings.binning)
    y = rule.target_codes(data).astype(np.intp) - 1
    classes = int(y.max()) + 1

    def tests(block: BinnedBlock, _: slice) -> list[tuple[float, ...]]:
        found: list[tuple[float, ...]] = []
        for place, levels in enumerate(block.levels):
            codes = block.dense(slice(place, place + 1), len(y)).ravel().astype(np.intp)
            table = np.bincount(codes * classes + y, minlength=levels * classes)
            table = _filled(table.reshape(-1, classes)[1:])
            test = _pearson(table)
            doubtful = settings.calibrated and test[0] > test[1] + np.sqrt(test[2])
            found.append((*test, _shuffled_log_p(table) if doubtful else np.nan))
        return found

    with binned(data.dataset, rule, resources) as features:
        statistic, mean, variance, n, floor = np.concatenate(list(features.map(tests))).T
        information = mutual_information(features, y + 1, adjusted=True)
    tail = replace(_tail(statistic, mean, variance), floor=floor)
    p = tail.p()
    return {
        "mi": np.where(np.isnan(statistic), np.nan, information),
        "association": statistic,
        "association_p": p,
        "association_log10p": tail.log10p(),
        "association_q": adjust(p),
        "n": n.astype(np.int64),
    }


def _tail(statistic: Array, mean: Array, variance: Array) -> Tail:
    """By the multiple of a chi-squared variable that has this mean and variance."""
    scale = variance / (2 * mean)
    return Tail.of_chi2(statistic / scale, mean / scale)


def _filled(table: Array) -> Array:
    return table[table.any(axis=1)][:, table.any(axis=0)].astype(np.float64)


def _pearson(table: Array) -> tuple[float, float, float, int]:
    """The statistic, its mean and variance given the margins (Haldane, Dawson), and the count."""
    n, (r, c) = float(table.sum()), table.shape
    if min(r, c) < 2 or n < 4 or max(r, c) == n:
        return np.nan, np.nan, np.nan, int(n)
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    expected = np.outer(rows, columns) / n
    row_part, column_part = ((count - 1) * (n - count) / (n - 1) for count in (r, c))
    row_skew, column_skew = ((n * (1 / m).sum() - len(m) ** 2) / (n - 2) for m in (rows, columns))
    variance = 2 * n / (n - 3) * (row_part - row_skew) * (column_part - column_skew)
    variance += n**2 / (n - 1) * row_skew * column_skew
    mean = (r - 1) * (c - 1) * n / (n - 1)
    statistic = float((np.square(table - expected) / expected).sum())
    return statistic, mean, variance if variance > 1e-9 else np.nan, int(n)


def _shuffled_log_p(table: Array) -> float:
    """The chance that a rare level stands out as the top one does, and the others as they do."""
    levels, classes = table.sum(axis=1), table.sum(axis=0)
    own = presence_log_p(np.tile(classes[:, None], len(levels)), table.T)
    expected = np.outer(levels, classes) / levels.sum()
    top = (np.square(table - expected) / expected).sum(axis=1).argmax()
    as_rare = min(int(np.sum(levels <= levels[top])), len(levels) - 1)
    rest = np.array(_pearson(_filled(np.delete(table, top, axis=0))))
    others = _tail(*rest[:3, None]).log10p()[0]
    return float(min(own[top] + np.log(as_rare) + np.nan_to_num(others) * np.log(10), 0))
