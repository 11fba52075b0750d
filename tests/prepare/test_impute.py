import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastfs import FastfsWarning, InputError
from fastfs.data.blocks import to_dense
from fastfs.prepare import Impute

models = pytest.mark.parametrize("factors", ["full", 3])


def correlated(samples, features, share=0.15):
    random = np.random.default_rng(0)
    whole = random.normal(size=(samples, 3)) @ random.normal(size=(3, features))
    whole += random.normal(5, 0.5, whole.shape)
    return whole, np.where(random.random(whole.shape) < share, np.nan, whole)


def conditional(fitted, row):
    """The textbook mean and covariance of a row's gaps."""
    if hasattr(fitted, "covariance_"):
        covariance = fitted.covariance_
    else:
        covariance = fitted.loadings_.T @ fitted.loadings_ + np.diag(fitted.noise_variance_)
    gaps, seen = np.isnan(row), ~np.isnan(row)
    slopes = np.linalg.solve(covariance[seen][:, seen], covariance[seen][:, gaps]).T
    mean = fitted.mean_[gaps] + slopes @ (row - fitted.mean_)[seen]
    return mean, covariance[gaps][:, gaps] - slopes @ covariance[seen][:, gaps]


def error(method, holed, whole):
    return np.sqrt(np.square(Impute(method).fit_transform(holed) - whole)[np.isnan(holed)].mean())


def test_em_matches_the_maximum_likelihood_fit_in_r(real_data):
    folder = real_data / "reference/imputation"
    expected = pd.read_table(folder / "mvn_mle_direct.tsv", index_col=0)
    fitted = Impute("conditional").fit(pd.read_table(folder / "airquality.tsv")[expected.index])
    np.testing.assert_allclose(fitted.mean_, expected["mean"], rtol=1e-7)
    np.testing.assert_allclose(fitted.covariance_, expected[expected.index], rtol=1e-7)


def test_conditional_means_beat_the_mean_on_the_all_data(real_data):
    holed, whole = (
        pd.read_table(real_data / f"reference/all/{name}.tsv.gz", index_col=0, nrows=2000).T.values
        for name in ("expression_missing", "expression")
    )
    assert error("conditional", holed, whole) < 0.75 * error("mean", holed, whole)


def test_factors_do_no_harm_where_features_are_independent():
    random = np.random.default_rng(0)
    whole = random.normal(size=(60, 500))
    holed = np.where(random.random(whole.shape) < 0.1, np.nan, whole)
    assert error("conditional", holed, whole) < 1.02 * error("mean", holed, whole)


def test_factor_model_finds_the_true_noise_from_a_part_of_many_samples():
    whole, holed = correlated(6000, 30)
    fitted = Impute("conditional", factors=3).fit(holed)
    np.testing.assert_allclose(fitted.noise_variance_, 0.25, rtol=0.12)
    assert np.std((fitted.transform(holed) - whole)[np.isnan(holed)]) < 0.56


@models
def test_fills_with_the_conditional_mean(factors):
    _, X = correlated(80, 12)
    X[0] = np.nan
    fitted = Impute("conditional", factors=factors).fit(X)
    for row, filled in zip(X, fitted.transform(X), strict=True):
        np.testing.assert_allclose(filled[np.isnan(row)], conditional(fitted, row)[0], atol=1e-6)
        np.testing.assert_array_equal(filled[~np.isnan(row)], row[~np.isnan(row)])


@models
def test_draws_follow_the_conditional_distribution(factors):
    whole, X = correlated(200, 6)
    fitted = Impute("draw", factors=factors).fit(X)
    row = np.where(np.arange(6) < 4, np.nan, whole[0])
    copies = np.tile(row, (5000, 1))
    copies[:, 5] += np.arange(5000) * 1e-12
    mean, covariance = conditional(fitted, row)
    whitened = np.linalg.solve(
        np.linalg.cholesky(covariance), (fitted.transform(copies)[:, :4] - mean).T
    )
    np.testing.assert_allclose(whitened.mean(1), 0, atol=0.05)
    np.testing.assert_allclose(np.cov(whitened), np.eye(4), atol=0.07)


@models
def test_a_draw_depends_on_the_seed_and_its_row_alone(factors):
    X = correlated(80, 12)[1].astype(np.float32)
    fitted = Impute("draw", factors=factors).fit(X)
    drawn = fitted.transform(X)
    np.testing.assert_allclose(fitted.transform(X[::-3].astype(float)), drawn[::-3])
    other = Impute("draw", factors=factors, random_state=1).fit_transform(X)
    assert (other != drawn)[np.isnan(X)].all()


@pytest.mark.parametrize("shape", [(400, 12), (30, 200)])
@pytest.mark.parametrize("method", ["zero", "mean", "conditional", "draw"])
def test_layout_and_budget_do_not_matter(shape, method):
    X = correlated(*shape)[1]
    X[X < 3] = 0
    simple = {"zero": np.nan_to_num(X), "mean": np.where(np.isnan(X), np.nanmean(X, 0), X)}
    expected = simple[method] if method in simple else Impute(method).fit_transform(X)
    for layout in (np.asfortranarray, sparse.csr_array, sparse.csc_array):
        found = Impute(method, memory="500KB").fit_transform(layout(X))
        np.testing.assert_allclose(to_dense(found), expected, atol=1e-7, err_msg=layout.__name__)


@models
@pytest.mark.parametrize("method", ["conditional", "draw"])
def test_constant_empty_lone_and_duplicate_features(factors, method):
    whole, X = correlated(80, 8)
    X[:, 0] = np.where(np.isnan(X[:, 0]), np.nan, 0.1)
    X[:, 1] = X[1:, 2] = np.nan
    X[0, 2] = 7
    X[:, 3] = np.where(np.isnan(X[:, 3]), np.nan, whole[:, 4])
    with pytest.warns(FastfsWarning, match="1 feature without any value, first '1'"):
        filled = Impute(method, factors=factors).fit_transform(X)
    assert (filled[:, :3] == [0.1, 0, 7]).all()
    assert np.isfinite(filled).all()
    twin_seen = ~np.isnan(X[:, 4])
    np.testing.assert_allclose(filled[twin_seen, 3], whole[twin_seen, 4], atol=0.05)


@models
def test_a_fit_that_stops_early_or_cannot_start_says_so(factors):
    X = correlated(80, 12)[1]
    with pytest.warns(FastfsWarning, match="not converged after max_iter=2"):
        assert np.isfinite(
            Impute("conditional", factors=factors, max_iter=2).fit_transform(X)
        ).all()
    with pytest.raises(InputError, match="factors"):
        Impute("conditional", factors=factors).fit(X[:4])


@pytest.mark.parametrize("source", [np.random.default_rng, np.random.RandomState])
def test_draws_follow_any_random_state(source):
    X = np.random.default_rng(0).normal(size=(30, 3))
    X[0, 0] = np.nan
    first, again, other = (
        Impute("draw", random_state=source(seed)).fit_transform(X)[0, 0] for seed in (1, 1, 2)
    )
    assert first == again != other
