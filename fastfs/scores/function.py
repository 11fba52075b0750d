"""A user's own function as a score: `f(X, y)`, as scikit-learn's score functions are."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastfs._utils.types import Array, Block, Columns
from fastfs.data.entries import axis_sums, values_of
from fastfs.data.matrix import Matrix
from fastfs.design.design import Design, Traits
from fastfs.design.survival import survival_record
from fastfs.engine.grouping import Members
from fastfs.engine.plan import Cost
from fastfs.engine.summary import Summary
from fastfs.errors import InputError
from fastfs.scores.statistic import Statistic


class Returned(NamedTuple):
    n: Array
    #: The scores. Higher is better, so they also give a marker its direction.
    effect: Array
    p: Array | None


@dataclass(frozen=True, eq=False)
class FunctionCalls(Summary[Returned]):
    name: str
    function: Callable[..., Any]
    #: The label of each row that is used, in the matrix's order.
    y: Array | None

    @property
    def key(self) -> Hashable:
        return type(self), self.name

    def cost(self, matrix: Matrix) -> Cost:
        return Cost(48, 64, 16)  # Our copy, and a few more for the function.

    def of_block(self, block: Block, members: Members) -> Returned:
        if not self.grouping.comparisons:
            return self._call(block, self.grouping.codes, self.y)
        groups = (self.grouping.comparison(c).codes for c in range(self.grouping.comparisons))
        n, scores, p = zip(*(self._call(block, c, c[c >= 0]) for c in groups), strict=True)
        return Returned(np.hstack(n), np.hstack(scores), None if p[0] is None else np.hstack(p))

    def _call(self, block: Block, codes: Array, y: Array | None) -> Returned:
        values, n_features = block[np.flatnonzero(codes >= 0)], block.shape[1]
        missing = axis_sums(np.isnan(values_of(values)), values, 1)
        result = self.function(values, None if y is None else y.copy())
        has_p = isinstance(result, tuple) and len(result) == 2 and np.ndim(result[0]) > 0
        scores, p = result if has_p else (result, None)
        return Returned(
            values.shape[0] - missing,
            self._checked(scores, n_features),
            None if p is None else self._checked(p, n_features),
        )

    def _checked(self, returned: object, n_features: int) -> Array:
        values = np.asarray(returned)
        if values.dtype.kind not in "biuf" or values.shape not in ((n_features,), (1, n_features)):
            raise InputError(
                f"The score function {self.name!r} must return a number for each of the "
                f"{n_features:,} columns that it is given, or those and p-values. It returned "
                f"{values.dtype} of shape {values.shape}."
            )
        return values.astype(np.float64).ravel()


class UserFunction(Statistic):
    supports = Traits.CLASSES | Traits.CONTINUOUS | Traits.SURVIVAL

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        named = getattr(function, "func", function)  # A partial has its function's name.
        self.name = self.title = getattr(named, "__name__", type(named).__name__).lstrip("_")
        if self.name in ("", "n"):
            self.name = "score"
        self.function, self._has_p = function, True

    def summary(self, design: Design) -> FunctionCalls:
        target = design.target
        y, used = target.values, target.codes >= 0
        if target.events is not None:
            y = survival_record(target.events, np.asarray(y))
        elif y is None:  # Groups that were chosen are 1 and 0; other classes keep their values.
            y = target.codes if target.chosen else np.array(target.groups)[target.codes]
        return FunctionCalls(design.grouping, self.name, self.function, y[used])

    def columns(self, part: Returned) -> Columns:
        if part.p is None:
            return {self.name: part.effect}
        tested = {f"{self.name}_p": part.p, f"{self.name}_log10p": np.log10(part.p)}
        return {self.name: part.effect, **tested}

    def finish(self, columns: Columns) -> list[str]:
        self._has_p = f"{self.name}_p" in columns
        return []

    @property
    def has_p(self) -> bool:
        """Assumed until the function has been called."""
        return self._has_p
