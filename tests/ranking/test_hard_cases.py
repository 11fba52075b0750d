"""Inputs on which other tools have been reported wrong, in every storage."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from tests import expect
from tests.twins import assert_close

STORAGES = {"dense": np.asarray, "csr": sparse.csr_array, "csc": sparse.csc_array}


@pytest.fixture(scope="module")
def cases(real_data):
    return {case["id"]: case for case in json.loads((real_data / "hard-cases.json").read_text())}


def matrix_and_labels(case):
    if "counts" not in case:
        y = pd.Categorical(case["y"], case["categories"]) if "categories" in case else case["y"]
        return np.array(case["x"], case["dtype"]), y
    columns = [[np.repeat(*np.transpose(part)) for part in feature] for feature in case["counts"]]
    y = np.repeat([0, 1], [len(part) for part in columns[0]])
    return np.column_stack([np.concatenate(parts) for parts in columns]).astype(case["dtype"]), y


def check(case, data, y):
    for call in case["calls"]:
        ranking = fastfs.rank(data, y, p_values="textbook", **call["options"])
        for column, expected in call["expected"].items():
            assert_close(ranking[column], np.array(expected, float), (case["id"], column))
    return ranking


@pytest.mark.parametrize("storage", STORAGES)
@expect.no_variation
@expect.gaps
@expect.infinities
def test_every_case(cases, storage):
    assert len(cases) >= 14
    for case in cases.values():
        X, y = matrix_and_labels(case)
        check(case, STORAGES[storage](X), y)


def test_order_survives_underflowing_p(cases):
    X, y = matrix_and_labels(cases["p-underflow"])
    for by in ("t_p", "auc_p", "t_q"):
        assert fastfs.rank(X, y, by=by).order.tolist() == [1, 2, 0]


def test_duplicate_entries_add_up_and_stay_as_they_were(cases):
    case = cases["sparse-unsorted-and-duplicate"]
    raw = case["raw_sparse"]
    X = sparse.csr_matrix((np.array(raw["data"], float), raw["indices"], raw["indptr"]))
    check(case, X, case["y"])
    assert {name: getattr(X, name).tolist() for name in raw} == raw


@expect.no_variation
def test_every_chunk_shape(cases, tmp_path):
    case = cases["chunk-borders"]
    X, y = matrix_and_labels(case)
    for tall, wide in np.ndindex(X.shape):
        with h5py.File(tmp_path / "x.h5", "w") as file:
            file.create_dataset("X", data=X, chunks=(tall + 1, wide + 1))
        check(case, tmp_path / "x.h5", y)


def test_sheet_is_joined_by_name(cases, tmp_path):
    case = cases["sample-sheet-order"]
    frame = pd.DataFrame(case["x"], case["sample_ids"], ["a", "b"])
    sheet = pd.DataFrame(case["sample_sheet"], columns=["sample", "group"]).set_index("sample")
    check(case, frame, sheet["group"])
    frame.to_csv(tmp_path / "x.csv", index_label="sample")
    sheet.to_csv(tmp_path / "sheet.csv")
    check(case, fastfs.open(tmp_path / "x.csv", samples=tmp_path / "sheet.csv"), "group")


def test_names_survive_a_round_trip(cases, tmp_path):
    case = cases["awkward-names"]
    pd.DataFrame(case["x"], list("abcdef"), case["feature_names"]).T.to_csv(tmp_path / "x.csv")
    with pytest.warns(fastfs.FastfsWarning, match="1-Mar"):
        ranking = check(case, fastfs.open(tmp_path / "x.csv", features_in="rows"), case["y"])
    assert ranking.names.tolist() == case["feature_names"]
    ranking.save(tmp_path / "out.tsv")
    saved = [line.split("\t")[0] for line in (tmp_path / "out.tsv").read_text().splitlines()[1:]]
    assert saved == ranking.names[ranking.order].tolist()
