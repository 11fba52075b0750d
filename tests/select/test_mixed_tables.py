import io
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from typer.testing import CliRunner

import fastfs
from fastfs import select
from fastfs.cli.app import app
from fastfs.select.information.association import _pearson

REAL = ["age", "plan", "member"]


@pytest.fixture
def customers():
    """Three real columns, among noise with many levels or many gaps."""
    random, n = np.random.default_rng(0), 600
    table = pd.DataFrame(
        {
            "town": pd.Categorical(random.integers(0, 150, n)),
            "age": random.integers(18, 80, n),
            "rare": np.where(random.random(n) < 0.95, np.nan, random.normal(size=n)),
            "plan": random.choice(["basic", "family", "gold"], n),
            "agent": [f"a{number}" for number in random.integers(0, 60, n)],
            "member": random.random(n) < 0.5,
            "spent": random.gamma(2, 300, n).astype(np.float32),
        }
    )
    risk = (table.age - 50) / 12 + 3 * (table.plan == "family") - 2.5 * table.member
    return table, (risk + random.logistic(size=n) > 0).map({True: "left", False: "stayed"})


@pytest.mark.parametrize(
    "selector",
    [
        select.Filter(k=3),
        select.Filter("mi", k=3),
        select.Filter(fdr=0.01),
        select.MRMR(3),
        select.JMI(3),
        select.CMIM(3),
        select.MarkovBlanket(3),
        select.BestPairs(3),
        select.Stable(select.Filter(k=3), 0.5, n_pairs=10),
    ],
    ids=repr,
)
def test_levels_and_gaps_do_not_win_and_dtypes_are_kept(selector, customers):
    pd.testing.assert_frame_equal(selector.fit_transform(*customers), customers[0][REAL])


def test_the_null_moments_are_those_of_every_shuffle():
    x, y = np.array([0, 0, 0, 1, 1, 2, 3]), [0, 0, 0, 0, 1, 1, 2]
    tables = [stats.contingency.crosstab(x, order).count for order in set(permutations(y))]
    null = [stats.chi2_contingency(table).statistic for table in tables]
    assert _pearson(tables[0]) == pytest.approx((null[0], np.mean(null), np.var(null), 7))


@pytest.mark.parametrize(("levels", "missing"), [(2, 0), (120, 0), (10, 0.9)])
def test_noise_is_called_at_its_level(levels, missing):
    random = np.random.default_rng(1)
    codes = np.where(
        random.random((400, 400)) < missing, -1, random.integers(0, levels, (400, 400))
    )
    table = pd.DataFrame(
        {n: pd.Categorical.from_codes(c, range(levels)) for n, c in enumerate(codes)}
    )
    p = select.Filter().fit(table, np.arange(400) % 4 == 0).pvalues_
    assert 0.02 < np.mean(p < 0.05) < 0.08


def test_dates_and_ids_are_named_and_never_chosen(customers):
    table, y = customers
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600) % 30, "D")
    table = table.assign(id=[f"c{n}" for n in range(600)], joined=days, seen=days.astype(str))
    with pytest.warns(fastfs.FastfsWarning, match="3 columns .*'id', 'joined', 'seen'"):
        fitted = select.Filter(k=7).fit(table, y)
    assert list(fitted.transform(table)) == list(customers[0]) and len(fitted.notes_) == 1


@pytest.mark.parametrize("selector", [select.Winnow(2), select.Filter("t")])
def test_methods_for_numbers_name_the_text(selector, customers):
    with pytest.raises(fastfs.InputError, match="'town', 'plan', 'agent'"):
        selector.fit(*customers)


def test_polars(customers):
    table = pytest.importorskip("polars").from_pandas(customers[0].astype({"town": str}))
    kept = select.JMI(3).fit_transform(table, customers[1].to_numpy())
    assert kept.equals(table.select(REAL))


def test_evaluate_encodes_what_was_chosen(customers):
    encoder = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    own = make_pipeline(encoder, LogisticRegression(max_iter=1000))
    for model in ("logistic", own):
        result = fastfs.evaluate(*customers, select.Filter(), model, ks=[3], cv=5)
        assert result.error[0] < 0.22 and set(result.chosen_features().index) == set(REAL)


def test_a_file_has_categories_on_request(customers, tmp_path):
    table, path = customers[0].assign(churn=customers[1]), tmp_path / "customers.csv"
    table.to_csv(path, index=False)
    assert "plan" not in fastfs.open(path).feature_names
    fitted = select.Filter(k=3).fit(fastfs.open(path, categorical=True), "churn")
    assert set(fitted.get_feature_names_out()) == set(REAL) and fitted.positive_ is None
    options = "--label churn --categorical town,plan,member -k 3 --matrix"
    result = CliRunner().invoke(app, ["select", str(path), *options.split()])
    assert pd.read_csv(io.StringIO(result.stdout), sep="\t").plan.tolist() == table.plan.tolist()


@pytest.mark.parametrize("name", ["MRMR", "JMI", "CMIM", "MarkovBlanket", "BestPairs"])
def test_noise_that_is_mostly_missing_does_not_win(name):
    random, y = np.random.default_rng(0), np.arange(100) % 2
    X = random.normal(size=(100, 400))
    X[:, :10] += 1.2 * y[:, None]
    X[:, 200:][random.random((100, 200)) < 0.7] = np.nan
    order = getattr(select, name)(10).fit(X, y).order_
    assert (order < 10).sum() >= 6
