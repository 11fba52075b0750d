"""Documents in a column of a delimited file or a worksheet."""

import csv
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from fastfs.errors import InputError, listing
from fastfs.io.readers.options import ReadOptions
from fastfs.io.readers.streams import suffix
from fastfs.io.tables.rows import records, split_line, worksheet
from fastfs.io.text.corpus import Corpus
from fastfs.io.text.options import SAMPLED_LINES, TITLE_LINES, CorpusOptions

#: The place of a line, from 0, and the cells that start on it.
Row = tuple[int, list[str]]
_SEPARATORS = "\t;,|"


def table_documents(path: Path, layout: CorpusOptions, corpus: Corpus) -> Iterator[str]:
    rows: Iterator[Row]
    if suffix(path) in (".xlsx", ".xls"):
        rows = ((r.line - 1, r.cells) for r in worksheet(ReadOptions(path, dialect=layout.dialect)))
    else:
        rows = _delimited(path, layout)
    rows = (row for row in rows if any(map(str.strip, row[1])))
    above = layout.header if isinstance(layout.header, int) else 0
    first = list(islice(rows, above + SAMPLED_LINES))
    if not first:
        return
    start, header = _find_header([cells for _, cells in first], layout, path)
    if len(set(filter(None, header))) < len(list(filter(None, header))):
        raise InputError(f"The header of {path} repeats a heading: {listing(header)}.")
    text = header.index(layout.find_text(list(filter(None, header)), corpus.origin))
    corpus.columns = {name: [] for name in header if name and name != header[text]}
    corpus.label = layout.find_label(list(corpus.columns), corpus.origin)
    others = [(header.index(name), column) for name, column in corpus.columns.items()]
    width = len(header)
    for line, cells in chain(first[start:], rows):
        if len(cells) != width and (len(cells) < width or any(map(str.strip, cells[width:]))):
            raise InputError(
                f"Line {line + 1} of {path} has {len(cells)} cells, but the table has {width} "
                "columns. A document with the separator or a line break in it needs quotes round "
                "it. If the file uses another separator or quote character, set sep= (--sep) or "
                "quotechar= (--quotechar)."
            )
        for place, column in others:
            column.append(sys.intern(cells[place]))
        yield cells[text]


def _find_header(rows: list[list[str]], layout: CorpusOptions, path: Path) -> tuple[int, list[str]]:
    """Where the documents start, and the names of the columns."""
    if isinstance(layout.header, int):
        if layout.header >= len(rows):
            raise InputError(f"header={layout.header} is beyond the {len(rows)} rows of {path}.")
        return layout.header + 1, _stripped(rows[layout.header])
    if layout.header is not None:
        for place, cells in enumerate(map(_stripped, rows[:TITLE_LINES])):
            # "Send me a text" is like a heading too, but its label comes again.
            found = layout.text_among(cells)
            if found and not (len(found[0].split()) > 2 and _is_document(rows[place:])):
                return place + 1, cells
        if layout.text is not None or not _is_document(rows):
            return 1, _stripped(rows[0])
    names = [str(place) for place in range(len(rows[0]))]
    if layout.text is None:
        names[_longest_column(rows)] = "text"
    if layout.label is None and len(names) == 2:
        names[names[0] in ("text", layout.text)] = "label"
    return 0, names


def _longest_column(rows: list[list[str]]) -> int:
    lengths = [sum(len(row[at]) for row in rows if at < len(row)) for at in range(len(rows[0]))]
    return lengths.index(max(lengths))


def _is_document(rows: list[list[str]]) -> bool:
    """Whether the first row has several words where the others do, and shares a label with one."""
    text = _longest_column(rows)
    labels = {(at, cell) for at, cell in enumerate(rows[0]) if at != text and cell.strip()}
    others = (row for row in rows if row != rows[0])
    return " " in rows[0][text].strip() and any(labels.intersection(enumerate(r)) for r in others)


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _delimited(path: Path, layout: CorpusOptions) -> Iterator[Row]:
    sep, quote = layout.sep or _find_separator(path, layout), layout.dialect.quotechar
    try:
        # Only the whole file shows whether quotes between tabs mean anything.
        if sep == "\t" and any(quote in line for line in layout.lines(path)):
            deque(records(layout.lines(path), sep, quote), maxlen=0)
    except csv.Error:
        yield from enumerate(split_line(n, sep, quote, strict=True) for n in layout.lines(path))
        return
    try:
        yield from records(layout.lines(path), sep, quote, documents=True)
    except csv.Error as error:
        raise InputError(
            f"{path} has a stray quote ({error}). Within a quoted cell, a quote is written twice. "
            "If cells are quoted with another mark, set quotechar= (--quotechar)."
        ) from error


def _find_separator(path: Path, layout: CorpusOptions) -> str:
    """The separator that splits the header into known headings, or else gives equal widths."""
    lines, quote = layout.first_lines(path), layout.dialect.quotechar
    marks = _SEPARATORS.replace(quote, "")
    usual = "," if suffix(path) == ".csv" and "," in marks else marks[0]
    present = [(line, mark) for line in lines for mark in marks if mark in line]
    for line, mark in present if layout.header is not None else ():
        if layout.text_among(_stripped(split_line(line, mark, quote, strict=True))):
            return mark
    if not present or layout.text_among([lines[0].strip().strip(quote)]):
        return usual
    for mark in (usual, *marks):
        with suppress(csv.Error):
            rows = islice(records(layout.lines(path), mark, quote, documents=True), TITLE_LINES)
            widths = {len(cells) for _, cells in rows if any(map(str.strip, cells))}
            if len(widths) == 1 and widths != {1}:
                return mark
    return present[0][1]
