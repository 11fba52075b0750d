"""Contrasts: linear combinations of the classes' means, as terms of a model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Contrasts, Label
from fastfs.data.categories import Categories
from fastfs.data.foreign import is_pandas
from fastfs.design.covariates import Covariate
from fastfs.design.target import Target
from fastfs.errors import InputError, listing, real_number, unknown

_ROUNDING = 1e-9
#: A class that is only a number or signs needs its backticks.
_NO_NAME = re.compile(r"[-+]?[\d.]+|\W*")
_BACKTICKS = "Put a name in backticks if it is a number or has a space or a sign, as in `B-cell`."


@dataclass(frozen=True)
class Contrast:
    classes: list[Label]
    #: `[contrast, class]`. Several are tested jointly.
    weights: Array

    @classmethod
    def of(cls, written: Contrasts, target: Target) -> Self:
        """From text, a mapping from class to weight, or a list of those."""
        if target.kind != "classes":
            raise InputError(f"A contrast combines classes, but {target.name} is continuous.")
        several = written if isinstance(written, list | tuple) else [written]
        rows = [row for each in several for row in _weights(each, target)]
        if not rows or not np.any(rows, axis=1).all():
            raise InputError(f"The contrast {written!r} gives no class a weight. {_BACKTICKS}")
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
    def sides(self) -> tuple[Label, Label] | None:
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
        place = {name: at for at, name in enumerate(self.classes)}
        places = [place[each] for each in target.groups]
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
                f"{'-' if weight < 0 else '+'} {f'{abs(weight):.4g} ' * (abs(weight) != 1)}"
                + (f"`{name}`" if re.search(r"[-+*/]", str(name)) else str(name))
                for weight, name in sorted(
                    zip(row.tolist(), self.classes, strict=True), key=lambda pair: pair[0] < 0
                )
                if weight
            )
            return " ".join(parts).removeprefix("+ ")

        joint = len(self.weights) > 1
        return f"the contrast{'s' * joint} {', '.join(map(spelled, self.weights))}"


def _weights(written: object, target: Target) -> list[Array]:
    if isinstance(written, Mapping) or is_pandas(written, "Series"):
        classes, row = (
            Categories(target.groups, target.codes, target.name),
            np.zeros(len(target.groups)),
        )
        for name, weight in written.items():
            row[classes.index(name)] += real_number(f"The weight of {name!r}", weight)
        return [row]
    if not isinstance(written, str):
        raise InputError(
            f"A contrast is text such as 'b - a', a mapping from class to weight, or a list of "
            f"those, not {written!r}."
        )
    names = [str(each) for each in target.groups]
    readings, failure = [], None
    for text in dict.fromkeys([_with_backticks(written, names), written]):
        try:
            readings.append(Contrast(target.groups, _parse(text, written, target)))
        except InputError as error:
            failure = failure or error
    if failure and not readings:
        raise failure
    # With classes A, B and A+B, only one reading of "A+B - none" is a comparison.
    readings = [each for each in readings if each.sums_to_zero] or readings
    if not np.array_equal(readings[0].weights, readings[-1].weights):
        raise InputError(
            f"{written!r} may be {readings[0].describe()}, or {readings[1].describe()}. Say which, "
            "with each class in backticks."
        )
    weights = readings[0].weights
    if not readings[0].sums_to_zero and weights.min() < 0 < weights.max():
        raise InputError(
            f"The weights of {readings[0].describe()} do not sum to 0, so any feature far from 0 "
            "would pass. For a comparison, average each side, as in '(a + b) / 2 - c'. To test "
            "just this sum, give it as a mapping from class to weight."
        )
    return list(weights)


def _with_backticks(text: str, names: list[str]) -> str:
    """Quote the classes that are spelled out in the text, and would be read as arithmetic."""
    odd = {
        "".join(name.split()): name
        for name in names
        if not (name.isidentifier() or _NO_NAME.fullmatch(name) or "`" in name)
    }
    squeezed = "".join(text.split())
    used = sorted((name for name in odd if name in squeezed), key=len, reverse=True)
    if not used:
        return text
    spellings = "|".join(r"\s*".join(map(re.escape, name)) for name in used)

    def quoted(match: re.Match[str]) -> str:
        name = match[0] if match[0] in names else odd.get("".join(match[0].split()))
        return match[0] if name is None else f"`{name}`"

    return re.sub(rf"`[^`]*`|(?<![\w.])(?:{spellings})(?![\w.])", quoted, text)


def _parse(text: str, written: str, target: Target) -> Array:
    from formulaic.utils.constraints import LinearConstraints

    names = [str(each) for each in target.groups]
    try:
        parsed = LinearConstraints.from_spec(text, names)
        weights = np.asarray(parsed.constraint_matrix, np.float64)
    except KeyError as error:
        mistyped = unknown(f"class of {target.name}", error.args[0], names)
        odd = not all(name.isidentifier() for name in names)
        raise InputError(f"{mistyped}{f' {_BACKTICKS}' * odd}") from None
    except Exception as error:  # formulaic's parser lets many kinds escape.
        cause = re.split(r"\.?\n", str(error))[0].rstrip(".")
        raise InputError(f"Cannot read the contrast {written!r}: {cause}. {_BACKTICKS}") from None
    if np.any(parsed.constraint_values):
        raise InputError(
            f"The contrast {written!r} has a constant term, and may only combine classes. "
            f"{_BACKTICKS}"
        )
    if not np.isfinite(weights).all():
        raise InputError(f"The contrast {written!r} has a weight that is not finite.")
    if not weights.size or not weights.any(axis=1).all():
        raise InputError(f"The contrast {written!r} gives no class a weight. {_BACKTICKS}")
    return weights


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
