"""Listing a dataset's chunks from its version 1 B-tree, which is what nearly all files have.

h5py makes a Python object of each chunk, on one thread, and that takes a fifth as long as scanning
the chunks. The layout is that of sections III.A.1 and IV.A of the HDF5 File Format Specification.
"""

import struct
from math import prod

import h5py
import numpy as np

from fastfs.positional_io import PositionedFile
from fastfs.types import Array

#: An object header's version, and the size of its first messages. Then a message's type and size.
_HEADER, _MESSAGE = struct.Struct("<B7xI4x"), struct.Struct("<HH4x")
#: The layout message starts with its version and its class, chunked.
_LAYOUT, _CHUNKED, _LONGEST_HEADER = 8, b"\3\2", 1 << 16
#: A node's signature and type, its level, and how many children it has.
_NODE, _SIGNATURE = struct.Struct("<5sBH16x"), b"TREE\1"


def chunks_in_order(
    node: h5py.Dataset, file: PositionedFile, grid: tuple[int, ...]
) -> Array | None:
    """The `position`, `size` and filter `mask` of each chunk, as an array of the shape `grid`.

    None unless the tree lists every chunk once and in order. h5py then has to say what is wrong.
    """
    corner = ("corner", "<i8", (node.ndim + 1,))
    entry = np.dtype([("size", "<u4"), ("mask", "<u4"), corner, ("position", "<i8")])
    # `h5o.get_info` would walk along the tree's siblings, for ever if they are damaged.
    low, high = h5py.h5g.get_objinfo(node.id).objno
    try:
        root = _root(file, high << 32 | low)
        chunks = _leaves(file, root, entry, prod(grid)).reshape(grid)
    except (ValueError, OSError, OverflowError, struct.error):
        return None
    corners = np.indices(grid, sparse=True)
    in_order = all(
        (chunks["corner"][..., axis] == corners[axis] * length).all()
        for axis, length in enumerate(node.chunks)
    )
    return chunks if in_order and chunks["position"].min() > 0 else None


def _read(file: PositionedFile, position: int, size: int) -> bytearray:
    found = bytearray(size)
    file.read(memoryview(found), position)
    return found


def _root(file: PositionedFile, header: int) -> int:
    version, size = _HEADER.unpack(_read(file, header, _HEADER.size))
    if version != 1 or size > _LONGEST_HEADER:
        raise ValueError("another kind of header")
    messages, at = _read(file, header + _HEADER.size, size), 0
    while True:
        kind, length = _MESSAGE.unpack_from(messages, at)
        at += _MESSAGE.size
        if kind == _LAYOUT and messages.startswith(_CHUNKED, at):
            return int(struct.unpack_from("<3xq", messages, at)[0])
        at += length


def _leaves(file: PositionedFile, root: int, entry: np.dtype[np.void], most: int) -> Array:
    """Go down a level at a time. An entry is a key, and the position of a child or a chunk."""
    nodes, level = [root], _NODE.unpack(_read(file, root, _NODE.size))[1]
    while True:
        listed = bytearray()
        for position in nodes:
            signature, its_level, count = _NODE.unpack(_read(file, position, _NODE.size))
            listed += _read(file, position + _NODE.size, count * entry.itemsize)
            if (signature, its_level) != (_SIGNATURE, level) or len(listed) > most * entry.itemsize:
                raise ValueError("not a tree of these chunks")
        entries = np.frombuffer(listed, entry)
        if not level:
            return entries
        nodes, level = entries["position"].tolist(), level - 1
