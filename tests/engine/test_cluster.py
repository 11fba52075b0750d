"""A real cluster of processes on loopback gives the result of one machine."""

import os
import signal
import subprocess
import sys

import anndata
import dask.array as da
import h5py
import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy import sparse

import fastfs
from fastfs.engine import cluster
from tests import twins

pytestmark = pytest.mark.filterwarnings("ignore::fastfs.FastfsWarning")

X, Y = twins.awkward_matrix(0, 300, 2000, "f4", 0.02), twins.shuffled_labels(0, 300)


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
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
        twins.assert_close(ranking[column], expected[column], column)


@pytest.mark.parametrize("scores", ["t,chi2", "t,auc,mi"])
def test_every_source(client, sources, scores):
    expected = fastfs.rank(X, Y, scores=scores)
    for data in sources.values():
        assert_same(fastfs.rank(data, Y, scores=scores, client=client, memory="4MB"), expected)
    assert_same(fastfs.rank(sources["dask"], Y, scores=scores), expected)


def test_markers_permutations_and_views(client, sources):
    path, y = sources["chunks"], twins.shuffled_labels(0, 300, 3)
    assert_same(fastfs.markers(path, y, client=client)[1], fastfs.markers(X, y)[1])
    ours = fastfs.permutation_test(path, Y, permutations=50, client=client)
    assert_same(ours, fastfs.permutation_test(X, Y, permutations=50))
    with fastfs.open(path) as data:
        scaled = fastfs.prepare.Softmax().fit_transform(data)
        assert_same(fastfs.rank(scaled, Y, client=client), fastfs.rank(scaled, Y))


def test_the_command_takes_a_scheduler(client, sources):
    command = [sys.executable, "-m", "fastfs", "rank", sources["chunks"], "--label", "y"]
    remote = subprocess.check_output([*command, "--scheduler", client.scheduler.address])
    assert remote == subprocess.check_output(command)


@pytest.mark.parametrize("scores", ["t", "auc"])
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
