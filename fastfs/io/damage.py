"""Saying plainly that a stored file is damaged."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import BadZipFile

from fastfs.errors import InputError

COPY_AGAIN = "Copy or download it again."
#: h5py and zarr meet damage with errors of many types; a node of the wrong kind lacks an attribute.
_DAMAGE = (
    *(OSError, RuntimeError, LookupError, ValueError, TypeError, ArithmeticError, AttributeError),
    *(EOFError, BadZipFile, zlib.error),
)


def damaged_error(origin: str, cause: object) -> InputError:
    return InputError(f"Cannot read {origin}: it is corrupt or truncated ({cause}). {COPY_AGAIN}")


def changed_error(origin: str) -> InputError:
    return InputError(
        f"Cannot read {origin}: the file was truncated or changed after it was opened. "
        "Let its writer finish, and open it again."
    )


@contextmanager
def reporting_damage(origin: str) -> Iterator[None]:
    """Report a failure to read as `InputError`."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(
            f"Cannot read {origin}: its arrays need more memory than is available. "
            "It may be corrupt."
        ) from error
    except _DAMAGE as error:
        raise damaged_error(origin, error) from error
