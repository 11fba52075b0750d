"""Cox regression of one feature at a time, by Newton's method, with Efron's ties.

Observations are sorted from the longest time to the shortest, so that each risk set is a prefix,
and its sums are running sums. Under Efron's rule an event's sum lies between two of those: before
and after the events of its own time. Arrays have room for whole lanes, and values are 0 there.
"""

from typing import NamedTuple

import numpy as np

from fastfs_kernels.exponential import LARGEST, exponential
from fastfs_kernels.jit import Array, Integer, helper, inline, kernel
from fastfs_kernels.lanes import (
    LANES,
    choose,
    greatest,
    lane_of,
    load,
    multiply_add,
    repeat,
    store,
)

N, Z, LOG_HAZARD, FLAW = range(4)
FIELDS = 4
SOUND, INFINITE, SEPARATES = range(3)
_MOST_STEPS, _MOST_HALVINGS = 100, 30
#: Twice the log likelihood that a step would still gain.
CONVERGED, _LEVEL = 1e-15, 1e-8
#: A term is left out when the earlier ones leave this share of its information.
_ALIASED = 1e-11


class _Events(NamedTuple):
    #: `[0 or 1, event]`: where the events of its time start and stop among the observations.
    bounds: Array
    #: How much of those events is still at risk for it.
    shares: Array
    #: For each observation, 1 if it is an event.
    marks: Array


@inline
def _dot(left: Array, right: Array, count: int) -> float:
    sums, total = repeat(0.0), 0.0
    for at in range(0, count, LANES):
        sums = multiply_add(load(left, at), load(right, at), sums)
    for lane in range(LANES):
        total += lane_of(sums, lane)
    return total


@inline
def _exponentiate(values: Array, top: float, count: int) -> None:
    """Replace each value by exp(value - top)."""
    for at in range(0, count, LANES):
        x = load(values, at) - top
        power, excess = exponential(x)
        store(values, at, choose(x > -LARGEST, power + excess, repeat(0.0)))


@inline
def _risk_set_sums(values: Array, n: int, events: _Events, running: Array, out: Array) -> None:
    total = running[0] = 0.0
    for i in range(n):
        total += values[i]
        running[i + 1] = total
    for e, share in enumerate(events.shares):
        before, after = running[events.bounds[0, e]], running[events.bounds[1, e]]
        out[e] = before * (1 - share) + after * share


@helper
def _likelihood(x: Array, events: _Events, beta: Array, work: Array, derivatives: Array) -> float:
    """The partial log likelihood. `derivatives` gets the information, with the score below."""
    terms, count = len(beta), len(events.shares)
    n: Integer = np.int64(events.bounds[1, count - 1])
    risk, inverse, hazard, running, scaled = work[0], work[1], work[2], work[3], work[4]
    means, tops, top = work[5:], repeat(-np.inf), -np.inf
    for at in range(0, n, LANES):
        predictor = repeat(0.0)
        for a in range(terms):
            predictor = multiply_add(load(x[a], at), repeat(beta[a]), predictor)
        store(risk, at, predictor)
        tops = greatest(predictor, tops)
    for lane in range(LANES):
        top = max(top, lane_of(tops, lane))
    value, product = _dot(risk, events.marks, n) - count * top, 1.0
    _exponentiate(risk, top, n)

    _risk_set_sums(risk, n, events, running, inverse)
    for i in range(n + LANES):
        hazard[i] = 0.0
    for e, share in enumerate(events.shares):
        if not 1e-100 < product < 1e100 or inverse[e] < 1e-100:  # Logarithms are slow.
            value, product = value - np.log(product), 1.0
        product *= inverse[e]
        inverse[e] = 1 / inverse[e]
        hazard[events.bounds[0, e]] += inverse[e] * (1 - share)
        hazard[events.bounds[1, e]] += inverse[e] * share
    value -= np.log(product)
    cumulative, hazard[n] = hazard[n], 0.0
    for back in range(n):
        place = np.uint32(n - 1 - back)
        hazard[place], cumulative = risk[place] * cumulative, cumulative + hazard[place]

    for a in range(terms):
        own, mean = x[a], means[a]
        for at in range(0, n, LANES):
            store(scaled, at, load(risk, at) * load(own, at))
        _risk_set_sums(scaled, n, events, running, mean)
        for e in range(count):
            mean[e] *= inverse[e]
        store(mean, count, repeat(0.0))
        for at in range(0, n, LANES):
            store(scaled, at, load(hazard, at) * load(own, at))
            store(running, at, load(events.marks, at) - load(hazard, at))
        derivatives[terms, a] = _dot(running, own, n)
        derivatives[terms + 1, a] = _dot(scaled, own, n)
        for b in range(a + 1):
            derivatives[a, b] = _dot(scaled, x[b], n) - _dot(mean, means[b], count)
    return float(value)


@helper
def _newton_step(derivatives: Array, step: Array) -> float:
    """Solve by Cholesky, in place, and return twice the gain. An aliased term gets pivot 0."""
    terms, gain = len(step), 0.0
    for a in range(terms):
        for b in range(a + 1):
            rest = derivatives[a, b]
            for c in range(b):
                rest -= derivatives[a, c] * derivatives[b, c]
            if b < a:
                derivatives[a, b] = rest / derivatives[b, b] if derivatives[b, b] else 0.0
            else:
                usable = rest > _ALIASED * derivatives[terms + 1, a]
                derivatives[a, a] = np.sqrt(rest) if usable else 0.0
        rest = derivatives[terms, a]
        for b in range(a):
            rest -= derivatives[a, b] * step[b]
        step[a] = rest / derivatives[a, a] if derivatives[a, a] else 0.0
        gain += step[a] ** 2
    for a in range(terms - 1, -1, -1):
        for b in range(a + 1, terms):
            step[a] -= derivatives[b, a] * step[b]
        step[a] = step[a] / derivatives[a, a] if derivatives[a, a] else 0.0
    return gain


@helper
def _maximise(x: Array, events: _Events, beta: Array, work: Array) -> tuple[float, float]:
    """Improve `beta`. Return the log likelihood, and the root of the last term's information.

    That root is 0 where the likelihood rises without end along the last term, whose values
    must span 1, and NaN where the term tells nothing.
    """
    terms, last = len(beta), len(beta) - 1
    derivatives, step = np.empty((terms + 2, terms)), np.zeros(terms)
    best, level, halvings, endless = -np.inf, 0, 0, 0.0
    for count in range(_MOST_STEPS):
        value = _likelihood(x, events, beta, work, derivatives)
        if terms == 0:
            return value, np.nan
        finite = np.isfinite(value + derivatives[last, last] + derivatives[terms, last])
        if not (finite and value >= best - 1e-12 * abs(best)):
            halvings += 1
            if halvings > _MOST_HALVINGS:
                break
            for a in range(terms):
                step[a] /= 2
                beta[a] -= step[a]
            continue
        best, gain = value, _newton_step(derivatives, step)
        root = derivatives[last, last]
        if root == 0 and count == 0:
            endless = np.nan
        for a in range(terms):
            beta[a] += step[a]
        level = level + 1 if gain < _LEVEL else 0
        if gain < CONVERGED or level == 3:
            return best, root if root > 0 and abs(step[last]) < 0.1 else endless
    return best, endless


@helper
def _gather(
    values: Array, covariates: Array, times: Array, seen: Array, x: Array, buffers: _Events
) -> _Events:
    """Copy the observations that have a value, which goes last in `x`, and list their events."""
    bounds, n, count, first, previous = buffers.bounds, 0, 0, 0, -1
    for i in range(len(values)):
        if values[i] == values[i]:
            for a in range(len(covariates)):
                x[a, n] = covariates[a, i]
            x[len(covariates), n], buffers.marks[n] = values[i], seen[i]
            if seen[i]:
                first, previous = first if times[i] == previous else n, times[i]
                bounds[0, count], bounds[1, count], count = first, n + 1, count + 1
            n += 1
    end: Integer = np.int64(bounds[1, count - 1]) if count else 0
    store(buffers.marks, end, repeat(0.0))
    for row in x:
        store(row, end, repeat(0.0))
    for e in range(count - 1, -1, -1):
        through = bounds[1, e] - bounds[0, e]
        if e + 1 < count and bounds[0, e + 1] == bounds[0, e]:
            bounds[1, e] = bounds[1, e + 1]
        buffers.shares[e] = through / (bounds[1, e] - bounds[0, e])
    return _Events(bounds, buffers.shares[:count], buffers.marks)


@kernel
def fit_cox(features: Array, covariates: Array, times: Array, seen: Array, out: Array) -> None:
    """Fit each row of `features` beside the rows of `covariates`.

    `times` are codes. Among equal times the censored observations come first.
    """
    last, n = len(covariates), len(times)
    x, work = np.empty((last + 1, n + LANES)), np.empty((last + 6, n + LANES))
    buffers = _Events(np.empty((2, n), np.uint32), np.empty(n), np.empty(n + LANES))
    start, beta = np.zeros(last + 1), np.empty(last + 1)
    _maximise(x, _gather(np.zeros(n), covariates, times, seen, x, buffers), start[:last], work)
    for j in range(len(features)):
        known = 0
        for value in features[j]:
            known += value == value
        out[N, j], out[Z, j], out[LOG_HAZARD, j], out[FLAW, j] = known, np.nan, np.nan, SOUND
        events = _gather(features[j], covariates, times, seen, x, buffers)
        if not len(events.shares):
            continue
        feature = x[last, : events.bounds[1, len(events.shares) - 1]]
        low, high, centre, share = np.inf, -np.inf, 0.0, 1 / len(feature)
        for value in feature:
            low, high, centre = min(low, value), max(high, value), centre + value * share
        if not 0 < high - low < np.inf:
            out[FLAW, j] = SOUND if high - low == 0 else INFINITE
            continue
        for i in range(len(feature)):
            feature[i] = (feature[i] - centre) / (high - low)
        for a in range(last + 1):
            beta[a] = start[a]
        best, root = _maximise(x, events, beta, work)
        if root > 0:
            out[Z, j], out[LOG_HAZARD, j] = beta[last] * root, beta[last] / (high - low)
        elif root == 0:
            # Wald's z falls to 0 as the estimate grows. The likelihood ratio's root does not.
            sign = np.sign(beta[last])
            beta[:] = 0.0
            without = _maximise(x, events, beta[:last], work)[0]
            out[Z, j] = sign * np.sqrt(2 * max(best - without, 0.0))
            out[LOG_HAZARD, j], out[FLAW, j] = sign * np.inf, SEPARATES
