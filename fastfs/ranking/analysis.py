"""`Analysis`: the set-up that `rank`, `markers`, the permutations and the selectors share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.dataset import Dataset
from fastfs.design.arguments import DesignArguments
from fastfs.design.build import build_design
from fastfs.design.design import Design
from fastfs.engine.batches import WithinBatches
from fastfs.engine.resources import Resources
from fastfs.engine.summarise import summarise
from fastfs.engine.summary import Parts, Summary
from fastfs.ranking.diagnostics import diagnose, report_unscored
from fastfs.ranking.result import Provenance, Ranking
from fastfs.ranking.score_selection import ScoreSelection, split_column
from fastfs.ranking.table import ScoreTable
from fastfs.scores.batches import within_batches
from fastfs.scores.calibration.second_look import EarlyLook
from fastfs.scores.presence import presence_under
from fastfs.scores.statistic import Scope, Settings, Statistic
from fastfs.summaries.presence import Presence

_BY_EVIDENCE = "Features differ in their numbers of values, so they are ordered by evidence."


@dataclass(frozen=True)
class Analysis:
    """Some scores under one design. `run` does it all; `scan`, `finish` and `result` are steps."""

    dataset: Dataset
    design: Design
    choice: ScoreSelection
    settings: Settings
    resources: Resources
    #: Further columns, which are no scores of the result.
    extras: tuple[Statistic, ...] = ()
    #: Whether to add `_direction`: 1 or -1 as the ordering score finds the positive group higher.
    directed: bool = False
    #: Whether its scores join those of another analysis, which reports the features without one.
    joins: bool = False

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
        choice = choice.resolved(design, settings, dataset.is_corpus)
        scope = Scope(dataset, design, resources)
        choice = replace(choice, listed={n: each.given(scope) for n, each in choice.listed.items()})
        return cls(dataset, design, choice, settings, resources)

    @property
    def statistics(self) -> dict[str, Statistic]:
        return self.choice.listed

    @property
    def scope(self) -> Scope:
        return Scope(self.dataset, self.design, self.resources)

    @property
    def provenance(self) -> Provenance:
        data, scores = self.dataset, self.statistics.values()
        options = {name: value for each in scores for name, value in each.options.items()}
        model = [*self.design.describe(), *(line for each in scores for line in each.describe())]
        features = data.shape[1], data.given_feature_names, data.symbols
        options |= self.design.options | (
            self.design.batches.options if self.design.batches else {}
        )
        return Provenance(*features, data.source, data.scale, options, model, self.design)

    def run(self) -> Ranking:
        """Make every pass, and warn of what is doubtful."""
        scope, prepared = self.scope, {}
        for name, statistic in self.statistics.items():
            prepared[name], scope = statistic.before(scope)
        return replace(self, choice=replace(self.choice, listed=prepared)).run_on(scope)

    def run_on(self, scope: Scope) -> Ranking:
        """`run`, for statistics whose `before` has given this scope."""
        ready = replace(self, dataset=scope.dataset)
        table, (notes,) = ready.finish(ready.scan())
        if self.settings.intervals:
            table.add_interval()
        notes += diagnose(table, scope.dataset)
        notes += [] if self.joins else report_unscored(table, scope)
        return self.result(table, notes, scope)

    def result(self, table: ScoreTable, notes: Sequence[str], scope: Scope) -> Ranking:
        """The finished table of a scope, with the notes on its data and design too."""
        notes = [*scope.dataset.notes, *self.design.notes, *self.design.describe(), *notes]
        return Ranking(table, self.design.target, self.provenance, notes, scope.features)

    def scan(self) -> Columns:
        """Read the data once, and give each score's unfinished columns."""
        statistics = [*self.statistics.values(), *self.extras]
        summaries: list[Summary[Any]] = [each.summary(self.design) for each in statistics]
        keys = [summary.key for summary in summaries]
        ordering = list(self.statistics).index(split_column(self.choice.by, self.statistics)[0])
        direction = keys[ordering] if self.directed else None
        if self.settings.min_nonzero:
            summaries.append(presence_under(self.design))
        if self.design.batches:
            summaries = [within_batches(summaries, statistics, self.scope)]
        scores = len(self.statistics)
        if early := EarlyLook.of(self.statistics.values(), summaries, self.scope):
            summaries.append(early)
        reduce = _Columns(statistics, keys, scores, direction, self.settings, self.design, early)
        return summarise(self.dataset.matrix, summaries, reduce, self.resources)

    def finish(self, columns: Columns) -> tuple[ScoreTable, list[list[str]]]:
        """Complete the columns in place. Give their table, and each comparison's notes."""
        comparisons, scores = self.design.grouping.comparisons, self.statistics.values()
        pooling = [each for each in scores if type(each).finish is not Statistic.finish]
        rows = [columns]
        if comparisons and pooling:
            rows = [{n: column[row] for n, column in columns.items()} for row in range(comparisons)]
        with np.errstate(all="ignore"):
            notes = [[note for each in pooling for note in each.finish(row)] for row in rows]
        if rows[0] is not columns:
            columns.clear()
            columns.update({name: np.array([row[name] for row in rows]) for name in rows[0]})
        for after in dict.fromkeys(each.after for each in scores):
            after([each for each in scores if each.after is after], columns, self.scope)
        notes = notes if pooling else notes * max(comparisons, 1)
        uneven = self._order_by_evidence(columns).tolist()
        notes = [own + [_BY_EVIDENCE] * gaps for own, gaps in zip(notes, uneven, strict=True)]
        return ScoreTable(columns, self.statistics, self.choice.by, self.resources.threads), notes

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
    early: EarlyLook | None

    def __call__(self, parts: Parts) -> Columns:
        block, parts = parts.get(EarlyLook), parts.get(WithinBatches, parts)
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
        return columns | self.early.columns(block, columns) if self.early else columns
