import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.linalg import orth
from sklearn import linear_model
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import scale

import fastfs
from fastfs.select import Lasso
from fastfs.select.embedded.lasso import working_set
from tests import expect


def correlated(samples=120, features=400, seed=0):
    """Blocks of ten features that share a factor, on unlike scales, and a linear signal."""
    random = np.random.default_rng(seed)
    shared = random.normal(size=(samples, features // 10)).repeat(10, axis=1)
    X = random.normal(size=(samples, features)) + 1.5 * shared
    y = X[:, :80:10] @ np.linspace(-1, 1.5, 8) + random.normal(size=samples)
    return X * random.uniform(0.1, 20, features) + 30, y


def in_classes(y, classes):
    return y.argsort().argsort() * classes // len(y) if classes else y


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
    y = in_classes(y, classes)
    found, Z = Lasso(alpha=0.03).fit(X, y), scale(X)
    coef = np.atleast_2d(found.coef_)
    odds = np.exp(Z @ coef.T + found.intercept_)
    fitted = odds / (odds.sum(axis=1, keepdims=True) + (classes == 2))
    residuals = np.eye(classes)[y][:, -len(coef) :] - fitted
    gradient = residuals.T @ Z / len(y)
    np.testing.assert_allclose(residuals.sum(axis=0), 0, atol=1e-8)
    np.testing.assert_allclose(gradient[coef != 0], 0.03 * np.sign(coef[coef != 0]), atol=1e-9)
    assert np.abs(gradient).max() < 0.03 + 1e-9


@pytest.mark.parametrize("l1_ratio", [0.1, 0.7])
def test_the_elastic_net_is_scikit_learns(stored, l1_ratio):
    X, y = correlated(60, 200)
    peer = linear_model.ElasticNet(0.4, l1_ratio=l1_ratio, tol=1e-14, max_iter=100_000)
    found = Lasso(alpha=0.4, l1_ratio=l1_ratio).fit(stored(X), y)
    assert_same_model(found, peer.fit(scale(X), y).coef_)


@expect.warnings_of("'penalty' was deprecated", category="FutureWarning")
@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 1), (2, 0.5), (3, 0.5)])
def test_logistic_is_scikit_learns(classes, l1_ratio):
    X, y = correlated(100, 80)
    options = {"C": 1 / (0.05 * 100), "l1_ratio": l1_ratio, "tol": 1e-10, "max_iter": 100_000}
    peer = linear_model.LogisticRegression(penalty="elasticnet", solver="saga", **options)
    y = in_classes(y, classes)
    found = Lasso(alpha=0.05, l1_ratio=l1_ratio).fit(X, y)
    assert_same_model(found, peer.fit(scale(X), y).coef_.squeeze(), 1e-5)


def test_the_elastic_net_keeps_copies_together():
    X, y = correlated(60, 100)
    order = Lasso(12, l1_ratio=0.5).fit(np.hstack([X, -X]), y).order_
    assert (order[1::2] == order[::2] + 100).all()


@pytest.mark.parametrize("l1_ratio", [0, 1.5, "half", np.nan])
def test_a_bad_l1_ratio(l1_ratio):
    with pytest.raises(fastfs.InputError, match="l1_ratio must be"):
        Lasso(l1_ratio=l1_ratio).fit(*correlated(20, 80))


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "l1_ratio"), [(0, 0.3), (2, 1), (4, 1)])
def test_each_feature_enters_where_a_fit_at_that_penalty_has_it(classes, l1_ratio):
    X, y = correlated()
    y, seen = in_classes(y, classes), set()
    order = Lasso(16, l1_ratio=l1_ratio).fit(X, y).order_
    for k in range(1, 16):
        alpha = Lasso(k, l1_ratio=l1_ratio).fit(X, y).alpha_
        seen |= set(Lasso(alpha=alpha * (1 + 1e-6), l1_ratio=l1_ratio).fit(X, y).order_)
        below = set(Lasso(alpha=alpha * (1 - 1e-6), l1_ratio=l1_ratio).fit(X, y).order_)
        assert seen == set(order[:k]) and below - seen == {order[k]}


@pytest.mark.parametrize("classes", [0, 4])
def test_the_path_depends_on_neither_layout_nor_working_set(classes, monkeypatch):
    X, y = correlated()
    X, y = X * (X > 32), in_classes(y, classes)
    monkeypatch.setattr(working_set, "_CANDIDATES", 10_000)
    whole = Lasso(40).fit(X, y)
    monkeypatch.setattr(working_set, "_CANDIDATES", 4)
    for data, memory in (X, "1GB"), (np.asfortranarray(X), "600KB"), (sparse.csr_array(X), "1GB"):
        found = Lasso(40, memory=memory).fit(data, y)
        assert found.order_.tolist() == whole.order_.tolist()
        np.testing.assert_allclose(found.coef_, whole.coef_, atol=1e-8)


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


def test_weights_need_no_regrouped_copy(caplog):
    X, y = correlated()
    caplog.set_level("DEBUG", "fastfs")
    Lasso(3).fit(sparse.csr_array(X), y, sample_weight=1 + np.arange(len(y)) % 3)
    assert caplog.messages and "regrouping" not in caplog.text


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


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_gaps_are_filled_and_marked_as_by_scikit_learn(layout):
    X, y = correlated(60, 100)
    X[:20, 70], X[y > 1, 95] = np.nan, np.nan
    found = Lasso(alpha=0.2).fit(layout(X), y)
    expected = linear(scale(SimpleImputer(add_indicator=True).fit_transform(X)), y, 0.2).coef_
    np.testing.assert_allclose(found.coef_, expected[:100], atol=1e-7)
    assert found.effects_["95 is missing"] == pytest.approx(expected[-1] / (y > 1).std())
    assert found.order_[0] == 95 and found.details()["gaps_matter"][0]


def mixed(samples=300):
    """Town, plan, age and the gaps of income matter."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(samples, 4)), columns=["age", "income", "x", "z"])
    for name, levels in {"town": 6, "plan": 2, "agent": 30, "colour": 3}.items():
        shares = random.dirichlet(np.full(levels, 5))
        table[name] = [f"v{code}" for code in random.choice(levels, samples, p=shares)]
    table.loc[random.random(samples) < 0.3, "income"] = np.nan
    table.loc[::10, ["town", "x"]] = np.nan
    y = table.age + 2 * table.income.isna() + 2 * table.town.isin(["v1", "v4"])
    return table, (y - 2 * (table.plan == "v1") + random.normal(size=samples)).to_numpy()


def group_lasso(blocks, y, classes, weights, alpha, l1_ratio):
    """A twin: proximal gradient descent on an orthonormal basis of each block, and its effect."""
    root, bases = np.sqrt(weights / weights.sum())[:, None], []
    for block in blocks:
        basis = orth(root * (block - np.average(block, 0, weights)), rcond=1e-9)
        bases.append(basis / root)
    Z, ends = np.hstack(bases), np.cumsum([basis.shape[1] for basis in bases])
    target = np.eye(classes)[y][:, classes == 2 :] if classes else y[:, None]
    coef, intercept = np.zeros((ends[-1], target.shape[1])), 0
    step = (2 if classes else 1) / np.linalg.norm(root * Z, 2) ** 2
    for _ in range(1500):
        fitted = Z @ coef + intercept
        if classes:
            fitted = np.exp(fitted) / (np.exp(fitted).sum(1, keepdims=True) + (classes == 2))
        residuals = root**2 * (target - fitted)
        coef, intercept = coef + step * Z.T @ residuals, intercept + step * residuals.sum(0)
        for part in np.split(coef, ends[:-1]):
            limit = step * alpha * l1_ratio * np.sqrt(len(part))
            part *= 1 - limit / np.maximum(np.linalg.norm(part, axis=0), limit)
        coef /= 1 + step * alpha * (1 - l1_ratio)
    return [basis @ part for basis, part in zip(bases, np.split(coef, ends[:-1]), strict=True)]


@pytest.mark.parametrize(("classes", "l1_ratio"), [(0, 1), (0, 0.5), (2, 1), (3, 0.8)])
def test_a_mixed_table_is_the_group_lasso(classes, l1_ratio):
    table, y = mixed()
    y, weights = in_classes(y, classes), np.random.default_rng(1).uniform(0.5, 2, len(y))
    numbers, words = table.iloc[:, :4], table.iloc[:, 4:].fillna("gap")
    means = {
        name: np.average(x.dropna(), weights=weights[x.notna()]) for name, x in numbers.items()
    }
    blocks = [x.to_numpy(float)[:, None] for _, x in numbers.fillna(means).items()]
    blocks += [pd.get_dummies(x).to_numpy(float) for _, x in words.items()]
    blocks += [table[[name]].isna().to_numpy(float) for name in ("income", "x")]
    found = Lasso(6, l1_ratio=l1_ratio).fit(table, y, sample_weight=weights)
    effects = group_lasso(blocks, y, classes, weights, found.alpha_, l1_ratio)
    spreads = np.sqrt(np.average(np.square(effects), 1, weights))
    np.testing.assert_allclose(np.abs(np.atleast_2d(found.coef_)), spreads[:8].T, atol=1e-6)
    assert set(table.columns[found.order_[:4]]) == {"age", "income", "town", "plan"}
    gap, leeds = table.town.isna().argmax(), (table.town == "v1").argmax()
    lead = np.subtract(found.effects_["town=v1"], found.effects_["town is missing"])
    np.testing.assert_allclose(lead, effects[4][leeds] - effects[4][gap], atol=1e-6)


@pytest.mark.parametrize("rare", [True, False])
def test_two_levels_have_the_sign_of_the_second(rare):
    flag = (np.arange(60) % 4 == 0) == rare
    table = pd.DataFrame({"flag": flag, "z": np.arange(60) % 7})
    expected = Lasso(alpha=0.1).fit(table.to_numpy(float), flag + table.z / 9)
    assert_same_model(Lasso(alpha=0.1).fit(table, flag + table.z / 9), expected.coef_)


def test_k_auto_finds_what_matters_in_a_mixed_table_and_yields_to_alpha():
    table, y = mixed()
    found = Lasso("auto").fit(table, y, groups=np.arange(len(y)) // 3)
    assert list(found.transform(table)) == ["age", "income", "town", "plan"]
    assert not Lasso("auto", alpha=0.1).fit(table, y).notes_
