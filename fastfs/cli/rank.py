"""`fastfs rank`."""

import fastfs
from fastfs.cli.data_options import DataOptions
from fastfs.cli.options import ClusterOptions, ComparisonOptions, OutputOptions


def rank(
    data: DataOptions,
    comparison: ComparisonOptions,
    output: OutputOptions,
    resources: ClusterOptions,
) -> None:
    """Score every feature against a label, best first."""
    output.check(*data.inputs)
    with resources.connect() as running, data.open() as dataset:
        ranking = fastfs.rank(dataset, data.label, **comparison.keywords(), **running)
    output.emit(ranking.to_frame(), ranking.target.describe(), view=ranking.top(20))
