"""`Spool`: a growing array of int32 that may live in a temporary file."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any

import numpy as np

from fastfs.errors import InputError
from fastfs.types import Array


class Spool:
    """An array in a file without a name. It is appended to, and sliced from any thread."""

    dtype = np.dtype(np.int32)

    def __init__(self) -> None:
        with _explained():
            self._file: Any = tempfile.TemporaryFile(dir=_folder())  # noqa: SIM115
        self._length, self._lock = 0, Lock()
        self.close = weakref.finalize(self, _discard, self._file)

    def __len__(self) -> int:
        return self._length

    def append(self, values: Array) -> slice:
        """Return where the values now are."""
        with self._lock, _explained():
            self._file.seek(0, os.SEEK_END)
            self._file.write(values)
            self._file.flush()
            self._length += len(values)
            return slice(self._length - len(values), self._length)

    def __getitem__(self, part: slice) -> Array:
        start, stop, _ = part.indices(self._length)
        values = np.empty(stop - start, self.dtype)
        with self._lock, _explained():
            if self._file.closed:
                raise InputError("These word counts have been closed. Open the corpus again.")
            self._file.seek(start * values.itemsize)
            if self._file.readinto(values) != values.nbytes:
                raise OSError("it ends too soon")
        return values

    def __reduce__(self) -> tuple[Any, ...]:
        """No other process can open the file, so a pickle holds the values."""
        return np.asarray, (self[:],)


def _discard(file: Any) -> None:
    with suppress(OSError):  # Closing repeats a write that failed.
        file.close()


def _folder() -> str:
    return os.environ.get("TMPDIR") or tempfile.gettempdir()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot keep the word counts in {_folder()}: {error.strerror or error}. Point TMPDIR "
            "at a disk with room, or raise memory."
        ) from error
