"""Corrections for testing many features at once."""

import numpy as np

from fastfs._utils.types import Array
from fastfs.errors import unknown

METHODS = ("bh", "by", "holm", "bonferroni", "storey")
_STOREY_LAMBDA = 0.5


def adjust(p: Array, method: str = "bh") -> Array:
    """Adjusted p-values. NaNs stay, and do not count as tests."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    defined = np.flatnonzero(p == p)
    tests = len(defined)
    order = defined[np.argsort(p[defined])]
    ascending, place = p[order], np.arange(1, tests + 1)
    if method == "bonferroni":
        corrected = ascending * tests
    elif method == "holm":
        corrected = np.maximum.accumulate(ascending * place[::-1])
    else:
        corrected = np.minimum.accumulate((ascending * tests / place)[::-1])[::-1]
        if method == "by":
            corrected = corrected * (1 / place).sum()
        elif method == "storey" and tests:
            # With no large p at all, an estimate of no true nulls would make every q zero.
            large = max(int(np.count_nonzero(ascending >= _STOREY_LAMBDA)), 1)
            corrected = corrected * min(1, large / (tests * (1 - _STOREY_LAMBDA)))
    out = np.full(len(p), np.nan)
    out[order] = np.minimum(corrected, 1)
    return out


def benjamini_hochberg_by_row(p: Array) -> Array:
    """`adjust` on each row of a table."""
    order = np.argsort(p, axis=1) + np.arange(len(p))[:, None] * p.shape[1]
    tests = np.count_nonzero(p == p, axis=1)[:, None]
    scaled = p.take(order) * tests / np.arange(1, p.shape[1] + 1)
    out = np.empty(p.size)
    out[order] = np.minimum(np.fmin.accumulate(scaled[:, ::-1], axis=1)[:, ::-1], 1)
    return out.reshape(p.shape)
