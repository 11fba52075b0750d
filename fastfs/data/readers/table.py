"""`Table`: a rectangle of cells, known both as numbers and as text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fastfs.data.labels import is_pandas
from fastfs.data.readers.numerals import is_numeral, parse_numbers
from fastfs.data.readers.rows import JOINT, Row, as_text
from fastfs.data.readers.streams import reading
from fastfs.errors import InputError, optional_import
from fastfs.types import Array


@dataclass
class Table:
    origin: str
    #: None for a table without one. A column of row names may have "" for its heading.
    header: list[str] | None
    #: NaN where a cell is missing or text.
    numbers: Array
    #: Which cells are text: neither a number nor missing.
    textual: Array
    #: `text(rows, columns)` gives those cells as written, as a 2-D object array.
    text: Callable[[Sequence[int], Sequence[int]], Array]
    #: Where each row is in the file.
    lines: Sequence[int]
    #: Semicolons hint at decimal commas.
    delimiter: str = "\t"

    @property
    def headings(self) -> list[str]:
        return self.header or [str(column) for column in range(self.numbers.shape[1])]

    def columns(self, columns: Sequence[int]) -> Array:
        """Whole columns as text, one to a row."""
        return self.text(range(len(self.lines)), columns).T

    def not_a_number(self, row: int, column: int, remedy: str = "") -> InputError:
        cell = self.text([row], [column])[0, 0]
        if is_numeral(cell):
            remedy = (
                "Its marks could be decimal marks or thousands separators. Save the table with "
                "one decimal mark throughout, and no thousands separators."
            )
        return InputError(
            f"{self.origin} has the text {cell[:60]!r} among numbers, on line {self.lines[row]} in "
            f"column {column + 1} ({self.headings[column][:60]!r}). "
            + (remedy or "Correct it, or leave the cell empty or write NA if it is missing.")
        )

    def block(self, rows: Sequence[int], columns: Sequence[int]) -> Array:
        """The values of a part that must hold only numbers."""
        part = np.ix_(rows, columns)
        if (stray := self.textual[part]).any():
            row, column = divmod(int(stray.argmax()), len(columns))
            raise self.not_a_number(rows[row], columns[column])
        return self.numbers[part]


def table_of(
    rows: Sequence[Row], header: list[str] | None, origin: str, delimiter: str = "\t"
) -> Table:
    """The table of some rows, which must be as wide as the header but for empty cells."""
    width = len(header) if header else min(rows[0].width, max(row.extent for row in rows))
    rows = [_fitted(row, width, origin) for row in rows]

    def text(wanted: Sequence[int], columns: Sequence[int]) -> Array:
        found = np.empty((len(wanted), len(columns)), object)
        reach = max(columns, default=0) + 1
        for place, row in enumerate(wanted):
            cells = rows[row].packed.split(JOINT, reach)
            found[place] = [cells[column].strip() for column in columns]
        return found

    numbers, textual = parse_numbers(rows, width, delimiter)
    return Table(origin, header, numbers, textual, text, [row.line for row in rows], delimiter)


def _fitted(row: Row, width: int, origin: str) -> Row:
    if row.width == width:
        return row
    if row.extent <= width < row.width:
        return Row(row.line, JOINT.join(row.cells[:width]))
    cause = "a delimiter or decimal comma inside a cell" if row.width > width else "a cut-off line"
    raise InputError(
        f"Line {row.line} of {origin}, which starts with {row.cells[0][:40]!r}, has "
        f"{row.width:,} cells where the table has {width:,}. Look for {cause} or a stray quote."
    )


def parquet_table(path: Path) -> Table:
    return frame_table(parquet_frame(path), str(path))


def parquet_frame(path: Path) -> Any:
    import pandas as pd

    optional_import("pyarrow", "formats")
    with reading(path, "Parquet"), path.open("rb") as file:
        return pd.read_parquet(file)


def frame_table(frame: Any, origin: str) -> Table:
    """An index other than pandas' own numbering becomes a first column of names."""
    header = [str(name) for name in frame.columns]
    if not is_pandas(frame.index, "RangeIndex") or frame.index.name:
        header = ["", *map(str, frame.index.names[1:]), *header]
        frame = frame.reset_index(allow_duplicates=True)

    def text(rows: Sequence[int], columns: Sequence[int]) -> Array:
        part = frame.iloc[list(rows), list(columns)].astype(object)
        return np.asarray(part.where(part.notna(), "").map(as_text), object)

    typed = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    numbers, textual = np.empty(frame.shape), np.zeros(frame.shape, bool)
    numbers[:, typed] = frame.iloc[:, typed].to_numpy(np.float64, na_value=np.nan)
    if others := np.flatnonzero(~typed).tolist():
        cells = text(range(len(frame)), others)
        rows = [Row(0, JOINT.join(cell.replace(JOINT, " ") for cell in row)) for row in cells]
        numbers[:, others], textual[:, others] = parse_numbers(rows, len(others), "\t")
    coded = np.array([dtype.name == "category" for dtype in frame.dtypes], bool)
    numbers[:, coded], textual[:, coded] = np.nan, True
    return Table(origin, header, numbers, textual, text, range(1, len(frame) + 1))
