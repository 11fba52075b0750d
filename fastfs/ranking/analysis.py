"""`Analysis`: the set-up that `rank`, `markers`, the permutations and the selectors share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastfs._utils.types import Columns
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
from fastfs.ranking.score_selection import ScoreSelection
from fastfs.ranking.table import ScoreTable
from fastfs.scores.batches.statistics import within_batches
from fastfs.scores.calibration.second_look import EarlyLook
from fastfs.scores.linear import MeanDifference, SideMeans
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
    #: Whether to say why features have no score.
    reports_unscored: bool = True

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
        options |= self.design.options
        if self.design.batches:
            options |= self.design.batches.options
        features = data.shape[1], data.given_feature_names, data.symbols
        return Provenance(*features, data.source, data.scale, options, model, self.design)

    def with_estimates(self) -> Self:
        """With the sides' means, and a mean difference if none of the scores has one."""
        if (shares := self.design.target.shares) is None:
            return self
        difference = () if self.gives_difference() else (MeanDifference(),)
        return replace(self, extras=(*difference, SideMeans(shares)))

    def gives_difference(self) -> bool:
        return any(each.effect == MeanDifference.effect for each in self.statistics.values())

    def run(self, prepared: dict[str, Statistic] | None = None) -> Ranking:
        """Make every pass, and warn of what is doubtful.

        What a score finds before its scan holds for every contrast: `prepared` keeps it for those.
        """
        scope, prepared = self.scope, {} if prepared is None else prepared
        for name, statistic in self.statistics.items():
            if name not in prepared:
                prepared[name], scope = statistic.before(scope)
        listed = {name: prepared[name] for name in self.statistics}
        return replace(self, choice=replace(self.choice, listed=listed)).run_on(scope)

    def run_on(self, scope: Scope) -> Ranking:
        """`run`, for statistics whose `before` has given this scope."""
        ready = replace(self, dataset=scope.dataset)
        table, (notes,) = ready.finish(ready.scan())
        if self.settings.intervals:
            table.add_interval()
        notes += diagnose(table, scope.dataset)
        if self.reports_unscored:
            notes += report_unscored(table, scope)
        return self.result(table, notes, scope)

    def result(self, table: ScoreTable, notes: Sequence[str], scope: Scope) -> Ranking:
        """The finished table of a scope, with the notes on its data and design too."""
        notes = [*scope.dataset.notes, *self.design.notes, *self.design.describe(), *notes]
        return Ranking(table, self.design.target, self.provenance, notes, scope.features)

    def scan(self) -> Columns:
        """Read the data once, and give each score's unfinished columns."""
        statistics = [*self.statistics.values(), *self.extras]
        summaries: list[Summary[Any]] = [each.summary(self.design) for each in statistics]
        keys = {each: summary.key for each, summary in zip(statistics, summaries, strict=True)}
        if self.settings.min_nonzero:
            summaries.append(presence_under(self.design))
        if self.design.batches:
            summaries = [within_batches(summaries, keys, self.scope)]
        if early := EarlyLook.of(self.statistics.values(), summaries, self.scope):
            summaries.append(early)
        reduce = _Columns(keys, self.choice, self.directed, self.settings, self.design, early)
        return summarise(self.dataset.matrix, summaries, reduce, self.resources)

    def finish(self, columns: Columns) -> tuple[ScoreTable, list[list[str]]]:
        """Complete the columns in place. Give their table, and each comparison's notes."""
        notes, scores = self._finish_each_comparison(columns), self.statistics.values()
        for after in dict.fromkeys(each.after for each in scores):
            after([each for each in scores if each.after is after], columns, self.scope)
        table = ScoreTable(columns, self.statistics, self.choice.by, self.resources.threads)
        for row in table.order_by_evidence():
            notes[row].append(_BY_EVIDENCE)
        return table, notes

    @np.errstate(all="ignore")
    def _finish_each_comparison(self, columns: Columns) -> list[list[str]]:
        comparisons = range(self.design.grouping.comparisons)
        scores = [s for s in self.statistics.values() if type(s).finish is not Statistic.finish]
        if not comparisons:
            return [[note for each in scores for note in each.finish(columns)]]
        if not scores:
            return [[] for _ in comparisons]
        rows = [{name: column[row] for name, column in columns.items()} for row in comparisons]
        notes = [[note for each in scores for note in each.finish(row)] for row in rows]
        columns.clear()
        columns.update({name: np.array([row[name] for row in rows]) for name in rows[0]})
        return notes


@dataclass(frozen=True)
class _Columns:
    """From the parts of some features to their columns. It travels to Dask's workers."""

    #: The scores and the extras, each with the key of its summary.
    keys: dict[Statistic, Hashable]
    choice: ScoreSelection
    directed: bool
    settings: Settings
    design: Design
    early: EarlyLook | None

    def __call__(self, parts: Parts) -> Columns:
        block, parts = parts.get(EarlyLook), parts.get(WithinBatches, parts)
        columns: Columns = {}
        for statistic, key in self.keys.items():
            columns.update(statistic.columns(parts[key]))
            if self.settings.calibrated:
                statistic.calibrate(columns, parts[key], self.design)
        if self.directed:
            effect = parts[self.keys[self.choice.leading]].effect
            columns["_direction"] = 1 - 2 * (effect < 0).view(np.int8)
        if least := self.settings.min_nonzero:
            rare = parts[Presence].doc_freq < least
            for name, values in columns.items():
                if name != "doc_freq":
                    blank = np.nan if values.dtype.kind == "f" else values.dtype.type(0)
                    columns[name] = np.where(rare, blank, values)
            columns["_rare"] = rare
        # A paired fit uses fewer values than there are, so its count is the one to show.
        used = [parts[self.keys[each]] for each in self.choice.listed.values()]
        n = next((part for part in used if hasattr(part, "fit")), used[0]).n
        columns["n"] = (np.rint(n) if n.dtype.kind == "f" else n).astype(np.int64, copy=False)
        return columns | self.early.columns(block, columns) if self.early else columns
