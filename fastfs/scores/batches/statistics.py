"""Scores that compare samples only within a batch, and pool the batches."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.design.batches import fewest_to_judge
from fastfs.design.design import Design, Traits
from fastfs.engine.batches import WithinBatches, split
from fastfs.engine.summary import Summary, shared
from fastfs.scores import presence, ranks, words
from fastfs.scores.batches import pools
from fastfs.scores.batches.pools import PooledTest
from fastfs.scores.batches.words import Rates, WorstRates
from fastfs.scores.calibration.tables import TableTest
from fastfs.scores.statistic import Scope, Statistic
from fastfs.summaries.amounts import Amounts
from fastfs.summaries.words import WordCounts


class StratifiedTest(TableTest):
    """A test of the batches' pooled sums. Its part has that as its `test`."""

    def columns(self, part: Any) -> Columns:
        among = {} if part.test.among is None else {"batches": part.test.among.astype(np.int64)}
        return self.of_test(part.test) | among

    def of_test(self, test: PooledTest) -> Columns:
        return {self.name: test.z**2, f"_{self.name}_df": test.df}

    def shuffled(self, part: Any, some: Array, design: Design) -> Array:
        return np.asarray(part.test.shuffled(some))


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
    summaries: Iterable[Summary[Any]], keys: Mapping[Statistic, Hashable], scope: Scope
) -> WithinBatches:
    """One summary, whose part has those of the others, pooled. `keys` says who reads which."""
    design, grouping = scope.design, scope.design.grouping
    assert design.batches is not None
    conserved = design.batches.conserved
    tests: type[pools.Tests] = pools.WorstTests if conserved else pools.Tests
    if not grouping.comparisons and grouping.classes > 2:
        grouping, tests = replace(grouping, comparisons=grouping.classes), pools.JointTests
    elif not grouping.comparisons:
        grouping = replace(grouping, comparisons=1, memberships=np.array([[False, True]]))
    kinds: dict[Hashable, type[pools.Means]] = defaultdict(lambda: pools.Means)
    kinds |= {key: tests for each, key in keys.items() if isinstance(each, StratifiedTest)}
    kinds |= {Amounts: pools.Amounts, WordCounts: WorstRates if conserved else Rates}
    gathered = shared(summaries)
    batches = split(grouping, scope.dataset.spread_codes(design.batches.codes))
    count = grouping.comparisons
    fewest = fewest_to_judge(batches, count) if conserved else np.zeros(count)
    makers = {each.key: partial(kinds[each.key], each.key, fewest) for each in gathered}
    size = sum(kinds[key].feature_bytes(count) for key in makers)
    return WithinBatches.of(gathered, batches, makers, size)
