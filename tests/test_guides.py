"""The guides, followed on the real files, give the figures that they print, and no warning."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot

from tests import expect
from tests.manual import record_warnings, run_command

DOCS = Path(__file__).parents[1] / "docs"

pytestmark = pytest.mark.slow


@pytest.fixture
def follow(real_data, tmp_path, monkeypatch):
    """Run all blocks of a page. A command must print the last line of the `text` block after it."""
    monkeypatch.chdir(tmp_path)
    warned = record_warnings(monkeypatch)

    def run(page, files):
        for name, source in files.items():
            copy = shutil.copytree if (real_data / source).is_dir() else shutil.copy
            copy(real_data / source, name)
        said, names = "", {"checked": 0}
        text = (DOCS / page).read_text("utf-8")
        for language, code in re.findall(r"^```(\w+).*?\n(.*?)^```", text, re.M | re.S):
            if language == "sh":
                said = "".join(map(run_line, code.replace("\\\n", " ").splitlines()))
            elif language == "text":
                assert code.splitlines()[-1] in said
                names["checked"] += 1
            else:
                exec(code, names)
            assert not warned, code
        return names

    yield run
    pyplot.close("all")


def run_line(line):
    if not line.startswith("fastfs "):
        return subprocess.check_output(line, shell=True, text=True)
    return run_command(line.removeprefix("fastfs "))


def test_gene_expression(follow):
    files = {
        "GSE42872_series_matrix.txt.gz": "formats/geo/GSE42872_series_matrix.txt.gz",
        "pasilla_gene_counts.tsv": "formats/counts/pasilla_gene_counts.tsv",
        "pasilla_sample_annotation.csv": "formats/counts/pasilla_sample_annotation.csv",
        "airway.tsv.gz": "reference/counts/airway_counts.tsv.gz",
        "airway_samples.tsv": "reference/counts/airway_samples.tsv",
        "breast.tsv.gz": "reference/survival/expression.tsv.gz",
        "patients.tsv": "reference/survival/samples.tsv",
    }
    names = follow("gene-expression.md", files)
    assert names["checked"] == 4
    assert "ENSG00000165995" in Path("airway.html").read_text("utf-8")
    best = pd.read_excel("genes.xlsx", dtype={"feature": str}, nrows=1).iloc[0]
    assert (best["feature"], round(best["moderated_t"], 2)) == ("8133876", 69.07)
    by_command = pd.read_excel("pasilla.xlsx", index_col=0)["moderated_t"]
    in_python = pd.read_csv("pasilla.rnk", sep="\t", header=None, index_col=0)[1]
    assert list(in_python[by_command.index]) == pytest.approx(list(by_command))


def test_text(follow):
    names = follow("text.md", {"r8-train-all-terms.txt": "text/reuters_r8/r8-train-all-terms.txt"})
    page = (DOCS / "text.md").read_text("utf-8")
    for topic, words in names["found"].items():
        assert f"| {', '.join(words.top(7).index)} |" in page, topic


@expect.warnings_of("You.re trying to run this on", category="UserWarning")  # scanpy's dendrogram.
def test_single_cells(follow, scanpy):
    folder = {"filtered_feature_bc_matrix": "formats/10x_mtx/v3_filtered_feature_bc_matrix"}
    follow("single-cells.md", folder)
    assert len(pd.read_excel("markers.xlsx")) == 4 * 20
    called = pd.read_csv("pseudobulk.tsv", sep="\t").query("moderated_t_q < 0.05")
    assert set(called["cell_type"]) == {"T"}
    planted = called["feature"].isin([f"gene{number}" for number in range(20)])
    assert planted.sum() >= 18
    assert (~planted).sum() <= 2
    best = pd.read_csv("hits.tsv", sep="\t").groupby("class").first()
    assert list(best["feature"]) == list(best.index) and len(best) == 15
    assert best["guides_agreeing"].median() == 2 and set(best["guides"]) == {3}
