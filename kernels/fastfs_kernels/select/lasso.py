"""The steps of the lasso's solver on a working set of coefficients.

Values for each output and sample lie flat, one output after another. "Gradient" is the negative
gradient of the loss, so it has the sign of its coefficient. A group is adjacent coefficients with
the penalty alpha × (weight × norm + ridge × norm² / 2). `members` lists whole groups, ascending.
"""

import math
from typing import NamedTuple

import numpy as np

from fastfs_kernels.exponential import exponential
from fastfs_kernels.jit import Array, helper, inline, lean_kernel
from fastfs_kernels.lanes import (
    LANES,
    greatest,
    lane_of,
    load,
    load_some,
    multiply_add,
    repeat,
    store_some,
)


class Design(NamedTuple):
    """Coefficient c multiplies `values[starts[c]:stops[c]]`. Unless those are all samples, they
    belong to the same places of `rows`."""

    values: Array
    rows: Array
    starts: Array
    stops: Array
    outputs: Array
    #: Of the samples. They add up to 1.
    weights: Array
    target: Array
    logistic: bool


class Penalty(NamedTuple):
    #: For each coefficient, the size of its group, and the group's weight: 0 if it is free.
    widths: Array
    weights: Array
    ridge: float


@helper
def _dot(left: Array, right: Array) -> float:
    a = b = repeat(0.0)
    whole, total = len(left) - len(left) % (2 * LANES), 0.0
    for at in range(0, whole, 2 * LANES):
        a = multiply_add(load(left, at), load(right, at), a)
        b = multiply_add(load(left, at + LANES), load(right, at + LANES), b)
    for lane in range(LANES):
        total += lane_of(a + b, lane)
    for at in range(whole, len(left)):
        total += left[at] * right[at]
    return total


@helper
def _add(values: Array, times: float, onto: Array) -> None:
    for at in range(len(values)):
        onto[at] += times * values[at]


@inline
def _norm(values: Array, first: int, width: int) -> float:
    total = 0.0
    for at in range(first, first + width):
        total += values[at] * values[at]
    return math.sqrt(total)


@inline
def _product(design: Design, c: int, by_sample: Array) -> float:
    n, start, stop = len(design.weights), design.starts[c], design.stops[c]
    own, total = by_sample[design.outputs[c] * n :], 0.0
    if stop - start == n:
        return _dot(design.values[start:stop], own)
    for at in range(start, stop):
        total += design.values[at] * own[np.uintp(design.rows[at])]
    return total


@inline
def _add_column(design: Design, c: int, times: float, by_sample: Array) -> None:
    n, start, stop = len(design.weights), design.starts[c], design.stops[c]
    own = by_sample[design.outputs[c] * n :]
    if stop - start == n:
        _add(design.values[start:stop], times, own)
    else:
        for at in range(start, stop):
            own[np.uintp(design.rows[at])] += times * design.values[at]


@lean_kernel
def products(design: Design, members: Array, by_sample: Array, out: Array) -> None:
    for c in members:
        out[c] = _product(design, c, by_sample)


@lean_kernel
def predict(design: Design, coef: Array, out: Array) -> None:
    out[:] = 0.0
    for c in range(len(coef)):
        if coef[c] != 0:
            _add_column(design, c, coef[c], out)


@lean_kernel
def evaluate(design: Design, fitted: Array, residuals: Array) -> float:
    """The loss. `fitted` comes as the linear predictor, and leaves as the fitted values."""
    n, loss = len(design.weights), 0.0
    binary = len(fitted) == n  # Then the other class has the predictor 0.
    for i in range(0, n, LANES):
        count = min(LANES, n - i)
        each, total = repeat(0.0), repeat(1.0)
        if design.logistic:
            top = repeat(0.0 if binary else -np.inf)
            for at in range(i, len(fitted), n):
                top = greatest(top, load_some(fitted, at, count, 1))
            power, excess = exponential(top * -1.0)
            each, total = top, (power + excess) * (1.0 if binary else 0.0)
            for at in range(i, len(fitted), n):
                predictor = load_some(fitted, at, count, 1)
                each = each - predictor * load_some(design.target, at, count, 1)
                power, excess = exponential(predictor - top)
                total = total + (power + excess)
                store_some(fitted, at, power + excess, count)
        weights, share = load_some(design.weights, i, count, 1), repeat(1.0) / total
        for at in range(i, len(fitted), n):
            value = load_some(fitted, at, count, 1) * share
            left = load_some(design.target, at, count, 1) - value
            store_some(fitted, at, value, count)
            store_some(residuals, at, weights * left, count)
            if not design.logistic:
                each = left * left * 0.5
        for lane in range(count):
            logarithm = math.log(lane_of(total, lane)) if design.logistic else 0.0
            loss += lane_of(weights, lane) * (lane_of(each, lane) + logarithm)
    return loss


@lean_kernel
def bend(design: Design, fitted: Array, change: Array) -> None:
    """Turn a small change of the linear predictor into how much the residuals fall."""
    n = len(design.weights)
    for i in range(0, n, LANES):
        count, mean = min(LANES, n - i), repeat(0.0)
        for at in range(i, len(fitted), n):
            mean = mean + load_some(fitted, at, count, 1) * load_some(change, at, count, 1)
        for at in range(i, len(fitted), n):
            value = load_some(change, at, count, 1)
            if design.logistic:
                value = load_some(fitted, at, count, 1) * (value - mean)
            store_some(change, at, value * load_some(design.weights, i, count, 1), count)


@lean_kernel
def extend_hessian(
    design: Design, fitted: Array, members: Array, known: int, bent: Array, hessian: Array
) -> None:
    """Fill in the entries of `members`, in any order, but those among the first `known`.

    `bent` is scratch: a few rows like `fitted`, so that a column is read once for several entries.
    """
    for first in range(known, len(members), len(bent)):
        last = min(first + len(bent), len(members))
        for new in range(first, last):
            c, row = members[new], bent[new - first]
            row[:] = 0.0
            _add_column(design, c, 1.0, row)
            bend(design, fitted, row)
        for old in range(last):
            for new in range(max(first, old), last):
                c, d = members[new], members[old]
                hessian[c, d] = hessian[d, c] = _product(design, d, bent[new - first])


@lean_kernel
def norms(penalty: Penalty, values: Array, out: Array) -> float:
    """Give each place its group's norm. Returns the penalty of `values` at an alpha of 1."""
    c, total = 0, 0.0
    while c < len(values):
        width, weight = penalty.widths[c], penalty.weights[c]
        norm = _norm(values, c, width)
        for place in range(c, c + width):
            out[place] = norm
        if weight > 0:
            total += norm * (weight + penalty.ridge * norm / 2)
        c += width
    return total


@lean_kernel
def sweep(
    penalty: Penalty,
    alpha: float,
    members: Array,
    hessian: Array,
    gradient: Array,
    steps: Array,
    coef: Array,
) -> None:
    """Roughly minimise the quadratic model, one group at a time, to find which groups are zero.

    `hessian` and `gradient` hold only the members, and `gradient` follows `coef`.
    """
    enough = 0.0
    for number in range(20 + len(members) // 4):
        i, largest = 0, 0.0
        while i < len(members):
            c = members[i]
            width, weight = penalty.widths[c], penalty.weights[c]
            curvature, squares = 1e-15, 0.0
            for j in range(i, i + width):  # No eigenvalue exceeds the largest sum of a row.
                total = 0.0
                for other in range(i, i + width):
                    total += abs(hessian[j, other])
                curvature = max(curvature, total)
            for j in range(width):
                squares += (curvature * coef[c + j] + gradient[i + j]) ** 2
            share = 1 / curvature
            if weight > 0:
                left = 1 - alpha * weight / math.sqrt(squares)
                share = left / (curvature + alpha * penalty.ridge) if left > 0 else 0.0
            for j in range(width):
                steps[j] = share * (curvature * coef[c + j] + gradient[i + j]) - coef[c + j]
            for j in range(width):
                if steps[j] != 0:
                    coef[c + j] += steps[j]
                    _add(hessian[i + j], -steps[j], gradient)
                    largest = max(largest, curvature * abs(steps[j]))
            i += width
        if number == 0:
            enough = 1e-3 * largest
        if largest <= enough:
            return


@lean_kernel
def assemble(
    penalty: Penalty, alpha: float, members: Array, hessian: Array, coef: Array, out: Array
) -> None:
    """The upper triangle of the objective's Hessian, for members that are free or not zero."""
    for i in range(len(members)):
        row = hessian[members[i]]
        for j in range(i, len(members)):
            out[i, j] = row[np.uintp(members[j])]
        # Collinear columns need a ridge. It bends the steps a little, but not where they end.
        out[i, i] += 1e-11 * out[i, i] + 1e-15
    i = 0
    while i < len(members):
        c = members[i]
        width, weight = penalty.widths[c], penalty.weights[c]
        norm = _norm(coef, c, width)
        for j in range(width if weight > 0 else 0):
            out[i + j, i + j] += alpha * penalty.ridge
            for k in range(j, width if width > 1 else 0):
                across = (1 + 1e-14 if j == k else 0.0) - coef[c + j] * coef[c + k] / norm**2
                out[i + j, i + k] += alpha * weight / norm * across
        i += width


@lean_kernel
def imbalance(
    penalty: Penalty,
    alpha: float,
    members: Array,
    coef: Array,
    sizes: Array,
    gradient: Array,
    out: Array,
) -> float:
    """Each member's gradient less the penalty's derivative, and the largest of those.

    `sizes` are the `norms` of `coef`. A group at zero gets 0.
    """
    largest = 0.0
    for i in range(len(members)):
        c = members[i]
        out[i] = gradient[c]
        if penalty.weights[c] > 0:
            pull = alpha * coef[c] * (penalty.weights[c] / sizes[c] + penalty.ridge)
            out[i] = gradient[c] - pull if sizes[c] > 0 else 0.0
        largest = max(largest, abs(out[i]))
    return largest


@helper
def _remove(factor: Array, p: int) -> None:
    """Make unknown `p` independent of the others, by rotating its row into those below."""
    spare = factor[p]
    for i in range(p + 1, len(factor)):
        row = factor[i]
        length = math.hypot(row[i], spare[i])
        cosine, sine = row[i] / length, spare[i] / length
        for j in range(i, len(row)):
            row[j], spare[j] = cosine * row[j] + sine * spare[j], cosine * spare[j] - sine * row[j]
    for i in range(len(factor)):
        factor[i, p] = spare[i] = 0.0
    spare[p] = 1.0


@lean_kernel
def newton_step(
    penalty: Penalty, members: Array, factor: Array, side: Array, step: Array, coef: Array
) -> None:
    """Add (U'U)⁻¹ `side` to `coef`, where U is `factor`.

    A group that reaches zero on the way stays there, and the others go on without it.
    """
    count = len(members)
    while True:
        for i in range(count):
            step[i] = side[i]
        for i in range(count):
            step[i] /= factor[i, i]
            _add(factor[i, i + 1 :], -step[i], step[i + 1 :])
        for i in range(count - 1, -1, -1):
            step[i] = (step[i] - _dot(factor[i, i + 1 :], step[i + 1 :])) / factor[i, i]
        i, reach, first = 0, 1.0, -1
        while i < count:
            c = members[i]
            width, squares, inward = penalty.widths[c], 0.0, 0.0
            for j in range(width if penalty.weights[c] > 0 else 0):
                squares += coef[c + j] * coef[c + j]
                inward -= coef[c + j] * step[i + j]
            if squares < reach * inward:
                reach, first = squares / inward, i
            i += width
        for i in range(count):
            coef[members[i]] += reach * step[i]
            side[i] *= 1 - reach
        if first < 0:
            return
        for i in range(first, first + penalty.widths[members[first]]):
            coef[members[i]] = side[i] = 0.0
            _remove(factor, i)


@lean_kernel
def falls(
    penalty: Penalty,
    alpha: float,
    coef: Array,
    change: Array,
    gradient: Array,
    drift: Array,
    out: Array,
) -> None:
    """How far alpha must fall for each group to leave zero, or to reach it, at its first place.

    As alpha falls by 1, `coef` grows by `change` and `gradient` shrinks by `drift`. A group that
    is overdue has a negative fall. That of a copy of an active group is infinite.
    """
    out[:] = np.inf
    c = 0
    while c < len(coef):
        width, bound = penalty.widths[c], penalty.weights[c] ** 2
        # The entry is where a t² + 2 b t + excess, the squared norm less its bound, rises to 0.
        squares, inward, a, b, excess = 0.0, 0.0, -bound, bound * alpha, -bound * alpha**2
        for j in range(c, c + width):
            squares += coef[j] * coef[j]
            inward -= coef[j] * change[j]
            a += drift[j] * drift[j]
            b -= gradient[j] * drift[j]
            excess += gradient[j] * gradient[j]
        if bound > 0 and squares > 0:
            out[c] = squares / inward if inward > 0 else np.inf
        elif bound > 0:
            root = math.sqrt(max(b * b - a * excess, 0.0))
            if root > 1e-6 * bound * alpha and b > -root * 0.5:
                out[c] = -excess / (b + root)
            elif root > 1e-6 * bound * alpha and a > 0 and b < -1e-6 * bound * alpha:
                out[c] = (root - b) / a
        c += width


@lean_kernel
def advance(penalty: Penalty, change: Array, fall: float, coef: Array) -> None:
    """Add `fall` × `change`. A group that would pass through zero stops there."""
    c = 0
    while c < len(coef):
        width, along = penalty.widths[c], 0.0
        for j in range(c, c + width):
            along += coef[j] * (coef[j] + fall * change[j])
        for j in range(c, c + width):
            coef[j] = 0.0 if along < 0 < penalty.weights[c] else coef[j] + fall * change[j]
        c += width
