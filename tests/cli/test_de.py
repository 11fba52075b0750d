"""`fastfs de` gives what `differential_expression` does."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import fastfs

DE = "de counts.tsv --samples sheet.csv"


@pytest.fixture(autouse=True)
def counts(study, tmp_path):
    random, sheet = np.random.default_rng(1), study[1]
    means = np.tile(random.lognormal(5, 1, 200), (24, 1))
    means[sheet["group"] == "case", :4] *= [16, 8, 1 / 8, 4]
    table = pd.DataFrame(random.negative_binomial(20, 20 / (20 + means)), sheet.index)
    table.add_prefix("g").T.to_csv(tmp_path / "counts.tsv", sep="\t", index_label="gene")


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ("--label group --positive case --pairs patient", {"positive": "case", "pairs": "patient"}),
        ("--label group --positive case --lfc 1", {"positive": "case", "lfc": 1}),
        ("--label site --contrast x-y --normalize none", {"contrast": "x-y", "normalize": "none"}),
        ("--design ~age+site*group", {"design": "~age+site*group"}),
        ("--label site --replicate patient", {"replicate": "patient"}),
    ],
)
def test_options_are_the_arguments(fastfs_cli, line, arguments):
    table = fastfs_cli(f"{DE} {line}").table
    label = line.split()[1] if line.startswith("--label") else None
    with fastfs.open("counts.tsv", samples="sheet.csv") as data:
        expected = fastfs.differential_expression(data, label, **arguments).to_frame()
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, check_index_type=False)


def test_a_list_for_gsea_has_each_symbol_once(fastfs_cli):
    symbols = ["A", "A", "B", "", *(f"S{number}" for number in range(196))]
    genes = pd.DataFrame({"id": [f"g{number}" for number in range(200)], "Gene Symbol": symbols})
    genes[::-1].to_csv("platform.csv", index=False)
    line = f"{DE} --label group --positive case --features platform.csv"
    table, said = fastfs_cli(line).table, fastfs_cli(f"{line} -o genes.rnk").stderr
    listed = pd.read_csv("genes.rnk", sep="\t", header=None, index_col=0)[1]
    assert (listed.index[0], listed.index[-1], listed.index.is_unique) == ("A", "B", True)
    assert listed["A"] == pytest.approx(table.loc[["g0", "g1"], "moderated_t"].max())
    assert "leaves out 2 features" in said


def test_the_report_names_the_model(fastfs_cli):
    fastfs_cli(f"{DE} --label group --positive case --covariates age,site --report page.html")
    page = Path("page.html").read_text("utf-8")
    for words in ("age as a slope", "site as a factor", "TMM", "voom"):
        assert words in page


def test_logarithms_are_refused(fastfs_cli):
    said = fastfs_cli("de genes.tsv --samples sheet.csv --label group --positive case", status=2)
    assert "log" in said.stderr


@pytest.mark.parametrize("command", ["rank", "de"])
def test_reading_and_the_report_keep_to_the_resources(fastfs_cli, study, monkeypatch, command):
    (10 * study[0]).round().astype(int).T.to_csv("counts.tsv", sep="\t", index_label="gene")
    reading, reporting = Mock(wraps=fastfs.open), Mock()
    monkeypatch.setattr(fastfs, "open", reading)
    monkeypatch.setattr(fastfs, "write_report", reporting)
    data = "counts.tsv --samples sheet.csv --label group --where site=x"
    fastfs_cli(f"{command} {data} --report r.html --memory 50MB --threads 1")
    for call in (reading, reporting):
        assert (call.call_args.kwargs["memory"], call.call_args.kwargs["threads"]) == ("50MB", 1)
    assert reporting.call_args.kwargs["details"]["where"] == ["site=x"]


@pytest.mark.parametrize("command", ["de", "rank --transform log-cpm --adjust holm"])
def test_comparisons_of_a_label_of_two_columns(fastfs_cli, command):
    references = Path(__file__).parents[1] / "references"
    data = references / "voom_counts.tsv", "--samples", references / "voom_samples.tsv"
    line = f"{command} --label genotype,treatment"
    fastfs_cli(f"{line} --compare reference --reference wt_none -o x.xlsx", *data)
    sheets = pd.read_excel("x.xlsx", sheet_name=None, index_col=0)
    assert list(sheets)[1:] == [f"{c} vs wt_none" for c in ("ko_drug", "ko_none", "wt_drug")]
    table = fastfs_cli(
        f"{line} --compare a=wt_drug-wt_none --compare b=ko_drug-ko_none", *data
    ).table
    assert table["comparison"].unique().tolist() == ["a", "b"]
    ours = table.query("comparison == 'a'").iloc[:, 1:]
    np.testing.assert_allclose(ours, sheets["wt_drug vs wt_none"])
    for bad in ("al", "a=x --compare a=y", "all --compare a=x"):
        assert "a name of its own" in fastfs_cli(f"{line} --compare {bad}", *data, status=2).stderr
