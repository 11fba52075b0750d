"""`fastfs markers`."""

import sys
from pathlib import Path
from typing import Any

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import (
    TERMINAL_ROWS_EACH,
    TOP,
    ClusterOptions,
    OutputOptions,
    comparison_option,
    output_option,
    split_commas,
)
from fastfs.cli.options.data import DataOptions
from fastfs.cli.options.report import ReportOptions
from fastfs.cli.options.scoring import ScoreOptions

#: What follows the leading test, where the table has it.
_PRINTED = ("log2fc", "guides_agreeing", "guides", "nonzero_positive", "nonzero_reference")


def markers(
    data: DataOptions,
    scoring: ScoreOptions,
    output: OutputOptions,
    page: ReportOptions,
    resources: ClusterOptions,
    reference: list[str] | None = comparison_option(
        "A,B", "Compare with these classes together, not the rest."
    ),
    groups: list[str] | None = comparison_option(
        "A,B", "Rank only these classes. Repeat it for names that hold commas."
    ),
    targets: str | None = comparison_option(
        "TABLE", "Pool the guides of each target in this table, or in a column of this name."
    ),
    batch: str | None = comparison_option(
        "A,B", "Compare samples only within these batches, such as donors."
    ),
    conserved: bool = comparison_option(
        "--conserved", "Judge each marker by its worst batch.", False
    ),
    direction: str = comparison_option("WAY", "Which features come first: up, down or both.", "up"),
    top: int | None = TOP,
    min_share: float | None = output_option("X", "List only what this share of a group has."),
    min_log2fc: float | None = output_option("X", "List only log2 fold changes of this size."),
) -> None:
    """For each class, rank the features that set it apart: marker genes, or a topic's words."""
    for destination in (output, page):
        destination.check(*data.inputs, Path(targets) if targets else None)
    shown = top or TERMINAL_ROWS_EACH
    if sys.stdout.isatty() and output.output is None and page.report is None:
        top = shown
    # A correction needs every p-value, so with one the cut is made afterwards.
    kept = None if scoring.adjust else top
    batches = split_commas(batch)
    usual, model = (["auc"], ["batch"]) if batches else (["auc", "welch"], [])
    options: dict[str, Any] = {"batch": batches, "conserved": conserved}
    options |= {"reference": reference or None, "groups": groups or None, "targets": targets}
    options |= {"direction": direction, "min_share": min_share, "min_log2fc": min_log2fc}
    with data.open(*batches or (), resources=resources) as dataset:
        options |= scoring.keywords(usual, model, dataset.is_corpus) | resources.with_client()
        found = fastfs.markers(dataset.unscaled(), data.label, top=kept, **options)
        first = next(iter(found.values()))
        for ranking in found.values():
            scoring.add_adjusted(ranking)
        terminal.note(*found.notes, *first.notes)
        page.write(found, dataset.unscaled(), data, resources)
    columns = scoring.main_columns(first)
    place = sum(name == "symbol" or name.startswith(first.leading_score) for name in columns)
    columns[place:place] = [name for name in _PRINTED if name in first]
    output.emit(
        found.to_frame() if top is None else found.top(top),
        f"Markers of {found.target.name} by {first.by}, each class against {found.reference}",
        view=found.top(shown)[["class", *columns]],
    )
