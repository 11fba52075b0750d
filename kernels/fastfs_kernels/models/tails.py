"""Upper tail probabilities, and their logarithms, which stay accurate where they underflow.

Everything is a tail of F, as a function of the root of the statistic: |t| has 1 numerator df,
chi-squared (over its df) has infinite denominator df, and |z| has both.
"""

import math

import numpy as np

from fastfs_kernels.jit import Array, helper, lean_kernel

_PRECISION, _MOST_TERMS = 2e-16, 100_000
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


@helper
def _stirling_rest(x: float) -> float:
    """log Gamma(x) less Stirling's formula, so that large terms cancel on paper."""
    if x < 20:
        return math.lgamma(x) - ((x - 0.5) * math.log(x) - x + _HALF_LOG_TWO_PI)
    s = 1 / (x * x)
    return (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))) / x


@helper
def _beta_fraction(a: float, b: float, x: float, y: float) -> float:
    """x^a y^b / B(a, b) over I_x(a, b), in the form of DiDonato and Morris. y is 1 - x."""
    lead = a * y - b * x + 1
    value = upper = a * lead / (a + 1)
    lower = 0.0
    for m in range(1, _MOST_TERMS):
        part = m * (b - m) * x / (a + 2 * m - 1)
        top = (a + m - 1) * (a + b + m - 1) * part * x / (a + 2 * m - 1)
        bottom = m + part + (a + m) * (lead + m * (1 + y)) / (a + 2 * m + 1)
        lower, upper = 1 / (bottom + top * lower), bottom + top / upper
        value *= upper * lower
        if not abs(upper * lower - 1) > 2 * _PRECISION:
            break
    return value


@helper
def _log_gamma_tail(a: float, x: float) -> float:
    front = a * math.log(x / a) + (a - x) + 0.5 * math.log(a) - _HALF_LOG_TWO_PI - _stirling_rest(a)
    if x < a + 1:
        term = total = 1 / a
        for m in range(1, _MOST_TERMS):
            term *= x / (a + m)
            total += term
            if term < total * _PRECISION:
                break
        return math.log1p(-math.exp(front) * total)
    value = upper = x + 1 - a
    lower = 0.0
    for m in range(1, _MOST_TERMS):
        top, bottom = m * (a - m), x + 1 - a + 2 * m
        lower, upper = 1 / (bottom + top * lower), bottom + top / upper
        value *= upper * lower
        if not abs(upper * lower - 1) > 2 * _PRECISION:
            break
    return front - math.log(value)


@helper
def _log_tail(root: float, df1: float, df2: float) -> float:
    if not (root == root and df1 > 0 and df2 > 0):
        return np.nan
    if root < 1e-100 or root == np.inf:
        return 0.0 if root < 1 else -np.inf
    a, b = df2 / 2, df1 / 2
    if df2 == np.inf:
        half_chi2 = b * root * root
        return _log_gamma_tail(b, half_chi2) if half_chi2 < np.inf else -np.inf
    capped = root if root < 1e100 else 1e100
    odds = capped * capped * b / a
    x, y = 1 / (1 + odds), odds / (1 + odds)
    log_x = -math.log1p(odds) - 2 * math.log(root / capped)
    front = a * (log_x + math.log1p(b / a)) + b * (math.log1p(a / b) - math.log1p(1 / odds))
    front += 0.5 * math.log(a * b / (a + b)) - _HALF_LOG_TWO_PI
    front += _stirling_rest(a + b) - _stirling_rest(a) - _stirling_rest(b)
    if y * (a + b + 2) > b + 1:
        return front - math.log(_beta_fraction(a, b, x, y))
    return math.log1p(-math.exp(front) / _beta_fraction(b, a, y, x))


@lean_kernel
def log_tails(roots: Array, df1: Array, df2: Array, out: Array) -> None:
    for j in range(len(out)):
        out[j] = _log_tail(abs(roots[j]), df1[j], df2[j])
