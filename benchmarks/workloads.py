"""The seeded matrices that the benchmarks run on. Each comes with shuffled labels."""

import os
from pathlib import Path

import numpy as np
from scipy import sparse


def labels(samples, classes=2):
    return np.random.default_rng(1).permutation(np.arange(samples) % classes)


def normal(samples, features):
    values = np.random.default_rng(0).standard_normal((samples, features), np.float32)
    values += 8
    return values, labels(samples)


def microarray():
    return normal(100, 60_000)


def cohort():
    return normal(2_000, 20_000)


def zipf_counts(samples, features, draws):
    """CSR counts of `draws` words a sample, with frequencies in proportion to 1 / rank."""
    random = np.random.default_rng(0)
    shares = np.cumsum(1 / np.arange(1, features + 1))
    place_of_rank = random.permutation(features).astype(np.int32)
    parts = []
    for start in range(0, samples, 10_000):
        rows = min(10_000, samples - start)
        words = place_of_rank[np.searchsorted(shares, random.random(rows * draws) * shares[-1])]
        offsets = np.arange(rows + 1, dtype=np.int32) * draws
        part = sparse.csr_matrix((np.ones(len(words), "f4"), words, offsets), (rows, features))
        part.sum_duplicates()
        parts.append(part)
    return sparse.vstack(parts, format="csr")


def text():
    return zipf_counts(100_000, 100_000, 150), labels(100_000, 20)


def real_data():
    """The folder of real data sets, or None."""
    folder = os.environ.get("FASTFS_TEST_DATA")
    return Path(folder) if folder else None
