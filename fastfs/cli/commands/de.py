"""`fastfs de`."""

from dataclasses import dataclass
from functools import partial

import fastfs
from fastfs.cli.options.common import ClusterOptions, ComparisonOptions, given, option
from fastfs.cli.options.data import SourceOptions
from fastfs.cli.options.design import DesignOptions
from fastfs.cli.options.rankings import RankingOptions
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


def de(
    data: SourceOptions,
    comparison: ComparisonOptions,
    design: DesignOptions,
    counts: CountOptions,
    output: RankingOptions,
    resources: ClusterOptions,
    label: str | None = option(
        "COLUMN", "Column of conditions, or several to combine, as A,B.", section="Data"
    ),
) -> None:
    """Differential expression of RNA-seq counts, by limma-voom or DESeq2's model."""
    output.check(data, several=counts.within is not None or bool(design.compare))
    options = comparison.keywords() | design.keywords() | given(**vars(counts))
    with data.open(label, counts.within, *design.annotations, resources=resources) as dataset:
        found = fastfs.differential_expression(dataset, label, **options, **resources.with_client())
        output.deliver(found, dataset, data, resources, _MAIN_COLUMNS, _captions)


def _captions(ranking: "fastfs.Ranking") -> tuple[str, str]:
    title = f"{counted(len(ranking), 'gene')} by {ranking.by}, {ranking.target.describe()}"
    return title, ranking.summary()
