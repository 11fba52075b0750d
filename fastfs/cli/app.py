"""The list of commands. Their modules import anything heavy only when they run."""

from collections.abc import Callable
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

#: Each command with its examples. `--help` starts with them, and with the options that they use.
EXAMPLES: dict[Callable[..., None], list[str]] = {
    rank: [
        "genes.tsv --samples sheet.csv --label group --positive case",
        "study.h5ad --label group --scores t,auc --top 100 -o best.xlsx",
    ],
    de: [
        "counts.tsv --samples sheet.csv --label condition --positive treated --report de.html",
        "cells.h5ad --label condition --positive ill --replicate donor --within cell_type",
    ],
    markers: [
        "cells.h5ad --label cell_type --top 10 -o markers.xlsx",
        "screen.h5ad --label guide --reference control",
        "reviews.csv --text --scores info_gain",
    ],
    select: [
        "table.csv --label outcome --method mrmr -k 20",
        "study.h5ad --label group --fdr 0.05 -o reduced.h5ad",
    ],
    evaluate: ["table.csv --label outcome --method mrmr --ks 1,5,20 --plot errors.png"],
    extract: ["study.h5ad --label tissue --n-components 5 -o scores.tsv --plot pca.png"],
    info: ["study.h5ad", "genes.tsv --samples sheet.csv"],
    convert: ["genes.tsv study.h5ad --samples sheet.csv", "corpus.jsonl words.h5ad --text"],
    demo: ["--save demo.h5"],
}

app = typer.Typer(
    cls=Group,
    epilog="fastfs demo\nfastfs rank table.csv --label outcome\nfastfs rank --help",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for _function, _examples in EXAMPLES.items():
    _lines = "\n".join(f"fastfs {_function.__name__} {example}" for example in _examples)
    app.command(cls=Command, epilog=_lines)(command(_function))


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
