"""`Corpus`: documents that are read one at a time, and what is learnt about them on the way."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from fastfs.data.readers.annotations import annotation_frame


@dataclass
class Corpus:
    origin: str
    documents: Iterable[str] = ()
    #: The fields below are whole once the documents have been read.
    names: Any = None
    label: str | None = None
    #: The annotations, where the source is a DataFrame.
    frame: Any = None
    _columns: dict[str, list[str]] = field(default_factory=dict)
    _noted: int = 0

    def note(self, cells: Iterable[tuple[str, str]]) -> None:
        """Keep the next document's annotations. Documents need not all have the same ones."""
        for name, cell in cells:
            column = self._columns.setdefault(name, [])
            column += [""] * (self._noted - len(column))
            column.append(sys.intern(cell.strip()))
        self._noted += 1

    @property
    def columns(self) -> dict[str, list[str]]:
        return {n: cells + [""] * (self._noted - len(cells)) for n, cells in self._columns.items()}

    def annotations(self) -> Any:
        return annotation_frame(self.columns.items(), self.origin) if self._columns else self.frame
