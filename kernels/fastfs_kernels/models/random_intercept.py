"""Each feature's linear model with a random intercept for each donor, by REML.

With `ratio` the donors' variance over the noise's, the weighted products of the terms and the
values are those within the donors, plus those of each donor's means with the precision
1 / (ratio + 1 / its weight). So the search for the ratio needs only sums for each donor.
"""

import math

import numpy as np

from fastfs_kernels.jit import Array, helper, lean_kernel

#: The squares and df within the donors, and the further ones between them. Priors have these too.
WITHIN, WITHIN_DF, BETWEEN, BETWEEN_DF = range(4)
#: The last term's coefficient and its variance at unit noise; what the tested terms explain.
EFFECT, UNSCALED_VARIANCE, EXPLAINED, EXPLAINED_DF = range(4, 8)
#: The noise's variance and df. Then the ratio; its information, given the noise, as observed and as
#: expected; and how fast the estimate of the noise's logarithm falls with it.
NOISE, NOISE_DF, RATIO, OBSERVED, EXPECTED, TRADE = range(8, 14)
FIELDS = 14
#: Below these shares, what is left of a term's squares, and of the values', is rounding error.
_ALIASED, _ROUNDING = 1e-9, 1e-14
#: The search is in log(1 + weight × ratio), for a typical donor's weight, up to here.
_FARTHEST = 20.0


@helper
def _donor_sums(
    columns: Array, weights: Array, bounds: Array, first: int, means: Array, within: Array
) -> None:
    """Centre `[column, observation]` within the donors, from `first` on, and take the products."""
    for a in range(first, len(columns)):
        column = columns[a]
        for donor in range(len(means)):
            total, summed = 0.0, 0.0
            for i in range(bounds[donor], bounds[donor + 1]):
                total += weights[i]
                summed += weights[i] * column[i]
            mean = summed / total if total else 0.0
            means[donor, a], means[donor, -1] = mean, total
            for i in range(bounds[donor], bounds[donor + 1]):
                column[i] -= mean
        for b in range(a + 1):
            other, summed = columns[b], 0.0
            for i in range(len(column)):
                summed += weights[i] * column[i] * other[i]
            within[a, b] = summed


@helper
def _factorise(within: Array, means: Array, ratio: float, least: Array, factor: Array) -> int:
    """The lower Cholesky factor of the products, with its last pivot left squared, and the rank.

    A term whose pivot is not above its `least` gets an infinite one, which takes it out.
    """
    size, rank = len(within), 0
    for a in range(size):
        for b in range(a + 1):
            factor[a, b] = within[a, b]
    for donor in range(len(means)):
        precision = 1 / (ratio + 1 / means[donor, -1])
        for a in range(size):
            weighted = precision * means[donor, a]
            for b in range(a + 1):
                factor[a, b] += weighted * means[donor, b]
    for a in range(size):
        for b in range(a + 1):
            rest = factor[a, b]
            for c in range(b):
                rest -= factor[a, c] * factor[b, c]
            if b < a:
                factor[a, b] = rest / factor[b, b]
            elif a == size - 1:
                factor[a, a] = 0.0 if rest <= least[a] < np.inf else rest
            else:
                factor[a, a] = math.sqrt(rest) if rest > least[a] else np.inf
                rank += rest > least[a]
    return rank


@helper
def _derivatives(
    means: Array, ratio: float, factor: Array, slopes: Array, solved: Array
) -> tuple[float, float, float, float]:
    """With M = Z'PZ and v = Z'Py as in Harville (1977): tr M, tr M², v'v and v'Mv.

    `slopes` gets the derivative of the whitened coefficients' covariance by the ratio.
    """
    last, trace, second_trace, form = len(factor) - 1, 0.0, 0.0, 0.0
    for a in range(last + 1):
        for b in range(a + 1):
            slopes[a, b] = 0.0
    for donor in range(len(means)):
        precision, leverage = 1 / (ratio + 1 / means[donor, -1]), 0.0
        for a in range(last + 1):
            rest = precision * means[donor, a]
            for b in range(a):
                rest -= factor[a, b] * solved[b]
            solved[a] = rest / factor[a, a] if a < last else rest
            leverage += solved[a] ** 2 if a < last else 0.0
            for b in range(a + 1):
                slopes[a, b] += solved[a] * solved[b]
        trace += precision - leverage
        second_trace += precision * (precision - 2 * leverage)
        form += precision * solved[last] ** 2
    for a in range(last):
        form -= slopes[last, a] ** 2
        for b in range(a + 1):
            second_trace += (1 + (b < a)) * slopes[a, b] ** 2
    return trace, second_trace, slopes[last, last], form


@helper
def _search(
    within: Array, means: Array, least: Array, prior: Array, work: Array, out: Array
) -> None:
    """Newton's method within a bracket, from the estimate by moments.

    `work[0]` comes with the factor at ratio 0. A prior counts as so many more observations.
    """
    factor, slopes, solved = work[0], work[1], work[2, 0]
    typical = _derivatives(means, 0.0, factor, slopes, solved)[0] / out[BETWEEN_DF]
    more, more_df = prior[BETWEEN], prior[BETWEEN_DF]
    if out[BETWEEN_DF] == 0:
        typical, more, more_df = 1.0, 0.0, 0.0
    within_df, between_df = out[WITHIN_DF] + prior[WITHIN_DF], out[BETWEEN_DF] + more_df
    start = (out[BETWEEN] + more) / between_df / ((out[WITHIN] + prior[WITHIN]) / within_df)
    place = min(math.log(start), _FARTHEST) if start > 1 else 0.0
    # Without noise or df on one side, there is one variance: no search, and no doubt of the ratio.
    single = not start < math.exp(_FARTHEST)
    df = between_df + (within_df if place < _FARTHEST else 0.0)
    low, high = -1.0, _FARTHEST + 1
    for _ in range(100):
        ratio, precision = math.expm1(place) / typical, typical * math.exp(-place)
        _factorise(within, means, ratio, least, factor)
        trace, second_trace, squares, form = _derivatives(means, ratio, factor, slopes, solved)
        added = more * math.exp(-place)
        noise = (factor[-1, -1] + prior[WITHIN] + added) / df
        trace, second_trace = trace + more_df * precision, second_trace + more_df * precision**2
        squares, form = (squares + added * precision) / noise, (form + added * precision**2) / noise
        observed, slope = 2 * form - second_trace - squares**2 / df, trace - squares
        out[NOISE], out[NOISE_DF], out[RATIO], out[TRADE] = noise, df, ratio, trace / df
        out[EXPECTED] = second_trace - trace**2 / df
        out[OBSERVED] = np.inf if single else observed if 0 < place < _FARTHEST else np.nan
        if single:
            break
        low, high = (low, place) if slope > 0 else (place, high)
        ahead = place - slope / abs(observed / precision + slope)
        ahead = min(max(ahead, place - 2, 0.0), place + 2, _FARTHEST)
        if not low <= ahead <= high:
            ahead = (max(low, 0.0) + min(high, _FARTHEST)) / 2
        if not abs(ahead - place) > 1e-11:
            break
        place = ahead


@lean_kernel
def fit_features(
    values: Array,
    weights: Array,
    terms: Array,
    bounds: Array,
    priors: Array,
    scratch: tuple[Array, ...],
    out: Array,
    tested: Array,
) -> None:
    """Fit `[feature, observation]`, in which a missing value is 0 and has no weight.

    The observations come donor by donor, between `bounds`. The `terms` are orthonormal, and the
    last are tested. `tested[feature]` gets the lower triangle of their `slopes`. Without `priors`,
    only the first four fields of `out[feature]` are filled. With `size` one more than the terms,
    `scratch` is `[size, observation]`, `[donor, size + 1]` and `[5, size, size]`.
    """
    (columns, means, work), last, count = scratch, len(terms), tested.shape[1]
    factor, slopes, within, least = work[0], work[1], work[3], work[4, 0]
    for feature in range(len(values)):
        own, weight = out[feature], weights[feature]
        same, present, squares = feature > 0, 0, 0.0
        for i in range(len(weight)):
            same &= weight[i] == weights[feature - 1, i]
            present += weight[i] > 0
            columns[last, i] = values[feature, i]
            squares += weight[i] * values[feature, i] ** 2
        for a in range(0 if same else last):
            for i in range(len(weight)):
                columns[a, i] = terms[a, i]
        _donor_sums(columns, weight, bounds, last * same, means, within)

        for a in range(last):
            least[a] = _ALIASED
        least[last] = _ROUNDING * squares
        own[WITHIN_DF] = present - _factorise(within, means, np.inf, least, factor)
        for donor in range(len(means)):
            own[WITHIN_DF] -= means[donor, -1] > 0
        own[WITHIN] = factor[last, last]
        own[BETWEEN_DF] = present - _factorise(within, means, 0.0, least, factor) - own[WITHIN_DF]
        own[BETWEEN] = max(factor[last, last] - own[WITHIN], 0.0)
        if not len(priors):
            continue

        for a in range(last):  # What is aliased stays so, and nothing else becomes it.
            least[a] = np.inf if factor[a, a] == np.inf else 0.0
        _search(within, means, least, priors[feature], work, own)
        pivot = factor[last - 1, last - 1]
        own[EFFECT] = factor[last, last - 1] / pivot
        own[UNSCALED_VARIANCE] = 1 / pivot**2 if pivot < np.inf else np.inf
        own[EXPLAINED] = own[EXPLAINED_DF] = 0.0
        for a in range(last - count, last):
            own[EXPLAINED] += factor[last, a] ** 2
            own[EXPLAINED_DF] += factor[a, a] < np.inf
            for b in range(last - count, a + 1):
                tested[feature, a - last + count, b - last + count] = slopes[a, b]
