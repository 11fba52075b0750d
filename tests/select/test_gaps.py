"""Noise that is mostly missing must not pass for signal."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.feature_selection import f_classif, f_regression
from sklearn.tree import DecisionTreeClassifier

import fastfs
from fastfs import select

pytestmark = pytest.mark.filterwarnings("ignore:No [ft] for")

REAL, COMPLETE = 6, 50
SELECTORS = [
    *(select.MRMR(5, criterion=criterion) for criterion in ("mi", "fcq", "fcd")),
    select.JMI(5),
    select.CMIM(5),
    select.MarkovBlanket(5),
    select.BestPairs(5),
    select.ReliefF(5),
    select.BoostedStumps(5, rounds=20),
    select.Winnow(5),
    select.Lasso(5),
    select.BestSubset(5),
    select.Stable(select.Filter(k=5), n_pairs=5),
    select.Stable(select.MRMR(5, criterion="fcq"), n_pairs=5),
]


def study(missing, classes=2, features=500, seed=0):
    """Real features that resemble each other, then complete noise, then noise with gaps."""
    random, y = np.random.default_rng(seed), np.arange(120) % classes
    X = random.normal(size=(120, features))
    X[:, :REAL] += 1.5 * y[:, None] + 0.6 * random.normal(size=(120, 1))
    X[:, COMPLETE:][random.random((120, features - COMPLETE)) < missing] = np.nan
    return X, y


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
@pytest.mark.parametrize(("missing", "classes"), [(0.85, 2), (0.95, 3)])
@pytest.mark.slow
def test_noise_with_gaps_is_no_stronger_than_complete_noise(selector, missing, classes):
    """Methods that shun redundancy pick some noise anyway, but no more for its having gaps."""

    def picks(share):
        studies = (study(share, classes, seed=seed) for seed in range(3))
        return [clone(selector).fit(*each).order_ for each in studies]

    found = picks(missing)
    assert all(order[0] < REAL for order in found)
    assert (np.hstack(found) >= COMPLETE).sum() <= (np.hstack(picks(0)) >= COMPLETE).sum()


def test_a_wrapper_whose_learner_takes_gaps():
    search = select.Sequential(DecisionTreeClassifier(max_depth=2, random_state=0), 1, cv=3)
    assert search.fit(*study(0.9, features=100)).order_[0] < REAL


@pytest.mark.parametrize("missing", [0.5, 0.7, 0.9])
@pytest.mark.parametrize("by", ["synergy", "joint_mi"])
def test_a_real_pair_leads(missing, by):
    X, _ = study(missing)
    best = fastfs.interactions(X, (X[:, 10] > 0) ^ (X[:, 20] > 0), by=by, bins=2).iloc[0]
    assert (best["first"], best["second"], best["n"]) == (10, 20, 120)


@pytest.mark.parametrize("continuous", [False, True])
def test_f_is_that_of_a_complete_feature_with_the_same_evidence(continuous):
    X, y = study(0.5, 3, 55)
    y, df, test = (X[:, 0], 1, f_regression) if continuous else (y, 2, f_classif)
    found = select.MRMR(1, criterion="fcd").fit(X[:, 1:], y).relevance_
    for values, f in zip(X.T[1:], found, strict=True):
        seen = values == values
        n, own = seen.sum(), test(values[seen, None], y[seen])[0][0]
        evidence = (n - 1) * df * own / (df * own + n - df - 1)
        assert 119 * df * f / (df * f + 119 - df) == pytest.approx(evidence)


def test_a_stump_can_ask_whether_a_value_is_missing():
    y = np.arange(40) % 2
    X = np.where(y, np.nan, np.arange(40.0))[:, None]
    fitted = select.BoostedStumps().fit(X, y)
    assert fitted.predict([[np.nan], [-5], [99]]).tolist() == [1, 0, 0]


def test_gaps_in_noise_hide_no_strong_feature():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(400, 5)).astype(float)
    y = X[:, 0] != X[:, 1]
    X[:, 2:][random.random((400, 3)) < 0.85] = np.nan
    assert fastfs.relevance(X, y).tolist() == ["strong"] * 2 + ["irrelevant"] * 3
