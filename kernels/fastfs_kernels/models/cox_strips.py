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

#: Twice the log likelihood that a step would still gain.
CONVERGED = 1e-15
_MOST_STEPS = 8
#: Beyond this log hazard ratio between a feature's extremes, rounding could pass for convergence.
_STEEPEST = 16.0
#: The information is a difference, which may lose no more than four digits.
_LEAST_LEFT = 1e-4


@inline
def _at_risk(running: Array, before: int, after: int, share: float) -> Lanes:
    return multiply_add(load(running, before), 1 - share, load(running, after) * share)


@helper
def _moments(
    x: Array, beta: Lanes, bounds: Array, shares: Array, running: Array
) -> tuple[Lanes, Lanes, Lanes]:
    """Over the events, the sums of the risk set's mean of x, its square, and the mean of x²."""
    total = first = second = zero = repeat(0.0)
    for at in range(0, len(x), LANES):
        value, to = load(x, at), 3 * (at + LANES)
        power, excess = exponential(value * beta)
        risk = power + excess
        total, first = total + risk, multiply_add(risk, value, first)
        second = multiply_add(risk * value, value, second)
        store(running, to, total)
        store(running, to + LANES, first)
        store(running, to + 2 * LANES, second)
    means = squares = seconds = zero
    for event in range(len(shares)):
        before, after = 3 * LANES * bounds[0, event], 3 * LANES * bounds[1, event]
        share = shares[event]
        inverse = repeat(1.0) / _at_risk(running, before, after, share)
        mean = _at_risk(running, before + LANES, after + LANES, share) * inverse
        second = _at_risk(running, before + 2 * LANES, after + 2 * LANES, share)
        means, squares = means + mean, multiply_add(mean, mean, squares)
        seconds = multiply_add(second, inverse, seconds)
    return means, squares, seconds


@kernel
def fit_strips(
    values: Array,
    starts: Array,
    stride: int,
    seen: Array,
    bounds: Array,
    shares: Array,
    log_hazards: Array,
    z: Array,
) -> None:
    """Observation i has feature j at `values[starts[i] + j * stride]`.

    The events' `bounds` and `shares` are those of `cox`. `z` is NaN where nothing is settled.
    """
    at_risk, zero = np.int64(bounds[1, len(shares) - 1]), repeat(0.0)
    x, running = np.empty(at_risk * LANES), np.zeros(3 * (at_risk + 1) * LANES)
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
            means, squares, seconds = _moments(x, beta, bounds, shares, running)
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
