"""Rounds of scanning all features for promising ones, and of splicing among those."""

from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from fastfs._utils.types import Array
from fastfs.engine.resources import Resources
from fastfs.errors import counted
from fastfs.select.embedded.linear import LinearProblem
from fastfs.select.embedded.subset.model import JITTER, Fit, Model
from fastfs.select.embedded.subset.splicing import Splicer, lowest, whitening
from fastfs.select.embedded.subset.working_set import WorkingSet

#: Beside the members, a working set has the outsiders that would gain most, this many more than
#: are sought, and the nearest neighbours of each member, which gain little but may replace it.
_SPARE, _NEIGHBOURS = 60, 3


class Search:
    """A subset, at first empty, and the working set around it. It must be closed."""

    def __init__(self, problem: LinearProblem, resources: Resources) -> None:
        self._problem, self._resources = problem, resources
        self._model = Model(problem.loss, problem.terms.shape[1], problem.samples)
        self._widths = np.diff(problem.encoding.starts)
        #: Only these take part. A constant would cost less than an idle feature of many columns.
        self._varying = np.unique(problem.encoding.features[problem.columns.scale > 0])
        self._open = ExitStack()
        self._splicer = self._splicer_of(np.zeros(0, np.intp))
        self._fit = self._splicer.empty()

    def close(self) -> None:
        self._open.close()

    def best(self, size: int) -> Fit:
        """Go on until a new working set holds no better subset of this size."""
        size = min(size, len(self._varying))
        self._require(size + self._model.free, size)
        while size:
            start = self._fit
            self._renew(step := min(size, 2 * len(start.features) + 10))
            self._fit = self._splicer.spliced(self._splicer.resized(start, step))
            if self._fit is start:
                self._fit = self._splicer.escaped(start)
            if self._fit is start:
                break
        return self._fit

    def path(self, sizes: list[int]) -> Iterator[Array]:
        """A subset of each ascending size, spliced from the last. Several share a working set."""
        reach = 0
        for size in np.minimum(sizes, len(self._varying)).tolist():
            if size > reach:
                if size > 2 * len(self._fit.features) + 10:
                    self.best(size)
                self._renew(reach := size + size // 2 + 2)
            self._fit = self._splicer.spliced(self._splicer.resized(self._fit, size))
            yield self._fit.features

    def order(self) -> Array:
        """The members, most telling first."""
        self._hold(self._fit.features)
        return self._splicer.stepwise_order()

    def rank(self) -> int:
        """How many independent columns the members add to the terms that every model has."""
        pool, free = self._splicer.pool, self._model.free
        inside = pool.places(self._fit.features)
        gram = pool.cross_products(self._model.loss.weights)[0][inside][:, inside]
        whole, terms = (np.linalg.matrix_rank(g, JITTER, True) for g in (gram, gram[:free, :free]))
        return int(whole - terms)

    def _renew(self, size: int) -> None:
        if len(self._splicer.pool.features) == len(self._varying):
            return
        features = self._varying
        if len(features) > _SPARE + (2 + _NEIGHBOURS) * size:
            features = self._promising(_SPARE + size)
        self._require(self._widths[features].sum() + self._model.free, size)
        self._hold(features)

    def _hold(self, features: Array) -> None:
        self.close()
        del self._splicer  # Its memory is for the next.
        self._splicer = self._splicer_of(features)

    def _splicer_of(self, features: Array) -> Splicer:
        pool = WorkingSet(self._problem, features, self._resources.memory // 2, self._open)
        return Splicer(self._model, pool)

    def _require(self, width: int, size: int) -> None:
        """Memory for the curvature of `width` columns, and for the fits on the way to `size`."""
        model = self._model
        samples, outputs = model.loss.target.shape
        columns = min(width, 2 * size + 2 + model.free)
        needed = 32 * outputs * width**2 + 8 * samples * (columns + 12 * outputs)
        self._resources.require(needed, f"search for the best {counted(size, 'feature')}")

    def _promising(self, wanted: int) -> Array:
        """The members, their neighbours, and the `wanted` others that would gain most."""
        model, fit, pool = self._model, self._fit, self._splicer.pool
        owners = self._problem.encoding.features
        inside, weights = pool.places(fit.features), model.loss.weights
        members, gram = pool.take(inside), pool.cross_products(weights)[0][inside][:, inside]
        # Of all orthonormal bases of the members, this one lies nearest to them.
        means = gram[0, 1:]
        basis = whitening((gram[1:, 1:] - np.outer(means, means))[None], np.array([len(means)]))[0]
        basis = np.vstack([-means @ basis, basis])
        residuals = model.loss.residuals(fit.predictor)
        outputs, is_member = residuals.shape[1], np.isin(owners, fit.features)
        batch = max(self._resources.memory // (48 * (len(owners) + len(weights))) - outputs, 1)
        chosen, unexplained = [fit.features], np.ones(len(owners))
        for start in range(0, max(len(means), 1), batch):
            vectors = [weights * (members @ basis[:, start : start + batch])]
            squares = self._problem.columns.products(
                np.hstack(vectors if start else [residuals, *vectors])
            )
            squares **= 2
            if not start:
                pulls, squares = squares[:, :outputs].copy(), squares[:, outputs:]
            unexplained -= squares.sum(axis=1)
            squares[is_member] = -1
            chosen += [owners[lowest(-each, _NEIGHBOURS)] for each in squares.T]
        curvature = np.outer(unexplained.clip(0), model.variances(fit.predictor).sum(axis=0))
        curvature += model.ridge(model.free + 1)[-1] + JITTER
        gains = np.bincount(owners, (pulls / curvature).sum(axis=1)) / (2 * min(outputs, 2))
        criteria = model.criterion(fit.value - gains, len(fit.coef) + self._widths)
        others = np.setdiff1d(self._varying, fit.features, assume_unique=True)
        chosen.append(others[lowest(criteria[others], wanted)])
        return np.intersect1d(np.concatenate(chosen), self._varying)
