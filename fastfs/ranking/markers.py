"""`markers`: what sets each class apart."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.data.inputs import opened
from fastfs.data.labels import Categories
from fastfs.design.design import Design
from fastfs.design.target import REST, Target, resolve_target
from fastfs.engine.grouping import Grouping
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, unknown, whole_number
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.choice import Choice
from fastfs.ranking.diagnostics import Diagnostics
from fastfs.ranking.result import Ranking, UnknownColumn
from fastfs.scores.linear import GroupMeans
from fastfs.scores.statistic import Settings
from fastfs.types import FilePath

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT_SCORES = ("auc", "welch")
#: About how many bytes one score's columns take for a feature, and one ranking's sorting.
_SCORE_BYTES, _SORTING_BYTES = 40, 120


class Markers(Mapping[Any, Ranking]):
    """For each class, the `Ranking` of its features, those highest in the class first."""

    def __init__(self, rankings: dict[Any, Ranking], target: Target, reference: Any) -> None:
        self._rankings, self.target = rankings, target
        #: The class that the others were compared with, or "rest".
        self.reference = reference

    def __getitem__(self, label: Any) -> Ranking:
        if label not in self._rankings:
            raise UnknownColumn(*unknown("class", label, self._rankings).args)
        return self._rankings[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rankings)

    def __len__(self) -> int:
        return len(self._rankings)

    def top(self, k: int = 10) -> "pd.DataFrame":
        """The best `k` features of every class, indexed by name, with a column `class`."""
        import pandas as pd

        frames = {label: ranking.top(k) for label, ranking in self.items()}
        for label, frame in frames.items():
            frame.insert(0, "class", label)
        return pd.concat(frames.values())

    def to_frame(self) -> "pd.DataFrame":
        return self.top(max(map(len, self.values())))

    def save(self, path: FilePath) -> None:
        """Write `to_frame()` in the format of the path's suffix."""
        from fastfs.output.tables import write_table

        write_table(self.to_frame(), path)

    def to_scanpy(
        self, adata: Any, key: str = "rank_genes_groups", *, groupby: str | None = None
    ) -> None:
        """Store the markers in `adata.uns[key]`, where scanpy's tables and plots look.

        `groupby` is the column of `adata.obs` that holds the classes, if `y` did not name it.
        """
        from fastfs.ranking.scanpy_export import scanpy_entry

        adata.uns[key] = scanpy_entry(self, adata, groupby)

    def __repr__(self) -> str:
        lines = [f"Markers of {len(self)} classes, each against {str(self.reference)!r}"]
        for label, ranking in list(self.items())[:30]:
            lines.append(f"{label!r}: {', '.join(map(repr, ranking.names[ranking.order[:5]]))}")
        return "\n".join(lines + ["..."] * (len(self) > 30))


def markers(
    data: Any,
    y: Any = None,
    *,
    scores: str | Iterable[str] | None = None,
    by: str | None = None,
    reference: Any = None,
    top: int | None = None,
    min_nonzero: int = 0,
    bins: int | str = "auto",
    binning: str = "quantile",
    trend: bool = False,
    threads: int | None = None,
    memory: str | int = "1GB",
    progress: bool = False,
    client: Any = None,
) -> Markers:
    """Rank the features for each class, against the rest or against `reference`, from one scan.

    `scores` are by default auc and welch. Features that are higher in the class come first, the
    strongest leading, and those that are lower come last. `top` keeps only each class's best,
    with the q-values that they have among all features; classes are then taken in as many scans
    as `memory` requires. The other arguments are those of `rank`.
    """
    choice = Choice.of(_DEFAULT_SCORES if scores is None else scores, by)
    resources = Resources.of(threads, memory, progress, client)
    if top is not None:
        whole_number("top", top, 1)
    with opened(data, y) as dataset:
        target = _classes(dataset, y)
        base = None
        if reference is not None:
            base = Categories(target.groups, target.codes, target.name).index(reference)
        codes = [code for code in range(len(target.groups)) if code != base]
        size = len(codes)
        if top is not None:
            size = _classes_per_scan(dataset.shape[1], len(choice.named), resources.memory)
            resources = resources.halved()
        first = Design.of(dataset, target.versus(codes[0], base))
        settings = Settings(min_nonzero, bins, binning, trend)
        analysis = Analysis.of(dataset, first, choice, settings, resources)
        with_means = any(each.needs_scale for each in analysis.statistics.values())
        analysis = replace(analysis, extras=(GroupMeans(),) * with_means, directed=True)
        diagnostics, rankings = Diagnostics(dataset), {}
        for start in range(0, len(codes), size):
            batch = codes[start : start + size]
            for ranking in _rank_classes(analysis, target, batch, base):
                diagnostics.inspect(ranking)
                rankings[ranking.positive] = ranking if top is None else ranking.only_best(top)
            del ranking  # Its columns are views that hold the whole batch.
    notes = diagnostics.issue()
    for ranking in rankings.values():
        ranking.notes += notes
    return Markers(rankings, target, REST if base is None else target.groups[base])


def _classes(dataset: Dataset, y: Any) -> Target:
    target = resolve_target(dataset, y, kind="classes", signed=False)
    if any(isinstance(label, float) for label in target.groups) and target.sizes.mean() < 2:
        raise InputError(f"markers needs classes, but {target.name} is continuous. Use rank.")
    return target


def _classes_per_scan(features: int, scores: int, memory: int) -> int:
    """How many classes' columns fit in half of the budget. The scan has the other half."""
    room = memory // 2 - features * _SORTING_BYTES
    return max(1, room // (features * (scores * _SCORE_BYTES + 16)))


def _rank_classes(
    analysis: Analysis, target: Target, batch: list[int], base: int | None
) -> Iterator[Ranking]:
    """Score some classes in one scan. Those outside the batch count as one."""
    recode = np.full(len(target.groups) + 1, len(batch) if base is None else -1)
    recode[-1], recode[batch] = -1, np.arange(len(batch))
    if base is not None:
        recode[base] = len(batch)
    codes = analysis.dataset.spread_codes(recode[target.codes])
    grouping = Grouping(codes, comparisons=len(batch), against_last=base is not None)
    table = analysis.under(Design(target, grouping)).scan()
    for place, code in enumerate(batch):
        columns = {name: values[place] for name, values in table.items()}
        yield analysis.under(Design(target.versus(code, base), grouping)).ranking(columns)
