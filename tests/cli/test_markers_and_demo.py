import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

MARKERS = "markers genes.tsv --samples sheet.csv --label site"


def test_markers_lists_each_class_highest_first(fastfs_cli, study):
    genes, sheet = study
    table = fastfs_cli(MARKERS).table
    assert list(table["class"]) == list(np.repeat(["x", "y", "z"], 30))
    own = table[table["class"] == "y"]
    expected = [roc_auc_score(sheet["site"] == "y", genes[name]) for name in own.index]
    np.testing.assert_allclose(own["auc"], expected)
    assert own["auc"].is_monotonic_decreasing


def test_markers_are_corrected_before_the_cut(fastfs_cli, study):
    line = f"{MARKERS} --reference x --adjust holm"
    whole, best = fastfs_cli(line).table, fastfs_cli(line, "--top", 2).table
    assert list(best["class"]) == ["y", "y", "z", "z"]
    pd.testing.assert_frame_equal(best, whole.groupby("class").head(2))
    plain = fastfs_cli(f"{MARKERS} --reference x --top 2").table
    pd.testing.assert_frame_equal(plain, best[plain.columns])


def test_the_demo_shows_that_only_mi_finds_non_linear_genes(fastfs_cli):
    shown = fastfs_cli("demo --save demo.h5").stdout
    assert shown.startswith("Simulated data")
    rows = re.findall(r"^(\w+) +(\d+) of 40 +(\d+) of 40", shown, re.MULTILINE)
    found = {score: (int(linear), int(other)) for score, linear, other in rows}
    assert list(found) == ["t", "r", "mi", "auc"]
    assert all(linear >= 25 for linear, _ in found.values())
    assert found["mi"][1] >= 30 > 3 > found["t"][1]
    with h5py.File("demo.h5") as file:
        assert (file["X"].shape, file["X"].chunks) == ((100, 60_000), (100, 1000))


def test_class_names_may_hold_commas_and_guides_have_targets(fastfs_cli):
    names = np.resize(["T, naive", "T, memory", "B", "n1", "n2"], 100)
    counts = np.random.default_rng(0).poisson(1 + 8 * np.outer(names != "n1", np.arange(6) == 0))
    pd.DataFrame(counts).add_prefix("g").assign(kind=names).to_csv("cells.csv", index=False)
    line = "markers cells.csv --label kind --scores auc"
    table = fastfs_cli(line, "--groups", "T, naive", "--groups", "B,n2", "--top", 1).table
    assert list(table["class"]) == ["T, naive", "B", "n2"]
    table = fastfs_cli(line, "--reference", "T, naive", "--reference", "n1,n2").table
    assert set(table["class"]) == {"T, memory", "B"} and set(table["n"]) == {80}
    pd.Series({"T, naive": "T", "T, memory": "T"}).to_csv("guides.csv")
    options = "--targets guides.csv --reference n1 --groups T --min-log2fc 2 --min-share 0.5"
    table = fastfs_cli(f"{line} {options} --report r.html").table
    assert 'data-row="0">g0<' in Path("r.html").read_text("utf-8")
    assert table["guides_agreeing"].to_dict() == {"g0": 2}


def test_effect_sizes_leave_keyness_in_the_lead(fastfs_cli):
    Path("texts.txt").write_text("a\tsea the\na\tsea sea the the\nb\tmoor the\nb\tthe moor moor\n")
    for command in ("markers", "rank --positive a"):
        table = fastfs_cli(f"{command} texts.txt --text --effect-sizes").table
        assert table.drop(columns="class", errors="ignore").columns[0] == "keyness"
        assert "cohens_d" in table
