"""The command as a process: how it ends on a signal, or when HDF5 hangs or crashes."""

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fastfs._utils.urls import is_url, without_secrets
from fastfs.cli.watchdog import Watchdog
from fastfs.io.stores.detection import is_hdf5

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")
_SCHEDULERS = ("tcp:", "tls:")
_POLL_SECONDS = 0.05
#: A signal that comes again within this time is the same request, passed on by the parent.
_GRACE_SECONDS = 0.5


def _stop_signals() -> list[int]:
    """Those that ask for an end, but for any that nohup or the shell has set to be ignored."""
    present = (getattr(signal, name) for name in _NAMES if hasattr(signal, name))
    return [number for number in present if signal.getsignal(number) != signal.SIG_IGN]


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Unwind as on Ctrl-C, which removes unfinished files, and end with one line."""
    received: list[tuple[int, float]] = []

    def interrupt(number: int, _: object) -> None:
        if not received or time.monotonic() - received[-1][1] > _GRACE_SECONDS:
            received.append((number, time.monotonic()))
            raise KeyboardInterrupt

    def unraisable(failure: Any) -> None:
        """Writers that were cut short complain as they are freed, which tells a user nothing."""
        # An interrupt that lands in a finaliser or a callback is dropped, so send it again.
        if received and isinstance(failure.exc_value, KeyboardInterrupt):
            again = threading.Timer(1.1 * _GRACE_SECONDS, signal.raise_signal, received[0][:1])
            again.daemon = True
            again.start()

    sys.unraisablehook = unraisable
    numbers = _stop_signals()
    for number in numbers:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN if received else signal.SIG_DFL)
        if received:  # Whatever a library has made of the interrupt.
            raise SystemExit(_stopped(received[0][0]))


def _stopped(number: int) -> int:
    _say(f"Stopped by {'Ctrl-C' if number == signal.SIGINT else signal.Signals(number).name}.")
    return 128 + number


def _say(message: str) -> None:
    from fastfs.cli import terminal

    with suppress(OSError):  # After SIGHUP there is no terminal.
        terminal.error(message)


def supervise(arguments: list[str]) -> None:
    """If an argument is an HDF5 file or a URL, return in a child process, and watch it from here.

    Call it before NumPy is imported: forking is then cheap, and there are no threads.
    """
    paths = (Path(word.partition("=")[2] if word.startswith("-") else word) for word in arguments)
    # Unlike Path.is_file, this takes a word of any length.
    files = [str(path) for path in paths if os.path.isfile(path) and is_hdf5(path)]  # noqa: PTH113
    files += [without_secrets(w) for w in arguments if is_url(w) and not w.startswith(_SCHEDULERS)]
    if not files or not hasattr(os, "fork"):
        return
    watchdog, numbers = Watchdog(), _stop_signals()
    # Each side reads a pipe that only the other holds open, and so learns of its end.
    (child_gone, held_by_child), (parent_gone, held_by_parent) = os.pipe(), os.pipe()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        child = os.fork()
    except OSError:  # No more processes are allowed.
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    if not child:
        os.close(held_by_parent)
        watchdog.attach()
        threading.Thread(target=_end_with_parent, args=[parent_gone], daemon=True).start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    os.close(held_by_child)
    os._exit(_watch(child, child_gone, watchdog, numbers, files[0]))


def _end_with_parent(parent_gone: int) -> None:
    os.read(parent_gone, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _watch(child: int, gone: int, watchdog: Watchdog, numbers: list[int], file: str) -> int:
    """Wait for the child, pass on the signals, which are blocked here, and return the status."""
    asked: tuple[int, float] | None = None
    while True:
        closed = select.select([gone], [], [], _POLL_SECONDS)[0]
        ended, status = os.waitpid(child, 0 if closed else os.WNOHANG)
        if ended:
            break
        for number in signal.sigpending().intersection(numbers):
            os.kill(child, signal.sigwait([number]))
            asked = asked or (number, time.monotonic())
        deaf = asked and watchdog.state.origin and time.monotonic() - asked[1] > _GRACE_SECONDS
        if deaf or watchdog.runs_away(child):
            os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return code
    if asked or -code in numbers:
        return _stopped(asked[0] if asked else -code)
    if origin := watchdog.state.origin:
        causes = {signal.SIGVTALRM: "never returns", signal.SIGKILL: "takes ever more memory"}
        _say(
            f"Cannot read {origin}: it is corrupt (the HDF5 library "
            f"{causes.get(signal.Signals(-code), 'crashes')} on it). Copy or download it again."
        )
        return 2
    if -code == signal.SIGKILL:
        _say(f"Killed while working on {file}. If memory ran out, lower --memory.")
    else:
        _say(f"Ended while working on {file}: {signal.strsignal(-code)}.")
    return 128 - code
