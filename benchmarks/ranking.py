"""`rank` and `permutation_test` beside their peers. Answers are checked first."""

import sys
import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import feature_selection as sklearn

import fastfs
from benchmarks import peers, workloads
from benchmarks.harness import LONG, THREADS, Row, best_time, best_times, print_rows
from tests import twins

_CHECKED_FEATURES = 12


def checked_call(X, y, scores, columns):
    """A call that ranks and reads `columns`, once a sample of features matches the twins."""

    def run(**options):
        ranking = fastfs.rank(X, y, scores=scores, threads=THREADS, **options)
        for column in columns:
            ranking[column]
        return ranking

    some = np.linspace(0, X.shape[1] - 1, _CHECKED_FEATURES if len(y) < 10**6 else 2).astype(int)
    sample = X[:, some].toarray() if sparse.issparse(X) else X[:, some]
    ranking = run(p_values="textbook")
    found = {name: ranking[name][some] for name in ranking}
    twins.assert_matches(found, twins.expected_columns(sample, y, ranking.scores))
    return run


def moments():
    for name, score, columns, function in (
        ("cohort", "t", ["t_p"], sklearn.f_classif),
        ("cohort", "r", [], sklearn.r_regression),
        ("microarray", "t", ["t_p"], sklearn.f_classif),
    ):
        X, y = getattr(workloads, name)()
        calls = checked_call(X, y, [score], columns), partial(function, X, y)
        ours, peer = best_times(*calls, budget=LONG)
        yield Row(f"`{score}`, {name}", ours, f"scikit-learn `{function.__name__}`", peer, 8)


def ranks():
    for name in ("microarray", "cohort"):
        X, y = getattr(workloads, name)()
        if illico := peers.illico(X, y):
            twins.assert_close(fastfs.rank(X, y, scores="auc")["auc"], illico()[1])
        auc, four, peer = best_times(
            checked_call(X, y, ["auc"], ["auc_p"]),
            checked_call(X, y, None, ["t_p", "r_p", "auc_p"]),
            illico,
        )
        yield Row(f"`auc`, {name}", auc, "illico", peer, 14)
        yield Row(f"default scores, {name}", four, "illico, AUC alone", peer, 12)


def text():
    X, y = workloads.text()
    for score, function, floor in (("f", sklearn.f_classif, None), ("chi2", sklearn.chi2, 5)):
        calls = checked_call(X, y, [score], [f"{score}_p"]), partial(function, X, y)
        ours, peer = best_times(*calls)
        yield Row(f"`{score}`, text", ours, f"scikit-learn `{function.__name__}`", peer, floor)


def moderated():
    X, y = workloads.microarray()

    def run():
        ranking = fastfs.rank(X, y, scores="moderated_t", threads=THREADS)
        return ranking["moderated_t_p"]

    peer, p = peers.in_r("limma", "eBayes(lmFit(X, cbind(1, y)))$p.value[, 2]", X, y)
    if peer:
        twins.assert_close(run(), p, rtol=1e-8)
    yield Row("`moderated_t`, microarray", best_time(run), "limma", peer)


def max_t():
    folder, name = workloads.real_data(), "Golub"
    if folder:
        golub = folder / "reference" / "golub"
        X = fastfs.open(golub / "expression.tsv.gz", features_in="rows").read()
    else:
        (X, _), name = workloads.normal(38, 3051), "simulated 38 × 3,051"
    y = (np.arange(38) >= 27).astype(int)

    def run():
        return fastfs.permutation_test(X, y, permutations=10_000, threads=THREADS)["maxt_p"]

    call = "with(mt.maxT(X, y, B = 10000), adjp[order(index)])"
    peer, p = peers.in_r("multtest", call, X, y, repeats=1)
    if peer:
        np.testing.assert_allclose(run(), p, atol=0.03)  # Four standard errors of the difference.
    yield Row(f"maxT, {name}, 10,000 permutations", best_time(run), "multtest `mt.maxT`", peer)


GROUPS = {group.__name__: group for group in (moments, ranks, text, moderated, max_t)}


def rows(names=GROUPS):
    warnings.simplefilter("ignore")
    for name in names:
        yield from GROUPS[name]()


if __name__ == "__main__":
    print_rows(rows(sys.argv[1:] or GROUPS))
