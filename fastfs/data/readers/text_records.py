"""Documents with fields beside them: tables with a text column, and JSON Lines."""

import csv
import json
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from fastfs.data.dataset import fold
from fastfs.data.readers.corpus import Corpus
from fastfs.data.readers.headings import names_a_label, names_rows, text_headings
from fastfs.data.readers.rows import records, split_line, worksheet_rows
from fastfs.data.readers.streams import suffix, text_lines
from fastfs.errors import InputError, listing, unknown

#: Lines in which a table's header is looked for.
TITLE_LINES = 20


@dataclass(frozen=True)
class Choice:
    """The columns that the user named, if any."""

    text: str | None
    label: str | None

    def text_among(self, headings: Sequence[str]) -> list[str]:
        return text_headings(headings) if self.text is None else _alike(self.text, headings)

    def find_text(self, headings: Sequence[str], origin: str) -> str:
        found = self.text_among(headings)
        if len(found) == 1:
            return found[0]
        if self.text is not None and not found:
            raise unknown(f"text_column of {origin}", self.text, [h[:40] for h in headings])
        raise InputError(
            f"Cannot tell which column of {origin} holds the documents. Name one of "
            f"{listing(h[:40] for h in headings)} with text_column= (--text-column), or add a "
            "header if there is none."
        )

    def find_label(self, others: Sequence[str], origin: str) -> str | None:
        if self.label is not None:
            if not (named := _alike(self.label, others)):
                raise unknown(f"label_column of {origin}", self.label, others)
            return named[0]
        others = [heading for heading in others if not names_rows(heading)]
        found = _alike("label", others) or [h for h in others if names_a_label(h)] or others
        return found[0] if len(found) == 1 else None


def _alike(name: str, headings: Sequence[str]) -> list[str]:
    return [h for h in headings if h == name] or [h for h in headings if fold(h) == fold(name)]


def from_records(
    numbered: Iterable[tuple[int, dict[str, Any]]], columns: Choice, corpus: Corpus
) -> Iterator[str]:
    text = None
    for line, record in numbered:
        text = columns.find_text(list(record), corpus.origin) if text is None else text
        if text not in record or not isinstance(document := record.pop(text), str | None):
            raise InputError(f"Line {line} of {corpus.origin} has no string under {text!r}.")
        corpus.note((name, "" if cell is None else str(cell)) for name, cell in record.items())
        yield document or ""
    if text is not None:
        corpus.label = columns.find_label(list(corpus.columns), corpus.origin)


def json_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text_lines(path, encoding), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            record = error
        if not isinstance(record, dict):
            cause = f" ({record.msg})" if isinstance(record, json.JSONDecodeError) else ""
            raise InputError(
                f"Line {number} of {path} is not a JSON object{cause}. JSON Lines has one whole "
                'object on each line, like {"label": "spam", "text": "..."}.'
            )
        yield number, record


def table_records(
    path: Path, columns: Choice, encoding: str | None
) -> Iterator[tuple[int, dict[str, Any]]]:
    rows: Iterator[tuple[int, list[str]]]
    if suffix(path) in (".xlsx", ".xls"):
        rows = ((row.line, row.cells) for row in worksheet_rows(path, None))
    else:
        rows = _delimited(path, columns, encoding)
    rows = ((line, cells) for line, cells in rows if any(map(str.strip, cells)))
    first = list(islice(rows, TITLE_LINES))
    headed = (n for n, (_, cells) in enumerate(first) if columns.text_among(_stripped(cells)))
    start = next(headed, 0)
    header = _stripped(first[start][1]) if first else []
    if len(set(filter(None, header))) < len(list(filter(None, header))):
        raise InputError(f"The header of {path} repeats a heading: {listing(header)}.")
    for line, cells in chain(first[start + 1 :], rows):
        if len(cells) < len(header) or any(map(str.strip, cells[len(header) :])):
            columns.find_text(header, str(path))
            raise InputError(
                f"Line {line} of {path} has {len(cells)} cells, but the header has {len(header)}. "
                "A document with the delimiter or a line break in it needs quotes round it."
            )
        yield line, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _delimited(
    path: Path, columns: Choice, encoding: str | None
) -> Iterator[tuple[int, list[str]]]:
    """Documents are full of delimiters, so only the header can show which one is meant."""
    lines = list(islice(filter(str.strip, text_lines(path, encoding)), TITLE_LINES))
    present = [(line, mark) for line in lines for mark in "\t;,|" if mark in line]
    headed = (m for line, m in present if columns.text_among(_stripped(split_line(line, m))))
    single = not present or columns.text_among([lines[0].strip().strip('"')])
    usual = "," if suffix(path) == ".csv" else "\t"
    delimiter = next(headed, usual if single else present[0][1])
    try:
        if delimiter == "\t":  # Only the whole file shows whether its quotes mean anything.
            deque(records(text_lines(path, encoding), delimiter), maxlen=0)
    except csv.Error:
        numbered = enumerate(text_lines(path, encoding), 1)
        yield from ((number, split_line(line, "\t")) for number, line in numbered)
        return
    try:
        yield from records(text_lines(path, encoding), delimiter, prose=True)
    except csv.Error as error:
        raise InputError(
            f"{path} has a stray quote ({error}). Within a quoted cell, a quote is written twice."
        ) from error
