"""The Kruskal-Wallis test's sum over the classes, in one pass however many there are."""

from fastfs_kernels.jit import Array, lean_kernel


@lean_kernel
def add_between_classes(counts: Array, rank_sums: Array, between: Array, classes: Array) -> None:
    """Add up each feature's squares between the classes, and the classes that have values."""
    for label in range(len(counts)):
        own, sums = counts[label], rank_sums[label]
        for j in range(len(between)):
            between[j] += sums[j] * sums[j] / (own[j] + (own[j] == 0))
            classes[j] += own[j] > 0
