"""Notes, errors and tables for a person. Users' text is never markup or a terminal escape."""

import io
import sys
from typing import TYPE_CHECKING, Any

import typer

from fastfs.io.output.display import printable, short_number

if TYPE_CHECKING:
    import pandas as pd

_WIDEST_TEXT = 32
#: What this command has said, and whether each is about the result.
_said: dict[str, bool] = {}


def note(*messages: str) -> None:
    """Say something about the data or the result, on standard error and once per command."""
    for message in messages:
        status(message)
        _said[message] = True


def status(message: str) -> None:
    """A note about the run itself, which a report does not repeat."""
    if message not in _said:
        _said[message] = False
        _say("note", "yellow", message)


def notes() -> list[str]:
    return [message for message, about_result in _said.items() if about_result]


def forget_notes() -> None:
    _said.clear()


def error(message: str) -> None:
    _say("error", "red", message)


def _say(kind: str, colour: str, message: str) -> None:
    lines = "\n  ".join(printable(line) for line in message.split("\n"))
    typer.echo(f"{typer.style(kind + ':', fg=colour, bold=True)} {lines}", err=True)


def show_table(frame: "pd.DataFrame", title: str = "", caption: str = "") -> None:
    """Print a frame, with its index if that has a name, and as many columns as fit."""
    from rich import box
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from fastfs.io.output.tables import with_index_as_columns

    console = Console(highlight=False)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns: list[list[str]] = []
    room, hidden = console.width, []
    for name, values in with_index_as_columns(frame).items():
        heading, cells = printable(str(name)), [_cell(value) for value in values.tolist()]
        width = max(cell_len(text) for text in [heading, *cells])
        room -= min(width, _WIDEST_TEXT) + 2
        if room < 0 and columns:
            hidden.append(heading)
        elif values.dtype.kind in "iuf":
            table.add_column(Text(heading), justify="right", no_wrap=True)
            columns.append(cells)
        else:
            style = "" if columns else "cyan"
            table.add_column(Text(heading), style=style, max_width=_WIDEST_TEXT, overflow="fold")
            columns.append(cells)
    for row in zip(*columns, strict=True):
        table.add_row(*map(Text, row))
    if title:
        console.print(Text(printable(title), style="bold"), end="\n\n")
    console.print(table)
    if hidden:
        caption += f" No room for {', '.join(hidden)}: use -o or a pipe."
    if caption:
        console.print(Text("\n" + printable(caption.strip()), style="dim"))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return short_number(value)
    text = printable(str(value))
    return text if text == text.strip() else f'"{text}"'  # An n-gram's spaces must show.


def pipe_table(frame: "pd.DataFrame") -> None:
    """Print a frame as TSV, in UTF-8 and with exact names."""
    from fastfs.io.output.tables import write_tsv

    sys.stdout.flush()
    stream: Any = sys.stdout.buffer
    if isinstance(stream, io.RawIOBase):
        # Under PYTHONUNBUFFERED, a write to a full disk would be cut short without an error.
        with open(stream.fileno(), "wb", closefd=False) as buffered:
            write_tsv(frame, buffered)
    else:
        write_tsv(frame, stream)
