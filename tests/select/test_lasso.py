import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.preprocessing import scale

import fastfs
from fastfs.select import Lasso
from tests import expect


def correlated(samples=120, features=400, seed=0):
    """Blocks of ten features that share a factor, on unlike scales, and a linear signal."""
    random = np.random.default_rng(seed)
    shared = random.normal(size=(samples, features // 10)).repeat(10, axis=1)
    X = random.normal(size=(samples, features)) + 1.5 * shared
    y = X[:, :80:10] @ np.linspace(-1, 1.5, 8) + random.normal(size=samples)
    return X * random.uniform(0.1, 20, features) + 30, y


def assert_same_model(found, coef, atol=1e-7):
    assert np.array_equal(found.get_support(), np.atleast_2d(coef).any(axis=0))
    np.testing.assert_allclose(found.coef_, coef, atol=atol)


def linear(X, y, alpha, **options):
    return linear_model.Lasso(alpha, tol=1e-14, max_iter=100_000).fit(X, y, **options)


def test_coefficients_are_scikit_learns(stored):
    X, y = correlated()
    X[:, 5::7] *= X[:, 5::7] > 40
    expected, found = linear(scale(X), y, 0.1), Lasso(alpha=0.1).fit(stored(X), y)
    assert_same_model(found, expected.coef_)
    assert found.intercept_ == pytest.approx(expected.intercept_)


def test_a_file_many_times_the_budget(tmp_path):
    X, y = correlated(300, 4000)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.create_dataset("X", data=X, chunks=(50, 100))
    found = Lasso(alpha=0.2, memory="1MB").fit(tmp_path / "data.h5", y)
    assert_same_model(found, linear(scale(X), y, 0.2).coef_)


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_meets_the_conditions_for_an_optimum(classes):
    X, y = correlated()
    y = y.argsort().argsort() * classes // len(y)
    found, Z = Lasso(alpha=0.03).fit(X, y), scale(X)
    coef = np.atleast_2d(found.coef_)
    odds = np.exp(Z @ coef.T + found.intercept_)
    fitted = odds / (odds.sum(axis=1, keepdims=True) + (classes == 2))
    residuals = np.eye(classes)[y][:, -len(coef) :] - fitted
    gradient = residuals.T @ Z / len(y)
    np.testing.assert_allclose(residuals.sum(axis=0), 0, atol=1e-8)
    np.testing.assert_allclose(gradient[coef != 0], 0.03 * np.sign(coef[coef != 0]), atol=1e-9)
    assert np.abs(gradient).max() < 0.03 + 1e-9


@expect.warnings_of("'penalty' was deprecated", category="FutureWarning")
def test_logistic_is_scikit_learns():
    X, y = correlated(100, 80)
    options = {"C": 1 / (0.05 * 100), "l1_ratio": 1, "tol": 1e-10, "max_iter": 100_000}
    peer = linear_model.LogisticRegression(penalty="elasticnet", solver="saga", **options)
    y = y > np.median(y)
    assert_same_model(Lasso(alpha=0.05).fit(X, y), peer.fit(scale(X), y).coef_[0], 1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_features_enter_as_on_the_lars_path(seed):
    X, y = correlated(seed=seed)
    path = linear_model.lars_path(scale(X), y - y.mean(), method="lasso", max_iter=90)[2]
    entries = np.where(path.any(axis=1), (path != 0).argmax(axis=1), 999)
    assert Lasso(40).fit(X, y).order_.tolist() == np.argsort(entries)[:40].tolist()


def test_covariates_are_not_penalised():
    X, y = correlated()
    sheet = pd.DataFrame({"age": X[:, 70] + X[:, 300], "site": np.resize(list("abc"), len(y))})
    y = y + 3 * (sheet.site == "b").to_numpy()
    terms = np.column_stack([np.ones(len(y)), pd.get_dummies(sheet, drop_first=True, dtype=float)])
    rest = np.eye(len(y)) - terms @ np.linalg.pinv(terms)
    found = Lasso(alpha=0.1).fit(X, y, covariates=sheet)
    assert_same_model(found, linear(rest @ scale(X), rest @ y, 0.1).coef_)


def test_a_covariate_that_explains_the_classes_leaves_nothing_to_enter():
    X, y = correlated()
    with pytest.warns(fastfs.FastfsWarning, match="Only 0 features entered"):
        Lasso(3).fit(X, y > np.median(y), covariates=y > np.median(y))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_whole_weights_are_repeated_samples(layout):
    X, y = correlated(60, 100)
    X, weights = X * (X > 30), np.random.default_rng(1).integers(0, 4, 60)
    found = Lasso(alpha=0.2).fit(layout(X), y, sample_weight=weights)
    assert_same_model(found, linear(scale(X.repeat(weights, 0)), y.repeat(weights), 0.2).coef_)


def test_of_copies_the_first_is_kept_and_constants_never():
    X, y = correlated(60, 100)
    padded = np.column_stack([np.ones(60), X, 3 - 2 * X])
    assert (Lasso(12).fit(padded, y).order_ - 1).tolist() == Lasso(12).fit(X, y).order_.tolist()


def test_missing_values_count_as_the_mean_and_are_named():
    X, y = correlated(60, 100)
    X[:20, 70] = np.nan
    with pytest.warns(fastfs.FastfsWarning, match="20 missing values in 1 feature"):
        found = Lasso(alpha=0.2).fit(X, y)
    assert_same_model(found, linear(np.nan_to_num(scale(X)), y, 0.2).coef_)
    assert len(found.notes_) == 1
