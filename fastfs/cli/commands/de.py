"""`fastfs de`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import (
    TOP,
    ClusterOptions,
    ComparisonOptions,
    OutputOptions,
    given,
    option,
)
from fastfs.cli.options.data import SourceOptions
from fastfs.cli.options.design import DesignOptions
from fastfs.cli.options.gene_sets import GeneSetOptions
from fastfs.cli.options.report import ReportOptions
from fastfs.errors import counted

_counts = partial(option, section="Counts")
#: What a terminal shows, as far as it has room.
_MAIN_COLUMNS = [
    "symbol",
    *(f"moderated_{test}{suffix}" for test in "tf" for suffix in ("", "_p", "_q")),
    *("mean_diff", "mean"),
]


@dataclass(frozen=True, kw_only=True)
class CountOptions:
    within: str | None = _counts("COLUMN", "Test each cell type or tissue separately.")
    min_cells: int | None = _counts("N", "With --replicate, leave out sums of fewer cells.")
    method: str | None = _counts("NAME", "voom or deseq2. By default voom, unless it would fail.")
    normalize: str | None = _counts(
        "METHOD", "Library sizes: tmm, median-ratio, upper-quartile, none, or a column."
    )
    min_count: float | None = _counts("X", "Reads that a gene needs in enough samples (10).")
    min_total_count: float | None = _counts("X", "Reads that a gene needs in all (15).")
    lfc: float | None = _counts("X", "Test that the log2 fold change exceeds this.")

    def keywords(self) -> dict[str, Any]:
        return given(**vars(self))


def de(
    data: SourceOptions,
    comparison: ComparisonOptions,
    design: DesignOptions,
    counts: CountOptions,
    output: OutputOptions,
    resources: ClusterOptions,
    label: str | None = option(
        "COLUMN", "Column of conditions, or several to combine, as A,B.", section="Data"
    ),
    top: int | None = TOP,
    *,
    page: ReportOptions,
    sets: GeneSetOptions,
) -> None:
    """Differential expression of RNA-seq counts, by limma-voom or DESeq2's model."""
    several = counts.within is not None or bool(design.compare)
    output.check(*data.inputs, ranking=not several)
    page.check(*data.inputs)
    sets.check(output, *data.inputs)
    options = {**comparison.keywords(), **design.keywords(), **counts.keywords()}
    columns = [label, counts.within, *design.annotations]
    with resources.connect() as run_options, data.open(*columns, resources=resources) as dataset:
        found: Any = fastfs.differential_expression(dataset, label, **options, **run_options)
        terminal.note(*found.notes)
        table = sets.test(found, dataset, resources)
        output.save(found, top)
        page.write(found, dataset, data, resources, table)
    if not sets.takes_pipe(output):
        if several:
            output.show_each(found, top, _MAIN_COLUMNS)
        else:
            title = f"{counted(len(found), 'gene')} by {found.by}, {found.target.describe()}"
            output.show(found, top, _MAIN_COLUMNS, title, found.summary())
    sets.emit(table, output)
