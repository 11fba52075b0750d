"""How many features a number of samples can carry: the peaking curve and the PAC bound."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, ndtr

from fastfs._utils.types import Array
from fastfs.errors import InputError, real_number, whole_number

__all__ = ["log_tree_count", "pac_sample_size", "peaking_error", "tree_count"]

#: The natural logarithm of the largest count that is worked out exactly: about a million digits.
_LARGEST_LOG_COUNT = 2.3e6


def peaking_error(features: ArrayLike, samples: ArrayLike | None = None) -> Any:
    """The error of the linear rule in Trunk's example. Both arguments may be arrays.

    Two equally likely Gaussian classes have unit covariance and means ±(1, 1/√2, ..., 1/√l).
    With known means (`samples=None`) the error falls to 0 as features are added. With means
    estimated from `samples` samples it passes a minimum and returns to 1/2.

    Parameters
    ----------
    features : int or array
        The number of features, l.
    samples : int or array, optional
        The number of samples from which the means are estimated.

    Returns
    -------
    float or ndarray
        The share misclassified.

    References
    ----------
    - Trunk (1979). A problem of dimensionality: a simple example. IEEE Trans Pattern Anal Mach
      Intell 1, 306-307.

    Examples
    --------
    >>> from fastfs.theory import peaking_error
    >>> round(float(peaking_error(39, samples=20)), 6)
    0.046553
    """
    length = _counts("features", features)
    size = np.inf if samples is None else _counts("samples", samples)
    harmonic = digamma(length + 1) + np.euler_gamma
    return ndtr(-harmonic / np.sqrt((1 + 1 / size) * harmonic + length / size))


def pac_sample_size(log_hypotheses: float, eps: float, delta: float) -> int:
    """Samples after which a consistent hypothesis errs less than `eps`, with chance 1 - `delta`.

    Parameters
    ----------
    log_hypotheses : float
        The natural logarithm of the number of hypotheses.
    eps : float
        The error to stay below.
    delta : float
        The chance of failing to.

    Returns
    -------
    int
        The least number of samples.

    References
    ----------
    - Blumer, Ehrenfeucht, Haussler and Warmuth (1987). Occam's razor. Inf Process Lett 24, 377-380.

    Examples
    --------
    >>> from fastfs.theory import log_tree_count, pac_sample_size
    >>> pac_sample_size(log_tree_count(10, 2), eps=0.1, delta=0.05)
    128
    """
    if real_number("log_hypotheses", log_hypotheses) < 0:
        raise InputError(f"log_hypotheses is the logarithm of a count, not {log_hypotheses}.")
    eps, delta = real_number("eps", eps, 0, 1), real_number("delta", delta, 0, 1)
    return math.ceil((log_hypotheses - math.log(delta)) / eps)


def tree_count(features: int, depth: int) -> int:
    """A bound on the decision trees over binary features: T(0) = 2, T(k) = 2 + n T(k - 1)².

    Parameters
    ----------
    features : int
        The number of binary features, n.
    depth : int
        The greatest depth, k.

    Returns
    -------
    int
        T(k).

    Examples
    --------
    >>> from fastfs.theory import tree_count
    >>> tree_count(10, 2)
    17642
    """
    if log_tree_count(features, depth) > _LARGEST_LOG_COUNT:
        raise InputError("That count has over a million digits. Use log_tree_count.")
    count = 2
    for _ in range(depth):
        count = 2 + int(features) * count**2
    return count


def log_tree_count(features: int, depth: int) -> float:
    """The natural logarithm of `tree_count`, for `pac_sample_size`.

    Parameters
    ----------
    features : int
        The number of binary features, n.
    depth : int
        The greatest depth, k.

    Returns
    -------
    float
        ln T(k).

    Examples
    --------
    >>> from fastfs.theory import log_tree_count
    >>> round(log_tree_count(10, 2), 3)
    9.778
    """
    log_features = math.log(whole_number("features", features, 1))
    log_count = math.log(2)
    for _ in range(whole_number("depth", depth)):
        log_count = float(np.logaddexp(math.log(2), log_features + 2 * log_count))
        if math.isinf(log_count):
            raise InputError(f"At depth {depth:,} even the logarithm overflows. Lower the depth.")
    return log_count


def _counts(name: str, values: ArrayLike) -> Array:
    counts = np.asarray(values)
    if counts.dtype.kind not in "iuf" or not np.all((counts >= 1) & (counts < np.inf)):
        raise InputError(f"{name} must be finite and at least 1, not {values!r}.")
    return counts.astype(np.float64)
