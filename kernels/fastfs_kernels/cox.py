"""Cox regression of one feature at a time, by Newton's method, with Efron's ties.

Observations are sorted from the longest time to the shortest, so that each risk set is a
prefix. Tie `t` holds the events `ties[t, 0]` to `ties[t, 1]`, and ends its risk set.
"""

import numpy as np

from fastfs_kernels.jit import Array, helper, kernel

N, Z, LOG_HAZARD, FLAW = range(4)
FIELDS = 4
SOUND, INFINITE, SEPARATES = range(3)
_MOST_STEPS, _MOST_HALVINGS = 100, 30
#: Twice the log likelihood that a step would still gain.
_CONVERGED, _LEVEL = 1e-15, 1e-8
#: A term is left out when the earlier ones leave this share of its information.
_ALIASED = 1e-11


@helper
def _likelihood(x: Array, ties: Array, beta: Array, work: Array, derivatives: Array) -> float:
    """The partial log likelihood. `derivatives` gets the information, with the score below."""
    terms, n = len(beta), ties[len(ties) - 1, 1]
    risk, inverse, hazard, means = work[0], work[1], work[2], work[3:]
    for i in range(n):
        risk[i] = 0.0
    for a in range(terms):
        for i in range(n):
            risk[i] += beta[a] * x[a, i]
    top = -np.inf
    for i in range(n):
        top = max(top, risk[i])

    value, at_risk, product, start, event = 0.0, 0.0, 1.0, 0, 0
    for tie in range(len(ties)):
        first, stop, dying = ties[tie, 0], ties[tie, 1], 0.0
        for i in range(start, first):
            risk[i] = np.exp(risk[i] - top)
            at_risk += risk[i]
        for i in range(first, stop):
            value += risk[i] - top
            risk[i] = np.exp(risk[i] - top)
            dying += risk[i]
        for left in range(stop - first, 0, -1):
            total = at_risk + dying * (left / (stop - first))
            inverse[event], event = 1 / total, event + 1
            if not 1e-100 < product < 1e100 or total < 1e-100:  # Logarithms are slow.
                value, product = value - np.log(product), 1.0
            product *= total
        at_risk, start = at_risk + dying, stop
    value -= np.log(product)

    events, cumulative = event, 0.0
    for tie in range(len(ties) - 1, -1, -1):
        first, stop, own = ties[tie, 0], ties[tie, 1], cumulative
        for left in range(1, stop - first + 1):
            event -= 1
            own += inverse[event] * (left / (stop - first))
            cumulative += inverse[event]
        for i in range(ties[tie - 1, 1] if tie else 0, stop):
            hazard[i] = risk[i] * (cumulative if i < first else own)

    for a in range(terms):
        score, at_risk, start, event = 0.0, 0.0, 0, 0
        for tie in range(len(ties)):
            first, stop, dying = ties[tie, 0], ties[tie, 1], 0.0
            for i in range(start, first):
                at_risk += risk[i] * x[a, i]
            for i in range(first, stop):
                dying, score = dying + risk[i] * x[a, i], score + x[a, i]
            for left in range(stop - first, 0, -1):
                means[a, event] = (at_risk + dying * (left / (stop - first))) * inverse[event]
                score, event = score - means[a, event], event + 1
            at_risk, start = at_risk + dying, stop
        derivatives[terms, a] = score
        for b in range(a + 1):
            second = 0.0
            for i in range(n):
                second += hazard[i] * x[a, i] * x[b, i]
            if a == b:
                derivatives[terms + 1, a] = second
            for event in range(events):
                second -= means[a, event] * means[b, event]
            derivatives[a, b] = second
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
def _maximise(x: Array, ties: Array, beta: Array, work: Array) -> tuple[float, float]:
    """Improve `beta`. Return the log likelihood, and the root of the last term's information.

    That root is 0 where the likelihood rises without end along the last term, whose values
    must span 1, and NaN where the term tells nothing.
    """
    terms, last = len(beta), len(beta) - 1
    derivatives, step = np.empty((terms + 2, terms)), np.zeros(terms)
    best, level, halvings, endless = -np.inf, 0, 0, 0.0
    for count in range(_MOST_STEPS):
        value = _likelihood(x, ties, beta, work, derivatives)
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
        if gain < _CONVERGED or level == 3:
            return best, root if root > 0 and abs(step[last]) < 0.1 else endless
    return best, endless


@helper
def _gather(
    values: Array, covariates: Array, times: Array, events: Array, x: Array, ties: Array
) -> int:
    """Copy the observations that have a value, which goes last in `x`. Count the ties."""
    n, count, previous = 0, 0, -1
    for i in range(len(values)):
        if values[i] == values[i]:
            for a in range(len(covariates)):
                x[a, n] = covariates[a, i]
            x[len(covariates), n] = values[i]
            if events[i]:
                if times[i] != previous:
                    ties[count, 0], count, previous = n, count + 1, times[i]
                ties[count - 1, 1] = n + 1
            n += 1
    return count


@kernel
def fit_cox(features: Array, covariates: Array, times: Array, events: Array, out: Array) -> None:
    """Fit each row of `features` beside the rows of `covariates`.

    `times` are codes. Among equal times the censored observations come first.
    """
    last, n = len(covariates), len(times)
    x, work = np.empty((last + 1, n)), np.empty((last + 4, n))
    all_ties, start, beta = np.empty((n, 2), np.int64), np.zeros(last + 1), np.empty(last + 1)
    count = _gather(np.zeros(n), covariates, times, events, x, all_ties)
    _maximise(x, all_ties[:count], start[:last], work)
    for j in range(len(features)):
        out[N, j], out[Z, j], out[LOG_HAZARD, j], out[FLAW, j] = 0, np.nan, np.nan, SOUND
        for value in features[j]:
            out[N, j] += value == value
        count = _gather(features[j], covariates, times, events, x, all_ties)
        if count == 0:
            continue
        ties, feature = all_ties[:count], x[last, : all_ties[count - 1, 1]]
        low, high, centre = np.inf, -np.inf, 0.0
        for value in feature:
            low, high, centre = min(low, value), max(high, value), centre + value / len(feature)
        if not 0 < high - low < np.inf:
            out[FLAW, j] = SOUND if high - low == 0 else INFINITE
            continue
        for i in range(len(feature)):
            feature[i] = (feature[i] - centre) / (high - low)
        for a in range(last + 1):
            beta[a] = start[a]
        best, root = _maximise(x, ties, beta, work)
        if root > 0:
            out[Z, j], out[LOG_HAZARD, j] = beta[last] * root, beta[last] / (high - low)
        elif root == 0:
            # Wald's z falls to 0 as the estimate grows. The likelihood ratio's root does not.
            sign = np.sign(beta[last])
            beta[:] = 0.0
            without = _maximise(x, ties, beta[:last], work)[0]
            out[Z, j] = sign * np.sqrt(2 * max(best - without, 0.0))
            out[LOG_HAZARD, j], out[FLAW, j] = sign * np.inf, SEPARATES
