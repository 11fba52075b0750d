"""`CorpusOptions`: what the user has said about how a corpus is written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fastfs.data.names import fold_case
from fastfs.errors import InputError, listing, unknown
from fastfs.io.readers.options import Dialect, Header
from fastfs.io.readers.streams import text_lines
from fastfs.io.tables.headings import called, is_id_heading, is_label_heading, text_headings

#: Lines in which the header or the first document is looked for.
TITLE_LINES = 20
#: Documents that show which column is which, where there is no header.
SAMPLED_LINES = 200
#: Characters at each end of a line that show how it is written.
_GLANCE = 50_000
_SEVERAL_LABELS = ("labels", "classes", "topics", "categories", "tags")


@dataclass(frozen=True)
class CorpusOptions:
    text: str | None
    label: str | None
    encoding: str | None
    dialect: Dialect
    #: As it was given, or None. In `dialect` the default has taken the place of None.
    quotechar: str | None

    @property
    def sep(self) -> str | None:
        return self.dialect.sep

    @property
    def header(self) -> Header:
        return self.dialect.header

    def lines(self, path: Path) -> Iterator[str]:
        return self.dialect.blanked(text_lines(path, self.encoding))

    def first_lines(self, path: Path) -> list[str]:
        """Without the middle of any that is very long."""
        first = islice(filter(str.strip, self.lines(path)), TITLE_LINES)
        return [n[:_GLANCE] + n[-_GLANCE:] if len(n) > 2 * _GLANCE else n for n in first]

    def text_among(self, headings: Sequence[str]) -> list[str]:
        return text_headings(headings) if self.text is None else called(self.text, headings)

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
            if not (named := called(self.label, others)):
                raise unknown(f"label_column of {origin}", self.label, others)
            return named[0]
        others = [heading for heading in others if not is_id_heading(heading)]
        found = (
            called("label", others)
            or [heading for heading in others if is_label_heading(heading)]
            or [heading for heading in others if fold_case(heading) in _SEVERAL_LABELS]
            or others
        )
        return found[0] if len(found) == 1 else None
