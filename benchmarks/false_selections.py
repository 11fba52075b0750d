"""How many false features each method keeps, where the true ones are known.

python -m benchmarks.false_selections
"""

import numpy as np
from scipy.signal import lfilter
from sklearn.base import clone

from fastfs.select import Filter, Lasso, Stable

METHODS = {
    "`Filter(fdr=0.05)`": Filter(fdr=0.05),
    "`Lasso(20)`": Lasso(20),
    '`Lasso("auto")`': Lasso("auto"),
    "`Stable(Filter(k=20))`": Stable(Filter(k=20)),
    "`Stable(Lasso(20))`": Stable(Lasso(20)),
}
#: The correlation of neighbouring features, and how many are real.
SETTINGS = ((0, 0), (0.8, 0), (0, 10), (0.5, 10), (0.8, 10))


def simulate(selector, correlation, real, runs=10, shape=(400, 1000)):
    """The mean numbers of true and of false features kept. The signal is 80% of the variance."""
    causal, counts = np.linspace(20, shape[1] - 20, real).astype(int), []
    for seed in range(runs):
        random = np.random.default_rng(seed)
        X = lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], random.normal(size=shape))
        y = X[:, causal].sum(axis=1) + random.normal(0, max(real, 1) ** 0.5 / 2, len(X))
        true = np.isin(clone(selector).fit(X, y).order_, causal)
        counts.append((true.sum(), (~true).sum()))
    return np.mean(counts, axis=0)


def kept_from_noise(samples, rarer, runs=20, features=1000):
    """What `k="auto"` keeps in each run, with `rarer` samples in one of two classes."""
    tables = (np.random.default_rng(seed).normal(size=(samples, features)) for seed in range(runs))
    return [Filter(k="auto").fit(X, np.arange(samples) < rarer).k_ for X in tables]


if __name__ == "__main__":
    headings = (f"{real} real, r = {correlation}" for correlation, real in SETTINGS)
    print(f"| Method | {' | '.join(headings)} |\n|---|{'--:|' * len(SETTINGS)}")
    for name, selector in METHODS.items():
        cells = ("{:.1f} / {:.1f}".format(*simulate(selector, *each)) for each in SETTINGS)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    for sizes in (40, 20), (60, 5), (200, 10):
        print("Noise, {} samples, {} in one class:".format(*sizes), kept_from_noise(*sizes))
