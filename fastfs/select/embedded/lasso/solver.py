"""The exact lasso on a few columns in memory, by Newton's method.

scikit-learn's coordinate descent finds the signs in each step's quadratic problem. One linear
solution with those signs then makes the step exact, however correlated the columns are.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.linear_model import lasso_path

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse, to_dense
from fastfs.data.entries import per_entry, values_of, with_values
from fastfs.engine.resources import Resources
from fastfs.errors import warn
from fastfs.select.embedded.lasso.loss import Loss
from fastfs.select.ties import best_first

#: How far an optimality condition may be off. Features and target are in standard units.
TOLERANCE = 1e-12
_MOST_STEPS = 500
#: Dense cells that are multiplied at a time.
_BAND = 1 << 16


def entry_tolerance(alpha: float) -> float:
    """By how much a gradient must exceed `alpha` for its coefficient to leave zero."""
    return 1e-9 * alpha + 10 * TOLERANCE


@dataclass(frozen=True)
class _Curvature:
    moving: Array
    predictor: Array
    hessian: Array


class Solver:
    """Coefficients are `[column, output]`, and the first `free` columns have no penalty.

    "Gradient" here is the negative gradient of the loss, so it has the sign of its coefficient.
    """

    def __init__(self, columns: Block, free: int, loss: Loss, resources: Resources) -> None:
        self.columns, self.free, self.loss, self._resources = columns, free, loss, resources
        self._last: _Curvature | None = None

    def gradient(self, coef: Array) -> Array:
        return np.asarray(self.columns.T @ self.loss.residuals(self.columns @ coef))

    def solve(self, alpha: float, coef: Array, allowed: Array | None = None) -> Array:
        """The optimum, from `coef`. Columns that are not `allowed` stay at zero."""
        for _ in range(_MOST_STEPS):
            gradient = self.gradient(coef)
            moving, off = coef != 0, np.abs(gradient - alpha * np.sign(coef))
            moving[: self.free], off[: self.free] = True, np.abs(gradient[: self.free])
            excess = np.where(moving, 0, off - alpha - entry_tolerance(alpha))
            excess = (excess if allowed is None else excess * allowed[:, None]).ravel()
            if excess.max() <= 0 and off[moving].max() <= TOLERANCE:
                return coef
            entering = np.flatnonzero(excess > 0)
            moving.flat[entering[best_first(excess[entering])[: 30 + moving.sum()]]] = True
            hessian, goal = self._curvature(coef, moving).hessian, coef.copy()
            free = self.free * coef.shape[1]
            goal[moving] = _quadratic(hessian, gradient[moving], coef[moving], free, alpha)
            coef = self.descend(alpha, coef, goal)
        warn("The lasso did not converge, so its coefficients are approximate. Raise alpha.")
        return coef

    def slopes(self, coef: Array, signs: Array) -> tuple[Array, Array]:
        """How the coefficients with `signs`, and all gradients, change as alpha falls by 1."""
        moving, change = signs != 0, np.zeros_like(coef)
        moving[: self.free] = True
        curvature = self._curvature(coef, moving)
        change[moving] = _solved(curvature.hessian, signs[moving])
        fitted = self.columns @ change
        if self.loss.logistic:
            shares = self.loss.fitted(curvature.predictor)
            fitted = shares * (fitted - (shares * fitted).sum(1, keepdims=True))
        return change, -(self.columns.T @ (self.loss.weights * fitted))

    def descend(self, alpha: float, coef: Array, goal: Array) -> Array:
        """Halve a step from `coef` to `goal` until the objective is no higher."""

        def objective(coef: Array) -> float:
            penalty = alpha * float(np.abs(coef[self.free :]).sum())
            return self.loss.value(self.columns @ coef) + penalty

        if not self.loss.logistic or np.abs(self.columns @ (goal - coef)).max() < 0.5:
            return goal  # The quadratic model holds well enough.
        before = objective(coef)
        while objective(goal) > before + 1e-14:
            goal = (coef + goal) / 2
        return goal

    def _curvature(self, coef: Array, moving: Array) -> _Curvature:
        """The Hessian of the `moving` coefficients, or the last one if that is as good."""
        predictor, last = self.columns @ coef if self.loss.logistic else np.zeros(1), self._last
        same = last is not None and np.array_equal(last.moving, moving)
        if last is not None and same and np.abs(last.predictor - predictor).max() < 1e-4:
            return last
        places, outputs = moving.nonzero()
        self._resources.require(48 * len(places) ** 2, f"fit {len(places):,} coefficients")
        shares, samples = self.loss.fitted(predictor), self.columns.shape[0]
        own, shared = np.zeros((2, len(places), len(places)))
        cells = min(_BAND, self._resources.memory // 64)
        n_rows = samples if is_sparse(self.columns) else max(cells // len(places), len(places))
        for rows in (slice(start, start + n_rows) for start in range(0, samples, n_rows)):
            band = (self.columns if n_rows >= samples else self.columns[rows])[:, places]
            band = _scaled(band, per_entry(np.sqrt(self.loss.weights[rows, 0]), band, 0))
            if not self.loss.logistic:
                own += to_dense(band.T @ band)
            elif coef.shape[1] == 1:
                spreads = np.sqrt(shares[rows, 0] * (1 - shares[rows, 0]))
                band = _scaled(band, per_entry(spreads, band, 0))
                own += to_dense(band.T @ band)
            else:
                cell = per_entry(np.arange(band.shape[0]), band, 0), per_entry(outputs, band, 1)
                weighted = _scaled(band, shares[rows][cell])
                own += to_dense(band.T @ weighted)
                shared += to_dense(weighted.T @ weighted)
        hessian = own * (outputs[:, None] == outputs) - shared
        # Collinear columns need a ridge. It bends the steps a little, but not where they end.
        hessian[np.diag_indices_from(hessian)] += 1e-11 * own.diagonal() + 1e-15
        self._last = _Curvature(moving, predictor, hessian)
        return self._last


def _scaled(block: Block, factors: Array) -> Block:
    return with_values(block, values_of(block) * factors)


def _solved(hessian: Array, side: Array) -> Array:
    factor = linalg.cho_factor(hessian, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, side, check_finite=False))


def _quadratic(hessian: Array, gradient: Array, start: Array, free: int, alpha: float) -> Array:
    """A better point of the quadratic model than `start`: the best one with its signs."""
    penalised, coef = np.arange(len(start)) >= free, start.copy()
    kept = ~_copies(hessian, penalised & (start == 0))
    if np.count_nonzero(kept & penalised & (start == 0)) > 1:
        part = hessian[np.ix_(kept, kept)]
        coef[kept] = _coordinate_descent(part, gradient[kept], start[kept], free, alpha)
    slope = gradient - hessian @ (coef - start)
    signs = np.sign(np.where(coef != 0, coef, slope)) * penalised
    kept &= ~penalised | (coef != 0) | (np.abs(slope) > alpha)
    while True:  # Go towards the solution until a coefficient reaches zero, and drop that.
        step, slope = np.zeros_like(coef), gradient - hessian @ (coef - start) - alpha * signs
        step[kept] = _solved(hessian[np.ix_(kept, kept)], slope[kept])
        crossing = np.flatnonzero(signs * (coef + step) < 0)
        if not len(crossing):
            return np.asarray(coef + step)
        reach = -coef[crossing] / step[crossing]
        coef += reach.min() * step
        dropped = crossing[reach <= reach.min() * (1 + 1e-12)]
        coef[dropped], kept[dropped] = 0, False


def _copies(hessian: Array, entering: Array) -> Array:
    """Which of the entering columns merely repeat one that is in already, or is earlier."""
    lengths, places = np.sqrt(hessian.diagonal()), np.flatnonzero(entering)
    alike = np.abs(hessian[places]) > (1 - 1e-10) * np.outer(lengths[places], lengths)
    copies = np.zeros(len(entering), bool)
    copies[places] = (alike & (~entering | (np.arange(len(entering)) < places[:, None]))).any(1)
    return copies


def _coordinate_descent(
    hessian: Array, gradient: Array, start: Array, free: int, alpha: float
) -> Array:
    """With H = R'R, the model is least squares on R, whose last rows have no free coefficient."""
    factor = linalg.cholesky(hessian, check_finite=False)
    target = factor @ start + linalg.solve_triangular(factor, gradient, "T", check_finite=False)
    penalised = lasso_path(
        np.asfortranarray(factor[free:, free:]),
        target[free:],
        alphas=[alpha / (len(start) - free)],
        coef_init=start[free:].copy(),
        precompute=False,
        check_input=False,
        tol=1e-3,
        max_iter=100_000,
    )[1][:, 0]
    left = target[:free] - factor[:free, free:] @ penalised
    return np.append(linalg.solve_triangular(factor[:free, :free], left), penalised)
