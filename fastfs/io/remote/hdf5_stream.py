"""A remote file as h5py reads its structure and names: in many small pieces, one at a time."""

import gc
import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import h5py

from fastfs.io.remote.file import RemoteFile

_PAGE, _MOST_AHEAD, _MOST_PAGES = 1 << 14, 128, 512
#: h5py tells of a stream only its repr, as the name of the file.
_STREAMS: "WeakValueDictionary[str, Stream]" = WeakValueDictionary()
_failure = ContextVar[BaseException | None]("failure", default=None)


def remote_file_of(file: h5py.File) -> RemoteFile | None:
    stream = _STREAMS.get(file.filename)
    return None if stream is None else stream.file


@contextmanager
def raising_failed_reads() -> Iterator[None]:
    """h5py may take a read that failed for a name that is missing, and carry on."""
    token = _failure.set(None)
    try:
        yield
    finally:
        failure = _failure.get()
        _failure.reset(token)
        if failure:
            raise failure from None


class Stream(io.RawIOBase):
    """Keeps the last pages, and reads further ahead for as long as reads follow each other."""

    def __init__(self, file: RemoteFile) -> None:
        self.file, self._name = file, f"<stream {uuid4().hex}>"
        self._position, self._next, self._ahead = 0, 0, 1
        #: How many heaps of text were read, and the page of the last.
        self._heaps, self._heap = 0, 0
        self._pages: dict[int, bytes] = {}
        self._nodes: dict[int, bytes] = {}
        _STREAMS[self._name] = self

    def __repr__(self) -> str:
        return self._name

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")[: max(self.file.size - self._position, 0)]
        # h5py's lock is held. A collection on fsspec's thread could wait for it, and we for that.
        collects = gc.isenabled()
        gc.disable()
        try:
            if len(node := self._nodes.pop(self._position, b"")) == len(target):
                target[:] = node
            elif len(target) > _MOST_AHEAD * _PAGE:
                self.file.read_packed([self._position], [len(target)], target)
            else:
                self._read_pages(target)
            self._fetch_children(target)
            if bytes(target[:4]) == b"GCOL":
                self._heaps, self._heap = self._heaps + 1, self._position // _PAGE
        except BaseException as error:
            _failure.set(_failure.get() or error)
            raise
        finally:
            if collects:
                gc.enable()
        self._position += len(target)
        return len(target)

    def _read_pages(self, target: memoryview) -> None:
        first, skipped = divmod(self._position, _PAGE)
        wanted = range(first, first + -(-(skipped + len(target)) // _PAGE))
        if missing := [page for page in wanted if page not in self._pages]:
            follows = 0 <= missing[0] - self._next <= self._ahead // 4
            self._ahead = min(2 * self._ahead, _MOST_AHEAD) if follows else 1
            first, self._next = missing[0], max(missing[-1] + 1, missing[0] + self._ahead)
            if abs(first - self._heap) < _MOST_PAGES:  # Heaps of names lie close, but in no order.
                around = min(1 << min(self._heaps // 4, 16), _MOST_AHEAD)
                first, self._next = first // around * around, -(-self._next // around) * around
            start, stop = first * _PAGE, min(self._next * _PAGE, self.file.size)
            self._pages |= enumerate(self._fetch([start], stop - start, _PAGE), first)
        pages = {page: self._pages.pop(page) for page in wanted}
        target[:] = b"".join(pages.values())[skipped : skipped + len(target)]
        self._pages |= pages
        while len(self._pages) > _MOST_PAGES:
            del self._pages[next(iter(self._pages))]

    def _fetch_children(self, node: memoryview) -> None:
        """The B-tree that lists chunks is strewn among them, so fetch a node's children at once.

        A node has a head of 24 bytes, and room for 64 addresses between 65 keys.
        """
        key, rest = divmod(len(node) - 24 - 64 * 8, 65)
        if bytes(node[:5]) != b"TREE\1" or key <= 0 or rest or not node[5]:  # Level 0 has none.
            return
        count = min(struct.unpack_from("<H", node, 6)[0], 64)
        found = struct.unpack_from("<24x" + f"{key}xQ" * count, node)
        starts = sorted(start for start in found if start + len(node) <= self.file.size)
        self._nodes |= zip(starts, self._fetch(starts, len(node), len(node)), strict=True)

    def _fetch(self, starts: list[int], size: int, step: int) -> list[bytes]:
        data = memoryview(bytearray(size * len(starts)))
        self.file.read_packed(starts, [size] * len(starts), data)
        return [bytes(data[at : at + step]) for at in range(0, len(data), step)]
