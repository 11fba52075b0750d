"""`fastfs select --using`, and `--k auto`."""

import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fastfs
from fastfs.cli.app import app
from fastfs.data.categorical_features import decoded

REAL = ["mean radius", "-NA", "town", "007"]


def run(command):
    return CliRunner().invoke(app, command.split())


def piped(command):
    result = run(command)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), sep="\t")


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    names = ["a", "mean radius", "-NA", "b", "007"]
    table = pd.DataFrame(random.normal(size=(300, 5)).round(3), columns=names)
    table["town"] = random.choice(["x", "y", "z"], 300)
    table["y"] = table[["mean radius", "-NA", "007"]] @ [2, 2, 2] + 4 * (table.town == "y")
    table["chance"] = random.choice(["u", "v"], 300)
    table.drop(columns="chance").to_csv("old.csv", index=False)
    table.drop(columns=["y", "chance"]).iloc[:4, [4, 5, 2, 3, 1, 0]].to_csv("new.csv", index=False)
    return table


def test_a_new_file_gets_the_columns_of_the_old():
    choose = "select old.csv --label y --categorical town -k 4"
    expected = piped(f"{choose} --matrix").drop(columns="y")[:4]
    assert set(expected) == {"sample", *REAL}
    for suffix in "tsv", "csv", "json", "parquet", "xlsx":
        assert run(f"{choose} -o chosen.{suffix}").exit_code == 0
        pd.testing.assert_frame_equal(piped(f"select new.csv --using chosen.{suffix}"), expected)


@pytest.mark.parametrize("header", ["", "gene\n"])
def test_plain_names_and_those_that_the_file_lacks(header, table, tmp_path):
    (tmp_path / "list.txt").write_text(f"{header}gone\n007\ntown\nmean radius\nlost\n")
    result = run("select old.csv --using list.txt -o kept.h5ad")
    assert "lacks 2 of the 5" in result.stderr and "'gone', 'lost'" in result.stderr
    with fastfs.open("kept.h5ad") as kept:
        assert list(kept.feature_names) == ["007", "town", "mean radius"]
        expected = table[kept.feature_names].assign(town=pd.factorize(table.town, sort=True)[0])
        np.testing.assert_allclose(kept.read(), expected, rtol=1e-6)


@pytest.mark.parametrize("first", ["town", "Runs"])
def test_columns_that_the_reader_takes_for_names_or_counters(first, tmp_path):
    new = pd.DataFrame({"town": list("uvwxyz"), "year": range(2001, 2007), "a": np.arange(6) / 4})
    new = new.assign(Runs=[9, 3, 70, 1, 0, 12])[[first, "year", "a"]]
    new.to_csv("new.csv", index=False)
    (tmp_path / "list.txt").write_text("\n".join(new))
    pd.testing.assert_frame_equal(piped("select new.csv --using list.txt").iloc[:, 1:], new)
    new.iloc[:, ::-1].to_csv("last.csv", index=False)
    again = piped("select last.csv --using list.txt --categorical all")
    pd.testing.assert_frame_equal(again.iloc[:, 1:], new, check_dtype=False)
    assert "lacks" not in run("select new.csv --using list.txt -o kept.h5ad").stderr
    with fastfs.open("kept.h5ad") as kept:
        assert decoded(kept).to_numpy().tolist() == new.to_numpy().tolist()


def test_a_feature_outranks_an_annotation_and_a_repeated_name_is_refused(tmp_path):
    (tmp_path / "list.txt").write_text("a\nb\n")
    (tmp_path / "twice.csv").write_text("a,a,b\n0.5,1.5,2.5\n")
    assert "several features called 'a'" in run("select twice.csv --using list.txt").stderr
    data = fastfs.open(pd.DataFrame({"a": [0.5, 1.5], "b": 2.5}))
    fastfs.convert(data.with_annotations(pd.DataFrame({"a": ["low", "high"]})), "both.h5ad")
    assert piped("select both.h5ad --using list.txt").a.tolist() == [0.5, 1.5]


def test_a_word_that_a_corpus_lacks_has_counts_of_zero(tmp_path):
    (tmp_path / "list.txt").write_text("cash\nfree\nnow\n")
    (tmp_path / "mail.tsv").write_text("spam\tfree free now\nham\tsee you now\n")
    apply, counts = "select mail.tsv --text --using list.txt", [[0, 2, 1], [0, 0, 1]]
    assert piped(apply).iloc[:, 2:].to_numpy().tolist() == counts
    assert "have counts of 0: 'cash'" in run(f"{apply} -o kept.h5ad").stderr
    with fastfs.open("kept.h5ad") as kept:
        assert kept.read().toarray().tolist() == counts and kept.label == "label"
    assert "left out: 'cash', 'free'" in run(f"{apply} --min-df 2").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "none of the features"),
        ("-k 2", "--k does not go with --using"),
        ("--method jmi", "--method does not go with --using"),
        ("-o list.txt", "overwrite"),
    ],
)
def test_mistakes_are_named(options, message, tmp_path):
    (tmp_path / "list.txt").write_text("gone\nlost\n")
    result = run(f"select new.csv --using list.txt {options}")
    assert result.exit_code and message in result.stderr


def test_k_auto(table):
    choose = "old.csv --label y --categorical town --method lasso"
    assert set(piped(f"select {choose} --k auto --cv 2").feature) == set(REAL)
    assert piped(f"evaluate {choose} --ks auto --cv 0.3 --estimator ridge").k.tolist() == [4]
    assert "but for --k auto" in run(f"select {choose} --cv 2").stderr
    table[["a", "b", "chance"]].to_csv("noise.csv", index=False)
    assert piped("select noise.csv --label chance -k auto").empty
    assert list(piped("select noise.csv --label chance -k auto --matrix")) == ["sample", "chance"]
