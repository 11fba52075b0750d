"""`fastfs convert`."""

from pathlib import Path
from typing import Annotated

import typer

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import check_destination, given, option
from fastfs.cli.options.data import DataOptions
from fastfs.errors import InputError, counted


def convert(
    data: DataOptions,
    destination: Annotated[Path, typer.Argument(metavar="DEST", help="The .h5ad file to write.")],
    compression: str | None = option("NAME", "gzip: a smaller file, slower to rank."),
) -> None:
    """Stream any input into an .h5ad file that ranks fast and that anndata opens."""
    check_destination(destination, *data.inputs)
    if len(data.data) > 1 and destination.exists():  # As in `fastfs convert *.h5ad`.
        raise InputError(f"{destination} exists, and may be one of the inputs. Name a new file.")
    with data.open() as dataset:
        options = data.resources.keywords() | given(compression=compression)
        terminal.note(*dataset.with_unranked(()).notes)
        fastfs.convert(dataset, destination, y=data.label, **options)
    samples, features = map(counted, dataset.shape, ("sample", "feature"))
    terminal.note(f"Wrote {destination}: {samples} × {features}.")
