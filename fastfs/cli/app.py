"""The list of commands. Their modules import anything heavy only when they run."""

from typing import Annotated

import typer

import fastfs
from fastfs.cli.command import command
from fastfs.cli.commands.convert import convert
from fastfs.cli.commands.de import de
from fastfs.cli.commands.demo import demo
from fastfs.cli.commands.evaluate import evaluate
from fastfs.cli.commands.extract import extract
from fastfs.cli.commands.info import info
from fastfs.cli.commands.markers import markers
from fastfs.cli.commands.rank import rank
from fastfs.cli.commands.select import select
from fastfs.cli.help import Command, Group

app = typer.Typer(
    cls=Group,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for _function in (rank, de, markers, select, evaluate, extract, info, convert, demo):
    app.command(cls=Command)(command(_function))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fastfs {fastfs.__version__}")
        raise typer.Exit


@app.callback()
def _fastfs(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Rank and select features in tables, text, and HDF5 or AnnData files of any size."""
