"""Opening files, compressed or not, so that every failure is an `InputError`."""

import bz2
import gzip
import io
import lzma
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fastfs._utils.types import FilePath
from fastfs._utils.urls import STORES_ONLY, looks_remote, without_secrets
from fastfs.errors import InputError
from fastfs.io.damage import not_text_error, reading

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,  # The level, then a block or the end.
    rb"\xfd7zXZ": lzma.open,
}


def existing_path(source: FilePath) -> Path:
    if looks_remote(source) and not os.path.lexists(source):
        raise InputError(f"Cannot read {without_secrets(source)}: {STORES_ONLY}")
    with reading(source):
        path = Path(source).expanduser()
        path.stat()
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"Cannot read {source}: it is not a regular file. Save it to one first.")
    return path


def suffix(path: Path) -> str:
    """The ending that tells the format: ".csv" for "Counts.CSV.gz"."""
    packed = path.suffix.lower() in (".gz", ".bz2", ".xz")
    return (Path(path.stem) if packed else path).suffix.lower()


def checked_encoding(encoding: str | None) -> str:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f'Unknown encoding {encoding!r}. Try "utf-8" or "latin-1".') from error
    return encoding or "utf-8"


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(10)
    opener = next((o for magic, o in _DECOMPRESSORS.items() if re.match(magic, start)), open)
    return opener(path, "rb")


@contextmanager
def text_file(path: Path, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    encoding = checked_encoding(encoding)
    with reading(path), io.TextIOWrapper(open_bytes(path), encoding) as file:
        yield file


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """The lines of a file, with their ends and without a byte-order mark."""
    with text_file(path, encoding) as file:
        for line in file:
            yield checked_text(line, path, file.encoding)


def checked_text(text: str, origin: object, encoding: str) -> str:
    if "\0" in text:
        raise not_text_error(origin, encoding)
    return text.removeprefix("\ufeff")
