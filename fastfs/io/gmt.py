"""GMT files: on each line a set's name, a description and its genes, with tabs between them."""

import io

from fastfs._utils.types import FilePath
from fastfs.errors import InputError
from fastfs.io.damage import reading
from fastfs.io.readers.streams import existing_path, open_bytes, suffix


def read_gmt(source: FilePath) -> dict[str, set[str]]:
    """Each set's genes. Quotes and empty cells, which spreadsheets add, are no part of them."""
    path, sets = existing_path(source), dict[str, set[str]]()
    if suffix(path) == ".gmx":  # Its rows would pass for sets.
        raise InputError(f"{path} has a set in each column. Transpose it, and save it as .gmt.")
    with reading(path, "GMT in UTF-8"), io.TextIOWrapper(open_bytes(path), "utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            name, *rest = (cell.strip().strip('"') for cell in line.split("\t"))
            if name.startswith("#") or not (name or any(rest)):
                continue
            if not name or not rest:
                raise InputError(
                    f"Line {number:,} of {path} is no gene set: {line.strip()[:40]!r}. A GMT file "
                    "has on each line a name, a description and the genes, with tabs between them."
                )
            genes = set(filter(None, rest[1:]))
            if sets.setdefault(name, genes) != genes:
                raise InputError(f"Line {number:,} of {path} has a second set {name!r}. Rename it.")
    if not sets:
        raise InputError(f"{path} has no gene sets.")
    return sets
