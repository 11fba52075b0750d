"""A real cluster of processes on loopback gives the result of one machine."""

import contextlib
import io
import os
import pickle
import signal
import tracemalloc

import anndata
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import sparse
from sklearn.base import clone
from typer.testing import CliRunner

import fastfs
from fastfs import prepare
from fastfs.cli.app import app
from fastfs.data.views import Mapped
from fastfs.engine import cluster
from fastfs.io.hdf5.stored import Hdf5Array
from fastfs.select import Filter, HighlyVariable
from tests import expect, twins
from tests.servers import HttpServer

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
    with h5py.File(folder / "rows.h5", "w") as file:
        file.create_dataset("X", data=X, chunks=(1, 2000), compression="gzip")
    anndata.AnnData(sparse.csr_matrix(X)).write_h5ad(folder / "x.h5ad")
    return {
        "chunks": folder / "x.h5",
        "rows": folder / "rows.h5",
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


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    """Counts of cells, whose markers would take several times `BUDGET` if they could."""
    random, cells = np.random.default_rng(0), np.arange(2400)
    kind, donor = random.choice(3, len(cells), p=[0.6, 0.3, 0.1]), cells // 300
    rates = np.geomspace(0.05, 20, 600) * random.lognormal(0, 0.2, (3, 600))
    counts = random.poisson(rates[kind] * random.lognormal(0, 0.3, (len(cells), 1)))
    obs = pd.DataFrame({"kind": kind, "donor": donor, "treated": donor % 2}).rename("c{}".format)
    path = tmp_path_factory.mktemp("atlas") / "atlas.h5ad"
    data = anndata.AnnData(sparse.csr_matrix(counts, dtype="f4"), obs.astype("category"))
    data.write_h5ad(path, compression="gzip")
    return path


BUDGET = 16_000_000


def markers_and_pseudobulk(data, between=lambda: None, **options):
    markers = fastfs.markers(data, "kind", memory=BUDGET, **options)
    between()
    tested = fastfs.differential_expression(
        data, "treated", replicate="donor", memory=BUDGET, **options
    )
    return [*markers.values(), tested]


def test_an_atlas_from_a_path_and_a_url_here_and_on_the_cluster(client, atlas):
    def peak():
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    # These two also load the code, which is not part of a budget.
    expected, runs = markers_and_pseudobulk(atlas), [markers_and_pseudobulk(atlas, client=client)]
    textbook = fastfs.markers(atlas, "kind", scores="welch", p_values="textbook")[2]
    assert np.any(expected[2]["welch_p"] > 1.01 * textbook["welch_p"])  # They were calibrated.
    with HttpServer(atlas.parent) as server, fastfs.open(server.url(atlas)) as remote:
        client.run(lambda url: fastfs.open(url).close(), server.url(atlas))
        server.reset()
        client.run(lambda: tracemalloc.start())
        sent = []
        runs += [markers_and_pseudobulk(remote, lambda: sent.append(server.bytes), client=client)]
        assert max(client.run(peak).values()) < BUDGET
        assert sent[0] < 1.6 * atlas.stat().st_size  # The values twice, the indices once.
        for data in (atlas, server.url(atlas)):
            tracemalloc.start()
            runs += [markers_and_pseudobulk(data)]
            assert peak() < BUDGET
    for found in runs:
        for ours, theirs in zip(found, expected, strict=True):
            assert_same(ours, theirs)


def prepared(data, **options):
    data = prepare.filter_expression(data, min_samples=2000, **options)
    data = prepare.transform(data, "log1p", total=1e4, **options)
    return prepare.Standardize(**options).fit_transform(data)


def scores(selector, data):
    fitted = clone(selector).fit(data, "kind")
    assert fitted.client is selector.client and pickle.loads(pickle.dumps(fitted)).client is None
    return fitted.scores_


BIG_CALLS = {
    "sums": lambda data, **on: prepare.aggregate(data, ["donor", "kind"], **on).read(),
    "many means": lambda data, **on: prepare.aggregate(
        data, np.arange(2400) % 800, "mean", **on
    ).read(),
    "library sizes": lambda data, **on: prepare.library_sizes(data, "tmm", **on),
    "merged summaries": lambda data, **on: scores(Filter("f", p_values="textbook", **on), data),
    "by class": lambda data, **on: scores(Filter("auc", **on), prepared(data, **on)),
    "variable": lambda data, **on: scores(HighlyVariable(50, batch="donor", **on), data),
}


@pytest.mark.parametrize("name", BIG_CALLS)
def test_big_calls_leave_the_reading_to_the_workers(client, atlas, name, monkeypatch):
    expected, read, original = BIG_CALLS[name](atlas), [], Hdf5Array.read

    def counting(self, rows, columns):
        read.append(rows.stop - rows.start)
        return original(self, rows, columns)

    monkeypatch.setattr(Hdf5Array, "read", counting)
    twins.assert_close(BIG_CALLS[name](atlas, client=client, memory=BUDGET), expected)
    assert sum(read) < 300_000  # Of 1.7 million, for guessing their scale.


@pytest.mark.parametrize(
    "words",
    ["rank --top 20 --standardize", "de --top 20", "select -k 20 --transform log-cpm"],
    ids=lambda words: words.split()[0],
)
def test_the_commands_take_a_scheduler(client, counts_file, words, monkeypatch):
    name, *options = words.split()
    command = [name, str(counts_file), "--label", "y", *options]
    local = CliRunner().invoke(app, command)
    if name == "select":  # The others look for swapped samples on this machine.
        monkeypatch.setattr("fastfs.engine.tasks.in_threads", None)
    tasks, in_order = [], cluster._in_order
    monkeypatch.setattr(cluster, "_in_order", lambda *given: tasks.append(1) or in_order(*given))
    remote = CliRunner().invoke(app, [*command, "--scheduler", client.scheduler.address])
    assert len(tasks) > 1 and remote.exit_code == 0
    tables = (pd.read_table(io.StringIO(run.stdout), index_col=0) for run in (remote, local))
    pd.testing.assert_frame_equal(*tables, rtol=1e-9)


@pytest.mark.parametrize(("source", "score"), [("chunks", "t"), ("csr file", "auc")])
@expect.gaps
def test_a_worker_killed_mid_run(client, sources, source, score, tmp_path):
    """Once while tiles are merged, and once while it has its share of an exchange."""
    (fuse := tmp_path / "fuse").touch()
    here = os.getpid()

    def killing(block, rows, columns):
        if columns.start and os.getpid() != here:
            with contextlib.suppress(FileNotFoundError):
                fuse.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    client.wait_for_workers(2)
    with fastfs.open(sources[source]) as data:
        data = data.with_matrix(Mapped(data.matrix, killing, dtype=X.dtype, keeps_zeros=True))
        ranking = fastfs.rank(data, Y, scores=score, client=client, memory="4MB")
    assert not fuse.exists()
    assert_same(ranking, fastfs.rank(X, Y, scores=score))
