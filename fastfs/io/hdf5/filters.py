"""The HDF5 filters that are undone here, outside HDF5's lock, and so on many threads at once."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TypeAlias

import deflate
import numpy as np
from h5py.h5z import FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_SHUFFLE

Bytes: TypeAlias = bytearray | memoryview

#: The filters that imagecodecs undoes, by their numbers in HDF5.
_CODECS = {32000: "LZF", 32001: "Blosc", 32015: "Zstd"}


class Pipeline:
    """The filters of one dataset. A chunk that does not decode raises `ValueError`."""

    def __init__(self, filters: list[int], itemsize: int, chunk_bytes: int) -> None:
        self._filters, self._itemsize, self._chunk_bytes = filters, itemsize, chunk_bytes
        #: The mask of a chunk that is stored as it is, since it would not shrink.
        self.all_skipped = (1 << len(filters)) - 1
        #: Each is given the data, and perhaps a place for its result.
        undo: dict[int, Callable[[Bytes, memoryview | None], Bytes]] = {
            FILTER_DEFLATE: self._inflate,
            FILTER_SHUFFLE: self._unshuffle,
            FILTER_FLETCHER32: self._verify,
        }
        for number in _CODECS.keys() & filters:
            decode = getattr(import_module("imagecodecs"), f"{_CODECS[number].lower()}_decode")
            undo[number] = partial(self._decompress, _CODECS[number], decode)
        self._steps = [(1 << place, undo[number]) for place, number in enumerate(filters)][::-1]

    def __reduce__(self) -> tuple[object, ...]:
        return Pipeline, (self._filters, self._itemsize, self._chunk_bytes)

    @staticmethod
    def knows(filters: list[tuple[int, tuple[int, ...]]], itemsize: int) -> bool:
        numbers = [number for number, _ in filters]
        compressors = sum(number in (FILTER_DEFLATE, *_CODECS) for number in numbers)
        return (
            len(set(numbers)) == len(numbers)
            and compressors <= 1  # What lies between two may be longer than a chunk.
            and all(
                number in (FILTER_DEFLATE, FILTER_FLETCHER32)
                or (number in _CODECS and find_spec("imagecodecs") is not None)
                or (number == FILTER_SHUFFLE and parameters == (itemsize,))
                for number, parameters in filters
            )
        )

    def decode(self, data: Bytes, skipped: int, out: memoryview | None = None) -> Bytes:
        """A chunk's values, in `out` if given. `skipped` has a bit for each filter not applied."""
        for bit, undo in self._steps:
            if not skipped & bit:
                data = undo(data, out if bit == 1 else None)
        if len(data) != self._chunk_bytes:
            raise ValueError(f"a chunk holds {len(data):,} bytes, not {self._chunk_bytes:,}")
        if out is not None and data is not out:
            out[:] = data
        return data

    def _inflate(self, data: Bytes, _: object) -> Bytes:
        try:
            values: Bytes = deflate.zlib_decompress(data, self._chunk_bytes + 4)  # And a checksum.
        except deflate.DeflateError as error:
            raise ValueError("a gzip chunk does not decompress") from error
        return values

    def _decompress(
        self, codec: str, decode: Callable[..., Bytes], data: Bytes, out: memoryview | None
    ) -> Bytes:
        # Blosc trusts the length in its header, and would read beyond the chunk.
        if codec == "Blosc" and not 16 <= int.from_bytes(data[12:16], "little") <= len(data):
            raise ValueError("a Blosc chunk is cut short")
        out = out or np.empty(self._chunk_bytes + 4, np.uint8).data
        try:
            length = len(decode(data, out=out))
        except (RuntimeError, ValueError) as error:
            raise ValueError(f"a {codec} chunk does not decompress") from error
        return out if length == len(out) else out[:length]

    def _unshuffle(self, data: Bytes, out: memoryview | None) -> Bytes:
        from fastfs_kernels.layout.chunks import unshuffle

        if out is None or len(out) != len(data):
            out = np.empty(len(data), np.uint8).data
        unshuffle(np.frombuffer(data, np.uint8), self._itemsize, np.frombuffer(out, np.uint8))
        return out

    def _verify(self, data: Bytes, _: object) -> Bytes:
        from fastfs_kernels.layout.chunks import fletcher32

        body, stored = memoryview(data)[:-4], bytes(data[-4:])
        found = int(fletcher32(np.frombuffer(body, np.uint8))).to_bytes(4, "little")
        if stored not in (found, found[1::-1] + found[:1:-1]):  # HDF5 before 1.6.3 swapped bytes.
            raise ValueError("a chunk fails its fletcher32 checksum")
        return body
