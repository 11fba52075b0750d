from itertools import product

import numpy as np
import pandas as pd
import pytest

import fastfs
from benchmarks import selection_sets
from fastfs.select import BestPairs
from tests.select import twins

KOHAVI_JOHN = ["strong", "weak", "irrelevant", "weak", "irrelevant"]


@pytest.mark.parametrize("features", [12, 18], ids=["complete", "with NaN"])
@pytest.mark.parametrize(("classes", "bins"), [(2, 3), (3, 2), (3, 5)])
def test_every_pair_equals_the_twin(mixed, stored, features, classes, bins):
    X, y = mixed[0][:, :features], mixed[1] % classes
    expected = twins.of_mixed_data(twins.pairs, bins, features=features, classes=classes)
    found = fastfs.interactions(stored(X), y, top=1000, bins=bins).set_index(["first", "second"])
    assert sorted(found.index) == sorted(expected)
    values = found[["joint_mi", "synergy"]]
    np.testing.assert_allclose(values, [expected[pair] for pair in found.index], atol=1e-12)
    n = np.array([np.isfinite(X[:, pair]).all(axis=1).sum() for pair in found.index])
    np.testing.assert_array_equal(found.get("n", len(X)), n)
    assert (np.diff(found.synergy * n / len(X)) <= 1e-12).all()


def test_classes_of_many_words():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 3, (900, 5)), (random.random(900) < 0.35).astype(int)
    found = fastfs.interactions(X, y).sort_values(["first", "second"])[["joint_mi", "synergy"]]
    np.testing.assert_allclose(found, list(twins.pairs(list(X.T), y).values()), atol=1e-12)


@pytest.mark.parametrize("by", ["synergy", "joint_mi"])
def test_the_top_is_the_head_of_all_pairs_despite_ties(by, monkeypatch):
    X, y = np.random.default_rng(0).integers(0, 2, (10, 300)), np.arange(10) % 2
    everything = fastfs.interactions(X, y, top=10**9, by=by, threads=1)
    assert len(everything) == 300 * 299 // 2
    monkeypatch.setattr("fastfs.select.multivariate.interactions._SECONDS", 50)
    pd.testing.assert_frame_equal(fastfs.interactions(X, y, top=70, by=by), everything[:70])


def test_xor_among_five_thousand():
    X = np.random.default_rng(0).normal(size=(200, 5002))
    y = (X[:, 1234] > 0) ^ (X[:, 4321] > 0)
    first = fastfs.interactions(pd.DataFrame(X).add_prefix("g"), y).iloc[0]
    assert first[:4].tolist() == [1234, 4321, "g1234", "g4321"]


def test_madelon(real_data):
    kept = BestPairs(20).fit(*selection_sets.matlab("madelon")).order_
    assert len(selection_sets.MADELON_REAL & set(kept)) >= 18


def test_refusals(mixed):
    with pytest.raises(fastfs.InputError, match="at least 2 features"):
        fastfs.interactions(mixed[0][:, :1], mixed[1])
    with pytest.raises(fastfs.InputError, match="joint_mi"):
        fastfs.interactions(*mixed, by="joint")
    with pytest.raises(fastfs.InputError, match="at most 12"):
        fastfs.relevance(*mixed)


def kohavi_john(bits):
    return np.column_stack([bits, 1 - bits[:, 1], 1 - bits[:, 2]]), bits[:, 0] ^ bits[:, 1]


def test_relevance_from_the_truth_table():
    X, y = kohavi_john(np.array(list(product([0, 1], repeat=3))))
    with pytest.raises(fastfs.InputError, match="truth table"):
        fastfs.relevance(X, y)
    assert fastfs.relevance(X, y, exact=True).tolist() == KOHAVI_JOHN
    assert fastfs.relevance(np.tile(X, (2, 1)), np.tile(y, 2)).tolist() == KOHAVI_JOHN
    assert set(fastfs.relevance(np.tile(X, (2, 1))[1:], np.tile(y, 2)[1:], exact=True)) > {"strong"}


@pytest.mark.parametrize("seed", range(5))
def test_relevance_from_a_noisy_sample(seed):
    random = np.random.default_rng(seed)
    X, y = kohavi_john(random.integers(0, 2, (300, 3)))
    X = np.where(random.random(X.shape) < 0.02, np.nan, X)
    found = fastfs.relevance(pd.DataFrame(X, columns=list("abcde")), y ^ (random.random(300) < 0.1))
    assert found.to_dict() == dict(zip("abcde", KOHAVI_JOHN, strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_noise_in_tiny_strata_is_irrelevant(seed):
    random = np.random.default_rng(seed)
    found = fastfs.relevance(random.normal(size=(300, 8)), random.integers(0, 2, 300))
    assert set(found) == {"irrelevant"}


def test_a_strong_feature_in_tiny_strata_is_not_called_weak():
    X = np.random.default_rng(0).normal(size=(150, 9))
    assert fastfs.relevance(X, X[:, 0] > 0).tolist() == ["relevant"] + ["irrelevant"] * 8
    assert fastfs.relevance(X[:, :2], X[:, 0] > 0).tolist() == ["strong", "irrelevant"]
