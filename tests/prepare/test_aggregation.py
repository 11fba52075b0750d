import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fastfs
from fastfs import FastfsWarning, InputError
from fastfs.data.blocks import to_dense
from fastfs.io.inputs import as_dataset
from fastfs.prepare import Impute, aggregate, collapse_features, filter_expression, transform

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(0.7, (200, 90))
CELLS = pd.DataFrame({"donor": RANDOM.integers(1, 5, 200), "kind": RANDOM.choice(["B", "T"], 200)})
CELLS = CELLS.assign(sex=np.where(CELLS["donor"] > 2, "f", "m"), depth=COUNTS.sum(1))


@pytest.mark.parametrize("how", ["sum", "mean"])
def test_aggregate_is_a_groupby(layout, how):
    cells = as_dataset(layout(COUNTS)).with_annotations(CELLS)
    found = aggregate(cells, ["donor", "kind"], how, memory="120KB")
    expected = pd.DataFrame(COUNTS).groupby([CELLS["donor"], CELLS["kind"]]).agg(how)
    np.testing.assert_allclose(found.read(), expected)
    assert list(found.sample_names) == [f"{donor}_{kind}" for donor, kind in expected.index]
    assert found.annotation_names == ["donor", "kind", "sex"]
    assert "".join(found.samples["sex"]) == "mmmmffff"


def test_groups_come_as_a_column_values_or_a_table():
    expected = pd.DataFrame(COUNTS).groupby(CELLS["kind"]).sum()
    frame = pd.DataFrame(COUNTS).add_prefix("g")
    for data, by in (
        (frame.assign(kind=CELLS["kind"]), "kind"),
        (COUNTS, list(CELLS["kind"])),
        (frame, CELLS["kind"].astype("category")),
        (frame, CELLS[["kind"]]),
    ):
        np.testing.assert_array_equal(aggregate(data, by).read(), expected)
    only_b = as_dataset(COUNTS).with_annotations(CELLS).where("kind", "B")
    np.testing.assert_array_equal(aggregate(only_b, "kind").read(), expected[:1])


def test_missing_values_and_keys(layout):
    values = layout(np.array([[1, np.nan, np.nan], [3, 4, np.nan], [5, 0, 1], [9, 9, 9]]))
    with pytest.warns(FastfsWarning, match="Left out 1 sample without 'group'"):
        means = aggregate(values, ["a", "a", "b", None], "mean")
    np.testing.assert_array_equal(means.read(), [[2, 4, np.nan], [5, 0, 1]])
    with pytest.raises(InputError, match="1 sum would lack"):
        aggregate(values, list("aabb"))
    filled = Impute("zero").fit_transform(values)
    np.testing.assert_array_equal(aggregate(filled, list("aabb")).read()[0], [4, 4, 0])


def test_scale_and_library_sizes_carry_over():
    filtered = filter_expression([[1, 9], [1, 5], [2, 7]], min_value=5)
    assert aggregate(filtered, [0, 0, 1]).library_sizes.tolist() == [16, 9]
    logged = transform(filtered, "log2")
    assert aggregate(logged, [0, 0, 1], "mean").scale == logged.scale
    with pytest.raises(InputError, match=r"Cannot sum values that are log2\(x\)"):
        aggregate(logged, [0, 0, 1])


def test_a_file_is_summed_within_the_budget(tmp_path):
    np.save(tmp_path / "cells.npy", np.ones((4000, 1000), np.float32))
    with fastfs.open(tmp_path / "cells.npy") as cells:
        aggregate(COUNTS, CELLS["kind"])
        tracemalloc.start()
        sums = aggregate(cells, np.arange(4000) % 4, memory="3MB")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (sums.read() == 1000).all() and peak < 4e6


@pytest.mark.parametrize("how", ["highest", "mean", "sum"])
def test_probes_collapse_to_genes(layout, how):
    values = np.array([[1.0, 5, 2, 7, 0], [3, 7, 2, 7, 4]])
    symbols = pd.Series({"p5": "B", "p4": "---", "p3": "A", "p2": "B", "p1": "B"})
    probes = as_dataset(layout(values)).with_names(["p1", "p2", "p3", "p4", "p5"], ["s1", "s2"])
    with pytest.warns(FastfsWarning, match="Left out 1 feature without a 'symbol'"):
        genes = collapse_features(probes.with_features(symbols.to_frame("symbol")), how=how)
    found = pd.DataFrame(to_dense(genes.read()), genes.sample_names, genes.feature_names)
    assert found["A"].to_dict() == {"s1": 2, "s2": 2}
    expected = {"highest": [5, 7], "mean": [2, 14 / 3], "sum": [6, 14]}[how]
    np.testing.assert_allclose(found["B"], expected)
    assert how != "highest" or genes.features["probe"].to_dict() == {"B": "p2", "A": "p3"}
    with pytest.raises(InputError, match="--features"):
        collapse_features(probes)
