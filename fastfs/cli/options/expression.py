"""The options for expression data: sums, the filter, transforms, averages, then genes."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from fastfs.cli import terminal
from fastfs.cli.options.common import ResourceOptions, given, option, refuse, split_commas
from fastfs.errors import counted

if TYPE_CHECKING:
    from fastfs.data.dataset import Dataset

_option = partial(option, section="Expression")


@dataclass(frozen=True, kw_only=True)
class ExpressionOptions:
    transform: str | None = _option(
        "A,B", "Apply in turn any of log2, log1p, log-cpm, logit, quantile, median."
    )
    normalize: str | None = _option(
        "METHOD",
        "none scores sequencing counts raw. With --transform, the library sizes: tmm, "
        "median-ratio, upper-quartile, none, or a column.",
    )
    total: float | None = _option("X", "Scale each cell to this total before log1p.")
    prior_count: float | None = _option("X", "Add this before log2, log-cpm or logit.")
    undefined: str | None = _option(
        "RULE", "If a value has no logarithm: error (default) or missing."
    )
    min_value: float | None = _option("X", "Keep features that reach this raw value.")
    min_cpm: float | None = _option("X", "Keep features that reach this count per million.")
    min_samples: int | None = _option(
        "N",
        "Samples that must pass --min-value or --min-cpm; by default 1. Use the "
        "smallest group's size.",
    )
    aggregate: str | None = _option("A,B", "First sum the samples that share these columns.")
    average: str | None = _option("A,B", "After the transform, average samples that share these.")
    collapse: str | None = _option(
        "COLUMN", "Keep each gene's probe of highest mean. COLUMN names the genes, such as symbol."
    )

    def __post_init__(self) -> None:
        if self.transform is None:
            alone = ["normalize"] * (self.normalize in ("auto", "none"))
            refuse((name for name in self._details() if name not in alone), "needs --transform")

    def apply(self, dataset: "Dataset", resources: ResourceOptions) -> "Dataset":
        from fastfs import prepare
        from fastfs.depth.scoring import normalized

        run_options = resources.with_client()
        if self.aggregate is not None:
            dataset = prepare.aggregate(dataset, split_commas(self.aggregate), **run_options)
        limits = given(min_value=self.min_value, min_cpm=self.min_cpm, min_samples=self.min_samples)
        if limits:
            before = counted(dataset.shape[1], "feature")
            dataset = prepare.filter_expression(dataset, **limits, **run_options)
            terminal.note(f"The expression filter kept {dataset.shape[1]:,} of {before}.")
        for options in self._transforms():
            dataset = prepare.transform(dataset, **options, **run_options)
        if self.average is not None:
            dataset = prepare.aggregate(dataset, split_commas(self.average), "mean", **run_options)
        if self.collapse is not None:
            dataset = prepare.collapse_features(dataset, self.collapse, **run_options)
        if self.normalize == "none" and self.transform is None:
            dataset = normalized(dataset.unscaled(), "none", resources.resolved())
        return dataset

    def _details(self) -> dict[str, Any]:
        names = ("normalize", "total", "prior_count", "undefined")
        return given(**{name: getattr(self, name) for name in names})

    def _transforms(self) -> list[dict[str, Any]]:
        """Each transform with the options that are for it. One that suits none is refused."""
        from fastfs.prepare.normalize.transforms import APPLIES_TO

        steps: list[dict[str, Any]] = [{"method": m} for m in split_commas(self.transform) or ()]
        for name, value in self._details().items():
            suited = [step for step in steps if step["method"] in APPLIES_TO.get(name, ())]
            for step in suited or steps:
                step[name] = value
        return steps
