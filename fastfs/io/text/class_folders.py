"""Documents in one folder per class, on disk or in a tar or zip archive."""

import os
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from fastfs.errors import InputError, counted, listing, warn
from fastfs.io.damage import reading
from fastfs.io.readers.streams import checked_encoding, checked_text
from fastfs.io.text.corpus import Corpus

#: How to get each file's bytes, by its path.
Files = dict[str, Callable[[], bytes]]


def class_folders(path: Path, encoding: str | None, corpus: Corpus) -> Iterator[str]:
    encoding = checked_encoding(encoding)
    with reading(path, "" if path.is_dir() else "an archive"), _files(path) as files:
        classes = _classes(list(files), path)
        corpus.names, corpus.label = list(classes), "label"
        corpus.columns = {"label": list(classes.values())}
        for name in classes:
            origin = path / name if path.is_dir() else f"{name} in {path}"
            with reading(origin):
                text = checked_text(files[name]().decode(encoding), origin, encoding)
            yield text


@contextmanager
def _files(path: Path) -> Iterator[Files]:
    if path.is_dir():
        found = sorted(file for file in _walk(path) if file.is_file())
        yield {file.relative_to(path).as_posix(): file.read_bytes for file in found}
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zipped:
            yield {n: partial(zipped.read, n) for n in sorted(zipped.namelist()) if n[-1] != "/"}
    else:
        with tarfile.open(path) as tar:  # Read in its own order: going back inflates it anew.
            members = (member for member in tar if member.isfile() or member.islnk())
            yield {member.name: partial(_extracted, tar, member) for member in members}


def _walk(path: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for entry in path.iterdir():  # A class folder may be a link, so each is walked by itself.
        if not entry.is_dir():
            yield entry
        elif not entry.name.startswith("."):
            for folder, _, names in os.walk(entry, onerror=refuse):
                yield from (Path(folder, name) for name in names)


def _extracted(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = tar.extractfile(member)
    return file.read() if file else b""


def _classes(names: list[str], path: Path) -> dict[str, str]:
    """The class of each document: its top folder, below any that hold everything."""
    places = {name: PurePosixPath(name).parts for name in names}
    places = {name: parts for name, parts in places.items() if not any(map(_is_hidden, parts))}
    while len({p[0] for p in places.values()}) == 1 and max(map(len, places.values())) > 2:
        places = {name: parts[1:] for name, parts in places.items()}
    classes = {name: parts[0] for name, parts in places.items() if len(parts) > 1}
    if not classes:
        raise InputError(f"{path} should hold one folder per class, with a file per document.")
    if loose := [name for name in places if name not in classes]:
        warn(f"Left out {counted(len(loose), 'file')} in no class's folder: {listing(loose, 3)}.")
    if all(len(places[name]) > 2 for name in classes):
        warn(
            f"The classes are the top folders of {path}, {listing(dict.fromkeys(classes.values()))}"
            ". If they are the folders within those, open one of them."
        )
    return classes


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")
