"""One version of a file at a URL, read in few large requests, several at a time."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fastfs._utils.types import Array
from fastfs.io.damage import changed_error
from fastfs.io.remote.url import Url

#: The least that is worth a request, and the most that one asks for.
SHORT_REQUEST, _LONG_REQUEST = 1 << 20, 1 << 22
#: A gap up to this size arrives sooner than the answer to another request.
_GAP_BYTES = 1 << 16
_AT_A_TIME = 16
#: A read holds its bytes so many times: as they arrive, joined, and in their target.
COPIES = 3
#: So many values arrive in about the time that a request takes to start.
LEAST_GAP = 1 << 19


class RemoteFile:
    """Reads like a `PositionedFile`. If the file changes, every read is an error."""

    def __init__(self, url: Url) -> None:
        self.url, self._version = url, url.version()
        self.size = self._version.size

    def __repr__(self) -> str:
        return str(self.url)

    def read_rows(self, rows: Array, position: int, pitch: int, budget: int) -> None:
        """Fill rows that lie `pitch` bytes apart."""
        packed = rows if rows.flags.c_contiguous else np.empty(rows.shape, rows.dtype)
        starts, sizes = range(position, position + len(rows) * pitch, pitch), [rows[0].nbytes]
        self.read_packed(starts, sizes * len(rows), packed.view(np.uint8).ravel().data)
        rows[:] = packed

    def read_packed(self, starts: Iterable[int], sizes: Iterable[int], target: memoryview) -> None:
        """Read pieces, which ascend in the file, one after another into `target`."""
        room = max(len(target), SHORT_REQUEST)
        requests = _requests(starts, sizes, min(room, _LONG_REQUEST))
        if requests and requests[-1][-1][1] > self.size:
            raise ValueError("the file ends too soon")

        def fetch(pieces: list[tuple[int, int, int]]) -> None:
            span = range(pieces[0][0], pieces[-1][1])
            data, version = self.url.get(span)
            if version not in (None, self._version) or len(data) != len(span):
                raise changed_error(str(self))
            body = memoryview(data)
            for start, stop, at in pieces:
                target[at : at + stop - start] = body[start - span.start : stop - span.start]

        spans = [pieces[-1][1] - pieces[0][0] for pieces in requests]
        at_a_time = _AT_A_TIME if sum(spans) <= room + room // 8 else room // max(spans)
        with ThreadPoolExecutor(min(at_a_time, _AT_A_TIME), "fastfs-request") as pool:
            list((pool.map if len(requests) > 1 else map)(fetch, requests))
        if not self.url.is_http and self.url.version() != self._version:
            raise changed_error(str(self))


def _requests(
    starts: Iterable[int], sizes: Iterable[int], longest: int
) -> list[list[tuple[int, int, int]]]:
    """For each request its pieces: their start and stop in the file, and place in the target."""
    requests: list[list[tuple[int, int, int]]] = []
    first = last = at = 0
    for position, size in zip(starts, sizes, strict=True):
        for start in range(position, position + size, longest):
            stop = min(start + longest, position + size)
            if not requests or not 0 <= start - last <= _GAP_BYTES or stop - first > longest:
                requests.append([])
                first = start
            requests[-1].append((start, stop, at))
            last, at = stop, at + stop - start
    return requests
