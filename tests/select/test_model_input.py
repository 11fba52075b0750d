"""Categories and gaps in the wrappers, in `Stable` and in the model of `evaluate`."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastfs
from fastfs import select
from fastfs.learners.classifiers import DistanceClassifier
from tests import expect


@pytest.fixture(scope="module")
def loans():
    """Of the town, the levels a and c count. Of the pay, only whether it is missing."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(400, 5)), columns=["n1", "pay", "n2", "age", "n3"])
    table.insert(2, "town", random.choice(list("abcd"), 400))
    table["agent"] = random.choice(list("stuvwxyz"), 400)
    table["pay"] = (1000 * table.pay).mask(random.random(400) < 0.4)
    table["n3"] = table.n3.mask(random.random(400) < 0.4)
    risk = 2 * table.town.isin(["a", "c"]) + 2 * table.pay.isna() + table.age
    return table, risk + 0.3 * random.normal(size=400)


@pytest.mark.parametrize(
    "selector",
    [
        select.Sequential("lda", 3),
        select.Sequential("naive_bayes", 3, "backward"),
        select.Sequential("centroid", 3, "floating", prefilter=4),
        select.Sequential(LogisticRegression(), 3, cv=2, prefilter=SelectKBest(k=7)),
        select.Exhaustive("lda", 3),
        select.Stable(SelectKBest(k=6), n_pairs=5),
        select.Stable(select.Sequential("lda", 3, cv=3), n_pairs=3),
    ],
    ids=repr,
)
def test_a_category_counts_as_a_whole_and_gaps_are_found(selector, loans):
    table, risk = loans
    kept = selector.fit_transform(table, risk > 1.8)
    pd.testing.assert_frame_equal(kept, table[["pay", "town", "age"]])


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("kind", ["lda", "naive_bayes"])
def test_updating_by_groups_equals_refitting(kind, direction, loans):
    def accuracy(model, X, y):
        return np.mean(model.predict(X) == y)

    table, y = loans[0].drop(columns="n3"), loans[1] > 1.8
    fast = select.Sequential(kind, 3, direction, 3).fit(table, y)
    slow = select.Sequential(DistanceClassifier(kind), 3, direction, 3, scoring=accuracy)
    pd.testing.assert_frame_equal(fast.steps_, slow.fit(table, y).steps_)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", ["centroid", "logistic", DecisionTreeClassifier(max_depth=1)])
@expect.gaps
def test_gaps_tell_in_a_table_of_numbers(layout, model, loans):
    X = loans[0][["n1", "pay", "n3"]].to_numpy()
    y = np.isnan(X[:, 1]) ^ (np.arange(400) % 10 == 0)
    if not isinstance(model, str) and layout is not np.asarray:
        model = make_pipeline(SimpleImputer(add_indicator=True), model)
    search = select.Sequential(model, prefilter=2, cv=2)
    result = fastfs.evaluate(layout(X), y, search, model, ks=1, cv=2)
    assert result.chosen_features().to_dict() == {"1": 1} and result.error[0] < 0.15


def test_the_model_learns_its_columns_from_the_training_fold(loans):
    table, risk = loans[0][["town", "pay", "age"]].copy(), loans[1]
    table.loc[:20, "town"] = "only in the first fold"
    numbers = make_pipeline(StandardScaler(), SimpleImputer(add_indicator=True))
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town"]), (numbers, ["pay", "age"])
    )
    twin = make_pipeline(encoder, Ridge())
    expected = cross_val_score(twin, table, risk, cv=KFold(3), scoring="neg_mean_squared_error")
    result = fastfs.evaluate(table, risk, select.Filter(), Ridge(), ks=3, cv=KFold(3))
    np.testing.assert_allclose(result.fold_errors[:, 0], -expected)
