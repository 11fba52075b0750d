"""Cox regression without covariates, of eight features at once, one in each lane.

It takes plain Newton steps, which settle nearly every feature. The rest is left to `cox`: missing
values, constants, and likelihoods that are nearly flat or rise without end.
"""

import numpy as np

from fastfs_kernels.exponential import exponential
from fastfs_kernels.jit import Array, helper, inline, kernel
from fastfs_kernels.lanes import (
    LANES,
    Lanes,
    any_lane,
    choose,
    convert,
    greatest,
    lane_of,
    least,
    load,
    load_some,
    multiply_add,
    repeat,
    store,
    store_some,
)
from fastfs_kernels.models.cox import CONVERGED

_MOST_STEPS = 8
#: Beyond this log hazard ratio between a feature's extremes, rounding could pass for convergence.
_STEEPEST = 16.0
#: The information is a difference, which may lose no more than four digits.
_LEAST_LEFT = 1e-4
_Three = tuple[Lanes, Lanes, Lanes]


@inline
def _joined(sums: _Three, x: Array, start: int, stop: int, beta: Lanes) -> _Three:
    """Add some observations to the sums of the risk, the risk times x, and times x²."""
    total, first, second = sums
    for at in range(start * LANES, stop * LANES, LANES):
        value = load(x, at)
        power, excess = exponential(value * beta)
        risk = power + excess
        total, first = total + risk, multiply_add(risk, value, first)
        second = multiply_add(risk * value, value, second)
    return total, first, second


@helper
def _moments(x: Array, beta: Lanes, bounds: Array) -> _Three:
    """Over the events, the sums of the risk set's mean of x, its square, and the mean of x²."""
    means = squares = seconds = zero = repeat(0.0)
    through, done = (zero, zero, zero), 0
    for tie in range(len(bounds)):
        start, stop = bounds[tie, 0], bounds[tie, 1]
        before = _joined(through, x, done, start, beta)
        through, done = _joined(before, x, start, stop, beta), stop
        for left in range(1, stop - start + 1):  # Efron: the tied events leave by degrees.
            share = left / (stop - start)
            inverse = repeat(1.0) / _between(before[0], through[0], share)
            mean = _between(before[1], through[1], share) * inverse
            means, squares = means + mean, multiply_add(mean, mean, squares)
            seconds = multiply_add(_between(before[2], through[2], share), inverse, seconds)
    return means, squares, seconds


@inline
def _between(low: Lanes, high: Lanes, share: float) -> Lanes:
    return multiply_add(low, 1 - share, high * share)


@kernel
def fit_strips(
    values: Array,
    starts: Array,
    stride: int,
    seen: Array,
    bounds: Array,
    log_hazards: Array,
    z: Array,
) -> None:
    """Observation i has feature j at `values[starts[i] + j * stride]`.

    Each row of `bounds` is where the events of one time start and stop. `z` is NaN where nothing
    is settled.
    """
    at_risk, zero = bounds[-1, 1], repeat(0.0)
    x = np.empty(at_risk * LANES)
    for column in range(0, len(log_hazards), LANES):
        left, centre, low, high = len(log_hazards) - column, zero, repeat(np.inf), repeat(-np.inf)
        for i in range(len(starts)):
            value = convert(
                load_some(values, starts[i] + column * stride, left, stride), np.float64
            )
            if i < at_risk:
                low, high, centre = least(value, low), greatest(value, high), centre + value
                store(x, i * LANES, value)
            else:  # It is in no risk set, but if it is missing it must not be counted.
                centre = centre + value * 0.0
        centre, scale, observed = centre / (1.0 * at_risk), repeat(1.0) / (high - low), zero
        for i in range(at_risk):
            value = (load(x, i * LANES) - centre) * scale
            observed = multiply_add(value, 1.0 * seen[i], observed)
            store(x, i * LANES, value)

        # A lane that has finished stays as it is, so that no feature depends on its neighbours.
        beta, information, going = zero, repeat(np.nan), zero == 0.0
        for _ in range(_MOST_STEPS):
            means, squares, seconds = _moments(x, beta, bounds)
            score, curvature = observed - means, seconds - squares
            step, sound = score / curvature, curvature > seconds * _LEAST_LEFT
            beta = choose(going, beta + step, beta)
            going = going & sound & (beta * beta < _STEEPEST**2)
            information = choose(going & (score * step < CONVERGED), curvature, information)
            going = going & (information != information)
            if not any_lane(going):
                break
        store_some(log_hazards, column, beta * scale, left)
        for lane in range(min(left, LANES)):
            z[column + lane] = lane_of(beta, lane) * np.sqrt(lane_of(information, lane))
