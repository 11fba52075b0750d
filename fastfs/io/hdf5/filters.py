"""The HDF5 filters that are undone here, outside HDF5's lock: gzip, shuffle and fletcher32."""

from typing import TypeAlias

import deflate
import numpy as np
from h5py.h5z import FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_SHUFFLE

Bytes: TypeAlias = bytearray | memoryview


class Pipeline:
    """The filters of one dataset. A chunk that does not decode raises `ValueError`."""

    def __init__(self, filters: list[int], itemsize: int, chunk_bytes: int) -> None:
        self._itemsize, self._chunk_bytes = itemsize, chunk_bytes
        self._filters = filters
        undo = {
            FILTER_DEFLATE: self._inflate,
            FILTER_SHUFFLE: self._unshuffle,
            FILTER_FLETCHER32: self._verify,
        }
        self._steps = [(1 << place, undo[number]) for place, number in enumerate(filters)][::-1]

    def __reduce__(self) -> tuple[object, ...]:
        return Pipeline, (self._filters, self._itemsize, self._chunk_bytes)

    @staticmethod
    def knows(filters: list[tuple[int, tuple[int, ...]]], itemsize: int) -> bool:
        numbers = [number for number, _ in filters]
        return len(set(numbers)) == len(numbers) and all(
            number in (FILTER_DEFLATE, FILTER_FLETCHER32)
            or (number == FILTER_SHUFFLE and parameters == (itemsize,))
            for number, parameters in filters
        )

    def decode(self, data: Bytes, skipped: int) -> Bytes:
        """A chunk's values as a buffer. `skipped` has a bit set for each filter not applied."""
        for bit, undo in self._steps:
            if not skipped & bit:
                data = undo(data)
        if len(data) != self._chunk_bytes:
            raise ValueError(f"a chunk holds {len(data):,} bytes, not {self._chunk_bytes:,}")
        return data

    def _inflate(self, data: Bytes) -> Bytes:
        try:
            values: Bytes = deflate.zlib_decompress(data, self._chunk_bytes + 4)  # And a checksum.
        except deflate.DeflateError as error:
            raise ValueError("a gzip chunk does not decompress") from error
        return values

    def _unshuffle(self, data: Bytes) -> Bytes:
        from fastfs_kernels.layout.chunks import unshuffle

        values = np.empty(len(data), np.uint8)
        unshuffle(np.frombuffer(data, np.uint8), self._itemsize, values)
        return values.data

    def _verify(self, data: Bytes) -> Bytes:
        from fastfs_kernels.layout.chunks import fletcher32

        body, stored = memoryview(data)[:-4], bytes(data[-4:])
        found = int(fletcher32(np.frombuffer(body, np.uint8))).to_bytes(4, "little")
        if stored not in (found, found[1::-1] + found[:1:-1]):  # HDF5 before 1.6.3 swapped bytes.
            raise ValueError("a chunk fails its fletcher32 checksum")
        return body
