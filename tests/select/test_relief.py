import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from benchmarks import selection_sets
from fastfs.select import ReliefF


def plain_relief(X, y, count=10, categorical=None):
    """Kononenko's definition, a sample at a time."""
    categorical = np.zeros(X.shape[1], bool) if categorical is None else categorical
    span = np.nanmax(X, 0) - np.nanmin(X, 0)
    X = X / np.where(span > 0, span, 1)
    scores = np.zeros(X.shape[1])
    for i in range(len(y)):
        apart = np.ma.masked_invalid(np.abs(X - X[i]))
        apart[:, categorical] = apart[:, categorical] > 0
        order = np.argsort(apart.mean(1).round(6), kind="stable")
        if categorical.any():
            apart[(apart > np.nanstd(X, 0)).filled(False)] = 1
        for label in np.unique(y):
            nearest = order[(y[order] == label) & (order != i)][:count]
            weight = -1 if label == y[i] else np.sum(y == label) / np.sum(y != y[i])
            scores += weight * np.ma.filled(apart[nearest].mean(0), 0)
    return scores / len(y)


def noise(samples, features, missing=0.0):
    random = np.random.default_rng(0)
    X = random.normal(size=(samples, features))
    return np.where(random.random(X.shape) < missing, np.nan, X), X


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("kind", ["two", "three", "continuous"])
def test_scores_are_skrebates(kind, missing):
    skrebate = pytest.importorskip("skrebate")
    X, whole = noise(60, 8, missing * (kind != "three"))  # It weighs classes by their gaps.
    y = whole[:, 0] * whole[:, 1] + whole[:, 2]
    y = y.argsort().argsort()  # Where an outlier runs out of hits, skrebate counts it as its own.
    y = y / 7 if kind == "continuous" else y // (30 if kind == "two" else 20)
    expected = skrebate.ReliefF(n_neighbors=5).fit(X.copy(), y).feature_importances_
    np.testing.assert_allclose(ReliefF(3, 5).fit(X, y).scores_, expected, atol=1e-12)


def test_every_storage_gives_the_definition(stored):
    X, _ = noise(70, 30)
    random = np.random.default_rng(1)
    y = random.choice(4, 70, p=[0.5, 0.3, 0.15, 0.05])
    X[:, :12] *= random.random((70, 12)) < 0.06
    X[:, 12], X[:, 13], X[:, 14] = X[:, 12].round(), 5, 0
    X[:, 15] += 1e6
    X[random.random(70) < 0.3, 16] = X[3, 0] = np.nan
    fitted = ReliefF("all").fit(stored(X), y)
    np.testing.assert_allclose(fitted.scores_, plain_relief(X, y), atol=1e-9)
    assert fitted.order_[-2:].tolist() == [13, 14]


def test_tied_distances_go_to_the_earlier_sample():
    X = np.random.default_rng(0).integers(0, 4, (90, 6)).astype(np.uint8)
    y = (X[:, 0] + X[:, 1]) % 2
    np.testing.assert_allclose(ReliefF(2).fit(X, y).scores_, plain_relief(X / 1, y), atol=1e-12)


@pytest.mark.parametrize("layout", ["chunks", "csc"])
def test_budget_and_threads_change_nothing(layout, tmp_path):
    X, _ = noise(300, 400)  # More features than one int32 adds up.
    X[:, ::2] *= X[:, ::2] > 1.6
    y = X[:, 1] * X[:, 3]
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.create_dataset("X", data=X, chunks=(20, 50))
    data = tmp_path / "data.h5" if layout == "chunks" else sparse.csc_array(X)
    small = ReliefF(memory="3MB" if layout == "csc" else "1.9MB", threads=2).fit(data, y)
    np.testing.assert_allclose(small.scores_, ReliefF(threads=1).fit(X, y).scores_, atol=1e-14)


def test_it_finds_parity_which_no_single_feature_shows():
    X = np.random.default_rng(0).integers(0, 2, (400, 20))
    y = X[:, 4] ^ X[:, 9] ^ X[:, 15]
    assert ReliefF(3).fit(X, y).get_support(indices=True).tolist() == [4, 9, 15]


def test_gaps_do_not_win():
    X, whole = noise(300, 40, 0.8)
    X[:, :5] = whole[:, :5]
    assert set(ReliefF(3).fit(X, whole[:, :3].sum(1) > 0).order_) == {0, 1, 2}


def test_categories_have_no_order():
    _, X = noise(150, 5)
    codes = np.random.default_rng(1).integers(0, [3, 12], (150, 2))
    table = pd.DataFrame(X).add_prefix("x")
    table["colour"] = np.array(["red", "green", "blue"])[codes[:, 0]]
    table["town"] = pd.Categorical.from_codes(
        np.append(codes[:-9, 1], [-1] * 9), list("abcdefghijkl")
    )
    y = (codes[:, 0] == 1) ^ (X[:, 0] > 0)
    values = np.hstack([X, codes])
    values[-9:, -1] = np.nan
    fitted = ReliefF(2).fit(table, y)
    expected = plain_relief(values, y, categorical=np.arange(7) >= 5)
    np.testing.assert_allclose(fitted.scores_, expected, atol=1e-12)
    assert fitted.get_feature_names_out().tolist() == ["x0", "colour"]


def test_madelon(real_data):
    assert set(ReliefF(20).fit(*selection_sets.matlab("madelon")).order_) == (
        selection_sets.MADELON_REAL
    )


def test_bad_input_is_named():
    X, y = noise(20, 3)[0], np.arange(20) % 2
    with pytest.raises(fastfs.InputError, match="n_neighbors must be"):
        ReliefF(2, 0).fit(X, y)
    X[4, 1] = np.inf
    with pytest.raises(fastfs.InputError, match="infinite values in 1 feature, from '1'"):
        ReliefF(2).fit(X, y)
