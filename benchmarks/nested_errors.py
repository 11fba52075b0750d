"""The honest errors of the selection methods on the classic sets, as Markdown tables.

FASTFS_TEST_DATA=... python -m benchmarks.nested_errors [bias] [recovery] [colon] [srbct] ...
"""

import sys
from functools import partial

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
    "`ReliefF()`": select.ReliefF(),
    "`Stable(Lasso(30))`": select.Stable(select.Lasso(30), n_pairs=10),
    "scikit-learn's L1": Peer("l1"),
    "scikit-learn's RFE": Peer("rfe"),
    "scikit-learn's forest": Peer("forest"),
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


def evaluated(selector, name):
    load, estimator, repeats = SETS[name]
    return fastfs.evaluate(*load(), selector, estimator, ks=KS, cv=5, repeats=repeats, tune=False)


def print_errors(names):
    """Each cell is the percentage misclassified with 5 and with 20 features."""
    print(f"| Method | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for method, selector in METHODS.items():
        results = [evaluated(selector, name) for name in names]
        cells = (" / ".join(f"{100 * error:.0f}" for error in each.error) for each in results)
        print(f"| {method} | {' | '.join(cells)} |", flush=True)
    print(f"| no features | {' | '.join(f'{100 * r.baseline_error:.0f}' for r in results)} |")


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


def print_madelon_recovery():
    X, y = sets.matlab("madelon")
    print("| Method | Real features in Madelon's top 20 |\n|---|--:|")
    for method, selector in METHODS.items():
        kept = clone(selector).set_params(k=20).fit(X, y).get_support(indices=True)
        print(f"| {method} | {len(sets.MADELON_REAL & set(kept))} |")
    print()


if __name__ == "__main__":
    if real_data() is None:
        sys.exit("Set FASTFS_TEST_DATA to the folder of real data.")
    wanted = sys.argv[1:] or ["bias", "recovery", *SETS]
    if "bias" in wanted:
        print_bias()
    if "recovery" in wanted:
        print_madelon_recovery()
    if names := [name for name in SETS if name in wanted]:
        print_errors(names)
