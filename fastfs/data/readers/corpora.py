"""The sources of `open_text`: strings, labelled lines, tables and JSON Lines."""

import csv
import json
import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from fastfs.data.labels import is_pandas
from fastfs.data.readers.class_folders import class_folders
from fastfs.data.readers.corpus import Corpus
from fastfs.data.readers.headings import fold, names_a_label, names_rows, text_headings
from fastfs.data.readers.numerals import is_numeral
from fastfs.data.readers.rows import records, split_line, worksheet_rows
from fastfs.data.readers.streams import existing, suffix, text_lines
from fastfs.data.readers.table import parquet_frame
from fastfs.errors import InputError, listing, unknown, warn

_FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".tar", ".tgz", ".zip"), "folders"),
    **dict.fromkeys((".csv", ".xlsx", ".xls", ".parquet"), "table"),
}
#: Lines in which a table's header is looked for.
_TITLES = 20


@dataclass(frozen=True)
class _Columns:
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


def read_corpus(
    source: Any, text: str | None, label: str | None, format: str | None, encoding: str | None
) -> Corpus:
    columns = _Columns(text, label)
    if is_pandas(source, "DataFrame"):
        return _from_frame(source, columns, "the DataFrame")
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, Iterable) or isinstance(source, bytes | Mapping):
            raise InputError(f"Expected documents or a path, not a {type(source).__name__}.")
        names = source.index if is_pandas(source, "Series") else None  # type: ignore[attr-defined]
        return Corpus("the documents", _strings(source), names)
    path = existing(source)
    corpus = Corpus(str(path))
    format = format or _format_of(path, columns, encoding)
    if format == "folders":
        corpus.documents = class_folders(path, encoding, corpus)
    elif format == "labelled":
        corpus.documents = _labelled_lines(path, encoding, corpus)
    elif format == "jsonl":
        corpus.documents = _from_records(_json_lines(path, encoding), columns, corpus)
    elif format not in ("table", "csv", "tsv"):
        raise unknown("format of text", format, ("labelled", "table", "jsonl", "folders"))
    elif suffix(path) == ".parquet":
        return _from_frame(parquet_frame(path), columns, str(path))
    else:
        corpus.documents = _from_records(_table_records(path, columns, encoding), columns, corpus)
    return corpus


def _format_of(path: Path, columns: _Columns, encoding: str | None) -> str:
    if path.is_dir() or suffix(path) in _FORMATS:
        return "folders" if path.is_dir() else _FORMATS[suffix(path)]
    lines = list(islice(filter(str.strip, text_lines(path, encoding)), _TITLES))
    if lines and lines[0].lstrip().startswith('{"'):
        return "jsonl"
    first = next((line for line in lines if "\t" in line.strip()), "")
    cells = [cell.strip() for cell in split_line(first, "\t")]
    # In "spam<TAB>message" only the second cell is like a heading, and "spam" comes again.
    again = sum(line.startswith(first.partition("\t")[0] + "\t") for line in lines) > 1
    headed = not again and any(map(names_a_label, cells))
    texts = not again and text_headings(cells)
    return "table" if columns != _Columns(None, None) or texts or headed else "labelled"


def _strings(documents: Iterable[Any]) -> Iterator[str]:
    for place, document in enumerate(documents):
        if not isinstance(document, str):
            raise InputError(
                f"Document {place} is not a string, but {repr(document)[:60]}. Decode bytes, and "
                'write "" for a document that is missing.'
            )
        yield document


def _from_frame(frame: Any, columns: _Columns, origin: str) -> Corpus:
    frame = frame.rename(columns=str)
    text = columns.find_text(list(frame.columns), origin)
    others = frame.drop(columns=text)
    documents = _strings(frame[text].astype(object).where(frame[text].notna(), ""))
    label = columns.find_label(list(others.columns), origin)
    return Corpus(origin, documents, frame.index, label, others)


def _labelled_lines(path: Path, encoding: str | None, corpus: Corpus) -> Iterator[str]:
    """Quotes mean nothing here: SMS Spam has many that never close."""
    corpus.label = "label"
    for number, line in enumerate(text_lines(path, encoding), 1):
        label, tab, text = line.partition("\t")
        if not line.strip():
            continue
        if not tab:
            raise InputError(
                f"Line {number} of {path} has no tab: {line.strip()[:40]!r}. Each line should be "
                "label<TAB>text. For a table with a header, set text_column= (--text-column)."
            )
        label = label.strip()
        corpus.note([("label", label[1:-1] if label[:1] == label[-1:] == '"' else label)])
        yield text
    _warn_of_odd_labels(corpus.columns.get("label", []), path)


def _warn_of_odd_labels(labels: list[str], path: Path) -> None:
    counts = Counter(labels)
    if len(labels) < 5 or is_numeral(labels[0]):
        return
    if len(counts) > 0.9 * len(labels):
        warn(
            f"Nearly every line of {path} has a label of its own, such as {labels[0][:40]!r}. If "
            "the label is not first on the line, add a header that names text and label."
        )
    elif [label for label, count in counts.items() if count == 1] == labels[:1]:
        warn(
            f"Only the first line of {path} has the label {labels[0][:40]!r}. If it is a title, "
            "delete it; if it is a header, set text_column= (--text-column)."
        )


def _from_records(
    numbered: Iterable[tuple[int, dict[str, Any]]], columns: _Columns, corpus: Corpus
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


def _json_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, Any]]]:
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


def _table_records(
    path: Path, columns: _Columns, encoding: str | None
) -> Iterator[tuple[int, dict[str, Any]]]:
    rows: Iterator[tuple[int, list[str]]]
    if suffix(path) in (".xlsx", ".xls"):
        rows = ((row.line, row.cells) for row in worksheet_rows(path, None))
    else:
        rows = _delimited(path, columns, encoding)
    rows = ((line, cells) for line, cells in rows if any(map(str.strip, cells)))
    first = list(islice(rows, _TITLES))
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
    path: Path, columns: _Columns, encoding: str | None
) -> Iterator[tuple[int, list[str]]]:
    """Documents are full of delimiters, so only the header can show which one is meant."""
    lines = list(islice(filter(str.strip, text_lines(path, encoding)), _TITLES))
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
