"""Long tables, which have a row for each pair of a sample and a feature."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import in_memory
from fastfs.data.names import fold_case
from fastfs.errors import InputError, counted, listing, unknown
from fastfs.io.metadata.column_types import annotation_frame, feature_frame
from fastfs.io.readers.options import ReadOptions
from fastfs.io.tables.headings import (
    is_feature_annotation_heading,
    is_feature_id_heading,
    is_label_heading,
    is_numeric_id_heading,
)
from fastfs.io.tables.table import Table

#: What melt and pivot_longer call the column of features.
_MELTED = ("variable", "name", "key")
#: What laboratories call the thing that a row measures.
_MEASURED = re.compile(
    r"(assay|analyte|metabolite|compound|lipid|peptide|cytokine|antibody|aptamer|(bio)?marker"
    r"|taxon|variable|parameter)[ _.]?(id|name)?|seq_?id|target[ _.]?name"
)
_AS_IT_STANDS = 'To read each row as a sample, set features_in="columns" (--features-in).'


def pivoted(table: Table, request: ReadOptions) -> Dataset | None:
    """The table as samples × features if it is long. `request.key` names the column of values."""
    headings, worded = table.headings, table.worded
    if not table.header or len(headings) > 50:
        return None
    folded = [fold_case(heading) for heading in headings]
    melted = _MELTED if "value" in folded else ()
    ids = [c for c, h in enumerate(headings) if h and (c in worded or is_numeric_id_heading(h))]
    ids.sort(key=lambda column: column not in worded)
    across = [c for c in ids if is_feature_id_heading(headings[c]) or folded[c] in melted]
    across = across or [c for c in ids if _MEASURED.fullmatch(folded[c])]
    down = [c for c in ids if c not in across and is_numeric_id_heading(headings[c])]
    down = down or [c for c in ids if melted and c not in across]
    if not across or not down:
        return None
    pairs = Pairs.of(table, table.rows, request, down[0], across[0])
    if min(pairs.shape) < 2 or 2 * max(pairs.shape) > len(table.lines):
        return None
    values = [
        c
        for c, h in enumerate(headings)
        if h and c not in ids and not is_feature_annotation_heading(h)
    ]
    if request.key is not None and request.key not in headings:
        raise unknown("key", request.key, [headings[column] for column in values])
    values = values if request.key is None else [headings.index(request.key)]
    values = [c for c in values if folded[c] == "value"] or values
    values = [c for c in values if not is_label_heading(headings[c])] or values
    if not values or pairs.absent > (len(table.lines) if len(values) > 1 else 100_000_000):
        table.notes.append(f"Each row of {table.origin} is a sample, though {pairs} repeat.")
        return None
    if len(values) > 1:  # An age belongs to the sample, and a detection limit to the feature.
        cells = zip(values, table.columns(values), strict=True)
        values = [
            c for c, v in cells if not any(_constant(v, axis) for axis in pairs.codes)
        ] or values
    if len(values) > 1:
        pairs.refuse_repeats()
        raise InputError(
            f"{table.origin} is a long table, with a row for each pair of {pairs}. Choose values "
            f"with key= (--key), from {listing(headings[c] for c in values)}. {_AS_IT_STANDS}"
        )
    return pairs.spread(values[0])


@dataclass(frozen=True)
class Pairs:
    """The sample and the feature that some rows of a table are about."""

    table: Table
    rows: Array
    #: Each of these has an entry for the samples, and one for the features.
    columns: tuple[int, int]
    codes: tuple[Array, Array]
    names: tuple[Array, Array]

    @classmethod
    def of(cls, table: Table, rows: Array, request: ReadOptions, down: int, across: int) -> Self:
        """`down` and `across` are the columns of names, unless the request has others."""
        down = table.column_named(request.sample_names, "sample_names", down)
        across = table.column_named(request.feature_names, "feature_names", across)
        codes, names = zip(*map(pd.factorize, table.text(rows, [down, across]).T), strict=True)
        return cls(table, rows, (down, across), codes, names)

    def __str__(self) -> str:
        return listing(self.table.headings[column] for column in self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.names[0]), len(self.names[1])

    @property
    def absent(self) -> int:
        return self.shape[0] * self.shape[1] - len(self.rows)

    def refuse_repeats(self) -> None:
        cells, counts = np.unique(np.ravel_multi_index(self.codes, self.shape), return_counts=True)
        if len(cells) < len(self.rows):
            sample = self.names[0][cells[counts.argmax()] // self.shape[1]]
            raise InputError(
                f"{self.table.origin} is like a long table, but has several rows for some pairs of "
                f"{self}, as in {sample!r}. If it is one, give each replicate its own name, or "
                f"average them. {_AS_IT_STANDS}"
            )

    def spread(self, column: int) -> Dataset:
        """The values of a column. Others are annotations, if they depend on one axis alone."""
        self.refuse_repeats()
        table, headings = self.table, self.table.headings
        numbers = table.matrix(self.rows, [column]).read_whole()[:, 0]
        if self.absent and numbers.min() == 1 and not (numbers % 1).any():
            raise InputError(
                f"{table.origin} is a long table of counts with no zeros, and no row for "
                f"{counted(self.absent, 'pair')} of {self}. Those could be zeros or missing "
                f"values: add their rows, with 0 or with NA. {_AS_IT_STANDS}"
            )
        wide = np.full(self.shape, np.nan)
        wide[self.codes] = numbers
        gaps = f"{counted(self.absent, 'pair')} had no row and became NaN. " if self.absent else ""
        table.notes.append(
            f"{table.origin} is read as a long table of {headings[column]!r}, with a row for "
            f"each pair of {self}. {gaps}{_AS_IT_STANDS}"
        )
        others = [c for c, h in enumerate(headings) if h and c not in (column, *self.columns)]
        cells = dict(zip(others, table.text(self.rows, others).T, strict=True))
        of_samples, of_features = (
            [c for c in others if _constant(cells[c], axis)] for axis in self.codes
        )
        samples, features = (np.unique(axis, return_index=True)[1] for axis in self.codes)
        annotations = [(headings[c], cells[c][samples]) for c in of_samples]
        described = [c for c in of_features if c not in of_samples]
        return Dataset(
            in_memory(wide, table.origin),
            feature_names=self.names[1],
            sample_names=self.names[0],
            samples=annotation_frame(annotations, table.origin),
            features=feature_frame(table, self.rows[features], described),
            origin=table.origin,
        )


def _constant(cells: Array, codes: Array) -> bool:
    """Whether rows with the same code have the same cell."""
    return bool((cells[np.unique(codes, return_index=True)[1]][codes] == cells).all())
