"""How a `Ranking` shows itself at a prompt and in a notebook."""

from html import escape
from typing import TYPE_CHECKING

from fastfs.errors import counted
from fastfs.io.output.display import printable

if TYPE_CHECKING:
    from fastfs.ranking.result import Ranking

_ROWS, _NAME_WIDTH = 10, 40


def as_text(ranking: "Ranking") -> str:
    rows = _cells(ranking)
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    table = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    return "\n".join([_title(ranking), *table, *map(printable, ranking.notes)])


def as_html(ranking: "Ranking") -> str:
    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    head, *rows = _cells(ranking)
    body = "".join(line("td", row) for row in rows)
    notes = "".join(f"<p>{escape(note)}</p>" for note in ranking.notes)
    # The class keeps a notebook from typesetting names with dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(_title(ranking))}</p><table>'
        f"<thead>{line('th', head)}</thead><tbody>{body}</tbody></table>{notes}</div>"
    )


def _title(ranking: "Ranking") -> str:
    what = f"Ranking of {counted(len(ranking), 'feature')} by {ranking.by}"
    missing = int(ranking.unscored[ranking.order].sum())
    return printable(
        f"{what}, {ranking.target.describe()}{f'; {missing:,} unscored' * bool(missing)}"
    )


def _cells(ranking: "Ranking") -> list[list[str]]:
    """The scores and their q-values, for the best few features."""
    wanted = [name + suffix for name in ranking.scores for suffix in ("", "_q")]
    columns = [name for name in (*wanted, "perm_p", "maxt_p") if name in ranking]
    rows = [
        [printable(ranking.names[at])[:_NAME_WIDTH], *(f"{ranking[c][at]:.4g}" for c in columns)]
        for at in ranking.order[:_ROWS]
    ]
    return [["feature", *columns], *rows]
