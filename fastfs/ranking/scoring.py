"""The steps between a settled comparison and its finished columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.engine.request import Design, Need, Request
from fastfs.engine.resources import Resources
from fastfs.engine.summarise import summarise
from fastfs.engine.summary import Summary
from fastfs.errors import InputError, unknown, whole_number
from fastfs.ranking.choice import Choice, split_column
from fastfs.ranking.result import Ranking
from fastfs.ranking.target import Target
from fastfs.scores import linear, moderated, presence
from fastfs.scores.table import SCORES
from fastfs.types import Array, Columns

_BINNINGS = ("quantile", "width")
_MOST_BINS = 1_000_000


@dataclass(frozen=True)
class Scoring:
    """The options that decide the numbers. Called on a summary, it gives the columns."""

    choice: Choice
    min_nonzero: int = 0
    bins: int | str = "auto"
    binning: str = "quantile"
    trend: bool = False
    #: Whether to add `_lean`: 1 or -1 as the ordering score finds the positive group higher.
    leaning: bool = False

    def __post_init__(self) -> None:
        whole_number("min_nonzero", self.min_nonzero)
        if self.bins != "auto" and whole_number('bins, unless "auto",', self.bins, 2) > _MOST_BINS:
            raise InputError(f"bins can be at most {_MOST_BINS:,}, not {self.bins:,}.")
        if self.binning not in _BINNINGS:
            raise unknown("binning", self.binning, _BINNINGS)
        if self.trend and not self.moderated:
            raise InputError("trend applies to the scores 'moderated_t' and 'moderated_f' only.")

    @property
    def moderated(self) -> bool:
        return any(name.startswith("moderated_") for name in self.choice.named)

    @property
    def options(self) -> dict[str, Any]:
        """The settings that bear on these scores."""
        options: dict[str, Any] = {"min_nonzero": self.min_nonzero}
        if "mi" in self.choice.scores:
            options.update(bins=self.bins, binning=self.binning)
        if self.moderated:
            options.update(trend=self.trend)
        return options

    def rank(
        self, dataset: Dataset, target: Target, design: Design | None, resources: Resources
    ) -> Ranking:
        request = {"levels": target.levels, "design": design, "fit_only": len(target.groups) > 2}
        columns = self.scan(dataset, target.codes, resources, **request)
        ranking = self.ranking(columns, dataset, target, resources)
        ranking.options.update(design.options if design else {})
        return ranking

    def scan(self, dataset: Dataset, codes: Array, resources: Resources, **request: Any) -> Columns:
        """Score every feature. `request` has further fields of a `Request`."""
        needs = self.choice.needs | (Need.PRESENCE if self.min_nonzero else Need(0))
        bins, by_width = 0 if self.bins == "auto" else int(self.bins), self.binning == "width"
        asked = Request(needs, dataset.spread_codes(codes), bins=bins, by_width=by_width, **request)
        return summarise(dataset.matrix, asked, self, resources)

    def __call__(self, summary: Summary) -> Columns:
        columns: Columns = {}
        for name in self.choice.scores:
            columns.update(SCORES[name].formula(summary))
        if summary.has_fit:
            columns["_flaws"] = summary.fit.flaws
        if self.leaning:
            columns["_lean"] = self._lean(summary)
            columns.update(linear.group_means(summary) if summary.has_fit else {})
        if self.min_nonzero:
            rare = presence.doc_freq(summary) < self.min_nonzero
            for name, values in columns.items():
                if name != "doc_freq":
                    blank = np.nan if values.dtype.kind == "f" else values.dtype.type(0)
                    columns[name] = np.where(rare, blank, values)
        columns["n"] = summary.n.astype(np.int64)
        return columns

    def ranking(
        self, columns: Columns, dataset: Dataset, target: Target, resources: Resources
    ) -> Ranking:
        """Complete the scores that depend on all features, and wrap them up."""
        with np.errstate(all="ignore"):
            notes = [moderated.moderate(columns, self.trend)] if self.moderated else []
        return Ranking(
            columns,
            scores=self.choice.scores,
            by=self.choice.by,
            target=target,
            names=dataset.given_feature_names,
            options=self.options,
            notes=notes,
            threads=resources.threads,
        )

    def _lean(self, summary: Summary) -> Array:
        needs = SCORES[split_column(self.choice.by)[0]].needs
        if Need.MOMENTS in needs:
            higher = summary.fit.effect
        elif Need.PRESENCE in needs:
            higher = np.diff(presence.rates(summary), axis=0)[0]
        else:
            higher = summary.order["rank_sums"][1]
        return np.where(higher < 0, np.int8(-1), np.int8(1))
