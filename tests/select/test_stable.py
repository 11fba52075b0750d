import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastfs
from benchmarks.false_selections import simulate
from fastfs.select import Filter, Lasso, Sequential, Stable
from fastfs.select.stable import false_selection_bounds

X = np.random.default_rng(0).normal(size=(120, 200))
y = X[:, 3] + X[:, 7] > 0


def test_the_bound_is_shah_and_samworths():
    bounds = false_selection_bounds(50, 1000, 50)
    assert bounds[60] == pytest.approx(2.5 / (2 * (2 * 0.6 - 1 - 1 / 100)))
    assert bounds[90] == pytest.approx(2.5 * 4 * (1 - 0.9 + 1 / 100) / (1 + 1 / 50))
    assert np.isinf(bounds[:51]).all()


def test_any_selector_on_any_storage(stored):
    expected = Stable(SelectKBest(k=5), n_pairs=4).fit(X, y)
    found = Stable(Filter(k=5), n_pairs=4).fit(stored(X), y)
    np.testing.assert_array_equal(found.frequency_, expected.frequency_)
    assert found.order_.tolist() == [3, 7]
    assert found.frequency_.sum() == pytest.approx(5)


@pytest.mark.parametrize(
    "selector", [make_pipeline(StandardScaler(), Filter(k=2)), Sequential(k=2, cv=2), Lasso(2)]
)
def test_pipelines_wrappers_and_the_lasso(selector):
    assert sorted(Stable(selector, 0.1, n_pairs=3).fit(X, y).order_) == [3, 7]


def test_random_state_decides_the_halves():
    first, again, other = (
        Stable(Filter(), n_pairs=3, random_state=seed).fit(X, y).frequency_ for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()


def test_a_bound_that_cannot_be_met_says_what_would_do():
    with pytest.raises(fastfs.InputError, match=r"cannot be met.*keep at most 7,"):
        Stable(Filter(k=60), 0.01).fit(X, y)
    assert Stable(Filter(k=7), 0.01).fit(X, y).bound_ <= 0.01


def test_repeated_samples_fool_it_unless_their_groups_are_given():
    groups = np.arange(30).repeat(10)
    noise, labels = np.random.default_rng(1).normal(size=(30, 2000))[groups], groups % 2
    stable = Stable(Filter(k=20), 0.5, n_pairs=10)
    assert len(stable.fit(noise, labels).order_) > 5
    assert len(stable.fit(noise, labels, groups=groups).order_) <= 1


@pytest.mark.parametrize("real", [0, 5])
def test_the_bound_holds_with_correlated_features(real):
    found, false = simulate(Stable(Lasso(8), n_pairs=5), 0.7, real, runs=8, shape=(160, 200))
    assert false <= 1 and found >= 0.6 * real
