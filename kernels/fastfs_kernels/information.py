"""Information that binned features share with the target and with each other, in nats.

A *panel* is `(codes, rows, offsets, levels, defaults)`. Feature `f` has the codes
`codes[offsets[f]:offsets[f + 1]]`, below `levels[f]`, where 0 is missing. If `defaults[f]` is 0
there is one for each sample; otherwise they belong to `rows`, and other samples have the default.

*Partners* are `(cells, totals, shapes)`. Partner `j` is two coded variables Z and Y with
`shapes[j]` levels: a sample's cell is `z * y_levels + y`, or the one after the last if either is
missing. `totals[j]` counts the samples in each cell. `xlogx[n]` is n log n.
"""

from typing import Any

import numpy as np

from fastfs_kernels.jit import Array, inline, kernel

#: How a feature's score takes in one more partner.
MEAN_REDUNDANCY, MEAN_JOINT, LEAST_CONDITIONAL = range(3)
#: Scores this close are a tie.
TIE = 1e-12


@inline
def _tabulate(panel: Any, feature: int, cells: Array, totals: Array, table: Array) -> None:
    """Count samples in `table[code * len(totals) + cell]`."""
    codes, rows, offsets, levels, defaults = panel
    start, stop, width = offsets[feature], offsets[feature + 1], len(totals)
    table[: levels[feature] * width] = 0
    own, default = codes[start:stop], np.int64(defaults[feature])
    if default == 0:
        for sample in range(len(own)):
            table[np.uint64(np.int64(own[sample]) * width + cells[sample])] += 1
        return
    rest = table[default * width : (default + 1) * width]
    rest += totals
    for entry in range(len(own)):
        cell = np.int64(cells[rows[start + entry]])
        table[np.int64(own[entry]) * width + cell] += 1
        rest[cell] -= 1


@inline
def _information(table: Array, levels: int, zs: int, ys: int, joint: bool, xlogx: Array) -> float:
    """I(X, Z; Y) if `joint`, or else I(X; Y | Z), over the samples that have all three."""
    width, total, samples = zs * ys + 1, 0.0, 0
    margin = table[
        :width
    ]  # The row of missing values is not needed, so it gathers the Z, Y margin.
    margin[:] = 0
    for x in range(1, levels):
        for z in range(zs):
            both = 0
            for cell in range(z * ys, (z + 1) * ys):
                count = table[np.uint64(x * width + cell)]
                total += xlogx[np.uint64(count)]
                margin[np.uint64(cell)] += count
                both += count
            total -= xlogx[both]
            samples += both
    if joint:
        total += xlogx[samples]
        for y in range(ys):
            total -= xlogx[margin[y : zs * ys : ys].sum()]
    else:
        for z in range(zs):
            given = 0
            for cell in range(z * ys, (z + 1) * ys):
                total -= xlogx[margin[cell]]
                given += margin[cell]
            total += xlogx[given]
    return max(total / samples, 0.0) if samples else 0.0


@inline
def _score(rule: int, start: float, total: float, count: int) -> float:
    if rule == LEAST_CONDITIONAL:
        return total
    return total / count if rule == MEAN_JOINT else start - total / count


@kernel
def advance(
    panel: Any, partners: Any, rule: int, xlogx: Array, state: Any, best: float, prune: bool
) -> None:
    """Bring features' scores up to date with the partners.

    `state` is `(scores, start, sums, seen)`: the score of each feature, its score with no partner,
    its running sum or minimum, and the number of partners in that. A score of -inf is skipped.
    With `prune`, a feature is left behind once it cannot tie with the `best` score found: under
    the rules that allow this, a score that is behind is an upper bound.
    """
    cells, totals, shapes = partners
    scores, start, sums, seen = state
    levels, count = panel[3], len(cells)
    table = np.empty(np.int64(levels.max()) * totals.shape[1], np.int32)
    for feature in range(len(levels)):
        bound = _score(rule, start[feature], sums[feature], count)
        scores[feature] = bound if scores[feature] > -np.inf else -np.inf
    for feature in range(len(levels)):
        score = scores[feature]
        if score == -np.inf or (prune and score < best - 2 * TIE):
            continue
        for partner in range(seen[feature], count):
            zs, ys = shapes[partner, 0], shapes[partner, 1]
            _tabulate(panel, feature, cells[partner], totals[partner, : zs * ys + 1], table)
            found = _information(table, levels[feature], zs, ys, rule == MEAN_JOINT, xlogx)
            if rule == LEAST_CONDITIONAL:
                sums[feature] = min(sums[feature], found)
            else:
                sums[feature] += found
            seen[feature], score = partner + 1, _score(rule, start[feature], sums[feature], count)
            if prune and score < best - 2 * TIE:
                break
        scores[feature], best = score, max(best, score)


@kernel
def best_stumps(panel: Any, classes: Array, weights: Array, totals: Array) -> tuple[Array, Array]:
    """The weight that each feature's best stump gets right, and the stumps.

    A stump is `(cut, low, high, missing)`: codes up to `cut` get the class `low`, the others
    `high`, and missing values `missing`. `totals` is the weight of each class.
    """
    codes, rows, offsets, levels, defaults = panel
    right = np.full(len(levels), -np.inf)
    stumps = np.zeros((len(levels), 4), np.int32)
    table, below = np.empty((levels.max(), len(totals))), np.empty(len(totals))
    for feature in range(len(levels)):
        table[: levels[feature]] = 0
        default, start = defaults[feature], offsets[feature]
        for entry in range(start, offsets[feature + 1]):
            sample = np.int64(rows[entry]) if default else entry - start
            table[codes[entry], classes[sample]] += weights[sample]
        if default:
            for c in range(len(totals)):
                table[default, c] += totals[c] - table[: levels[feature], c].sum()
        missing = table[0].argmax() if table[0].max() > 0 else totals.argmax()
        below[:] = 0
        for cut in range(1, max(levels[feature] - 1, 2)):  # One bin can still differ from missing.
            low, high, low_weight, high_weight = 0, 0, -1.0, -1.0
            for c in range(len(totals)):
                below[c] += table[cut, c]
                above = totals[c] - table[0, c] - below[c]
                if below[c] > low_weight + TIE:
                    low, low_weight = c, below[c]
                if above > high_weight + TIE:
                    high, high_weight = c, above
            if low_weight + high_weight + table[0, missing] > right[feature] + TIE:
                right[feature] = low_weight + high_weight + table[0, missing]
                stump = stumps[feature]
                stump[0], stump[1], stump[2], stump[3] = cut, low, high, missing
    return right, stumps
