"""`Layout`: what the user has said about how a corpus is written."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any

from fastfs.data.dataset import fold
from fastfs.data.readers.headings import names_a_label, names_rows, text_headings
from fastfs.data.readers.streams import text_lines
from fastfs.errors import InputError, listing, unknown, whole_number

#: Lines in which the header or the first document is looked for.
TITLE_LINES = 20
#: Documents that show which column is which, where there is no header.
SAMPLED_LINES = 200


@dataclass(frozen=True)
class Layout:
    text: str | None = None
    label: str | None = None
    encoding: str | None = None
    sep: str | None = None
    quotechar: str | None = None
    header: Any = "infer"
    skiprows: int | Collection[int] | None = None

    def __post_init__(self) -> None:
        for name, mark in (("sep", self.sep), ("quotechar", self.quotechar)):
            if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in "\r\n"):
                raise InputError(f"{name} must be one character, not {mark!r}.")
        if self.sep == (self.quotechar or '"'):
            raise InputError(f"sep and quotechar cannot both be {self.sep!r}.")
        if self.header is not None and self.header != "infer":
            whole_number("header", self.header)
        if self.skiprows is not None:
            several = isinstance(self.skiprows, Collection)
            for row in self.skiprows if several else [self.skiprows]:  # type: ignore[union-attr]
                whole_number("skiprows", row)

    def lines(self, path: Path) -> Iterator[str]:
        """The lines of a file. Skipped ones are blank, so that the rest keep their numbers."""
        lines = text_lines(path, self.encoding)
        if self.skiprows is None:
            return lines
        return ("\n" if self.skips(number) else line for number, line in enumerate(lines))

    def first_lines(self, path: Path) -> list[str]:
        return list(islice(filter(str.strip, self.lines(path)), TITLE_LINES))

    def skips(self, row: int) -> bool:
        rows: Any = () if self.skiprows is None else self.skiprows
        return bool(row < int(rows) if isinstance(rows, Integral) else row in rows)

    def text_among(self, headings: Sequence[str]) -> list[str]:
        return text_headings(headings) if self.text is None else _alike(self.text, headings)

    def find_text(self, headings: Sequence[str], origin: str) -> str:
        found = self.text_among(headings)
        if len(found) == 1:
            return found[0]
        if self.text is not None and not found:
            raise unknown(f"text_column of {origin}", self.text, [h[:40] for h in headings])
        quoted = any(heading.startswith("'") for heading in headings)
        raise InputError(
            f"Cannot tell which column of {origin} holds the documents. Name one of "
            f"{listing(h[:40] for h in headings)} with text_column= (--text-column), or set "
            "header=None (--header none) if there is no header."
            + " If cells are in single quotes, set quotechar= (--quotechar)."
            * quoted
        )

    def find_label(self, others: Sequence[str], origin: str) -> str | None:
        if self.label is not None:
            if not (named := _alike(self.label, others)):
                raise unknown(f"label_column of {origin}", self.label, others)
            return named[0]
        others = [heading for heading in others if not names_rows(heading)]
        found = (
            _alike("label", others)
            or [heading for heading in others if names_a_label(heading)]
            or [
                h
                for h in others
                if fold(h) in ("labels", "classes", "topics", "categories", "tags")
            ]
            or others
        )
        return found[0] if len(found) == 1 else None


def _alike(name: str, headings: Sequence[str]) -> list[str]:
    return [h for h in headings if h == name] or [h for h in headings if fold(h) == fold(name)]
