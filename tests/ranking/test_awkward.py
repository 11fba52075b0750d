"""Data that is legal but awkward: the result, and the one warning."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from tests import expect, twins

Y = np.repeat([0, 1], 10)
USUAL = ["t", "r", "mi", "auc"]
STORAGES = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]


def noise(features=9, seed=0):
    return np.random.default_rng(seed).normal(size=(len(Y), features))


def ranked(*arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        ranking = fastfs.rank(*arguments, **options)
        ranking.to_frame()
    return ranking, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("storage", STORAGES)
def test_infinity_is_an_extreme_rank_and_no_moment(storage):
    X, extreme = noise(), noise()
    X[[0, 15, 16], [2, 5, 5]] = np.inf, -np.inf, np.inf
    extreme[[0, 15, 16], [2, 5, 5]] = 99, -99, 99
    ranking, (message,) = ranked(storage(X), Y)
    assert "2 features, first in '2'" in message
    for name in ("t", "r", "t_p"):
        assert np.flatnonzero(np.isnan(ranking[name])).tolist() == [2, 5]
    twins.assert_matches(ranking, twins.expected_columns(extreme, Y, ["auc", "mi"]))
    assert ranking.order[-2:].tolist() == [2, 5]
    with warnings.catch_warnings(action="ignore", category=fastfs.FastfsWarning):
        table = fastfs.markers(storage(X[::-1]), Y[::-1])[0]
    assert np.flatnonzero(~np.isfinite(table["mean_positive"])).tolist() == [2]
    assert np.isnan(table["mean_positive"][2])


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("value", [0, 0.1, -1e30])
def test_constant_feature(storage, value):
    X = noise()
    X[:, 3] = value
    ranking, messages = ranked(storage(X), Y, scores=twins.TWO_GROUP_SCORES)
    defined = {"auc": 0.5, "auc_p": 1, "mi": 0, "chi2": 0, "info_gain": 0}
    assert {name: ranking[name][3] for name in defined} == defined
    assert all(
        np.isnan(ranking[name][3]) for name in ("t", "welch", "f", "r", "spearman", "kruskal")
    )
    assert ["no value is" in message for message in messages] == [True] * bool(value)


@pytest.mark.parametrize("storage", STORAGES)
def test_no_variation_within_classes_ranks_first(storage):
    X = noise()
    X[:, 4], X[:, 6] = 0.1 - 0.3 * Y, 0.7 * Y
    ranking, (message,) = ranked(storage(X), Y, p_values="textbook")
    assert ranking["t"][[4, 6]].tolist() == [-np.inf, np.inf]
    assert ranking["t_p"][[4, 6]].tolist() == [0, 0]
    assert ranking.order[:2].tolist() == [4, 6]
    assert "2 features" in message
    assert "moderated_t" in message


def test_a_word_seen_once_is_no_discovery():
    y = np.repeat([0, 1], [490, 10])
    X = sparse.csr_array(([1, 1], ([499, 0], [0, 1])), shape=(500, 3))
    ranking, messages = ranked(X, y, scores="chi2")
    assert ranking["chi2_p"][0] == pytest.approx(10 / 500)
    assert messages == []
    assert np.isnan(ranked(X, y, scores="chi2", min_nonzero=5)[0]["chi2_q"]).all()


def test_three_samples_a_group_cannot_reach_significance_by_ranks():
    ranking, messages = ranked(np.arange(6.0)[:, None], [0, 0, 0, 1, 1, 1], scores="auc")
    assert ranking["auc_p"][0] == pytest.approx(2 / 20)
    assert messages == []


def test_rare_features_take_no_part_in_the_correction():
    X = noise(40)
    X[3:, ::2] = 0
    options = {"scores": ["t", "moderated_t"]}
    ranking, kept = (
        fastfs.rank(X, Y, min_nonzero=4, **options),
        fastfs.rank(X[:, 1::2], Y, **options),
    )
    for column in ("t_q", "moderated_t", "moderated_t_q"):
        twins.assert_close(ranking[column][1::2], kept[column], column)
        assert np.isnan(ranking[column][::2]).all()


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_squares_out_of_range_are_not_passed_off_as_scores(scale):
    ranking, (message,) = ranked(noise() * scale, Y)
    assert np.isnan(ranking["t"]).all()
    assert "Rescale" in message
    twins.assert_close(ranking["auc"], fastfs.rank(noise(), Y)["auc"])


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u4", "i8", "f2", ">f4", ">i2", "g"])
@pytest.mark.slow  # Each dtype compiles the kernels anew.
def test_every_real_dtype(dtype):
    X = (np.abs(noise(11)) * 3).astype(int).astype(dtype)
    scores = ["t", "auc", "mi", "chi2"]
    twins.assert_matches(
        ranked(X, Y, scores=scores, p_values="textbook")[0], twins.expected_columns(X, Y, scores)
    )


@pytest.mark.parametrize("origin", [np.int64(2**62), np.int64(-(2**62)), np.uint64(2**63 + 5)])
@pytest.mark.slow  # Each dtype compiles the kernels anew.
def test_integers_too_large_for_floats(origin):
    small = np.random.default_rng(0).integers(0, 50, (len(Y), 9))
    expected = twins.expected_columns(small, Y, USUAL)
    for storage in STORAGES:
        ranking = fastfs.rank(storage(small.astype(origin.dtype) + origin), Y, p_values="textbook")
        twins.assert_matches(ranking, expected)


def test_values_that_differ_in_their_last_bit():
    steps = np.random.default_rng(0).integers(0, 30, (len(Y), 9))
    X = 1 + steps * math.ulp(1)
    X[0], steps[0] = 1e-300, -1
    expected = twins.expected_columns(steps, Y, ["auc", "mi"], bins=4)
    for storage in STORAGES:
        ranking = fastfs.rank(storage(X), Y, scores="auc,mi", bins=4, p_values="textbook")
        twins.assert_matches(ranking, expected)


@pytest.fixture(scope="module")
def awkward():
    X = twins.awkward_matrix(0, len(Y), 20, missing=0.1)
    return X, twins.expected_columns(X, Y, USUAL)


@pytest.mark.parametrize(
    "view",
    [
        lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
        lambda X: X.repeat(3, axis=1)[:, ::3],
        lambda X: np.asfortranarray(X.repeat(2, axis=0))[::2],
        lambda X: np.frombuffer(b"x" + X.tobytes(), offset=1).reshape(X.shape),
        np.ma.masked_invalid,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype("Float64"),
        sparse.coo_matrix,
        sparse.lil_array,
    ],
)
def test_any_view_or_container(view, awkward):
    X, expected = awkward
    twins.assert_matches(ranked(view(X), Y, p_values="textbook")[0], expected)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
def test_stored_zeros_and_cancelling_duplicates_are_absent(kind):
    X = kind(np.ones((len(Y), 3)))
    X.data[:] = np.random.default_rng(0).integers(-1, 2, X.nnz)
    X.indices[1] = X.indices[0]
    X.data[:2] = 2, -2
    X = kind((X.data, X.indices, X.indptr), X.shape)
    expected = twins.expected_columns(X.toarray(), Y, twins.TWO_GROUP_SCORES)
    twins.assert_matches(
        ranked(X, Y, scores=twins.TWO_GROUP_SCORES, p_values="textbook")[0], expected
    )


@pytest.mark.parametrize("storage", STORAGES)
def test_gaps_in_a_continuous_target_are_left_out(storage):
    X, y = noise() * (noise(seed=1) > 0), noise(1, seed=2).ravel()
    y[[0, 7]] = np.nan
    known = ~np.isnan(y)
    expected = np.corrcoef(y[known], X[known].T)[0, 1:]
    twins.assert_close(ranked(storage(X), y, scores="r")[0]["r"], expected)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
@expect.unlabelled
def test_samples_without_a_label_are_left_out_and_counted(gap):
    y = [gap, *Y[1:-1].tolist(), gap]
    ranking = fastfs.rank(noise(), y, p_values="textbook")
    twins.assert_matches(ranking, twins.expected_columns(noise()[1:-1], Y[1:-1], ranking.scores))
    assert ranking.notes == ["Left out 2 samples with no label."]


@pytest.mark.parametrize(
    "score",
    ["t", "welch", "r", "mi", "auc", "auc_se", "spearman", "stump", "balanced_stump", "snr"],
)
def test_features_with_gaps_are_ordered_by_evidence(score):
    random, y = np.random.default_rng(0), np.arange(200) % 2
    X = random.normal(size=(200, 600))
    X[:, :3] += 1.2 * y[:, None]
    X[4:, 300:][random.random((196, 300)) < 0.998] = np.nan
    ranking = ranked(X, y, scores=score)[0]
    assert np.nanargmax(ranking.strength()) >= 300
    assert set(ranking.order[:3]) == {0, 1, 2}
    assert any("ordered by evidence" in note for note in ranking.notes)
    with warnings.catch_warnings(action="ignore"):
        assert set(fastfs.markers(X, y, scores=score, top=3)[1].order) == {0, 1, 2}
        assert set(fastfs.select.Filter(score, k=3).fit(X, y).order_) == {0, 1, 2}


def test_a_feature_without_values_leaves_the_order_by_strength():
    X = noise(200)
    X[:, 0] = np.nan
    ranking = ranked(X, Y, scores="mi")[0]
    assert ranking.order.tolist() == np.argsort(-ranking["mi"], kind="stable").tolist()


@pytest.mark.parametrize(("classes", "least"), [(2, 0.035), (40, 0.005)])
def test_the_g_test_holds_its_level(classes, least):
    X = np.random.default_rng(0).normal(size=(400, 2000))
    ranking = fastfs.rank(X, np.arange(400) % classes, scores="mi")
    assert least < (ranking["mi_p"] < 0.05).mean() < 0.07
    assert not ranking.notes
