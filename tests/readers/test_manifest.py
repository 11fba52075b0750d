"""Files as real tools wrote them, against what each format's usual reader gives."""

import csv
import warnings

import numpy as np
import pytest

import fastfs
from fastfs.data.blocks import to_dense

ROWS = {"features_in": "rows"}
MATLAB = ("BASEHOCK", "PCMAC", "leukemia", "lung_small", "lymphoma", "madelon")
FILES = {
    "benchmarks/alon_colon/derived_colon.csv": {},
    "benchmarks/khan_srbct/derived_srbct.csv": {},
    **{f"benchmarks/skfeature/{name}.mat": {} for name in MATLAB},
    "formats/10x_mtx/v2_hg19_chr21/matrix.mtx": {},
    "formats/10x_mtx/v3_filtered_feature_bc_matrix/matrix.mtx.gz": {},
    "formats/counts/pasilla_gene_counts.tsv": ROWS,
    "formats/excel/Data_Cortex_Nuclear.xls": {},
    "formats/featurecounts/hbr_uhr_chr22_featureCounts.txt": {},
    "formats/gct/all_aml_test.gct": {},
    "formats/gct/all_aml_train.gct": {},
    "formats/gct/test_p100.gct": {},
    "formats/geo/GSE42872_series_matrix.txt.gz": {},
    "formats/geo/GSE51280_series_matrix.txt.gz": {},
    "formats/r_write_table/gse14308_expression_matrix.tsv": ROWS,
    "text/svmlight/heart_scale": {},
    "text/newsgroups/mini_newsgroups.tar.gz": {"encoding": "latin-1"},
    "text/reuters_r8/r8-test-all-terms.txt": {},
    "text/reuters_r8/r8-train-all-terms.txt": {},
    "text/sms_spam/SMSSpamCollection": {},
}


@pytest.mark.parametrize("name", FILES)
def test_files_match_the_manifest(real_data, name):
    with (real_data / "manifest.tsv").open(encoding="utf-8") as file:
        entry = next(row for row in csv.DictReader(file, delimiter="\t") if row["path"] == name)
    is_text = entry["orientation"] == "one document per record"
    data = (fastfs.open_text if is_text else fastfs.open)(real_data / name, **FILES[name])
    values = data.read().data if is_text else to_dense(data.read()).astype(float)
    assert data.shape == (int(entry["samples"]), int(entry["features"]))
    assert np.nansum(values) == pytest.approx(float(entry["sum"]), rel=1e-8)
    assert np.isnan(values).sum() == int(entry["missing"])
    assert entry["first_feature"].removeprefix("index ") in ("", data.feature_names[0])
    assert entry["first_sample"] in ("", data.sample_names[0])
    if data.label:
        counts = [int(part.split("=")[1]) for part in entry["labels"].split(", ")]
        assert sorted(data.annotation(data.label).value_counts()) == sorted(counts)


def test_annotations_of_real_files(real_data):
    def counts(name, column, **options):
        return fastfs.open(real_data / name, **options).annotation(column).value_counts().to_dict()

    geo, gct = "formats/geo/GSE51280_series_matrix.txt.gz", real_data / "formats/gct"
    assert counts(geo, "pam50_call") == {"Basal": 19, "Her2": 2, "Normal": 3}
    assert counts(gct / "test_p100.gct", "pert_type") == {"ctrl_vehicle": 3, "trt_cp": 93}
    labels = gct / "all_aml_test.cls"
    assert counts(gct / "all_aml_test.gct", "class", samples=labels) == {"ALL": 21, "AML": 14}
    data = fastfs.open(gct / "all_aml_train.gct", samples=gct / "tmp.continuous.cls")
    assert list(data.annotation(data.label)) == list(data.read(["AFFX-BioB-5_st"])[:, 0])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("formats/gct/modzs_n25x50.gct", "15 rows of sample metadata"),
        ("formats/geo/GSE99709_series_matrix.txt.gz", "no data rows"),
        ("text/sms_spam/SMSSpamCollection", "open_text"),
    ],
)
def test_real_files_that_are_refused(real_data, name, message):
    warnings.filterwarnings("ignore", ".*mostly text")
    with pytest.raises(fastfs.InputError, match=message):
        fastfs.open(real_data / name)


def test_the_pasilla_sheet_shows_both_spellings(real_data):
    folder = real_data / "formats/counts"
    with pytest.raises(fastfs.InputError, match="'treated1fb' is 'treated1'"):
        fastfs.open(
            folder / "pasilla_gene_counts.tsv", samples=folder / "pasilla_sample_annotation.csv"
        )
