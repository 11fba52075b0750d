"""Means and variances from uncompressed chunks, which are summed as they are stored."""

import os
import tracemalloc

import h5py
import numpy as np
import pytest

import fastfs
from fastfs.data.hdf5 import raw
from fastfs.data.matrix import PlainChunks
from fastfs.engine import stored_tiles
from fastfs.engine.stored_tiles import StoredTile
from fastfs.errors import InputError
from fastfs.positional_io import HAS_PREADV
from tests import twins

pytestmark = pytest.mark.filterwarnings("ignore::fastfs.FastfsWarning")


@pytest.fixture(autouse=True)
def many_steps_and_tiles(monkeypatch):
    monkeypatch.setattr(stored_tiles, "_STEP_BYTES", 10_000)
    monkeypatch.setattr(stored_tiles, "_ROWS", 120)
    monkeypatch.setattr(stored_tiles, "_FEWEST_VALUES", 0)


def write(path, X, chunks):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", data=X, chunks=chunks)
    return path


def rank_by_chunks(data, y, scores, **resources):
    reads, read = [], StoredTile.read_with
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(StoredTile, "read_with", lambda *call: reads.append(1) or read(*call))
        ranking = fastfs.rank(data, y, scores=scores, **resources)
    assert len(reads) > 1 or not HAS_PREADV
    return ranking


@pytest.mark.parametrize("chunks", [(1, 32), (23, 45), (40, 90), (64, 33)])
@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("shuffled", [True, False])
def test_against_the_twins_on_any_threads(tmp_path, chunks, classes, shuffled):
    X = twins.awkward_matrix(0, 250, 100, "f4", 0.0)
    X[:100, 3], X[:, 40], X[::7, 70], X[200:, 99] = np.nan, np.nan, np.nan, np.nan
    y = twins.shuffled_labels(0, 250, classes) if shuffled else np.arange(250) * classes // 250
    scores, path = ["t" if classes == 2 else "f"], write(tmp_path / "x.h5", X, chunks)
    one, five = (rank_by_chunks(path, y, scores, threads=count) for count in (1, 5))
    twins.assert_matches(one, twins.expected_columns(X, y, scores))
    for column in one:
        np.testing.assert_array_equal(one[column], five[column], column)


@pytest.mark.parametrize("unwritten", [0, 10])
def test_unlabelled_rows_and_chunks_out_of_order_or_unwritten(tmp_path, unwritten):
    random = np.random.default_rng(0)
    X, y = np.full((300, 130), 7, "f4"), twins.shuffled_labels(0, 300).astype(float)
    y[:130] = np.nan
    with h5py.File(tmp_path / "x.h5", "w") as file:
        stored = file.create_dataset("X", X.shape, X.dtype, chunks=(16, 40), fillvalue=7)
        for chunk in random.permutation(list(stored.iter_chunks()))[unwritten:]:
            stored[tuple(chunk)] = X[tuple(chunk)] = random.normal(size=X[tuple(chunk)].shape)
    expected = twins.expected_columns(X[130:], y[130:], ["t"])
    rank = fastfs.rank if unwritten else rank_by_chunks
    twins.assert_matches(rank(tmp_path / "x.h5", y, scores="t"), expected)


@pytest.mark.skipif(os.name == "nt", reason="an open file cannot be deleted")
def test_a_file_deleted_under_an_open_handle(tmp_path):
    X, y = twins.awkward_matrix(0, 250, 100, "f4"), twins.shuffled_labels(0, 250)
    with h5py.File(path := write(tmp_path / "x.h5", X, (23, 45))) as file:
        path.unlink()
        ranking = fastfs.rank(file["X"], y, scores="t")
    twins.assert_matches(ranking, twins.expected_columns(X, y, ["t"]))


def test_a_file_truncated_while_open(tmp_path):
    path = write(tmp_path / "x.h5", twins.awkward_matrix(0, 250, 100, "f4"), (23, 45))
    with fastfs.open(path) as data:
        data.read()
        os.truncate(path, 20_000)
        with pytest.raises(InputError, match="truncated"):
            fastfs.rank(data, twins.shuffled_labels(0, 250), scores="t")


@pytest.mark.skipif(not HAS_PREADV, reason="kernels cannot read files")
@pytest.mark.parametrize(("further", "cause"), [(50_000, "ends too soon"), (-50_000, "Invalid")])
def test_a_read_that_fails_names_the_cause(tmp_path, monkeypatch, further, cause):
    path = write(tmp_path / "x.h5", twins.awkward_matrix(0, 250, 100, "f4"), (23, 45))
    monkeypatch.setattr(raw, "PlainChunks", lambda file, at: PlainChunks(file, at + further))
    with pytest.raises(InputError, match=cause):
        fastfs.rank(path, twins.shuffled_labels(0, 250), scores="t")


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f8"])
def test_other_types(tmp_path, dtype):
    X = np.random.default_rng(0).integers(0, 200, (250, 100)).astype(dtype)
    path, y = write(tmp_path / "x.h5", X, (23, 45)), twins.shuffled_labels(0, 250)
    twins.assert_matches(rank_by_chunks(path, y, "t"), twins.expected_columns(X, y, ["t"]))


@pytest.mark.parametrize("classes", [2, 9])
def test_within_the_budget(tmp_path, monkeypatch, classes):
    monkeypatch.undo()
    X = np.random.default_rng(0).random((1500, 2000), "f4")
    path, y = write(tmp_path / "x.h5", X, (32, 64)), twins.shuffled_labels(0, 1500, classes)
    rank_by_chunks(path, y, "f", memory="3MB")
    tracemalloc.start()
    rank_by_chunks(path, y, "f", memory="3MB", threads=16)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6
