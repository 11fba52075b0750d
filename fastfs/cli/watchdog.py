"""Ending a process that a damaged file has trapped inside the HDF5 library.

HDF5 can loop for ever, and allocate as it goes, while it holds the GIL: no Python code runs, not
even for Ctrl-C. So the command line works in a child process. While the child opens a file it shows
signs of life in shared memory, and its parent ends it when they stop.
"""

import mmap
import signal
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from fastfs.io import heartbeat

#: What one call into a library may take: processor seconds and bytes, and more for each value.
_SECONDS, _BYTES = 5.0, 500_000_000
_SECONDS_PER_VALUE, _BYTES_PER_VALUE = 3e-6, 300
_BEAT_SECONDS = 0.1
_LAYOUT = struct.Struct("qq1024s")


class State(NamedTuple):
    beats: int
    #: The length of the longest list of names or annotations that has been asked for.
    values: int
    #: The file that is being opened, or "".
    origin: str


class Watchdog(heartbeat.Listener):
    """Made before the fork. The child calls `attach`, and the parent `runs_away`."""

    def __init__(self) -> None:
        self._shared = mmap.mmap(-1, _LAYOUT.size)
        self._last_seen = (-1, 0)

    @property
    def state(self) -> State:
        beats, values, origin = _LAYOUT.unpack(self._shared[:])
        return State(beats, values, origin.rstrip(b"\0").decode(errors="replace"))

    def attach(self) -> None:
        heartbeat.listener = self
        # Python runs a handler only between bytecodes, so a beat proves that it is not stuck.
        signal.signal(signal.SIGPROF, lambda *_: self.beat())
        signal.siginterrupt(signal.SIGPROF, False)
        signal.signal(signal.SIGVTALRM, signal.SIG_DFL)

    def beat(self, values: int = 0, origin: str | None = None) -> None:
        """Put off SIGVTALRM, which ends the process. Waiting for a slow disk does not count."""
        old = self.state
        values, origin = max(values, old.values), old.origin if origin is None else origin
        self._shared[:] = _LAYOUT.pack(old.beats + 1, values, origin.encode(errors="replace"))
        allowed = _SECONDS + values * _SECONDS_PER_VALUE
        signal.setitimer(signal.ITIMER_VIRTUAL, allowed if origin else 0)

    def runs_away(self, child: int) -> bool:
        """Whether the child has taken too much memory since its last beat. Only Linux tells."""
        state, size = self.state, 0
        with suppress(OSError):
            size = int(Path(f"/proc/{child}/statm").read_text().split()[1]) * mmap.PAGESIZE
        if state.beats != self._last_seen[0] or not state.origin:
            self._last_seen = (state.beats, size)
        return size - self._last_seen[1] > _BYTES + state.values * _BYTES_PER_VALUE

    @contextmanager
    def watching(self, origin: str) -> Iterator[None]:
        if self.state.origin or threading.current_thread() is not threading.main_thread():
            yield
            return
        try:
            self.beat(origin=origin)
            signal.setitimer(signal.ITIMER_PROF, _BEAT_SECONDS, _BEAT_SECONDS)
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self.beat(origin="")

    def expect_values(self, count: int) -> None:
        if threading.current_thread() is threading.main_thread():
            self.beat(count)
