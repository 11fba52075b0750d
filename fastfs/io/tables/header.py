"""Finding the table in a file: below its titles, above its footnotes, with or without a header."""

from collections import Counter
from itertools import pairwise

from fastfs.errors import InputError, warn
from fastfs.io.readers.options import ReadOptions
from fastfs.io.tables.body import Body, footnotes
from fastfs.io.tables.headings import is_id_heading, is_label_heading, zero_padded
from fastfs.io.tables.numerals import MISSING, is_numeral
from fastfs.io.tables.rows import CELL_SEP, Row, RowSource
from fastfs.io.tables.table import Table

#: Rows looked at to tell what the body of a table is like.
_GLANCE = 100


def framed(source: RowSource, *, sheet: bool = False) -> Table:
    """A sample `sheet` always has a header, and its rows may leave off empty cells."""
    request, origin = source.request, source.request.origin
    header_at = request.dialect.header
    start = header_at if isinstance(header_at, int) else 0
    rows = _head(source, start)
    if len(rows) < (1 if header_at is None else 2):
        raise InputError(f"{origin} is empty: a table needs a header and at least one row.")
    if header_at == "infer":
        start = _first_row(rows)
    if header_at is not None and len(rows) < start + 2:
        raise InputError(
            f"{origin} has no rows below its header, as it ends on line {rows[-1].line}."
        )
    titles, rows = rows[:start], rows[start:]
    rows = rows[: len(rows) - len(footnotes(rows[1:]) if rows[0].trimmed_width > 1 else ())]
    margin = min(len(row.packed) - len(row.packed.lstrip(CELL_SEP)) for row in rows)
    first, *body = rows = [Row(row.line, row.packed[margin:]) for row in rows]
    headed = header_at is not None
    if header_at == "infer" and not sheet and not _is_header(first, body, request.sample_sheet_ids):
        _remark_on_no_header(first, max(row.trimmed_width for row in body), titles, request)
        headed = False
    header = _headings(first, body, origin) if headed else None
    width = len(header) if header else min(first.width, max(row.trimmed_width for row in rows))
    table = Body(source, rows[headed].line, width, margin, sheet).table(header)
    table.sep = source.sep
    for note in table.footer[:1]:
        text, line = note.cells[0][:40], note.line
        table.notes.append(
            f"Left out the note {text!r} below the table, on line {line} of {origin}."
        )
    return table


def _head(source: RowSource, titles: int) -> list[Row]:
    """The first rows: fewer where they are long, and more where they are comments."""
    rows, size = [], 0
    for row in source:
        rows.append(row)
        titles += row.packed.startswith("#")
        size += len(row.packed)
        if len(rows) - titles >= (20 if size > 500_000 else 2000):
            break
    return rows


def _remark_on_no_header(first: Row, extent: int, titles: list[Row], request: ReadOptions) -> None:
    if titles and titles[-1].trimmed_width > 1 and not titles[-1].packed.startswith("#"):
        raise InputError(
            f"The header on line {titles[-1].line} of {request.origin} has "
            f"{titles[-1].trimmed_width:,} cells, but the rows have {extent:,}. Give each column a "
            f"heading, or if that line is a title, set skiprows={titles[-1].line} (--skiprows)."
        )
    if all(isinstance(n, str | None) for n in (request.feature_names, request.sample_names)):
        warn(
            f"{request.origin} seems to have no header, so line {first.line} is read as values. "
            f"If it is a header, set header={len(titles)} (--header); if not, header=None."
        )


def _headings(first: Row, body: list[Row], origin: str) -> list[str]:
    header = first.trimmed
    if header[0] == "#" and len(header) > max(row.width for row in body):
        del header[0]
    header[0] = header[0].removeprefix("# ")  # Both as numpy.savetxt writes a header.
    longer = sum(row.trimmed_width > len(header) for row in body)
    if not longer or (first.width == len(header) and any(r.width <= first.width for r in body)):
        return header
    if first.width == len(header) and header[0]:
        return ["", *header]  # R gives row names no heading.
    raise InputError(
        f"Column {len(header) + 1:,} of {origin} has values but no heading on line {first.line}. "
        "Give it one, or move the header one cell to the right if it starts above the row names."
    )


def _first_row(rows: list[Row]) -> int:
    """The place of the first row that is not a title or a comment."""
    comments = next((n for n, row in enumerate(rows) if not row.packed.startswith("#")), 0)
    glance = rows[comments : comments + _GLANCE]
    later = glance[len(glance) // 2 :]
    extent = Counter(row.trimmed_width for row in later).most_common(1)[0][0]
    has_numbers = _has_numbers(later[-1]) or _has_numbers(later[0])
    for place, (row, below) in enumerate(pairwise(rows[: comments + _GLANCE])):
        if place < comments - 1 or row.trimmed_width < extent - 1:
            continue
        filled, heading = _filled(row), _has_only_words(below)
        # A header may have one cell fewer than a row of labels below it.
        if heading and has_numbers and (filled < _filled(below) - 1 or place < comments):
            continue
        if (heading or filled == 1) and _starts_header(below) and not _starts_header(row):
            continue
        if row.trimmed_width < extent and (place < comments or filled == 1 < below.line - row.line):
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
    first, *others = row.trimmed
    return _filled(row) > 1 and is_id_heading(first) and all(others)


def _is_header(first: Row, body: list[Row], sample_sheet_ids: frozenset[str]) -> bool:
    cells = first.trimmed
    if first.width < min(row.trimmed_width for row in body[:_GLANCE]) or is_id_heading(cells[0]):
        return True
    words = [n for n, cell in enumerate(cells) if cell not in MISSING and not _is_value(cell)]
    numerals = [cell for cell in cells if is_numeral(cell)]
    if not numerals:
        return bool(words)
    glance = [row.cells for row in body[:5]]
    if any(is_label_heading(cells[n]) or is_id_heading(cells[n]) for n in words):
        return True
    if any(is_numeral(row[n]) for n in words for row in glance if n < len(row)):
        return True
    # Only numbers stand above the numbers: they are names if they look unlike values.
    if _is_axis(cells) and not any(map(_is_axis, glance)):
        return True
    if not all(map(str.isdecimal, numerals)) or len(set(numerals)) < len(numerals):
        return False
    if any(map(zero_padded, numerals)) or sample_sheet_ids.issuperset(numerals):
        return True
    counting = [str(n) for n in range(len(numerals) + 1)]
    if len(numerals) > 2 and numerals in (counting[:-1], counting[1:]):
        return True
    below = [cell for row in glance for cell in row if is_numeral(cell)]
    whole = sum(cell.lstrip("-").isdecimal() for cell in below)
    return len(numerals) > 2 and 2 * whole < len(below)


def _is_axis(cells: list[str]) -> bool:
    """Whether many numbers run one way, as wavelengths, masses and years do."""
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells if is_numeral(cell)]
    except ValueError:
        return False
    return len(numbers) >= 10 and sorted(set(numbers)) in (numbers, numbers[::-1])


def _is_value(cell: str) -> bool:
    return is_numeral(cell) or cell.lstrip("+-").lower() in ("inf", "?")
