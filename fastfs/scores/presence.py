"""Scores from whether a feature is present (not zero) in a sample, as a word is in a document."""

import numpy as np

from fastfs.data.blocks import frozen
from fastfs.engine.summary import Summary
from fastfs.scores.ranks import RARE, tiny_groups
from fastfs.types import Array, Columns

_LOWEST_RATE = 0.0005


def chi2(summary: Summary) -> Columns:
    from fastfs_kernels.presence import presence_totals

    counts, nonzero = _tables(summary)
    totals = np.zeros((4, counts.shape[1]))
    presence_totals(nonzero, counts, totals)
    n, found, groups, deviations = totals
    value = deviations / np.maximum(found * (n - found), 1)
    value[groups < 2] = np.nan
    return {
        "chi2": value,
        "doc_freq": found.astype(np.int64),
        "_chi2_df": groups - 1,
        "_chi2_shaky": (np.minimum(found, n - found) < RARE) | tiny_groups(counts),
    }


def info_gain(summary: Summary) -> Columns:
    from fastfs_kernels.binning import entropy_terms
    from fastfs_kernels.presence import presence_information

    counts, nonzero = _tables(summary)
    value = presence_information(nonzero, counts, *entropy_terms(int(summary.n.max())))
    return {"info_gain": value, "doc_freq": doc_freq(summary)}


def bns(summary: Summary) -> Columns:
    from scipy.special import ndtri

    normal = ndtri(np.clip(rates(summary), _LOWEST_RATE, 1 - _LOWEST_RATE))
    return {"bns": normal[1] - normal[0], "doc_freq": doc_freq(summary)}


def log_odds(summary: Summary) -> Columns:
    counts, nonzero = _tables(summary)
    logs = np.where(counts > 0, np.log(nonzero + 0.5) - np.log(counts - nonzero + 0.5), np.nan)
    return {"log_odds": logs[1] - logs[0], "doc_freq": doc_freq(summary)}


def nonzero_share(summary: Summary) -> Columns:
    other, positive = rates(summary)
    return {
        "nonzero_share": positive - other,
        "nonzero_positive": positive,
        "nonzero_reference": other,
    }


def rates(summary: Summary) -> Array:
    counts, nonzero = _tables(summary)
    shares: Array = nonzero / counts
    return shares


def doc_freq(summary: Summary) -> Array:
    total: Array = _tables(summary)[1].sum(axis=0, dtype=np.int64)
    return total


def _tables(summary: Summary) -> tuple[Array, Array]:
    assert summary.presence is not None
    return frozen(summary.presence[0]), frozen(summary.presence[1])
