import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import RFE, SelectKBest, SelectPercentile, VarianceThreshold
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import fastfs
from benchmarks import selection_sets
from fastfs import select
from fastfs.evaluation.result import Evaluation
from fastfs.io.inputs import as_dataset
from fastfs.learners.classifiers import DistanceClassifier
from fastfs.learners.folds import make_folds
from fastfs.learners.training_set import TrainingSet
from tests import expect
from tests.select import twins

y = np.arange(48) % 2
X = np.random.default_rng(0).normal(size=(48, 14)) + y[:, None] * np.linspace(0, 1, 14)
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
SVM = SVC(kernel="linear")


def by_hand(selector, k_param, k, model, labels=y, cv=FOLDS, **options):
    pipeline = make_pipeline(clone(selector).set_params(**{k_param: k}), model)
    return cross_val_score(pipeline, X, labels, cv=cv, **options).mean()


@pytest.mark.parametrize(
    ("selector", "k_param"),
    [
        (select.Filter(), "k"),
        (select.MRMR(), "k"),
        (select.MarkovBlanket(prefilter=6), "k"),
        (select.BestPairs(), "k"),
        (select.BoostedStumps(rounds=3), "k"),
        (select.Sequential("lda", cv=2), "k"),
        (select.Sequential("lda", direction="backward", cv=2), "k"),
        (SelectKBest(), "k"),
        (RFE(SVM), "n_features_to_select"),
        (RFE(SVM, step=0.3), "n_features_to_select"),
        (make_pipeline(StandardScaler(), select.Filter(), StandardScaler()), "filter__k"),
        (PCA(), "n_components"),
    ],
    ids=repr,
)
def test_errors_are_those_of_a_pipeline(selector, k_param):
    result = fastfs.evaluate(X, y, selector, ks=[5, 2], k_param=k_param, cv=3, tune=False)
    model, folds = DistanceClassifier("centroid"), list(FOLDS.split(X, y))
    for k, error, biased in zip([5, 2], result.error, result.biased_error, strict=True):
        first = clone(selector).set_params(**{k_param: k})
        honest = twins.cross_validated(make_pipeline(first, model), X, y, folds)
        assert 1 - error == pytest.approx(honest)
        kept = first.fit_transform(X, y)
        assert 1 - biased == pytest.approx(twins.cross_validated(model, kept, y, folds))
    assert np.isnan(result.stability).all() == isinstance(selector, PCA)


@pytest.fixture(scope="module")
def nested_search():
    """The error with k tuned inside each fold."""
    pipeline = Pipeline([("select", SelectKBest()), ("model", NearestCentroid())])
    inner = StratifiedKFold(5, shuffle=True, random_state=0)
    search = GridSearchCV(pipeline, {"select__k": [1, 3, 9]}, cv=inner)
    return 1 - cross_val_score(search, X, y, cv=FOLDS).mean()


@pytest.mark.slow
def test_tuned_error_is_that_of_a_nested_search(stored, nested_search):
    pipeline = make_pipeline(SelectKBest(), DistanceClassifier("centroid"))
    for selector in (select.Filter(), pipeline):
        found = fastfs.evaluate(stored(X), y, selector, ks=[1, 3, 9], cv=3)
        assert found.tuned_error == pytest.approx(nested_search)


def test_stability_and_frequency_follow_features_through_a_pipeline():
    padded = np.column_stack([np.zeros(48), X])
    pipeline = make_pipeline(VarianceThreshold(), StandardScaler(), select.Filter())
    result = fastfs.evaluate(padded, y, pipeline, ks=[4], cv=3)
    masks = np.array(
        [[False, *SelectKBest(k=4).fit(X[a], y[a]).get_support()] for a, _ in FOLDS.split(X, y)]
    )
    np.testing.assert_allclose(result.frequency, masks.mean(axis=0))
    assert result.stability[0] == pytest.approx(
        1 - masks.var(axis=0, ddof=1).mean() / (4 / 15 * 11 / 15)
    )


def test_a_pipeline_may_name_columns():
    table = pd.DataFrame(X).add_prefix("g")
    columns = ColumnTransformer(
        [("some", "passthrough", ["g13", "g0"])], verbose_feature_names_out=False
    )
    result = fastfs.evaluate(table, y, make_pipeline(columns, select.Filter()), ks=[1], cv=3)
    assert result.chosen_features().to_dict() == {"g13": 1}


def test_one_ranking_per_fold(monkeypatch):
    calls, fit = [], select.Filter._select
    monkeypatch.setattr(select.Filter, "_select", lambda *a: calls.append(1) or fit(*a))
    result = fastfs.evaluate(X, y, select.Filter(), ks=range(1, 9), cv=3, repeats=2, tune=False)
    assert len(calls) == 6 + 1
    assert (result.fold_errors[:3] != result.fold_errors[3:]).any()


def test_groups_scoring_and_regression():
    groups, folds = np.arange(48) // 4, StratifiedGroupKFold(3, shuffle=True, random_state=0)
    result = fastfs.evaluate(
        X, y, SelectKBest(), SVM, ks=[3], cv=3, groups=groups, scoring="roc_auc"
    )
    expected = by_hand(SelectKBest(), "k", 3, SVM, cv=folds, groups=groups, scoring="roc_auc")
    assert result.error[0] == pytest.approx(1 - expected)
    target, folds = (3 * X[:, 0] + X[:, 5]).round(), KFold(3, shuffle=True, random_state=0)
    result = fastfs.evaluate(X, target, select.Filter(), Ridge(), ks=[2], cv=3)
    expected = by_hand(
        select.Filter("r"), "k", 2, Ridge(), target, folds, scoring="neg_mean_squared_error"
    )
    assert result.error[0] == pytest.approx(-expected)


def test_a_last_step_that_can_also_transform_is_still_the_model():
    labels, model = (np.arange(48) % 3 == 0), LinearDiscriminantAnalysis()
    result = fastfs.evaluate(X, labels, make_pipeline(select.Filter(), model), ks=[4], cv=3)
    assert result.error[0] == pytest.approx(1 - by_hand(SelectKBest(), "k", 4, model, labels))
    assert result.frequency.sum() == pytest.approx(4)


def test_a_percentile_may_exceed_the_number_of_features():
    result = fastfs.evaluate(X, y, SelectPercentile(), ks=[50], k_param="percentile", cv=3)
    assert result.frequency.sum() == pytest.approx(7)


@pytest.mark.parametrize("scoring", ["recall", "f1", "average_precision", "neg_brier_score"])
@pytest.mark.parametrize("names", [(0, 1), ("a", "b")])
def test_a_scorer_is_told_the_positive_class(scoring, names):
    options = {"ks": [3], "cv": FOLDS, "scoring": scoring, "positive": names[0]}
    result = fastfs.evaluate(X, np.array(names)[y], select.Filter(), GaussianNB(), **options)
    folds = list(FOLDS.split(X, y))
    expected = by_hand(SelectKBest(), "k", 3, GaussianNB(), 1 - y, folds, scoring=scoring)
    assert result.error[0] == pytest.approx((expected > 0) - expected)


def test_the_budget_reaches_the_selector():
    with pytest.raises(fastfs.InputError, match="budget is too small to hold 14 features"):
        fastfs.evaluate(X, y, select.Sequential(), ks=[2], memory="10KB")
    fastfs.evaluate(X, y, select.Sequential(memory="1MB"), ks=[2], cv=2, memory="10KB")


def test_noise_looks_like_noise():
    noise = np.random.default_rng(1).normal(size=(100, 3000))
    result = fastfs.evaluate(noise, np.arange(100) % 2, select.Filter(), ks=[20, 60], cv=5)
    assert result.biased_error.max() < 0.2
    assert [*result.error, result.tuned_error] == pytest.approx([0.5] * 3, abs=0.13)
    assert "k = 60 is large for 80 training samples" in result.notes[0]


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [(None, 0.5), ("accuracy", 0.25), ("roc_auc", 0.5), ("f1", 0.6), ("neg_brier_score", 0.1875)],
)
def test_the_baseline_is_the_best_guess(scoring, expected):
    labels = np.arange(48) % 8 // 2 == 0
    result = fastfs.evaluate(X, labels, select.Filter(), ks=[3], cv=3, scoring=scoring)
    assert result.baseline_error == pytest.approx(expected)
    assert not result.beats_baseline and "Report" not in result.advice


@pytest.mark.parametrize(
    "model", ["centroid", "lda", "naive_bayes", "knn", "svm", "logistic", SVC()], ids=repr
)
@pytest.mark.parametrize("classes", [2, 3])
def test_features_that_tell_a_rare_class_beat_the_baseline(model, classes):
    labels = np.where(np.arange(1000) % 20 < classes, np.arange(1000) % 20, 0)
    data = np.random.default_rng(0).normal(size=(1000, 8))
    data[:, -3:] += 1.1 * np.array([0, 1, -1])[labels, None]
    result = fastfs.evaluate(data, labels, select.Filter(), model, ks=[3], cv=5)
    assert result.beats_baseline and result.baseline_error == pytest.approx(1 - 1 / classes)
    assert result.measure == "1 - balanced_accuracy" and "counts equally" in result.notes[0]


def test_a_rare_class_is_predicted_where_it_is_likelier_than_usual():
    labels, model = np.arange(48) % 8 == 1, LogisticRegression(tol=1e-10)
    errors = []
    for a, b in FOLDS.split(X, labels):
        called = clone(model).fit(X[a], labels[a]).predict_proba(X[b])[:, 1] > 1 / 8
        errors.append((called[~labels[b]].mean() + (~called)[labels[b]].mean()) / 2)
    run = partial(fastfs.evaluate, X, labels, select.Filter(), model, ks=[14], cv=3)
    assert run().fold_errors[:, 0] == pytest.approx(errors)
    plain = by_hand(SelectKBest(), "k", 14, model, labels)
    assert run(scoring="accuracy").error == pytest.approx([1 - plain])


def test_noise_with_a_rare_class_does_not_beat_the_baseline():
    labels, random = np.arange(200) % 20 == 0, np.random.default_rng(0)
    run = partial(fastfs.evaluate, y=labels, selector=select.Filter(), ks=[1, 5], cv=5, tune=False)
    assert sum(run(random.normal(size=(200, 30))).beats_baseline for _ in range(20)) <= 1


def test_the_best_of_several_untuned_ks_needs_a_wider_margin():
    gains = np.array([0.05, 0.1, 0.15, 0.2, 0.25])
    assert stats.t.ppf(0.975, 4) < gains.mean() / (gains.std(ddof=1) * 0.45**0.5) < 4
    folds = {"baseline_fold_errors": np.full(5, 0.5), "tuned_fold_errors": np.full(5, np.nan)}
    folds |= {"baseline": "guessing", "test_share": 0.2, "notes": []}
    for count in (1, 5):
        ks, errors = np.arange(count) + 1, np.tile(0.5 - gains[:, None], count)
        result = Evaluation(ks, errors, errors[0], np.nan, None, ks, "error rate", **folds)
        assert result.beats_baseline == (count == 1)


def test_the_gain_has_nadeau_and_bengios_interval():
    result = fastfs.evaluate(X + 2 * y[:, None], y, select.Filter(), ks=[1], cv=6)
    gains = 0.5 - result.fold_errors[:, 0]
    margin = stats.t.ppf(0.975, 5) * np.sqrt(gains.var(ddof=1) * (1 / 6 + 1 / 5))
    row = result.to_frame().loc[1, ["baseline_error", "gain", "gain_margin"]]
    assert row.tolist() == pytest.approx([0.5, gains.mean(), margin])
    assert result.beats_baseline and result.advice in repr(result)


def test_features_that_only_tell_the_batch_gain_nothing_over_it():
    batch = np.where(np.arange(48) % 12 < 2, 1 - y, y)
    data = X[:, :3] / 10 + batch[:, None]
    options = {"ks": [2], "cv": 4, "estimator": "logistic"}
    assert fastfs.evaluate(data, y, select.Filter(), **options).beats_baseline
    result = fastfs.evaluate(data, y, select.Lasso(), covariates=batch == 1, **options)
    assert result.baseline_error == pytest.approx(1 / 6) and not result.beats_baseline


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "roc_auc"])
def test_folds_of_one_class_are_pooled(scoring):
    groups, model = np.arange(48) // 4, GaussianNB()
    labels = np.isin(groups, [0, 7])
    options = {"groups": groups, "cv": LeaveOneGroupOut()}
    result = fastfs.evaluate(X, labels, select.Filter(), model, ks=[3], scoring=scoring, **options)
    pipeline = make_pipeline(SelectKBest(k=3), model)
    risk = cross_val_predict(pipeline, X, labels, method="predict_proba", **options)[:, 1]
    pools = np.isin(groups, [0, 1, 3, 5, 8, 10])
    found = risk if scoring == "roc_auc" else risk > 0.5
    expected = [1 - roc_auc_score(labels[pool], found[pool]) for pool in (pools, ~pools)]
    assert result.fold_errors[:, 0] == pytest.approx(expected)
    assert result.baseline_error == 0.5 and "12 folds were pooled into 2" in result.notes[0]


def test_many_groups_are_dealt_into_stratified_folds():
    random = np.random.default_rng(0)
    groups = random.integers(0, 1000, 4000)
    data = TrainingSet.of(as_dataset(np.zeros((4000, 1))), groups % 10 == 0, groups=groups)
    tests = [test for _, test in make_folds(data, 5, 0)]
    assert sorted(np.concatenate(tests)) == list(range(4000))
    for test in tests:
        np.testing.assert_allclose(np.bincount(data.y[test]), np.bincount(data.y) / 5, rtol=0.03)


def test_an_array_is_not_copied_for_each_fold():
    data, labels = np.random.default_rng(0).normal(size=(1000, 4000)), np.arange(1000) % 2
    run = partial(fastfs.evaluate, y=labels, selector=select.Filter(), ks=[2], cv=2, memory="4MB")
    run(data[:, :9].copy())
    tracemalloc.start()
    run(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 4


@pytest.mark.parametrize("estimator", ["logistic", "svm"])
def test_built_in_models_converge_on_expression(estimator):
    data = np.random.default_rng(0).normal(10, 0.2, (48, 300)) + y[:, None] / 20
    data[0, 0], filters = np.nan, list(warnings.filters)
    fastfs.evaluate(data, y, select.Filter(), estimator, ks=[5, 300], cv=2, tune=False)
    assert warnings.filters == filters


def test_selection_bias_on_colon(real_data):
    result = fastfs.evaluate(
        *selection_sets.colon(), RFE(SVM, step=0.1), SVM, ks=[32, 128], tune=False
    )
    assert result.biased_error == pytest.approx([0.02, 0], abs=0.03)
    assert result.error == pytest.approx([0.17, 0.16], abs=0.06)


def test_too_large_a_k_and_too_strict_a_rule():
    with pytest.warns(fastfs.FastfsWarning, match="only 14 features"):
        result = fastfs.evaluate(X, y, SelectKBest(), ks=[14, 99], cv=3, tune=False)
    assert result.error[0] == result.error[1]
    assert fastfs.evaluate(X, y, select.Filter(threshold=99), ks=[3], cv=3).error == [0.5]


def test_plot():
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    result = fastfs.evaluate(X, y, select.Filter(), ks=[4, 1], cv=3)
    assert result.plot(axes).lines[0].get_ydata().tolist() == result.error[::-1].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 30}, "Too few samples for 30 folds: the class '0' has only 24"),
        ({"groups": np.arange(48) % 3}, "only 3 groups"),
        ({"groups": y, "cv": 2}, "only one class"),
        ({"ks": []}, "ks is empty"),
        ({"ks": [0]}, "at least 1"),
        ({"k_param": "size"}, "Unknown k_param"),
        ({"scoring": "luck"}, "scoring"),
        ({"scoring": ["accuracy"]}, "Unknown scoring"),
        ({"scoring": "roc_auc", "cv": [(np.arange(40), [40, 42])]}, "undefined on some fold"),
        ({"ks": None}, "whole number"),
        ({"cv": "5"}, "cv must be a number"),
        ({"cv": [1, 2]}, "two lists of positions"),
        ({"cv": [(np.arange(40), np.arange(30, 48))]}, "a sample on both sides"),
        ({"cv": FOLDS, "groups": np.arange(48) // 4}, "a group on both sides"),
        ({"estimator": StandardScaler()}, "classifier or regressor"),
        ({"y": X[:, 0]}, "use a regressor"),
        ({"selector": SVM}, "selector must be"),
    ],
)
@expect.warnings_of("Only one class is present", "The groups parameter", category="UserWarning")
def test_refusals(options, message):
    with pytest.raises(fastfs.InputError, match=message):
        fastfs.evaluate(X, **{"y": y, "selector": select.Filter(), "ks": [2], **options})
