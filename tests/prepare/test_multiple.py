import numpy as np
import pytest
from scipy import sparse

import fastfs
from fastfs import FastfsWarning, InputError
from fastfs.io.inputs import as_dataset
from fastfs.prepare import Impute, rank_imputed


def study(samples, features, seed=0, share=0.3):
    """Correlated features that are all 1 higher in group 1, whole and with gaps."""
    random = np.random.default_rng(seed)
    y = np.arange(samples) % 2
    whole = random.normal(size=(samples, features)) + y[:, None]
    whole += random.normal(size=(samples, 2)) @ random.normal(0, 0.7, (2, features))
    return whole, np.where(random.random(whole.shape) < share, np.nan, whole), y


@pytest.mark.parametrize(("features", "runs"), [(8, 50), (300, 10)], ids=["full", "factors"])
@pytest.mark.slow
def test_intervals_cover_a_real_difference(features, runs):
    covered, estimates = [], []
    for seed in range(runs):
        _, X, y = study(60, features, seed)
        ranking = rank_imputed(X, y, imputations=5, seed=seed)
        covered.append((ranking["mean_diff_low"] < 1) & (ranking["mean_diff_high"] > 1))
        estimates.append(ranking["mean_diff"])
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(estimates) == pytest.approx(1, abs=0.05)


designs = pytest.mark.parametrize(
    "options",
    [
        {"scores": ["welch", "t", "r"]},
        {"scores": ["t"], "covariates": np.sin(np.arange(40))},
        {"scores": ["t"], "pairs": np.arange(40) // 2},
    ],
    ids=["plain", "covariates", "pairs"],
)


@designs
@pytest.mark.parametrize("features", [4, 60])
def test_complete_features_keep_their_ordinary_test(options, features):
    whole, X, y = study(40, features, share=0.15)
    X[:, :2] = whole[:, :2]
    pooled, plain = rank_imputed(X, y, imputations=8, **options), fastfs.rank(whole, y, **options)
    for column in (name for name in plain.columns if not name.endswith("_q")):
        np.testing.assert_allclose(pooled[column][:2], plain[column][:2], rtol=1e-9)
    np.testing.assert_array_equal(pooled["n"], (X == X).sum(0))
    np.testing.assert_array_equal(pooled["fmi"] > 0, np.isnan(X).any(0))


@designs
def test_imputing_comes_nearer_the_whole_data_than_skipping_gaps(options):
    whole, X, y = study(40, 300, share=0.15)
    truth = fastfs.rank(whole, y, **options)["mean_diff"]
    pooled, skipped = rank_imputed(X, y, imputations=8, **options), fastfs.rank(X, y, **options)
    assert np.abs(pooled["mean_diff"] - truth).mean() < np.abs(skipped["mean_diff"] - truth).mean()


def test_large_pair_effects_do_not_leak_into_the_differences():
    whole, X, y = study(40, 200, share=0.1)
    pairs = np.arange(40) // 2
    effects = np.random.default_rng(1).normal(0, 30, (20, 200))[pairs]
    pooled = rank_imputed(X + effects, y, pairs=pairs, imputations=5)
    assert np.median(pooled["t"] / fastfs.rank(whole, y, pairs=pairs)["t"]) > 0.8


def test_continuous_target_and_moderated_t():
    whole, X, y = study(40, 60, share=0.1)
    age = y + np.linspace(0, 0.5, 40)
    for labels, score, tolerance in ((age, "r", 0.05), (y, "moderated_t", 0.35)):
        pooled = rank_imputed(X, labels, scores=score, imputations=8)
        assert (
            np.abs(pooled[score] - fastfs.rank(whole, labels, scores=score)[score]).mean()
            < tolerance
        )
        assert np.isfinite(pooled.to_frame()).all(axis=None)


def test_the_seed_alone_decides_the_draws():
    _, X, y = study(30, 150)
    first = rank_imputed(X, y, imputations=2)["t"]
    again = rank_imputed(sparse.csr_array(X), y, imputations=2, memory="600KB", threads=1)["t"]
    np.testing.assert_allclose(again, first, rtol=1e-6)
    assert not np.allclose(rank_imputed(X, y, imputations=2, seed=1)["t"], first)


@pytest.mark.parametrize("features", [5, 60])
def test_a_group_without_measurements_is_not_invented(features):
    _, X, y = study(40, features, share=0.1)
    X[y == 1, 0], X[:, 1] = np.nan, np.nan
    with pytest.warns(FastfsWarning, match="2 features with under 3 values, or none in one group"):
        ranking = rank_imputed(X, y, imputations=4)
    assert list(np.flatnonzero(np.isnan(ranking["t_p"]))) == [0, 1]


def test_what_cannot_be_pooled_is_refused():
    _, X, y = study(30, 5)
    with pytest.raises(InputError, match="'auc' does not have"):
        rank_imputed(X, y, scores="auc")
    with pytest.raises(InputError, match="positive"):
        rank_imputed(X, np.arange(30) % 3)
    with pytest.raises(InputError, match="at least 2"):
        rank_imputed(X, y, imputations=1)


def test_p_values_from_a_single_imputation_come_with_a_warning():
    _, X, y = study(30, 5)
    imputed = Impute().fit_transform(as_dataset(X)).take_features([0, 1])
    with pytest.warns(FastfsWarning, match="singly imputed"):
        fastfs.rank(imputed, y, scores="t")
    fastfs.rank(imputed, y, scores="snr")
