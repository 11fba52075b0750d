"""The options for expression data: the filter, then the logarithm."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fastfs.cli import terminal
from fastfs.cli.options import ResourceOptions, given
from fastfs.errors import InputError, counted

if TYPE_CHECKING:
    from fastfs.data.dataset import Dataset

_option = partial(typer.Option, rich_help_panel="Expression")

#: The most samples, features and stored cells that are read to tell whether values are counts.
_GLANCE = (32, 2000, 2_000_000)


@dataclass(frozen=True, kw_only=True)
class ExpressionOptions:
    transform: Annotated[
        str | None, _option(metavar="NAME", help="Take logarithms: log2, log1p or log-cpm.")
    ] = None
    prior_count: Annotated[
        float | None, _option(metavar="X", help="Add this count before log2 or log-cpm.")
    ] = None
    undefined: Annotated[
        str | None,
        _option(metavar="RULE", help="What a value without a logarithm is: error or missing."),
    ] = None
    min_value: Annotated[
        float | None, _option(metavar="X", help="Keep features that reach this raw value.")
    ] = None
    min_cpm: Annotated[
        float | None, _option(metavar="X", help="Keep features that reach this count per million.")
    ] = None
    min_samples: Annotated[
        int | None,
        _option(metavar="N", help="In this many samples (1). Use the smallest group's size."),
    ] = None

    def __post_init__(self) -> None:
        if self.transform is None and (self.prior_count, self.undefined) != (None, None):
            raise InputError("--prior-count and --undefined need --transform.")

    def apply(self, dataset: "Dataset", resources: ResourceOptions) -> "Dataset":
        from fastfs import prepare

        limits = given(min_value=self.min_value, min_cpm=self.min_cpm, min_samples=self.min_samples)
        if limits:
            before = counted(dataset.shape[1], "feature")
            dataset = prepare.filter_expression(dataset, **limits, **resources.keywords())
            terminal.note(f"The expression filter kept {dataset.shape[1]:,} of {before}.")
        if self.transform is not None:
            details = given(prior_count=self.prior_count, undefined=self.undefined)
            dataset = prepare.transform(dataset, self.transform, **details, **resources.keywords())
        return dataset

    def advise(self, dataset: "Dataset") -> None:
        """Suggest these options where they are missing and the data seem to need them."""
        if self.transform is None and _looks_like_counts(dataset):
            filtered = given(value=self.min_value, cpm=self.min_cpm, samples=self.min_samples)
            also = ", with a filter such as --min-cpm 1 --min-samples 3" * (not filtered)
            terminal.note(
                "The values look like raw counts. If they are sequencing reads, consider "
                f"--transform log-cpm{also}."
            )


def _looks_like_counts(dataset: "Dataset") -> bool:
    """Whether one corner of the matrix holds whole numbers from zero up, with a long tail."""
    import numpy as np

    from fastfs.data.blocks import to_dense

    matrix, (most_rows, most_columns, most_cells) = dataset.matrix, _GLANCE
    rows = min(matrix.shape[0], most_rows, most_cells // matrix.grain[1] + 1)
    columns = min(matrix.shape[1], most_columns, most_cells // matrix.grain[0] + 1)
    corner = to_dense(matrix.read(slice(0, rows), slice(0, columns))).astype(np.float64)
    values = corner[np.isfinite(corner)]
    if not values.size or values.min() < 0 or (values != np.round(values)).any():
        return False
    return bool(values.max() >= 10 and values.max() > 3 * values.mean())
