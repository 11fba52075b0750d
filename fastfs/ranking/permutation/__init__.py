"""Permutation tests: p-values that assume only that the samples are exchangeable."""

from fastfs.ranking.permutation.procedure import permutation_test

__all__ = ["permutation_test"]
