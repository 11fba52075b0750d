"""Chunks listed from the B-tree are those that h5py lists."""

from io import FileIO

import h5py
import numpy as np
import pytest

import fastfs
from fastfs.data.hdf5.chunk_tree import chunks_in_order
from fastfs.positional_io import PositionedFile


def listed(path):
    with h5py.File(path) as file, FileIO(path) as raw:
        node = file["X"]
        grid = tuple(-(-n // step) for n, step in zip(node.shape, node.chunks, strict=True))
        return chunks_in_order(node, PositionedFile(raw), grid)


@pytest.mark.parametrize("compression", [None, "lzf"])  # lzf skips the chunks that would grow.
@pytest.mark.parametrize(
    ("shape", "chunks"),
    [((5, 4), (5, 4)), ((1000,), (7,)), ((31, 50), (4, 3)), ((90, 140), (1, 2))],
)
def test_trees_of_one_to_three_levels(tmp_path, shape, chunks, compression):
    random = np.random.default_rng(0)
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        node = file.create_dataset("X", shape, "f8", chunks=chunks, compression=compression)
        node.attrs["note"] = "long " * 500
        for row in random.permutation(shape[0]):
            node[row] = random.random(shape[1:]) * (row % 3 > 0)
    with h5py.File(path) as file:
        expected = []
        file["X"].id.chunk_iter(lambda c: expected.append((c.byte_offset, c.size, c.filter_mask)))
    assert listed(path)[["position", "size", "mask"]].ravel().tolist() == expected


@pytest.mark.parametrize(("libver", "rows"), [("latest", 8), (("v108", "latest"), 8), (None, 6)])
def test_newer_formats_and_unwritten_chunks_are_left_to_h5py(tmp_path, libver, rows):
    X = np.arange(48.0).reshape(8, 6)
    X[rows:] = 0
    with h5py.File(path := tmp_path / "x.h5", "w", libver=libver) as file:
        file.create_dataset("X", X.shape, "f8", chunks=(2, 3))[:rows] = X[:rows]
    assert listed(path) is None
    with fastfs.open(path) as data:
        np.testing.assert_array_equal(data.read(), X)


@pytest.mark.parametrize(
    ("offset", "damage"),
    [(0, b"X"), (5, b"\1"), (6, b"\xff\xff"), (6, b"\7"), (32, b"\2"), (56, b"\xff" * 8)],
    ids=["signature", "level", "too many", "too few", "corner", "position"],
)
def test_a_damaged_tree_is_not_believed(tmp_path, offset, damage):
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        file.create_dataset("X", data=np.ones((8, 6)), chunks=(2, 3))
    assert listed(path) is not None
    content = bytearray(path.read_bytes())
    at = content.index(b"TREE\1") + offset
    content[at : at + len(damage)] = damage
    path.write_bytes(content)
    assert listed(path) is None
