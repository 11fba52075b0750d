"""Telling HDF5 files and Zarr stores from other paths, without loading their libraries."""

import zipfile
from contextlib import suppress
from io import BufferedReader, RawIOBase
from pathlib import Path, PurePosixPath

#: The files that describe a node: in Zarr 3, and for an array or a group in Zarr 2.
ZARR_METADATA = ("zarr.json", ".zarray", ".zgroup")
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_hdf5(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return has_hdf5_signature(file, path.stat().st_size)
    return False


def has_hdf5_signature(file: RawIOBase | BufferedReader, size: int) -> bool:
    """The signature starts the file, or follows a user block of 512, 1,024, 2,048... bytes."""
    place = 0
    while place < size:
        file.seek(place)
        if file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE:
            return True
        place = max(512, 2 * place)
    return False


def is_zarr(path: Path) -> bool:
    """Whether this is a Zarr folder, or a zip file of one."""
    if path.is_dir():
        return any((path / name).is_file() for name in ZARR_METADATA)
    with suppress(OSError, zipfile.BadZipFile):
        return path.is_file() and zarr_root_in_zip(path) is not None
    return False


def zarr_root_in_zip(path: Path) -> str | None:
    """Where the outermost node is: "" at the top, or the folder that was zipped."""
    with zipfile.ZipFile(path) as archive:
        names = map(PurePosixPath, archive.namelist())
        folders = [name.parent.parts for name in names if name.name in ZARR_METADATA]
    folders.sort(key=len)
    return "/".join(folders[0]) if folders else None
