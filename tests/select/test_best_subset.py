from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import scale

import fastfs
from fastfs import select
from fastfs.engine.spill import FileStore
from fastfs.select import BestSubset
from fastfs.select.embedded.subset import working_set


def study(seed, shape, real, classes=0, r=0.8, noise=1.0):
    """Neighbouring features are correlated, and `real` of them have effects of either sign."""
    random, outputs = np.random.default_rng(seed), classes if classes > 2 else 1
    X = lfilter([(1 - r**2) ** 0.5], [1, -r], random.normal(size=shape))
    planted = np.sort(random.choice(shape[1], real, replace=False))
    effects = random.choice([-1, 1], (real, outputs)) * random.uniform(1, 2, (real, outputs))
    signal = X[:, planted] @ effects + noise * random.normal(size=(len(X), outputs))
    y = signal.argmax(1) if classes > 2 else signal[:, 0] > 0 if classes else signal[:, 0]
    return X, y, planted.tolist()


def kept(selector, *data, **options):
    return selector.fit(*data, **options).get_support(indices=True).tolist()


def logistic(X, y):
    return LogisticRegression(C=10, solver="newton-cholesky", tol=1e-10).fit(X, y)


def twin_loss(X, y, classes):
    if not classes:
        return np.linalg.lstsq(np.c_[np.ones(len(y)), X], y)[1][0]
    model = logistic(X, y)
    chances = model.predict_proba(X)[np.arange(len(y)), y.astype(int)]
    return (model.coef_**2).sum() / 20 - np.log(chances).sum()


@pytest.mark.parametrize(
    ("classes", "runs", "features"),
    [(0, 20, 10), *(pytest.param(n, 6, 6, marks=pytest.mark.slow) for n in (2, 3))],
)
def test_it_nearly_always_equals_brute_force(classes, runs, features):
    misses = 0
    for seed in range(runs):
        X, y, _ = study(seed, (60, features), 5, classes)
        Z, k = scale(X), 2 + seed % 3
        losses = {c: twin_loss(Z[:, c], y, classes) for c in combinations(range(features), k)}
        misses += kept(BestSubset(k), X, y) != list(min(losses, key=losses.get))
    assert misses <= runs // 20


def test_it_equals_exhaustive():
    for seed in range(3):
        X, y, _ = study(seed, (300, 12), 3, classes=2, r=0.5)
        assert kept(BestSubset(3), X, y) == kept(select.Exhaustive("lda", 3), X, y)


@pytest.mark.parametrize(("classes", "samples"), [(0, 150), (2, 700), (4, 400)])
def test_it_finds_the_real_ones_among_their_neighbours(classes, samples):
    X, y, real = study(1, (samples, 600), 10, classes)
    assert kept(BestSubset(10), X, y) == real


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_model_is_scikit_learns(classes):
    X, y, _ = study(0, (120, 30), 3, classes, noise=2)
    fitted = BestSubset(4).fit(X, y)
    Z = scale(X)[:, fitted.order_]
    model = logistic(Z, y) if classes else LinearRegression().fit(Z, y)
    np.testing.assert_allclose(fitted.coef_[..., fitted.order_], model.coef_.squeeze(), atol=1e-6)
    np.testing.assert_allclose(fitted.intercept_, np.squeeze(model.intercept_), atol=1e-6)
    assert not fitted.coef_[..., ~fitted.get_support()].any()
    if not classes:
        for n in range(3):
            assert np.argmin([twin_loss(Z[:, [*range(n), j]], y, 0) for j in range(n, 4)]) == 0


@pytest.mark.parametrize("classes", [2, 3])
def test_separable_classes(classes):
    X, y = np.random.default_rng(0).normal(size=(18, 300)), np.arange(18) % classes
    X[:, 200] = y + X[:, 200] / 20
    assert kept(BestSubset(1), X, y) == [200]
    with pytest.warns(fastfs.FastfsWarning, match="17 would fit as well as these 20"):
        generous = BestSubset(20).fit(X, y)
    for fitted in BestSubset(5).fit(X, y), generous:
        assert fitted.order_[0] == 200
        assert np.abs(fitted.coef_).max() < 10


def test_more_features_than_samples_are_arbitrary():
    X = np.random.default_rng(0).normal(size=(20, 300))
    with pytest.warns(fastfs.FastfsWarning, match="Any 25 features fit 20 samples exactly"):
        assert {7, 250} <= set(BestSubset(25).fit(X, X[:, 7] + 3 * X[:, 250]).order_)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_of_copies_the_first_is_kept(classes):
    X, y, real = study(0, (400, 100), 3, classes)
    assert kept(BestSubset(3), np.c_[X, 2 * X + 1, np.ones(400)], y) == real


def test_constants_come_last_and_needless_features_are_remarked_on():
    X, y, real = study(0, (60, 5), 2)
    X[::3, np.setdiff1d(range(5), real)] = np.nan  # The marks of their gaps cost the idle more.
    X = np.c_[X, np.ones(60), np.full(60, np.nan)]
    assert kept(BestSubset(5), X, y) == [0, 1, 2, 3, 4]
    for repeats in X[:, [*real, 5, 6]], X[:, real + real]:
        with pytest.warns(fastfs.FastfsWarning, match="2 would fit as well as these 3"):
            assert kept(BestSubset(3), repeats, y) == [0, 1, 2]


@pytest.fixture(scope="module")
def in_memory():
    X, y, _ = study(2, (1000, 80), 2, classes=3, noise=3)
    X[X < 0], X[::9, ::20] = 0, np.nan
    return X, y, BestSubset(2, threads=1).fit(X, y)


@pytest.mark.slow
def test_neither_storage_nor_budget_nor_threads_matter(stored, in_memory, monkeypatch):
    """The smaller budget puts the working set in a file, and splits each scan."""
    (X, y, expected), files = in_memory, []
    monkeypatch.setattr(working_set, "FileStore", lambda: files.append(1) or FileStore())
    found = BestSubset(2, threads=2, memory="2MB").fit(stored(X), y)
    assert files
    assert found.order_.tolist() == expected.order_.tolist()
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-9)
    np.testing.assert_allclose(found.intercept_, expected.intercept_, atol=1e-9)


def test_very_sparse_data_is_fitted_as_dense_data_is():
    random = np.random.default_rng(0)
    X = (random.random((2000, 300)) < 0.01).astype(float)
    y = X[:, [5, 100, 200]].sum(axis=1) + random.normal(size=2000) / 2 > 0.7
    expected, found = (BestSubset(5).fit(each, y) for each in (X, sparse.csr_array(X)))
    assert set(found.order_[:3]) == {5, 100, 200}
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-9)


def test_too_small_a_budget_is_named():
    with pytest.raises(fastfs.InputError, match="too small to search for the best 100 features"):
        BestSubset(100, memory="1MB").fit(*study(0, (200, 500), 3)[:2])


@pytest.mark.parametrize("classes", [0, 2])
def test_whole_weights_repeat_samples(classes):
    X, y, _ = study(0, (80, 150), 3, classes)
    weights = np.arange(80) % 4
    found = BestSubset(5).fit(X, y, sample_weight=weights)
    expected = BestSubset(5).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-7)


def test_features_must_add_to_the_covariates():
    random = np.random.default_rng(0)
    X, age = random.normal(size=(200, 100)), random.normal(size=200)
    X[:, 50] += 3 * age
    y = 3 * age + X[:, 9] + random.normal(size=200)
    assert kept(BestSubset(1), X, y) == [50]
    assert kept(BestSubset(1), X, y, covariates=np.c_[age, 2 * age]) == [9]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_mixed_table(classes):
    """A real category and a telling gap are found, and a weak number beats many idle levels."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(800, 60))).add_prefix("x")
    for n in range(3):
        table[f"idle{n}"] = pd.Categorical(random.integers(0, 60, 800))
    table["town"] = random.choice(list("abcd"), 800, p=[0.4, 0.2, 0.2, 0.2])
    gaps = random.random(800) < 0.3
    table.loc[gaps, "x1"] = np.nan
    y = table.town.map({"a": 0, "b": 2, "c": -2, "d": 0}) + 2 * gaps + 0.3 * table.x2
    y += random.normal(size=800)
    fitted = BestSubset(3).fit(table, pd.qcut(y, classes, labels=False) if classes else y)
    assert list(table.columns[fitted.order_]) == ["town", "x1", "x2"]
    assert fitted.transform(table).equals(table[["x1", "x2", "town"]])
    if not classes:
        levels = pd.get_dummies(table.town, drop_first=True).to_numpy()
        columns = np.c_[gaps, levels, table.x1.fillna(table.x1.mean()), table.x2]
        coef = LinearRegression().fit(columns, y).coef_[:4]
        names = ["x1 is missing", "town=b", "town=c", "town=d"]
        assert fitted.effects_ == pytest.approx(dict(zip(names, coef, strict=True)))
        assert fitted.details()["gap_effect"] == pytest.approx([0, coef[0], 0])
        assert fitted.coef_[-1] == pytest.approx((levels @ coef[1:]).std())


def test_auto_finds_how_many_are_real(monkeypatch):
    monkeypatch.setattr(BestSubset, "_path_lengths", lambda _: iter([12]))  # For speed.
    X, y, real = study(0, (200, 100), 6)
    assert kept(BestSubset("auto", cv=3), X, y) == real
    assert kept(BestSubset("auto", cv=3), X[:30], y[-30:]) == []
