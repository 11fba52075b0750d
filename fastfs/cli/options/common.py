"""The groups of options that commands share. `command` expands each into typer options."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fastfs._utils.files import refuse_overwrite
from fastfs.cli import terminal
from fastfs.errors import InputError, optional_import

if TYPE_CHECKING:
    import pandas as pd

comparison_option = partial(typer.Option, rich_help_panel="Comparison")
_resource = partial(typer.Option, rich_help_panel="Resources")
_output = partial(typer.Option, rich_help_panel="Output")

#: Rows that a terminal gets unless --top says otherwise.
TERMINAL_ROWS = 20
#: One definition, since several groups of a command's options may take it.
Seed = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="The seed of shuffles and draws (0).")
]
Top = Annotated[
    int | None, _output(metavar="N", min=1, help="Show or write only the best N features.")
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set. The rest keep the defaults of the Python function."""
    return {name: value for name, value in options.items() if value is not None}


def split_commas(text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def int_or_word(text: str | None) -> int | str | None:
    """For an option that takes a number or a word, such as auto."""
    return int(text) if text and text.isdecimal() else text


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions:
    """Which samples are compared with which, and which features take part."""

    positive: Annotated[
        str | None, comparison_option(metavar="CLASS", help="Compare this class with the others.")
    ] = None
    reference: Annotated[
        str | None, comparison_option(metavar="CLASS", help="Compare with this class alone.")
    ] = None
    target: Annotated[
        str | None,
        comparison_option(metavar="KIND", help="Read the label as classes or continuous."),
    ] = None

    def keywords(self) -> dict[str, Any]:
        return given(positive=self.positive, reference=self.reference, target=self.target)


@dataclass(frozen=True, kw_only=True)
class ResourceOptions:
    threads: Annotated[
        int | None, _resource(metavar="N", help="Threads to use; by default one per core.")
    ] = None
    memory: Annotated[str, _resource(metavar="SIZE", help="Budget for working memory.")] = "1GB"

    def __post_init__(self) -> None:
        from fastfs.engine.resources import Resources

        Resources.of(self.threads, self.memory)  # Refuses bad values before the data is read.

    def keywords(self) -> dict[str, Any]:
        """`threads`, `memory` and `progress`."""
        return {"threads": self.threads, "memory": self.memory, "progress": sys.stderr.isatty()}


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(ResourceOptions):
    """Resources for the commands that can run on Dask."""

    scheduler: Annotated[
        str | None, _resource(metavar="ADDRESS", help="Run on the workers of a Dask scheduler.")
    ] = None

    @contextmanager
    def connect(self) -> Iterator[dict[str, Any]]:
        """`keywords()`, with a connected `client` if there is a scheduler."""
        if self.scheduler is None:
            yield self.keywords()
            return
        distributed = optional_import("distributed", "dask")
        try:
            client = distributed.Client(self.scheduler, timeout=10)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {self.scheduler}: {error}") from error
        with client:
            yield {**self.keywords(), "client": client}


def check_destination(destination: Path, *inputs: Path | None) -> None:
    """Refuse, before the work, an output that could not be written or that is one of the inputs."""
    refuse_overwrite(destination, *inputs)
    target = destination.expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {destination}: it is not a regular file.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {destination}: there is no folder {target.parent}.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {destination}: its folder is read-only.")


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """Where a command's table goes: to a file, a terminal or a pipe."""

    output: Annotated[
        Path | None,
        _output(
            "--output",
            "-o",
            metavar="FILE",
            help="Write to this file. The suffix sets the format: .tsv, .tsv.gz, .csv, .json, "
            ".parquet, .xlsx or, for a ranking, .rnk.",
        ),
    ] = None

    def check(self, *inputs: Path | None, ranking: bool = False) -> None:
        """Refuse a bad path or suffix. Call it before the work, with `*data.inputs`."""
        if self.output is not None:
            from fastfs.io.output.tables import table_format

            check_destination(self.output, *inputs)
            table_format(self.output, ranking=ranking)

    def check_second(self, path: Path | None, flag: str, *inputs: Path | None) -> None:
        """`check` for a second table, which `flag` names and which needs a file of its own."""
        OutputOptions(output=path).check(*inputs)
        if (
            path
            and self.output
            and path.expanduser().resolve() == self.output.expanduser().resolve()
        ):
            raise InputError(f"{flag} and -o both name {path}. Rename one.")

    def emit(
        self, frame: "pd.DataFrame", title: str = "", *, view: "pd.DataFrame | None" = None
    ) -> None:
        """Write `frame` to the file, or else to a pipe. A terminal gets `view`, or `frame`."""
        if self.output is not None:
            from fastfs.io.output.tables import write_table

            write_table(frame, self.output)
        if sys.stdout.isatty():
            terminal.show_table(frame if view is None else view, title)
        elif self.output is None:
            terminal.pipe_table(frame)
        if self.output is not None:
            terminal.status(f"Wrote {self.output}.")
