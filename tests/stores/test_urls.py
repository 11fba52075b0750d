"""HDF5 and Zarr at URLs give the values of the file or a named error, and never a secret."""

import itertools
import json
import pickle
import subprocess
import sys
import threading
import traceback
import tracemalloc

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from typer.testing import CliRunner

import fastfs
from fastfs import InputError
from fastfs._utils.urls import without_secrets
from fastfs.cli.app import app
from fastfs.io.remote import url as urls
from tests import expect

pytestmark = expect.warnings_of(
    "zarr v3 autosharding", "Consolidated metadata is currently not", category="UserWarning"
)
VALUES = np.random.default_rng(0).normal(size=(200, 60)).astype("f4").clip(0)
LABELS = np.arange(200) % 2
SIGNED = "?X-Signature=hush%2Fhush%3D"


@pytest.fixture(autouse=True)
def retry_at_once(monkeypatch):
    monkeypatch.setattr(urls, "WAITS", (0, 0))


def cells(path, storage=sparse.csr_matrix, version=3):
    obs = pd.DataFrame({"kind": pd.Categorical(np.array(["a", "b"])[LABELS])}).rename("c{}".format)
    data = anndata.AnnData(storage(VALUES), obs, uns={"log1p": {"base": 2}})
    if path.suffix == ".h5ad":
        data.write_h5ad(path, compression="gzip")
    else:
        anndata.io.write_elem(zarr.open_group(path, mode="w", zarr_format=version), "/", data)
        zarr.consolidate_metadata(path)
    return path


def plain(path, values=VALUES, userblock_size=None, **layout):
    with h5py.File(path, "w", userblock_size=userblock_size) as file:
        file.create_dataset("X", data=values, **layout)
    return path


def refusal(match, function, *arguments, **options):
    """The error must be the named one, with no secret in it or in what it is chained to."""
    with pytest.raises(InputError, match=match) as caught:
        function(*arguments, **options)
    error = caught.value
    while error:
        assert "hush" not in repr(error) + "".join(traceback.format_exception_only(error))
        error = error.__cause__ or error.__context__


def assert_like_the_file(url, path, **options):
    with fastfs.open(url, **options) as data, fastfs.open(path) as local:
        copy = pickle.loads(pickle.dumps(data))
        pd.testing.assert_frame_equal(data.samples, local.samples)
        assert (data.scale, repr(data)) == (local.scale, repr(local))
        assert_array_equal(np.asarray(data), VALUES)
    assert_array_equal(np.asarray(copy), VALUES)
    assert list(copy.annotation("obs/kind")) == list(local.samples["kind"])


@pytest.mark.parametrize(
    ("name", "storage", "version"),
    [
        ("é x.h5ad", sparse.csr_matrix, 0),
        ("x.h5ad", np.asarray, 0),
        ("x.zarr", sparse.csr_matrix, 3),
        ("x.zarr", np.asarray, 2),
    ],
)
def test_anndata_behind_a_signed_link_and_a_header(http_server, tmp_path, name, storage, version):
    path = cells(tmp_path / name, storage, version)

    def as_a_private_bucket(request):
        there = (tmp_path / request.path[1:].partition("?")[0]).is_file() or "h5ad" in request.path
        allowed = request.path.endswith(SIGNED) and request.headers["Token"] == "hush"
        return None if allowed and there else 403

    http_server.fault, url = as_a_private_bucket, http_server.url(path) + SIGNED
    assert_like_the_file(url, path, storage_options={"headers": {"Token": "hush"}})
    refusal("access is denied", fastfs.open, url)


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"chunks": (7, 9)},
        {"chunks": (200, 1), "compression": "gzip"},
        {"chunks": (3, 4), "compression": "gzip", "shuffle": True, "fletcher32": True},
        {"chunks": (50, 20), "compression": "szip"},
        {"userblock_size": 1024},
    ],
    ids=str,
)
def test_any_rectangle_of_any_layout(http_server, tmp_path, layout):
    with fastfs.open(http_server.url(plain(tmp_path / "x.h5", **layout))) as data:
        copy = pickle.loads(pickle.dumps(data.matrix))
        for matrix, part in itertools.product(
            (data.matrix, copy), (np.s_[0:200, 0:60], np.s_[13:150, 5:6], np.s_[199:200, 11:47])
        ):
            assert_array_equal(matrix.read(*part), VALUES[part])


def test_sharded_zarr_and_chunks_of_zeros(http_server, tmp_path):
    values = VALUES * (np.arange(200) < 100)[:, None]
    zarr.create_array(tmp_path / "x", data=values, chunks=(25, 30), shards=(100, 60))
    with fastfs.open(http_server.url("x")) as data:
        assert_array_equal(data.matrix.read(slice(30, 160), slice(3, 9)), values[30:160, 3:9])


@pytest.mark.parametrize("layout", [{}, {"chunks": (20, 100)}], ids=str)
@pytest.mark.parametrize("score", ["t", pytest.param("auc", marks=pytest.mark.slow)])
def test_a_scan_reads_once_in_few_requests_within_its_budget(http_server, tmp_path, layout, score):
    values = np.random.default_rng(1).normal(size=(2000, 3000)).astype("f4")
    labels, path = np.arange(2000) % 2, plain(tmp_path / "x.h5", values, **layout)
    expected = fastfs.rank(path, labels, scores=score)[score]
    with fastfs.open(http_server.url(path)) as data:
        assert http_server.requests < 70  # Of 3,000 chunks.
        http_server.reset()
        tracemalloc.start()
        found = fastfs.rank(data, labels, scores=score, memory="40MB")[score]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert_allclose(found, expected, rtol=1e-9)
    assert peak < 40e6
    assert http_server.requests < 150  # Of 2,000 rows, or 3,000 chunks.
    assert http_server.bytes < 1.2 * values.nbytes


def test_many_names_take_few_requests(http_server, tmp_path):
    names = [f"AAACCTGAGCGTAGTG-{number}" for number in range(200_000)]
    X = sparse.csr_matrix((len(names), 2), dtype="f4")
    anndata.AnnData(X, pd.DataFrame(index=names)).write_h5ad(tmp_path / "x.h5ad")
    with fastfs.open(http_server.url(tmp_path / "x.h5ad")) as data:
        assert list(data.sample_names) == names
    assert http_server.requests < 50


def test_requests_go_several_at_a_time(http_server, tmp_path):
    values = np.arange(3 << 20, dtype="f4").reshape(-1, 1024)
    with fastfs.open(http_server.url(plain(tmp_path / "x.h5", values))) as data:
        all_three = threading.Barrier(3, timeout=20)
        http_server.fault = lambda request: all_three.wait() and None
        assert_array_equal(data.read(), values)


@pytest.mark.parametrize("name", ["x.h5ad", pytest.param("x.zarr", marks=pytest.mark.slow)])
def test_a_failed_request_is_made_again(http_server, tmp_path, name):
    path, seen, faults = cells(tmp_path / name), set(), itertools.cycle(["drop", "cut", 503, 429])

    def the_first_time(request):
        if (key := (request.path, request.headers["Range"])) not in seen:
            return seen.add(key) or next(faults)
        return None

    http_server.fault = the_first_time
    assert_like_the_file(http_server.url(path), path)


@pytest.mark.parametrize("name", ["x.h5ad", pytest.param("x.zarr", marks=pytest.mark.slow)])
def test_a_connection_that_is_lost_at_any_point_is_named(http_server, tmp_path, name):
    url = http_server.url(cells(tmp_path / name)).replace("//", "//me:hush@") + SIGNED

    def read():
        with fastfs.open(url) as data:
            data.read()

    read()
    for good in range(0, http_server.requests, 1 if name == "x.h5ad" else 7):
        http_server.reset()
        http_server.fault = lambda request, good=good: http_server.requests >= good and "drop"
        refusal(r"read http://127\.0\.0\.1:\d+/x\..*connection failed 3 times", read)


def test_a_read_through_h5py_names_a_lost_connection_too(http_server, tmp_path):
    tall = np.tile(VALUES, (10, 1))
    with fastfs.open(http_server.url(plain(tmp_path / "x.h5", tall, compression="szip"))) as data:
        http_server.fault = lambda request: "cut"
        refusal("connection failed", data.read)
        http_server.fault = lambda request: None
        assert_array_equal(data.read(), tall)


def test_a_server_that_ignores_ranges(http_server, tmp_path):
    http_server.fault = lambda request: "ignore range"
    url = http_server.url(plain(tmp_path / "x.h5")) + SIGNED
    refusal("does not send parts of files", fastfs.open, url)
    assert_like_the_file(
        http_server.url(cells(tmp_path / "x.zarr", version=2)), tmp_path / "x.zarr"
    )


@pytest.mark.parametrize("suffix", ["h5", "zarr"])
def test_a_file_that_changes_is_an_error(http_server, tmp_path, suffix):
    write = plain if suffix == "h5" else lambda path, values: zarr.save_array(path, values)
    write(tmp_path / "x", VALUES), write(tmp_path / "y", -VALUES)
    with fastfs.open(http_server.url("x") + SIGNED) as data:
        copy = pickle.loads(pickle.dumps(data))
        (tmp_path / "x").rename(tmp_path / "old"), (tmp_path / "y").rename(tmp_path / "x")
        refusal("changed after it was opened", data.read)
        refusal("changed after it was opened", copy.read)


def test_a_zarr_store_that_lacks_something(http_server, tmp_path):
    path = cells(tmp_path / "x.zarr", version=2)
    with fastfs.open(http_server.url(path)) as data:
        http_server.fault = lambda request: request.path.endswith("data/0") and 403
        refusal("access is denied", data.read)
        http_server.fault = lambda request: request.path.endswith("data/0") and 404
        refusal("its chunk X/data/0 is missing", data.read)
    (path / ".zmetadata").unlink()
    refusal("consolidate_metadata", fastfs.open, http_server.url(path))


@pytest.mark.parametrize("kind", ["virtual", "link"])
def test_values_in_other_files_are_refused(http_server, tmp_path, kind):
    other = plain(tmp_path / "other.h5", -VALUES)
    with h5py.File(plain(tmp_path / "x.h5"), "a") as file:
        layout = h5py.VirtualLayout(VALUES.shape, "f4")
        layout[:] = h5py.VirtualSource(other, "X", VALUES.shape)
        file.create_virtual_dataset("virtual", layout)
        file["link"] = h5py.ExternalLink(other, "X")
    refusal("other", fastfs.open, http_server.url("x.h5"), key=kind)


def test_what_cannot_be_at_a_url(http_server, tmp_path):
    (tmp_path / "x.csv").write_text("a,b\n1,2\n")
    url = http_server.url("x.csv") + SIGNED
    refusal("x.csv: only data in HDF5", fastfs.open, url)
    refusal("only data in HDF5", fastfs.open, url, format="csv")
    refusal("only data in HDF5", fastfs.open, VALUES, samples=url)
    refusal("only data in HDF5", fastfs.open_text, url)
    refusal("give a path, not a URL", fastfs.convert, VALUES, url)
    refusal("give a path, not a URL", fastfs.rank(VALUES, LABELS).save, url)
    refusal("no such file", fastfs.open, http_server.url("y.h5") + SIGNED)
    refusal("Protocol not known", fastfs.open, "nosuch://me:hush@place/x.h5")
    refusal("storage_options 'tokn'", fastfs.open, url, storage_options={"tokn": "hush"})
    refusal("for data at a URL", fastfs.open, VALUES, storage_options={"token": "hush"})


def test_several_urls(http_server, tmp_path):
    both = [http_server.url(cells(tmp_path / name)) + SIGNED for name in ("a.h5ad", "b.h5ad")]
    with fastfs.open(both) as data:
        assert_array_equal(np.asarray(data), np.vstack([VALUES, VALUES]))
        assert list(data.samples["file"].unique()) == ["a", "b"]
    refusal("listed twice", fastfs.open, both[:1] * 2)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("https://me:hu/s?h@x@host:8/a@b.h5?sig=hush#hush", "https://host:8/a@b.h5"),
        ("https://host:8/a@b.h5?by=me@hush", "https://host:8/a@b.h5"),
        ("https://hush@host/x", "https://host/x"),
        ("simplecache::s3://key:hush@bucket/x", "simplecache::s3://bucket/x"),
        ("C:/data/what?.h5", "C:/data/what?.h5"),
    ],
)
def test_without_secrets(given, shown):
    assert without_secrets(given) == shown
    assert str(InputError(f"No {given!r}, nor {given}.")) == f"No {shown!r}, nor {shown}."


def test_a_link_in_the_wrong_place_keeps_its_secrets(http_server, tmp_path):
    path = str(cells(tmp_path / "x.h5ad"))
    url = http_server.url(path).replace("//", "//me:hush@") + SIGNED
    refusal("Unknown sample annotation 'http://127", fastfs.rank, path, url)
    refusal("Unknown dataset of names", fastfs.open, path, feature_names=url)
    for words in ([url], ["demo", url], ["info", path, "--key", url]):
        said = CliRunner().invoke(app, words).output
        assert http_server.url(path) in said and "hush" not in said


@pytest.mark.slow
def test_the_command_line_keeps_secrets(http_server, tmp_path):
    url = http_server.url(cells(tmp_path / "x.h5ad")).replace("//", "//me:hush@") + SIGNED
    http_server.fault = lambda request: request.headers["Token"] != "hush" and 403
    options = "--storage-options=" + json.dumps({"headers": {"Token": "hush"}})
    outputs = ["--label", "kind", "--verbose", "--report", "r.html", "--output", "t.csv"]
    for words, status in (
        (["rank", url, options, *outputs], 0),
        (["info", url, options], 0),
        (["info", url, options[:-1]], 2),
    ):
        command = [sys.executable, "-m", "fastfs", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "hush" not in done.stdout + done.stderr
    assert http_server.url("x.h5ad") in (tmp_path / "r.html").read_text("utf-8")
    assert all(b"hush" not in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("name", ["x.h5ad", "x.zarr"])
def test_s3(s3, tmp_path, name):
    path = cells(tmp_path / name)
    url = s3.upload(path)
    assert_like_the_file(url, path, storage_options=s3.options)
    with fastfs.open(url, storage_options=s3.options) as data:
        expected = stats.ttest_ind(*(VALUES[side == LABELS].astype(float) for side in (1, 0)))
        assert_allclose(
            fastfs.rank(data, "kind", scores="t", positive="b")["t"], expected.statistic
        )
        s3.system.pipe(url if name == "x.h5ad" else f"{url}/X/data/zarr.json", bytes(10**6))
        refusal("changed after it was opened", data.read)
    refusal("no such file", fastfs.open, f"{url}2", storage_options=s3.options)
