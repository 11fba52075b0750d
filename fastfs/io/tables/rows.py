"""The rows of a delimited file or a worksheet as text, a batch at a time."""

import csv
import datetime
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastfs._utils.types import Array
from fastfs.io.readers.options import ReadOptions
from fastfs.io.readers.streams import checked_text, suffix, text_file, text_lines
from fastfs.io.tables.workbooks import worksheet_cells

#: Joins the cells of a row. One string a row takes an eighth of the memory of one a cell.
CELL_SEP = "\0"
BLANKS = " \t\xa0\x1a"
#: Characters in a batch. The first is small, as it is read again to find the header and the names.
_FIRST_BATCH, _LARGEST_BATCH = 1 << 19, 1 << 21
#: The memory for each character of a batch, with those that wait for a thread.
_CHARACTER_BYTES = 256

csv.field_size_limit(2**31 - 1)  # Documents and featureCounts' exon lists pass the default.


class Row(NamedTuple):
    line: int
    packed: str

    @property
    def cells(self) -> list[str]:
        return [cell.strip() for cell in self.packed.split(CELL_SEP)]

    @property
    def width(self) -> int:
        return self.packed.count(CELL_SEP) + 1

    @property
    def trimmed_width(self) -> int:
        """The width without empty cells at the end."""
        return self.packed.rstrip(CELL_SEP + BLANKS).count(CELL_SEP) + 1

    @property
    def trimmed(self) -> list[str]:
        return self.cells[: self.trimmed_width]


class RowBatch(NamedTuple):
    #: An Arrow list of cells for each row that is not blank.
    cells: pa.Array
    lines: Array
    last: bool

    def rows(self, part: slice = slice(None)) -> list[Row]:
        packed = pc.binary_join(self.cells[part], CELL_SEP).to_pylist()
        return list(map(Row, self.lines[part].tolist(), packed))


@dataclass(frozen=True)
class RowSource:
    #: Starts at the top. Each batch is split when it is called, which any thread may do.
    batches: Callable[[], Iterable[Callable[[], RowBatch]]]
    request: ReadOptions
    #: Semicolons hint at decimal commas.
    sep: str = "\t"

    def __iter__(self) -> Iterator[Row]:
        for batch in (split() for split in self.batches()):
            for start in range(0, len(batch.lines), 1000):
                yield from batch.rows(slice(start, start + 1000))


def delimited(request: ReadOptions, sep: str | None = None) -> RowSource:
    """`sep` is for a format that has its own."""
    sep = sep or request.dialect.sep or _find_separator(request)
    dialect, quote = request.dialect, request.dialect.quotechar
    affordable = _LARGEST_BATCH if request.memory is None else request.memory // _CHARACTER_BYTES
    size = min(max(affordable, _FIRST_BATCH), _LARGEST_BATCH)

    def batches() -> Iterator[Callable[[], RowBatch]]:
        with text_file(request.path, request.encoding) as file:
            line, text = 1, file.read(_FIRST_BATCH)
            while text:
                text += file.readline()
                open_quote = quote in text and text.count(quote) % 2
                for more in islice(file, 1000 * open_quote):  # A cell may span lines.
                    text += more
                    if more.count(quote) % 2:
                        break
                following = file.read(size)
                if len(following) < _FIRST_BATCH:  # Footnotes all fall in the last batch.
                    text, following = text + following, ""
                text = checked_text(text, request.path, file.encoding).replace("\n\ufeff", "\n")
                if dialect.skiprows:
                    text = "\n".join(dialect.blanked(text.split("\n"), line - 1))
                data = text.encode()
                yield partial(_split, data, sep, quote, line, not following)
                line, text = line + data.count(b"\n"), following

    return RowSource(batches, request, sep)


def _split(data: bytes, sep: str, quote: str, line: int, last: bool) -> RowBatch:
    """Arrow splits the lines, unless quotes hide separators or line breaks from it."""
    if quote.encode() in data:
        q, s, text = re.escape(quote), re.escape(sep), data.decode()
        plain = rf"[^{q}{s}\n]*" if sep != " " else rf"[^{q}\s]+"
        bare = "".join(re.split(rf"{q}(?<![^{s}\n]{q})({plain}){q}(?![^{s}\n])", text))
        if quote in bare:
            return _batch_of(_quoted(text.split("\n"), sep, quote), line, last)
        data = bare.encode()
    lines = pc.split_pattern(pa.array([data], pa.string()), "\n").flatten()
    return _batch(lines, sep, np.arange(line, line + len(lines)), last)


def _batch(lines: pa.Array, sep: str, numbers: Array, last: bool) -> RowBatch:
    filled = pc.match_substring_regex(lines, rf"[^\x{{{ord(sep):x}}}{BLANKS}]")
    kept = np.flatnonzero(filled.to_numpy(zero_copy_only=False))
    lines = lines[: len(kept)] if (kept[-1:] < len(kept)).all() else lines.take(kept)
    if sep == " ":
        return RowBatch(
            pc.ascii_split_whitespace(pc.utf8_trim_whitespace(lines)), numbers[kept], last
        )
    return RowBatch(pc.split_pattern(lines, sep), numbers[kept], last)


def _batch_of(rows: Iterable[tuple[int, Iterable[str]]], line: int, last: bool) -> RowBatch:
    packed = {line + place: CELL_SEP.join(cells) for place, cells in rows}
    return _batch(pa.array(packed.values(), pa.string()), CELL_SEP, np.array([*packed], int), last)


def _quoted(lines: list[str], sep: str, quote: str) -> list[tuple[int, list[str]]]:
    ended = (f"{line.strip() if sep == ' ' else line}\n" for line in lines)
    try:
        return list(records(ended, sep, quote))
    except csv.Error:  # A stray quote, as in gene descriptions, must not reach past its line.
        return [(place, split_line(line, sep, quote)) for place, line in enumerate(lines)]


def records(
    lines: Iterable[str], sep: str, quote: str, *, documents: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line, from 0, and its cells. Raises `csv.Error` for a stray quote.

    That is one without a partner or, unless cells are `documents`, one that encloses whole rows.
    """
    reader = csv.reader(lines, delimiter=sep, quotechar=quote, skipinitialspace=True, strict=True)
    place = 0
    try:
        for cells in reader:
            if not documents and reader.line_num > place + 1:
                # A note may have commas too, but with a space after each.
                seps = (c.count(sep) - c.count(", ") * (sep == ",") for c in cells if "\n" in c)
                if max(seps, default=0) >= max(len(cells) - 1, 1):
                    raise csv.Error("a quoted cell runs on over whole rows")
            yield place, cells
            place = reader.line_num
    except csv.Error as error:
        raise csv.Error(f"line {place + 1}: {error}") from error


def split_line(line: str, sep: str, quote: str = '"', *, strict: bool = False) -> list[str]:
    """The cells of one line, whatever its quotes are like.

    Between tabs, or with `strict`, a line with a stray quote is split at every separator.
    """
    line = line.strip() if sep == " " else line.rstrip("\n")
    marks: dict[str, Any] = {"delimiter": sep, "quotechar": quote, "strict": strict or sep == "\t"}
    try:
        return next(csv.reader([line], skipinitialspace=True, **marks))
    except csv.Error:
        cells = (cell.strip() for cell in line.split(sep))
        return [cell[1:-1] if cell[:1] == quote == cell[1:][-1:] else cell for cell in cells]


def _find_separator(request: ReadOptions) -> str:
    """The separator that cuts most of the first lines into the same number of cells."""
    dialect = request.dialect
    kept = dialect.blanked(text_lines(request.path, request.encoding))
    filled = (line for line in kept if line.strip() and line[0] != "#")
    lines = list(islice(filled, 5))
    lines += islice(filled, 35 if sum(map(len, lines[-1:])) < 50_000 else 0)

    def agreement(sep: str) -> int:
        widths = Counter(len(split_line(n, sep, dialect.quotechar)) for n in lines if sep in n)
        # R's header is one cell short.
        return max((n + min(widths[w - 1], 1) for w, n in widths.items() if w > 1), default=0)

    score, best = max(
        ((agreement(s), s) for s in "\t;,|" if s != dialect.decimal), key=lambda p: p[0]
    )
    if 2 * score < len(lines) <= 2 * agreement(" "):
        return "," if suffix(request.path) == ".csv" else " "  # One column of names with spaces.
    return best


def worksheet(request: ReadOptions) -> RowSource:
    rows = worksheet_cells(request.path, request.key)
    width = 1 + max(map(max, rows.values()), default=0)
    kept = (
        (n, (cell_text(cells.get(column, "")) for column in range(width)))
        for n, cells in rows.items()
        if not request.dialect.skips(n)
    )
    batch = _batch_of(kept, 1, True)
    return RowSource(lambda: [lambda: batch], request)


def cell_text(value: object) -> str:
    """A typed cell as a person would write it. Floats keep every digit."""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
