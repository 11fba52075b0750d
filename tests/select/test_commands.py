import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fastfs
from fastfs import select
from fastfs.cli.app import app
from fastfs.cli.options.methods import SELECTORS


@pytest.fixture
def table(mixed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(mixed[0][:, :12], [f"s{n}" for n in range(150)]).add_prefix("g")
    frame.insert(0, "kind", np.array(["a", "b", "c"])[mixed[1]])
    frame.to_csv("data.csv")
    return frame


def run(command, options):
    return CliRunner().invoke(app, [command, "data.csv", "--label", "kind", *options.split()])


def piped(command, options):
    result = run(command, options)
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout), sep="\t")


@pytest.mark.parametrize(("method", "name"), [*SELECTORS.items()][:-1])
def test_select_lists_what_python_picks(table, method, name):
    expected = getattr(select, name)(k=3).fit(table, "kind").order_
    assert piped("select", f"--method {method} -k 3").feature.tolist() == [
        f"g{j}" for j in expected
    ]


def test_stable_takes_its_selectors_options(table):
    options = "--method stable --selector mrmr --bins 3 --picks 2 --n-pairs 4 --seed 3"
    expected = select.Stable(select.MRMR(2, bins=3), n_pairs=4, random_state=3).fit(table, "kind")
    assert piped("select", options).frequency.tolist() == expected.details()["frequency"].tolist()
    assert len(piped("evaluate", f"{options} --ks 1,2 --cv 2 --no-tune")) == 2


def test_covariates_are_not_features(table):
    expected = select.Lasso(alpha=0.05).fit(table, "kind", covariates=["g4", "g10"])
    found = piped("select", "--method lasso --alpha 0.05 --covariates g4,g10").feature
    assert sorted(found) == sorted(expected.get_feature_names_out())
    assert "from the covariates alone" in run("evaluate", "--covariates g4 --ks 2 --cv 3").stderr


def test_the_elastic_net(table):
    expected = select.Lasso(3, l1_ratio=0.2).fit(table, "kind").details()
    found = piped("select", "--method lasso --l1-ratio 0.2 -k 3")
    for name, column in expected.items():
        np.testing.assert_allclose(found[name], column)


def test_reports(table):
    pairs = piped("select", "--method interactions --top 4 --by joint_mi")
    pd.testing.assert_frame_equal(pairs, fastfs.interactions(table, "kind", top=4, by="joint_mi"))
    table.iloc[:, :4].to_csv("data.csv")
    labels = piped("select", "--method relevance").relevance
    assert labels.tolist() == fastfs.relevance(table.iloc[:, :4], "kind").tolist()
    pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "kind": list("xxyy")}).to_csv("data.csv")
    for flag, first in (("--exact", "strong"), ("--no-exact", "irrelevant")):
        assert piped("select", f"--method relevance {flag}").relevance[0] == first


@pytest.mark.parametrize("output", ["-o kept.h5ad", "--matrix -o kept.csv"])
def test_the_reduced_matrix_reads_back(table, output):
    assert run("select", f"--k 3 {output}").exit_code == 0
    expected = select.Filter(k=3).set_output(transform="pandas").fit_transform(table, "kind")
    with fastfs.open(output.split()[-1]) as kept:
        assert list(kept.feature_names) == list(expected.columns)
        assert kept.samples["kind"].tolist() == table.kind.tolist()
        np.testing.assert_allclose(kept.read(), expected)


def test_a_feature_may_be_called_sample(table):
    table.rename(columns={"g0": "sample"}).to_csv("data.csv")
    written = piped("select", "-k 12 --matrix")
    assert written["sample_"].tolist() == table.index.tolist()
    np.testing.assert_allclose(written["sample"], table.g0)


def test_the_positive_group_is_named(table):
    assert "positive group is 'b'" in run("select", "--positive b").stderr


def test_evaluate(table, tmp_path):
    options = "--method mrmr --ks 1,4 --cv 3 --estimator lda --plot curves.svg --frequency f.tsv"
    expected = fastfs.evaluate(table, "kind", select.MRMR(), "lda", ks=[1, 4], cv=3)
    pd.testing.assert_frame_equal(piped("evaluate", options).set_index("k"), expected.to_frame())
    assert "<svg" in (tmp_path / "curves.svg").read_text()
    assert pd.read_csv("f.tsv", sep="\t").frequency.sum() == pytest.approx(expected.best_k)


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("select", "--method mrmr --fdr 0.1", "--fdr does not go with --method mrmr"),
        ("select", "--method mrmm", "Did you mean 'mrmr'"),
        ("select", "--matrix -o data.csv", "overwrite the input"),
        ("select", "--groups kind", "--groups does not go"),
        ("select", "--threshold 1e9 --matrix", "No feature passed"),
        ("select", "--method sequential --estimator ridge --target classes", "does not fit"),
        ("select", "--method jmi --covariates g0", "--covariates does not go"),
        ("select", "--picks 3", "--picks does not go"),
        ("evaluate", "-o same.tsv --frequency same.tsv", "both name"),
        ("evaluate", "--ks 1,two", "whole numbers"),
        ("evaluate", "--cv 100", "Too few samples"),
        ("evaluate", "--plot curves.doc", ".png"),
    ],
)
def test_bad_input(table, command, options, message):
    result = run(command, options)
    assert (result.exit_code, message in result.output) == (2, True)


def test_evaluate_takes_the_batch_out_of_the_features(table):
    table.iloc[:, 1:] = table.iloc[:, 1:].abs()
    table.insert(1, "batch", np.arange(150) % 2)
    table.to_csv("data.csv")
    options = "--method highly_variable --batch batch --ks 12 --cv 2 --frequency chosen.csv"
    piped("evaluate", options)
    assert set(pd.read_csv("chosen.csv").iloc[:, 0]) == set(table.columns[2:])


def test_any_method_takes_the_seed_of_an_imputation(table):
    assert len(piped("select", "-k 2 --impute draw --seed 3")) == 2
    assert "--seed does not go with" in run("select", "-k 2 --seed 3").stderr


@pytest.mark.parametrize(
    ("command", "options"),
    [("extract", "--components"), ("evaluate", "--ks 1 --frequency")],
)
def test_two_tables_cannot_share_a_file(table, command, options):
    assert "both name a.tsv" in run(command, f"-o a.tsv {options} a.tsv").stderr
