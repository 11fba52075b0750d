"""Opening HDF5 files, and saying plainly why one cannot be read."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py

from fastfs.errors import InputError
from fastfs.types import FilePath

_FILTER_NAMES = {
    1: "gzip",
    2: "shuffle",
    3: "fletcher32",
    4: "szip",
    6: "scale-offset",
    307: "bzip2",
    32000: "LZF",
    32001: "Blosc",
    32004: "LZ4",
    32015: "Zstd",
    32026: "Blosc2",
}
_COPY_AGAIN = "Copy or download it again."
#: h5py meets damage with errors of many types; a node of the wrong kind lacks an attribute.
_DAMAGE = (OSError, RuntimeError, LookupError, ValueError, TypeError, OverflowError, AttributeError)


class KeyNeededError(InputError):
    """The file is sound, but has no matrix that goes without saying."""


def open_file(path: FilePath) -> h5py.File:
    """Open a file for reading."""
    try:
        return h5py.File(Path(path).expanduser().absolute(), "r")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {_why_not_opened(error)}") from error


def _why_not_opened(error: OSError) -> str:
    said = str(error)
    if error.errno in (errno.EAGAIN, errno.EACCES) and "lock" in said:
        return (
            "it is locked by a program that is writing to it. Close it there first. If no "
            "program is, set HDF5_USE_FILE_LOCKING=FALSE."
        )
    if "unable to lock" in said or "file locking" in said:
        return f"it cannot be locked. Set HDF5_USE_FILE_LOCKING=FALSE. HDF5 says: {said}"
    if "already open for write" in said:
        return (
            "it is locked: its writer is running or crashed. After a crash, run h5clear -s on it."
        )
    if "truncated file" in said:
        return f"the file is truncated. {_COPY_AGAIN} HDF5 says: {said}"
    if "file signature not found" in said:
        return "it is not an HDF5 file, or it is truncated or corrupt at its start."
    if error.errno:
        return f"{os.strerror(error.errno)}."
    return f"the file is truncated or corrupt. {_COPY_AGAIN} HDF5 says: {said}"


def damaged(origin: str, cause: object) -> InputError:
    return InputError(f"Cannot read {origin}: it is corrupt or truncated ({cause}). {_COPY_AGAIN}")


@contextmanager
def explained(origin: str) -> Iterator[None]:
    """Report a failure to read as `InputError`."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"Cannot read {origin}: it declares more than memory holds.") from error
    except _DAMAGE as error:
        raise damaged(origin, error) from error


def members(root: h5py.Group, name: str) -> Any:
    """The group of that name, or an empty mapping if there is none or it is something else."""
    node = root.get(name)
    return node if isinstance(node, h5py.Group) else {}


def filters_of(node: h5py.Dataset) -> list[tuple[int, tuple[int, ...]]]:
    """The number and the parameters of each filter, in the order they were applied."""
    plist = node.id.get_create_plist()
    return [plist.get_filter(i)[0:3:2] for i in range(plist.get_nfilters())]


def filter_name(number: int) -> str:
    return _FILTER_NAMES.get(number, f"filter {number}")


def require_readable(node: h5py.Dataset, origin: str) -> None:
    """Refuse what HDF5 would misreport, or would silently read as fill values."""
    for number, _ in filters_of(node):
        if not h5py.h5z.filter_avail(number):
            with suppress(ImportError):
                import_module("hdf5plugin")
        if not h5py.h5z.filter_avail(number):
            raise InputError(
                f"Cannot read {origin}: it needs a missing HDF5 filter plugin, for "
                f"{filter_name(number)}. The common ones come with hdf5plugin: in a clone "
                'of fastfs-select, run pip install ".[formats]". For others, set HDF5_PLUGIN_PATH.'
            )
    if node.is_virtual:
        plist = node.id.get_create_plist()
        sources = range(plist.get_virtual_count())
        names = {(plist.get_virtual_filename(i), plist.get_virtual_dsetname(i)) for i in sources}
        for file_name, key in names:
            _require_source(node, file_name, key, origin)
    elif node.external:
        _require_external(node, origin)


def _require_source(node: h5py.Dataset, file_name: str, key: str, origin: str) -> None:
    if "%b" in file_name + key:
        return  # A pattern: the dataset extends as far as there are sources.
    file_name, key = file_name.replace("%%", "%"), key.replace("%%", "%")
    home = Path(node.file.filename)
    name = Path(home.name if file_name == "." else file_name)
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", str(home.parent))
    folders = [*(Path(p) for p in prefixes.split(os.pathsep) if p), home.parent, Path.cwd()]
    places = [Path(folder, part) for part in (name, name.name) for folder in folders]
    found = next((place for place in places if place.is_file()), None)
    if found is not None:
        with open_file(found) as file:
            source = file.get(key)
            if isinstance(source, h5py.Dataset):
                if not source.is_virtual:
                    require_readable(source, origin)
                return
    raise InputError(
        f"Cannot read {origin}: it is a virtual dataset, and its source {key!r} in {name} is "
        "missing. Put that file beside it."
    )


def _require_external(node: h5py.Dataset, origin: str) -> None:
    folder = os.fsdecode(node.id.get_access_plist().get_efile_prefix())
    remaining = node.size * node.dtype.itemsize
    for name, offset, size in node.external:
        path, needed = Path(folder, name), min(size, remaining)
        if needed and not (path.is_file() and path.stat().st_size >= offset + needed):
            raise InputError(
                f"Cannot read {origin}: its external storage {path} is missing or truncated."
            )
        remaining -= needed
