"""Rounds of solving on a working set, and of scanning all features for any that it lacks."""

from itertools import islice

import numpy as np

from fastfs._utils.types import Array
from fastfs.engine.resources import Resources
from fastfs.select.embedded.lasso.features import Standardised
from fastfs.select.embedded.lasso.loss import Loss
from fastfs.select.embedded.lasso.path import knots
from fastfs.select.embedded.lasso.solver import Solver, entry_tolerance
from fastfs.select.ties import best_first

#: Candidates added to the working set in each round, and knots of the path that one scan verifies.
_CANDIDATES, _KNOTS = 150, 32


class LassoPath:
    """A solution that is optimal for all features. It starts with none of them."""

    def __init__(
        self, features: Standardised, terms: Array, loss: Loss, resources: Resources
    ) -> None:
        """`terms` are the columns without a penalty, of which the first is the intercept."""
        self._features, self._terms, self._loss, self._resources = features, terms, loss, resources
        self.free = terms.shape[1]
        #: `[term or feature, output]`.
        self.coef = np.zeros((self.free + len(features.scale), loss.target.shape[1]))
        solver = Solver(terms, self.free, loss, resources)
        self.coef[: self.free] = solver.solve(0, self.coef[: self.free])
        #: The size of each feature's gradient: it enters when alpha falls to that.
        self.gradient_sizes = self._scan([terms @ self.coef[: self.free]])[0]
        self.alpha = float(self.gradient_sizes.max())

    def solve_at(self, alpha: float) -> None:
        self.alpha = alpha
        while self.gradient_sizes.max() > alpha + 2 * entry_tolerance(alpha):
            active = np.flatnonzero(self.coef[self.free :].any(1))
            solver, places = self._working_set(active, self.gradient_sizes)
            self.coef[places] = solver.solve(alpha, self.coef[places])
            self.gradient_sizes = self._scan([solver.columns @ self.coef[places]])[0]
            inside = places[self.free :] - self.free
            self.gradient_sizes[inside] = np.minimum(self.gradient_sizes[inside], alpha)
            del solver

    def follow_path(self, k: int) -> list[int]:
        """The first `k` features to enter, or all that do. Stops where the next one would."""
        order: list[int] = []
        end, priority = self.alpha * (1e-4 if self._loss.logistic else 1e-6), self.gradient_sizes
        per_knot = 32 * self.coef.shape[1] * (len(self.coef) + len(self._terms))
        most = int(np.clip(self._resources.memory / 4 // per_knot, 1, _KNOTS))
        while self.alpha > 100 * entry_tolerance(0):
            solver, places = self._working_set(np.array(order, np.intp), priority)
            features = places - self.free
            entered = (features < 0) | np.isin(features, order)
            path = knots(solver, self.alpha, self.coef[places], entered, end)
            found = list(islice(path, min(most, k + 1 - len(order))))
            scans = self._scan([solver.columns @ knot.coef for knot in found])
            del solver, path
            for step, (knot, gradient_sizes) in enumerate(zip(found, scans, strict=True)):
                outside = np.delete(gradient_sizes, features[self.free :]).max(initial=0)
                if outside > knot.alpha + entry_tolerance(knot.alpha):
                    # If the first knot failed, add only its violators.
                    ahead = slice(step, None if step else 1)
                    alphas = np.array([each.alpha for each in found[ahead]])
                    priority = (scans[ahead] / alphas[:, None]).max(0)
                    break
                self.alpha, self.coef[places] = knot.alpha, knot.coef
                self.gradient_sizes = priority = gradient_sizes
                if knot.column is None or len(order) == k:
                    return order
                order.append(int(features[knot.column]))
        return order

    def _working_set(self, kept: Array, priority: Array) -> tuple[Solver, Array]:
        """A solver for `kept` and the most promising others, and its rows of `coef`."""
        priority = np.where(self._features.scale > 0, priority, -1)
        priority[kept] = -1
        wanted = min(_CANDIDATES + len(kept), len(priority))
        near = np.flatnonzero(priority >= max(np.partition(priority, -wanted)[-wanted] - 1e-12, 0))
        candidates = near[best_first(priority[near])[:wanted]]
        sizes = self._features.sizes
        kept_bytes = sizes[kept].sum() + 2 * self._terms.nbytes + 10 * self._loss.target.nbytes
        needed = 4 / 3 * (kept_bytes + sizes[candidates].cumsum())
        least = needed[:4].max(initial=0)
        self._resources.require(least, f"hold {len(kept) + 4:,} features for the lasso")
        features = np.sort(np.append(kept, candidates[needed <= self._resources.memory]))
        columns = self._features.columns(self._terms, features)
        places = np.append(np.arange(self.free), self.free + features)
        return Solver(columns, self.free, self._loss, self._resources.halved()), places

    def _scan(self, predictors: list[Array]) -> Array:
        """`[solution, feature]`: the size of the gradient, in the output where it is largest."""
        products = self._features.products(np.hstack([self._loss.residuals(p) for p in predictors]))
        return np.asarray(np.abs(products).reshape(len(products), len(predictors), -1).max(2).T)
