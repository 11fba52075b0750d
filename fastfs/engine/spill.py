"""Somewhere to put arrays aside: in memory, or in a temporary file that has no name."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import IO, Any

import numpy as np

from fastfs.errors import InputError
from fastfs.types import Array


class Store:
    """Keeps 1-D arrays in memory."""

    def put(self, values: Array) -> Any:
        """Return a ticket for `fetch`."""
        return values

    def fetch(self, ticket: Any, start: int, out: Array) -> None:
        """Fill the contiguous 1-D `out` from position `start` of a stored array."""
        out.view(np.uint8)[:] = ticket[start : start + len(out)].view(np.uint8)


class _FileStore(Store):
    def __init__(self, file: IO[bytes]) -> None:
        self._file: Any = file
        self._lock = Lock()

    def put(self, values: Array) -> Any:
        with self._lock, _explained():
            position = self._file.seek(0, os.SEEK_END)
            self._file.write(values.view(np.uint8))
            self._file.flush()
        return position

    def fetch(self, ticket: Any, start: int, out: Array) -> None:
        with self._lock, _explained():
            self._file.seek(ticket + start * out.itemsize)
            if self._file.readinto(out.view(np.uint8)) != out.nbytes:
                raise OSError("it ends too soon")


@contextmanager
def store(*, on_disk: bool) -> Iterator[Store]:
    if not on_disk:
        yield Store()
        return
    with _explained():
        file = tempfile.TemporaryFile(dir=_folder())  # noqa: SIM115
    try:
        yield _FileStore(file)
    finally:
        with _explained():
            file.close()


def _folder() -> str:
    return os.environ.get("TMPDIR") or tempfile.gettempdir()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot use a temporary file in {_folder()}: {error.strerror or error}. This layout "
            "is regrouped through one: point TMPDIR at a disk with room, or raise memory."
        ) from error
