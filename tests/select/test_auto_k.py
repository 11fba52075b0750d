"""k="auto": against a naive twin, on noise, and with samples that are not independent."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fastfs
from fastfs import select
from fastfs.learners.folds import InTimeOrder
from tests import expect

AUTO = select.Filter(k="auto")


def study(samples=150, features=6, seed=0):
    """Features 1 and 4 are real."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(samples, features))
    return X, X[:, 1] - X[:, 4] + 0.4 * random.normal(size=samples)


def test_the_errors_are_those_of_selecting_inside_each_fold():
    (X, y), folds = study(60, 5), KFold(4)
    models = [
        make_pipeline(SelectKBest(f_regression, k=k), StandardScaler(), Ridge())
        for k in range(1, 6)
    ]
    errors = -np.array(
        [
            cross_val_score(model, X, y, cv=folds, scoring="neg_mean_squared_error")
            for model in [DummyRegressor(), *models]
        ]
    )
    mean, se = errors.mean(axis=1), errors.std(axis=1, ddof=1) / 2
    paired = (errors - errors[mean.argmin()]).std(axis=1, ddof=1) / 2
    tolerance = np.minimum(se[mean.argmin()], 1.5 * paired)
    for layout in np.asarray, sparse.csr_array:
        fitted = select.Filter(k="auto", cv=folds).fit(layout(X), y)
        np.testing.assert_allclose(fitted.k_errors_, np.column_stack([mean, se, tolerance]))
        assert fitted.k_ == np.argmax(mean <= mean.min() + tolerance) == 2


@pytest.mark.parametrize("cause", ["skew", "groups"])
def test_folds_of_unlike_difficulty_do_not_hide_real_features(cause):
    kept = []
    for seed in range(8):
        (X, y), groups = study(200, 5, seed), np.arange(200) % 8
        levels = 3 * np.random.default_rng(seed).normal(size=8)[groups]
        target = (np.exp(y), None) if cause == "skew" else (y + levels, groups)
        kept.append({1, 4} <= set(clone(AUTO).fit(X, *target).order_))
    assert sum(kept) >= 5


@pytest.mark.parametrize(
    "selector",
    [
        select.Filter(multiclass="round_robin"),
        select.MRMR(),
        select.MRMR(criterion="fcd"),
        select.MarkovBlanket(),
        select.BestPairs(),
        select.Sequential(),
        select.Sequential(direction="backward", prefilter=4),
        select.Exhaustive(),
        select.Winnow(),
        select.BoostedStumps(rounds=10),
        select.Lasso(),
        select.BestSubset(),
        select.ReliefF(),
        select.Stable(select.BestSubset(2), n_pairs=2),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_each_selector_finds_the_real_features_or_none(selector):
    (X, y), selector = study(200, 5), clone(selector).set_params(k="auto", cv=3)
    assert sorted(selector.fit(X, y > 0).order_) == [1, 4] and selector.k == "auto"
    assert selector.fit(X, np.arange(200) % 2).k_ == 0
    assert len(pd.DataFrame(selector.details(), selector.order_)) == 0


@pytest.mark.slow
@pytest.mark.parametrize("rare", [60, 6])
def test_noise_keeps_next_to_nothing(rare):
    kept = [clone(AUTO).fit(study(120, 5, s)[0], np.arange(120) < rare).k_ for s in range(10)]
    assert sum(kept) <= 2


def test_features_that_work_only_together_are_kept():
    X, _ = study()
    assert sorted(select.BestPairs("auto").fit(X, X[:, 1] * X[:, 4] > 0).order_) == [1, 4]


def test_longer_paths_are_tried_while_they_help():
    X = np.random.default_rng(0).normal(size=(400, 70))
    assert select.Filter(k="auto", cv=2).fit(X, X.sum(axis=1)).k_ == 70


@pytest.mark.slow
def test_groups_share_a_fold():
    random, patients = np.random.default_rng(0), np.arange(16).repeat(14)
    X = random.normal(size=(16, 12))[patients] + 0.1 * random.normal(size=(224, 12))
    y = random.normal(size=16)[patients]
    assert clone(AUTO).fit(X, y).k_ > 5
    assert clone(AUTO).fit(X, y, groups=patients).k_ == 0
    result = fastfs.evaluate(X, y, AUTO, "ridge", ks="auto", groups=patients, cv=0.5)
    assert result.ks.tolist() == [0]


def test_time_order_is_kept():
    """Random walks seem to explain each other, but not in the future."""
    *X, y = np.random.default_rng(0).normal(size=(9, 200)).cumsum(axis=1)
    X = np.transpose(X)
    assert clone(AUTO).fit(X, y).k_ > 3
    assert select.Filter(k="auto", cv=TimeSeriesSplit(4)).fit(X, y).k_ <= 1


class Forecaster(DummyRegressor):
    """Feature 0 is the time, and it is tested only on what comes well after its training."""

    def fit(self, X, y):
        self.last_ = X[:, 0].max()
        return super().fit(X, y)

    def predict(self, X):
        assert X[:, 0].min() > self.last_ + 2
        return super().predict(X)


@pytest.mark.parametrize("listed", [False, True])
def test_no_inner_fold_sees_the_future(listed):
    y = np.arange(90) + 0.5
    X, cv, seen = np.c_[y, y], TimeSeriesSplit(2, test_size=30, gap=2), []
    cv = list(cv.split(X)) if listed else cv

    def score(values, target):
        seen.append(len(target))
        np.testing.assert_array_equal(target, y[: len(target)])
        return values.std(axis=0)

    select.Filter(score, k="auto", cv=cv).fit(X, y)
    assert seen == [28, 58, 90]
    select.Sequential(Forecaster(), "auto", cv=iter(cv) if listed else cv).fit(X, y)
    fastfs.evaluate(X, y, select.Filter(score), Forecaster(), ks=[1, 2], cv=cv)
    selector = select.Exhaustive(Forecaster()) if listed else select.Filter(score)
    fastfs.evaluate(X[:, :1], y, selector, "ridge", ks="auto", cv=cv)


def test_folds_in_time_order_keep_groups_whole_and_have_two_classes():
    outcomes, groups = np.isin(np.arange(20), [9, 19]) * 1, np.arange(20) // 3
    folds = [(a[-1], b[0]) for a, b in InTimeOrder(0).split(None, outcomes, groups)]
    assert folds == [(11, 12), (11, 14), (14, 16), (17, 18)]
    for rare in [2, 5], [16, 17]:
        outcomes = np.isin(np.arange(20), rare) * 1
        assert next(InTimeOrder(0).split(None, outcomes, None))[1][0] == rare[1]


def test_the_first_fold_in_time_does_not_limit_k():
    X = np.random.default_rng(0).normal(size=(72, 12))
    assert select.Filter(k="auto", cv=TimeSeriesSplit(3)).fit(X, X.sum(axis=1)).k_ == 12


def test_a_refit_and_a_pickle():
    X, y = study(features=5)
    fitted = select.Lasso("auto", cv=KFold(2).split(X)).fit(X, y)
    assert pickle.loads(pickle.dumps(fitted)).fit(X, y).k_ == 2
    assert not hasattr(fitted.set_params(k=1).fit(X, y), "k_errors_")
    with pytest.raises(fastfs.InputError, match='"auto" or "all", not \'Auto\''):
        select.Lasso("Auto").fit(X, y)


@pytest.mark.parametrize("cv", [0.4, [(np.arange(90), np.arange(90, 150))]])
def test_one_validation_set_has_a_standard_error(cv):
    X, y = study(features=5)
    fitted = select.Sequential("lda", "auto", cv=cv).fit(X, y > 0)
    assert fitted.k_ == 2 and fitted.k_errors_["error_se"][1] > 0


def test_a_wrapper_takes_folds_that_its_inner_search_cannot_use():
    (X, y), groups = study(features=5), np.arange(150) % 3
    for cv in GroupKFold(3), GroupKFold(3).split(X, y, groups):
        assert select.Sequential("lda", "auto", cv=cv).fit(X, y > 0, groups).k_ == 2


def test_features_must_add_to_the_covariates_and_weights_count():
    X, y = study()
    assert clone(AUTO).fit(X[:, :4], y, covariates=X[:, 4]).order_.tolist() == [1]
    y[75:] = 3 * X[75:, 0]
    weights = np.where(np.arange(150) < 75, 1e-4, 1)
    assert clone(AUTO).fit(X, y, sample_weight=weights).order_.tolist() == [0]


def test_survival():
    X, risk = study()
    times = np.random.default_rng(1).exponential(np.exp(-risk))
    for y, real in (times, [1, 4]), (times[::-1], []):
        assert sorted(clone(AUTO).fit(X, np.minimum(y, 2), event=y < 2).order_) == real


def test_a_score_without_a_label_is_judged_by_the_label():
    X, y = study()
    X[:, [1, 4]] *= 3
    assert sorted(select.Filter("variance", k="auto").fit(X, y).order_) == [1, 4]
    with pytest.raises(fastfs.InputError, match="requires y"):
        select.HighlyVariable("auto").fit(np.abs(X))


def test_a_fit_that_keeps_nothing_can_be_used():
    X, y = study()[0][:, :2], np.random.default_rng(1).normal(size=150)
    fitted = clone(AUTO).fit(X, y)
    for data in X, sparse.csc_array(X), pd.DataFrame(X), fastfs.open(X):
        with pytest.warns(fastfs.FastfsWarning, match="No features were selected"):
            assert fitted.transform(data).shape == (150, 0)
    with pytest.warns(fastfs.FastfsWarning, match="No features were selected"):
        assert make_pipeline(clone(AUTO), DummyRegressor()).fit(X, y).predict(X).shape == (150,)
    pipeline = make_pipeline(clone(AUTO), StandardScaler(), Ridge())
    result = fastfs.evaluate(X, y, pipeline, ks="auto", cv=2)
    assert result.best_k == 0 and not result.beats_baseline and "no better" in repr(result)


@pytest.mark.slow
@expect.no_variation
@expect.warnings_of("No features were selected")
def test_scikit_learns_checks(monkeypatch):
    monkeypatch.setattr(select.Filter, "_path_lengths", lambda _: iter([1]))  # For speed.
    results = check_estimator(select.Filter(k="auto", cv=2), on_fail=None, on_skip=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
