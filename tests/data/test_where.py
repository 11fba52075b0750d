"""Conditions keep the samples that pandas would, and the rest of a file is not read."""

import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import fastfs
from fastfs._utils.positional_io import PositionedFile
from fastfs.data.blocks import to_dense
from fastfs.data.kept_rows import reading_only
from fastfs.data.matrix import in_memory

SHEET = pd.DataFrame(
    {
        "age": [30, 50, np.nan, 70, 50],
        "share": np.array([0.1, 0.2, 0.3, 0.1, np.nan], "f4"),
        "tissue": ["liver", "lung", None, "skin", "liver"],
        "type": ["T, naive", "B", "T, naive", "<5", "a=b"],
        "stage": pd.Categorical(["low", "mid", "high", None, "mid"], ["low", "mid", "high"], True),
        "cluster": pd.Categorical(["2", "10", "1", "10", "2"]),
        "day": ["2024-01-05", "2024-11-01", "", "2023-12-31", "2024-02-01"],
        "seen": pd.to_datetime(["2024-01-05", None, "2024-01-06", "2024-01-05", "2023-01-05"]),
        "bmi>30": [True, False, True, False, False],
        "region": ["NA", "EU", None, "NA", "EU"],
        "topics": [["a", "b"], [], ["b"], ["c"], ["a"]],
    }
)
DATA = fastfs.open(np.eye(5)).with_annotations(SHEET)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("age>=50", [1, 3, 4]),
        (" AGE > 50 ", [3]),
        ("age<50", [0]),
        ("age<=5e1", [0, 1, 4]),
        ("age==50", [1, 4]),
        ("age!=50", [0, 3]),
        ("age!=0", [0, 1, 3, 4]),
        ("age=30,NA", [0, 2]),
        ("age!=NA", [0, 1, 3, 4]),
        ("share<=0.1", [0, 3]),
        ("share=0.1", [0, 3]),
        ("tissue=liver, lung", [0, 1, 4]),
        ("tissue!=liver,lung", [3]),
        ("type=T, naive", [0, 2]),
        ('type="T, naive",B', [0, 1, 2]),
        ("type=<5", [3]),
        ("type!=a=b", [0, 1, 2, 3]),
        ("stage>=mid", [1, 2, 4]),
        ("cluster<10", [0, 2, 4]),
        ("day<2024-02-01", [0, 3]),
        ("seen=2024-01-05,2023-01-05", [0, 3, 4]),
        ("seen!=2024-01-05", [2, 4]),
        ("bmi>30=true", [0, 2]),
        ("region=NA", [0, 3]),
        ("topics=b,c", [0, 2, 3]),
        ("topics!=a", [2, 3]),
        (["tissue=liver", "tissue=skin", "age>30", "age<70"], [4]),
    ],
)
def test_conditions(condition, rows):
    assert DATA.where(condition).rows.tolist() == rows


def test_a_view_may_lack_a_value():
    assert DATA.where("age<70").where("tissue!=skin,lung").rows.tolist() == [0, 4]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("age", "COLUMN=VALUE"),
        ("tissue=", "Unknown value of tissue"),
        ("tissue!=livre", "Did you mean 'liver'"),
        ("tissue=liver,lng", "Did you mean 'lung'"),
        ("tisue=liver", "Did you mean 'tissue'"),
        ("tissue>liver", "needs numbers, dates"),
        ("stage>late", "ordered categories"),
        ("age>old", "holds numbers"),
        ("age>100", "No samples"),
    ],
)
def test_slips(condition, cause):
    with pytest.raises(fastfs.InputError, match=cause):
        DATA.where(condition)


@given(st.data(), st.booleans(), st.integers(1, 40), st.sets(st.integers(0, 29), min_size=1))
def test_kept_rows_are_right_in_any_rectangle(data, is_sparse, gap, kept):
    values = np.random.default_rng(0).poisson(0.5, (30, 6)).astype("f4")
    source, rows = in_memory(sparse.csr_array(values) if is_sparse else values), np.sort([*kept])
    source.resident, source.least_gap = False, gap
    matrix = reading_only(source, rows)
    top, bottom, left, right = (
        edge
        for length in values.shape
        for edge in sorted(data.draw(st.sets(st.integers(0, length), min_size=2, max_size=2)))
    )
    block = matrix.read(slice(top, bottom), slice(left, right))
    rows = rows[(rows >= top) & (rows < bottom)]
    assert_array_equal(to_dense(block)[rows - top], values[rows, left:right])
    assert not is_sparse or block.nnz <= matrix.offsets[bottom] - matrix.offsets[top]


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("layout", ["csr", "contiguous", "chunks"])
def test_only_the_rows_that_are_kept_are_read(tmp_path, http_server, monkeypatch, layout, remote):
    values = np.random.default_rng(0).integers(1, 2**20, (4096, 1024)).astype("f4")
    donor, labels = np.arange(4096) // 256, np.arange(4096) % 2
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["donor"] = donor
        if layout == "csr":
            matrix = sparse.csr_array(values)
            file.create_group("X").attrs["shape"] = values.shape
            for name in ("data", "indices", "indptr"):
                file["X"].create_dataset(name, data=getattr(matrix, name), chunks=True)
        else:
            file.create_dataset("X", data=values, chunks=(64, 256) if layout == "chunks" else None)
    sizes, read = [], PositionedFile.read
    monkeypatch.setattr(
        PositionedFile, "read", lambda *given: sizes.append(len(given[1])) or read(*given)
    )
    kept = np.isin(donor, [2, 9])
    groups = [values[kept & (labels == side)].astype(float) for side in (1, 0)]
    with fastfs.open(http_server.url("x.h5") if remote else tmp_path / "x.h5") as data:
        view = pickle.loads(pickle.dumps(data.where("donor=2,9")))
        for score, expected in (
            ("t", stats.ttest_ind(*groups).statistic),
            ("auc", stats.mannwhitneyu(*groups).statistic / 256**2),
        ):
            sizes.clear(), http_server.reset()
            ranking = fastfs.rank(view, labels[kept], scores=score, p_values="textbook")
            assert_allclose(ranking[score], expected, rtol=1e-9, atol=1e-12)
            needed = values[kept].nbytes * (1 + (layout == "csr"))
            passes = 1 + (layout == "csr" and score == "auc")  # It is counted, and then regrouped.
            assert needed <= sum(sizes) + http_server.bytes <= 1.5 * passes * needed
        assert_array_equal(np.asarray(view), values[kept])
