"""The tail of a correlation under shuffled labels, without shuffling.

S = Σ x e sums over the samples. Each e is drawn from the label's own values, given that together
they keep their mean; for two groups that is exactly a shuffle. Its tail comes from the double
saddlepoint approximation (Skovgaard 1987).

Both sides come as *atoms*: `[VALUE or SHARE, atom]`, ascending, with mean 0 and variance 1. Equal
values are one atom, so all of a feature's zeros cost as much as one value.
"""

import math

import numpy as np

from fastfs_kernels.jit import Array, helper, inline

VALUE, SHARE = range(2)
#: A value that this share of the samples has is a heavy tie.
HEAVY_TIE = 0.4
#: If S's skewness and excess kurtosis add up to less, the normal tail holds out to about p = 1e-5.
_NEGLIGIBLE = 0.04
_MOST_STEPS, _CONVERGED = 200, 1e-6


@helper
def atoms(values: Array, counts: Array) -> Array:
    """Standardise ascending values. Those with no count are left out."""
    found, size = np.empty((2, len(values))), 0
    total = mean = variance = 0.0
    for at in range(len(values)):
        if counts[at] > 0:
            found[VALUE, size], found[SHARE, size] = values[at], counts[at]
            total, mean, size = total + counts[at], mean + counts[at] * values[at], size + 1
    for at in range(size):
        found[VALUE, at] -= mean / total
        found[SHARE, at] /= total
        variance += found[SHARE, at] * found[VALUE, at] ** 2
    for at in range(size):
        found[VALUE, at] /= math.sqrt(variance)
    return found[:, :size]


@helper
def indicator(share: float, out: Array) -> None:
    """The two atoms of what is 1 in a share of the samples, and 0 in the others."""
    odds = math.sqrt(share / (1 - share))
    out[VALUE, 0], out[SHARE, 0] = -odds, 1 - share
    out[VALUE, 1], out[SHARE, 1] = 1 / odds, share


@helper
def _cumulants(side: Array) -> tuple[float, float]:
    """The size of the skewness, and the excess kurtosis."""
    third = fourth = 0.0
    for at in range(side.shape[1]):
        cube = side[SHARE, at] * side[VALUE, at] ** 3
        third, fourth = third + cube, fourth + cube * side[VALUE, at]
    return abs(third), fourth - 3


@helper
def _step(side: Array) -> float:
    """The distance from a heavy tie to the nearest other value. S then moves in such steps."""
    step = np.inf
    for at in range(1, side.shape[1]):
        if max(side[SHARE, at - 1], side[SHARE, at]) >= HEAVY_TIE:
            step = min(step, side[VALUE, at] - side[VALUE, at - 1])
    return step if step < np.inf else 0.0


@inline
def _log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@helper
def _end(x: Array, e: Array, n: float, sign: int) -> tuple[float, float]:
    """The largest value of `sign` × S, and the logarithm of its probability."""
    span = e[VALUE, -1] - e[VALUE, 0]
    high = left = -e[VALUE, 0] / span
    largest = taken = share = 0.0
    for place in range(x.shape[1]):
        at = place if sign < 0 else -1 - place
        share = x[SHARE, at]
        taken = min(share, left)
        largest, left = largest + taken * sign * x[VALUE, at], left - taken
        if left * n < 1e-6:
            break
    return n * span * largest, _log_choose(n * share, n * taken) - _log_choose(n, n * high)


@helper
def _tilted(
    x: Array, e: Array, t: float, u: float
) -> tuple[float, float, float, float, float, float]:
    """For one sample, the joint cumulant generating function of S and Σ e, and its derivatives."""
    k = k_t = k_u = k_tt = k_tu = k_uu = 0.0
    for at in range(x.shape[1]):
        value, share = x[VALUE, at], x[SHARE, at]
        tilt = t * value + u
        origin = e[VALUE, -1] if tilt > 0 else e[VALUE, 0]  # So that nothing overflows.
        total = first = second = 0.0
        for other in range(e.shape[1]):
            distance = e[VALUE, other] - origin
            weight = e[SHARE, other] * (math.exp(tilt * distance) if distance else 1.0)
            total, first = total + weight, first + weight * distance
            second += weight * distance**2
        first /= total
        mean, variance = share * (origin + first), share * (second / total - first**2)
        k += share * (tilt * origin + math.log(total))
        k_t, k_u = k_t + value * mean, k_u + mean
        k_tt, k_tu, k_uu = k_tt + value**2 * variance, k_tu + value * variance, k_uu + variance
    return k, k_t, k_u, k_tt, k_tu, k_uu


@helper
def _log_normal_tail(z: float) -> float:
    if z < 30:
        return math.log(math.erfc(z / math.sqrt(2)) / 2)
    return -z * z / 2 - math.log(z * math.sqrt(2 * math.pi))


@helper
def _log_saddlepoint(x: Array, e: Array, n: float, s: float, step: float) -> float:
    """The tail of S beyond `s`, on its side of 0. Newton's steps stay within a trusted radius."""
    r, t, u = s / n, 0.0, 0.0
    k, k_t, k_u, k_tt, k_tu, k_uu = 0.0, 0.0, 0.0, 1.0, 0.0, 1.0
    radius = 4 / (e[VALUE, -1] - e[VALUE, 0])
    for _ in range(_MOST_STEPS):
        determinant = k_tt * k_uu - k_tu**2
        by_t = (k_uu * (r - k_t) + k_tu * k_u) / determinant
        by_u = (-k_tt * k_u - k_tu * (r - k_t)) / determinant
        if not n * (by_t * (r - k_t) - by_u * k_u) > _CONVERGED:
            break
        length = max(abs(by_t * x[VALUE, 0] + by_u), abs(by_t * x[VALUE, -1] + by_u))
        part = min(1.0, radius / length)
        trial = _tilted(x, e, t + part * by_t, u + part * by_u)
        if trial[0] - part * by_t * r < k and trial[3] * trial[5] > trial[4] ** 2:
            t, u, radius = t + part * by_t, u + part * by_u, 2 * radius
            k, k_t, k_u, k_tt, k_tu, k_uu = trial
        else:
            radius = part * length / 4
    w = math.sqrt(2 * n * (t * r - k))
    slope = 2 * math.sinh(min(abs(t) * step / 2, 10.0)) / step if step else abs(t)
    v = slope * math.sqrt(n * (k_tt * k_uu - k_tu**2))
    return _log_normal_tail(w + math.log(v / w) / w)


@helper
def log_tail(x: Array, e: Array, n: float, r: float, observed: bool) -> float:
    """The logarithm of the share of shuffles whose correlation is at least `r` in size.

    Atoms may be rounded, and so miss an `r` that was `observed`. It then counts as their extreme.
    """
    s, step = abs(r) * n, _step(x) * _step(e)
    if s - step / 2 < 0.2 * math.sqrt(n):
        return 0.0
    ends = _end(x, e, n, 1), _end(x, e, n, -1)
    if observed:
        s = min(s, max(ends[0][0], ends[1][0]))
    total = -np.inf
    for side in range(2):
        largest, tail = ends[side]
        if s > 1.01 * largest:
            continue
        beyond = s
        if x.shape[1] == e.shape[1] == 2:  # S takes whole steps and no other values.
            beyond = largest - step * math.floor((largest - s) / step + 1e-6)
        if beyond < 0.999 * largest and beyond > step / 2:
            middle = (1 - 2 * side) * (beyond - step / 2)
            tail = max(tail, _log_saddlepoint(x, e, n, middle, step))
        total = np.logaddexp(total, tail)
    if e.shape[1] > 2:  # `_end` only bounds S then. One far x on a far e may make nearly all of it.
        far, alone = max(-x[VALUE, 0], x[VALUE, -1]), 0.0
        for at in range(e.shape[1]):
            alone += e[SHARE, at] * (far * abs(e[VALUE, at]) > 0.9 * s)
        total = max(total, math.log(alone / 2)) if alone else total
    return min(total, 0.0)


@helper
def log_p(
    x: Array, labels: Array, bounds: Array, n: float, r: Array, chi2: float, df: int
) -> float:
    """The p-value of a feature, or NaN if its S is so nearly normal that the textbook's holds.

    It has correlation `r` with each label, whose atoms lie within `bounds`. With several labels,
    such as each class against the rest, p bounds the chance that any of them correlates as strongly
    as the strongest does. Where their joint `chi2` is beyond one label's reach, it is the chance
    that as many do as it takes. This is quickest if the most skewed labels come first.
    """
    (x3, x4), departure, strongest = _cumulants(x), 0.0, 0
    for at in range(len(r)):
        e3, e4 = _cumulants(labels[:, bounds[at] : bounds[at + 1]])
        departure = max(departure, x3 * e3 / math.sqrt(n) + abs(x4 * e4) / n)
        strongest = at if abs(r[at]) > abs(r[strongest]) else strongest
    if not departure > _NEGLIGIBLE:
        return np.nan
    total, tail, last = -np.inf, 0.0, np.inf
    for at in range(len(r)):
        e = labels[:, bounds[at] : bounds[at + 1]]
        # A less skewed label has a lighter tail, so the last one found can stand in for it.
        skewness, slight = _cumulants(e)[0], tail + math.log(len(r) - at) < total - 2
        if at == strongest or not (0 if slight else 0.97 * last) <= skewness <= last:
            tail, last = log_tail(x, e, n, r[strongest], at == strongest), skewness
        total = np.logaddexp(total, tail)
    times = max(1.0, (chi2 - df - 2 * math.sqrt(2 * df)) / (n * r[strongest] ** 2))
    return float(min(times * total - math.lgamma(times + 1), 0.0))


@helper
def log_p_of_classes(x: Array, n: float, sizes: Array, sums: Array) -> float:
    """`log_p`, from each class's size and its sum of the standardised feature."""
    labels, r, count, chi2 = np.empty((2, 2 * len(sizes))), np.empty(len(sizes)), 0, 0.0
    for at in range(len(sizes)):
        if sizes[at] > 0:
            indicator(sizes[at] / n, labels[:, 2 * count :])
            r[count] = sums[at] / math.sqrt(sizes[at] * (n - sizes[at]))
            count, chi2 = count + 1, chi2 + sums[at] ** 2 / sizes[at]
    tested = count - (count == 2)  # The second of two classes mirrors the first.
    return log_p(x, labels, np.arange(0, 2 * count + 1, 2), n, r[:tested], chi2, count - 1)
