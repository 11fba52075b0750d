"""Calibrated p-values: against every shuffle, against many, and in data with no effect."""

from functools import cache
from itertools import combinations

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import fastfs
from tests import expect, twins

pytestmark = pytest.mark.filterwarnings("ignore:.*(no variation|do not vary):fastfs.FastfsWarning")

VALUES = {
    "words": lambda random, shape: random.poisson(random.lognormal(-4, 1.2, shape[1]), shape),
    "cells": lambda random, shape: (
        random.lognormal(0, 0.4, shape) * (random.random(shape) < random.beta(0.4, 6, shape[1]))
    ),
    "skewed": lambda random, shape: random.lognormal(0, 1.3, shape),
    "normal": lambda random, shape: random.normal(size=shape),
}
#: What each score shuffles.
SCORED = {"t": np.asarray, "auc": stats.rankdata, "chi2": lambda x: x != 0}


@cache
def drawn(kind, shape):
    return VALUES[kind](np.random.default_rng(1), shape)


def noise(kind, samples=300, features=3000):
    return drawn(kind, (samples, features)).astype(float)


@pytest.fixture(scope="module")
def chosen():
    """12 of 300 samples, many times over. The first 12 come first."""
    chosen = np.random.default_rng(0).random((60_000, 300), "f4").argpartition(12)[:, :12].copy()
    chosen[0] = np.arange(12)
    return chosen


def share_as_extreme(x, chosen):
    """`chosen` has the positive samples of each shuffle, the observed one first."""
    sizes = np.abs((x - x.mean())[chosen].sum(axis=1))
    return np.mean(sizes >= sizes[0] - 1e-9)


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(9, 15), st.sampled_from(list(SCORED)))
def test_the_tail_is_near_that_of_every_shuffle(seed, positives, others, score):
    random, n = np.random.default_rng(seed), positives + others
    X = np.zeros((n, 8))
    X[:positives] = random.lognormal(0, 0.5, (positives, 8)) * (random.random((positives, 8)) < 0.8)
    X[-1] = random.lognormal(0, 0.5, 8) * (random.random(8) < 0.5)
    X[0] += 1
    every = np.array(list(combinations(range(n), positives)))
    exact = np.array([share_as_extreme(SCORED[score](x) * 1.0, every) for x in X.T])
    y = np.arange(n) < positives
    p = fastfs.rank(X, y, scores=score)[f"{score}_p"]
    doubted = fastfs.rank(X, y, scores=score, p_values="textbook")[f"{score}_p"] < 0.05
    p, exact = p[doubted], exact[doubted]
    assert (p > exact / 2.5).all()
    if score != "auc":  # So small a group's rank-sum test is at least the exact one without ties.
        assert (p < exact * 4).all()


@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(2, 60))
def test_a_small_group_has_the_exact_rank_sum_test(seed, positives, others):
    X, y = np.random.default_rng(seed).normal(size=(positives + others, 6)), [1] * positives
    X[:positives] += np.arange(-3, 3)
    expected = stats.mannwhitneyu(X[:positives], X[positives:], method="exact").pvalue
    twins.assert_close(fastfs.rank(X, y + [0] * others, scores="auc")["auc_p"], expected)


@pytest.mark.parametrize(
    ("score", "kind"), [("t", "cells"), ("t", "skewed"), ("auc", "cells"), ("chi2", "words")]
)
def test_the_tail_is_near_that_of_many_shuffles(score, kind, chosen):
    X, y = noise(kind), np.arange(300) < 12
    ranking = fastfs.rank(X, y, scores=score)
    textbook = fastfs.rank(X, y, scores=score, p_values="textbook")[f"{score}_p"]
    p = ranking[f"{score}_p"]
    some = np.flatnonzero((textbook < 0.002) & (p > 0.0005))[:25]
    shuffled = np.array([share_as_extreme(SCORED[score](x) * 1.0, chosen) for x in X.T[some]])
    assert len(some) >= 10 and np.median(shuffled / textbook[some]) > 10
    lowest, median, highest = np.percentile(p[some] / shuffled, [0, 50, 100])
    assert lowest > 1 / 2.5 and 0.9 < median < 1.1 and highest < 3.5


def designs(n=300):
    random = np.random.default_rng(2)
    rare, many, skewed = np.arange(n) < 12, np.arange(n) ** 2 * 8 // n**2, random.lognormal(size=n)
    many = np.where(np.arange(n) < 5, 8, many)
    age, event = random.normal(size=(n, 1)), random.random(n) < 0.3
    for score in ("t", "welch", "moderated_t", "r", "auc", "spearman", "mi", "chi2"):
        yield f"{score}, a rare class", score, {"y": rare}
    for score in ("f", "moderated_f", "kruskal", "mi", "chi2"):
        yield f"{score}, many classes", score, {"y": many}
    for score in ("r", "spearman", "mi"):
        yield f"{score}, a skewed target", score, {"y": skewed}
    for score, y in (("t", rare), ("f", many), ("r", skewed)):
        yield f"{score}, covariates", score, {"y": y, "covariates": age}
    for score in ("t", "welch", "chi2"):
        yield f"{score}, precisions", score, {"y": rare, "weights": random.uniform(0.5, 2, n)}
    yield "t, pairs", "t", {"y": np.arange(n) % 2, "pairs": np.arange(n) // 2}
    yield "cox", "cox", {"y": skewed, "event": event}
    yield "cox, covariates", "cox", {"y": skewed, "event": event, "covariates": age}


@pytest.mark.parametrize("kind", ["words", "cells", "skewed", "gaps"])
@pytest.mark.parametrize(("score", "design"), [pytest.param(*d[1:], id=d[0]) for d in designs()])
@expect.gaps
@expect.no_zeros
@expect.warnings_of("The events are perfectly separated")
def test_noise_has_no_discoveries(score, design, kind):
    X = noise("cells" if kind == "gaps" else kind, features=600 if kind == "gaps" else 3000)
    if kind == "gaps":
        X[np.random.default_rng(3).random(X.shape) < 0.1] = np.nan
    ranking = fastfs.rank(X, scores=score, **design)
    # Among a hundred cases, exact p-values too would give a few of them a call at 5%.
    assert (ranking[f"{score}_q"] < 0.001).sum() == 0 and (ranking[f"{score}_q"] < 0.05).sum() <= 3
    assert (ranking[f"{score}_p"] < 0.005).sum() <= stats.binom.isf(1e-4, X.shape[1], 0.005)


def test_a_mixed_table_of_noise_has_no_discoveries():
    y, X = np.arange(1000) < 10, pd.DataFrame(np.eye(1000, 40)[::-1]).astype("category")
    X[40] = (np.arange(1000) < 1) * 1.0
    found = [
        fastfs.select.Filter(fdr=0.05, p_values=p).fit(X, y) for p in ("textbook", "calibrated")
    ]
    assert found[0].pvalues_[40] < 0.005
    assert found[1].pvalues_[40] == pytest.approx(10 / 1000)


@pytest.mark.parametrize("score", ["t", "welch", "auc", "chi2"])
def test_a_real_effect_in_sparse_data_is_found(score):
    X, y = noise("cells"), np.arange(300) < 30
    X[:30, :40] += np.random.default_rng(0).lognormal(0, 0.4, (30, 40))
    found = np.flatnonzero(fastfs.rank(X, y, scores=score)[f"{score}_q"] < 0.05)
    assert (found < 40).sum() >= 38 and (found >= 40).sum() <= 4


@pytest.mark.parametrize(("positives", "others"), [(3, 3), (4, 40), (10, 400), (50, 50)])
def test_normal_values_keep_the_textbook(positives, others):
    X, y = noise("normal", positives + others), np.arange(positives + others) < positives
    X[:positives, :100] += 2
    scores = ["t", "welch", "moderated_t", "r", "f", *["auc", "kruskal"] * (positives > 8)]
    ours, textbook = (
        fastfs.rank(X, y, scores=scores, p_values=p) for p in ("calibrated", "textbook")
    )
    for score in scores:
        np.testing.assert_array_equal(ours[f"{score}_p"], textbook[f"{score}_p"], score)


def test_the_golub_microarrays_keep_the_textbook(real_data):
    X = fastfs.open(real_data / "reference/golub/expression.tsv.gz", features_in="rows").read()
    options = {"y": np.arange(38) >= 27, "scores": "t,welch,moderated_t,r,auc,mi"}
    ours, textbook = (fastfs.rank(X, p_values=p, **options) for p in ("calibrated", "textbook"))
    pd.testing.assert_frame_equal(ours.to_frame(), textbook.to_frame(), check_exact=True)


def assert_same_p(ours, theirs):
    for score in theirs.scores:
        twins.assert_close(ours[f"{score}_p"], theirs[f"{score}_p"], score)


@pytest.mark.parametrize("kind", ["cells", "skewed"])
@pytest.mark.parametrize("adjusted", [False, True])
def test_layouts_budgets_and_threads_change_no_p_value(kind, adjusted, tmp_path):
    X, options = noise(kind, features=1000), {"y": np.arange(300) < 12, "scores": "t,welch,auc,mi"}
    if adjusted:
        options |= {"scores": "t", "covariates": noise("normal", features=1)}
    expected = fastfs.rank(X, **options)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("X", data=X, chunks=(20, 500))
    for data in (np.asfortranarray(X), sparse.csr_array(X), sparse.csc_array(X), tmp_path / "x.h5"):
        assert_same_p(fastfs.rank(data, memory="2MB", threads=3, **options), expected)


def test_dask_gives_the_same_p_values():
    from distributed import Client

    X, options = noise("cells"), {"y": np.arange(300) < 12, "scores": "t,welch,auc,chi2"}
    with Client(processes=False, n_workers=2, dashboard_address="127.0.0.1:0") as client:
        assert_same_p(fastfs.rank(X, client=client, **options), fastfs.rank(X, **options))


@pytest.mark.parametrize("kind", ["cells", "skewed"])
@pytest.mark.parametrize("reference", [None, 0])
def test_markers_give_the_p_values_of_rank(kind, reference):
    X, y = noise(kind, features=1000), np.repeat([0, 1, 2, 3], [240, 10, 20, 30])
    options = {"scores": "auc,welch,t,mi", "reference": reference}
    for label, ours in fastfs.markers(sparse.csr_array(X), y, **options).items():
        assert_same_p(ours, fastfs.rank(X, y, positive=label, **options))


def test_overlapping_labels_give_the_p_values_of_rank():
    X, labels = noise("cells", features=1000), pd.DataFrame(noise("normal", features=3) > 1.6) * 1
    for label, ours in fastfs.markers(X, labels).items():
        assert_same_p(ours, fastfs.rank(X, labels[int(label)].to_numpy(), scores=ours.scores))


def test_whole_weights_give_the_p_values_of_repeated_samples():
    X, y, weights = noise("cells", features=1000), np.arange(300) < 12, 1 + np.arange(300) % 3
    repeated = fastfs.rank(X.repeat(weights, 0), y.repeat(weights), scores="t,welch,chi2")
    assert_same_p(fastfs.rank(X, y, scores=repeated.scores, weights=weights), repeated)
