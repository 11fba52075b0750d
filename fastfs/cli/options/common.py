"""The groups of options that commands share. `command` expands each into typer options."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from fastfs._utils.files import refuse_overwrite
from fastfs.cli import terminal
from fastfs.errors import InputError, optional_import

if TYPE_CHECKING:
    import pandas as pd

    from fastfs.engine.resources import Resources


def option(
    usage: str, help: str, default: Any = None, section: str | None = None, min: int | None = None
) -> Any:
    """Declare an option, as the default of a field or of a command's parameter.

    `usage` is the word that stands for its value, after its flags if the name does not give them.
    """
    flags = [word for word in usage.split() if word.startswith("-")]
    value = " ".join(usage.split()[len(flags) :]) or None
    return typer.Option(default, *flags, metavar=value, help=help, rich_help_panel=section, min=min)


comparison_option = partial(option, section="Comparison")
output_option = partial(option, section="Output")
_resource = partial(option, section="Resources")

#: Rows that a terminal gets unless --top says otherwise.
TERMINAL_ROWS = 20
#: The same, for each of several classes or comparisons.
TERMINAL_ROWS_EACH = 5
#: One definition, since several groups of a command's options may take it.
SEED = option("N", "The seed of shuffles and draws (0).", min=0)
TOP = output_option("N", "Show or write only the best N features.", min=1)
#: The arguments of the Python functions whose flags have other names.
_FLAGS = {"sample_weight": "weights", "client": "scheduler"}


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set. The rest keep the defaults of the Python function."""
    return {name: value for name, value in options.items() if value is not None}


def flag(argument: str) -> str:
    return f"--{_FLAGS.get(argument, argument).replace('_', '-')}"


def refuse(arguments: Iterable[str], rule: str) -> None:
    """If there are any such arguments, say that the first one's flag breaks the rule."""
    for name in arguments:
        raise InputError(f"{flag(name)} {rule}.")


def split_commas(text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def int_or_word(text: str | None) -> int | str | None:
    """For an option that takes a number or a word, such as auto."""
    return int(text) if text and text.isdecimal() else text


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions:
    """Which samples are compared with which, and which features take part."""

    positive: str | None = comparison_option("CLASS", "Compare this class with the others.")
    reference: str | None = comparison_option("CLASS", "Compare with this class alone.")
    target: str | None = comparison_option("KIND", "Read the label as classes or continuous.")

    def keywords(self) -> dict[str, Any]:
        return given(**vars(self))


@dataclass(frozen=True, kw_only=True)
class ResourceOptions:
    threads: int | None = _resource("N", "Threads to use; by default one per core.")
    memory: str = _resource("SIZE", "Budget for working memory.", "1GB")

    def __post_init__(self) -> None:
        self.resolved()  # Refuses bad values before the data is read.

    def resolved(self) -> "Resources":
        from fastfs.engine.resources import Resources

        return Resources.of(**self.with_client())

    def keywords(self) -> dict[str, Any]:
        """`threads`, `memory` and `progress`."""
        return {"threads": self.threads, "memory": self.memory, "progress": sys.stderr.isatty()}

    def with_client(self) -> dict[str, Any]:
        """`keywords()`, and the `client` while there is one."""
        return self.keywords() | given(client=vars(self).get("client"))

    def connect(self) -> AbstractContextManager[None]:
        return nullcontext()


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(ResourceOptions):
    """Resources for the commands that can run on Dask."""

    scheduler: str | None = _resource("ADDRESS", "Run on the workers of a Dask scheduler.")

    @contextmanager
    def connect(self) -> Iterator[None]:
        if self.scheduler is None:
            yield
            return
        distributed = optional_import("distributed", "dask")
        try:
            client = distributed.Client(self.scheduler, timeout=10)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {self.scheduler}: {error}") from error
        with client:
            vars(self)["client"] = client  # Not a field, which would be an option.
            yield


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

    output: Path | None = output_option(
        "--output -o FILE",
        "Write to this file. The suffix sets the format: .tsv, .tsv.gz, .csv, .json, "
        ".parquet, .xlsx or, for a ranking, .rnk.",
    )

    def check(self, *inputs: Path | None, ranking: bool = False) -> None:
        """Refuse a bad path or suffix. Call it before the work, with `*data.inputs`."""
        if self.output is not None:
            from fastfs.io.output.tables import table_format

            check_destination(self.output, *inputs)
            table_format(self.output, ranking=ranking)

    def second(self, path: Path | None, flag: str, *inputs: Path | None) -> "OutputOptions":
        """The checked output of a second table, which `flag` names."""
        other = OutputOptions(output=path)
        other.check(*inputs)
        places = [each.expanduser().resolve() for each in (path, self.output) if each]
        if len(set(places)) < len(places):
            raise InputError(f"{flag} and -o both name {path}. Rename one.")
        return other

    def write(self, frame: "pd.DataFrame") -> None:
        if self.output is not None:
            from fastfs.io.output.tables import write_table

            write_table(frame, self.output)
            terminal.status(f"Wrote {self.output}.")

    def emit(
        self, frame: "pd.DataFrame", title: str = "", *, view: "pd.DataFrame | None" = None
    ) -> None:
        """Write `frame` to the file, or else to a pipe. A terminal gets `view`, or `frame`."""
        self.write(frame)
        if sys.stdout.isatty():
            terminal.show_table(frame if view is None else view, title)
        elif self.output is None:
            terminal.pipe_table(frame)
