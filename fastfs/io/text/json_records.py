"""Documents in JSON: an object on each line, or one array."""

import json
from collections.abc import Iterator
from pathlib import Path

from fastfs.errors import InputError
from fastfs.io.text.corpus import Corpus
from fastfs.io.text.options import CorpusOptions

_EXAMPLE = '{"label": "spam", "text": "..."}'


def json_documents(path: Path, layout: CorpusOptions, corpus: Corpus) -> Iterator[str]:
    text = None
    for row, (place, record) in enumerate(_records(path, layout)):
        if not isinstance(record, dict):
            raise InputError(f"{place} of {path} is not a JSON object like {_EXAMPLE}.")
        if text is None:
            _refuse_nested(record, path)
            text = layout.find_text(list(record), corpus.origin)
        if text not in record or not isinstance(document := record.pop(text), str | None):
            raise InputError(f"{place} of {corpus.origin} has no string under {text!r}.")
        for name, value in record.items():
            corpus.annotate(row, name, value)
        yield document or ""
    if text is not None:
        corpus.label = layout.find_label(list(corpus.columns), corpus.origin)


def _refuse_nested(record: dict[str, object], path: Path) -> None:
    nested = [name for name, value in record.items() if isinstance(value, list | dict)]
    if nested and not any(isinstance(value, str | None) for value in record.values()):
        raise InputError(
            f"{path} nests its data under {nested[0]!r}. Save it as one array of objects like "
            f"{_EXAMPLE}, or load it and pass the documents."
        )


def _records(path: Path, layout: CorpusOptions) -> Iterator[tuple[str, object]]:
    first = next(filter(None, map(str.strip, layout.lines(path))), "")
    if first != "{" and not first.startswith("["):
        for number, line in enumerate(layout.lines(path), 1):
            if line.strip():
                yield f"Line {number}", _parsed(line, number, path)
        return
    whole = _parsed("".join(layout.lines(path)), 1, path)
    for number, item in enumerate(whole if isinstance(whole, list) else [whole], 1):
        yield f"Item {number}", {"text": item} if isinstance(item, str) else item


def _parsed(text: str, line: int, path: Path) -> object:
    try:
        return json.loads(text.rstrip())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"Line {line - 1 + getattr(error, 'lineno', 1)} of {path} is not valid JSON "
            f"({getattr(error, 'msg', error)}). Expected an object like {_EXAMPLE} on each line, "
            "or one array of them."
        ) from error
