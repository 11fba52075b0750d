"""Selection and evaluation with survival, weights, functions and several labels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_classif

import fastfs
from fastfs.select import Filter

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(150, 40))
Y = (X[:, 3] + RANDOM.normal(size=150) > 0).astype(int)
TIMES, SEEN = RANDOM.exponential(np.exp(X[:, 9] - X[:, 4])), RANDOM.random(150) < 0.7


def test_survival_as_records_or_with_events():
    records = np.rec.fromarrays([SEEN, TIMES], names="event,time")
    expected = np.abs(fastfs.rank(X, TIMES, event=SEEN)["cox"])
    for fitted in Filter(k=2).fit(X, records), Filter(k=2).fit(X, TIMES, event=SEEN):
        assert set(fitted.order_) == {4, 9}
        np.testing.assert_allclose(fitted.scores_, expected)


def test_survival_is_evaluated_by_concordance():
    def error(data):
        return fastfs.evaluate(data, TIMES, Filter(), ks=[2], event=SEEN, cv=3, tune=False)

    risk, earlier = X[:, 4] - X[:, 9], SEEN[:, None] & (TIMES[:, None] < TIMES)
    of_the_true_model = 1 - (risk[:, None] > risk)[earlier].mean()
    real, noise = error(X), error(X[:, 10:])
    assert real.error[0] == pytest.approx(of_the_true_model, abs=0.03)
    assert real.baseline_error == 0.5
    assert noise.biased_error[0] < noise.error[0]
    assert not noise.beats_baseline


def test_whole_weights_are_repeated_rows():
    weights = np.arange(150) % 3 + 1
    weighted = Filter("f", k=5).fit(X, Y, sample_weight=weights)
    expected = f_classif(X.repeat(weights, axis=0), Y.repeat(weights))
    np.testing.assert_allclose((weighted.scores_, weighted.pvalues_), expected, rtol=1e-7)


def test_a_function_of_scikit_learns_selects_what_it_does_there():
    ours, theirs = Filter(f_classif, k=5).fit(X, Y), SelectKBest(f_classif, k=5).fit(X, Y)
    assert list(ours.get_support()) == list(theirs.get_support())
    np.testing.assert_allclose(ours.pvalues_, theirs.pvalues_)


def test_each_of_several_labels_gets_its_feature():
    indicators = (X[:, [7, 20, 31]] > 0.3).astype(int)
    lists = [list(np.array(["a", "b", "c"])[row == 1]) for row in indicators]
    for labels in indicators, lists:
        fitted = Filter("t", k=3, multiclass="round_robin").fit(X, labels)
        assert set(fitted.order_) == {7, 20, 31}


def test_a_selector_keeps_the_note_on_a_files_columns_of_text(tmp_path):
    table = pd.DataFrame(X).add_prefix("g").assign(y=Y, site=["north", "south"] * 75)
    table.to_csv(tmp_path / "table.csv", index=False)
    [note] = Filter(k=2).fit(tmp_path / "table.csv", "y").notes_
    assert "the columns 'site'" in note


@pytest.mark.parametrize(
    "name", ["Filter", "MRMR", "JMI", "CMIM", "ReliefF", "Lasso", "BestSubset"]
)
def test_k_may_be_all(name):
    assert sorted(getattr(fastfs.select, name)(k="all").fit(X[:, :5], Y).order_) == [*range(5)]
