"""`Corpus`: documents that are read one at a time, and what is learnt about them on the way."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fastfs._utils.types import Frame, Names
from fastfs.errors import InputError
from fastfs.io.metadata.column_types import annotation_frame
from fastfs.io.text.label_lists import as_label_lists, from_indicators


@dataclass
class Corpus:
    origin: str
    documents: Iterable[str] = ()
    #: The fields below are whole once the documents have been read.
    names: "Names | None" = None
    label: str | None = None
    #: The annotations, where the source is a DataFrame.
    frame: "Frame | None" = None
    #: The annotations as they were read: text, or lists of text.
    columns: dict[str, list[Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def annotate(self, row: int, name: str, value: object) -> None:
        """Keep an annotation of the latest document. Documents need not all have the same ones."""
        column = self.columns.setdefault(name, [])
        column += [""] * (row - len(column))
        column.append(
            value if isinstance(value, list) else sys.intern("" if value is None else str(value))
        )

    def annotations(self, rows: int, label_sep: str | None, decimal: str | None) -> "Frame | None":
        """The annotations as a DataFrame, or None. Several labels of a document are a list."""
        if label_sep is not None and self.label is None:
            raise InputError(f"label_sep needs a label, and {self.origin} has none.")
        columns = {n: cells + [""] * (rows - len(cells)) for n, cells in self.columns.items()}
        if self.frame is not None and self.label and self.frame[self.label].dtype.kind == "O":
            cells = self.frame[self.label].astype(object)
            columns = {self.label: cells.where(cells.notna(), "").tolist()}
        listed, plain = {}, {}
        for name, cells in columns.items():
            lists = as_label_lists(cells, label_sep if name == self.label else None)
            if lists and name == self.label and (positions := from_indicators(lists)):
                lists = positions
                self.notes.append(
                    f"Each {name!r} of {self.origin} is a list of 0 and 1, so a document's labels "
                    "are taken to be the positions of its ones, from 0."
                )
            if lists is None:
                plain[name] = cells
            elif self.frame is None and max(map(len, lists)) <= 1:
                plain[name] = ["".join(labels) for labels in lists]
            else:
                listed[name] = pd.Series(lists, dtype=object).to_numpy()
        if self.frame is not None:
            return self.frame.assign(**listed)
        if not columns:
            return None
        stripped = ((name, list(map(str.strip, cells))) for name, cells in plain.items())
        frame = annotation_frame(
            stripped, self.origin, {".": ",", ",": ";"}.get(decimal or "", "\t")
        )
        return frame.assign(**listed)[list(columns)]
