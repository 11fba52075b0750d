import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastfs
from fastfs import FastfsWarning, InputError

NAMES = ["s1", "007", "s10"]
VALUES = np.array([[1.0, 4], [2, 5], [3, 6]])
SHEET = "sample,group,age\ns10,c,30.5\ns1,a,10\n007,b,NA\n"
FRAME = pd.DataFrame({"sample": NAMES[::-1], "group": list("cba")})


@pytest.fixture
def genes(saved):
    return saved("gene,s1,007,s10\nA,1,2,3\nB,4,5,6\n", "genes.csv")


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        SHEET.replace(",", ";").replace(".", ","),
        "\ufeff" + SHEET.replace("\n", " \r\n"),
        "Samples of study 4\n\n" + SHEET,
        SHEET.removeprefix("sample,"),
        SHEET.replace("sample,group,age", "Sample ,GROUP, Age").replace("s1", "S1"),
        SHEET.replace("s10", ",,years\ns10") + "s1,a,10\ns99,z,1\n",
        SHEET.replace(",NA", ""),
        "age,group,file\n30.5,c,s10\n10,a,s1\n,b,007\n",
        ",patient,group,age,name\n1,p1,c,30.5,s10\n2,p1,a,10,s1\n3,p2,b,,007\n",
    ],
)
def test_sheets_are_joined_by_name_and_turn_the_table(saved, genes, text):
    data = fastfs.open(genes, samples=saved(text, "sheet.csv"))
    assert_array_equal(data.read(), VALUES)
    assert list(data.annotation("group")) == list("abc")
    assert_array_equal(data.annotation("age").to_numpy(float), [10, np.nan, 30.5])


def test_dataframes_and_workbooks_as_sheets(genes, tmp_path):
    FRAME.to_excel(tmp_path / "sheet.xlsx", index=False)
    indexed = FRAME.set_index("sample")
    for sheet in (FRAME, indexed, indexed["group"], tmp_path / "sheet.xlsx"):
        assert list(fastfs.open(genes, samples=sheet).samples["group"]) == list("abc")


def test_the_sheet_turns_arrays_and_plain_hdf5(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["X"], file["sample_names"] = VALUES.T, NAMES
    for data in (
        fastfs.open(tmp_path / "x.h5", samples=FRAME),
        fastfs.open(VALUES.T, sample_names=NAMES, samples=FRAME),
        fastfs.open(pd.DataFrame(VALUES.T, columns=NAMES), samples=FRAME),
    ):
        with data:
            assert_array_equal(data.read(), VALUES)
            assert list(data.samples["group"]) == list("abc")


def test_the_format_outranks_the_sheet(tmp_path):
    cells = anndata.AnnData(VALUES.T.copy(), var=pd.DataFrame(index=NAMES))
    cells.write_h5ad(tmp_path / "x.h5ad")
    for source in (cells, tmp_path / "x.h5ad"):
        with pytest.raises(InputError, match="features_in"):
            fastfs.open(source, samples=FRAME)


def test_samples_that_the_sheet_lacks_are_left_out(saved, genes):
    with pytest.warns(FastfsWarning, match="1 sample.*'007'.*Only the sheet has '7'"):
        data = fastfs.open(genes, samples=saved(SHEET.replace("007", "7"), "sheet.csv"))
    assert_array_equal(data.read(), VALUES[[0, 2]])
    assert list(data.samples["group"]) == ["a", "c"]


def test_conflicting_rows_are_refused(saved, genes):
    with pytest.raises(InputError, match=r"'s1' is in .* 2 times"):
        fastfs.open(genes, samples=saved(SHEET + "s1,b,10\n", "sheet.csv"))


@pytest.mark.parametrize("columns", [{"id": [1, 2, 3]}, {"id": NAMES}, {}])
def test_a_sheet_is_never_joined_by_position(columns):
    with pytest.raises(InputError, match="sample_names"):
        fastfs.open(VALUES, samples=pd.DataFrame(columns | {"y": [0, 1, 0]}))


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["Tumour", "normal", "tumour"], ["Tumour", "normal", "Tumour"]),
        (["é", "x", "e\u0301"], ["é", "x", "é"]),
    ],
)
def test_spellings_of_one_label(saved, genes, written, read):
    text = "id,y\n" + "".join(f"{n},{label}\n" for n, label in zip(NAMES, written, strict=True))
    with pytest.warns(FastfsWarning, match="letter case"):
        assert list(fastfs.open(genes, samples=saved(text, "sheet.csv")).samples["y"]) == read


def test_labels_that_only_look_missing_or_numeric(saved, genes):
    sheet = saved("id,drug,plate\ns1,None,01\n007,X,1\ns10,NA,02\n", "sheet.csv")
    found = fastfs.open(genes, samples=sheet).samples.fillna("gap")
    assert (list(found["drug"]), list(found["plate"])) == (["None", "X", "gap"], ["01", "1", "02"])


def test_a_workbook_of_several_sheets_gets_a_remedy_that_works(genes, tmp_path):
    with pd.ExcelWriter(tmp_path / "samples.xlsx") as book:
        for name in ("old", "new"):
            FRAME.to_excel(book, sheet_name=name, index=False)
    with pytest.warns(FastfsWarning, match="'old', 'new'.*pass that sheet as a DataFrame"):
        fastfs.open(genes, samples=tmp_path / "samples.xlsx")


def test_genotypes_stay_apart(saved, genes):
    sheet = saved("id,y\ns1,AA\n007,Aa\ns10,bb\n", "sheet.csv")
    assert list(fastfs.open(genes, samples=sheet).samples["y"]) == ["AA", "Aa", "bb"]


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"])
def test_a_spreadsheet_error_is_a_missing_value(saved, genes, error):
    text = SHEET.replace("b,NA", f"{error},{error}")
    found = fastfs.open(genes, samples=saved(text, "sheet.csv")).samples
    assert_array_equal(found["age"].to_numpy(), [10, np.nan, 30.5])
    assert found["group"].isna().tolist() == [False, True, False]


def ranked_with(column, name="age"):
    """The t statistics of random data, with a column of a sheet as the covariate."""
    X, names = np.random.default_rng(0).normal(size=(12, 3)), [f"s{n}" for n in range(12)]
    sheet = pd.DataFrame({"y": [0] * 6 + [1] * 6, "age": pd.Series(column, dtype=object)}).set_axis(
        names
    )
    data = fastfs.open(X, sample_names=names, samples=sheet)
    return fastfs.rank(data, "y", scores="t", covariates=name)["t"]


@pytest.mark.parametrize("stray", ["#DIV/0!", "unknown", ">90", "4O", "45 y"])
@pytest.mark.parametrize(
    "ages",
    [[44.5, 52.5, 28.5] * 4, ["44,5", "52,5", "28,5"] * 4, ["0", "17", "40", "63"] * 3],
)
def test_stray_text_does_not_make_a_measurement_a_factor(stray, ages):
    with pytest.raises(InputError, match=f"age holds numbers, but also '{stray}'.*C\\(age\\)"):
        ranked_with([stray, *ages[1:]])
    assert np.isfinite(ranked_with([stray, *ages[1:]], "C(age)")).all()


@pytest.mark.parametrize(
    "column",
    [["vehicle", "0.1", "1", "10"] * 3, ["pilot", *(["1", "2", "3"] * 4)[1:]]],
)
def test_doses_and_numbered_batches_may_have_a_word_among_them(column):
    assert_array_equal(ranked_with(column), ranked_with(column, "C(age)"))


def test_a_cls_file_that_two_tools_read_differently_is_refused(saved, genes):
    with pytest.raises(InputError, match=r"GenePattern.*GSEA"):
        fastfs.open(genes, samples=saved("3 2 1\n# ill well\n1 0 0\n", "y.cls"))
    data = fastfs.open(genes, samples=saved("3 2 1\n# ill well\n0 1 0\n", "y.cls"))
    assert list(data.samples["class"]) == ["ill", "well", "ill"]
