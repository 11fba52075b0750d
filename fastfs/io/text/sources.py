"""The sources of `open_text`: which reader a file needs, and documents that are in memory."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fastfs._utils.types import Frame
from fastfs.data.foreign import is_pandas
from fastfs.errors import InputError, unknown
from fastfs.io.damage import reading
from fastfs.io.objects.frames import as_pandas
from fastfs.io.readers.streams import existing_path, suffix
from fastfs.io.tables.headings import is_label_heading, text_headings
from fastfs.io.tables.rows import split_line
from fastfs.io.text.class_folders import class_folders
from fastfs.io.text.corpus import Corpus
from fastfs.io.text.json_records import json_documents
from fastfs.io.text.labelled_lines import labelled_lines
from fastfs.io.text.options import CorpusOptions
from fastfs.io.text.tables import table_documents

_FORMATS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".tar", ".tgz", ".zip"), "folders"),
    **dict.fromkeys((".csv", ".xlsx", ".xls", ".parquet"), "table"),
}


def read_corpus(source: Any, layout: CorpusOptions, format: str | None) -> Corpus:
    source = as_pandas(source)
    if hasattr(source, "to_pandas"):  # A column of Polars or Arrow.
        source = source.to_pandas()
    if is_pandas(source, "DataFrame"):
        return _from_frame(source, layout)
    if not isinstance(source, str | os.PathLike):
        names = source.index if is_pandas(source, "Series") else None
        return Corpus("the documents", strings(source), names)
    path = existing_path(source)
    corpus = Corpus(str(path))
    format = format or _format_of(path, layout)
    if format == "folders":
        corpus.documents = class_folders(path, layout.encoding, corpus)
    elif format == "labelled":
        corpus.documents = labelled_lines(path, layout, corpus)
    elif format in ("jsonl", "json"):
        corpus.documents = json_documents(path, layout, corpus)
    elif format not in ("table", "csv", "tsv"):
        raise unknown("format of text", format, ("labelled", "table", "jsonl", "folders"))
    elif suffix(path) == ".parquet":
        corpus.documents = _parquet_documents(path, layout, corpus)
    else:
        corpus.documents = table_documents(path, layout, corpus)
    return corpus


def _format_of(path: Path, layout: CorpusOptions) -> str:
    if path.is_dir() or suffix(path) in _FORMATS:
        return "folders" if path.is_dir() else _FORMATS[suffix(path)]
    lines = layout.first_lines(path)
    if "".join("".join(line[:20] for line in lines[:3]).split()).startswith(('{"', '[{"')):
        return "jsonl"
    table_options = (layout.text, layout.label, layout.quotechar)
    if table_options != (None, None, None) or layout.sep not in (None, "\t"):
        return "table"
    if layout.header != "infer":
        return "labelled" if layout.header is None else "table"
    first = next((line for line in lines if "\t" in line.strip()), "\n")
    cells = [cell.strip() for cell in split_line(first, "\t")]
    # In "spam<TAB>message" the second cell is like a heading, but "spam" comes again.
    start, end = first.partition("\t")[0] + "\t", "\t" + first.rpartition("\t")[2]
    again = sum(line != first and (line.startswith(start) or line.endswith(end)) for line in lines)
    headed = any(map(is_label_heading, cells)) or text_headings(cells)
    return "table" if headed and not again else "labelled"


def strings(documents: object) -> Iterator[str]:
    """The documents of an iterable, checked as they pass."""
    if not isinstance(documents, Iterable) or isinstance(documents, bytes | Mapping):
        raise InputError(f"Expected documents or a path, not a {type(documents).__name__}.")
    for place, document in enumerate(documents):
        if not isinstance(document, str):
            raise InputError(
                f"Document {place} is not a string, but {repr(document)[:60]}. Decode bytes, and "
                'write "" for a document that is missing.'
            )
        yield document


def _from_frame(frame: Frame, layout: CorpusOptions) -> Corpus:
    origin, frame = "the DataFrame", frame.rename(columns=str)
    text = layout.find_text(list(frame.columns), origin)
    others = frame.drop(columns=text)
    documents = strings(frame[text].astype(object).where(frame[text].notna(), ""))
    label = layout.find_label(list(others.columns), origin)
    return Corpus(origin, documents, frame.index, label, others)


def _parquet_documents(path: Path, layout: CorpusOptions, corpus: Corpus) -> Iterator[str]:
    from pyarrow import parquet

    with reading(path, "Parquet"), path.open("rb") as stream:
        file = parquet.ParquetFile(stream, pre_buffer=False)
        text = layout.find_text(file.schema_arrow.names, corpus.origin)
        others = [name for name in file.schema_arrow.names if name != text]
        corpus.frame = file.read(others, use_pandas_metadata=True).to_pandas().rename(columns=str)
        corpus.names = corpus.frame.index if len(corpus.frame) else None
        corpus.label = layout.find_label(list(corpus.frame.columns), corpus.origin)
        batches = (batch.column(0).to_pylist() for batch in file.iter_batches(1024, columns=[text]))
        yield from strings("" if cell is None else cell for batch in batches for cell in batch)
