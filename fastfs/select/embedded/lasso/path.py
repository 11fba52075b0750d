"""Following the lasso's solution as the penalty falls, from one feature's entry to the next."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastfs._utils.types import Array
from fastfs.select.embedded.lasso.solver import TOLERANCE, Solver, entry_tolerance


@dataclass(frozen=True)
class Knot:
    """The solution, among the features that have entered, where just one other is due."""

    alpha: float
    coef: Array
    residuals: Array
    #: The first coefficient of the group that is due. None at the end of the path.
    head: int | None
    #: A penalty at which no other feature is due.
    above: float


def knots(
    solver: Solver, start: Knot, features: Array, entered: Array, wanted: int, end: float
) -> Iterator[Knot]:
    """The next `wanted` knots above `end`. `features` and `entered` are for each coefficient.

    The order of entry needs only some penalty between one entry and the next, which takes one
    step. The last knot lies exactly at its entry.
    """
    knot, entered = start, entered.copy()
    for left in range(wanted, 0, -1):
        yield (knot := _next_knot(solver, knot, entered, end, exact=left == 1))
        if knot.head is None:
            return
        entered |= features == features[knot.head]


def _next_knot(solver: Solver, last: Knot, entered: Array, end: float, exact: bool) -> Knot:
    """Newton's method on alpha, within a bracket."""
    alpha, solved, too_low, high = last.alpha, last.head is None, 0.0, last.above
    waiting, inside = (solver.heads & ~entered).nonzero()[0], (solver.heads & entered).nonzero()[0]
    while True:
        sizes, close = solver.sizes[waiting], entry_tolerance(alpha) / 10
        due = waiting[sizes > alpha + 10 * close]
        if solved and len(due) == 1 and not exact:
            return Knot(alpha, solver.coef, solver.residuals, int(due[0]), high)
        if solved:
            too_low, high = (alpha, high) if len(due) else (too_low, alpha)
        falls = solver.falls(alpha, entered)
        entries = falls[waiting]
        first, second = np.partition(np.append(entries, [np.inf] * 2), 1)[:2].tolist()
        if solved and not len(due) and first <= close:
            head = int(waiting[(entries <= close).argmax()])
            return Knot(alpha, solver.coef, solver.residuals, head, high)
        if solved and len(due) and high - too_low <= close:
            head = int(waiting[(sizes >= sizes.max() - TOLERANCE).argmax()])
            return Knot(alpha, solver.coef, solver.residuals, head, high)
        if solved and not len(due) and alpha <= end:
            return Knot(alpha, solver.coef, solver.residuals, None, high)

        goal = alpha - first
        if not exact and first < alpha:
            goal -= min(second - first, alpha / 50) / 4
        if first > 0:  # The slopes hold only until a coefficient reaches zero or leaves it.
            bend = max(falls[inside].min(initial=alpha), 0)
            goal = max(goal, (alpha - 1.05 * bend) * (1 - 1e-5), alpha / 2, end)
        if goal <= too_low or goal > high + close:
            goal = (too_low + high) / 2
        solver.advance(goal)
        solver.solve(goal, entered)
        alpha, solved = goal, True
