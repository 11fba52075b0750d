"""A real cluster of processes on loopback gives the result of one machine."""

import io
import os
import signal

import anndata
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import sparse
from typer.testing import CliRunner

import fastfs
from fastfs.cli.app import app
from fastfs.engine import cluster
from tests import expect, twins

X, Y = twins.awkward_matrix(0, 300, 2000, "f4", 0.02), twins.shuffled_labels(0, 300)


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with h5py.File(folder / "x.h5", "w") as file:
        file.create_dataset("X", data=X, chunks=(50, 100), compression="gzip")
        file["y"] = Y
    anndata.AnnData(sparse.csr_matrix(X)).write_h5ad(folder / "x.h5ad")
    return {
        "chunks": folder / "x.h5",
        "csr file": folder / "x.h5ad",
        "array": X,
        "csr": sparse.csr_array(X),
        "dask": da.from_array(X, chunks=(70, 450)),
    }


def assert_same(ranking, expected):
    for column in expected:
        if expected[column].dtype == object:
            assert ranking[column].tolist() == expected[column].tolist(), column
        else:
            twins.assert_close(ranking[column], expected[column], column)


@pytest.mark.parametrize("scores", ["t,chi2", "t,auc,mi"])
@expect.gaps
def test_every_source(client, sources, scores):
    expected = fastfs.rank(X, Y, scores=scores)
    for data in sources.values():
        assert_same(fastfs.rank(data, Y, scores=scores, client=client, memory="4MB"), expected)
    assert_same(fastfs.rank(sources["dask"], Y, scores=scores), expected)


@expect.gaps
def test_markers_permutations_and_views(client, sources):
    path, y = sources["chunks"], twins.shuffled_labels(0, 300, 3)
    assert_same(fastfs.markers(path, y, client=client)[1], fastfs.markers(X, y)[1])
    ours = fastfs.permutation_test(path, Y, permutations=50, client=client)
    assert_same(ours, fastfs.permutation_test(X, Y, permutations=50))
    with fastfs.open(path) as data:
        scaled = fastfs.prepare.Softmax().fit_transform(data)
        assert_same(fastfs.rank(scaled, Y, client=client), fastfs.rank(scaled, Y))


COUNTS = np.random.default_rng(0).poisson(np.geomspace(0.5, 500, 2000), (300, 2000)).astype("i4")


@pytest.fixture(scope="module")
def counts_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("counts") / "counts.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("X", data=COUNTS, chunks=(50, 100))
        file["y"] = Y
    return path


@pytest.mark.parametrize(
    "options",
    [{"lfc": 0.01}, {"normalize": "median-ratio"}, {"replicate": np.arange(300) % 7}],
    ids=["treat", "median-ratio", "pseudobulk"],
)
def test_differential_expression(client, counts_file, options):
    expected = fastfs.differential_expression(COUNTS, Y, **options)
    for data in (counts_file, sparse.csr_array(COUNTS)):  # Too large to be loaded.
        found = fastfs.differential_expression(data, Y, client=client, memory="6MB", **options)
        assert_same(found, expected)
        twins.assert_close(found.libraries, expected.libraries)


@pytest.mark.parametrize("name", ["rank", "de"])
def test_the_commands_take_a_scheduler(client, counts_file, name, monkeypatch):
    tasks, in_order = [], cluster._in_order
    monkeypatch.setattr(cluster, "_in_order", lambda *given: tasks.append(1) or in_order(*given))
    command = [name, str(counts_file), "--label", "y", "--top", "20"]
    local = CliRunner().invoke(app, command)
    assert not tasks
    remote = CliRunner().invoke(app, [*command, "--scheduler", client.scheduler.address])
    assert tasks and remote.exit_code == 0
    tables = (pd.read_table(io.StringIO(run.stdout), index_col=0) for run in (remote, local))
    pd.testing.assert_frame_equal(*tables, rtol=1e-9)


@pytest.mark.parametrize("scores", ["t", "auc"])
@expect.gaps
def test_a_worker_killed_mid_run(client, sources, scores, monkeypatch):
    client.wait_for_workers(2)
    victims, in_order = list(client.run(os.getpid).values())[:1], cluster._in_order

    def killing(*arguments):
        for result in in_order(*arguments):
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)
            yield result

    monkeypatch.setattr(cluster, "_in_order", killing)
    ranking = fastfs.rank(sources["chunks"], Y, scores=scores, client=client, memory="1MB")
    assert victims == []
    assert_same(ranking, fastfs.rank(X, Y, scores=scores))
    assert np.isfinite(ranking[scores]).any()
