"""One scan of a matrix: summarise every feature, and reduce the summaries to columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from fastfs.data.matrix import Matrix, split_by_weight
from fastfs.engine import plan, scan
from fastfs.engine.plan import Cost
from fastfs.engine.request import Members, Need, Request
from fastfs.engine.resources import Resources
from fastfs.engine.summary import Summary
from fastfs.engine.threads import in_threads
from fastfs.types import Block, Columns

#: From the summary of some features to their values, with features on the last axis.
Reduction = Callable[[Summary], Columns]

_TITLE = "Scoring"
#: How many class × feature cells are reduced at a time, to stay in cache.
_REDUCED_CELLS = 1 << 17
_CLASSWISE_VALUES = 1 << 20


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


def _cost(request: Request, matrix: Matrix) -> Cost:
    needs, classes = request.needs, request.classes
    per_class = 72 * (Need.MOMENTS in needs) + 16 * (Need.PRESENCE in needs)
    per_class += 24 * bool(needs & Need.ORDER)
    per_value = 0 if matrix.by_rows or matrix.sparse else matrix.dtype.itemsize / 4
    if needs & Need.ORDER:
        per_value = 48
    if request.design is not None:
        per_value = 64
    per_feature = classes * per_class + 160 * max(1, 2 * request.contrasts)
    return Cost(per_value, per_feature, per_sample=16, densifies=request.design is not None)


def _reduced_runs(
    matrix: Matrix, task: _Task, resources: Resources
) -> Iterator[tuple[slice, Columns]]:
    request, cost = task.request, _cost(task.request, matrix)
    for_tiles = plan.smallest_tile_bytes(matrix, cost)
    if not request.whole_columns:
        if _suits_classwise(matrix, cost, resources):
            return _classwise(matrix, task, resources)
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
            yield from _finished([total], band, task, resources)


def _finished(
    parts: list[Summary], band: slice, task: _Task, resources: Resources
) -> Iterator[tuple[slice, Columns]]:
    """Merge and reduce the summaries of a band's rows, a cacheful of features at a time."""
    classes = task.request.classes

    def finish(run: slice) -> tuple[slice, Columns]:
        total = parts[0].blank(classes, run.stop - run.start)
        for part in parts:
            total.add(part, run.start)
        return slice(band.start + run.start, band.start + run.stop), task.finish(total)

    runs = plan.even_slices(band.stop - band.start, max(_REDUCED_CELLS // classes, 256))
    return in_threads(finish, runs, resources.threads)


def _suits_classwise(matrix: Matrix, cost: Cost, resources: Resources) -> bool:
    if matrix.offsets is None or not (matrix.by_rows and matrix.resident):
        return False
    whole = (slice(0, matrix.shape[0]), slice(0, matrix.shape[1]))
    # Each cut through a class adds a table of its own.
    cuts = min(matrix.offsets[-1] / _CLASSWISE_VALUES, 64) * 56 * matrix.shape[1]
    fits = plan.tile_bytes(matrix, cost, whole) + cuts <= resources.memory
    return resources.client is None and bool(fits)


def _classwise(
    matrix: Matrix, task: _Task, resources: Resources
) -> Iterator[tuple[slice, Columns]]:
    """CSR in memory can be read class by class, so that a task has only a few classes' sums."""
    assert matrix.offsets is not None
    band = slice(0, matrix.shape[1])
    block = matrix.read(slice(0, matrix.shape[0]), band)
    everyone = task.request.everyone
    codes = everyone.labels.repeat(everyone.sizes)
    weights = np.append(0, np.diff(matrix.offsets)[everyone.rows].cumsum())

    def summary_of(run: slice) -> Summary:
        return Summary.of(block, Members.of(everyone.rows[run], codes[run]), task.request)

    runs = split_by_weight(weights, max(_CLASSWISE_VALUES, weights[-1] // 64))
    return _finished(list(in_threads(summary_of, runs, resources.threads)), band, task, resources)
