"""Any layout, under any budget that is accepted, gives the result of an array in memory."""

import re
import tracemalloc
from functools import cache, partial
from itertools import product

import anndata
import h5py
import numpy as np
import pytest
from scipy import sparse

import fastfs
from fastfs.io.hdf5.stored import Hdf5Array
from fastfs.summaries import order
from tests import expect, twins

HEIGHT, WIDTH, SHORT, NARROW = 900, 1100, 330, 70
X = twins.awkward_matrix(0, HEIGHT, WIDTH, "f4", 0.02)
CHUNKS = {"contiguous": None, "square": (64, 64), "rows": (1, WIDTH), "columns": (HEIGHT, 1)}
JOBS = {
    "moments": (2, {"scores": "t,chi2"}),
    "classes": (9, {"scores": "f,info_gain"}),
    "order": (2, {"scores": "t,auc,mi,stump"}),
    "design": (2, {}),
    "continuous": (300, {"scores": "r"}),
}
#: A job's memory depends on the form of its blocks, so each job meets each form. A file's depends
#: on how it is read, so each file is read by tiles and by whole features.
CASES = [
    *product(["c", "fortran", "csr", "csc"], JOBS),
    *product(["contiguous", "csr file"], ["moments", "order"]),
    *product(["square", "columns", "csc file"], ["classes", "design"]),
    *product(["rows"], ["continuous", "order"]),
    *product(["csr file"], ["continuous", "design"]),
]


def in_every_layout(X, folder):
    found = {"c": X, "fortran": np.asfortranarray(X)}
    for name, chunks in CHUNKS.items():
        found[name] = folder / f"{name}.h5"
        with h5py.File(found[name], "w") as file:
            chunks = chunks and tuple(map(min, chunks, X.shape))
            file.create_dataset("X", data=X, chunks=chunks, compression=chunks and 1)
    for name in ("csr", "csc"):
        found[name] = sparse.csr_matrix(X).asformat(name)
        found[f"{name} file"] = folder / f"{name}.h5ad"
        anndata.AnnData(found[name]).write_h5ad(found[f"{name} file"])
    return found


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return in_every_layout(X, tmp_path_factory.mktemp("layouts"))


@pytest.fixture(scope="module")
def narrow_sources(tmp_path_factory):
    """Under the smallest budget, the work grows with rows × columns."""
    return in_every_layout(X[:SHORT, :NARROW].copy(), tmp_path_factory.mktemp("narrow"))


def run(data, job, height=HEIGHT, **options):
    classes, scores = JOBS[job]
    if job == "design":
        options["covariates"] = np.arange(height) % 7
    return fastfs.rank(data, twins.shuffled_labels(0, height, classes), **scores, **options)


@cache
def expected(job, height, width):
    return run(X[:height, :width], job, height)


def assert_same(ranking, job, height=HEIGHT):
    for column in (*ranking.scores, "n"):
        twins.assert_close(ranking[column], expected(job, height, len(ranking))[column], column)


@pytest.mark.parametrize(("layout", "job"), CASES)
@pytest.mark.slow
@expect.gaps
def test_the_smallest_budget_named_is_enough(narrow_sources, layout, job):
    within = partial(run, narrow_sources[layout], job, SHORT)
    with pytest.raises(fastfs.InputError, match="too small") as refusal:
        within(memory=1000)
    number, unit = re.search(r'memory="(\d+)(\w+)"', str(refusal.value)).groups()
    assert_same(within(memory=number + unit), job, SHORT)
    with pytest.raises(fastfs.InputError, match="too small"):
        within(memory=f"{int(number) - 2}{unit}")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.slow
def test_tall_data_fills_its_strips_within_the_budget(dtype, monkeypatch):
    tall = np.random.default_rng(0).normal(8, 1, (60_000, 32)).astype(dtype)
    y, budget, widths = twins.shuffled_labels(0, len(tall), 3), 64_000_000, []
    block_order = order.block_order
    fastfs.rank(tall[:, :8], y)  # Compiles and imports.

    def noting_width(block, request):
        widths.append(block.shape[1])
        return block_order(block, request)

    monkeypatch.setattr(order, "block_order", noting_width)
    tracemalloc.start()
    found = fastfs.rank(tall, y, memory=budget, threads=8, p_values="textbook")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert widths == [8] * 4
    assert peak < budget
    twins.assert_matches(found, twins.expected_columns(tall, y, found.scores))


@pytest.mark.parametrize(("layout", "job"), CASES)
@pytest.mark.slow
@expect.gaps
def test_threads_share_the_budget_and_change_no_bit(sources, layout, job):
    budget, result = 2_000_000, 400 * WIDTH
    one = run(sources[layout], job, memory=budget, threads=1)  # Compiles and imports too.
    tracemalloc.start()
    five = run(sources[layout], job, memory=budget, threads=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < budget + result
    assert_same_bits(one, five, job)


@pytest.mark.parametrize(("layout", "job"), CASES)
@expect.gaps
def test_threads_change_no_bit(sources, layout, job):
    assert_same_bits(*(run(sources[layout], job, threads=n) for n in (1, 5)), job)


def assert_same_bits(one, other, job):
    assert_same(one, job)
    for column in one:
        np.testing.assert_array_equal(one[column], other[column], column)


@expect.gaps
def test_a_result_that_fills_its_share_of_the_budget_still_has_many_rows(sources, monkeypatch):
    reads, read = [], Hdf5Array.read
    monkeypatch.setattr(Hdf5Array, "read", lambda *tile: reads.append(1) or read(*tile))
    assert_same(run(sources["contiguous"], "moments", memory="2MB"), "moments")
    assert len(reads) < HEIGHT / 2


@expect.gaps
def test_spill_files_go_to_tmpdir_and_leave_nothing(sources, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert_same(run(sources["rows"], "order", memory="1MB"), "order")
    assert list(tmp_path.iterdir()) == []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(fastfs.InputError, match="TMPDIR"):
        run(sources["rows"], "order", memory="1MB")
