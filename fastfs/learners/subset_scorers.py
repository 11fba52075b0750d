"""The cross-validated score of subsets that differ from a given one by a single feature.

A scorer's `adding` gives the score with each of the candidates added, and `removing` that with each
member of the subset removed. Scores are means over the pools of folds, and higher is better.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator

from fastfs._utils.threads import cached_property, in_threads
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, is_sparse
from fastfs.engine.blas import blas_threads
from fastfs.engine.resources import Resources
from fastfs.learners.classifiers import DistanceClassifier, DistanceModel, centred
from fastfs.learners.estimators import as_input_error
from fastfs.learners.folds import Fold, Scoring
from fastfs.learners.model_input import ModelColumns
from fastfs.learners.scoring import HeldOut, pooled_score
from fastfs_kernels.select.learners import credit_with_term

#: Values of the candidates that one task works on.
_TASK_CELLS = 1 << 18


def is_incremental(estimator: BaseEstimator, scoring: Scoring) -> bool:
    counts_hits = scoring in (None, "accuracy", "balanced_accuracy")
    return counts_hits and isinstance(estimator, DistanceClassifier)


class RefittingScorer:
    """Fits any estimator anew for each subset and fold."""

    def __init__(
        self,
        estimator: BaseEstimator,
        scorer: Callable[..., float],
        columns: ModelColumns,
        y: Array,
        pools: list[list[Fold]],
        threads: int,
    ) -> None:
        self.estimator, self.y, self.pools, self.threads = estimator, y, pools, threads
        self.scorer, values = scorer, columns.values
        self.columns = replace(columns, values=values.tocsc()) if is_sparse(values) else columns

    def adding(self, subset: list[int], candidates: Array) -> Array:
        return self._scores([[*subset, candidate] for candidate in candidates.tolist()])

    def removing(self, subset: list[int]) -> Array:
        return self._scores([[other for other in subset if other != gone] for gone in subset])

    def _scores(self, subsets: list[list[int]]) -> Array:
        return np.fromiter(in_threads(self._cross_validate, subsets, self.threads), np.float64)

    def _cross_validate(self, subset: list[int]) -> float:
        columns = self.columns.of_features(subset)
        values = columns.values.tocsr() if is_sparse(columns.values) else columns.values

        def held_out(train: Array, test: Array) -> HeldOut:
            model = columns.fresh(self.estimator).fit(values[train], self.y[train])
            return HeldOut(model, values[test], test)

        with as_input_error():
            fits = ([held_out(*fold) for fold in pool] for pool in self.pools)
            return float(np.mean([pooled_score(self.scorer, parts, self.y) for parts in fits]))


class IncrementalScorer:
    """For the built-in learners, to whose distances a feature adds one term: no refitting."""

    def __init__(
        self,
        learner: DistanceClassifier,
        scoring: Scoring,
        block: Block,
        y: Array,
        pools: list[list[Fold]],
        resources: Resources,
    ) -> None:
        samples, features = block.shape
        each = 8 * (3 * samples + 3 * sum(map(len, pools)) * (int(y.max()) + 2))
        purpose = f"hold {features:,} features for a wrapper (prefilter takes fewer)"
        resources.require(features * each, purpose)
        values, fold_type = centred(block)[0], _LdaFold if learner.kind == "lda" else _Fold
        strata, self.folds = y if scoring == "balanced_accuracy" else np.zeros_like(y), []
        for pool in pools:
            sizes = np.bincount(np.concatenate([strata[test] for _, test in pool]))
            for train, test in pool:
                credit = 1 / (sizes[strata[test]] * np.count_nonzero(sizes) * len(pools))
                self.folds.append(fold_type(learner, values, y, (train, test), credit))
        self.resources, self.step = resources, max(256, _TASK_CELLS // samples)

    def adding(self, subset: list[int], candidates: Array) -> Array:
        runs = [candidates[at : at + self.step] for at in range(0, len(candidates), self.step)]

        def scores(fold: _Fold) -> Array:
            return np.concatenate(list(fold.adding(subset, runs)))

        if len(runs) == 1:
            return np.asarray(sum(map(scores, self.folds)))
        with blas_threads(1):
            total = sum(in_threads(scores, self.folds, self.resources.threads))
        return np.asarray(total)

    def removing(self, subset: list[int]) -> Array:
        if isinstance(self.folds[0], _LdaFold):
            purpose = f"run LDA backward from {len(subset):,} features (prefilter takes fewer)"
            self.resources.require(48 * len(subset) ** 2, purpose)
        return np.asarray(sum(fold.removing(subset) for fold in self.folds))


class GroupScorer:
    """An incremental scorer's columns, of which those of one feature enter or leave together."""

    def __init__(self, columns: IncrementalScorer, features: Array) -> None:
        """`features` has the feature of each column, ascending."""
        self.columns, self.widths = columns, np.bincount(features)
        self.starts = self.widths.cumsum() - self.widths

    def adding(self, subset: list[int], candidates: Array) -> Array:
        single, scores = self.widths[candidates] == 1, np.empty(len(candidates))
        if single.any():
            scores[single] = self.columns.adding(self._of(subset), self.starts[candidates[single]])
        scores[~single] = [self._score([*subset, each]) for each in candidates[~single].tolist()]
        return scores

    def removing(self, subset: list[int]) -> Array:
        single, scores = self.widths[subset] == 1, np.empty(len(subset))
        if single.any():
            scores = self.columns.removing(self._of(subset))[self.widths[subset].cumsum() - 1]
        for place in np.flatnonzero(~single):
            scores[place] = self._score([*subset[:place], *subset[place + 1 :]])
        return scores

    def _score(self, subset: list[int]) -> float:
        *others, last = self._of(subset)
        return float(self.columns.adding(others, np.array([last]))[0])

    def _of(self, subset: list[int]) -> list[int]:
        return [int(self.starts[f]) + place for f in subset for place in range(self.widths[f])]


SubsetScorer = RefittingScorer | IncrementalScorer | GroupScorer


class _Fold:
    """A model of all features on one training set, for learners that ignore correlation."""

    def __init__(
        self, learner: DistanceClassifier, values: Array, y: Array, fold: Fold, credit: Array
    ) -> None:
        self.values, (self.train, self.test) = values, fold
        self.y_train, self.y_test = y[self.train], frozen(y[self.test], np.int64)
        self.model = DistanceModel.fit(learner, values[self.train], self.y_train, int(y.max()) + 1)
        #: What each test sample adds to the whole score if it is classified right.
        self.credit = credit

    def adding(self, subset: list[int], runs: list[Array]) -> Iterator[Array]:
        distances = self.model.distances(self._test_values(subset), subset)
        return (self._with_own_terms(distances, run, 1) for run in runs)

    def removing(self, subset: list[int]) -> Array:
        distances = self.model.distances(self._test_values(subset), subset)
        return self._with_own_terms(distances, subset, -1)

    def _test_values(self, features: Array | list[int]) -> Array:
        return np.asarray(self.values.take(features, axis=1).take(self.test, axis=0))

    def _with_own_terms(self, distances: Array, features: Array | list[int], sign: int) -> Array:
        model = self.model
        weights, shifts = sign * model.weights[:, features], sign * model.shifts[:, features]
        return self._with(
            distances, self._test_values(features), model.centres[:, features], weights, shifts
        )

    def _with(self, distances: Array, *term: Array) -> Array:
        return credit_with_term(frozen(distances), self.y_test, self.credit, *map(frozen, term))


class _LdaFold(_Fold):
    """For LDA a candidate adds the distance term of its residual from regression on the subset."""

    def adding(self, subset: list[int], runs: list[Array]) -> Iterator[Array]:
        used = self._varying(subset)
        if not used:
            yield from super().adding(used, runs)
            return
        residuals, whitener, tested, centres, distances = self._whitened(used)
        basis = np.zeros((len(used), len(self.values)))
        basis[:, self.train] = whitener @ residuals.T / len(residuals)
        for run in runs:
            values = self.values.take(run, axis=1)
            own_centres = self.model.centres.take(run, axis=1)
            slopes, inverse = basis @ values, self.model.weights[0, run]
            # The variance that is left can fall below the floor only by rounding.
            left = np.maximum(1 - inverse * (slopes**2).sum(axis=0), inverse * self._floors[run])
            weights = np.broadcast_to(inverse / left, own_centres.shape)
            rest = values[self.test] - tested @ slopes, own_centres - centres @ slopes
            yield self._with(distances, *rest, weights, np.zeros(weights.shape))

    def removing(self, subset: list[int]) -> Array:
        used = self._varying(subset)
        _, whitener, tested, centres, distances = self._whitened(used)
        # A constant feature keeps a column of zeros, and so a term of zero.
        columns = np.zeros((len(used), len(subset)))
        columns[:, np.isin(subset, used)] = whitener / np.linalg.norm(whitener, axis=0)
        weights = np.full((len(centres), len(subset)), -1.0)
        return self._with(distances, tested @ columns, centres @ columns, weights, 0 * weights)

    @cached_property
    def _floors(self) -> Array:
        return np.nan_to_num(self.model.floor, posinf=0)

    def _varying(self, subset: list[int]) -> list[int]:
        return [feature for feature in subset if self._floors[feature]]

    def _whitened(self, used: list[int]) -> tuple[Array, Array, Array, Array, Array]:
        """Training residuals, the matrix that whitens them, and the test in whitened terms."""
        values = self.values.take(used, axis=1)
        residuals, covariance = self.model.within(values[self.train], self.y_train, used)
        scale = covariance.diagonal() ** -0.5
        whitener = np.linalg.inv(np.linalg.cholesky(covariance * scale * scale[:, None])) * scale
        tested, centres = values[self.test] @ whitener.T, self.model.centres[:, used] @ whitener.T
        squares = np.column_stack([((tested - centre) ** 2).sum(axis=1) for centre in centres])
        return residuals, whitener, tested, centres, squares + self.model.start
