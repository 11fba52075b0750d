import gzip
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import fastfs
from fastfs import FastfsWarning, InputError
from fastfs.io.inputs import opened

CLEAN = "sample,class,g1,g2\ns1,a,1.5,-2\ns2,b,1234.25,NA\ns3,a,0.125,4\ns4,b,7,5\n"
VALUES = [[1.5, -2], [1234.25, np.nan], [0.125, 4], [7, 5]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
GENES = "gene\ts1\ts2\ts3\nA\t1\t2\t3\nB\t4\t5\t6\n"

SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Expression, final\n\n" + CLEAN,
    "padded titles": "Study 4,,,\nDate:,2024,,\n,,,\n" + CLEAN,
    "comment": "# made by a, b, c, d\n" + CLEAN,
    "band of groups": ",,Genes,\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "blank rows": CLEAN.replace("s3", "\n,,,\n  \ns3") + ",,,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "left margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "quotes": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "R's short header": CLEAN.removeprefix("sample,"),
    "no heading for the names": CLEAN.removeprefix("sample"),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(saved, way):
    data = fastfs.open(saved(SAVED_AS[way]))
    assert_array_equal(data.read(), VALUES)
    assert list(data.feature_names) == ["g1", "g2"]
    assert data.samples.to_dict() == {"class": {"s1": "a", "s2": "b", "s3": "a", "s4": "b"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.125", "n.d."), r"'n.d.'.*line 4 in column 3 \('g1'\)"),
        (CLEAN.replace("0.125", "1_0"), "'1_0'"),
        (CLEAN.replace("0.125", '"1,250"'), "thousands"),
        (GERMAN.replace("0,125", "1.250"), "thousands"),
        ('id,a,b\nx,"1,250","2,000"\ny,"3,100","4,000"\n', "thousands"),
        ("id\ta\nx\t1.250\ny\t312\n", "thousands"),
        ("id,a,b\nx,12%,1\ny,15%,2\n", "plain numbers"),
        (CLEAN.replace("0.125", "0,125"), "Line 4.*5 cells"),
        (CLEAN[:-5], "Line 5.*cut-off"),
        (CLEAN.replace("s1", ",,mg,mg\ns1"), "line 2.*units"),
        ("s1,s2,\nA,1,2\nB,3,4\n", "no heading"),
        ("s1,s2\nA,x,1,2\nB,y,3,4\nC,z,3,4\n", "header"),
        ("sample,g1\n", "empty"),
        ("", "empty"),
        (CLEAN.replace("s1", "é").encode("latin-1"), "table.csv.*encoding"),
        (CLEAN.encode("utf-16-le"), "encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "truncated"),
    ],
)
def test_doubtful_tables_are_refused_with_the_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        fastfs.open(saved(text))


@given(arrays(np.float64, (4, 3)), st.sampled_from([("\t", "."), (",", "."), (";", ",")]))
def test_floats_round_trip(tmp_path_factory, values, marks):
    values[0, 0] = 0.5  # Shows the decimal mark.
    path = tmp_path_factory.mktemp("floats") / "x.txt"
    frame = pd.DataFrame(values, list("abcd"), list("uvw"))
    frame.to_csv(path, sep=marks[0], decimal=marks[1])
    assert_array_equal(fastfs.open(path).read(), values)


def test_text_and_gaps_are_found_in_any_batch(saved):
    rows = [f"r{n},{2 * n},{'' if n % 7 else n}" for n in range(40_000)]
    data = fastfs.open(saved("id,a,b\n" + "\n".join(rows)))
    assert_array_equal(
        np.nansum(data.read(), 0), [2 * sum(range(40_000)), sum(range(0, 40_000, 7))]
    )
    rows[35_000] = "r,oops,1"
    with pytest.raises(InputError, match=r"'oops'.*line 35002"):
        fastfs.open(saved("id,a,b\n" + "\n".join(rows)))


@pytest.mark.parametrize("features_in", ["rows", "columns"])
def test_names_come_back_as_written(saved, features_in):
    names = ["007", "NA", "nan", "1-Mar", "dup", "dup", "1e5", "TRUE"]
    text = "\n".join([",".join(["id", *names]), *(name + ",1" * 8 for name in names)])
    with pytest.warns(FastfsWarning, match="among its feature names: '1-Mar'"):
        data = fastfs.open(saved(text), features_in=features_in)
    assert list(data.feature_names) == list(data.sample_names) == names


def test_a_table_without_names_keeps_its_first_feature(saved):
    data = fastfs.open(saved("height,weight\n1.5,2\n2.5,3\n3.5,4\n"))
    assert list(data.feature_names) == ["height", "weight"]
    assert list(data.sample_names) == ["0", "1", "2"]


@pytest.mark.parametrize("heading", ["id", "", "Patient ID", "MouseID", "sample", "Unnamed: 0"])
def test_integer_ids_are_names(saved, heading):
    data = fastfs.open(saved(f"{heading},a\n11,0.5\n12,0.25\n15,1\n"))
    assert (list(data.sample_names), data.shape) == (["11", "12", "15"], (3, 1))


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("heading", ["Records", "patient_id", "Name", "cell"])
def test_text_that_repeats_like_levels_is_no_name(saved, heading, first):
    table = pd.DataFrame({heading: ["no", "yes"] * 3, "a": np.arange(6) / 4})
    path = saved((table if first else table.iloc[:, ::-1]).to_csv(index=False))
    data = fastfs.open(path)
    assert list(data.sample_names) == list("012345") and data.unranked == (heading,)
    assert list(fastfs.open(path, categorical=True).feature_names) == ["a", heading]
    sheet = pd.DataFrame({"id": ["yes", "no"], "dose": [1, 2]})
    assert list(fastfs.open(path, samples=sheet).samples["dose"]) == [2, 1] * 3


@pytest.mark.parametrize(("heading", "unranked"), [("Records", ()), ("patient", ("patient",))])
def test_numbers_that_repeat_are_counts_or_groups(saved, heading, unranked):
    data = fastfs.open(saved(f"{heading},a\n1,0.5\n1,0.25\n2,1\n2,3\n"))
    assert list(data.sample_names) == list("0123") and data.unranked == unranked
    assert data.shape[1] == 2 - len(unranked)


def test_whole_numbers_that_could_be_ids_are_remarked_on(saved):
    path = saved("mouse,lipid\n11,0.5\n12,0.25\n15,1\n")
    with pytest.warns(FastfsWarning, match="sample_names='mouse'"):
        assert fastfs.open(path).shape == (3, 2)
    assert fastfs.open(path, sample_names="mouse").shape == (3, 1)
    sheet = pd.DataFrame({"id": [15, 12, 11], "y": list("abc")})
    assert list(fastfs.open(path, samples=sheet).samples["y"]) == list("cba")


def test_a_heading_in_the_same_letter_case_is_chosen_first(saved):
    path = saved("ID,id,a\nx,u,1.5\ny,v,2\n")
    assert list(fastfs.open(path, sample_names="id").sample_names) == ["u", "v"]


def test_a_table_without_a_header_keeps_its_first_row(saved):
    with pytest.warns(FastfsWarning, match="no header"):
        data = fastfs.open(saved("5.1 3.5 setosa\n4.9 3 setosa\n6 2.2 virginica\n", "iris.data"))
    assert_array_equal(data.read(), [[5.1, 3.5], [4.9, 3], [6, 2.2]])


def test_numbered_headers_are_headers(saved):
    assert fastfs.open(saved("0,1,2\n5,5,1\n5,2,1\n")).shape == (2, 3)
    assert fastfs.open(saved("# a b\n0.5 1\n1.5 2\n", "savetxt")).shape == (2, 2)


def test_a_numeric_label_stops_being_a_feature(saved):
    with opened(saved("y,a,b\n0,1.5,2\n1,2.5,3\n0,3.5,4\n"), "y") as data:
        assert list(data.feature_names) == ["a", "b"]
        assert list(data.annotation("y")) == [0, 1, 0]


def test_labels_of_the_other_orientation_name_features_in(saved):
    with pytest.raises(InputError, match="features_in"):
        fastfs.open(saved(CLEAN), features_in="columns").annotation("s2")
    data = fastfs.open(saved(CLEAN), features_in="rows")
    with pytest.raises(InputError, match="features_in"):
        data.annotation("class")
    labelled = saved(GENES.replace("A\t", "class\tx\ty\tx\nA\t"))
    with pytest.raises(InputError, match="features_in"):
        fastfs.open(labelled, features_in="columns")
    data = fastfs.open(labelled)
    assert (list(data.samples["class"]), data.shape) == (["x", "y", "x"], (3, 2))


@pytest.mark.parametrize("corner", ["", "\t", "gene\t"])
@pytest.mark.parametrize("second", ["A\tNA\tNA", "A\t\t", "A\tinf\tinf", "class\tx\ty"])
def test_a_row_without_numbers_does_not_displace_the_header(saved, corner, second):
    data = fastfs.open(saved(f"{corner}s1\ts2\n{second}\nB\t1\t2\nC\t3\t4\n"), features_in="rows")
    assert list(data.sample_names) == ["s1", "s2"]
    assert data.shape[1] + data.samples.shape[1] == 3


def test_columns_that_are_mostly_text_are_remarked_on(saved):
    with pytest.warns(FastfsWarning, match="'b'.*mostly text"):
        assert fastfs.open(saved("id,a,b\nx,1,<5\ny,2,<5\nz,3,7.5\n")).shape == (3, 1)


def test_columns_about_genes_are_not_samples(saved):
    path = saved("gene\tSymbol\tChr\tLength\ts1\ts2\n1\tA\t1\t900\t1\t2\n2\tB\tX\t80\t3\t4\n")
    data = fastfs.open(path)
    assert_array_equal(data.read(), [[1, 3], [2, 4]])
    assert "read as features" in data.notes[0]
    assert "'Symbol', 'Chr', 'Length'" in data.notes[1]
    data = fastfs.open(path, features_in="rows", feature_names="symbol")
    assert (list(data.feature_names), list(data.sample_names)) == (["A", "B"], ["s1", "s2"])


def test_genes_with_a_label_and_amounts_of_protein_stay_samples(saved):
    with pytest.warns(FastfsWarning, match="read as samples"):
        assert fastfs.open(saved("gene,a,essential\nA,1.5,yes\nB,2,no\nC,3,no\n")).shape == (3, 1)
    assert fastfs.open(saved("protein,fat\n1.5,2\n2.5,3\n1,1\n")).shape == (3, 2)


@pytest.mark.parametrize(
    "tail", ["Total\t5\t7\t9\n", "Sum\t5\t7\t9\nMean\t2.5\t3.5\t4.5\n", "\nSource: our lab\n"]
)
def test_totals_and_footnotes_are_left_out(saved, tail):
    data = fastfs.open(saved(GENES + tail))
    assert_array_equal(data.read(), [[1, 4], [2, 5], [3, 6]])
    assert "Left out" in data.notes[0]


def test_a_summary_is_no_sample(saved):
    with pytest.warns(FastfsWarning, match="Left out the rows 'Average'"):
        data = fastfs.open(saved(CLEAN.replace("s1", "Average,,300,2\ns1")))
    assert_array_equal(data.read(), VALUES)


@pytest.mark.parametrize(
    ("heading", "numbers", "place"),
    [
        ("Idx", range(1, 21), 0),
        ("No", range(6), 0),
        ("whatever", range(101, 121), 4),
        ("#", [3, 5, 6, 9], 1),
        ("Unnamed: 0.1", [3, 5, 60, 9], 1),
        ("Row number", [7, 2, 9], 4),
        ("mouse", np.arange(13) * 5 % 13 + 1, 0),
        ("X", np.arange(1, 21) * 3 // 2, 0),
    ],
)
@pytest.mark.parametrize("features_in", ["columns", "rows"])
def test_a_row_counter_holds_no_values(tmp_path, heading, numbers, place, features_in):
    values = np.random.default_rng(0).normal(size=(len(numbers), 6))
    frame = pd.DataFrame(values, columns=list("abcdef"))
    frame.insert(place, heading, numbers)
    frame.to_csv(tmp_path / "t.csv", index=False)
    data = fastfs.open(tmp_path / "t.csv", features_in=features_in)
    assert_array_equal(data.read(), values if features_in == "columns" else values.T)
    annotations = data.samples if features_in == "columns" else data.features
    assert list(annotations[heading].astype(int)) == [*numbers]
    assert repr(heading) in data.notes[0]


def test_counters_as_r_writes_them_and_beside_categories(saved):
    rows = "".join(f"{n},s{n},{n},{n % 3 / 2},{'uv'[n % 2]}\n" for n in range(1, 9))
    path = saved(",sample,X,X1,colour\n" + rows)
    assert list(fastfs.open(path).samples) == ["X", "colour"]
    assert list(fastfs.open(path, categorical=True).feature_names) == ["X1", "colour"]


def test_a_row_that_numbers_the_samples_is_no_feature(saved):
    data = fastfs.open(saved(GENES.replace("A\t", "Idx\t1\t2\t3\nA\t")))
    assert (list(data.feature_names), list(data.samples["Idx"])) == (["A", "B"], [1, 2, 3])


def test_measurements_are_not_taken_for_counters(saved):
    rows = "".join(f"{20 + 3 * n},{n // 2},{n},{n / 2},{n}\n" for n in range(14))
    with pytest.warns(FastfsWarning, match="could be ids"):
        assert fastfs.open(saved("age,dose,g1,g2,class\n" + rows)).shape == (14, 5)
    counter = saved("Idx,a\n1,0.5\n2,0.1\n3,7\n")
    assert fastfs.open(counter, feature_names=["Idx", "a"]).shape == (3, 2)


def test_wavelengths_are_a_header(tmp_path):
    values = np.random.default_rng(0).random((4, 12))
    pd.DataFrame(values, columns=400.5 + np.arange(12)).to_csv(tmp_path / "t.csv", index=False)
    assert_array_equal(fastfs.open(tmp_path / "t.csv").read(), values)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("s3,A,2\ns3,B,1\ns3,B,4", "several rows"),
        ("s3,A,2\ns4,A,2\ns4,B,3\ns5,A,1\ns5,B,1\ns1,C,2", "zeros or missing"),
    ],
)
def test_long_tables_with_two_readings_are_refused(saved, last, message):
    path = saved(f"sample,gene,value\ns1,A,5\ns1,B,1\ns2,A,9\ns2,B,3\n{last}\n")
    with pytest.raises(InputError, match=message):
        fastfs.open(path)
    assert fastfs.open(path, features_in="columns").shape[1] == 1


@pytest.mark.parametrize("note", ["plain", "long, thin, grey, bent"])
def test_stray_quotes_swallow_no_rows(saved, note):
    text = f'id\tnote\ta\nx\t"5 inch\t1\ny\t{note}\t2\nz\tnail 3"\t3\n'
    assert_array_equal(fastfs.open(saved(text)).read(), [[1], [2], [3]])


@pytest.mark.parametrize("index", [list("abcdef"), pd.RangeIndex(0, 12, 2, name="id")])
def test_parquet_beyond_the_budget_keeps_its_index(tmp_path, index):
    frame = pd.DataFrame(np.arange(12).reshape(6, 2) / 4, index, ["u", "v"])
    frame.to_parquet(tmp_path / "t.parquet")
    data = fastfs.open(tmp_path / "t.parquet", memory=1500)
    assert_array_equal(data.read(), frame)
    assert list(data.sample_names) == list(map(str, index))


def test_excel_and_parquet(saved, tmp_path):
    frame = pd.read_csv(saved(CLEAN), index_col=0)
    frame.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame(["About this file"]).to_excel(book, sheet_name="Cover", index=False)
        frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
    for source in (tmp_path / "t.parquet", tmp_path / "t.xlsx", frame, frame.reset_index()):
        data = fastfs.open(source)
        assert_array_equal(data.read(), VALUES)
        assert data.samples.to_dict() == frame[["class"]].to_dict()
    with pytest.raises(InputError, match="'Cover', 'Data'"):
        fastfs.open(tmp_path / "t.xlsx", key="Other")


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ("XFD1048576", " ", None),
        ("XFD2", " ", None),
        ("A20000", "checked", None),
        ("XFD20000", "x", "column 16,384 of row 20,000"),
        ("XFD1", "x", "column 16,384 of row 1\\."),
    ],
)
def test_a_far_cell_of_a_workbook(tmp_path, cell, value, message):
    values, book = np.arange(200).reshape(100, 2) / 4, openpyxl.Workbook()
    for row in [["id", "a", "b"], *([f"s{n}", *pair] for n, pair in enumerate(values))]:
        book.active.append(row)
    book.active[cell] = value
    book.save(tmp_path / "t.xlsx")
    if message:
        with pytest.raises(InputError, match=message):
            fastfs.open(tmp_path / "t.xlsx")
    else:
        assert_array_equal(fastfs.open(tmp_path / "t.xlsx").read(), values)


def test_genes_that_excel_made_dates_are_remarked_on(tmp_path):
    pd.DataFrame({"s1": [1, 2]}, ["TP53", datetime(2024, 3, 1)]).to_excel(tmp_path / "t.xlsx")
    with pytest.warns(FastfsWarning, match="2024-03-01"):
        fastfs.open(tmp_path / "t.xlsx", features_in="rows")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features_in": "row"}, "Did you mean 'rows'"),
        ({"format": "sas"}, "Unknown format"),
        ({"encoding": "utf-9"}, "Unknown encoding"),
        ({"key": "X"}, "no meaning"),
        ({"feature_names": ["a"]}, "1 feature names"),
        ({"feature_names": "symbol"}, "feature_names"),
        ({"sample_names": 3}, "sequence"),
        ({"samples": [1, 2]}, "path or a DataFrame"),
        ({"samples": "absent.csv"}, "absent.csv"),
    ],
)
def test_bad_options(saved, options, message):
    with pytest.raises(InputError, match=message):
        fastfs.open(saved(CLEAN), **options)
