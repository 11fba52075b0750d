from functools import cache
from itertools import combinations

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import (
    LeaveOneGroupOut,
    LeaveOneOut,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid

import fastfs
from fastfs.learners.classifiers import DistanceClassifier
from fastfs.select import Exhaustive, Sequential
from tests import expect
from tests.select import twins

# The "eigen" and "lsqr" solvers estimate the covariance the same way in every version.
PEERS = {
    "lda": LinearDiscriminantAnalysis(solver="lsqr"),
    "centroid": NearestCentroid(),
    "naive_bayes": GaussianNB(),
}
X, y = make_classification(
    90,
    8,
    n_informative=5,
    n_redundant=0,
    n_classes=3,
    weights=[0.5, 0.3],
    shift=3,
    random_state=1,
)
FOLDS = list(StratifiedKFold(3).split(X, y))


def scored(estimator, values=X, labels=y, **options):
    """Without options, the accuracy in three folds."""

    @cache
    def score(subset):
        if not options:
            return twins.cross_validated(estimator, values[:, list(subset)], labels, FOLDS)
        return cross_val_score(estimator, values[:, list(subset)], labels, **options).mean()

    return lambda subset: score(tuple(sorted(subset)))


REFITTED = {name: scored(DistanceClassifier(name)) for name in PEERS}


@pytest.mark.parametrize("name", PEERS)
def test_learners_predict_as_scikit_learn(name):
    ours, theirs = DistanceClassifier(name).fit(X[:60], y[:60]), PEERS[name].fit(X[:60], y[:60])
    assert (ours.predict(X) == theirs.predict(X)).all()
    if name != "centroid":
        np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_built_in_learners_select_as_the_twin_and_score_as_scikit_learn(name, direction):
    ours = Sequential(name, 4, direction, 3, scoring="accuracy").fit(X, y)
    _, subset = twins.sequential(REFITTED[name], 8, 4, direction == "forward", floating=False)
    assert set(ours.order_) == subset
    assert ours.score_ == ours.scores_[-1] == pytest.approx(scored(PEERS[name])(ours.order_))


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_the_search_is_scikit_learns(direction):
    model = DistanceClassifier("lda")
    peer = SequentialFeatureSelector(model, n_features_to_select=4, direction=direction, cv=3)
    ours = Sequential("lda", 4, direction, 3, scoring="accuracy").fit(X, y)
    assert (ours.get_support() == peer.fit(X, y).get_support()).all()


@pytest.mark.parametrize(("direction", "k"), [("floating", 6), ("floating_backward", 2)])
def test_floating_search_equals_the_twin(direction, k):
    stepped_back = False
    for name in PEERS:
        score, subset = twins.sequential(REFITTED[name], 8, k, k == 6, floating=True)
        found = Sequential(name, k, direction, 3, scoring="accuracy").fit(X, y)
        assert (set(found.order_), found.score_) == (subset, pytest.approx(score))
        stepped_back |= found.steps_.action.nunique() == 2
    assert stepped_back


@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
def test_updating_equals_refitting_with_copies_and_constants(name, direction, scoring):
    awkward = np.column_stack([X[:, :4], X[:, 0], np.full(90, 0.1), X[:, 1] - X[:, 2]])
    found = Sequential(name, 7 if direction == "forward" else 1, direction, 3, scoring=scoring)
    subset = set() if direction == "forward" else set(range(7))
    score = scored(DistanceClassifier(name, scoring != "accuracy"), awkward, cv=3, scoring=scoring)
    for step in found.fit(awkward, y).steps_.itertuples():
        subset ^= {step.feature}
        assert step.score == pytest.approx(score(subset))


def test_a_feature_that_is_constant_within_classes_wins():
    assert Sequential("lda", 1).fit(np.column_stack([X, y]), y).order_.tolist() == [8]


def test_any_estimator_and_storage(stored):
    expected = Sequential("centroid", 2, cv=3).fit(X, y).order_.tolist()
    assert Sequential("centroid", 2, cv=3).fit(stored(X), y).order_.tolist() == expected
    kept = np.union1d(expected, np.delete(np.arange(8), expected)[:2])  # Refitting is slow.
    found = Sequential(NearestCentroid(), 2, cv=3).fit(stored(X[:, kept]), y).order_
    assert kept[found].tolist() == expected


def test_regression():
    values, target, coef = make_regression(50, 6, n_informative=2, coef=True, random_state=0)
    found = Sequential(Ridge(), 2, cv=3).fit(values, target.round())
    assert found.get_support().tolist() == (coef != 0).tolist()


def test_validation_set_groups_and_scoring():
    split, groups = PredefinedSplit(np.where(np.arange(90) < 60, -1, 0)), np.arange(90) // 6
    found = Sequential("lda", 2, cv=split, scoring="accuracy").fit(X, y)
    assert found.score_ == pytest.approx(scored(PEERS["lda"], cv=split)(found.order_))
    found = Sequential("lda", 2, cv=3, scoring="neg_log_loss").fit(X, y, groups)
    options = {"cv": StratifiedGroupKFold(3), "groups": groups, "scoring": "neg_log_loss"}
    assert found.score_ == pytest.approx(scored(PEERS["lda"], **options)(found.order_))
    hits = Sequential("lda", 2, cv=0.1, scoring="accuracy").fit(X, y).score_ * 9
    assert hits == pytest.approx(round(hits))


def with_a_rare_class(samples=600):
    values, labels = (
        np.random.default_rng(0).normal(size=(samples, 8)),
        np.arange(samples) % 20 == 0,
    )
    values[labels, -2:] += 1
    return values, labels


@pytest.mark.parametrize("estimator", [*PEERS, "logistic", "svm", LogisticRegression()], ids=repr)
def test_a_rare_class_is_not_ignored(estimator):
    found = Sequential(estimator, 2, cv=3).fit(*with_a_rare_class())
    assert sorted(found.order_) == [6, 7] and "from 30 to 570 samples" in found.notes_[0]


@pytest.mark.parametrize("search", [Sequential, Exhaustive])
@pytest.mark.parametrize("scoring", [None, "balanced_accuracy", "accuracy"])
def test_a_rare_class_has_an_equal_prior_unless_accuracy_is_asked_for(search, scoring):
    values, labels = with_a_rare_class()
    peer = GaussianNB(priors=None if scoring == "accuracy" else [0.5, 0.5])
    score = scored(peer, values, labels, scoring=scoring or "balanced_accuracy")
    found = search("naive_bayes", 2, scoring=scoring).fit(values, labels)
    assert found.score_ == pytest.approx(score(found.order_))


@pytest.mark.parametrize("estimator", ["naive_bayes", GaussianNB(priors=[0.5, 0.5])], ids=repr)
@pytest.mark.parametrize("cv", [LeaveOneOut(), LeaveOneGroupOut()], ids=repr)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_folds_that_lack_a_class_are_pooled(estimator, cv):
    values, labels = np.random.default_rng(0).normal(size=(24, 2)), np.arange(24) < 6
    groups = np.arange(24) // (1 if isinstance(cv, LeaveOneOut) else 3)
    found = Sequential(estimator, 1, cv=cv, scoring="balanced_accuracy").fit(values, labels, groups)
    peer, kept = GaussianNB(priors=[0.5, 0.5]), values[:, found.order_]
    guesses = cross_val_predict(peer, kept, labels, groups=groups, cv=cv)
    assert found.score_ == pytest.approx(balanced_accuracy_score(labels, guesses))


def test_many_whole_numbers_are_not_taken_for_classes():
    values, ages = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) % 100
    with pytest.raises(fastfs.InputError, match="100 different whole numbers"):
        Sequential("lda", 1, cv=2).fit(values, ages)
    Sequential("lda", 1, cv=2, target="classes").fit(values, ages)


@expect.unlabelled
def test_given_folds_count_the_unlabelled_samples():
    gapped, fold = np.where(np.arange(90) < 5, np.nan, y), (np.arange(60), np.arange(60, 90))
    found = Sequential("lda", 2, cv=[fold], scoring="accuracy").fit(X, gapped)
    expected = scored(PEERS["lda"], cv=[(fold[0][5:], fold[1])])(found.order_)
    assert found.score_ == pytest.approx(expected)


@pytest.mark.parametrize("prefilter", [4, SelectKBest(k=4)])
def test_prefilter(prefilter):
    pool = SelectKBest(k=4).fit(X, y).get_support(indices=True)
    found = Sequential("lda", 2, prefilter=prefilter).fit(X, y)
    assert found.order_.tolist() == pool[Sequential("lda", 2).fit(X[:, pool], y).order_].tolist()
    assert found.steps_.feature.tolist() == found.order_.tolist()


@pytest.mark.parametrize("estimator", ["lda", PEERS["lda"]])
def test_exhaustive_finds_the_optimum(estimator):
    score = scored(PEERS["lda"])
    expected = twins.first_best({subset: score(subset) for subset in combinations(range(6), 3)})
    found = Exhaustive(estimator, 3, cv=3, scoring="accuracy").fit(X[:, :6], y)
    assert (tuple(found.order_), found.score_) == (expected, pytest.approx(score(expected)))


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (Exhaustive("lda", 10), "too large"),
        (Exhaustive(GaussianNB(), 3), "10,000"),
        (Sequential("lda", 2, cv=30), "Too few samples for 30 folds"),
        (Sequential("lad", 2), "Did you mean 'lda'"),
        (Sequential("lda", 2, "up"), "direction"),
        (Sequential("lda", 2, memory="10KB"), "prefilter"),
    ],
)
def test_refusals(selector, message):
    with pytest.raises(fastfs.InputError, match=message):
        selector.fit(np.tile(X, 10), y)


def test_one_feature_needs_no_steps():
    fitted = Sequential("lda", 1).fit(np.arange(6.0)[:, None], [0, 1] * 3)
    assert (fitted.order_.tolist(), len(fitted.steps_)) == ([0], 0)
