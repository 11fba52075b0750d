"""Scores from means and variances. Columns whose names start with "_" are for internal use."""

import numpy as np

from fastfs.engine.summary import Summary
from fastfs.types import Array, Columns
from fastfs_kernels.moments import COUNT, MEAN, SHIFT, SQUARES

#: The normal quantile of a 95% interval.
Z_95 = 1.959963984540054


def t(summary: Summary) -> Columns:
    fit = summary.fit
    value = fit.effect / _standard_error(summary)
    return {"t": value, "mean_diff": fit.effect, "_df": fit.residual_df}


def welch(summary: Summary) -> Columns:
    counts, variances = _spreads(summary)
    parts, fit = variances / counts, summary.fit
    total = parts[0] + parts[1]
    df = 1 / (np.square(parts / total) / (counts - 1)).sum(axis=0)
    return {
        "welch": fit.effect / np.sqrt(total),
        "mean_diff": fit.effect,
        "_welch_df": np.where(total == 0, fit.residual_df, df),
    }


def f(summary: Summary) -> Columns:
    fit = summary.fit
    value = fit.explained / fit.explained_df / _variance(summary)
    return {"f": value, "_df": fit.residual_df, "_class_df": fit.explained_df}


def snr(summary: Summary) -> Columns:
    return {"snr": summary.fit.effect / np.sqrt(_spreads(summary)[1]).sum(axis=0)}


def r(summary: Summary) -> Columns:
    fit = summary.fit
    value = np.copysign(np.sqrt(fit.explained / (fit.explained + fit.residual)), fit.effect)
    return {"r": value, "_r_t": fit.effect / _standard_error(summary), "_df": fit.residual_df}


def mean_diff(summary: Summary) -> Columns:
    from scipy.special import stdtrit

    effect = summary.fit.effect
    dfs, which = np.unique(summary.fit.residual_df, return_inverse=True)
    margin = stdtrit(dfs, 0.975)[which] * _standard_error(summary)
    return {
        "mean_diff": effect,
        "mean_diff_low": effect - margin,
        "mean_diff_high": effect + margin,
    }


def cohens_d(summary: Summary) -> Columns:
    fit = summary.fit
    d = fit.effect / np.sqrt(_variance(summary))
    margin = Z_95 * np.sqrt(fit.leverage + d * d / (2 * fit.n))
    margin[np.isinf(d)] = np.nan
    return {"cohens_d": d, "cohens_d_low": d - margin, "cohens_d_high": d + margin}


def group_means(summary: Summary) -> Columns:
    assert summary.moments is not None
    table = summary.moments
    other, own = np.where(table[:, COUNT] > 0, table[:, SHIFT] + table[:, MEAN], np.nan)
    return {"mean_positive": own, "mean_reference": other}


def _variance(summary: Summary) -> Array:
    fit = summary.fit
    variance: Array = fit.residual / fit.residual_df
    return variance


def _standard_error(summary: Summary) -> Array:
    error: Array = np.sqrt(_variance(summary) * summary.fit.leverage)
    return error


def _spreads(summary: Summary) -> tuple[Array, Array]:
    """Each group's count and variance."""
    assert summary.moments is not None
    counts = summary.moments[:, COUNT]
    return counts, np.where(counts > 1, summary.moments[:, SQUARES] / (counts - 1), np.nan)
