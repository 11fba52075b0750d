"""`fastfs de`."""

import sys
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import (
    TERMINAL_ROWS,
    ComparisonOptions,
    OutputOptions,
    ResourceOptions,
    Top,
    given,
    split_commas,
)
from fastfs.cli.options.data import SourceOptions
from fastfs.cli.options.design import DesignOptions
from fastfs.cli.options.report import ReportOptions
from fastfs.errors import InputError, counted

if TYPE_CHECKING:
    import pandas as pd

    from fastfs.counts.result import RankingsWithin

_counts = partial(typer.Option, rich_help_panel="Counts")
_TERMINAL_ROWS_WITHIN = 5


@dataclass(frozen=True, kw_only=True)
class CountOptions:
    replicate: Annotated[
        str | None,
        _counts(metavar="A,B", help="Column of donors. Their cells are summed first: pseudobulk."),
    ] = None
    within: Annotated[
        str | None, _counts(metavar="COLUMN", help="Test each cell type or tissue separately.")
    ] = None
    min_cells: Annotated[
        int | None, _counts(metavar="N", help="With --replicate, leave out sums of fewer cells.")
    ] = None
    normalize: Annotated[
        str | None,
        _counts(
            metavar="METHOD",
            help="Library sizes: tmm (default), median-ratio, upper-quartile, none, or a column.",
        ),
    ] = None
    min_count: Annotated[
        float | None, _counts(metavar="X", help="Reads that a gene needs in enough samples (10).")
    ] = None
    min_total_count: Annotated[
        float | None, _counts(metavar="X", help="Reads that a gene needs in all (15).")
    ] = None
    lfc: Annotated[
        float | None, _counts(metavar="X", help="Test that the log2 fold change exceeds this.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        return given(**vars(self) | {"replicate": split_commas(self.replicate)})


def de(
    data: SourceOptions,
    comparison: ComparisonOptions,
    design: DesignOptions,
    counts: CountOptions,
    output: OutputOptions,
    resources: ResourceOptions,
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Column of conditions.", rich_help_panel="Data"),
    ] = None,
    top: Top = None,
    *,
    page: ReportOptions,
) -> None:
    """Differential expression of RNA-seq counts, by TMM, voom and moderated tests."""
    output.check(*data.inputs, ranking=counts.within is None)
    if page.report is not None and counts.within is not None:
        raise InputError(
            f"A report shows one comparison. In place of --within, choose it with --where "
            f"{counts.within}=VALUE."
        )
    page.check(*data.inputs)
    options = {**comparison.keywords(), **design.keywords(), **counts.keywords()}
    columns = [label, counts.within, *design.annotations, *options.get("replicate", ())]
    with data.open(*columns, resources=resources) as dataset:
        found: Any = fastfs.differential_expression(
            dataset, label, **options, **resources.keywords()
        )
        for note in found.notes:
            terminal.note(note)
        if counts.within is not None:
            _emit_within(found, output, top)
            return
        if output.output is not None:
            found.save(output.output, top)
            terminal.status(f"Wrote {output.output}.")
        page.write(found, dataset, data, resources)
    title = f"{counted(len(found), 'gene')} by {found.by}, {found.target.describe()}"
    if sys.stdout.isatty():
        terminal.show_table(_main_columns(found.top(top or TERMINAL_ROWS)), title, found.summary())
        return
    terminal.note(f"{title}. {found.summary()}")
    if output.output is None:
        terminal.pipe_table(found.top(top or len(found)))


def _emit_within(found: "RankingsWithin", output: OutputOptions, top: int | None) -> None:
    for value, ranking in found.items():
        terminal.note(f"{found.within} {value}, {ranking.target.describe()}. {ranking.summary()}")
    output.emit(
        found.to_frame() if top is None else found.top(top),
        f"Differential expression within {found.within}",
        view=_main_columns(found.top(top or _TERMINAL_ROWS_WITHIN)),
    )


def _main_columns(table: "pd.DataFrame") -> "pd.DataFrame":
    return table[[name for name in table if name != "n" and not str(name).endswith("_log10p")]]
