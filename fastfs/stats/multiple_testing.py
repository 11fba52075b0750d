"""Corrections for testing many features at once."""

import numpy as np

from fastfs._utils.types import Array
from fastfs.errors import unknown

METHODS = ("bh", "by", "holm", "bonferroni", "storey")
_STOREY_LAMBDA = 0.5


def adjust(p: Array, method: str = "bh") -> Array:
    """Adjusted p-values, of each row if there are several. NaNs stay, and do not count as tests."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    order = np.argsort(p) + np.arange(0, p.size, max(p.shape[-1], 1)).reshape(*p.shape[:-1], -1)
    ascending, place = p.take(order), np.arange(1, p.shape[-1] + 1)
    tests = np.count_nonzero(p == p, axis=-1, keepdims=True)
    if method == "bonferroni":
        corrected = ascending * tests
    elif method == "holm":
        corrected = np.maximum.accumulate(ascending * (tests + 1 - place), axis=-1)
    else:
        corrected = np.fmin.accumulate((ascending * tests / place)[..., ::-1], axis=-1)[..., ::-1]
        if method == "by":
            corrected = corrected * ((place <= tests) / place).sum(axis=-1, keepdims=True)
        elif method == "storey":
            # With no large p at all, an estimate of no true nulls would make every q zero.
            large = np.count_nonzero(p >= _STOREY_LAMBDA, axis=-1, keepdims=True).clip(1)
            corrected = corrected * np.minimum(1, large / (tests.clip(1) * (1 - _STOREY_LAMBDA)))
    out = np.empty(p.size)
    out[order] = np.minimum(corrected, 1)
    return out.reshape(p.shape)
