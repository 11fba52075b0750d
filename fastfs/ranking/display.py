"""A small table at a prompt and in a notebook. Its first row and column are headings."""

from collections.abc import Sequence
from html import escape

from fastfs.io.output.display import printable

_NAME_WIDTH = 40


def as_text(title: str, rows: list[list[str]], notes: Sequence[str]) -> str:
    rows = _with_short_names(rows)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    table = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    return "\n".join([printable(title), *table, *map(printable, notes)])


def as_html(title: str, rows: list[list[str]], notes: Sequence[str]) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    head, *rows = _with_short_names(rows)
    body = "".join(line("td", row) for row in rows)
    below = "".join(f"<p>{escape(note)}</p>" for note in notes)
    # The class keeps a notebook from typesetting names with dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(printable(title))}</p><table>'
        f"<thead>{line('th', head)}</thead><tbody>{body}</tbody></table>{below}</div>"
    )


def _with_short_names(rows: list[list[str]]) -> list[list[str]]:
    return [[printable(name)[:_NAME_WIDTH], *cells] for name, *cells in rows]
