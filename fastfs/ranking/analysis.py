"""`Analysis`: the set-up that `rank`, `markers`, the permutations and the selectors share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.dataset import Dataset
from fastfs.design.arguments import DesignArguments
from fastfs.design.build import build_design
from fastfs.design.design import Design
from fastfs.engine.resources import Resources
from fastfs.engine.summarise import summarise
from fastfs.engine.summary import Parts, Summary
from fastfs.ranking.diagnostics import Diagnostics
from fastfs.ranking.result import Ranking
from fastfs.ranking.score_selection import ScoreSelection, split_column
from fastfs.ranking.unscored import report_unscored
from fastfs.scores.calibration.second_look import look_again
from fastfs.scores.presence import presence_under
from fastfs.scores.statistic import Settings, Statistic
from fastfs.summaries.presence import Presence

_BY_EVIDENCE = "Features differ in their numbers of values, so they are ordered by evidence."


@dataclass(frozen=True)
class Analysis:
    """Some scores under one design. `run` does it all; `scan` and `ranking` are its two halves."""

    dataset: Dataset
    design: Design
    choice: ScoreSelection
    settings: Settings
    resources: Resources
    #: Further columns, which are no scores of the result.
    extras: tuple[Statistic, ...] = ()
    #: Whether to add `_direction`: 1 or -1 as the ordering score finds the positive group higher.
    directed: bool = False

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        design: Design | DesignArguments,
        choice: ScoreSelection,
        settings: Settings,
        resources: Resources,
    ) -> Self:
        """Build the design, unless it is given, and check the scores against it."""
        if isinstance(design, DesignArguments):
            design = build_design(
                dataset,
                design,
                correlating=choice.correlating,
                signed=choice.signed,
                needs_label=choice.needs_label,
            )
        return cls(dataset, design, choice.resolved(design, settings), settings, resources)

    @property
    def statistics(self) -> dict[str, Statistic]:
        return self.choice.listed

    @property
    def options(self) -> dict[str, Any]:
        """The settings that bear on these scores."""
        used = ["min_nonzero", *(name for each in self.statistics.values() for name in each.uses)]
        used += ["p_values"] * any(each.has_p for each in self.statistics.values())
        return {name: getattr(self.settings, name) for name in used} | self.design.options

    @property
    def notes(self) -> list[str]:
        """The warnings about the data and the design, and how the model was adjusted."""
        return [*self.dataset.notes, *self.design.notes, *self.design.describe()]

    @property
    def provenance(self) -> dict[str, Any]:
        """What a `Ranking` records of how it was made."""
        return {
            "adjustments": self.design.describe(),
            "source": self.dataset.source,
            "scale": self.dataset.scale,
            "symbols": self.dataset.symbols,
        }

    def run(self) -> Ranking:
        """Scan, finish the columns, and warn of what is doubtful."""
        ranking, diagnostics = self.ranking(self.scan()), Diagnostics(self.dataset)
        diagnostics.inspect(ranking)
        ranking.notes += diagnostics.issue()
        report_unscored(ranking, self.dataset.matrix, self.design, self.resources)
        return ranking

    def scan(self) -> Columns:
        """Read the data once, and give each score's unfinished columns."""
        statistics = [*self.statistics.values(), *self.extras]
        summaries: list[Summary[Any]] = [each.summary(self.design) for each in statistics]
        keys = [summary.key for summary in summaries]
        ordering = list(self.statistics).index(split_column(self.choice.by, self.statistics)[0])
        direction = keys[ordering] if self.directed else None
        if self.settings.min_nonzero:
            summaries.append(presence_under(self.design))
        scores = len(self.statistics)
        reduce = _Columns(statistics, keys, scores, direction, self.settings, self.design)
        return summarise(self.dataset.matrix, summaries, reduce, self.resources)

    def finish(self, columns: Columns) -> list[list[str]]:
        """Complete the columns in place, and give each comparison's notes."""
        comparisons = self.design.grouping.comparisons
        pooling = [s for s in self.statistics.values() if type(s).finish is not Statistic.finish]
        rows = [columns]
        if comparisons and pooling:
            rows = [{n: column[row] for n, column in columns.items()} for row in range(comparisons)]
        with np.errstate(all="ignore"):
            notes = [[note for each in pooling for note in each.finish(row)] for row in rows]
        if rows[0] is not columns:
            columns.clear()
            columns.update({name: np.array([row[name] for row in rows]) for name in rows[0]})
        if self.settings.calibrated:
            scores = self.statistics.values()
            look_again(scores, columns, self.dataset.matrix, self.design, self.resources)
        notes = notes if pooling else notes * max(comparisons, 1)
        uneven = self._order_by_evidence(columns)
        return [
            [*own, *[_BY_EVIDENCE] * int(gaps)] for own, gaps in zip(notes, uneven, strict=True)
        ]

    def _order_by_evidence(self, columns: Columns) -> Array:
        """Add `_merit` where the features' numbers of values differ. Say in which comparisons."""
        (score, by_p), n = split_column(self.choice.by, self.statistics), columns["n"]
        statistic, uneven = self.statistics[score], np.zeros(len(np.atleast_2d(n)), bool)
        if by_p or n.min() == n.max():
            return uneven
        strength = statistic.strength(columns)
        scored = {"axis": -1, "where": strength == strength, "keepdims": True}
        gaps = n.min(**scored, initial=n.max()) < n.max(**scored, initial=0)
        flat = {name: values.reshape(-1) for name, values in columns.items()}
        if not gaps.any() or (evidence := statistic.evidence(flat)) is None:
            return uneven
        columns["_merit"] = np.where(gaps, evidence.reshape(n.shape), strength)
        return np.ravel(gaps)

    def ranking(self, columns: Columns) -> Ranking:
        """Finish the columns, and wrap them up."""
        (notes,) = self.finish(columns)
        return Ranking(
            columns,
            statistics=self.statistics,
            by=self.choice.by,
            target=self.design.target,
            names=self.dataset.given_feature_names,
            options=self.options,
            notes=[*self.notes, *notes],
            threads=self.resources.threads,
            **self.provenance,
        )


@dataclass(frozen=True)
class _Columns:
    """From the parts of some features to their columns. It travels to Dask's workers."""

    statistics: Sequence[Statistic]
    #: The key of each statistic's summary.
    keys: Sequence[Hashable]
    #: How many of the statistics are scores. The others are extras.
    scores: int
    #: The key of the summary that gives the direction.
    direction: Hashable | None
    settings: Settings
    design: Design

    def __call__(self, parts: Parts) -> Columns:
        columns: Columns = {}
        for statistic, key in zip(self.statistics, self.keys, strict=True):
            columns.update(statistic.columns(parts[key]))
            if self.settings.calibrated:
                statistic.calibrate(columns, parts[key], self.design)
        if self.direction is not None:
            columns["_direction"] = 1 - 2 * (parts[self.direction].effect < 0).view(np.int8)
        if least := self.settings.min_nonzero:
            rare = parts[Presence].doc_freq < least
            for name, values in columns.items():
                if name != "doc_freq":
                    blank = np.nan if values.dtype.kind == "f" else values.dtype.type(0)
                    columns[name] = np.where(rare, blank, values)
            columns["_rare"] = rare
        # A paired fit uses fewer values than there are, so its count is the one to show.
        used = [parts[key] for key in self.keys[: self.scores]]
        n = next((part for part in used if hasattr(part, "fit")), used[0]).n
        columns["n"] = (np.rint(n) if n.dtype.kind == "f" else n).astype(np.int64, copy=False)
        return columns
