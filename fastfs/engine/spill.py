"""Somewhere to put arrays aside: in memory, or in a temporary file that has no name."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from threading import Lock
from typing import TypeAlias

import numpy as np

from fastfs._utils.positional_io import PositionedFile
from fastfs._utils.types import Array
from fastfs.errors import InputError

#: The array itself, or the position of its first byte in a file.
Ticket: TypeAlias = Array | int


class Store:
    """Keeps 1-D arrays in memory."""

    def put(self, values: Array) -> Ticket:
        """Return a ticket for `fetch`."""
        return values

    def fetch(self, ticket: Ticket, start: int, out: Array) -> None:
        """Fill the contiguous 1-D `out` from position `start` of a stored array."""
        assert not isinstance(ticket, int)
        out.view(np.uint8)[:] = ticket[start : start + len(out)].view(np.uint8)


class FileStore(Store):
    """Keeps them one after another in a file."""

    def __init__(self) -> None:
        with _explained():
            file = tempfile.TemporaryFile(dir=_folder(), buffering=0)  # noqa: SIM115
        self._file, self._size, self._lock = PositionedFile(file), 0, Lock()

    def put(self, values: Array) -> int:
        with self._lock:  # Threads take turns only to claim their places.
            position, self._size = self._size, self._size + values.nbytes
        with _explained():
            self._file.write(values.view(np.uint8).data, position)
        return position

    def fetch(self, ticket: Ticket, start: int, out: Array) -> None:
        assert isinstance(ticket, int)
        with _explained():
            self._file.read(out.view(np.uint8).data, ticket + start * out.itemsize)

    def close(self) -> None:
        self._file.close()


def store(*, on_disk: bool) -> AbstractContextManager[Store]:
    return closing(FileStore()) if on_disk else nullcontext(Store())


def _folder() -> str:
    return os.environ.get("TMPDIR") or tempfile.gettempdir()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot use a temporary file in {_folder()}: {error.strerror or error}. It holds "
            "what exceeds the budget: point TMPDIR at a disk with room, or raise memory."
        ) from error
