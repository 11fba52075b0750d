"""Documents with several labels, in the ways that files write them."""

import ast
from typing import Any

from fastfs.data.categories import COLLECTIONS


def as_label_lists(cells: list[Any], separator: str | None) -> list[list[str]] | None:
    """Each document's labels, or None if the column holds one value for each.

    A cell may be a list, the text of one as pandas writes it, or labels joined by `separator`.
    """
    if separator is None and not any(
        issubclass(kind, COLLECTIONS) for kind in set(map(type, cells))
    ):
        written = _written_lists(cells)
        if written is None:
            return None
        cells = [written.get(cell, []) for cell in cells]
    parts = (cell if isinstance(cell, COLLECTIONS) else _split(cell, separator) for cell in cells)
    texts = ((str(label).strip() for label in labels if label is not None) for labels in parts)
    return [list(filter(None, labels)) for labels in texts]


def _split(cell: Any, separator: str | None) -> list[Any]:
    return [cell] if separator is None else str(cell).split(separator)


def _written_lists(cells: list[Any]) -> dict[str, list[Any]] | None:
    lists: dict[str, list[Any]] = {}
    for cell in cells:
        if not isinstance(cell, str) or cell.lstrip()[:1] not in ("", "["):
            return None
        if cell not in lists and cell.strip():
            try:
                lists[cell] = list(ast.literal_eval(cell.strip().replace("' '", "', '")))
            except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
                return None
    # Pairs of numbers, such as [0, 10], are more likely the ends of a range.
    ranges = all(len(each) == 2 and not isinstance(each[0], str) for each in lists.values())
    return None if ranges else lists


def from_indicators(lists: list[list[str]]) -> list[list[str]] | None:
    """The positions of the ones, if these are the rows of an indicator matrix."""
    width, flags = len(lists[0]), {"0", "1", "0.0", "1.0", "False", "True"}
    if width < 2 or not all(len(row) == width and flags.issuperset(row) for row in lists):
        return None
    return [[str(at) for at, flag in enumerate(row) if flag[0] in "1T"] for row in lists]
