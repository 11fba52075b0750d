"""Writing files so that a failure loses nothing."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from uuid import uuid4

from fastfs._utils.types import FilePath
from fastfs._utils.urls import looks_remote, without_secrets
from fastfs.errors import InputError

#: The signals that ask a process to end.
STOP_SIGNALS: tuple[int, ...] = tuple(
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
)


@contextmanager
def handling(
    signals: Iterable[int], handler: Callable[[int, FrameType | None], None]
) -> Iterator[None]:
    """Give signals another handler for a while. Only the main thread has handlers."""
    main = threading.current_thread() is threading.main_thread()
    former = {number: signal.getsignal(number) for number in signals if main}
    try:
        for number in former:
            signal.signal(number, handler)
        yield
    finally:
        for number, each in former.items():
            signal.signal(number, each)


def local_destination(destination: FilePath) -> Path:
    if looks_remote(destination):
        raise InputError(f"Cannot write {without_secrets(destination)}: give a path, not a URL.")
    return Path(destination).expanduser()


@contextmanager
def replacing(destination: FilePath) -> Iterator[Path]:
    """A temporary path with the same suffix, which replaces `destination` once it is whole."""
    target = local_destination(destination).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {destination}: it is not a regular file.")
    draft = target.with_name(f".partial-{uuid4().hex[:8]}-{target.name}")

    def end_without_draft(number: int, _: object) -> None:
        with suppress(OSError):
            draft.unlink()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    fatal = [number for number in STOP_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    try:
        with handling(fatal, end_without_draft):
            draft.touch()
            if target.exists():
                draft.chmod(target.stat().st_mode | 0o200)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(target)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise InputError(f"Cannot write {destination}: {cause}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def refuse_overwrite(destination: FilePath, *inputs: FilePath | None) -> None:
    """Stop an output from replacing one of the inputs, under any of its names."""
    target = local_destination(destination)
    if not target.exists():
        return
    for source in (Path(path).expanduser() for path in inputs if not looks_remote(path) and path):
        inside = source.is_dir() and target.resolve().is_relative_to(source.resolve())
        if inside or (source.exists() and target.samefile(source)):
            raise InputError(f"The output {destination} would overwrite the input. Rename it.")
