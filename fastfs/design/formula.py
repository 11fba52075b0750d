"""Model formulas, read by formulaic. A formula runs no code but the listed transforms."""

import ast
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastfs.data.categories import Categories, as_numbers, warn_of_stray_text
from fastfs.data.dataset import Dataset
from fastfs.design.covariates import Covariate, warn_if_numbered
from fastfs.design.linear_model import check_size
from fastfs.errors import InputError, listing, unknown
from fastfs.types import Array

_NUMPY = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
_CODINGS = ("treatment", "SAS", "sum", "helmert", "diff", "poly")
_TRANSFORMS = {
    *("C", "I", "Q", "center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc"),
    *("log", "log2", "log10", "exp", "exp2", "exp10"),
    *("Treatment", "Sum", "Helmert", "Diff", "Poly"),
    *(f"np.{name}" for name in _NUMPY),
    *(f"contr.{name}" for name in _CODINGS),
}
_QUOTED = re.compile(r"`([^`]*)`")


@dataclass(frozen=True)
class Term:
    """One term of a formula, such as `age` or `genotype:treatment`."""

    parsed: Any
    #: The annotations that it uses, and of those the ones that no transform wraps.
    annotations: list[str]
    bare: list[str]
    #: As `covariates` would spell it, if it is one annotation, bare or within C() or I().
    spelled: str | None

    @classmethod
    def of(cls, parsed: Any) -> Self:
        bare = [each.expr for each in parsed.factors if each.eval_method.value == "lookup"]
        calls = [each.expr for each in parsed.factors if each.eval_method.value == "python"]
        names = list(dict.fromkeys([*bare, *(n for call in calls for n in _annotations(call))]))
        spelled = None
        if len(parsed.factors) == len(names) == 1:
            text = parsed.factors[0].expr.replace("`", "")
            spelled = text if text in (names[0], f"C({names[0]})", f"I({names[0]})") else None
        return cls(parsed, names, bare, spelled)

    @property
    def name(self) -> str:
        return ":".join(each.expr for each in self.parsed.factors)


@dataclass(frozen=True)
class Formula:
    terms: list[Term]
    intercept: bool

    @classmethod
    def of(cls, text: Any) -> Self:
        import formulaic
        from formulaic.errors import FormulaicError

        if not isinstance(text, str):
            raise InputError("design must be a formula, such as '~ C(batch) + condition'.")
        try:
            parsed = formulaic.Formula(text)
        except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
            cause = re.split(r"\.?\n", str(error))[0].rstrip(".")
            raise InputError(f"Cannot read the design {text!r}: {cause}.") from None
        if not isinstance(parsed, formulaic.SimpleFormula):
            raise InputError(
                f"The design {text!r} must be one-sided and in one part, such as "
                "'~ batch + condition': each feature is the response."
            )
        terms = [Term.of(each) for each in parsed if each.degree]
        if not terms:
            raise InputError(f"The design {text!r} has no term to test.")
        return cls(terms, len(terms) < len(parsed))

    @property
    def annotations(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term.annotations))

    def term(self, name: Any) -> Term:
        """The term so called, whatever the order of its parts; by default the last."""
        if name is None:
            return self.terms[-1]
        parts = _parts(str(name))
        for spelling in (lambda term: term.name, lambda term: ":".join(term.annotations)):
            found = [term for term in self.terms if _parts(spelling(term)) == parts]
            if len(found) == 1:
                return found[0]
        raise unknown("term", name, [term.name for term in self.terms])

    def stands_alone(self, term: Term) -> bool:
        """Whether it is a plain covariate, which needs no columns from formulaic."""
        return term.spelled is not None and not any(
            term.annotations[0] in other.annotations for other in self.terms if other is not term
        )

    def columns(self, dataset: Dataset, intercept: bool) -> dict[str, Covariate]:
        """The terms that do not stand alone, as numbers with NaN where any is missing.

        A term of one column takes that column's name, which tells its levels.
        """
        import formulaic

        terms = [term for term in self.terms if not self.stands_alone(term)]
        if not terms:
            return {}
        frame = _complete_cases(terms, dataset)
        wanted = formulaic.Formula([*["1"] * intercept, *(term.parsed for term in terms)])
        try:
            with np.errstate(all="ignore"):
                matrix = wanted.get_model_matrix(frame, context={}, na_action="ignore")
        except Exception as error:  # A transform may raise anything at the arguments it is given.
            raise InputError(f"Cannot evaluate the design: {error}") from error
        found = {}
        for term in terms:
            own = matrix.iloc[:, matrix.model_spec.term_indices[term.parsed]]
            values = own.to_numpy(float).T
            if count := np.count_nonzero(~np.isfinite(values).all(axis=0)):
                raise InputError(f"The term {term.name} is not finite in {count:,} of the samples.")
            spread = np.full((len(values), dataset.shape[0]), np.nan)
            spread[:, frame.index] = values
            found[term.name] = Covariate(own.columns[0] if len(values) == 1 else term.name, spread)
        return found

    def is_factor(self, name: str, dataset: Dataset) -> bool:
        wrapped = re.compile(rf"\bC\(`?{re.escape(name)}`?[,)]")
        numbers = as_numbers(dataset.annotation(name))
        return numbers is None or any(wrapped.search(term.name) for term in self.terms)

    def cells(self, term: Term, dataset: Dataset) -> Categories | None:
        """Each sample's combination of the factors in a term, if it has any."""
        factors = [
            Categories.of(dataset.annotation(name), name).in_own_order()
            for name in term.annotations
            if self.is_factor(name, dataset)
        ]
        if not factors:
            return None
        table = np.array([each.codes for each in factors])
        known, codes = (table >= 0).all(axis=0), np.full(table.shape[1], -1, np.int32)
        combinations, codes[known] = np.unique(table[:, known], axis=1, return_inverse=True)
        levels = [
            ":".join(str(each.levels[code]) for each, code in zip(factors, cell, strict=True))
            for cell in combinations.T
        ]
        return Categories(levels, codes, ":".join(each.what for each in factors))


def _parts(name: str) -> list[str]:
    return sorted(re.sub(r"[`\s]", "", name).split(":"))


def _complete_cases(terms: list[Term], dataset: Dataset) -> Any:
    """The terms' annotations in the samples that have them all, indexed by position."""
    import pandas as pd

    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for term in terms for name in term.annotations):
        values = dataset.annotation(name)
        numbers: Array | None = as_numbers(values)
        bare = any(name in term.bare for term in terms)
        if numbers is None:
            found = Categories.of(values, name).in_own_order()
            if bare:
                warn_of_stray_text(found)
            columns[name] = pd.Categorical.from_codes(found.codes, pd.Index(found.levels, object))
        else:
            columns[name] = numbers
            if bare:
                warn_if_numbered(name, numbers)
    frame = pd.DataFrame(columns).dropna()
    if not len(frame):
        raise InputError(f"No sample has all of {listing(columns)}.")
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    for term in terms:
        factors = [n for n in term.annotations if frame[n].dtype == "category" or "C(" in term.name]
        width = np.prod([frame[name].nunique() for name in factors], dtype=float)
        check_size({term.name: int(width) - 1}, len(frame))
    return frame


def _annotations(expression: str) -> list[str]:
    """The annotations in a factor such as `log(dose + 1)`. Anything but arithmetic is refused."""
    quoted = _QUOTED.findall(expression)
    places = iter(range(len(quoted)))
    source = _QUOTED.sub(lambda _: f"_quoted_{next(places)}", expression)

    def names(node: ast.AST) -> list[str]:
        match node:
            case ast.Name(id=name) if name.startswith("_quoted_") and name[8:].isdecimal():
                return quoted[int(name[8:]) :][:1]
            case ast.Name() | ast.Attribute() if ast.unparse(node) in _TRANSFORMS - {"C", "I", "Q"}:
                return []
            case ast.Name(id=name):
                return [name]
            case ast.Constant():
                return []
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))], keywords=[]):
                return [name]
            case ast.Call() if ast.unparse(node.func) in _TRANSFORMS - {"Q"}:
                arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
                return [name for each in arguments for name in names(each)]
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [name for each in items for name in names(each)]
            case ast.UnaryOp(operand=operand):
                return names(operand)
            case ast.Compare():
                return [name for each in (node.left, *node.comparators) for name in names(each)]
            case ast.BinOp():
                found = names(node.left) + names(node.right)
                if found or isinstance(node.op, ast.Add | ast.Sub | ast.Div):  # No 9**9**9.
                    return found
        raise InputError(
            f"A design may hold annotations, arithmetic on them, and the transforms "
            f"{', '.join(sorted(_TRANSFORMS))}, but not {ast.unparse(node)!r}. Put the name of an "
            "annotation in backticks if it has a dot, a space or a sign."
        )

    try:
        return names(ast.parse(source.strip(), mode="eval").body)
    except SyntaxError as error:
        raise InputError(f"Cannot read {expression!r} in the design: {error.msg}.") from None
