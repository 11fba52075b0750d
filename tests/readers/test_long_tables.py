"""Long tables with further numeric columns, and the layouts that Olink exports."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastfs
from fastfs import InputError

NPX = np.arange(12).reshape(4, 3) / 4 - 1.25
SAMPLES, IDS, ASSAYS = ["1", "2", "3", "4"], ["OID1", "OID2", "OID3"], ["IL6", "TNF", "IL6"]


def written(frame, path, **options):
    if path.suffix == ".xlsx":
        frame.to_excel(path, index=False, **options)
    elif path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        frame.to_csv(path, sep=";", decimal=",", index=False, **options)
    return path


def assert_the_assays(data):
    assert_array_equal(data.read(), NPX)
    assert [*data.sample_names, *data.feature_names, *data.symbols] == SAMPLES + IDS + ASSAYS
    assert str(data.scale) == "log2(x)"
    assert any("1 control" in note for note in data.notes)


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_olink_long(tmp_path, suffix, typed):
    control = "PC" if typed else "CONTROL_SAMPLE_AS 1"
    rows = [
        (name, s, IDS[a], ASSAYS[a], f"plate{s % 2}", 0.5 + a + s % 2, NPX[s % 4, a])
        for a in range(3)
        for s, name in enumerate([*SAMPLES, control, control])
    ]
    headings = ["SampleID", "Index", "OlinkID", "Assay", "PlateID", "LOD", "NPX"]
    frame = pd.DataFrame(rows, columns=headings)
    if typed:
        frame["SampleType"] = np.where(frame["SampleID"] == "PC", "PLATE_CONTROL", "SAMPLE")
        inner = frame[frame["OlinkID"] == "OID1"].assign(OlinkID="OID9", AssayType="ext_ctrl")
        frame = pd.concat([frame.assign(AssayType="assay"), inner], ignore_index=True)
        frame = frame.rename(columns={"OlinkID": "olink_id", "NPX": "npx"})
    data = fastfs.open(written(frame, tmp_path / f"npx.{suffix}"))
    assert_the_assays(data)
    assert list(data.annotation("PlateID")) == ["plate0", "plate1"] * 2


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_olink_wide(tmp_path, suffix):
    rows = [
        ["A study", "NPX Manager 2.1"],
        ["NPX data"],
        ["Panel", *["Olink Demo"] * 6],
        ["Assay", *ASSAYS, "Plate ID", "QC Warning", "QC Deviation from median"],
        ["Uniprot ID", "P1", "P2", "P1"],
        ["OlinkID", *IDS],
        [],
        *([name, *row, "plate1", "Pass", 0.25] for name, row in zip(SAMPLES, NPX, strict=True)),
        ["CONTROL_SAMPLE_AS 1", 1.5, "No Data", 1.5, "plate1", "Pass", 0.25],
        [],
        ["LOD", 0.5, 0.5, 1.5],
        ["Missing Data freq.", "0%", "5%", "0%"],
    ]
    data = fastfs.open(written(pd.DataFrame(rows), tmp_path / f"npx.{suffix}", header=False))
    assert_the_assays(data)
    assert data.annotation_names == ["Plate ID", "QC Warning"]


def test_numbers_of_one_axis_are_annotations(tmp_path):
    wide = pd.DataFrame(NPX, columns=list("abc")).assign(sample=list("wxyz"), age=[30, 40, 50, 60])
    frame = wide.melt(["sample", "age"], var_name="Analyte", value_name="conc")
    frame["limit"] = np.repeat([0.1, 0.2, 0.4], 4)
    data = fastfs.open(written(frame, tmp_path / "long.csv"))
    assert_array_equal(data.read(), NPX)
    assert [*data.samples["age"], *data.features["limit"]] == [30, 40, 50, 60, 0.1, 0.2, 0.4]
    path = written(frame.assign(cv=frame["conc"] ** 2), tmp_path / "long.csv")
    with pytest.raises(InputError, match=r"key=.*'conc', 'cv'\."):
        fastfs.open(path)
    assert_array_equal(fastfs.open(path, key="cv").read(), NPX**2)
