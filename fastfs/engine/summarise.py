"""One scan of a matrix: summarise every feature, and reduce the summaries to columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from fastfs.data.matrix import Matrix
from fastfs.engine import classwise, plan, scan
from fastfs.engine.fit import Anova
from fastfs.engine.plan import Cost
from fastfs.engine.request import Need, Request
from fastfs.engine.resources import Resources
from fastfs.engine.summary import Summary
from fastfs.engine.threads import in_threads
from fastfs.types import Block, Columns

#: From the summary of some features to their values, with features on the last axis.
Reduction = Callable[[Summary], Columns]

_TITLE = "Scoring"
#: How much is reduced at a time, to stay in cache.
_REDUCED_BYTES = 1 << 23


def summarise(matrix: Matrix, request: Request, reduce: Reduction, resources: Resources) -> Columns:
    """Run `reduce` on threads as features become complete, and join what it returns.

    With contrasts, each column is `[contrast, feature]`.
    """
    columns: Columns = {}
    with np.errstate(all="ignore"):
        for features, part in _reduced_runs(matrix, _Task(request, reduce), resources):
            for name, values in part.items():
                if name not in columns:
                    columns[name] = np.empty((*values.shape[:-1], matrix.shape[1]), values.dtype)
                columns[name][..., features] = values
    return columns


@dataclass(frozen=True)
class _Task:
    request: Request
    reduce: Reduction

    def __call__(self, block: Block, rows: slice, _: slice) -> Summary | Columns | None:
        """Finish a block of whole columns; give the summary of any other, to be merged."""
        members = self.request.members(rows)
        if not len(members.rows):
            return None
        with np.errstate(all="ignore"):
            summary = Summary.of(block, members, self.request)
        return self.finish(summary) if block.shape[0] == len(self.request.codes) else summary

    def finish(self, summary: Summary) -> Columns:
        with np.errstate(all="ignore"):
            if not self.request.contrasts:
                return self.reduce(summary)
            columns = self.reduce(summary.contrasted(self.request))
        return {name: part.reshape(self.request.contrasts, -1) for name, part in columns.items()}


def _feature_bytes(request: Request) -> int:
    """The memory for one feature's summary and its columns."""
    needs = request.needs
    per_class = 72 * (Need.MOMENTS in needs) + 16 * (Need.PRESENCE in needs)
    per_class += 24 * bool(needs & Need.ORDER)
    return request.classes * per_class + 160 * max(1, 2 * request.contrasts)


def _cost(request: Request, matrix: Matrix) -> Cost:
    per_value = 0 if matrix.by_rows or matrix.sparse else matrix.dtype.itemsize / 4
    if request.needs & Need.ORDER:
        per_value = 48
    if request.design is not None:
        per_value = 64
    densifies = request.design is not None
    return Cost(per_value, _feature_bytes(request), per_sample=16, densifies=densifies)


def _reduced_runs(
    matrix: Matrix, task: _Task, resources: Resources
) -> Iterator[tuple[slice, Columns]]:
    request, cost = task.request, _cost(task.request, matrix)
    for_tiles = plan.smallest_tile_bytes(matrix, cost)
    if threads := classwise.spare_threads(matrix, request, resources):
        total, anova = classwise.by_class(matrix, request, threads)
        return _finished(total, anova, slice(0, matrix.shape[1]), task, resources)
    if not request.whole_columns:
        for_columns = scan.smallest_column_bytes(matrix, cost)
        # Many classes of many features may not fit side by side, while a few columns do.
        if 2 * for_tiles <= resources.memory or for_tiles <= for_columns:
            return _merged(scan.scan_tiles(matrix, task, cost, resources, _TITLE), task, resources)
    results = scan.scan_columns(matrix, task, cost, resources, _TITLE)
    return ((columns, result) for columns, result in results if isinstance(result, dict))


def _merged(
    results: Iterable[tuple[plan.Tile, Summary | Columns | None]], task: _Task, resources: Resources
) -> Iterator[tuple[slice, Columns]]:
    """Gather each band of features down its tiles."""
    for band, tiles in groupby(results, lambda result: result[0][1]):
        total = None
        for _, part in tiles:
            if isinstance(part, dict):
                yield band, part
            elif part is not None:
                total = total or part.blank(task.request.classes)
                total.add(part)
        if total is not None:
            yield from _finished(total, None, band, task, resources)


def _finished(
    total: Summary, anova: Anova | None, band: slice, task: _Task, resources: Resources
) -> Iterator[tuple[slice, Columns]]:
    """Reduce the summary of a band, a cacheful of features at a time."""

    def finish(run: slice) -> tuple[slice, Columns]:
        part = total.of_features(run)
        part.given_fit = anova.fit(run) if anova else None
        return slice(band.start + run.start, band.start + run.stop), task.finish(part)

    room = min(_REDUCED_BYTES, resources.memory // 8)
    runs = plan.even_slices(band.stop - band.start, max(room // _feature_bytes(task.request), 1))
    return in_threads(
        finish, runs, plan.threads_within(resources.memory / 4, room, resources.threads)
    )
