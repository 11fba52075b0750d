"""A file that cannot be read gives a message with its name and the cause, never a number."""

import os
import subprocess
import sys
import zlib

import h5py
import hdf5plugin
import numpy as np
import pytest
from scipy import sparse

import fastfs
from fastfs import InputError

VALUES = np.random.default_rng(0).random((40, 50), "f4")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.h5"


def write(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", **({"data": VALUES} | options))


def refused(path, cause, **options):
    with pytest.raises(InputError, match=cause) as refusal, fastfs.open(path, **options) as data:
        data.read()
    assert path.name in str(refusal.value)


@pytest.mark.parametrize("kept", [0, 5, 30, 1000, -1])
def test_truncated(path, kept):
    write(path)
    path.write_bytes(path.read_bytes()[:kept])
    refused(path, "truncated")


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}, {"compression": "szip"}])
@pytest.mark.parametrize("read_first", [False, True])
def test_truncated_or_rewritten_while_open(path, options, read_first):
    for change in (lambda: os.truncate(path, 0), lambda: path.write_bytes(bytes(20_000))):
        write(path, **options)
        with fastfs.open(path) as data:
            if read_first:
                data.read()
            change()
            with pytest.raises(InputError, match=r"study\.h5.*truncated"):
                data.read()


@pytest.mark.parametrize(
    "options",
    [{"compression": "gzip"}, {"fletcher32": True}, {"compression": "lzf", "fletcher32": True}],
)
def test_one_flipped_bit(path, options):
    write(path, chunks=(16, 16), **options)
    with h5py.File(path) as file:
        place = file["X"].id.get_chunk_info(1).byte_offset + 100
    content = bytearray(path.read_bytes())
    content[place] ^= 4
    path.write_bytes(content)
    refused(path, "corrupt")


@pytest.mark.parametrize("codec", [{"compression": "lzf"}, hdf5plugin.Zstd(), hdf5plugin.Blosc()])
@pytest.mark.parametrize("damage", ["cut", "stub", "overwritten", "shorter", "longer"])
@pytest.mark.parametrize("rows", [16, 320])
def test_damaged_chunks_of_other_codecs(path, codec, damage, rows):
    values, height = np.ones((rows, 16), "f4"), {"shorter": 15, "longer": 17}.get(damage, 16)
    with h5py.File(path, "w") as file:
        other = file.create_dataset("other", data=np.ones((height, 16), "f4"), chunks=True, **codec)
        chunk = other.id.read_direct_chunk((0, 0))[1]
        damaged = {"cut": chunk[:-3], "stub": chunk[:3], "overwritten": b"\xff" * len(chunk)}
        node = file.create_dataset("X", data=values, chunks=(16, 16), **codec)
        node.id.write_direct_chunk((0, 0), damaged.get(damage, chunk))
    refused(path, "corrupt.*chunk")


@pytest.mark.parametrize("length", [100, 1020, 1028, 5000])
def test_chunk_that_inflates_to_the_wrong_length(path, length):
    write(path, chunks=(16, 16), compression="gzip")
    with h5py.File(path, "r+") as file:
        file["X"].id.write_direct_chunk((0, 0), zlib.compress(bytes(length)))
    refused(path, "corrupt")


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("indptr", lambda a: a * 2, "out of range"),
        ("indptr", lambda a: a[::-1], "out of range"),
        ("indptr", lambda a: a[:-1], "offsets"),
        ("indptr", lambda a: a.astype("f8"), "integers"),
        ("indices", lambda a: a + 1, "out of range"),
        ("indices", lambda a: a - 1, "out of range"),
        ("indices", lambda a: a.astype("u8") + 2**63, "out of range"),
        ("data", lambda a: a[:-1], "out of range"),
        ("data", lambda a: a.reshape(40, 50), "not a vector"),
        ("shape", lambda a: [40, 10**12], "too large"),
        ("shape", lambda a: [np.nan, 50], "corrupt"),
        ("shape", lambda a: 3, "shape"),
    ],
)
def test_bad_sparse_arrays(path, part, change, cause):
    matrix = sparse.csr_array(VALUES)
    parts = {name: getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")}
    with h5py.File(path, "w") as file:
        file.create_group("X").update(parts | {part: change(parts[part])})
    refused(path, cause)


@pytest.mark.parametrize("shape", [(10**9, 10**9), (3, 10**10), (10**6, 10**6)])
def test_absurd_shape(path, shape):
    write(path, data=None, shape=shape, dtype="f4", chunks=(1, 1000))
    refused(path, "too large")


def test_locked(path, monkeypatch):
    write(path)
    monkeypatch.delenv("HDF5_USE_FILE_LOCKING", raising=False)
    script = "import h5py, sys; file = h5py.File(sys.argv[1], 'r+'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as writer:
        writer.stdout.readline()
        try:
            refused(path, "locked.*HDF5_USE_FILE_LOCKING=FALSE")
        finally:
            writer.communicate(b"\n")


def test_missing_plugin(path):
    options = {"compression": 399, "allow_unknown_filter": True, "chunks": (40, 50)}
    write(path, data=None, shape=(40, 50), dtype="f4", **options)
    refused(path, "plugin.*399.*hdf5plugin")


def test_plugins_load_when_needed(path):
    write(path, **hdf5plugin.Zstd())
    script = "import fastfs, sys; print(fastfs.open(sys.argv[1]).read()[1, 2].item())"
    assert float(subprocess.check_output([sys.executable, "-c", script, path])) == VALUES[1, 2]


def test_missing_other_files(path):
    """HDF5 itself would give zeros for the last two."""
    layout = h5py.VirtualLayout(VALUES.shape, "f4")
    layout[:] = h5py.VirtualSource("gone.h5", "X", VALUES.shape)
    with h5py.File(path, "w") as file:
        file["X"] = h5py.ExternalLink("gone.h5", "X")
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("external", data=VALUES, external=path.with_suffix(".bin"))
    os.truncate(path.with_suffix(".bin"), 100)
    refused(path, r"links to gone\.h5")
    refused(path, r"gone\.h5 is missing", key="virtual")
    refused(path, r"study\.bin is missing or truncated", key="external")


def write_old_h5ad(path):
    records = np.rec.fromarrays([np.arange(50).astype("S"), np.arange(50) % 2], names="index,y")
    with h5py.File(path, "w") as file:
        file.update(X=VALUES, obs=records[:40], var=records)


@pytest.mark.parametrize("name", ["layers", "obsm", "uns"])
def test_a_dataset_where_a_group_belongs_is_passed_over(path, name):
    write_old_h5ad(path)
    with h5py.File(path, "r+") as file:
        file.create_dataset(name, (10**10,), "i8", chunks=True)
    with fastfs.open(path) as data:
        np.testing.assert_array_equal(data.read(), VALUES)


def test_a_node_of_the_wrong_kind(path):
    write_old_h5ad(path)
    with h5py.File(path, "r+") as file:
        file["uns/y_categories"] = np.dtype("i8")
    refused(path, "corrupt")


def test_few_labels_for_a_vast_matrix_are_refused_at_once(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", (10**8, 9), "f4", chunks=True)
        file["y"] = [0, 1] * 6
    with pytest.raises(InputError, match=r"12.*100,000,000"):
        fastfs.rank(path, "y")


def test_closed(path):
    write(path)
    with fastfs.open(path) as data, h5py.File(path) as file:
        node = file["X"]
    with pytest.raises(InputError, match="closed"):
        data.read()
    with pytest.raises(InputError, match="closed"):
        fastfs.open(node)
