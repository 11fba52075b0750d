"""Scores from the order of the values."""

import numpy as np

from fastfs.engine.summary import Summary
from fastfs.scores.linear import Z_95
from fastfs.types import Array, Columns

#: A feature with fewer values than this outside its commonest is too rare for an approximate p.
RARE = 5
#: For groups of 1, 2 and 3: the most samples at which no exact two-sided p is below 0.05.
_TOO_FEW_SAMPLES = np.array([0, 40, 9, 7, 0])


def auc(summary: Summary) -> Columns:
    columns = _area(summary)
    squares, n = summary.order["rank_squares"], summary.n
    z = _excess(summary) / np.sqrt(squares * _pairs(summary) / (n * (n - 1.0)))
    z[(squares == 0) & (columns["auc"] == 0.5)] = 0
    return {**columns, "_auc_z": z, "_auc_shaky": _shaky(summary)}


def auc_se(summary: Summary) -> Columns:
    columns, error = _area(summary), np.sqrt(summary.order["auc_variance"])
    low, high = (np.clip(columns["auc"] + sign * Z_95 * error, 0, 1) for sign in (-1, 1))
    return {**columns, "auc_se": error, "auc_low": low, "auc_high": high}


def kruskal(summary: Summary) -> Columns:
    counts, order = summary.counts, summary.order
    between = (np.square(order["rank_sums"]) / np.maximum(counts, 1)).sum(axis=0)
    df = np.count_nonzero(counts, axis=0) - 1.0
    value = np.where(df > 0, (summary.n - 1) * between / order["rank_squares"], np.nan)
    return {"kruskal": value, "_kruskal_df": df, "_kruskal_shaky": _shaky(summary)}


def spearman(summary: Summary) -> Columns:
    n, order = summary.n, summary.order
    if "rank_correlation" in order:
        value = order["rank_correlation"]
    else:
        value = _excess(summary) / np.sqrt(order["rank_squares"] * _pairs(summary) / n)
    value = np.where(n > 2, np.clip(value, -1, 1), np.nan)
    t = value * np.sqrt((n - 2) / ((1 - value) * (1 + value)))
    return {"spearman": value, "_spearman_t": t}


def mi(summary: Summary) -> Columns:
    return {"mi": summary.order["information"]}


def stump(summary: Summary) -> Columns:
    *_, alarms, misses = summary.order["stump"]
    return _stump_columns("stump", (alarms + misses) / summary.n, summary)


def balanced_stump(summary: Summary) -> Columns:
    *_, alarms, misses = summary.order["balanced_stump"]
    others, marked = summary.counts
    error = (alarms * marked + misses * others) / (2 * _pairs(summary))
    return _stump_columns("balanced_stump", error, summary)


def tiny_groups(counts: Array) -> Array:
    """Where two groups are so small that no arrangement of them has an exact p below 0.05."""
    if len(counts) != 2:
        return np.zeros(counts.shape[1], bool)
    smaller = np.minimum(np.minimum(counts[0], counts[1]), 4).astype(np.intp)
    tiny: Array = counts[0] + counts[1] <= _TOO_FEW_SAMPLES[smaller]
    return tiny


def _shaky(summary: Summary) -> Array:
    n = summary.n.astype(np.float64)
    tied = n - RARE + 1
    # The squared ranks of a feature whose values differ, but for one tie of that size.
    rare = summary.order["rank_squares"] <= (RARE - 1) * (n * n + n * tied + tied * tied - 1) / 3
    shaky: Array = (rare & (n > 4 * RARE)) | tiny_groups(summary.counts)
    return shaky


def _area(summary: Summary) -> Columns:
    excess, pairs = _excess(summary), _pairs(summary)
    return {"auc": (pairs + excess) / (2 * pairs), "roc_area": np.abs(excess) / (2 * pairs)}


def _excess(summary: Summary) -> Array:
    """Pairs in which the positive sample is higher, less those in which it is lower."""
    excess: Array = summary.order["rank_sums"][1]
    return excess


def _pairs(summary: Summary) -> Array:
    pairs: Array = np.multiply(summary.counts[0], summary.counts[1], dtype=np.float64)
    return pairs


def _stump_columns(name: str, error: Array, summary: Summary) -> Columns:
    threshold, direction, alarms, misses = summary.order[name]
    return {
        name: error,
        f"{name}_threshold": threshold,
        f"{name}_direction": direction,
        f"{name}_fpr": alarms / summary.counts[0],
        f"{name}_fnr": misses / summary.counts[1],
    }
