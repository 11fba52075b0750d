"""`BestSubset` beside abess: the time, and how many real features each finds.

python -m benchmarks.best_subsets
"""

from functools import partial

import abess
import numpy as np
from scipy.signal import lfilter

from benchmarks import workloads
from benchmarks.harness import THREADS, Row, best_time, print_rows
from fastfs import select

REAL, RUNS = 20, 10
#: Samples, classes, and the correlation of neighbours, among 2,000 features.
STUDIES = ((300, 0, 0.5), (300, 0, 0.8), (300, 0, 0.9), (800, 2, 0.8), (400, 4, 0.8))


def by_abess(X, y, k):
    """The positions that abess keeps. Whole numbers are classes."""
    kind = abess.LinearRegression
    if y.dtype.kind != "f":
        classes, y = np.unique(y, return_inverse=True)
        kind = abess.LogisticRegression if len(classes) == 2 else abess.MultinomialRegression
    coef = kind(support_size=[k], thread=THREADS).fit(X, y).coef_
    return np.flatnonzero(coef.reshape(X.shape[1], -1).any(axis=1))


def rows():
    X, _ = workloads.cohort()
    y = X[:, ::1000] @ np.linspace(0.5, 1.5, REAL) + np.random.default_rng(3).normal(size=len(X))
    for name, target in ("continuous", y), ("two classes", y > np.median(y)):
        ours = partial(select.BestSubset(REAL, threads=THREADS).fit, X, target)
        assert sorted(ours().order_) == list(range(0, X.shape[1], 1000))
        peer = best_time(partial(by_abess, X, target, REAL))
        yield Row(f"`BestSubset(20)`, cohort, {name}", best_time(ours), "abess", peer, 1.5)


def study(samples, classes, r, seed):
    """The real features lie anywhere, and their effects have either sign."""
    random, shape = np.random.default_rng(seed), (REAL, classes if classes > 2 else 1)
    X = lfilter([(1 - r**2) ** 0.5], [1, -r], random.normal(size=(samples, 2000)))
    real = random.choice(X.shape[1], REAL, replace=False)
    signal = X[:, real] @ (random.choice([-1, 1], shape) * random.uniform(0.5, 1.5, shape))
    signal += 2 * random.normal(size=signal.shape)
    y = signal.argmax(axis=1) if classes > 2 else signal[:, 0] > 0 if classes else signal[:, 0]
    return X, y, real


def print_recovery():
    methods = {
        "`BestSubset(20)`": lambda X, y: select.BestSubset(REAL).fit(X, y).order_,
        "abess": partial(by_abess, k=REAL),
        "`Lasso(20)`": lambda X, y: select.Lasso(REAL).fit(X, y).order_,
        "`Filter(k=20)`": lambda X, y: select.Filter(k=REAL).fit(X, y).order_,
    }
    print(f"\n| Target | Samples | r | {' | '.join(methods)} |\n|---|--:|--:|{'--:|' * 4}")
    for samples, classes, r in STUDIES:
        found = np.zeros(len(methods))
        for seed in range(RUNS):
            X, y, real = study(samples, classes, r, seed)
            found += [np.isin(choose(X, y), real).sum() for choose in methods.values()]
        cells = " | ".join(f"{total / RUNS:.1f}" for total in found)
        target = f"{classes} classes" if classes else "continuous"
        print(f"| {target} | {samples} | {r} | {cells} |", flush=True)


if __name__ == "__main__":
    print_rows(rows())
    print_recovery()
