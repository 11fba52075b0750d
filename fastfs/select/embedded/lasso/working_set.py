"""Rounds of solving on a working set, and of scanning all features for any that it lacks.

The working set is made of cells. A cell is one group of columns in one output, so a feature that
marks one class of many costs one coefficient.
"""

from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from fastfs._utils.types import Array
from fastfs.engine.resources import Resources
from fastfs.select.embedded.lasso.groups import Groups
from fastfs.select.embedded.lasso.path import Knot, knots
from fastfs.select.embedded.lasso.solver import Solver, design_of, entry_tolerance
from fastfs.select.embedded.loss import Loss
from fastfs.select.embedded.standardised import Standardised
from fastfs.select.ties import TIE, best, best_first
from fastfs_kernels.select.lasso import Penalty

#: Candidates added to the working set in each round, and the most knots of the path in one.
_CANDIDATES, _KNOTS = 150, 32
#: One knot in this many is scanned. Those between are nearly always proved by convexity.
_STRIDE = 8
#: Candidates that a round must have room for.
_FEWEST = 4


@dataclass(frozen=True)
class _WorkingSet:
    cells: Array
    #: For each coefficient, its place in `LassoPath.coef.flat`, and its cell, or -1 if it is free.
    places: Array
    cell_of: Array


class LassoPath:
    """A solution that is optimal for all features. It starts with none of them."""

    def __init__(
        self,
        columns: Standardised,
        groups: Groups,
        terms: Array,
        loss: Loss,
        ridge: float,
        resources: Resources,
    ) -> None:
        """`terms` are the columns without a penalty, of which the first is the intercept."""
        self._columns, self._groups, self._terms, self._loss = columns, groups, terms, loss
        self._ridge, self._resources, self._weights = ridge, resources, groups.weights
        self.free, self._outputs = terms.shape[1], loss.target.shape[1]
        self._usable = (groups.norms(columns.scale) > 0).repeat(self._outputs)
        self._bytes = np.add.reduceat(columns.sizes, groups.starts)
        #: `[term or column, output]`.
        self.coef = np.zeros((self.free + len(columns.scale), self._outputs))
        solver, held = self._solver(np.empty(0, np.intp))
        solver.solve(0.0)
        self.coef.flat[held.places], self._start = solver.coef, solver.residuals
        #: The size of each cell's gradient: it enters when alpha falls to that.
        self.sizes = self._scan([solver.residuals])[0]
        self.alpha = float(self.sizes.max())

    def solve_at(self, alpha: float) -> None:
        self.alpha = alpha
        while self.sizes.max() > alpha + 2 * entry_tolerance(alpha):
            solver, held = self._solver(self._cells(self._active(), self.sizes))
            solver.solve(alpha)
            self.coef.flat[held.places], residuals = solver.coef, solver.residuals
            del solver
            self.sizes = self._scan([residuals])[0]
            self.sizes[held.cells] = np.minimum(self.sizes[held.cells], alpha)

    def follow_path(self, k: int) -> list[int]:
        """The first `k` features to enter, or all that do. Stops where the next one would."""
        order: list[int] = []
        end, priority = self.alpha * (1e-4 if self._loss.logistic else 1e-6), self.sizes
        per_knot = 32 * self._outputs * (len(self.coef) + len(self._terms))
        most = int(np.clip(self._resources.memory / 4 // per_knot, 1, _KNOTS))
        kept = np.empty(0, np.intp)
        last = Knot(self.alpha, self.coef, self._start, None, self.alpha)
        while self.alpha > 100 * entry_tolerance(0):
            solver, held = self._solver(self._cells(np.union1d(kept, self._active()), priority))
            features = self._groups.features[held.cell_of // self._outputs]
            entered = solver.free | np.isin(features, order)
            path = knots(solver, last, features, entered, k + 1 - len(order), end)
            found = list(islice(path, most))
            del solver, path
            valid, priority = self._verify(found, held.cells)
            for last in found[:valid]:
                self.alpha, self.coef.flat[held.places] = last.alpha, last.coef
                if last.head is None or len(order) == k:
                    self.sizes = priority
                    return order
                order.append(int(features[last.head]))
                kept = np.append(kept, held.cell_of[last.head])
            if not valid:  # Whatever the budget, the next working set must be a better one.
                outside = np.delete(np.arange(len(priority)), held.cells)
                kept = np.append(kept, outside[best(priority[outside])])
        return order

    def _verify(self, found: list[Knot], cells: Array) -> tuple[int, Array]:
        """How many knots no cell outside `cells` overturns, and which cells to try next."""
        alphas = np.array([knot.alpha for knot in found])
        limits = alphas + [entry_tolerance(alpha) for alpha in alphas]
        anchors = np.union1d(np.arange(0, len(found), _STRIDE), len(found) - 1)

        def margins(steps: Array) -> tuple[Array, Array]:
            """The sizes, and by `[step, output]` how far below alpha the outsiders stay."""
            sizes = self._scan([found[step].residuals for step in steps])
            outside = sizes.copy()
            outside[:, cells] = 0
            largest = outside.reshape(len(steps), -1, self._outputs).max(1)
            return sizes, limits[steps, None] - largest

        sizes, room = margins(anchors)
        passed = int(np.logical_and.accumulate(room.min(1) >= 0).sum())
        valid = int(anchors[passed - 1]) + 1 if passed else 0
        # First those that overturn the next anchor, then those that come nearest at any ahead.
        ahead = slice(min(passed, len(anchors) - 1), None if passed else 1)
        alpha = alphas[anchors[ahead.start]]
        priority = (sizes[ahead] * (alpha / alphas[anchors[ahead], None])).max(0)
        priority += priority.max() * (sizes[ahead.start] > alpha + 2 * entry_tolerance(alpha))

        bounds = limits[anchors, None] - room
        doubtful = [
            step
            for left, (start, stop) in enumerate(pairwise(anchors[:passed]))
            for step in range(start + 1, stop)
            if not self._implied(found[step], found[start], found[stop], bounds[left : left + 2])
        ]
        if doubtful:
            sizes, room = margins(np.array(doubtful))
            if (failed := room.min(1) < 0).any():
                valid, priority = doubtful[failed.argmax()], sizes[failed.argmax()]
        return valid, priority

    def _implied(self, knot: Knot, before: Knot, after: Knot, bounds: Array) -> bool:
        """Whether the outsiders' largest sizes at two knots keep them out at one between.

        A gradient is linear in the residuals, and a column has unit length. So it exceeds a mixture
        of the two by no more than the residuals stray from the same mixture of theirs.
        """
        span = before.alpha - after.alpha
        share = min(max((before.alpha - knot.alpha) / span, 0), 1) if span else 0.0
        stray = knot.residuals - (1 - share) * before.residuals - share * after.residuals
        squares = np.square(stray).reshape(self._outputs, -1) @ (1 / self._loss.weights[:, 0])
        sizes = (1 - share) * bounds[0] + share * bounds[1] + np.sqrt(squares)
        return bool(sizes.max() <= knot.alpha)

    def _active(self) -> Array:
        return np.flatnonzero(self._groups.norms(self.coef[self.free :]))

    def _cells(self, kept: Array, priority: Array) -> Array:
        """`kept`, and as many of the most promising others as there is room for."""
        priority = np.where(self._usable, priority, -1)
        priority[kept] = -1
        wanted = min(_CANDIDATES + len(kept), len(priority))
        near = np.flatnonzero(priority >= max(np.partition(priority, -wanted)[-wanted] - TIE, 0))
        cells = np.append(kept, near[best_first(priority[near])[:wanted]])
        groups, sizes = cells // self._outputs, np.zeros(len(cells))
        distinct, first = np.unique(groups, return_index=True)
        sizes[first] = self._bytes[distinct]
        columns = 4 / 3 * (sizes.cumsum() + 2 * self._terms.nbytes + 10 * self._loss.target.nbytes)
        hessians = 24 * (self._groups.widths[groups].cumsum() + self.free * self._outputs) ** 2
        needed = np.maximum(columns, hessians)
        least = needed[: len(kept) + _FEWEST].max(initial=0)
        self._resources.require(least, f"hold {len(kept) + _FEWEST:,} features for the lasso")
        return np.sort(cells[needed <= self._resources.memory])

    def _solver(self, cells: Array) -> tuple[Solver, _WorkingSet]:
        groups, outputs = np.divmod(cells, self._outputs)
        widths, columns = self._groups.widths[groups], self._groups.columns(groups)
        distinct, places = np.unique(columns, return_inverse=True)
        terms, their_outputs = np.divmod(np.arange(self.free * self._outputs), self._outputs)

        def spread(of_terms: Array | int, of_cells: Array) -> Array:
            return np.append(np.broadcast_to(of_terms, len(terms)), of_cells.repeat(widths))

        outputs, cell_of = spread(their_outputs, outputs), spread(-1, cells)
        values = self._columns.columns(self._terms, distinct)
        design = design_of(values, np.append(terms, self.free + places), outputs, self._loss)
        penalty = Penalty(spread(1, widths), spread(0, self._weights[groups]), self._ridge)
        places = np.append(terms, self.free + columns) * self._outputs + outputs
        solver = Solver(design, penalty, np.diff(cell_of, prepend=-1) > 0, self.coef.flat[places])
        return solver, _WorkingSet(cells, places, cell_of)

    def _scan(self, residuals: list[Array]) -> Array:
        """`[solution, cell]`: the size of the gradient."""
        products = self._columns.products(np.reshape(residuals, (-1, len(self._terms))).T)
        sizes = self._groups.norms(products) / self._weights[:, None]
        by_solution = sizes.reshape(len(sizes), len(residuals), -1).swapaxes(0, 1)
        return np.asarray(by_solution.reshape(len(residuals), -1))
