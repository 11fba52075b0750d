"""Scores that compare samples only within a batch, and pool the batches."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.design.batches import fewest_to_judge
from fastfs.design.design import Design, Traits
from fastfs.engine.batches import Pool, WithinBatches, split
from fastfs.engine.summary import Summary, shared
from fastfs.scores import pools, presence, ranks, words
from fastfs.scores.calibration.tables import TableTest
from fastfs.scores.pooled_words import Rates, WorstRates
from fastfs.scores.pools import PooledPresence, PooledTest
from fastfs.scores.statistic import Scope, Statistic
from fastfs.summaries.amounts import Amounts, AmountTable
from fastfs.summaries.moments import Moments, MomentTable
from fastfs.summaries.order import Order, OrderTable
from fastfs.summaries.presence import Presence, PresenceTable
from fastfs.summaries.words import WordCounts, WordTable

#: The summaries that can be pooled, and their parts. Those that count values for others go first.
_TABLES: dict[Hashable, type[pools.Table]] = {
    Moments: MomentTable,
    Amounts: AmountTable,
    Presence: PresenceTable,
    Order: OrderTable,
    WordCounts: WordTable,
}


class StratifiedTest(TableTest):
    """A test of the batches' pooled sums."""

    def columns(self, part: Any) -> Columns:
        test = _test_of(part)
        among = {} if test.among is None else {"batches": test.among.astype(np.int64)}
        return self.of_test(test) | among

    def of_test(self, test: PooledTest) -> Columns:
        return {self.name: test.z**2, f"_{self.name}_df": test.df}

    def shuffled(self, part: Any, some: Array, design: Design) -> Array:
        return _test_of(part).shuffled(some)


def _test_of(part: PooledTest | PooledPresence) -> PooledTest:
    test = part if isinstance(part, PooledTest) else part.test
    assert test is not None
    return test


class VanElteren(StratifiedTest, ranks.Auc):
    calibrate = TableTest.calibrate

    def of_test(self, test: PooledTest) -> Columns:
        return {"auc": (1 + test.effect) / 2, "roc_area": np.abs(test.effect) / 2, "_auc_z": test.z}


class StratifiedKruskal(StratifiedTest, ranks.Kruskal):
    pass


class MantelHaenszel(StratifiedTest, presence.ChiSquared):
    def columns(self, part: Any) -> Columns:
        return super().columns(part) | {"doc_freq": part.doc_freq}


class StratifiedKeyness(StratifiedTest, words.Keyness):
    supports = Traits.TWO

    def of_test(self, test: PooledTest) -> Columns:
        return {"keyness": test.effect, "_keyness_chi2": np.abs(test.effect)}

    def columns(self, part: Any) -> Columns:
        found = {"count_positive": part.found[1], "count_reference": part.found[0]}
        return words.Keyness.columns(self, part) | found | super().columns(part)

    def calibrate(self, columns: Columns, part: Any, design: Design) -> None:
        columns["_keyness_chi2"] = part.test.z**2
        super().calibrate(columns, part, design)


class PooledInformation(presence.InformationGain):
    supports = Traits.TWO


def within_batches(
    summaries: Iterable[Summary[Any]], statistics: Iterable[Statistic], scope: Scope
) -> WithinBatches:
    """One summary, whose part has those of the others, pooled over the design's batches."""
    design, grouping = scope.design, scope.design.grouping
    assert design.batches is not None
    testing: type[pools.Tests] = pools.WorstTests if design.batches.conserved else pools.Tests
    if not grouping.comparisons and grouping.classes > 2:
        grouping, testing = replace(grouping, comparisons=grouping.classes), pools.JointTests
    elif not grouping.comparisons:
        grouping = replace(grouping, comparisons=1, memberships=np.array([[False, True]]))
    tested = {each.summary(design).key for each in statistics if isinstance(each, StratifiedTest)}
    ordered = sorted(shared(summaries), key=lambda each: list(_TABLES).index(each.key))
    kinds: dict[Hashable, Any]
    kinds = {each.key: testing if each.key in tested else pools.Means for each in ordered}
    kinds |= {Amounts: pools.Amounts} if Amounts in kinds else {}
    if WordCounts in kinds:
        kinds[WordCounts] = WorstRates if design.batches.conserved else Rates
    batches = split(grouping, scope.dataset.spread_codes(design.batches.codes))
    makers: dict[Hashable, Callable[[int], Pool]] = {}
    for key, kind in kinds.items():
        worst = issubclass(kind, pools.WorstTests)
        fewest = {"fewest": fewest_to_judge(batches, grouping.comparisons)} if worst else {}
        makers[key] = partial(kind, _TABLES[key], grouping.comparisons, **fewest)
    size = sum(kind.feature_bytes(grouping.comparisons) for kind in kinds.values())
    return WithinBatches.of(ordered, batches, makers, size)
