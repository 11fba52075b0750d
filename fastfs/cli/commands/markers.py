"""`fastfs markers`."""

import sys

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import (
    TOP,
    ClusterOptions,
    OutputOptions,
    comparison_option,
    split_commas,
)
from fastfs.cli.options.data import DataOptions
from fastfs.cli.options.scoring import ScoreOptions

_TERMINAL_ROWS_PER_CLASS = 5


def markers(
    data: DataOptions,
    scoring: ScoreOptions,
    output: OutputOptions,
    resources: ClusterOptions,
    reference: str | None = comparison_option("CLASS", "Compare with this class, not the rest."),
    groups: str | None = comparison_option("A,B", "Rank only these classes."),
    direction: str = comparison_option("WAY", "Which features come first: up, down or both.", "up"),
    top: int | None = TOP,
) -> None:
    """For each class, rank the features that set it apart: marker genes, or a topic's words."""
    output.check(*data.inputs)
    shown = top or _TERMINAL_ROWS_PER_CLASS
    if sys.stdout.isatty() and output.output is None:
        top = shown
    # A correction needs every p-value, so with one the cut is made afterwards.
    kept = None if scoring.adjust else top
    options = scoring.keywords(["auc", "welch"])
    options |= {"groups": split_commas(groups), "direction": direction}
    with resources.connect() as run_options, data.open() as dataset:
        found = fastfs.markers(
            dataset.unscaled(), data.label, reference=reference, top=kept, **options, **run_options
        )
    first = next(iter(found.values()))
    for ranking in found.values():
        scoring.add_adjusted(ranking)
    terminal.note(*found.notes, *first.notes)
    output.emit(
        found.top(top or len(first)),
        f"Markers of {found.target.name} by {first.by}, each class against {found.reference}",
        view=found.top(shown)[["class", *scoring.main_columns(first)]],
    )
