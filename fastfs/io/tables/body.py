"""The rows below a header as a `Table`: checked for equal width, and parsed by Arrow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastfs._utils.types import Array
from fastfs.errors import InputError
from fastfs.io.tables.numerals import Notation, find_notation, parse_numbers
from fastfs.io.tables.rows import BLANKS, CELL_SEP, Row, RowBatch, RowSource
from fastfs.io.tables.table import Table, TableChunk

#: Cells that show the notation, and the columns of text.
_SAMPLED = 100_000


@dataclass(frozen=True)
class Body:
    source: RowSource
    #: The line of the first row of values.
    start: int
    width: int
    #: Empty columns on the left.
    margin: int = 0
    #: Whether rows may leave off empty cells.
    ragged: bool = False

    def table(self, header: list[str] | None) -> Table:
        sample: list[str] = []
        for row in self.source:
            sample += [row.packed] * (row.line >= self.start)
            if len(sample) * self.width > _SAMPLED or len(sample) == 5000:
                break
        decimal, sep = self.source.request.dialect.decimal, self.source.sep
        notation = Notation(decimal, True, True) if decimal else find_notation(sample, sep)
        table = self._parsed(header, notation, sample)
        if notation.certain:
            return table
        # Only later rows may show the decimal mark.
        late = [cell for cell in table.kept_words() if "," in cell or "." in cell]
        found = find_notation([*sample, *late], sep) if late else notation
        return table if found[:2] == notation[:2] else self._parsed(header, found, sample)

    def _parsed(self, header: list[str] | None, notation: Notation, sample: list[str]) -> Table:
        likely = np.arange(self.width) > 0
        for packed in sample[-3:]:  # Columns that had text so far likely go on so.
            cells = packed.split(CELL_SEP)[self.margin :][: self.width]
            likely[parse_numbers(pa.array(cells, pa.string()), notation)[1]] = False

        def parts() -> Iterator[Callable[[], TableChunk]]:
            return (partial(self._part, split, notation, likely) for split in self.source.batches())

        return Table(parts, header, self.width, self.source.request)

    def _part(self, split: Callable[[], RowBatch], notation: Notation, likely: Array) -> TableChunk:
        batch = split()
        top = int(batch.lines.searchsorted(self.start))
        tail = slice(max(top, len(batch.lines) - 1000), None)
        footer = footnotes(batch.rows(tail)) if batch.last and self.width > 1 else []
        kept = slice(top, len(batch.lines) - len(footer))
        batch = RowBatch(batch.cells[kept], batch.lines[kept], batch.last)
        cells = self._squared(batch)
        numbers, words = parse_numbers(cells, notation, np.tile(likely, len(batch.lines)))

        def text(rows: Array, columns: Array) -> Array:
            places = np.add.outer(rows * self.width, columns)
            found = pc.utf8_trim_whitespace(cells.take(places.ravel()))
            return np.asarray(found).reshape(places.shape)

        return TableChunk(batch.lines, numbers.reshape(-1, self.width), words, text, footer)

    def _squared(self, batch: RowBatch) -> pa.Array:
        """The cells row after row. Rows must be as wide as the header, but for empty cells."""
        cells, widths = batch.cells.flatten(), np.asarray(pc.list_value_length(batch.cells))
        if not self.margin and (widths == self.width).all():
            return cells
        columns = np.arange(self.margin, self.margin + self.width)
        places, absent = np.add.outer(widths.cumsum() - widths, columns), widths[:, None] <= columns
        outside = np.delete(np.arange(len(cells)), places[~absent])
        filled = np.asarray(pc.binary_length(pc.utf8_trim(cells.take(outside), BLANKS))) > 0
        wrong = absent[:, -1] & (not self.ragged)
        wrong[widths.cumsum().searchsorted(outside[filled], "right")] = True
        if wrong.any():
            raise self._misfit(batch.rows(slice(int(wrong.argmax()), None))[0])
        return cells.take(pa.array(places.ravel(), mask=absent.ravel())).fill_null("")

    def _misfit(self, row: Row) -> InputError:
        width, first = row.width - self.margin, next(filter(None, row.cells), "")
        cause = (
            "a separator or decimal comma inside a cell" if width > self.width else "a cut-off line"
        )
        return InputError(
            f"Line {row.line} of {self.source.request.origin}, which starts with {first[:40]!r}, "
            f"has {width:,} cells where the table has {self.width:,}. Look for {cause} or a stray "
            "quote. If the file uses another separator or quote character, set sep= (--sep) or "
            "quotechar= (--quotechar)."
        )


def footnotes(rows: list[Row]) -> list[Row]:
    """The trailing one-cell rows that start with # or !, or follow a blank line."""
    end = len(rows)
    while end > 1 and rows[end - 1].trimmed_width == 1:
        end -= 1
    for place in range(end, len(rows)):
        if rows[place].packed.startswith(("#", "!")) or rows[place].line > rows[place - 1].line + 1:
            return rows[place:]
    return []
