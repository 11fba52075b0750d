"""Information that binned features share with the target and with each other, in nats.

A binned *block* is `(codes, rows, offsets, levels, defaults)`. Feature `f` has the codes
`codes[offsets[f]:offsets[f + 1]]`, below `levels[f]`, where 0 is missing. If `defaults[f]` is 0
there is one for each sample; otherwise they belong to `rows`, and other samples have the default.

*Partners* are `(cells, totals, shapes)`. Partner `j` is two coded variables Z and Y with
`shapes[j]` levels: a sample's cell is `z * y_levels + y`, or the one after the last if either is
missing. `totals[j]` counts the samples in each cell. `xlogx[n]` is n log n.
"""

import numpy as np

from fastfs_kernels.jit import Array, Integer, helper, inline, kernel

Arrays = tuple[Array, ...]

#: How a feature's score takes in one more partner.
MEAN_REDUNDANCY, MEAN_CONDITIONAL, LEAST_CONDITIONAL = range(3)
#: Scores this close are a tie.
TIE = 1e-12
#: Above this mean, two moments describe the count of a cell well enough.
_LARGE_COUNT = 30


@inline
def _tabulate(block: Arrays, feature: int, cells: Array, totals: Array, table: Array) -> None:
    """Count samples in `table[code * len(totals) + cell]`."""
    codes, rows, offsets, levels, defaults = block
    start, stop, width = offsets[feature], offsets[feature + 1], len(totals)
    table[: levels[feature] * width] = 0
    own, default = codes[start:stop], np.int64(defaults[feature])
    if default == 0:
        for sample in range(len(own)):
            table[np.uint64(np.int64(own[sample]) * width + cells[sample])] += 1
        return
    rest = table[default * width : (default + 1) * width]
    for place in range(width):
        rest[place] = totals[place]
    for entry in range(len(own)):
        cell = np.int64(cells[rows[start + entry]])
        table[np.int64(own[entry]) * width + cell] += 1
        rest[cell] -= 1


@inline
def _information(table: Array, levels: int, zs: int, ys: int, xlogx: Array) -> float:
    """n I(X; Y | Z), over the n samples that have all three."""
    width, total = zs * ys + 1, 0.0
    # The row of missing values is not needed, so it gathers the Z, Y margin.
    margin = table[:width]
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
    for z in range(zs):
        given = 0
        for cell in range(z * ys, (z + 1) * ys):
            total -= xlogx[margin[cell]]
            given += margin[cell]
        total += xlogx[given]
    return max(total, 0.0)


@helper
def _chance_term(row: Integer, column: Integer, n: Integer, xlogx: Array) -> float:
    """The mean of c log(c / mean), for the hypergeometric count c of a cell with these margins."""
    mean = row * column / n
    if mean > _LARGE_COUNT:
        return float((n - row) * (n - column) / (2 * n * (n - 1.0)))
    lowest = max(0, row + column - n)
    chance, chances, total = 1.0, 0.0, 0.0  # Relative to the chance of the lowest count.
    for c in range(lowest, min(row, column, int(2 * mean) + 20) + 1):
        chances += chance
        total += chance * xlogx[c]
        chance *= (row - c) * (column - c) / ((c + 1.0) * (n - row - column + c + 1))
    return float(total / chances - mean * np.log(mean))


@helper
def _chance_information(table: Array, levels: int, zs: int, ys: int, xlogx: Array) -> float:
    """The mean of what `_information` just gave, if X is shuffled within each level of Z."""
    width, total = zs * ys + 1, 0.0
    for z in range(zs):
        columns = table[z * ys : (z + 1) * ys]
        n = np.int64(sum(columns))
        for x in range(1, levels):
            row = np.int64(sum(table[x * width + z * ys : x * width + (z + 1) * ys]))
            for column in columns:
                if row and column:
                    total += _chance_term(row, np.int64(column), n, xlogx)
    return total


@inline
def _score(rule: int, start: float, total: float, count: int) -> float:
    if rule == LEAST_CONDITIONAL:
        return total
    return total / count if rule == MEAN_CONDITIONAL else start - total / count


@kernel
def update_scores(
    block: Arrays, partners: Arrays, rule: int, adjusted: bool, xlogx: Array, state: Arrays
) -> None:
    """Bring features' scores up to date with the partners.

    `state` is `(scores, start, sums, seen)`: the score of each feature, its score with no partner,
    its running sum or minimum, and the number of partners in that. A score of -inf is skipped.
    Information is weighted by the share of samples that it rests on. If `adjusted`, what chance
    alone would give is taken off. Where a stale score is an upper bound, a feature is left behind
    once it cannot tie with the best score found in this block.
    """
    prune = rule == LEAST_CONDITIONAL or (rule == MEAN_REDUNDANCY and not adjusted)
    cells, totals, shapes = partners
    scores, start, sums, seen = state
    levels, count, best = block[3], len(cells), -np.inf
    table = np.empty(np.int64(max(levels)) * totals.shape[1], np.int32)
    for feature in range(len(levels)):
        bound = _score(rule, start[feature], sums[feature], count)
        scores[feature] = bound if scores[feature] > -np.inf else -np.inf
    for feature in range(len(levels)):
        score = scores[feature]
        if score == -np.inf or (prune and score < best - 2 * TIE):
            continue
        for partner in range(seen[feature], count):
            zs, ys = shapes[partner, 0], shapes[partner, 1]
            _tabulate(block, feature, cells[partner], totals[partner, : zs * ys + 1], table)
            found = _information(table, levels[feature], zs, ys, xlogx)
            if adjusted:
                found -= _chance_information(table, levels[feature], zs, ys, xlogx)
            elif rule == MEAN_REDUNDANCY:
                # A feature's gaps lower its redundancy only by the root of its share. By the whole
                # share, noise with gaps would look new; by none, real features would lose to noise.
                shared, own = sum(table[: zs * ys]), cells.shape[1] - totals[partner, zs * ys]
                if 0 < shared < own:
                    found *= np.sqrt(own / shared)
            found /= cells.shape[1]
            if rule == LEAST_CONDITIONAL:
                sums[feature] = min(sums[feature], found)
            else:
                sums[feature] += found
            seen[feature], score = partner + 1, _score(rule, start[feature], sums[feature], count)
            if prune and score < best - 2 * TIE:
                break
        scores[feature], best = score, max(best, score)


@kernel
def best_stumps(
    block: Arrays, classes: Array, weights: Array, totals: Array, stumps: Array
) -> Array:
    """The weight that each feature's best stump gets right. Fills in the rows of `stumps`.

    A stump is `(cut, low, high, missing)`: codes up to `cut` get the class `low`, the others
    `high`, and missing values `missing`. `totals` is the weight of each class. Missing values
    join one side or are a side: with a third vote, a feature would gain by its gaps alone.
    """
    codes, rows, offsets, levels, defaults = block
    right = np.full(len(levels), -np.inf)
    table, below = np.empty((max(levels), len(totals))), np.empty(len(totals))
    for feature in range(len(levels)):
        table[: levels[feature]] = 0
        default, start = defaults[feature], offsets[feature]
        for entry in range(start, offsets[feature + 1]):
            sample = np.int64(rows[entry]) if default else entry - start
            table[codes[entry], classes[sample]] += weights[sample]
        if default:
            for c in range(len(totals)):
                table[default, c] += totals[c] - sum(table[: levels[feature], c])
        gaps = int(max(table[0]) > 0)
        below[:] = 0
        for cut in range(1, max(levels[feature] - 1 + gaps, 2)):
            for c in range(len(totals)):
                below[c] += table[cut, c]
            for gaps_low in range(1 + gaps):
                low, high, low_weight, high_weight = 0, 0, -1.0, -1.0
                for c in range(len(totals)):
                    side = below[c] + gaps_low * table[0, c]
                    if side > low_weight + TIE:
                        low, low_weight = c, side
                    if totals[c] - side > high_weight + TIE:
                        high, high_weight = c, totals[c] - side
                if low_weight + high_weight > right[feature] + TIE:
                    right[feature] = low_weight + high_weight
                    missing = (low if gaps_low else high) if gaps else totals.argmax()
                    if gaps and not table[cut + 1 : levels[feature]].any():
                        high = low
                    stump = stumps[feature]
                    stump[0], stump[1], stump[2], stump[3] = cut, low, high, missing
    return right
