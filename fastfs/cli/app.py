"""The list of commands. Their modules import anything heavy only when they run."""

from typing import Annotated

import typer

import fastfs
from fastfs.cli.command import command
from fastfs.cli.convert import convert
from fastfs.cli.demo import demo
from fastfs.cli.evaluate import evaluate
from fastfs.cli.extract import extract
from fastfs.cli.info import info
from fastfs.cli.markers import markers
from fastfs.cli.rank import rank
from fastfs.cli.select import select

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

app.command()(command(rank))
app.command()(command(markers))
app.command()(command(select))
app.command()(command(evaluate))
app.command()(command(extract))
app.command()(command(info))
app.command()(command(convert))
app.command()(command(demo))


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
    """Rank and select features in arrays, tables, text and HDF5 files of any size."""
