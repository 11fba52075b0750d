"""Opening files, compressed or not, so that every failure is an `InputError`."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fastfs.errors import InputError
from fastfs.types import FilePath

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def existing(source: FilePath) -> Path:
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


@contextmanager
def reading(origin: object, kind: str = "") -> Iterator[None]:
    """Report whatever a parsing library raises, which on a damaged file can be anything."""
    try:
        yield
    except (InputError, Warning):
        raise
    except UnicodeError as error:
        raise InputError(
            f"{origin} is not {getattr(error, 'encoding', 'that kind of')} text. Name its encoding "
            'with encoding= (--encoding), such as "latin-1", "cp1252" or "utf-16".'
        ) from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {origin}: {error.strerror}.") from error
        raise InputError(
            f"Cannot read {origin}{kind and f' as {kind}'}: it is damaged, cut short or in "
            f"another format ({str(error)[:200] or type(error).__name__!r})."
        ) from error


def checked_encoding(encoding: str | None) -> str:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f'Unknown encoding {encoding!r}. Try "utf-8" or "latin-1".') from error
    return encoding or "utf-8"


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((o for magic, o in _DECOMPRESSORS.items() if start.startswith(magic)), open)
    return opener(path, "rb")


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """The lines of a file, with their ends and without a byte-order mark."""
    encoding = checked_encoding(encoding)
    with reading(path), io.TextIOWrapper(open_bytes(path), encoding) as file:
        for line in file:
            yield checked_text(line, path, encoding)


def checked_text(text: str, origin: object, encoding: str) -> str:
    if "\0" in text:
        raise InputError(
            f"{origin} is not {encoding} text: it holds null bytes. If it is text, name its "
            'encoding with encoding= (--encoding), such as "utf-16-le".'
        )
    return text.removeprefix("\ufeff")
