"""Opening HDF5 files, and saying plainly why one cannot be read."""

import errno
import os
from contextlib import nullcontext, suppress
from importlib import import_module
from pathlib import Path

import h5py

from fastfs._utils.types import FilePath
from fastfs.errors import InputError
from fastfs.io.damage import COPY_AGAIN
from fastfs.io.hdf5.virtual import find_source, missing_source, sources_of
from fastfs.io.remote.file import RemoteFile
from fastfs.io.remote.hdf5_stream import Stream, remote_file_of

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
#: h5py's names for the driver of an ordinary file, which differ by platform.
_FILE_DRIVERS = ("sec2", "windows")
_DEEPEST_SOURCE = 16


def open_file(path: "FilePath | RemoteFile") -> h5py.File:
    """Open a file for reading."""
    try:
        if isinstance(path, RemoteFile):
            return h5py.File(Stream(path), "r")
        return h5py.File(Path(path).expanduser().absolute(), "r")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {_why_not_opened(error)}") from error


def _why_not_opened(error: OSError) -> str:
    message = str(error)
    if error.errno in (errno.EAGAIN, errno.EACCES) and "lock" in message:
        return (
            "it is locked by a program that is writing to it. Close it there first. If no "
            "program is, set HDF5_USE_FILE_LOCKING=FALSE."
        )
    if "unable to lock" in message or "file locking" in message:
        return f"it cannot be locked. Set HDF5_USE_FILE_LOCKING=FALSE. HDF5 says: {message}"
    if "already open for write" in message:
        return (
            "it is locked: its writer is running or crashed. After a crash, run h5clear -s on it."
        )
    if "truncated file" in message:
        return f"the file is truncated. {COPY_AGAIN} HDF5 says: {message}"
    if "file signature not found" in message:
        return "it is not an HDF5 file, or it is truncated or corrupt at its start."
    if error.errno:
        return f"{os.strerror(error.errno)}."
    return f"the file is truncated or corrupt. {COPY_AGAIN} HDF5 says: {message}"


def path_of(file: h5py.File) -> Path | RemoteFile | None:
    """Where another process can open a file. None if it is in memory, or split, or a stream."""
    return Path(file.filename).absolute() if file.driver in _FILE_DRIVERS else remote_file_of(file)


def filters_of(node: h5py.Dataset) -> list[tuple[int, tuple[int, ...]]]:
    """The number and the parameters of each filter, in the order they were applied."""
    plist = node.id.get_create_plist()
    return [plist.get_filter(i)[0:3:2] for i in range(plist.get_nfilters())]


def filter_name(number: int) -> str:
    return _FILTER_NAMES.get(number, f"filter {number}")


def require_readable(node: h5py.Dataset, origin: str, depth: int = 0) -> set[Path]:
    """Refuse what HDF5 would misreport, or would silently read as fill values.

    Returns the other files that hold the values.
    """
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
    # HDF5 follows a stream's link to another file into the stream itself, under that file's path.
    linked = node.file.driver == "fileobj" and Path(node.file.filename).is_absolute()
    if linked or ((node.external or node.is_virtual) and remote_file_of(node.file)):
        raise InputError(f"Cannot read {origin}: {node.name} lies in other files. Download them.")
    if node.external:
        return _require_external(node, origin)
    return _require_sources(node, origin, depth) if node.is_virtual else set()


def _require_sources(node: h5py.Dataset, origin: str, depth: int) -> set[Path]:
    if depth > _DEEPEST_SOURCE:
        raise InputError(f"Cannot read {origin}: it is a virtual dataset that is its own source.")
    paths = set()
    for file_name, key in dict.fromkeys(sources_of(node)):
        path = find_source(node, file_name)
        if path is None:
            raise missing_source(node, file_name, key, origin)
        with nullcontext(node.file) if file_name == "." else open_file(path) as file:
            source = file.get(key)
            if not isinstance(source, h5py.Dataset):
                raise missing_source(node, file_name, key, origin)
            paths |= require_readable(source, origin, depth + 1)
        if file_name != ".":
            paths.add(path)
    return paths


def _require_external(node: h5py.Dataset, origin: str) -> set[Path]:
    folder = os.fsdecode(node.id.get_access_plist().get_efile_prefix())
    remaining, paths = node.size * node.dtype.itemsize, set()
    for name, offset, size in node.external:
        path, needed = Path(folder, name), min(size, remaining)
        if needed and not (path.is_file() and path.stat().st_size >= offset + needed):
            raise InputError(
                f"Cannot read {origin}: its external storage {path} is missing or truncated."
            )
        remaining -= needed
        paths.add(path)
    return paths
