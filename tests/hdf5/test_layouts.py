"""Every way of storing a matrix reads as h5py reads it."""

import multiprocessing
import pickle
import sys
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import h5py
import hdf5plugin
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import fastfs
from fastfs.io.hdf5 import raw
from fastfs.io.stores.opening import from_node
from fastfs_kernels.layout.chunks import fletcher32

FILTERS = [
    {},
    {"compression": "gzip"},
    {"shuffle": True},
    {"fletcher32": True},
    {"compression": "gzip", "shuffle": True, "fletcher32": True},
]
VALUES = np.random.default_rng(0).integers(0, 100, (37, 53)).astype("f4")


def write(path, values=VALUES, file_options=None, **options):
    with h5py.File(path, "w", **(file_options or {})) as file:
        file.create_dataset("X", data=values, **options)
    return path


def load(path, is_raw=None, **options):
    with fastfs.open(path, **options) as dataset:
        values = dataset.read()
        if is_raw is not None:
            assert isinstance(dataset.matrix._reader, raw.RawReader) == is_raw
        return values


def span(data, length):
    start = data.draw(st.integers(0, length - 1))
    return slice(start, data.draw(st.integers(start + 1, length)))


@settings(max_examples=250)
@given(
    data=st.data(),
    chunks=st.none()
    | st.tuples(st.sampled_from([1, 2, 7, 37, 64]), st.sampled_from([1, 5, 53, 60])),
    filters=st.sampled_from(FILTERS),
    dtype=st.sampled_from(["f4", "f8", ">f4", "f2", "u1", ">i2", "i8", "?"]),
    libver=st.sampled_from(["earliest", "latest"]),
    growing=st.sampled_from([(64, 64), (None, 64), (64, None), (None, None)]),
    sizes=st.sampled_from([(1 << 18, 1 << 14), (256, 256), (1024, 16)]),
)
def test_any_rectangle(tmp_path_factory, data, chunks, filters, dtype, libver, growing, sizes):
    values = VALUES.astype(dtype)
    options = {"chunks": chunks, "maxshape": growing, **filters} if chunks else {}
    path = write(tmp_path_factory.mktemp("any") / "x.h5", values, {"libver": libver}, **options)
    with pytest.MonkeyPatch.context() as patch, fastfs.open(path) as dataset:
        patch.setattr(raw, "BATCH_BYTES", sizes[0])
        patch.setattr(raw, "GAP_BYTES", sizes[1])
        patch.setattr("fastfs._utils.positional_io.GAP_BYTES", sizes[1])
        patch.setattr(raw, "LONG_ROW_BYTES", sizes[1])
        np.testing.assert_array_equal(dataset.read(), values)
        for _ in range(3):
            rows, columns = span(data, 37), span(data, 53)
            block = dataset.matrix.read(rows, columns)
            assert block.dtype == dataset.matrix.dtype
            np.testing.assert_array_equal(block, values[rows, columns])
        if (growing, libver) != ((64, None), "latest"):
            assert isinstance(dataset.matrix._reader, raw.RawReader)


@pytest.mark.parametrize("chunks", [None, (700, 300), (3, 5000)])
def test_many_pieces_and_long_gaps(tmp_path, chunks):
    values = np.arange(1500 * 5000, dtype="i4").reshape(1500, 5000)
    with fastfs.open(write(tmp_path / "x.h5", values, chunks=chunks)) as dataset:
        for tile in (np.s_[1:1499, 7:4990], np.s_[0:1500, 290:310]):
            np.testing.assert_array_equal(dataset.matrix.read(*tile), values[tile])


@pytest.mark.parametrize("length", [0, 1, 2, 721, 65536, 200_001])
@pytest.mark.parametrize("top", [1, 256, None])
def test_fletcher32_against_its_definition(length, top):
    data = np.random.default_rng(0).integers(0, top or 1, length, np.uint8) + np.uint8(
        255 * (not top)
    )
    low = high = 0
    for word in np.append(data, np.zeros(length % 2, np.uint8)).view(">u2").tolist():
        low += word
        low = (low & 65535) + (low >> 16)
        high += low
        high = (high & 65535) + (high >> 16)
    assert fletcher32(data) == high << 16 | low


@pytest.mark.parametrize("order", ["fsd", "sfd", "dsf", "fds"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_filters_in_any_order(tmp_path, order, dtype):
    plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plist.set_chunk((10, 11))
    for letter in order:
        {"f": plist.set_fletcher32, "s": plist.set_shuffle, "d": plist.set_deflate}[letter]()
    with h5py.File(tmp_path / "x.h5", "w") as file:
        space, kind = h5py.h5s.create_simple(VALUES.shape), h5py.h5t.py_create(dtype)
        h5py.Dataset(h5py.h5d.create(file.id, b"X", kind, space, plist))[:] = VALUES
    np.testing.assert_array_equal(load(tmp_path / "x.h5", is_raw=True), VALUES)


def test_skipped_filters_and_unwritten_chunks(tmp_path):
    chunk = VALUES[:10, :10].copy()
    with h5py.File(tmp_path / "x.h5", "w") as file:
        options = {"chunks": (10, 10), "compression": "gzip", "shuffle": True, "fillvalue": 7}
        node = file.create_dataset("X", (25, 30), "f4", **options)
        node.id.write_direct_chunk((0, 0), chunk.tobytes(), filter_mask=3)
        node.id.write_direct_chunk((10, 10), zlib.compress(chunk.tobytes()), filter_mask=1)
    expected = np.full((25, 30), 7, "f4")
    expected[:10, :10] = expected[10:20, 10:20] = chunk
    np.testing.assert_array_equal(load(tmp_path / "x.h5", is_raw=True), expected)


@pytest.mark.parametrize("options", [{}, {"chunks": (2, 2)}, {"compression": "gzip"}])
def test_nothing_written(tmp_path, options):
    path = write(tmp_path / "x.h5", None, shape=(5, 4), dtype="f4", fillvalue=3, **options)
    np.testing.assert_array_equal(load(path), np.full((5, 4), 3))


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "szip", "chunks": (8, 8)},
        {"scaleoffset": 0},
        {"file_options": {"userblock_size": 512}},
        {"file_options": {"userblock_size": 512}, "chunks": (8, 8)},
    ],
)
def test_left_to_h5py(tmp_path, options):
    np.testing.assert_array_equal(load(write(tmp_path / "x.h5", **options), is_raw=False), VALUES)


@pytest.mark.parametrize(
    "codec",
    [
        {"compression": "lzf"},
        hdf5plugin.Zstd(),
        hdf5plugin.Blosc(),
        hdf5plugin.Blosc("zstd", shuffle=hdf5plugin.Blosc.BITSHUFFLE),
        hdf5plugin.Blosc("snappy"),
        hdf5plugin.LZ4(),
    ],
)
@pytest.mark.parametrize("more", [{}, {"shuffle": True, "fletcher32": True}])
@pytest.mark.parametrize("chunks", [(9, 20), (100, 150)])
def test_codecs(tmp_path, codec, more, chunks):
    values = np.tile(VALUES, (3, 3))
    values.view("u4")[:20] = np.random.default_rng(0).integers(
        0, 2**30, (20, 159)
    )  # Cannot shrink.
    path = write(tmp_path / "x.h5", values, chunks=chunks, **codec, **more)
    np.testing.assert_array_equal(load(path, is_raw=codec != hdf5plugin.LZ4()), values)


def test_lzf_without_imagecodecs(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    path = write(tmp_path / "x.h5", compression="lzf")
    np.testing.assert_array_equal(load(path, is_raw=False), VALUES)


def test_type_with_padding_bits(tmp_path):
    kind = h5py.h5t.STD_I32LE.copy()
    kind.set_precision(16)
    kind.set_offset(8)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        space = h5py.h5s.create_simple(VALUES.shape)
        h5py.Dataset(h5py.h5d.create(file.id, b"X", kind, space))[:] = VALUES.astype("i4")
    np.testing.assert_array_equal(load(tmp_path / "x.h5", is_raw=False), VALUES)


def test_too_many_chunks_to_list(tmp_path, monkeypatch):
    monkeypatch.setattr(raw, "MOST_CHUNKS", 100)
    path = write(tmp_path / "x.h5", chunks=(1, 2))
    np.testing.assert_array_equal(load(path, is_raw=False), VALUES)


def test_values_in_other_files(tmp_path):
    write(tmp_path / "source.h5", chunks=(8, 8), compression="gzip")
    layout = h5py.VirtualLayout(VALUES.shape, "f4")
    layout[:] = h5py.VirtualSource("source.h5", "X", VALUES.shape)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["link"] = h5py.ExternalLink("source.h5", "X")
        file.create_virtual_dataset("virtual", layout)
        storage = [(tmp_path / "values.bin", 0, h5py.h5f.UNLIMITED)]
        file.create_dataset("external", data=VALUES, external=storage)
    for key in ("link", "virtual", "external"):
        with fastfs.open(tmp_path / "x.h5", key=key) as dataset:
            copy = pickle.loads(pickle.dumps(dataset.matrix))
            np.testing.assert_array_equal(dataset.read(), VALUES)
        np.testing.assert_array_equal(copy.read(slice(0, 37), slice(0, 53)), VALUES)


@pytest.mark.parametrize("options", [{}, {"driver": "core", "backing_store": False}])
def test_unflushed_writes_are_seen(tmp_path, options):
    with h5py.File(tmp_path / "x.h5", "w", **options) as file:
        node = file.create_dataset("X", data=VALUES, chunks=(8, 8))
        file.flush()
        node[0, 0] = -1
        assert from_node(node).read()[0, 0] == -1
        if not options:
            assert load(tmp_path / "x.h5")[0, 0] == -1


def test_file_replaced_or_deleted_under_an_open_handle(tmp_path):
    with h5py.File(write(tmp_path / "x.h5")) as file:
        write(tmp_path / "other.h5", VALUES + 1).replace(tmp_path / "x.h5")
        np.testing.assert_array_equal(from_node(file["X"]).read(), VALUES)
        write(tmp_path / "other.h5", VALUES[:2]).replace(tmp_path / "x.h5")
        np.testing.assert_array_equal(from_node(file["X"]).read(), VALUES)
        (tmp_path / "x.h5").unlink()
        np.testing.assert_array_equal(from_node(file["X"]).read(), VALUES)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("compression", ["gzip", "szip"])
def test_threads_forks_and_pickles(tmp_path, compression):
    with fastfs.open(write(tmp_path / "x.h5", chunks=(4, 4), compression=compression)) as dataset:
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(lambda _: (dataset.read() == VALUES).all(), range(20)))
        child = multiprocessing.get_context("fork").Process(
            target=lambda: np.testing.assert_array_equal(dataset.read(), VALUES)
        )
        child.start()
        child.join()
        assert child.exitcode == 0
        pickled = pickle.dumps(dataset.matrix)
    assert len(pickled) < 1500
    np.testing.assert_array_equal(
        pickle.loads(pickled).read(slice(3, 9), slice(0, 53)), VALUES[3:9]
    )


@pytest.mark.parametrize("format", ["csr", "csc"])
@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "lzf"}, *({"chunks": (n,), **f} for n in (7, 500_000) for f in FILTERS)],
)
def test_sparse_group(tmp_path, format, options):
    dense = VALUES * (VALUES > 60)
    matrix = sparse.csr_array(dense).asformat(format)
    options = {**options, "maxshape": (None,)} if options else {}
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_group("counts").attrs["shape"] = matrix.shape
        for name in ("data", "indices", "indptr"):
            file["counts"].create_dataset(name, data=getattr(matrix, name), **options)
    with fastfs.open(tmp_path / "x.h5") as dataset:
        for stored in (dataset.matrix, pickle.loads(pickle.dumps(dataset.matrix))):
            assert stored.read(slice(0, 37), slice(0, 53)).format == format
            block = stored.read(slice(5, 30), slice(9, 40))
            np.testing.assert_array_equal(block.toarray(), dense[5:30, 9:40])


@pytest.mark.parametrize("chunks", [None, (2, 2), (64, 64), (400, 300), (400, 1), (1, 600)])
@pytest.mark.parametrize(
    "filters",
    [FILTERS[0], FILTERS[-1], {"compression": "lzf", "shuffle": True}, {"scaleoffset": 3}],
)
def test_a_read_holds_no_more_than_it_declares(tmp_path, chunks, filters):
    values = np.random.default_rng(0).random((400, 600), "f4")[: 40 if chunks == (2, 2) else None]
    options = {"chunks": chunks, **filters} if chunks else {}
    with fastfs.open(write(tmp_path / "x.h5", values, **options)) as dataset:
        matrix = dataset.matrix
        for shape in (matrix.shape, matrix.grain):
            tile = slice(0, shape[0]), slice(0, shape[1])
            matrix.read(*tile)
            tracemalloc.start()
            size = matrix.read(*tile).nbytes
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak <= size * matrix.read_copies + matrix.scratch + 16_000
