import csv
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

import fastfs
from fastfs.io.output import spreadsheets
from fastfs.io.output.tables import write_table
from tests import expect

NAMES = [
    *("007", "NA", "nan", "1-Mar", "SEPT2", "twin", "twin", " padded ", "", "基因", "#N/A"),
    *("=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1"),
    *('5"UTR', "a\tb", "a\nb", "a\rb", "a,b", "\x1b[31m", "_x0041_"),
]
SPECIAL = [np.nan, np.inf, -np.inf, 5e-324, 0.1 + 0.2, -1 / 3]


def table(names=NAMES, values=SPECIAL):
    columns = {"t": np.resize(values, len(names)), "n": np.arange(len(names))}
    return pd.DataFrame(columns, index=pd.Index(names, name="feature"))


def read_exactly(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    if path.suffix == ".json":
        return pd.DataFrame(json.loads(path.read_text(), parse_constant=pytest.fail))
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)


@pytest.mark.parametrize("suffix", [".tsv", ".TSV.gz", ".json", ".parquet"])
def test_exact_formats_return_every_name_and_bit(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"

    def check(frame):
        write_table(frame, path)
        back = read_exactly(path)
        assert list(back.columns) == ["feature", "t", "n"]
        assert list(back["feature"]) == list(frame.index)
        np.testing.assert_array_equal([float(v or "nan") for v in back["t"].map(spell)], frame["t"])

    def spell(value):
        return "" if value is None else str(value)

    @given(
        st.lists(st.text(st.characters(min_codepoint=1, codec="utf-8")), min_size=1),
        st.lists(st.floats(), min_size=1),
    )
    def check_any(names, values):
        check(table(names, values))

    check(table())
    if suffix != ".TSV.gz":  # It is the same text as .tsv.
        check_any()


def test_csv_has_no_formulas_and_keeps_negative_numbers(tmp_path):
    write_table(table().rename(columns={"n": "=n"}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["feature", "t", "'=n"]
    formulas = {"=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " =1"}
    assert [row[0] for row in rows] == ["'" * (name in formulas) + name for name in NAMES]
    np.testing.assert_array_equal([float(row[1] or "nan") for row in rows[:6]], SPECIAL)


def test_xlsx_holds_names_as_text(tmp_path):
    names = [name for name in NAMES if name not in ("", "_x0041_")]
    write_table(table(names), tmp_path / "out.xlsx")
    _, *rows = load_workbook(tmp_path / "out.xlsx").active.iter_rows()
    assert [unescape(row[0].value) for row in rows] == names
    assert {(row[0].data_type, row[0].number_format) for row in rows} == {("s", "@")}
    assert [row[1].value for row in rows[:3]] == [None, "inf", "-inf"]
    assert rows[5][1].value == pytest.approx(-1 / 3, rel=1e-15)


def test_xlsx_refuses_what_excel_would_cut_and_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(fastfs.InputError, match="1,048,575 rows"):
        write_table(pd.DataFrame({"t": np.zeros(spreadsheets.MAX_ROWS)}), path)
    with pytest.raises(fastfs.InputError, match="32,767 characters"):
        write_table(table(["x" * 40_000]), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize("name", ["out", "out.xls", "out.rnk"])
def test_unknown_suffix_lists_the_known_ones(tmp_path, name):
    with pytest.raises(fastfs.InputError, match=r"\.tsv.*\.parquet"):
        write_table(table(), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("by", ["t", "t_p", "auc", "roc_area"])
@expect.gaps
@expect.no_variation
def test_rnk_runs_from_most_up_to_most_down_in_finite_numbers(tmp_path, by):
    data = pd.DataFrame(
        {
            "down": [4, 6, 8, 1, 2, 5],
            "lost": [np.nan] * 6,
            "per\tfect": [0, 0, 0, 1, 1, 1],
            "up": [1, 2, 5, 4, 6, 8],
        }
    )
    fastfs.rank(data, [0, 0, 0, 1, 1, 1], by=by).save(tmp_path / "out.rnk")
    back = pd.read_csv(tmp_path / "out.rnk", sep="\t", header=None, index_col=0)[1]
    assert list(back.index) == ["per fect", "up", "down"]
    up = (10 / 3) / np.sqrt((13 / 3 + 4) / 3) if by.startswith("t") else 8 / 9 - 0.5
    assert [back["up"], back["down"]] == pytest.approx([up, -up])
    assert up < back["per fect"] < np.inf
