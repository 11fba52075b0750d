"""`permutation_test` against Westfall and Young's procedure spelled out."""

from functools import partial
from itertools import permutations, product

import anndata
import h5py
import numpy as np
import pytest
from scipy import sparse

import fastfs
from fastfs.io import inputs
from fastfs.ranking.permutation import counting, procedure
from fastfs.ranking.permutation.products import ProductScorer
from tests import expect, twins


def strengths(X, labellings, **options):
    rank = partial(fastfs.rank, X, p_values="textbook", threads=1, **options)
    return np.array([rank(labels).strength() for labels in labellings])


def step_down(observed, shuffled):
    order = [j for j in np.argsort(-observed, kind="stable") if observed[j] == observed[j]]
    reached = np.nan_to_num(shuffled, nan=-np.inf, posinf=np.inf) * (1 + 1e-10) + 1e-12
    raw, adjusted, floor = *np.full((2, len(observed)), np.nan), 0
    for place, j in enumerate(order):
        raw[j] = np.mean(reached[:, j] >= observed[j])
        adjusted[j] = floor = max(floor, np.mean(reached[:, order[place:]].max(1) >= observed[j]))
    return {"perm_p": raw, "maxt_p": adjusted}


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize(
    ("y", "score"),
    [
        *(([0, 0, 0, 0, 1, 1, 1, 1], s) for s in ("welch", "t", "snr", "auc", "mi", "moderated_t")),
        ([0, 0, 0, 0, 0, 1, 1, 1], "welch"),
        ([0, 0, 0, 0, 0, 1, 1, 1], "chi2"),
        ([0, 0, 1, 1, 2, 2], "f"),
        ([0, 0, 1, 1, 2, 2], "kruskal"),
        ([0.5, 1.5, 1.5, 4.0, 7.0], "r"),
        ([0.5, 1.5, 1.5, 4.0, 7.0], "spearman"),
    ],
)
@expect.gaps
@expect.no_variation
def test_few_arrangements_are_all_used(y, score, missing):
    X = twins.awkward_matrix(3, len(y), 20, missing=missing)
    every = strengths(X, set(permutations(y)), scores=score)
    for stored in (X, sparse.csr_array(X)):
        ranking = fastfs.permutation_test(stored, y, score=score)
        assert ranking.options["permutations"] == len(every)
        for column, expected in step_down(ranking.strength(), every).items():
            twins.assert_close(ranking[column], expected, column)


@pytest.mark.parametrize("score", [None, "moderated_t", "nonzero_share"])
@expect.gaps
def test_labels_swap_within_pairs(score):
    X, pairs = twins.awkward_matrix(0, 12, 20, missing=0.05), np.arange(12) // 2
    swaps = [np.ravel(choice) for choice in product([(0, 1), (1, 0)], repeat=6)]
    every = strengths(X, swaps, pairs=pairs, scores=score)
    for stored in (X, sparse.csc_array(X)):
        ranking = fastfs.permutation_test(stored, swaps[0], pairs=pairs, score=score)
        for column, expected in step_down(every[0], every).items():
            twins.assert_close(ranking[column], expected, column)


def test_draws_depend_on_the_seed_alone(tmp_path):
    X, y = twins.awkward_matrix(0, 40, 300), twins.shuffled_labels(0, 40)
    X[:, 0] += 9 * y
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("X", data=X, chunks=(1, 300))
    expected = fastfs.permutation_test(X, y, permutations=999)
    assert expected["perm_p"][0] == expected["maxt_p"][0] == 1 / 1000
    for data, options in (
        (X, {"threads": 1}),
        (sparse.csr_array(X), {}),
        (tmp_path / "x.h5", {"memory": "2MB"}),
    ):
        ranking = fastfs.permutation_test(data, y, permutations=999, **options)
        for column in ("perm_p", "maxt_p"):
            np.testing.assert_array_equal(ranking[column], expected[column])
    other = fastfs.permutation_test(X, y, permutations=999, seed=1)
    assert other["perm_p"][1] != expected["perm_p"][1]


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("score", ["f", "kruskal", "chi2"])
def test_many_classes_under_a_small_budget_match_a_scan_for_each_shuffle(
    storage, score, monkeypatch
):
    X, y = twins.awkward_matrix(1, 300, 20, missing=0.02), twins.shuffled_labels(0, 300, 30)
    found = fastfs.permutation_test(storage(X), y, score=score, permutations=30, memory="1MB")
    monkeypatch.setattr(procedure, "has_product_form", lambda *_: False)
    expected = fastfs.permutation_test(X, y, score=score, permutations=30)
    for column in ("perm_p", "maxt_p"):
        np.testing.assert_array_equal(found[column], expected[column])


def test_the_values_are_those_that_rank_scores():
    random, y = np.random.default_rng(0), np.arange(20) % 2
    counts = random.poisson(random.lognormal(3, 1.5, 50) * (1 + 2 * y[:, None]))
    scaled = anndata.AnnData(counts - counts.mean(axis=0))
    scaled.raw = anndata.AnnData(np.log1p(counts))
    for data, normalize in product((anndata.AnnData(counts), scaled), ("auto", "none")):
        found = fastfs.permutation_test(data, y, permutations=50, normalize=normalize)
        expected = fastfs.rank(data, y, scores="welch", normalize=normalize)
        twins.assert_close(found["welch"], expected["welch"])
        assert found.notes == expected.notes
    assert (fastfs.permutation_test(anndata.AnnData(counts), y)["maxt_p"] > 0.05).all()
    with pytest.warns(fastfs.FastfsWarning, match="look like raw counts"):
        fastfs.permutation_test(counts, y, permutations=5)


def test_covariates_are_refused():
    with pytest.raises(fastfs.InputError, match="covariates"):
        fastfs.permutation_test(np.eye(6), [0, 1] * 3, covariates=np.arange(6))


def test_survival_is_refused():
    y = np.array([(at % 2, at + 1) for at in range(6)], "?,f8")
    for score in (None, "cox", lambda X, y: X.mean(0)):
        with pytest.raises(fastfs.InputError, match="do not support survival"):
            fastfs.permutation_test(np.eye(6), y, score=score)


def test_a_table_is_opened_within_the_budget(tmp_path, monkeypatch):
    budgets, real = [], inputs.open
    monkeypatch.setattr(inputs, "open", lambda path, memory: budgets.append(memory) or real(path))
    path, y = tmp_path / "counts.npy", [0, 1] * 3
    np.save(path, np.random.default_rng(0).poisson(99, (6, 50)))
    fastfs.permutation_test(path, y, memory=50_000_000)
    fastfs.differential_expression(path, y, memory=50_000_000)
    fastfs.stats.t_test(path, memory=50_000_000)
    assert budgets == [50_000_000] * 3


@pytest.mark.parametrize("memory", ["2MB", "1GB"])
def test_each_shuffle_is_drawn_once_however_many_batches_of_features(memory, monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(3000, 40)), np.arange(3000) % 2
    expected = fastfs.permutation_test(X, y, permutations=400)
    drawn, real = [], ProductScorer.label_columns
    monkeypatch.setattr(
        ProductScorer, "label_columns", lambda self, p: drawn.append(len(p)) or real(self, p)
    )
    monkeypatch.setattr(counting, "_LEAST_FEATURES", 2)
    monkeypatch.setattr(counting, "_BATCH_VALUES", 1)
    monkeypatch.setattr(counting, "_ROUND_BYTES", 1)
    found = fastfs.permutation_test(X, y, permutations=400, memory=memory, threads=1)
    assert sum(drawn) == 400
    for column in ("perm_p", "maxt_p"):
        np.testing.assert_array_equal(found[column], expected[column])
