"""Summarising CSR in memory one class after another, so that the sums stay in cache."""

from functools import reduce
from itertools import groupby, pairwise

import numpy as np

from fastfs.data.matrix import Matrix, split_by_weight
from fastfs.engine.fit import Anova
from fastfs.engine.plan import Cost, read_bytes
from fastfs.engine.request import Members, Need, Request
from fastfs.engine.resources import Resources
from fastfs.engine.summary import Summary
from fastfs.engine.threads import in_threads

_TASK_VALUES, _MOST_CUTS = 1 << 20, 64
#: Bytes for each feature: a thread's sums, and the two results that it may have under way.
_MOMENTS_BYTES, _PRESENCE_BYTES = 200, 32
_MOST_CLASSES = 2000


def spare_threads(matrix: Matrix, request: Request, resources: Resources) -> int:
    """How many threads have room to go class by class. None do if the layout is against it."""
    if matrix.offsets is None or not (matrix.by_rows and matrix.resident):
        return 0
    if request.whole_columns or request.classes > _MOST_CLASSES or resources.client is not None:
        return 0
    moments = Need.MOMENTS in request.needs
    per_class = 56 * (moments and not request.fit_only) + 8 * (Need.PRESENCE in request.needs)
    totals = Cost(0, request.classes * per_class / 2 + (48 if moments else 8), per_sample=16)
    spare = resources.memory * 0.75 - totals.of(*matrix.shape, 0)
    task = (_MOMENTS_BYTES if moments else _PRESENCE_BYTES) * matrix.shape[1]
    copy = read_bytes(matrix) * int(matrix.offsets[-1])
    # Moments may densify features that have gaps, which the room for the copy covers.
    only_the_copy_hinders = not moments and task <= spare < task + copy
    if not (only_the_copy_hinders and _ascending(matrix, int(spare // (2 * read_bytes(matrix))))):
        spare -= copy
    return max(0, min(resources.threads, int(spare // task)))


def _ascending(matrix: Matrix, values: int) -> bool:
    """Whether the indices ascend in every row, so that reading it all makes no copy.

    It looks at so many `values` at a time.
    """
    assert matrix.offsets is not None
    runs, whole = split_by_weight(matrix.offsets, values), slice(0, matrix.shape[1])
    return all(matrix.read(run, whole).has_canonical_format for run in runs)


def by_class(matrix: Matrix, request: Request, threads: int) -> tuple[Summary, Anova | None]:
    """The summary of all features. With `fit_only`, its moments have gone into the analysis."""
    assert matrix.offsets is not None
    height, width = matrix.shape
    block, everyone = matrix.read(slice(0, height), slice(0, width)), request.everyone
    weights = np.append(0, np.diff(matrix.offsets)[everyone.rows].cumsum())
    most = max(_TASK_VALUES, weights[-1] // _MOST_CUTS)
    tasks = [
        Members.of_class(everyone.rows[start:stop][run], label)
        for label, (start, stop) in enumerate(pairwise(everyone.bounds))
        for run in split_by_weight(weights[start : stop + 1], most)
    ]
    parts = in_threads(lambda members: Summary.of(block, members, request), tasks, threads)
    anova = Anova(width) if request.fit_only and Need.MOMENTS in request.needs else None
    total = None
    for _, pieces in groupby(parts, lambda part: part.labels):
        own = reduce(_merged, pieces)
        if anova and own.moments is not None:
            anova.add(own.moments)
            own.moments = None
        total = total or own.blank(request.classes)
        total.add(own)
    assert total is not None
    return total, anova


def _merged(own: Summary, piece: Summary) -> Summary:
    """Two summaries of one class as one. Each holds the class in its first row."""
    piece.labels = np.zeros_like(piece.labels)
    own.add(piece)
    return own
