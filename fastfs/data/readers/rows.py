"""The rows of a delimited file or a worksheet, as text."""

import csv
import datetime
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fastfs.data.readers.streams import reading, text_lines
from fastfs.errors import listing, optional_import, unknown, warn

#: Joins the cells of a row. One string a row takes an eighth of the memory of one a cell.
JOINT = "\0"

csv.field_size_limit(2**31 - 1)  # Documents and featureCounts' exon lists pass the default.


class Row(NamedTuple):
    line: int
    packed: str

    @property
    def cells(self) -> list[str]:
        return [cell.strip() for cell in self.packed.split(JOINT)]

    @property
    def width(self) -> int:
        return self.packed.count(JOINT) + 1

    @property
    def extent(self) -> int:
        """The width without empty cells at the end."""
        return self.packed.rstrip(JOINT + " \t\xa0").count(JOINT) + 1


def find_delimiter(path: Path, encoding: str | None) -> str:
    """The delimiter that cuts most of the first lines into the same number of cells."""
    filled = (line for line in text_lines(path, encoding) if line.strip() and line[0] != "#")
    lines = list(islice(filled, 5))
    lines += islice(filled, 35 if sum(map(len, lines[-1:])) < 50_000 else 0)

    def agreement(delimiter: str) -> int:
        widths = Counter(len(split_line(line, delimiter)) for line in lines if delimiter in line)
        # R's header is one cell short.
        return max((n + min(widths[w - 1], 1) for w, n in widths.items() if w > 1), default=0)

    best = max("\t;,|", key=agreement)
    return " " if 2 * agreement(best) < len(lines) <= 2 * agreement(" ") else best


def delimited_rows(path: Path, encoding: str | None, delimiter: str) -> list[Row]:
    """The rows that are not blank."""
    try:
        return _filled(records(text_lines(path, encoding), delimiter))
    except csv.Error:  # A stray quote, as in gene descriptions, must not reach past its line.
        lines = enumerate(text_lines(path, encoding), 1)
        return _filled((number, split_line(line, delimiter)) for number, line in lines)


def records(
    lines: Iterable[str], delimiter: str, *, prose: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and cells. Raises `csv.Error` where quotes do not pair up.

    In `prose`, a cell may hold any number of line breaks and delimiters.
    """
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and not prose and _swallows_a_row(cells, delimiter):
                raise csv.Error("a quoted cell runs on over whole rows")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: {error}") from error


def _swallows_a_row(cells: list[str], delimiter: str) -> bool:
    # A note may have commas too, but with a space after each.
    return any(
        "\n" in cell and cell.count(delimiter) - cell.count(", ") >= max(len(cells) - 1, 1)
        for cell in cells
    )


def split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line, whatever its quotes are like."""
    line = line.strip() if delimiter == " " else line.rstrip("\n")
    try:
        strict = delimiter == "\t"
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=strict))
    except csv.Error:
        cells = (cell.strip() for cell in line.split(delimiter))
        return [cell[1:-1] if cell[:1] == '"' == cell[1:][-1:] else cell for cell in cells]


def _filled(numbered: Iterable[tuple[int, Iterable[str]]]) -> list[Row]:
    rows = (Row(line, JOINT.join(cells)) for line, cells in numbered)
    return [row for row in rows if row.packed.strip(JOINT + " \t\xa0\x1a")]


def worksheet_rows(path: Path, key: str | None) -> list[Row]:
    """The rows of the named sheet of a workbook, or of the first that holds a table."""
    import pandas as pd

    with reading(path, "an Excel workbook"), path.open("rb") as file:
        engine = "openpyxl" if file.read(2) == b"PK" else "xlrd"
        optional_import(engine, "formats")
        file.seek(0)
        with pd.ExcelFile(file, engine=engine) as book:
            names = book.sheet_names
            if key is None:
                glances = pd.read_excel(book, names, header=None, nrows=50)
                names = [name for name in names if min(glances[name].shape) > 1]
            elif key not in names:
                raise unknown(f"sheet of {path}", key, names)
            name = key or (names or book.sheet_names)[0]
            cells = pd.read_excel(book, name, header=None, dtype=object, na_filter=False).to_numpy()
    if key is None and len(names) > 1:
        warn(f"Read the first of the sheets {listing(names)} of {path}. Choose one with key=.")
    return _filled((line, map(as_text, row)) for line, row in enumerate(cells, 1))


def as_text(value: Any) -> str:
    """A typed cell as a person would write it. Floats keep every digit."""
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
