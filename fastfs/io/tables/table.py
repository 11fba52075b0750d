"""`Table`: a rectangle of cells, known as numbers, and as text where that is needed."""

import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa

from fastfs._utils.threads import in_threads
from fastfs._utils.types import Array
from fastfs.data.matrix import DenseArray, Matrix
from fastfs.data.views import Transposed, select_features
from fastfs.errors import InputError, unknown
from fastfs.io.readers.npy import NpyMatrix
from fastfs.io.readers.options import ReadOptions
from fastfs.io.tables.headings import called, headed_id
from fastfs.io.tables.numerals import is_numeral
from fastfs.io.tables.rows import Row

Places = Sequence[int] | Array
#: Some columns of a chunk, and their cells.
_Text = tuple[Array, Array]


@dataclass
class TableChunk:
    """Some consecutive rows of a table."""

    lines: Array
    #: NaN where a cell is missing or text.
    numbers: Array
    #: The flat places of the cells that are text: neither a number nor missing.
    words: Array
    #: `text(rows, columns)` gives those cells as written, as a 2-D object array.
    text: Callable[[Array, Array], Array]
    #: Notes below the last row.
    footer: Sequence[Row] = ()


class Table:
    """Parses its parts in threads. Numbers beyond the request's memory go to a temporary file."""

    def __init__(
        self,
        parts: Callable[[], Iterable[Callable[[], TableChunk]]],
        header: list[str] | None,
        width: int,
        request: ReadOptions,
        origin: str | None = None,
    ) -> None:
        #: None for a table without one. A column of row names may have "" for its heading.
        self.header, self.origin, self._parts = header, origin or request.origin, parts
        self.headings = header or [str(column) for column in range(width)]
        #: Semicolons hint at decimal commas.
        self.sep = "\t"
        self.footer: Sequence[Row] = ()
        #: The choices that were made in reading it, for the dataset's notes.
        self.notes: list[str] = []
        threads = request.threads or pa.cpu_count()
        self._numbers = _Numbers(width, request.memory)
        self._kept: list[_Text] = []
        ids = [0, *headed_id(self.headings)]

        def parsed(parse: Callable[[], TableChunk]) -> tuple[TableChunk, Array, _Text]:
            part = parse()
            # Other columns are read again if their text is asked for.
            kept = np.union1d(ids, part.words % width)
            present = np.count_nonzero(part.numbers == part.numbers, axis=0)
            return part, present, (kept, part.text(np.arange(len(part.lines)), kept))

        lines, words, self._edges = [np.empty(0, int)], [np.empty(0, int)], [0]
        #: How many numbers each column has.
        self.numeric_counts = np.zeros(width, int)
        for part, present, kept in in_threads(parsed, parts(), threads):
            lines.append(part.lines)
            words.append(part.words + self._edges[-1] * width)
            self._edges.append(self._edges[-1] + len(part.lines))
            self._kept.append(kept)
            self._numbers.append(part.numbers)
            self.numeric_counts, self.footer = self.numeric_counts + present, part.footer
        #: Where each row is in the file.
        self.lines = np.concatenate(lines)
        #: The cells that are text, row by row.
        self.text_cell_rows, self.text_cell_columns = np.divmod(np.concatenate(words), width)

    @property
    def rows(self) -> Array:
        return np.arange(len(self.lines))

    @property
    def worded(self) -> list[int]:
        """The columns that have any text."""
        return [int(column) for column in np.unique(self.text_cell_columns)]

    def column_named(self, name: object, option: str, default: int = 0) -> int:
        """The column that an option names. Only text is a heading."""
        if not isinstance(name, str):
            return default
        if not (found := called(name, self.headings)):
            raise unknown(f"column for {option}", name, self.headings)
        return self.headings.index(found[0])

    def drop_last_row(self) -> None:
        self.numeric_counts -= ~np.isnan(self.numbers(self.rows[-1:], range(len(self.headings)))[0])
        self.lines, above = self.lines[:-1], self.text_cell_rows < len(self.lines) - 1
        self.text_cell_rows = self.text_cell_rows[above]
        self.text_cell_columns = self.text_cell_columns[above]

    def text(self, rows: Places, columns: Places) -> Array:
        """The cells as written, as a 2-D object array. The rows ascend."""
        rows, columns = np.asarray(rows, int), np.asarray(columns, int)
        found, cuts = np.empty((len(rows), len(columns)), object), rows.searchsorted(self._edges)
        again = enumerate(self._parts())
        for place in np.flatnonzero(np.diff(cuts) * len(columns)):
            (kept, cells), band = self._kept[place], slice(cuts[place], cuts[place + 1])
            within = rows[band] - self._edges[place]
            if np.isin(columns, kept).all():
                found[band] = cells[np.ix_(within, kept.searchsorted(columns))]
            else:
                found[band] = next(part for n, part in again if n == place)().text(within, columns)
        return found

    def columns(self, columns: Places | None = None) -> Array:
        """Whole columns as text, one to a row. By default all."""
        return self.text(self.rows, range(len(self.headings)) if columns is None else columns).T

    def column(self, column: int) -> Array:
        return self.text(self.rows, [column])[:, 0]

    def numbers_in(self, column: int) -> Array:
        return self.numbers(self.rows, [column])[:, 0]

    def kept_words(self) -> Iterator[str]:
        return (cell for _, cells in self._kept for cell in cells.flat)

    def numbers(self, rows: Places, columns: Places) -> Array:
        """NaN where a cell is missing or text. Rows and columns ascend."""
        if not len(rows) or not len(columns):
            return np.empty((len(rows), len(columns)))
        matrix = self._numbers.select(np.asarray(rows), np.asarray(columns), self.origin)
        return np.asarray(matrix.read_whole())

    def matrix(self, rows: Places, columns: Places, *, transposed: bool = False) -> Matrix:
        """The values of a part that must hold only numbers."""
        stray = np.isin(self.text_cell_columns, columns) & np.isin(self.text_cell_rows, rows)
        if stray.any():
            raise self.not_a_number(self.text_cell_rows[stray][0], self.text_cell_columns[stray][0])
        matrix = self._numbers.select(np.asarray(rows, int), np.asarray(columns, int), self.origin)
        if isinstance(matrix, DenseArray) and transposed:
            return DenseArray(matrix.values.T, self.origin)
        return Transposed(matrix) if transposed else matrix

    def not_a_number(self, row: int, column: int, remedy: str = "") -> InputError:
        cell = self.text([row], [column])[0, 0]
        if is_numeral(cell):
            remedy = (
                'The "." or "," in it could be a decimal mark or a thousands separator. Name the '
                'decimal mark with decimal="." or decimal="," (--decimal); it must be the same '
                "throughout."
            )
        return InputError(
            f"{self.origin} has the text {cell[:60]!r} among numbers, on line {self.lines[row]} in "
            f"column {column + 1} ({self.headings[column][:60]!r}). "
            + (remedy or "Correct it, or leave the cell empty or write NA if it is missing.")
        )


class _Numbers:
    """Bands of rows, in memory while they and one copy fit, and else in a .npy file."""

    def __init__(self, width: int, memory: int | None) -> None:
        self.bands: list[Array] = []
        self.height, self.width, self.memory = 0, width, memory
        self.path: Path | None = None

    def append(self, band: Array) -> None:
        self.bands.append(band)
        self.height += len(band)
        if self.memory is None or 16 * self.height * self.width <= self.memory:
            return
        try:
            if self.path is None:
                with tempfile.NamedTemporaryFile(prefix="fastfs-", delete=False) as created:
                    self.path = Path(created.name)
                weakref.finalize(self, self.path.unlink, missing_ok=True)
            with self.path.open("r+b") as file:  # NumPy pads the header so that the shape can grow.
                shape = (self.height, self.width)
                header = {"descr": "<f8", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
                file.seek(0, 2)
                file.writelines(np.ascontiguousarray(band, "<f8").data for band in self.bands)
        except OSError as error:
            raise InputError(
                f"Cannot write the table's values to {tempfile.gettempdir()}: {error.strerror}. "
                "Raise memory, or set TMPDIR to a folder with more room."
            ) from error
        self.bands.clear()

    def select(self, rows: Array, columns: Array, origin: str) -> Matrix:
        if self.path and len(rows):
            stored = NpyMatrix(self.path)
            weakref.finalize(stored, id, self)  # The file lasts as long as what reads it.
            return select_features(Transposed(select_features(Transposed(stored), rows)), columns)
        values, across = np.empty((len(rows), len(columns))), _as_slice(columns)
        for top, band in zip(accumulate(map(len, self.bands), initial=0), self.bands, strict=False):
            start, stop = rows.searchsorted([top, top + len(band)])
            values[start:stop] = band[_as_slice(rows[start:stop] - top)][:, across]
        return DenseArray(values, origin)


def _as_slice(places: Array) -> slice | Array:
    consecutive = len(places) and places[-1] - places[0] == len(places) - 1
    return slice(places[0], places[-1] + 1) if consecutive else places
