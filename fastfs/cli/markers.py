"""`fastfs markers`."""

import sys
from typing import Annotated

import typer

import fastfs
from fastfs.cli import terminal
from fastfs.cli.data_options import DataOptions
from fastfs.cli.options import ClusterOptions, OutputOptions, Top
from fastfs.cli.scoring import ScoreOptions, advise

_TERMINAL_ROWS_PER_CLASS = 5


def markers(
    data: DataOptions,
    scoring: ScoreOptions,
    output: OutputOptions,
    resources: ClusterOptions,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS", help="Compare with this class, not the rest.", rich_help_panel="Scores"
        ),
    ] = None,
    top: Top = None,
) -> None:
    """For each class, rank the features that set it apart, those highest in it first."""
    output.check(*data.inputs)
    shown = top or _TERMINAL_ROWS_PER_CLASS
    if sys.stdout.isatty() and output.output is None:
        top = shown
    # A correction needs every p-value, so with one the cut is made afterwards.
    kept = None if scoring.adjust else top
    options = scoring.keywords(["auc", "welch"])
    with resources.connect() as running, data.open() as dataset:
        found = fastfs.markers(
            dataset, data.label, reference=reference, top=kept, **options, **running
        )
        first = next(iter(found.values()))
        advise(data, dataset, first)
    for ranking in found.values():
        scoring.add_adjusted(ranking)
    for note in first.notes:
        terminal.note(note)
    output.emit(
        found.top(top or len(first)),
        f"Markers of {found.target.name} by {first.by}, each class against {found.reference}",
        view=found.top(shown)[["class", *scoring.main_columns(first)]],
    )
