"""Saying plainly why a file cannot be read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastfs.errors import InputError

COPY_AGAIN = "Copy or download it again."


def damaged_error(origin: str, cause: object) -> InputError:
    return InputError(f"Cannot read {origin}: it is corrupt or truncated ({cause}). {COPY_AGAIN}")


def stamp_of(file: Path | int) -> tuple[int, ...]:
    """What changes when a file, given by its path or descriptor, is written."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except FileNotFoundError:
        return ()
    return status.st_size, status.st_mtime_ns


def changed_error(origin: str) -> InputError:
    return InputError(
        f"Cannot read {origin}: the file was truncated or changed after it was opened. "
        "Let its writer finish, and open it again."
    )


@contextmanager
def reading(origin: object, kind: str = "") -> Iterator[None]:
    """Report whatever a library raises, which on a damaged file can be anything.

    `kind` is the format that is expected. Without one, the file is text.
    """
    try:
        yield
    except (InputError, Warning):
        raise
    except MemoryError as error:
        raise InputError(
            f"Cannot read {origin}: it needs more memory than is available."
        ) from error
    except Exception as error:
        if isinstance(error, UnicodeError) and not kind:
            raise not_text_error(origin, getattr(error, "encoding", "that kind of")) from error
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {origin}: {error.strerror}.") from error
        raise InputError(
            f"Cannot read {origin}{kind and f' as {kind}'}: it is corrupt or truncated, or in "
            f"another format ({str(error)[:200] or type(error).__name__!r})."
        ) from error


def not_text_error(origin: object, encoding: str) -> InputError:
    return InputError(
        f"{origin} is not {encoding} text. Name its encoding with encoding= (--encoding), such as "
        '"latin-1", "cp1252" or "utf-16". If it is a binary file, unpack it, or export it as CSV, '
        "Parquet or HDF5."
    )
