"""The sources of `open_text`: strings, labelled lines, tables and JSON Lines."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from fastfs.data.labels import is_pandas
from fastfs.data.readers.class_folders import class_folders
from fastfs.data.readers.corpus import Corpus
from fastfs.data.readers.headings import names_a_label, text_headings
from fastfs.data.readers.numerals import is_numeral
from fastfs.data.readers.rows import split_line
from fastfs.data.readers.streams import existing, suffix, text_lines
from fastfs.data.readers.table import parquet_frame
from fastfs.data.readers.text_records import (
    TITLE_LINES,
    Choice,
    from_records,
    json_lines,
    table_records,
)
from fastfs.errors import InputError, unknown, warn

_FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".tar", ".tgz", ".zip"), "folders"),
    **dict.fromkeys((".csv", ".xlsx", ".xls", ".parquet"), "table"),
}


def read_corpus(
    source: Any, text: str | None, label: str | None, format: str | None, encoding: str | None
) -> Corpus:
    columns = Choice(text, label)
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
        corpus.documents = from_records(json_lines(path, encoding), columns, corpus)
    elif format not in ("table", "csv", "tsv"):
        raise unknown("format of text", format, ("labelled", "table", "jsonl", "folders"))
    elif suffix(path) == ".parquet":
        return _from_frame(parquet_frame(path), columns, str(path))
    else:
        corpus.documents = from_records(table_records(path, columns, encoding), columns, corpus)
    return corpus


def _format_of(path: Path, columns: Choice, encoding: str | None) -> str:
    if path.is_dir() or suffix(path) in _FORMATS:
        return "folders" if path.is_dir() else _FORMATS[suffix(path)]
    lines = list(islice(filter(str.strip, text_lines(path, encoding)), TITLE_LINES))
    if lines and lines[0].lstrip().startswith('{"'):
        return "jsonl"
    first = next((line for line in lines if "\t" in line.strip()), "")
    cells = [cell.strip() for cell in split_line(first, "\t")]
    # In "spam<TAB>message" only the second cell is like a heading, and "spam" comes again.
    again = sum(line.startswith(first.partition("\t")[0] + "\t") for line in lines) > 1
    headed = not again and any(map(names_a_label, cells))
    texts = not again and text_headings(cells)
    return "table" if columns != Choice(None, None) or texts or headed else "labelled"


def _strings(documents: Iterable[Any]) -> Iterator[str]:
    for place, document in enumerate(documents):
        if not isinstance(document, str):
            raise InputError(
                f"Document {place} is not a string, but {repr(document)[:60]}. Decode bytes, and "
                'write "" for a document that is missing.'
            )
        yield document


def _from_frame(frame: Any, columns: Choice, origin: str) -> Corpus:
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
