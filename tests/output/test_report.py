"""The report as a file. What it does in a browser is in test_report_page.py."""

import base64
import gzip
import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fastfs
from fastfs.io.output.folders import without_folders
from fastfs.report import content, samples
from fastfs.report.table import digits
from fastfs.report.text import sample_labels


def written(path, *arguments, **options):
    """The page's markup, and what its script is given."""
    fastfs.write_report(arguments[0], path / "report.html", *arguments[1:], **options)
    page = (path / "report.html").read_text("utf-8")
    packed = re.search('id="data"[^>]*>(.*?)</script>', page)[1]
    return page.replace(packed, ""), json.loads(gzip.decompress(base64.b64decode(packed)))


def numbers(lines):
    return np.array(lines.split("\n"), float)


def test_the_page_stands_alone_with_the_model_and_the_options(tmp_path, study):
    data, labels = study
    ranking = fastfs.rank(data, labels["level"], bins=3)
    page, _ = written(tmp_path, ranking, data, details={"lab": "<b>"})
    assert not re.search(r"\b(src|href)=|url\(|@import", page)
    assert html.escape(ranking.target.describe()) in page
    assert "<dt>bins</dt><dd>3</dd>" in page
    assert "<dt>lab</dt><dd>&lt;b&gt;</dd>" in page


def test_added_columns_may_hold_text(tmp_path):
    ranking = fastfs.rank([[1, 5], [2, 3], [3, 4], [6, 4], [8, 6]], [0, 0, 0, 1, 1], scores="t")
    ranking.add_column("symbol", ["A", "B"])
    with pytest.warns(fastfs.FastfsWarning, match="no value"):
        ranking.add_column("pathway", {ranking.names[0]: "two\nlines"})
    ranking.add_column("known", [True, False])
    columns = written(tmp_path, ranking)[1]["comparisons"][0]["columns"]
    cells = {column["name"]: column["cells"].split("\n") for column in columns}
    assert cells["symbol"] == ["A", "B"]
    assert cells["pathway"] == ["two\\nlines", ""]
    assert cells["known"] == ["1", "0"]


def test_every_digit_that_is_shown_is_true():
    values = np.array([12345.6, 999.97, 0.5, 0, -1.23456e-300, 1e20, np.nan, -np.inf])
    shown = ["12346", "1000", "0.5000", "0", "-1.235e-300", "1.000e+20", "–", "-inf"]
    assert digits(values) == shown
    assert digits(np.array([7, 1234567, np.nan])) == ["7", "1234567", "–"]


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array, scipy.sparse.csc_array])
def test_a_large_study_keeps_its_best_features_and_small_classes(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(samples, "MOST_SAMPLES", 30)
    monkeypatch.setattr(content, "MOST_VALUES", 30 * 7)
    monkeypatch.setattr(content, "MOST_ROWS", 20)
    random = np.random.default_rng(0)
    X, y = random.normal(size=(205, 50)), random.permutation([0] * 100 + [1] * 100 + [2] * 5)
    ranking = fastfs.rank(X, y, scores="f")
    given = written(tmp_path, ranking, layout(X))[1]
    (comparison,), shown = given["comparisons"], given["studies"][0]["samples"]
    rows = [int(name) for name in shown["names"]]
    assert sorted(np.bincount(y[rows])) == [5, 12, 13]
    assert list(numbers(shown["labels"])) == list(y[rows])
    assert comparison["slots"][7:] == [-1] * 13
    values = [numbers(shown["values"][slot]) for slot in comparison["slots"][:7]]
    np.testing.assert_allclose(values, X[rows][:, ranking.order[:7]].T, rtol=1e-5)


def test_comparisons_of_one_fit_share_their_values_and_notes(tmp_path, study):
    data, labels = study
    counts = pd.DataFrame(np.random.default_rng(0).poisson(200 * np.exp(data / 5)))
    counts[300] = 0
    found = fastfs.differential_expression(counts, labels["level"], compare="all")
    page, given = written(tmp_path, found, counts)
    assert [each["study"] for each in given["comparisons"]] == [0, 0, 0]
    assert page.count("kept 300 of 301 genes") == 1
    assert re.findall('<h2 class="name">(.*?)<', page) == list(found)


def test_within_takes_each_parts_own_samples(tmp_path):
    random = np.random.default_rng(0)
    counts, tissue = random.poisson(random.uniform(50, 500, 60), (12, 60)), np.arange(12) % 2
    found = fastfs.differential_expression(counts, np.arange(12) // 6, within=tissue)
    given = written(tmp_path, found, counts)[1]
    for (part, ranking), shown in zip(found.items(), given["comparisons"], strict=True):
        line = given["studies"][shown["study"]]["samples"]["values"][shown["slots"][0]]
        shares = (counts[tissue == part, ranking.order[0]] + 0.5) / (ranking.libraries["size"] + 1)
        np.testing.assert_allclose(numbers(line), np.log2(1e6 * shares), rtol=1e-5)


@pytest.mark.parametrize("given_as", ["pairs", "covariates", "replicate"])
def test_the_samples_of_a_donor_are_joined(tmp_path, study, given_as):
    shuffled = np.random.default_rng(0).permutation(60)
    donor, time = np.array([f"d{n // 2}" for n in shuffled]), shuffled % 2
    ranking = fastfs.rank(study[0], time, scores="t", **{given_as: donor})
    blocks = np.array(written(tmp_path, ranking, study[0])[1]["studies"][0]["samples"]["blocks"])
    np.testing.assert_array_equal(blocks[:, None] == blocks, donor[:, None] == donor)


def test_values_far_from_zero_keep_their_differences(tmp_path, study):
    values = study[0].to_numpy()[:, :1]
    ranking = fastfs.rank(values + 1e8, study[1]["arm"], scores="t")
    (line,) = written(tmp_path, ranking, values + 1e8)[1]["studies"][0]["samples"]["values"]
    np.testing.assert_allclose(numbers(line) - 1e8, values[:, 0], atol=0.01)


def test_a_class_of_markers_has_its_own_features_values(tmp_path, study):
    data, labels = study
    ranking = fastfs.markers(data, labels["level"], top=4)["top"]
    given = written(tmp_path, ranking, data)[1]
    lines = given["studies"][0]["samples"]["values"]
    values = [numbers(lines[slot]) for slot in given["comparisons"][0]["slots"]]
    np.testing.assert_allclose(values, data[ranking.top(4).index].T, rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{}/my data/a b.tsv has 3 of CD4/CD8.", "a b.tsv has 3 of CD4/CD8."),
        ("Left out 's1' of my data/sheet.csv, and x/y.", "Left out 's1' of sheet.csv, and x/y."),
        ("de '{}/my data/a.tsv' --samples={}/b -o{}/new/c", "de 'a.tsv' --samples=b -oc"),
        ("{}/a.tsv, {}/my data/ and ./b.tsv", "a.tsv, my data/ and b.tsv"),
        ("Read /no/such/folder/a.tsv (~/b.tsv).", "Read a.tsv (b.tsv)."),
        (r"C:\Users\ann\a.tsv and \\server\share\b.tsv", "a.tsv and b.tsv"),
        ("(a + b) /2 - c/d, BCR/ABL, </script>, https://example.org/a/b", None),
    ],
)
def test_paths_lose_their_folders_and_other_text_nothing(tmp_path, monkeypatch, text, expected):
    (tmp_path / "my data").mkdir()
    monkeypatch.chdir(tmp_path)
    assert without_folders(text.replace("{}", str(tmp_path))) == (expected or text)


def test_samples_named_by_paths_stay_apart():
    assert sample_labels(["/home/ann/a.bam", "/home/ann/b.bam"]) == ["a.bam", "b.bam"]
    assert sample_labels(["/home/ann/a/x.bam", "/home/ann/b/x.bam"]) == ["a/x.bam", "b/x.bam"]


def test_the_command_shows_no_folder(tmp_path, study, monkeypatch):
    from typer.testing import CliRunner

    from fastfs.cli.app import app

    (folder := tmp_path / "Ann Private").mkdir()
    data, labels = study
    data = data.rename(lambda n: f"s{n}")
    data.to_csv(folder / "values.csv", index_label="sample")
    sheet = pd.DataFrame(labels, data.index)[2:]
    sheet.to_csv(folder / "sheet.csv", index_label="sample")
    words = ["rank", f"{folder}/values.csv", f"--samples={folder}/sheet.csv", "--label", "level"]
    words += ["--report", f"{folder}/report.html"]
    monkeypatch.setattr("sys.argv", ["fastfs", *words])
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert str(folder) in result.stderr
    page = Path(folder, "report.html").read_text("utf-8")
    assert "--samples=sheet.csv" in page
    assert "sheet.csv" in page.partition("<h2>Notes")[2].partition("</section>")[0]
    assert "Private" not in page and tmp_path.name not in page


def dots(page):
    """The dot plot's features, its rows' names, and `[share or mean, row, feature]`."""
    head, *rows = re.findall("<tr>(.*?)</tr>", re.search('card dots">(.*?)</table>', page)[1])
    cells = [re.findall(r'title="(\d+)% not zero, mean (.*?)"', row) for row in rows]
    names = [re.sub("<.*?>", "", row) for row in rows]
    return re.findall(r'data-row="\d+">(.*?)<', head), names, np.moveaxis(np.float64(cells), 2, 0)


@pytest.mark.parametrize(
    ("options", "with_data", "rows"),
    [
        ({}, True, "abcd"),
        ({}, False, "abcd"),
        ({"top": 2, "groups": ["c", "a"]}, True, ["c", "a", "others"]),
        ({"reference": ["a", "b"], "min_log2fc": 1}, True, ["c", "d", "a + b"]),
    ],
)
def test_the_dot_plot_has_every_classs_share_and_mean(tmp_path, options, with_data, rows):
    y = np.resize(list("abcd"), 200)
    counts = np.random.default_rng(0).poisson(0.4 + 2 * (y[:, None] == np.resize(y, 24)))
    values = pd.DataFrame(np.log1p(counts)).add_prefix("g")
    found = fastfs.markers(values, y, **options)
    features, names, drawn = dots(written(tmp_path, found, values if with_data else None)[0])
    assert names == list(rows) and features == list(found.top(5).index)
    members = [np.isin(y, list({"others": "bd"}.get(name, name))) for name in names]
    own = [values.loc[inside, features] for inside in members]
    np.testing.assert_allclose(drawn[0], [100 * (each > 0).mean() for each in own], atol=0.51)
    np.testing.assert_allclose(drawn[1], [each.mean() for each in own], rtol=0.01)


def test_of_many_classes_the_strongest_are_drawn_and_all_are_listed(tmp_path):
    y = np.arange(900) % 45
    counts = np.random.default_rng(0).poisson(1 + 9 * (y[:, None] == np.arange(5, 45)))
    page, given = written(
        tmp_path, fastfs.markers(np.log1p(counts), y, top=3, scores="auc"), np.log1p(counts)
    )
    assert dots(page)[:2] == ([*map(str, range(40))], [*map(str, range(5, 45)), "others"])
    assert page.count('<td class="text"></td>') == 5  # Noise has no best markers.
    assert len(given["comparisons"]) == 45 and "histogram" not in given["comparisons"][0]
