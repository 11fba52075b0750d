"""Calibrating the scores of values, by reading again the features that seem significant."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Self, cast

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Block, Columns
from fastfs.data.blocks import frozen, is_sparse, to_dense
from fastfs.data.categories import Categories
from fastfs.data.matrix import Matrix
from fastfs.data.views import select_features
from fastfs.design.covariates import Covariate
from fastfs.design.design import Design
from fastfs.design.linear_model import LinearModel, factorise
from fastfs.engine import exchange
from fastfs.engine.cluster import thread_memory
from fastfs.engine.grouping import Grouping, Members
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.engine.scan import scan_columns, smallest_column_bytes
from fastfs.engine.summary import MergeableSummary, Summaries, Summary
from fastfs.scores.statistic import Scope, Statistic

#: Up to so many samples, ties mislead even where the groups are equal.
_FEW_SAMPLES = 50
#: Beyond this imbalance, that of a group of one in four, a feature's own shape counts.
_RARE_CLASS = 1.16
#: Normal values get this much evidence against them about once in 10⁹ features.
_BEYOND_DOUBT = 42
#: For a normal sample: the asymmetry's and the peakedness's sd, times the root of its size.
_NORMAL_SD = np.array([[0.674], [0.2123]])
#: The same two in data that is skewed as a whole. Logged intensities stay below.
_SKEWED_DATA = np.array([[0.18], [0.05]])
#: How the columns of an `EarlyLook` begin.
_SEEN = "_second_look_"


class ValueTest(Statistic):
    """A test of the values themselves, whose tail under shuffled labels needs a second look."""

    #: The label's skewness that it tolerates, whatever the values.
    tolerated_imbalance = 0.0
    #: Whether one far value in a small group leaves its p-value sound.
    tolerates_outliers = False

    def shuffled_model(self, design: Design) -> LinearModel | None:
        """The model whose tested terms are shuffled. None for the plain label."""
        return design.model

    @staticmethod
    def after(peers: Sequence["ValueTest"], columns: Columns, scope: Scope) -> None:
        """Add the floors of the p-values."""
        if (planned := _planned(peers, scope.design)) is None:
            return
        (tests, look), n = planned, np.atleast_2d(columns["n"])
        doubts = look.doubts(tests, columns, len(n))
        seen = [
            columns.pop(name).reshape(n.shape).T for name in list(columns) if name.startswith(_SEEN)
        ]
        wanted = np.logical_or.reduce(list(doubts.values()))
        if wanted.any():
            found = np.array([field[wanted] for field in seen])
            if not seen:
                found = look.read(scope.dataset.matrix, wanted, scope.resources)
            features, comparisons = wanted.nonzero()
            for each, doubtful in doubts.items():
                own, floor = doubtful[features, comparisons], np.full(n.shape, np.nan)
                tails = _where_needed(found[:, own], comparisons[own], each)
                floor[comparisons[own], features[own]] = tails
                columns[f"_{each.name}_floor"] = floor.reshape(columns["n"].shape)


def _planned(
    peers: Sequence[ValueTest], design: Design
) -> tuple[list[ValueTest], "SecondLook"] | None:
    """The tests that are to be calibrated, if any, and how."""
    tests = [each for each in peers if each.settings.calibrated and each.has_p]
    if not tests or design.donors:  # A donor's samples cannot be shuffled one by one.
        return None
    model = tests[0].shuffled_model(design)
    if model is not None and not model.centred:  # No shuffle changes a feature's level.
        return None
    return tests, SecondLook.of(design, model)


@dataclass(frozen=True, eq=False)
class EarlyLook(Summary[Block]):
    """The second look, taken while the scan has the values. Its part is the block itself.

    On a cluster, whole features of a file stored by samples cost a pass and an exchange.
    """

    tests: Sequence[ValueTest]
    look: "SecondLook"

    @classmethod
    def of(cls, scores: Iterable[Statistic], summaries: Summaries, scope: Scope) -> Self | None:
        """None where reading again is cheaper, or a test must first see all features."""
        matrix, memory = scope.dataset.matrix, thread_memory(scope.resources)
        if scope.resources.client is None or not exchange.suits(matrix, memory):
            return None
        peers = [each for each in scores if each.after is ValueTest.after]
        if (planned := _planned(cast(list[ValueTest], peers), scope.design)) is None:
            return None
        (tests, look), complete = planned, np.array(np.inf)
        early = cls(summaries[0].grouping, tests, look)
        exchanges = not all(isinstance(each, MergeableSummary) for each in summaries)
        likely = any(look.may_matter(complete, each.tolerated_imbalance).any() for each in tests)
        final = all(type(each).finish is Statistic.finish for each in tests)
        fits = 2 * smallest_column_bytes(matrix, early.cost(matrix)) <= scope.resources.memory
        return early if final and fits and (exchanges or (likely and matrix.sparse)) else None

    def cost(self, matrix: Matrix) -> Cost:
        return self.look.cost(max(self.grouping.comparisons, 1))

    def of_block(self, block: Block, members: Members) -> Block:
        return block

    def columns(self, block: Block, columns: Columns) -> Columns:
        """The kernels' fields, where the finished `columns` of the block leave a doubt."""
        from fastfs_kernels.models.shuffles import FIELDS

        count = max(self.grouping.comparisons, 1)
        fields = np.zeros((block.shape[1], count, FIELDS))
        wanted = np.logical_or.reduce(list(self.look.doubts(self.tests, columns, count).values()))
        if wanted.any():
            some = wanted.any(axis=1)
            fields[wanted] = self.look.of_block(wanted[some], block[:, some], slice(0), slice(None))
        return {f"{_SEEN}{number}": field.ravel() for number, field in enumerate(fields.T)}


@dataclass(frozen=True, eq=False)
class SecondLook:
    """What the labels are shuffled under. It travels to Dask's workers."""

    grouping: Grouping
    #: None for plain classes.
    model: LinearModel | None
    #: How many samples each row of the matrix counts as. None if the weights are precisions.
    repeats: Array | None

    @classmethod
    def of(cls, design: Design, model: LinearModel | None) -> "SecondLook":
        grouping, repeats = design.grouping, design.weights if design.repeats_rows else None
        if design.weights is None:
            repeats = np.ones(len(grouping.codes))
        if model is None and (repeats is None or grouping.levels is not None):
            rows, codes = grouping.kept
            classes = codes == np.arange(1, grouping.classes)[:, None]
            tested = classes * 1.0 if grouping.levels is None else grouping.target[None, rows]
            weights = np.ones(len(rows)) if design.weights is None else design.weights[rows]
            model = factorise([], tested, rows, rows, weights)
        return cls(grouping, model, repeats)

    def may_matter(self, n: Array, tolerated: float) -> Array:
        """Where the rule could apply, given each test's count: `[comparison, feature]`."""
        grouping = self.grouping
        if self.model is not None:
            size, imbalance = self._counts(self.model).sum(), self._imbalance(self.model)
        else:
            sizes = self._totals[:, None]
            if grouping.comparisons:
                sizes = grouping.compared_sums(sizes)
            size, smallest = sizes.sum(axis=0)[:, None], sizes.min(axis=0)[:, None]
            imbalance = (size - 2 * smallest) / np.sqrt(smallest * (size - smallest))
        return np.asarray((n < size) | (imbalance > tolerated) | (size <= _FEW_SAMPLES))

    def doubts(
        self, tests: Sequence[ValueTest], columns: Columns, comparisons: int
    ) -> dict[ValueTest, Array]:
        """Where each test needs the look, if anywhere: `[feature, comparison]`."""
        n, doubts = columns["n"].reshape(comparisons, -1), {}
        for each in tests:
            if (doubtful := self.may_matter(n, each.tolerated_imbalance)).any():
                doubts[each] = (doubtful & each.tail(columns).significant().reshape(n.shape)).T
        return doubts

    def cost(self, comparisons: int) -> Cost:
        if self.model is None:
            return Cost(32, 100 * comparisons, 32)
        return Cost(64, 100 * comparisons, 32 * len(self.model.terms) + 32, densifies=True)

    def read(self, matrix: Matrix, wanted: Array, resources: Resources) -> Array:
        """The kernels' fields for each true cell of `[feature, comparison]`, in that order."""
        features = np.flatnonzero(wanted.any(axis=1))
        look, cost = partial(self.of_block, wanted[features]), self.cost(wanted.shape[1])
        # The scan has been paid for by now, so a feature too long for the budget is read anyway.
        subset = select_features(matrix, features)
        memory = max(resources.memory, int(smallest_column_bytes(subset, cost)) + 1)
        results = scan_columns(subset, look, cost, replace(resources, memory=memory), "Testing")
        return np.concatenate([found for _, found in results]).T

    @cached_property
    def _totals(self) -> Array:
        assert self.repeats is not None
        return np.bincount(self.grouping.codes + 1, self.repeats)[1:]

    def _counts(self, model: LinearModel) -> Array:
        return np.ones(len(model.rows)) if self.repeats is None else model.weights

    def _imbalance(self, model: LinearModel) -> Array:
        """The tested terms' greatest skewness, or root of their excess kurtosis."""
        counts, terms = self._counts(model), model.basis[:, -model.tested :].T
        terms = terms - np.average(terms, 1, counts, keepdims=True)
        second, third, fourth = (np.average(terms**power, 1, counts) for power in (2, 3, 4))
        return np.asarray(np.sqrt(np.maximum(third**2 / second**3, fourth / second**2 - 3).max()))

    def of_block(self, wanted: Array, block: Block, rows: slice, columns: slice) -> Array:
        from fastfs_kernels.models.shuffles import FIELDS

        wanted, grouping = wanted[columns], self.grouping
        found = np.zeros((np.count_nonzero(wanted), FIELDS))
        if self.model is not None:
            values = to_dense(block)[self.model.rows].T.astype(np.float64, order="C")
            gaps = [each.tobytes() for each in np.packbits(np.isnan(values), axis=1)]
            by_gaps = sorted(range(len(gaps)), key=gaps.__getitem__)
            for alike in (list(some) for _, some in groupby(by_gaps, gaps.__getitem__)):
                found[alike] = self._of_residuals(values[alike], self.model)
        elif grouping.memberships is None:
            self._of_classes(block, wanted, found)
        else:
            labels = wanted.nonzero()[1]
            for label in np.unique(labels):
                own = replace(self, grouping=grouping.comparison(label))
                found[labels == label] = own.of_block(wanted[:, [label]], block, rows, slice(None))
        return found

    def _of_classes(self, block: Block, wanted: Array, found: Array) -> None:
        from fastfs_kernels.models.shuffles import ALL, REST, look_at_classes

        grouping, (n_samples, n_features) = self.grouping, block.shape
        if is_sparse(block):
            values, rows, offsets = block.data, block.indices, block.indptr
        else:
            rows = np.tile(np.arange(n_samples, dtype=np.int32), n_features)
            values, offsets = block.T, np.arange(n_features + 1) * n_samples
        arrays = (
            frozen(values, np.float64).ravel(),
            frozen(rows, np.int32),
            frozen(offsets, np.int64),
        )
        codes, totals, against = grouping.codes, self._totals, REST
        if grouping.against_reference:
            against = grouping.classes - 1
        elif not grouping.comparisons:  # The kernel is quickest with the smallest classes first.
            order, against = np.argsort(totals, kind="stable"), ALL
            codes, totals = np.append(order.argsort(), -1)[codes], totals[order]
        assert self.repeats is not None
        classes = frozen(codes, np.int32), frozen(self.repeats), frozen(totals)
        look_at_classes(arrays, classes, frozen(wanted), against, found)

    def _of_residuals(self, values: Array, model: LinearModel) -> Array:
        """`values` is `[feature, observation]`, and all its features have the same gaps."""
        from fastfs_kernels.models.shuffles import FIELDS, IMBALANCE, look_at_residuals

        found = np.zeros((len(values), FIELDS))
        if len(seen := np.flatnonzero(values[0] == values[0])) < len(model.rows):
            values, model = values[:, seen], _among(model, seen)
        if not model.tested:
            return found
        weights, terms = model.weights, model.basis.T
        means = np.add.reduceat(values * weights, model.bounds[:-1], 1) / model.level_weights
        values -= means[:, model.levels]
        # Not BLAS, whose rounding depends on a feature's neighbours and whose threads spin.
        parts = np.einsum("fo,to->ft", values, terms * weights)
        others, tested = slice(-model.tested), slice(-model.tested, None)
        values -= np.einsum("ft,to->fo", parts[:, others], terms[others])
        noise = values - np.einsum("ft,to->fo", parts[:, tested], terms[tested])

        # A precision stays with its sample's value while the labels are shuffled.
        counts = self._counts(model)
        precisions, n = weights / counts, counts.sum()
        values, noise, e = values * precisions, noise * np.sqrt(precisions), terms[tested]
        with np.errstate(all="ignore"):
            lengths = np.outer((values**2 * counts).sum(axis=1), (e**2 * counts).sum(axis=1))
            r = parts[:, tested] * np.sqrt((n - model.rank + model.tested) / (n - 1) / lengths)
        classes = np.minimum(self.grouping.codes[model.rows], self.grouping.classes - 1)
        order = np.argsort(classes, kind="stable")
        # Writable, as the other kernels' own arrays are: they then share their compiled helpers.
        x, e, noise = (each.take(order, axis=1) for each in (values, e, noise))
        bounds = np.append(0, np.bincount(classes).cumsum())
        look_at_residuals(x, e, np.ascontiguousarray(r), noise, counts[order], bounds, found)
        found[:, IMBALANCE] = self._imbalance(model)
        return found


def _among(model: LinearModel, seen: Array) -> LinearModel:
    """The model of some observations."""
    levels = Categories(list(range(len(model.level_weights))), model.levels, "")
    others = [Covariate("", levels), Covariate("", model.terms[: -model.tested])]
    tested = model.terms[-model.tested :, seen]
    return factorise(others, tested, seen, model.rows[seen], model.weights[seen])


def _where_needed(found: Array, comparisons: Array, test: ValueTest) -> Array:
    """The rule: the shuffled tails of what `SecondLook.read` found, or NaN to keep the textbook's.

    A test tolerates so much imbalance of the label, whatever the values. Few values cannot show
    that one feature is skewed, so a comparison's significant features are also judged together.
    """
    from fastfs_kernels.models import shuffles

    def evidence(shape: Array, n: Array) -> Array:
        signed = np.array([shape[0], np.maximum(shape[1], 0)])
        return np.asarray(np.square(signed / _NORMAL_SD).sum(axis=0) * n)

    n, imbalance, tied = found[shuffles.N], found[shuffles.IMBALANCE], found[shuffles.TIED] > 0
    shape = found[[shuffles.ASYMMETRY, shuffles.PEAKEDNESS]]
    own = np.maximum(evidence(shape, n), found[shuffles.OUTLIER] * (not test.tolerates_outliers))
    skewed = (imbalance > _RARE_CLASS) & (own > _BEYOND_DOUBT)

    unbalanced = imbalance > test.tolerated_imbalance
    weights = n * (unbalanced & ~tied)
    values = np.bincount(comparisons, weights)
    usual = np.array([np.bincount(comparisons, weights * each) for each in shape])
    usual = (usual / np.maximum(values, 1))[:, comparisons]
    usual[0] = np.abs(usual[0])
    excess = np.maximum(usual - _SKEWED_DATA * (n - 4) / np.maximum(n, 1), 0)
    skewed_data = evidence(excess, values[comparisons]) > _BEYOND_DOUBT / 2

    applies = tied & (n <= _FEW_SAMPLES) | unbalanced & (tied | skewed | skewed_data)
    return np.where(applies, found[shuffles.LOG_P], np.nan)
