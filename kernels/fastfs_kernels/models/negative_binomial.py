"""A negative binomial model of each gene's counts, with variance mean + dispersion × mean².

A model is its `[term, sample]` matrix, the bounds of the levels whose means it absorbs (none
without an intercept), and each sample's log library size. Counts are `[gene, sample]`.
"""

import math
from typing import TypeAlias

import numpy as np

from fastfs_kernels.jit import Array, helper, inline, kernel

Model: TypeAlias = tuple[Array, Array, Array]
#: The rows of the work array. The orthonormal terms follow them.
_LOG_RATE, _MEAN, _WEIGHT, _LEVERAGE, _WORKING, _USED, _BASIS = range(7)
#: Fitted means stay above this, so that a group of zeros has a finite effect and standard error.
_LEAST_MEAN = 0.5
#: A dispersion that reaches this bound is as good as none.
LEAST_DISPERSION = 1e-6
#: The least dispersion by which a count is judged wild.
_CALM_DISPERSION = 0.04
_MOST_STEPS, _CONVERGED = 100, 1e-4


@inline
def _digamma(x: float) -> float:
    total = 0.0
    while x < 8:
        total, x = total - 1 / x, x + 1
    z = 1 / (x * x)
    return total + math.log(x) - 0.5 / x - z * (1 / 12 - z * (1 / 120 - z * (1 / 252 - z / 240)))


@helper
def _remove_fit(values: Array, bounds: Array, work: Array, terms: int) -> float:
    """Leave the weighted residuals on the levels and some terms. Give the last coefficient."""
    weights, part = work[_WEIGHT], 0.0
    for level in range(len(bounds) - 1):
        total = size = 0.0
        for at in range(bounds[level], bounds[level + 1]):
            total, size = total + weights[at] * values[at], size + weights[at]
        for at in range(bounds[level], bounds[level + 1]):
            values[at] -= total / size
    for term in range(_BASIS, _BASIS + terms):
        part = 0.0
        for at in range(len(values)):
            part += weights[at] * values[at] * work[term, at]
        for at in range(len(values)):
            values[at] -= part * work[term, at]
    return part


@helper
def _weigh(model: Model, dispersion: float, work: Array) -> float:
    """Find the weights, an orthonormal basis and the leverages. Give the last term's length."""
    (terms, bounds, _), length = model, 1.0
    means, weights, leverages = work[_MEAN], work[_WEIGHT], work[_LEVERAGE]
    for at in range(len(means)):
        weights[at], leverages[at] = work[_USED, at] * means[at] / (1 + dispersion * means[at]), 0
    for level in range(len(bounds) - 1):
        size = 0.0
        for at in range(bounds[level], bounds[level + 1]):
            size += weights[at]
        for at in range(bounds[level], bounds[level + 1]):
            leverages[at] = weights[at] / size
    for term in range(len(terms)):
        own, squares = work[_BASIS + term], 0.0
        for at in range(len(own)):
            own[at] = terms[term, at]
        _remove_fit(own, bounds, work, term)
        for at in range(len(own)):
            squares += weights[at] * own[at] ** 2
        length = math.sqrt(squares)
        for at in range(len(own)):
            own[at] *= 1 / length
            leverages[at] += weights[at] * own[at] ** 2
    return length


@helper
def _fit(counts: Array, model: Model, dispersion: float, work: Array) -> tuple[float, float]:
    """Fisher scoring, from the log rates in `work`. Give the last coefficient and its variance."""
    (terms, bounds, offsets), rates, working = model, work[_LOG_RATE], work[_WORKING]
    fitted, part, length = np.empty(len(counts)), 0.0, 1.0
    for step in range(_MOST_STEPS):
        for at in range(len(counts)):
            rate = max(rates[at], math.log(_LEAST_MEAN) - offsets[at])
            work[_MEAN, at] = mean = math.exp(rate + offsets[at])
            fitted[at] = working[at] = rate + counts[at] / mean - 1
        length = _weigh(model, dispersion, work)
        part, change = _remove_fit(working, bounds, work, len(terms)), 0.0
        for at in range(len(counts)):
            fitted[at] -= working[at]
            change = max(change, abs(fitted[at] - rates[at]))
        # A wild count makes a step overshoot, and a high dispersion makes the steps swing.
        share = min(1.0, 2 / change) / (1 + step // 12) if step else 1.0
        for at in range(len(counts)):
            rates[at] += share * (fitted[at] - rates[at])
        if change < _CONVERGED:
            break
    return part / length, 1 / length**2


@helper
def _start(counts: Array, model: Model, work: Array) -> None:
    for at in range(len(counts)):
        work[_LOG_RATE, at] = math.log(counts[at] + _LEAST_MEAN) - model[2][at]


@helper
def _slope(counts: Array, model: Model, log_dispersion: float, work: Array) -> float:
    """Of the Cox-Reid adjusted log-likelihood, in the log dispersion, at the means in `work`."""
    dispersion = math.exp(log_dispersion)
    _weigh(model, dispersion, work)
    size, total, adjustment = 1 / dispersion, 0.0, 0.0
    at_zero = _digamma(size)
    for at in range(len(counts)):
        excess = dispersion * work[_MEAN, at]
        total += at_zero - _digamma(counts[at] + size) + math.log1p(excess)
        total += (dispersion * counts[at] - excess) / (1 + excess)
        adjustment += work[_LEVERAGE, at] * work[_WEIGHT, at]
    return size * total + dispersion * adjustment / 2


@helper
def _dispersion(counts: Array, model: Model, centre: float, precision: float, work: Array) -> float:
    """The mode under a normal prior on its logarithm: by bracketing, then false position."""
    low, high = math.log(LEAST_DISPERSION), math.log(max(10, len(counts)))
    place, stride, last, last_slope = min(max(centre, low), high), 0.7, 0.0, 0.0
    other, other_slope = np.nan, 0.0
    for _ in range(_MOST_STEPS):
        slope = _slope(counts, model, place, work) - precision * (place - centre)
        if slope * last_slope < 0:
            other, other_slope = last, last_slope
        else:
            other_slope /= 2
        last, last_slope, stride = place, slope, 2 * stride
        if other == other:
            place += (other - place) * slope / (slope - other_slope)
        else:
            place = min(max(place + math.copysign(stride / 2, slope), low), high)
        if not abs(place - last) > 10 * _CONVERGED:
            break
    return math.exp(place)


@helper
def _log_likelihood(counts: Array, offsets: Array, dispersion: float, work: Array) -> float:
    """Without the terms that the means do not change."""
    total = 0.0
    for at in range(len(counts)):
        log_mean = work[_LOG_RATE, at] + offsets[at]
        spread = math.log1p(dispersion * math.exp(log_mean))
        total += work[_USED, at] * (counts[at] * log_mean - (counts[at] + 1 / dispersion) * spread)
    return total


@helper
def _test(
    counts: Array, model: Model, null: Model, joint: bool, dispersion: float, work: Array
) -> tuple[float, float, float]:
    """The squared Wald statistic or the likelihood ratio, the last coefficient and its variance."""
    without = 0.0
    if joint:
        _fit(counts, null, dispersion, work)
        without = _log_likelihood(counts, model[2], dispersion, work)
        _start(counts, model, work)
    effect, variance = _fit(counts, model, dispersion, work)
    if not joint:
        return effect**2 / variance, effect, variance
    return max(2 * (_log_likelihood(counts, model[2], dispersion, work) - without), 0), effect, 1.0


@helper
def _wildest(counts: Array, dispersion: float, cutoff: float, work: Array) -> int:
    """The high count whose Cook's distance, times the rank, passes `cutoff` most; or -1."""
    found = -1
    for at in range(len(counts)):
        mean, leverage = work[_MEAN, at], work[_LEVERAGE, at]
        if counts[at] > mean and leverage < 0.99:
            pearson = (counts[at] - mean) ** 2 / (mean + dispersion * mean**2)
            distance = pearson * leverage / (1 - leverage) ** 2
            if distance > cutoff:
                found, cutoff = at, distance
    return found


@kernel
def own_dispersions(counts: Array, model: Model, estimates: Array) -> None:
    """Improve each gene's positive estimate, in place, from its own counts alone.

    As in DESeq2, it stays if the log-likelihood gains under a millionth of the gene's reads.
    """
    work = np.ones((_BASIS + len(model[0]), counts.shape[1]))
    for gene in range(len(counts)):
        own, first = counts[gene], estimates[gene]
        if first > 0:
            _start(own, model, work)
            _fit(own, model, first, work)
            best, size = _dispersion(own, model, math.log(first), 0.0, work), 0.0
            for count in own:
                size += count
            gain = _slope(own, model, math.log(first * best) / 2, work) * math.log(best / first)
            estimates[gene] = best if gain > 1e-6 * size else first


@kernel
def fit_genes(
    counts: Array,
    models: tuple[Model, Model],
    joint: bool,
    trend: Array,
    limits: tuple[float, float, float],
    out: Array,
) -> None:
    """Fill `[gene, field]` with what `_test` gives, and with whether a count was left out.

    `limits` are the prior's precision about the log `trend`, how far above that a gene keeps its
    own dispersion, and the cutoff for a wild count. A call must hold without such a count.
    """
    (model, null), (precision, outlying, cutoff) = models, limits
    work = np.ones((_BASIS + len(model[0]), counts.shape[1]))
    for gene in range(len(counts)):
        own, centre = counts[gene], math.log(trend[gene])
        _start(own, model, work)
        _fit(own, model, trend[gene], work)
        shrunk = _slope(own, model, centre + outlying, work) < 0
        dispersion = _dispersion(own, model, centre, precision * shrunk, work)
        found = _test(own, model, null, joint, dispersion, work)
        # In a group of two, a wild count shows only in the dispersion.
        calm = max(trend[gene], _CALM_DISPERSION)
        wild = _wildest(own, calm, cutoff * (dispersion < 10 * calm), work)
        if wild >= 0:
            work[_USED, wild] = 0
            _start(own, model, work)
            without = _test(own, model, null, joint, dispersion, work)
            work[_USED, wild], wild = 1, wild if without[0] < found[0] else -1
            found = found if wild < 0 else without
        out[gene, 0], out[gene, 1], out[gene, 2] = found
        out[gene, 3] = wild >= 0
