"""Choosing among scores that rounding may have set apart: within 1e-12, the lower index wins."""

import numpy as np

from fastfs._utils.types import Array
from fastfs_kernels.select.information import TIE

__all__ = ["TIE", "best", "best_first"]


def best(scores: Array) -> int:
    """The index of the highest score, of which none is NaN."""
    return int((scores >= scores.max() - TIE).argmax())


def best_first(scores: Array) -> Array:
    """Indices from the highest score down, with NaN last."""
    order = np.argsort(-scores, kind="stable")
    falling = scores[order]
    apart = ~(falling[1:] >= falling[:-1] - TIE)
    return order[np.lexsort((order, np.append(0, apart.cumsum())[: len(order)]))]
