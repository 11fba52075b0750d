"""GMT files: on each line a set's name, a description and its genes, with tabs between them."""

import csv

from fastfs._utils.types import FilePath
from fastfs.errors import InputError
from fastfs.io.damage import reading
from fastfs.io.readers.streams import existing_path, text_lines


def read_gmt(path: FilePath) -> dict[str, set[str]]:
    """Each set's genes. Quotes and empty cells, which spreadsheets add, are no part of them."""
    sets: dict[str, set[str]] = {}
    for number, line in enumerate(text_lines(existing_path(path), None), 1):
        if not line.strip() or line.startswith("#"):
            continue
        with reading(path, "GMT"):
            name, *rest = (cell.strip() for cell in next(csv.reader([line], delimiter="\t")))
        if not name or not rest:
            raise InputError(
                f"Line {number:,} of {path} is no gene set: {line.strip()[:40]!r}. A GMT file has "
                "on each line a name, a description and the genes, with tabs between them."
            )
        genes = set(filter(None, rest[1:]))
        if sets.setdefault(name, genes) != genes:
            raise InputError(f"Line {number:,} of {path} has a second set {name!r}. Rename it.")
    if not sets:
        raise InputError(f"{path} has no gene sets.")
    return sets
