"""Writing files so that a failure loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from fastfs.errors import InputError
from fastfs.types import FilePath


@contextmanager
def replacing(destination: FilePath) -> Iterator[Path]:
    """A temporary path with the same suffix, which replaces `destination` once it is whole."""
    target = Path(destination).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {destination}: it is not a regular file.")
    draft = target.with_name(f".partial-{uuid4().hex[:8]}-{target.name}")
    try:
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
    target = Path(destination).expanduser()
    if not target.exists():
        return
    for source in (Path(path).expanduser() for path in inputs if path is not None):
        inside = source.is_dir() and target.resolve().is_relative_to(source.resolve())
        if inside or (source.exists() and target.samefile(source)):
            raise InputError(f"The output {destination} would overwrite the input. Rename it.")
