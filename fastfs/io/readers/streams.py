"""Opening files, compressed or not, so that every failure is an `InputError`."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fastfs._utils.types import FilePath
from fastfs.errors import InputError

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,  # The level, then a block or the end.
    rb"\xfd7zXZ": lzma.open,
}

_BINARY = {
    rb"PK\x03\x04": "a zip archive",
    rb"(?s).{257}ustar[\0 ][0 ]": "a tar archive",
    rb"\x28\xb5\x2f\xfd": "Zstandard",
    rb"7z\xbc\xaf": "7-Zip",
    rb"%PDF-\d": "PDF",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"ARROW1\0": "Arrow or Feather",
    rb"SQLite format 3\0": "SQLite",
    rb"\$FL[23]@": "SPSS",
    rb"<stata_dta>": "Stata",
    rb"BAM\x01|CRAM[\x02\x03]": "aligned reads",
}


def existing_path(source: FilePath) -> Path:
    with wrapping_read_errors(source):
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
def wrapping_read_errors(origin: object, kind: str = "") -> Iterator[None]:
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
    except MemoryError as error:
        raise InputError(
            f"Cannot read {origin}: it needs more memory than is available."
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
        start = file.read(10)
    opener = next((o for magic, o in _DECOMPRESSORS.items() if re.match(magic, start)), open)
    return opener(path, "rb")


@contextmanager
def text_file(path: Path, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    if encoding is None:
        _refuse_binary(path)
    encoding = checked_encoding(encoding)
    with wrapping_read_errors(path), io.TextIOWrapper(open_bytes(path), encoding) as file:
        yield file


def _refuse_binary(path: Path) -> None:
    """Text in any encoding has next to no control characters, once it is read in the right one."""
    with wrapping_read_errors(path), open_bytes(path) as file:
        start = file.read(2048)
    kind = next((f" ({k})" for magic, k in _BINARY.items() if re.match(magic, start)), "")
    controls = len(re.findall(rb"[\x01-\x08\x0e-\x19\x1c-\x1f]", start))
    wide = start.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff"))
    if kind or (not wide and (b"\0\0\0\0" in start or controls > (2 if b"\0" in start else 50))):
        raise InputError(
            f"{path} is a binary file{kind}, in no format that fastfs reads. Unpack it, or export "
            "it as CSV, Parquet or HDF5."
        )


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """The lines of a file, with their ends and without a byte-order mark."""
    with text_file(path, encoding) as file:
        for line in file:
            yield checked_text(line, path, file.encoding)


def checked_text(text: str, origin: object, encoding: str) -> str:
    if "\0" in text:
        raise InputError(
            f"{origin} is not {encoding} text: it holds null bytes. If it is text, name its "
            'encoding with encoding= (--encoding), such as "utf-16-le".'
        )
    return text.removeprefix("\ufeff")
