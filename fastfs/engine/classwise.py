"""Summarising CSR in memory one class after another, so that the sums stay in cache."""

from collections.abc import Sequence
from functools import reduce
from itertools import groupby, pairwise

import numpy as np

from fastfs._utils.threads import in_threads
from fastfs.data.matrix import Matrix, split_by_weight
from fastfs.engine.grouping import Grouping, Members
from fastfs.engine.plan import Cost, read_bytes
from fastfs.engine.resources import Resources
from fastfs.engine.summary import MergeableSummary, Parts, Totals

_Summaries = Sequence[MergeableSummary[object]]

_TASK_VALUES, _MOST_CUTS = 1 << 20, 64


def classwise_threads(matrix: Matrix, summaries: _Summaries, resources: Resources) -> int:
    """How many threads the budget allows, which may be none."""
    in_totals, in_thread = zip(*(each.classwise_bytes() for each in summaries), strict=True)
    spare = resources.memory * 0.75 - Cost(0, sum(in_totals) / 2, 16).of(*matrix.shape, 0)
    task = max(in_thread) * matrix.shape[1]
    # Reading copies the matrix if it has duplicate entries. Look only where that would not fit.
    copy = read_bytes(matrix) * matrix.n_values
    worth_a_look = task <= spare < task + copy and not any(s.copies_sparse for s in summaries)
    if not (worth_a_look and _ascending(matrix, int(spare // (2 * read_bytes(matrix))))):
        spare -= copy
    return max(0, min(resources.threads, int(spare // task)))


def _ascending(matrix: Matrix, values: int) -> bool:
    """Whether the indices ascend in every row, so that reading it all makes no copy.

    It looks at so many `values` at a time.
    """
    assert matrix.offsets is not None
    runs = split_by_weight(matrix.offsets, values)
    return all(matrix.read_rows(run).has_canonical_format for run in runs)


def by_class(matrix: Matrix, summaries: _Summaries, threads: int) -> Totals:
    """Each summary's total over all features."""
    block, tasks = matrix.read_whole(), _class_pieces(matrix, summaries[0].grouping)

    def summarise(members: Members) -> tuple[int, Parts]:
        return members.labels[0], {each.key: each.of_block(block, members) for each in summaries}

    totals: Totals = {}
    for label, pieces in groupby(in_threads(summarise, tasks, threads), lambda piece: piece[0]):
        own = reduce(_merged, (parts for _, parts in pieces))
        totals = totals or {s.key: s.total(own[s.key], whole_classes=True) for s in summaries}
        for key, part in own.items():
            totals[key].add(part, np.array([label]))
    return totals


def _class_pieces(matrix: Matrix, grouping: Grouping) -> list[Members]:
    """The rows of each class, cut into tasks."""
    assert matrix.offsets is not None
    everyone = grouping.everyone
    weights = np.append(0, np.diff(matrix.offsets)[everyone.rows].cumsum())
    most = max(_TASK_VALUES, weights[-1] // _MOST_CUTS)
    return [
        Members.of_class(everyone.rows[run], label)
        for label, (start, stop) in enumerate(pairwise(everyone.bounds))
        for run in split_by_weight(weights, most, slice(start, stop))
    ]


def _merged(own: Parts, piece: Parts) -> Parts:
    """Two pieces of one class as one. Each holds the class in its first row."""
    for key, part in piece.items():
        own[key].add(part, np.zeros(1, np.int64))
    return own
