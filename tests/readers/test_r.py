"""Objects that R saved. written/make.R made them."""

import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastfs
from fastfs import FastfsWarning, InputError
from fastfs.data.scale import COUNTS, Scale

WRITTEN = Path(__file__).with_name("written")
GENE, SAMPLE = np.arange(1, 25), np.arange(1, 7)[:, None]
VALUES = GENE * SAMPLE**2 % 47 + GENE
SAMPLES, GENES = [f"s{n}" for n in range(1, 7)], [f"g{n}" for n in GENE]


def assert_the_study(data, values=VALUES):
    assert_allclose(np.asarray(data), values, rtol=1e-15)
    assert (list(data.sample_names), list(data.feature_names)) == (SAMPLES, GENES)
    assert list(data.annotation("group")) == ["wt", "ko"] * 3
    assert list(data.annotation("group").cat.categories) == ["wt", "ko"]
    assert_array_equal(data.annotation("age"), [30, np.nan, 50, 60, 70, 80])


@pytest.mark.parametrize(
    ("name", "key", "values", "scale"),
    [
        ("summarized_experiment", None, VALUES, COUNTS),
        ("summarized_experiment", "tpm", VALUES / 2, None),
        ("deseq_data_set", None, VALUES, COUNTS),
        ("single_cell_experiment", None, VALUES, COUNTS),
        ("single_cell_experiment", "logcounts", np.log2(VALUES + 1), Scale("log", 2)),
        ("expression_set", None, VALUES, None),
        ("dge_list", None, VALUES, COUNTS),
        ("dge_list_offset", "raw", VALUES, COUNTS),
        ("seurat4", None, VALUES, COUNTS),
        ("seurat4", "RNA$data", np.log1p(VALUES), Scale("log", math.e)),
        ("seurat5", None, VALUES, COUNTS),
        ("seurat5", "data", np.log1p(VALUES), Scale("log", math.e)),
    ],
)
def test_experiments(name, key, values, scale):
    data = fastfs.open(WRITTEN / f"{name}.rds", key=key)
    assert_the_study(data, values)
    assert list(data.symbols) == [f"S{n}" for n in GENE]
    assert data.scale == scale


def test_an_offset_that_explains_the_counts_leaves_only_the_samples_sizes():
    data = fastfs.open(WRITTEN / "dge_list_offset.rds")
    rates = data.read() / data.samples[["offset_size"]].to_numpy()
    np.testing.assert_allclose(rates / rates[0], 1)


def test_other_assays_and_names():
    assert_array_equal(
        np.asarray(fastfs.open(WRITTEN / "seurat4.rds", key="ADT")), VALUES[:, :2] + 1
    )
    named = fastfs.open(WRITTEN / "deseq_data_set.rds", feature_names="symbol")
    assert named.feature_names[0] == "S1"


def test_a_workspace_is_data_and_sheet():
    assert_the_study(fastfs.open(WRITTEN / "workspace.rda", samples=WRITTEN / "workspace.rda"))


def test_each_class_of_column():
    with pytest.warns(FastfsWarning, match="columns 'root', 'nested', 'outcome' of"):
        data = fastfs.open(WRITTEN / "column_classes.rds")
    assert list(data.sample_names) == ["1", "2", "9"]
    features = {
        "real": [1.5, np.nan, 3.5],
        "whole": [np.nan, 2, 3],
        "flag": [1, np.nan, 0],
        "span": [7, 14, np.nan],
        "long": [5e9, np.nan, -1],
        "bands.red": [0.5, 1, 2],
        "bands.blue": [4, 5, 6.5],
    }
    np.testing.assert_equal(dict(zip(data.feature_names, data.read().T, strict=True)), features)
    assert data.samples.astype(object).where(data.samples.notna(), "").to_dict("list") == {
        "word": ["a", "", "a"],
        "level": [2, "", 1],
        "day": ["2020-02-29", "", "1969-12-31"],
        "stamp": ["2020-01-01 23:30:00", "", "2020-07-01 08:00:00"],
        "coded": ["female", "male", ""],
    }


def test_a_tibble_has_no_row_names():
    data = fastfs.open(WRITTEN / "tibble.rds")
    assert [*data.sample_names, *data.feature_names, *data.samples] == ["a", "b", "x", "day"]


@pytest.mark.parametrize(
    ("name", "key", "message"),
    [
        ("delayed", None, "class DelayedMatrix"),
        ("call", None, "holds no matrix"),
        ("raw_vector", None, "If R loads the file"),
        ("summarized_experiment", "fpkm", "'counts', 'tpm'"),
    ],
)
def test_a_sound_file_is_not_called_damaged(name, key, message):
    with pytest.raises(InputError, match=message) as refusal:
        fastfs.open(WRITTEN / f"{name}.rds", key=key)
    assert "corrupt" not in str(refusal.value)
