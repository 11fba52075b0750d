"""Pooling the comparisons of two groups over batches.

Sums are `[field, comparison, feature]`. Each side has its COUNT and the TOTAL of its values, and
its mean times the batch's WEIGHT as WEIGHTED; the positive side's follow the reference's. The
difference of the two WEIGHTED has this VARIANCE when labels are shuffled within batches. The last
two fields are averaged by it: BALANCE is π (1 - π) for the positive side's share π, and SPREAD is
the variance of presence, or the share of the ranks' variance that ties leave.
"""

from fastfs_kernels.jit import Array, lean_kernel

COUNT, TOTAL, WEIGHTED = 0, 2, 4
WEIGHT, VARIANCE, BALANCE, SPREAD = range(6, 10)
#: How many fields the means need, and a test.
MEAN_FIELDS, TEST_FIELDS = 7, 10


@lean_kernel
def add_batch(
    counts: Array,
    totals: Array,
    rank_squares: Array,
    comparisons: Array,
    first: int,
    sums: Array,
    covariances: Array,
) -> None:
    """Add `[side, comparison, feature]` of one batch, for the features from `first` on.

    With `rank_squares`, the totals are doubled and centred ranks, and the weights are van
    Elteren's. Otherwise they are Mantel and Haenszel's. Unless `covariances` is empty, each class
    is compared with the rest, and `[class, class, feature]` gains the lower triangle of theirs.
    """
    ranked, tested = len(rank_squares) > 0, len(sums) == TEST_FIELDS
    for at, comparison in enumerate(comparisons):
        out = sums[:, comparison, first:]
        for j in range(counts.shape[2]):
            n0, n1, low, high = (
                counts[0, at, j],
                counts[1, at, j],
                totals[0, at, j],
                totals[1, at, j],
            )
            n, pairs = n0 + n1, n0 * n1
            if pairs == 0:
                continue
            out[COUNT, j] += n0
            out[COUNT + 1, j] += n1
            out[TOTAL, j] += low
            out[TOTAL + 1, j] += high
            share = 1 / (n + ranked)
            out[WEIGHT, j] += pairs * share
            out[WEIGHTED, j] += 0.0 if ranked else low * n1 * share
            out[WEIGHTED + 1, j] += high * share if ranked else high * n0 * share
            if not tested:
                continue
            if ranked:
                spread = 3 * rank_squares[at, j] * share / (n * (n - 1))
                variance = pairs * share * spread / 3
            else:
                spread = (low + high) * (n - low - high) * share**2
                variance = pairs * spread / (n - 1)
            out[VARIANCE, j] += variance
            out[BALANCE, j] += variance * pairs / n**2
            out[SPREAD, j] += variance * spread
            for other in range(at if len(covariances) else 0):
                covariances[comparison, comparisons[other], first + j] -= (
                    variance / n0 * counts[1, other, j]
                )
