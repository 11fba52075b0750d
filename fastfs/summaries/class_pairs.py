"""The order summaries of many two-group comparisons, from columns that were sorted once."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.engine.grouping import Grouping

if TYPE_CHECKING:
    from fastfs_kernels.order.runs import Runs

_FIELDS = {
    "information": (),
    "information_df": (),
    "stump": (4,),
    "balanced_stump": (4,),
    "auc_variance": (),
}


def compare_runs(
    runs: "Runs",
    grouping: Grouping,
    wanted: Collection[str],
    binning: tuple[int, bool, Array, float],
) -> Columns:
    """The ranks and the `wanted` fields of an `OrderTable`, each `[..., comparison, feature]`."""
    from fastfs_kernels.order import class_pairs, run_scores

    totals, n_features = grouping.totals, len(runs.zero_run)
    shape = (grouping.comparisons, n_features)
    counts: Array = np.empty((len(totals), n_features), np.int32)
    sums: Array
    squares: Array
    if grouping.against_reference:
        sums, squares = np.empty((2, *shape)), np.empty(shape)
        class_pairs.ranks_against_reference(runs, totals, counts, sums[1], squares)
        np.negative(sums[1], out=sums[0])
    else:
        sums, squares = np.empty(counts.shape), np.empty(n_features)
        run_scores.rank_sums(runs, totals, counts, sums, squares)
        sums = grouping.compared_sums(sums).reshape(2, *shape)
        squares = np.tile(squares, (shape[0], 1))
    counts = grouping.compared_sums(counts).reshape(2, *shape)
    order: Columns = {"counts": counts, "rank_sums": sums, "rank_squares": squares}
    if "information" in wanted:
        wanted = [*wanted, "information_df"]
    found = {
        name: np.empty((*lead, shape[0] * (name in wanted), n_features))
        for name, lead in _FIELDS.items()
    }
    if found.keys() & set(wanted):
        with_rest = not grouping.against_reference
        class_pairs.compare_classes(runs, totals, shape[0], with_rest, binning, *found.values())
    return order | {name: values for name, values in found.items() if name in wanted}
