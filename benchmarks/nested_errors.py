"""The honest errors of the selection methods on the classic sets, as Markdown tables.

FASTFS_TEST_DATA=... python -m benchmarks.nested_errors [bias] [recovery] [colon] [srbct] ...

Any other word, such as Lasso or auto, keeps only the methods whose names have it.
"""

import atexit
import subprocess
import sys
from functools import cache, partial

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE, SelectFromModel, SelectorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import fastfs
from benchmarks import selection_sets as sets
from benchmarks.best_subsets import by_abess
from benchmarks.workloads import real_data
from fastfs import select


class Peer(SelectorMixin, BaseEstimator):
    """scikit-learn's ways to keep `k` features, on standardised values.

    "l1" takes the largest coefficients of an L1 logistic regression whose C is cross-validated.
    "rfe" is `RFE` around a linear SVM, and "forest" takes a random forest's importances.
    """

    def __init__(self, how="l1", k=10):
        self.how, self.k = how, k

    def fit(self, X, y):
        X = StandardScaler(with_mean=not sparse.issparse(X)).fit_transform(X)
        if self.how == "rfe":
            svm = LinearSVC(random_state=0, max_iter=10_000)
            self.selector_ = RFE(svm, n_features_to_select=self.k, step=0.1).fit(X, y)
            return self
        model, weights = RandomForestClassifier(200, random_state=0), "auto"
        if self.how == "l1":
            logistic = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
            grid = {"estimator__C": [0.01, 0.1, 1, 10]}
            model = GridSearchCV(OneVsRestClassifier(logistic), grid, cv=3)

            def weights(search):
                return np.vstack([each.coef_ for each in search.best_estimator_.estimators_])

        options = {"threshold": -np.inf, "max_features": self.k, "importance_getter": weights}
        self.selector_ = SelectFromModel(model, **options).fit(X, y)
        return self

    def _get_support_mask(self):
        return self.selector_.get_support()


class Specialist(SelectorMixin, BaseEstimator):
    """Keeps the positions that `choose(X, y, k)` gives."""

    def __init__(self, choose, k=10):
        self.choose, self.k = choose, k

    def fit(self, X, y):
        X = np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)
        codes = np.unique(y, return_inverse=True)[1]
        varying = np.flatnonzero(np.ptp(X, axis=0))  # abess refuses the others.
        kept = varying[self.choose(X[:, varying], codes, self.k)]
        self.mask_ = np.isin(np.arange(X.shape[1]), kept)
        return self

    def _get_support_mask(self):
        return self.mask_


#: It lists the first k features to enter, for one problem after another.
GLMNET = """
    suppressMessages(library(glmnet))
    input <- file("stdin", "rb")
    while (length(size <- readBin(input, "double", 3))) {
        X <- matrix(readBin(input, "double", size[1] * size[2]), size[1], byrow = TRUE)
        y <- readBin(input, "double", size[1])
        family <- if (max(y) > 1) "multinomial" else "binomial"
        fit <- suppressWarnings(
            glmnet(X, y, family, dfmax = size[3], pmax = size[2], type.multinomial = "grouped"))
        b <- as.matrix(if (max(y) > 1) Reduce("+", lapply(fit$beta, abs)) else abs(fit$beta))
        entry <- max.col(cbind(b > 0, TRUE), "first")
        strength <- cbind(b, 0)[cbind(seq_along(entry), entry)]
        cat(order(entry, -strength)[1:size[3]] - 1, fill = 1e6)
        flush(stdout())
    }
"""


@cache
def r_session():
    """To start R takes longer than most fits."""
    lines = [part for line in GLMNET.strip().splitlines() for part in ("-e", line)]
    session = subprocess.Popen(["Rscript", *lines], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(session.communicate)
    return session


def by_glmnet(X, y, k):
    session = r_session()
    session.stdin.write(np.r_[X.shape, k, StandardScaler().fit_transform(X).ravel(), y].tobytes())
    session.stdin.flush()
    return np.array(session.stdout.readline().split(), int)


METHODS = {
    "`Filter()`": select.Filter(),
    "`MRMR()`": select.MRMR(),
    '`MRMR(criterion="fcq")`': select.MRMR(criterion="fcq"),
    "`JMI()`": select.JMI(),
    "`CMIM()`": select.CMIM(),
    "`MarkovBlanket()`": select.MarkovBlanket(),
    "`BestPairs()`": select.BestPairs(),
    '`Sequential("lda", prefilter=200)`': select.Sequential("lda", cv=3, prefilter=200),
    "`Winnow()`": select.Winnow(),
    "`BoostedStumps()`": select.BoostedStumps(),
    "`Lasso()`": select.Lasso(),
    "`Lasso(l1_ratio=0.5)`": select.Lasso(l1_ratio=0.5),
    "`BestSubset()`": select.BestSubset(),
    "`ReliefF()`": select.ReliefF(),
    "`Stable(Lasso(30))`": select.Stable(select.Lasso(30), n_pairs=10),
    "scikit-learn's L1": Peer("l1"),
    "scikit-learn's RFE": Peer("rfe"),
    "scikit-learn's forest": Peer("forest"),
    "glmnet": Specialist(by_glmnet),
    "abess": Specialist(by_abess),
}
AUTO = {
    f'`{name}(k="auto")`': getattr(select, name)() for name in ("Filter", "Lasso", "BestSubset")
}
KS = (5, 20)


def words(name):
    X, y = sets.matlab(name)
    return sparse.csr_array((X > 0).astype(np.float32)), y


def common_classes(name):
    """Without the classes that are too small for five folds."""
    X, y = sets.matlab(name)
    common = np.bincount(y)[y] >= 5
    return X[common], y[common]


#: For each set: how to load it, the classifier, and how often the folds are drawn.
SETS = {
    "colon": (sets.colon, "centroid", 5),
    "srbct": (sets.srbct, "centroid", 5),
    "leukemia": (partial(sets.matlab, "leukemia"), "centroid", 5),
    "lung": (partial(sets.matlab, "lung_small"), "centroid", 5),
    "lymphoma": (partial(common_classes, "lymphoma"), "centroid", 5),
    "basehock": (partial(words, "BASEHOCK"), BernoulliNB(), 1),
    "pcmac": (partial(words, "PCMAC"), BernoulliNB(), 1),
    "madelon": (partial(sets.matlab, "madelon"), KNeighborsClassifier(), 1),
}


def evaluated(selector, name, ks=KS):
    load, estimator, repeats = SETS[name]
    options = {"cv": 5, "repeats": 1 if ks == "auto" else repeats, "scoring": "accuracy"}
    return fastfs.evaluate(*load(), selector, estimator, ks=ks, tune=False, **options)


def print_errors(names, methods):
    """Each cell is the percentage misclassified with 5 and with 20 features."""
    print(f"| Method | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for method, selector in methods.items():
        results = [evaluated(selector, name) for name in names]
        cells = (" / ".join(f"{100 * error:.0f}" for error in each.error) for each in results)
        print(f"| {method} | {' | '.join(cells)} |", flush=True)
    print(f"| no features | {' | '.join(f'{100 * r.baseline_error:.0f}' for r in results)} |")


def print_auto_errors(names, methods):
    """Each cell is the percentage misclassified, and the median k. The folds are drawn once."""
    print(f"\n| Method | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for method, selector in methods.items():
        cells = []
        for name in names:
            result = evaluated(selector, name, "auto")
            sizes = [len(kept) for fold in result.chosen for kept in fold]
            cells.append(f"{100 * result.error[0]:.0f} ({np.median(sizes):.0f})")
        print(f"| {method} | {' | '.join(cells)} |", flush=True)


def print_bias():
    """Ambroise and McLachlan's experiment on the colon data."""
    X, y = sets.colon()
    svm = SVC(kernel="linear")
    run = partial(fastfs.evaluate, selector=RFE(svm, step=0.1), estimator=svm, tune=False)
    real = run(X, y, ks=[32, 128])
    shuffled = [run(X, np.random.default_rng(seed).permutation(y), ks=[128]) for seed in range(5)]
    print("| Labels | Genes | `biased_error` | `error` |\n|---|--:|--:|--:|")
    for k, biased, error in zip(real.ks, real.biased_error, real.error, strict=True):
        print(f"| real | {k} | {biased:.2f} | {error:.2f} |")
    biased, error = np.mean([(each.biased_error[0], each.error[0]) for each in shuffled], axis=0)
    print(f"| shuffled (mean of 5) | 128 | {biased:.2f} | {error:.2f} |\n")


def print_madelon_recovery(methods):
    X, y = sets.matlab("madelon")
    print("| Method | Real features in Madelon's top 20 |\n|---|--:|")
    for method, selector in methods.items():
        kept = clone(selector).set_params(k=20).fit(X, y).get_support(indices=True)
        print(f"| {method} | {len(sets.MADELON_REAL & set(kept))} |")
    print()


if __name__ == "__main__":
    if real_data() is None:
        sys.exit("Set FASTFS_TEST_DATA to the folder of real data.")
    parts = ["bias", "recovery", *SETS]
    wanted = [word for word in sys.argv[1:] if word in parts] or parts
    words = [word for word in sys.argv[1:] if word not in parts] or [""]
    fixed, auto = (
        {name: each for name, each in methods.items() if any(word in name for word in words)}
        for methods in (METHODS, AUTO)
    )
    if "bias" in wanted:
        print_bias()
    if "recovery" in wanted and fixed:
        print_madelon_recovery(fixed)
    if (names := [name for name in SETS if name in wanted]) and fixed:
        print_errors(names, fixed)
    if (names := [name for name in names if SETS[name][1] == "centroid"]) and auto:
        print_auto_errors(names, auto)  # On the microarrays only: the others take long.
