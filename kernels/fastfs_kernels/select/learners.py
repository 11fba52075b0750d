"""The inner loops of the built-in classifiers."""

import numpy as np

from fastfs_kernels.jit import Array, kernel


@kernel
def credit_with_term(
    distances: Array,
    classes: Array,
    credit: Array,
    values: Array,
    centres: Array,
    weights: Array,
    shifts: Array,
) -> Array:
    """For each candidate, the `credit` of the samples that its term puts nearest their own class.

    The term `weights * (values - centres)² + shifts` is added to `distances[sample, class]`.
    `values` is samples × candidates, and the other three are classes × candidates.
    """
    count = values.shape[1]
    earned, least, nearest = np.zeros(count), np.empty(count), np.empty(count, np.int64)
    for sample in range(len(classes)):
        least[:], nearest[:] = np.inf, 0
        own = values[sample]
        for c in range(distances.shape[1]):
            known, centre, weight, shift = distances[sample, c], centres[c], weights[c], shifts[c]
            for j in range(count):
                gap = own[j] - centre[j]
                distance = known + (weight[j] * gap * gap + shift[j])
                nearest[j] = c if distance < least[j] else nearest[j]
                least[j] = min(distance, least[j])
        for j in range(count):
            earned[j] += credit[sample] * (nearest[j] == classes[sample])
    return earned


@kernel
def winnow_epoch(
    offsets: Array,
    active: Array,
    classes: Array,
    order: Array,
    weight_of: Array,
    steps: Array,
    step_sums: Array,
    clock: int,
) -> int:
    """Show each sample once to a balanced Winnow unit per class. Returns the number of mistakes.

    A sample's active features are a row of a CSR pattern. `steps[feature, class]` is promotions
    less demotions, and `weight_of` is indexed by it from its middle. `step_sums` gathers each
    change times the `clock`, from which the mean of `steps` over the run follows.
    """
    mistakes, middle = 0, len(weight_of) // 2
    votes = np.empty(steps.shape[1])
    for sample in order:
        features, truth = active[offsets[sample] : offsets[sample + 1]], classes[sample]
        votes[:] = 0
        for feature in features:
            for c in range(len(votes)):
                votes[c] += weight_of[middle + steps[feature, c]]
        own, votes[truth] = votes[truth], -np.inf
        rival = votes.argmax()
        if own <= votes[rival]:
            mistakes += 1
            for unit, change in ((np.int64(truth), 1), (np.int64(rival), -1)):
                for feature in features:
                    if abs(steps[feature, unit] + change) <= middle:
                        steps[feature, unit] += change
                        step_sums[feature, unit] += change * clock
        clock += 1
    return mistakes
