"""Subset methods beside their peers, and the rate of the search of pairs.

FASTFS_TEST_DATA=... python -m benchmarks.subsets
"""

import sys
from functools import partial
from importlib.util import find_spec

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector

import fastfs
from benchmarks import selection_sets, workloads
from benchmarks.harness import THREADS, Row, best_time, duration, print_rows
from fastfs import select


def rows():
    if workloads.real_data() is None:
        print("Skipping MRMR and Sequential: FASTFS_TEST_DATA is not set.", file=sys.stderr)
        return
    yield mrmr_row()
    yield sequential_row()


def mrmr_row():
    X, y = selection_sets.matlab("leukemia")
    ours = partial(select.MRMR(50, threads=THREADS).fit, X, y)
    assert ours().order_.tolist() == plain_mrmr(X, y, 50)
    peer = None
    if find_spec("fast_select"):
        from fast_select import mRMR

        mRMR(2, backend="cpu").fit(X[:, :20], y)  # Compiles it.
        peer = best_time(partial(mRMR(50, backend="cpu").fit, X, y), warm=False)
    return Row("`MRMR(50)`, leukemia", best_time(ours), "fast-select", peer, 500, 3000)


def plain_mrmr(X, y, k):
    """The oracle, for discrete data."""
    marks = [(value == X).astype(float) for value in np.unique(X)]

    def information(other):
        counts = [[(other == value) @ mark for value in np.unique(other)] for mark in marks]
        joint = np.array(counts) / len(y)
        chance = joint.sum(axis=0) * joint.sum(axis=1, keepdims=True)
        return (joint * np.log(np.maximum(joint, 1e-300) / np.maximum(chance, 1e-300))).sum((0, 1))

    relevance, redundancy, order = information(y), 0, []
    for step in range(k):
        scores = relevance - redundancy / max(step, 1)
        scores[order] = -np.inf
        order.append(int(np.argmax(scores >= scores.max() - 1e-12)))
        redundancy += information(X[:, order[-1]])
    return order


def sequential_row():
    X, y = selection_sets.colon()
    X = X[:, :200]
    ours = partial(select.Sequential("lda", 3, threads=THREADS).fit, X, y)
    peer = SequentialFeatureSelector(
        LinearDiscriminantAnalysis(), n_features_to_select=3, n_jobs=THREADS
    )
    peer.fit(X[:, :4], y)
    seconds = best_time(partial(peer.fit, X, y), warm=False)
    assert (ours().get_support() == peer.get_support()).all()
    job = '`Sequential("lda", 3)`, 200 colon genes'
    return Row(job, best_time(ours), "scikit-learn with LDA", seconds, 300, 3000)


def print_times():
    X, y = workloads.normal(100, 60_000)
    print("\n| 100 × 60,000 | Time |\n|---|--:|")
    for selector in (
        select.Filter(k=50),
        select.MRMR(50),
        select.MRMR(50, criterion="fcq"),
        select.JMI(50),
        select.CMIM(50),
        select.MarkovBlanket(50),
        select.Sequential("lda", 10),
        select.Winnow(50),
        select.BoostedStumps(50),
    ):
        name, fit = repr(selector), selector.set_params(threads=THREADS).fit
        print(f"| `{name}` | {duration(best_time(partial(fit, X, y), budget=0.5))} |", flush=True)


def print_pair_rates():
    print("\n| `interactions` | Pairs | Time | Pairs per second |\n|---|--:|--:|--:|")
    for samples, features in ((100, 20_000), (2_000, 10_000)):
        X, _ = workloads.normal(samples, features)
        y = (X[:, 7] > 8) ^ (X[:, -7] > 8)
        fastfs.interactions(X[:, :50], y)
        found = []
        search = partial(fastfs.interactions, X, y, threads=THREADS)
        seconds = best_time(lambda s=search, f=found: f.append(s()), warm=False)
        planted = fastfs.interactions(X[:, [7, -7]], y)
        assert found[0].synergy[0] >= planted.synergy[0]
        pairs = features * (features - 1) // 2
        rate = f"{pairs / seconds / 1e6:.0f} million"
        print(
            f"| {samples:,} × {features:,} | {pairs:,} | {duration(seconds)} | {rate} |", flush=True
        )


if __name__ == "__main__":
    print_rows(rows())
    print_times()
    print_pair_rates()
