"""Subset methods beside their peers, and the rate of the search of pairs.

FASTFS_TEST_DATA=... python -m benchmarks.subsets
"""

import sys
from functools import partial
from importlib.util import find_spec

import celer
import numpy as np
import skglm
from scipy.signal import lfilter
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from threadpoolctl import threadpool_limits

import fastfs
from benchmarks import peers, selection_sets, workloads
from benchmarks.harness import THREADS, Row, best_time, duration, print_rows
from fastfs import select


def rows():
    yield lasso_row()
    yield from lasso_path_rows()
    if workloads.real_data() is None:
        print(
            "Skipping MRMR, ReliefF and Sequential: FASTFS_TEST_DATA is not set.", file=sys.stderr
        )
        return
    yield mrmr_row()
    yield relief_row()
    yield sequential_row()


def lasso_row():
    X, _ = workloads.cohort()
    y = X[:, ::1000] @ np.linspace(0.5, 1.5, 20) + np.random.default_rng(3).normal(size=len(X))
    ours = partial(select.Lasso(alpha=0.25, threads=THREADS).fit, X, y)
    exact = Lasso(0.25, tol=1e-12, copy_X=False).fit(scale(X.astype(np.float64), copy=False), y)
    assert len(ours().order_) == 20
    np.testing.assert_allclose(ours().coef_, exact.coef_, atol=1e-8)
    kinds = {"scikit-learn": Lasso, "celer": celer.Lasso, "skglm": skglm.Lasso}
    fits = {name: make_pipeline(StandardScaler(), kind(0.25)).fit for name, kind in kinds.items()}
    with threadpool_limits(THREADS):
        peer, name = min((best_time(partial(fit, X, y)), name) for name, fit in fits.items())
    return Row("`Lasso(alpha=0.25)`, cohort", best_time(ours), f"`StandardScaler` and {name}", peer)


def lasso_path_rows():
    """Neighbouring features are correlated, and 50 carry the signal."""
    random = np.random.default_rng(0)
    for family, classes, features in (
        ("gaussian", 0, 10_000),
        ("binomial", 2, 10_000),
        ("multinomial", 8, 5_000),
    ):
        X = lfilter([0.75**0.5], [1, -0.5], random.normal(size=(1000, features)))
        signal = X[:, :: features // 50] @ random.normal(size=(50, max(classes, 1)))
        signal += 2 * random.normal(size=signal.shape)
        y = signal.argmax(axis=1) if classes else signal[:, 0]
        ours = partial(select.Lasso(100, threads=THREADS).fit, X, y)
        call = f"""with(glmnet(Z, y, "{family}", dfmax = 100, type.multinomial = "grouped"),
            {{ b <- if (is.list(beta)) beta[[1]] else beta; which(b[, ncol(b)] != 0) - 1 }})"""
        peer, kept = peers.in_r("glmnet", call, X, y, before="Z <- t(X)")
        if peer and classes <= 2:  # With more, glmnet penalises a feature's classes together.
            assert np.isin(ours().order_, kept).all()
        if classes > 2:
            fit, Z = ours(), scale(X)
            residuals = np.eye(classes)[y] - softmax(Z @ fit.coef_.T + fit.intercept_, axis=1)
            gradient, active = residuals.T @ Z / len(y), fit.coef_ != 0
            assert np.abs(gradient).max() < fit.alpha_ + 1e-9
            np.testing.assert_allclose(gradient[active], fit.alpha_ * np.sign(fit.coef_[active]))
        target = f"{classes} classes" if classes else "continuous"
        job = f"`Lasso(100)`, 1,000 × {features:,}, {target}"
        yield Row(job, best_time(ours), "glmnet", peer, floor=1.5)


def relief_row():
    """skrebate takes minutes on all samples, so it only checks the scores, on some of them."""
    from skrebate import ReliefF

    X, y = selection_sets.matlab("madelon")
    ours = partial(select.ReliefF(20, threads=THREADS).fit, X, y)
    assert set(ours().order_) == selection_sets.MADELON_REAL
    part = X[:80, :40] + np.random.default_rng(0).random((80, 40)), y[:80]  # It breaks ties anyhow.
    expected = ReliefF(n_neighbors=10).fit(*part).feature_importances_
    np.testing.assert_allclose(select.ReliefF().fit(*part).scores_, expected, atol=1e-9)
    peer = None
    if find_spec("fast_select"):
        from fast_select import ReliefF as Fast

        peer = best_time(partial(Fast(20, n_neighbors=10, backend="cpu", n_jobs=THREADS).fit, X, y))
    return Row("`ReliefF(20)`, Madelon", best_time(ours), "fast-select", peer)


def mrmr_row():
    X, y = selection_sets.matlab("leukemia")
    ours = partial(select.MRMR(50, threads=THREADS).fit, X, y)
    assert ours().order_.tolist() == plain_mrmr(X, y, 50)
    peer = None
    if find_spec("fast_select"):
        from fast_select import mRMR

        mRMR(2, backend="cpu").fit(X[:, :20], y)  # Compiles it.
        peer = best_time(partial(mRMR(50, backend="cpu").fit, X, y), warm=False)
    return Row("`MRMR(50)`, leukemia", best_time(ours), "fast-select", peer)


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
    return Row(job, best_time(ours), "scikit-learn with LDA", seconds)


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
        select.Lasso(20),
        select.ReliefF(50),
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
