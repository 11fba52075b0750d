"""The lock around an open file."""

import os
from threading import RLock


class ProcessLock:
    """A lock that a forked child, or an unpickled copy, finds free."""

    def __init__(self) -> None:
        self._locks: dict[int, RLock] = {}

    def __enter__(self) -> None:
        self._locks.setdefault(os.getpid(), RLock()).acquire()

    def __exit__(self, *_: object) -> None:
        self._locks[os.getpid()].release()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return (ProcessLock, ())
