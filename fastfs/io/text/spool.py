"""`Spool`: a growing array of int32 in a temporary file."""

from typing import Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.engine.spill import FileStore
from fastfs.errors import InputError


class Spool:
    """One thread appends to it, and any may slice it."""

    dtype = np.dtype(np.int32)

    def __init__(self) -> None:
        self._store, self._length, self._closed = FileStore(), 0, False

    def __len__(self) -> int:
        return self._length

    def append(self, values: Array) -> slice:
        """Return where the values now are."""
        self._store.put(values)
        self._length += len(values)
        return slice(self._length - len(values), self._length)

    def __getitem__(self, part: slice) -> Array:
        if self._closed:
            raise InputError("These word counts have been closed. Open the corpus again.")
        start, stop, _ = part.indices(self._length)
        values = np.empty(stop - start, self.dtype)
        self._store.fetch(0, start, values)
        return values

    def close(self) -> None:
        self._closed = True
        self._store.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """No other process can open the file, so a pickle holds the values."""
        return np.asarray, (self[:],)
