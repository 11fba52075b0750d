"""The exact lasso on a working set in memory, by Newton's method.

Coordinate descent finds which groups are zero. Newton's steps on the others then make the solution
exact, however correlated the columns are. A Hessian is kept for as long as its steps converge fast.
"""

import numpy as np
from scipy import linalg

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse
from fastfs.errors import warn
from fastfs.select.embedded.loss import Loss
from fastfs.select.ties import TIE, best_first
from fastfs_kernels.select import lasso as kernels
from fastfs_kernels.select.lasso import Design, Penalty

#: How far an optimality condition may be off. Features and target are in standard units.
TOLERANCE = 1e-12
_MOST_ROUNDS = 500
#: A step that leaves more than this share of the error calls for a new Hessian.
_SLOW = 0.05


def entry_tolerance(alpha: float) -> float:
    """By how much a gradient must exceed `alpha` for its coefficient to leave zero."""
    return 1e-9 * alpha + 10 * TOLERANCE


def design_of(columns: Block, places: Array, outputs: Array, loss: Loss) -> Design:
    """Coefficient c multiplies column `places[c]` in the predictor `outputs[c]`."""
    if is_sparse(columns):
        columns.sort_indices()
        values, rows, starts = columns.data, columns.indices, columns.indptr.astype(np.intp)
    else:
        values, rows = columns.ravel("F"), np.empty(0)
        starts = len(columns) * np.arange(columns.shape[1] + 1)
    spans = starts[places], starts[places + 1]
    per_sample = loss.weights.ravel(), loss.target.ravel("F")
    return Design(values, rows.astype(np.intp), *spans, outputs, *per_sample, loss.logistic)


class Solver:
    """Holds coefficients, and moves them to the optimum for one penalty after another.

    "Gradient" here is the negative gradient of the loss, so it has the sign of its coefficient.
    """

    def __init__(self, design: Design, penalty: Penalty, heads: Array, coef: Array) -> None:
        self._design, self._penalty, self._all = design, penalty, np.arange(len(coef))
        self.free = penalty.weights == 0
        #: Which coefficients are the first of a group with a penalty.
        self.heads = heads
        self._per_weight = heads / np.where(self.free, 1, penalty.weights)
        self._gradient, self._hessian = np.zeros(len(coef)), np.empty((len(coef),) * 2)
        self._known = np.zeros(len(coef), bool)
        self._bent = np.empty((np.clip(2**16 // len(design.target), 1, 16), len(design.target)))
        self._set(coef)
        self._hessian_fitted = self._fitted
        self._measure()

    def solve(self, alpha: float, allowed: Array | bool = True) -> None:
        """Move to the optimum. Groups that are not `allowed` stay at zero."""
        for _ in range(_MOST_ROUNDS):
            converged = self._newton(alpha)
            self._measure()
            entering = self._entering(alpha, allowed)
            if converged and not len(entering):
                return
            if not converged and self._design.logistic:
                self._known[:], self._hessian_fitted = False, self._fitted
            # Newton's method can stall where a group's norm is near zero.
            if len(entering) or self._penalty.widths.max() > 1:
                self._sweep(alpha, entering)
        warn("The lasso did not converge, so its coefficients are approximate. Raise alpha.")

    def falls(self, alpha: float, allowed: Array) -> Array:
        """Find the path's slopes, and how far alpha must fall for each group to bend it."""
        coef, norms = self.coef.copy(), self.norms.copy()
        least = alpha - entry_tolerance(alpha)
        edge = np.flatnonzero(allowed & (norms == 0) & (self.sizes >= least))
        for group in map(self._group, edge.tolist()):  # It starts along its gradient.
            coef[group] = 1e-9 * self._gradient[group]
        kernels.norms(self._penalty, coef, norms)
        members = (self.free | (norms > 0)).nonzero()[0]
        side, (change, drift, falls) = np.empty(len(members)), np.zeros((3, len(coef)))
        # With no gradient and an alpha of -1, this is the penalty's derivative.
        kernels.imbalance(self._penalty, -1.0, members, coef, norms, change, side)
        change[members] = linalg.lapack.dpotrs(self._factor(alpha, members, coef).T, side, 1)[0]
        kernels.predict(self._design, change, self._bent[0])
        kernels.bend(self._design, self._hessian_fitted, self._bent[0])
        kernels.products(self._design, self._all, self._bent[0], drift)
        kernels.falls(self._penalty, alpha, coef, change, self._gradient, drift, falls)
        self._line, falls[edge] = (alpha, change, coef), np.inf
        return np.asarray(falls)

    def advance(self, alpha: float) -> None:
        """Follow the slopes of the last `falls` to `alpha`, as a start for `solve`."""
        start, change, goal = self._line
        kernels.advance(self._penalty, change, start - alpha, goal)
        self._descend(alpha, goal)

    def _set(self, coef: Array) -> None:
        self.coef, self.norms = coef, np.empty(len(coef))
        self._fitted, self.residuals = (np.empty(len(self._design.target)) for _ in range(2))
        kernels.predict(self._design, coef, self._fitted)
        self._loss = kernels.evaluate(self._design, self._fitted, self.residuals)
        self._cost = kernels.norms(self._penalty, coef, self.norms)

    def _measure(self) -> None:
        kernels.products(self._design, self._all, self.residuals, self._gradient)
        #: At each of the `heads`, the alpha below which the group's gradient is too large.
        self.sizes = np.empty(len(self.coef))
        kernels.norms(self._penalty, self._gradient, self.sizes)
        self.sizes *= self._per_weight

    def _descend(self, alpha: float, goal: Array) -> bool:
        """Halve the step to `goal` until the objective is no higher. True if it was taken whole."""
        start, before = self.coef, self._loss + alpha * self._cost
        self._set(goal)
        while self._loss + alpha * self._cost > before + TOLERANCE:
            self._set((start + self.coef) / 2)
        return self.coef is goal

    def _newton(self, alpha: float) -> bool:
        """Step with one Hessian, leaving zeros alone. True if that reached their optimum."""
        members, factor, last = (self.free | (self.norms > 0)).nonzero()[0], None, np.inf
        side, step = np.empty((2, len(members)))
        while True:
            kernels.products(self._design, members, self.residuals, self._gradient)
            error = kernels.imbalance(
                self._penalty, alpha, members, self.coef, self.norms, self._gradient, side
            )
            if not TOLERANCE < error <= _SLOW * last:
                return error <= TOLERANCE
            factor = self._factor(alpha, members, self.coef) if factor is None else factor
            goal, last = self.coef.copy(), error
            kernels.newton_step(self._penalty, members, factor, side, step, goal)
            if not self._descend(alpha, goal):
                return False

    def _entering(self, alpha: float, allowed: Array | bool) -> Array:
        """The zero groups that most break their condition. Of copies, only the first does."""
        breaking = (self.sizes > alpha + entry_tolerance(alpha)) & (self.norms == 0) & allowed
        if not breaking.any():
            return np.empty(0, np.intp)
        order = (self.sizes > alpha).nonzero()[0]
        order = order[best_first(self.sizes[order])]
        if not self._penalty.ridge:
            order = order[np.diff(self.sizes[order], prepend=np.inf) < -TIE]
        return np.asarray(order[breaking[order]][: 30 + np.count_nonzero(self.norms)])

    def _sweep(self, alpha: float, entering: Array) -> None:
        moving, goal = self.free | (self.norms > 0), self.coef.copy()
        for head in entering:
            moving[self._group(head)] = True
        members = moving.nonzero()[0]
        hessian = self._hessian_of(members)[np.ix_(members, members)]
        steps = np.empty(len(members))
        kernels.sweep(self._penalty, alpha, members, hessian, self._gradient[members], steps, goal)
        self._descend(alpha, goal)

    def _group(self, head: int) -> slice:
        return slice(head, head + self._penalty.widths[head])

    def _hessian_of(self, members: Array) -> Array:
        """The loss's Hessian, in which at least the entries among `members` are filled in."""
        if len(new := members[~self._known[members]]):
            known = self._known.nonzero()[0]
            listed, fitted = np.concatenate([known, new]), self._hessian_fitted
            kernels.extend_hessian(
                self._design, fitted, listed, len(known), self._bent, self._hessian
            )
            self._known[new] = True
        return self._hessian

    def _factor(self, alpha: float, members: Array, coef: Array) -> Array:
        system = np.empty((len(members),) * 2)
        kernels.assemble(self._penalty, alpha, members, self._hessian_of(members), coef, system)
        factor, failed = linalg.lapack.dpotrf(system.T, lower=1, overwrite_a=1)
        assert not failed
        return np.asarray(factor.T)
