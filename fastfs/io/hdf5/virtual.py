"""Finding the sources of a virtual dataset. HDF5 reads a missing one as zeros."""

import os
from collections.abc import Iterator
from pathlib import Path

import h5py

from fastfs.errors import InputError


def sources_of(node: h5py.Dataset) -> Iterator[tuple[str, str]]:
    """A virtual dataset's sources: the file name and the key of each."""
    plist = node.id.get_create_plist()
    for place in range(plist.get_virtual_count()):
        name, key = plist.get_virtual_filename(place), plist.get_virtual_dsetname(place)
        if "%b" not in name + key:  # A pattern extends the dataset as far as there are sources.
            yield name.replace("%%", "%"), key.replace("%%", "%")


def find_source(node: h5py.Dataset, file_name: str) -> Path | None:
    """The file that HDF5 will open for a source, by looking where it looks, in its order."""
    home = Path(node.file.filename)
    if file_name == ".":
        return home
    name = Path(file_name)
    if name.is_absolute():
        if name.is_file():
            return name
        name = Path(name.name)  # A relative name keeps its folders.
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").split(os.pathsep)
    prefixes.append(os.fsdecode(node.id.get_access_plist().get_virtual_prefix()))
    folders = [*map(Path, filter(None, prefixes)), home.parent, Path(), home.resolve().parent]
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def missing_source(node: h5py.Dataset, file_name: str, key: str, origin: str) -> InputError:
    name = Path(file_name)
    expected = Path(node.file.filename).parent / (name.name if name.is_absolute() else name)
    return InputError(
        f"Cannot read {origin}: it is a virtual dataset, and its source {key!r} in {name} is "
        f"missing. Put that file at {expected}."
    )
