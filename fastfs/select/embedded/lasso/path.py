"""Following the lasso's solution as the penalty falls, from one feature's entry to the next."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastfs._utils.types import Array
from fastfs.select.embedded.lasso.solver import TOLERANCE, Solver, entry_tolerance


@dataclass(frozen=True)
class Knot:
    """The solution at the penalty where a column enters. At the end of the path none does."""

    alpha: float
    coef: Array
    column: int | None


def knots(solver: Solver, alpha: float, coef: Array, entered: Array, end: float) -> Iterator[Knot]:
    """From the solution `coef` at `alpha` down to `end`. `entered` has the free columns too."""
    entered = entered.copy()
    while True:
        knot = _next_knot(solver, alpha, coef, entered, end)
        yield knot
        if knot.column is None:
            return
        alpha, coef, entered[knot.column] = knot.alpha, knot.coef, True


def _next_knot(solver: Solver, alpha: float, coef: Array, entered: Array, end: float) -> Knot:
    """Newton's method on alpha, within a bracket. Squared error needs a single step."""
    too_low, high = 0.0, alpha
    while True:
        gradient = solver.gradient(coef)
        on_edge = entered[:, None] & (np.abs(gradient) >= alpha - 10 * entry_tolerance(alpha))
        signs = np.sign(gradient) * (on_edge | (coef != 0))
        signs[: solver.free] = 0
        change, drift = solver.slopes(coef, signs)
        falls = _steps_to_entry(alpha, gradient, drift)
        entries = np.where(entered, np.inf, falls.min(1))
        gradient_sizes = np.where(entered, 0, np.abs(gradient).max(1))
        close = entry_tolerance(alpha) / 10
        overshot = gradient_sizes.max() > alpha + entry_tolerance(alpha)
        too_low, high = (alpha, high) if overshot else (too_low, alpha)
        if not overshot and abs(entries.min()) <= close:
            return Knot(alpha, coef, int((entries <= close).argmax()))
        if high - too_low <= close:
            nearest = gradient_sizes >= gradient_sizes.max() - TOLERANCE
            return Knot(alpha, coef, int(nearest.argmax()))
        if not overshot and alpha <= end:
            return Knot(alpha, coef, None)

        goal = alpha - entries.min()
        if not overshot:  # The slopes hold only until a coefficient reaches zero or leaves it.
            with np.errstate(all="ignore"):
                to_zero = np.where(coef * change < 0, -coef / change, alpha)
            bends = np.where(signs == 0, falls, to_zero)
            bend = max(bends[solver.free :][entered[solver.free :]].min(initial=alpha), 0)
            goal = max(goal, (alpha - bend) * (1 - 1e-5), alpha / 2 * solver.loss.logistic, end)
        if goal <= too_low or goal > high + close:
            goal = (too_low + high) / 2
        guess = coef + (alpha - goal) * change
        guess[signs * guess < 0] = 0
        alpha, coef = goal, solver.solve(goal, solver.descend(goal, coef, guess), entered)


def _steps_to_entry(alpha: float, gradient: Array, drift: Array) -> Array:
    """How far alpha must fall for each column to enter; infinite for a copy of an active column."""
    falls = np.full(gradient.shape, np.inf)
    for sign in (1, -1):
        closing = 1 + sign * drift
        meets = closing > 1e-6
        falls[meets] = np.minimum(falls[meets], (alpha - sign * gradient[meets]) / closing[meets])
    return falls
