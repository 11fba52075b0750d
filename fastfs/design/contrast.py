"""Contrasts: linear combinations of the classes' means, as terms of a model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastfs.data.categories import Categories
from fastfs.data.foreign import is_pandas
from fastfs.design.covariates import Covariate
from fastfs.design.target import Target
from fastfs.errors import InputError, listing, real_number, unknown
from fastfs.types import Array

_ROUNDING = 1e-9
_BACKTICKS = "Put a name in backticks if it is a number or has a space or a sign, as in `B-cell`."


@dataclass(frozen=True)
class Contrast:
    classes: list[Any]
    #: `[contrast, class]`. Several are tested jointly.
    weights: Array

    @classmethod
    def of(cls, given: Any, target: Target) -> Self:
        """From text, a mapping from class to weight, or a list of those."""
        if target.kind != "classes":
            raise InputError(f"A contrast combines classes, but {target.name} is continuous.")
        several = given if isinstance(given, list | tuple) else [given]
        rows = [row for each in several for row in _weights(each, target)]
        if not rows or not np.any(rows, axis=1).all():
            raise InputError(f"The contrast {given!r} gives no class a weight. {_BACKTICKS}")
        return cls(target.groups, np.array(rows))

    @property
    def _used(self) -> Array:
        """Which classes have a weight."""
        return np.asarray(self.weights.any(axis=0))

    @property
    def sums_to_zero(self) -> bool:
        size = np.abs(self.weights).sum(axis=1)
        return bool((np.abs(self.weights.sum(axis=1)) <= _ROUNDING * size).all())

    @property
    def sides(self) -> tuple[Any, Any] | None:
        """The reference and the positive class, if it is just their difference."""
        first = self.weights[0]
        if len(self.weights) > 1 or sorted(first[first != 0]) != [-1, 1]:
            return None
        return self.classes[first.argmin()], self.classes[first.argmax()]

    def among(self, target: Target) -> Self:
        """The same contrast over the classes that still have samples."""
        used = self._used
        if lost := [
            c for c, own in zip(self.classes, used, strict=True) if own and c not in target.groups
        ]:
            raise InputError(
                f"The contrast cannot be estimated: no samples of {listing(lost)} are left."
            )
        places = [self.classes.index(each) for each in target.groups]
        return replace(self, classes=target.groups, weights=self.weights[:, places])

    def terms(self, target: Target) -> tuple[list[Covariate], Array]:
        """The classes' means as covariates, and `[term, class]` with the contrasts as coefficients.

        The classes that it does not use keep indicators of their own, so that a feature that is
        missing in one of them still has an estimate.
        """
        from scipy.linalg import null_space

        used = self._used
        weights, centred = self.weights[:, used], self.sums_to_zero
        weights = weights[_independent(weights)]
        tested, free = np.zeros((len(weights), len(used))), []
        tested[:, used] = _cleaned(np.linalg.pinv(weights).T)
        lengths = np.linalg.norm(weights, axis=1, keepdims=True)
        constraints = np.vstack([weights / lengths, *[np.ones(used.sum())] * centred])
        if (directions := null_space(constraints).T).size:
            by_class = np.zeros((len(directions), len(used)))
            by_class[:, used] = _cleaned(directions)
            free.append(Covariate(target.name, by_class[:, target.codes]))
        if not used.all():  # The classes in use share level 0, which has no indicator.
            codes = (np.cumsum(~used) * ~used)[target.codes]
            free.append(Covariate(target.name, Categories([], codes, target.name)))
        return free, tested

    def describe(self) -> str:
        def spelled(row: Array) -> str:
            parts = (
                f"{'-' if weight < 0 else '+'} {f'{abs(weight):.4g} ' * (abs(weight) != 1)}{name}"
                for weight, name in sorted(
                    zip(row.tolist(), self.classes, strict=True), key=lambda pair: pair[0] < 0
                )
                if weight
            )
            return " ".join(parts).removeprefix("+ ")

        joint = len(self.weights) > 1
        return f"the contrast{'s' * joint} {', '.join(map(spelled, self.weights))}"


def _weights(given: Any, target: Target) -> list[Array]:
    if isinstance(given, Mapping) or is_pandas(given, "Series"):
        classes, row = (
            Categories(target.groups, target.codes, target.name),
            np.zeros(len(target.groups)),
        )
        for name, weight in given.items():
            row[classes.index(name)] += real_number(f"The weight of {name!r}", weight)
        return [row]
    if not isinstance(given, str):
        raise InputError(
            f"A contrast is text such as 'b - a', a mapping from class to weight, or a list of "
            f"those, not {given!r}."
        )
    from formulaic.errors import FormulaicError
    from formulaic.utils.constraints import LinearConstraints

    names = [str(each) for each in target.groups]
    try:
        parsed = LinearConstraints.from_spec(given, names)
    except KeyError as error:
        mistyped = unknown(f"class of {target.name}", error.args[0], names)
        odd = not all(name.isidentifier() for name in names)
        raise InputError(f"{mistyped}{f' {_BACKTICKS}' * odd}") from None
    except (FormulaicError, RuntimeError, ArithmeticError, ValueError, SyntaxError) as error:
        cause = re.split(r"\.?\n", str(error))[0].rstrip(".")
        raise InputError(f"Cannot read the contrast {given!r}: {cause}. {_BACKTICKS}") from None
    if np.any(parsed.constraint_values):
        raise InputError(
            f"The contrast {given!r} has a constant term, and may only combine classes. "
            f"{_BACKTICKS}"
        )
    return list(np.asarray(parsed.constraint_matrix, np.float64))


def _independent(rows: Array) -> list[int]:
    """All pairwise differences of three classes are two hypotheses."""
    kept: list[int] = []
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    for place in range(len(rows)):
        if np.linalg.matrix_rank(unit[[*kept, place]], tol=_ROUNDING) > len(kept):
            kept.append(place)
    return kept


def _cleaned(rows: Array) -> Array:
    """Rounding noise in place of a zero would pass for a term where only it is observed."""
    return np.where(np.abs(rows) > 1e-13 * np.abs(rows).max(axis=1, keepdims=True), rows, 0)
