"""Data unlike the usual workloads: python -m benchmarks.unlike"""

import warnings
from functools import partial

import numpy as np
from sklearn.feature_selection import f_classif

from benchmarks import peers, workloads
from benchmarks.harness import Row, best_times, duration, hardware, times
from benchmarks.ranking import checked_call

_HARDEST = ("float64 with two decimals", "int32 counts, heavy ties", "200 classes")


def variants():
    """The cohort, changed in one way at a time."""
    X, y = workloads.cohort()
    random = np.random.default_rng(3)
    yield "the cohort itself", X, y
    yield "float64", random.normal(8, 1, X.shape), y
    yield "float64 with two decimals", random.normal(8, 1, X.shape).round(2), y
    yield "Fortran order", np.asfortranarray(X), y
    yield "int32 counts, heavy ties", random.poisson(2, X.shape).astype(np.int32), y
    yield "5% NaN", np.where(random.random(X.shape, np.float32) < 0.05, np.nan, X), y
    yield "classes of 1 to 50", X, (workloads.labels(len(X), 51) == 0).astype(int)
    yield "200 classes", X, workloads.labels(len(X), 200)
    yield "1,000,000 × 200", *workloads.normal(1_000_000, 200)


def rows():
    """The default scores where sorting is hardest."""
    for name, X, y in variants():
        if name in _HARDEST:
            columns = ["t_p", "r_p", "auc_p"] if y.max() == 1 else ["f_p", "kruskal_p"]
            floats = X if X.dtype.kind == "f" else X.astype("f4")
            ours, peer = best_times(checked_call(X, y, None, columns), peers.illico(floats, y))
            yield Row(f"default scores, {name}", ours, "illico, AUC alone", peer, 6)
        if name == _HARDEST[-1]:
            break


def beside(seconds, peer):
    return f"{duration(seconds)} ({times(peer / seconds)})" if peer else duration(seconds)


def print_variants():
    print("| Data | `t` or `f` | `auc` or `kruskal` | Default scores |\n|---|--:|--:|--:|")
    for name, X, y in variants():
        moment, order = ("t", "auc") if y.max() == 1 else ("f", "kruskal")
        whole = not np.isnan(X).any()  # Neither peer takes NaN.
        floats = np.ascontiguousarray(X, X.dtype if X.dtype.kind == "f" else "f4")  # For illico.
        *ours, sklearn, illico = best_times(
            checked_call(X, y, [moment], [f"{moment}_p"]),
            checked_call(X, y, [order], [f"{order}_p"]),
            checked_call(X, y, None, [f"{moment}_p", f"{order}_p"]),
            partial(f_classif, X, y) if whole else None,
            peers.illico(floats, y) if whole else None,
            budget=1,
        )
        figures = map(beside, ours, (sklearn, illico, illico))
        print(f"| {name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(hardware(), "\nIn brackets: the ratio to `f_classif`, or to illico.\n", sep="\n")
    print_variants()
