"""Finding the table in a file: below its titles, above its footnotes, with or without a header."""

from collections import Counter
from collections.abc import Collection
from itertools import pairwise

from fastfs.data.dataset import fold
from fastfs.data.readers.headings import names_a_label, names_rows, zero_padded
from fastfs.data.readers.numerals import MISSING, is_numeral
from fastfs.data.readers.request import Request
from fastfs.data.readers.rows import JOINT, Row, delimited_rows, find_delimiter, worksheet_rows
from fastfs.data.readers.streams import suffix
from fastfs.data.readers.table import Table, table_of
from fastfs.errors import InputError, warn

#: Rows looked at to tell what the body of a table is like.
_GLANCE = 100


def delimited_table(request: Request, *, sheet: bool = False) -> Table:
    delimiter = find_delimiter(request.path, request.encoding)
    if delimiter == " " and suffix(request.path) == ".csv":
        delimiter = ","  # One column of names with spaces in them.
    rows = delimited_rows(request.path, request.encoding, delimiter)
    return _framed(rows, request, delimiter, sheet)


def excel_table(request: Request, *, sheet: bool = False) -> Table:
    return _framed(worksheet_rows(request.path, request.key), request, "\t", sheet)


def _framed(rows: list[Row], request: Request, delimiter: str, sheet: bool) -> Table:
    """A sample `sheet` always has a header, and its rows may leave off empty cells."""
    origin = request.origin
    if len(rows) < 2:
        raise InputError(f"{origin} is empty: a table needs a header and at least one row.")
    start = first_row(rows)
    titles, rows = rows[:start], _without_margin(_without_footnotes(rows[start:], origin))
    first, body = rows[0], rows[1:]
    if not body:
        raise InputError(f"{origin} has no rows below its header on line {first.line}.")
    extent = max(row.extent for row in body)
    if not sheet and not _is_header(first, body, request.sheet_names):
        if titles and titles[-1].extent > 1 and not titles[-1].packed.startswith("#"):
            raise InputError(
                f"The header on line {titles[-1].line} of {origin} has {titles[-1].extent:,} "
                f"cells, but the rows have {extent:,}. Give each column a heading."
            )
        if all(isinstance(n, str | None) for n in (request.feature_names, request.sample_names)):
            warn(
                f"{origin} seems to have no header, so line {first.line} is read as values. "
                'If it is a header, call its first column "id".'
            )
        return table_of(rows, None, origin, delimiter)
    header = _headings(first, body, origin)
    if sheet:
        body = [Row(row.line, row.packed + JOINT * (len(header) - row.width)) for row in body]
    return table_of(body, header, origin, delimiter)


def _headings(first: Row, body: list[Row], origin: str) -> list[str]:
    header = first.cells[: first.extent]
    if header[0] == "#" and len(header) > max(row.width for row in body):
        del header[0]
    header[0] = header[0].removeprefix("# ")  # Both as numpy.savetxt writes a header.
    longer = sum(row.extent > len(header) for row in body)
    if not longer or (first.width == len(header) and any(r.width <= first.width for r in body)):
        return header
    if first.width == len(header) and header[0]:
        return ["", *header]  # R gives row names no heading.
    raise InputError(
        f"Column {len(header) + 1:,} of {origin} has values but no heading on line {first.line}. "
        "Give it one, or move the header one cell to the right if it starts above the row names."
    )


def first_row(rows: list[Row]) -> int:
    """The place of the first row that is not a title or a comment."""
    comments = next((n for n, row in enumerate(rows) if not row.packed.startswith("#")), 0)
    glance = rows[comments : comments + _GLANCE]
    later = glance[len(glance) // 2 :]
    extent = Counter(row.extent for row in later).most_common(1)[0][0]
    has_numbers = _has_numbers(later[-1]) or _has_numbers(later[0])
    for place, (row, below) in enumerate(pairwise(rows[: comments + _GLANCE])):
        if place < comments - 1 or row.extent < extent - 1:
            continue
        filled, heading = _filled(row), _has_only_words(below)
        # A header may have one cell fewer than a row of labels below it.
        if heading and has_numbers and (filled < _filled(below) - 1 or place < comments):
            continue
        if (heading or filled == 1) and _starts_header(below) and not _starts_header(row):
            continue
        if row.extent < extent and (place < comments or filled == 1 < below.line - row.line):
            continue
        return place
    return 0


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _has_numbers(row: Row) -> bool:
    return any(map(is_numeral, row.cells[1:] or row.cells))


def _has_only_words(row: Row) -> bool:
    cells = [cell for cell in row.cells[1:] or row.cells if cell not in MISSING]
    return bool(cells) and not any(map(_is_value, cells))


def _starts_header(row: Row) -> bool:
    cells = row.cells
    return _filled(row) > 1 and names_rows(cells[0]) and all(cells[1 : row.extent])


def _without_footnotes(rows: list[Row], origin: str) -> list[Row]:
    """Drop lone cells at the end that are comments, or stand apart after a blank line."""
    end = len(rows)
    while end > 2 and rows[0].extent > 1 and rows[end - 1].extent == 1:
        end -= 1
    for place in range(end, len(rows)):
        if rows[place].packed.startswith("#") or rows[place].line > rows[place - 1].line + 1:
            note, line = rows[place].cells[0][:40], rows[place].line
            warn(f"Left out the note {note!r} below the table, on line {line} of {origin}.")
            return rows[:place]
    return rows


def _without_margin(rows: list[Row]) -> list[Row]:
    """Drop empty columns on the left."""
    margin = min(len(row.packed) - len(row.packed.lstrip(JOINT)) for row in rows)
    return [Row(row.line, row.packed[margin:]) for row in rows] if margin else rows


def _is_header(first: Row, body: list[Row], sheet_names: Collection[str]) -> bool:
    cells, glance = first.cells[: first.extent], [row.cells for row in body[:5]]
    if first.width < min(row.extent for row in body[:_GLANCE]) or names_rows(cells[0]):
        return True
    words = [n for n, cell in enumerate(cells) if cell not in MISSING and not _is_value(cell)]
    numerals = [cell for cell in cells if is_numeral(cell)]
    if not numerals:
        return bool(words)
    if any(names_a_label(cells[n]) or names_rows(cells[n]) for n in words):
        return True
    if any(is_numeral(row[n]) for n in words for row in glance if n < len(row)):
        return True
    # Only numbers stand above the numbers: they are names if they look unlike values.
    if not all(map(str.isdecimal, numerals)) or len(set(numerals)) < len(numerals):
        return False
    if any(map(zero_padded, numerals)) or all(fold(cell) in sheet_names for cell in numerals):
        return True
    counting = [str(n) for n in range(len(numerals) + 1)]
    if len(numerals) > 2 and numerals in (counting[:-1], counting[1:]):
        return True
    below = [cell for row in glance for cell in row if is_numeral(cell)]
    return len(numerals) > 2 and 2 * sum(cell.lstrip("-").isdecimal() for cell in below) < len(
        below
    )


def _is_value(cell: str) -> bool:
    return is_numeral(cell) or cell.lstrip("+-").lower() in ("inf", "?")
