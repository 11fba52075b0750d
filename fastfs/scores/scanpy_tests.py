"""The tests of scanpy's `rank_genes_groups`, where one that is undefined scores 0 with p = 1."""

import math

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.scale import Scale
from fastfs.design.design import Design, Traits
from fastfs.scores.linear import GroupMeans, Welch, welch_test
from fastfs.scores.ranks import Auc, OrderStatistic
from fastfs.stats.tails import Tail
from fastfs.summaries.amounts import Amounts, AmountTable
from fastfs.summaries.moments import MomentTable
from fastfs.summaries.order import OrderTable
from fastfs_kernels.moments.tables import COUNT, SQUARES


class Wilcoxon(OrderStatistic):
    name, title, supports, signed = "wilcoxon", "z of the rank-sum test", Traits.TWO, True

    def __init__(self, tie_correct: bool) -> None:
        super().__init__()
        self.tie_correct = tie_correct

    def columns(self, part: OrderTable) -> Columns:
        if self.tie_correct:
            return {self.name: _or_zero(Auc().columns(part)["_auc_z"])}
        others, own = part["counts"].astype(np.float64)
        return {self.name: _or_zero(part.effect / np.sqrt(others * own * (others + own + 1) / 3))}

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_t(columns[self.name], np.inf)


class TTest(Welch):
    name, title = "t-test", "Welch's t"

    def of_groups(self, moments: MomentTable) -> Columns:
        columns = super().of_groups(moments)
        return _defined(self.name, columns.pop("welch"), columns["_welch_df"])

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_t(columns[self.name], columns["_df"])


class OverestimatedT(TTest):
    name, title = "t-test_overestim_var", "Welch's t, as if both groups had this one's size"

    def of_groups(self, moments: MomentTable) -> Columns:
        counts = moments.table[:, COUNT]
        variances = moments.table[:, SQUARES] / (counts - 1)
        return _defined(self.name, *welch_test(moments.fit, counts[[1, 1]], variances))


class LinearMeans(GroupMeans):
    """The two groups' means of the values with their logarithm undone."""

    def __init__(self, scale: Scale) -> None:
        super().__init__("_")
        self.unit = math.log(scale.base or math.e)

    def summary(self, design: Design) -> Amounts:
        return Amounts(design.grouping, self.unit)

    def class_means(self, part: AmountTable) -> Array:
        return np.where(np.isinf(part.sums), np.nan, part.sums / part.counts)


def _defined(name: str, t: Array, df: Array) -> Columns:
    return {name: _or_zero(t), "_df": np.where(df > 0, df, 1)}


def _or_zero(scores: Array) -> Array:
    return np.where(np.isnan(scores), 0, scores)
