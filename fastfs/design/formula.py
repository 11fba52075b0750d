"""Model formulas, which formulaic multiplies out and encodes. It evaluates none of their text."""

import re
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.categories import Categories, as_numbers, refuse_stray_text
from fastfs.data.dataset import Dataset
from fastfs.design.covariates import Covariate, warn_of_slope
from fastfs.design.expression import Expression
from fastfs.design.linear_model import check_size
from fastfs.errors import InputError, listing, unknown

_MOST_PRODUCTS = 10_000


@dataclass(frozen=True)
class Term:
    """One term of a formula, such as `age` or `genotype:treatment`."""

    parsed: Any
    #: The annotations that it uses, and of those the ones that no transform wraps.
    annotations: list[str]
    bare: list[str]
    #: As `covariates` would spell it, if it is one annotation, bare or within C() or I().
    spelled: str | None
    #: Its factors that are calls or arithmetic, by their text.
    calls: dict[str, Expression]

    @classmethod
    def of(cls, parsed: Any) -> Self:
        bare = [each.expr for each in parsed.factors if each.eval_method.value == "lookup"]
        calls = {
            f.expr: Expression(f.expr) for f in parsed.factors if f.eval_method.value == "python"
        }
        names = list(dict.fromkeys([*bare, *(n for e in calls.values() for n in e.annotations)]))
        if not names:
            raise InputError(f"The term {str(parsed)!r} of the design names no annotation.")
        spelled = None
        if len(parsed.factors) == len(names) == 1:
            text = parsed.factors[0].expr.replace("`", "")
            spelled = text if text in (names[0], f"C({names[0]})", f"I({names[0]})") else None
        return cls(parsed, names, bare, spelled, calls)

    @property
    def name(self) -> str:
        return ":".join(each.expr for each in self.parsed.factors)

    @property
    def looked_up(self) -> Any:
        """For formulaic: the term with a name to look up in place of each call."""
        from formulaic.parser import types

        return types.Term(
            types.Factor(each.expr, eval_method="lookup") if each.expr in self.calls else each
            for each in self.parsed.factors
        )


@dataclass(frozen=True)
class Formula:
    terms: list[Term]
    intercept: bool

    @classmethod
    def of(cls, text: object) -> Self:
        if not isinstance(text, str):
            raise InputError("design must be a formula, such as '~ C(batch) + condition'.")
        try:
            parsed = _parse(text)
        except Exception as error:  # formulaic's parser lets many kinds escape.
            cause = re.split(r"\.?\n", str(error))[0].rstrip(".")
            raise InputError(f"Cannot read the design {text!r}: {cause}.") from None
        terms = [Term.of(each) for each in parsed if each.degree]
        if not terms:
            raise InputError(f"The design {text!r} has no term to test.")
        return cls(terms, len(terms) < len(parsed))

    @property
    def annotations(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term.annotations))

    def term(self, name: object) -> Term:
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
        wanted = formulaic.Formula([*["1"] * intercept, *(term.looked_up for term in terms)])
        try:
            with np.errstate(all="ignore"):
                calls = {text: e.compute(frame) for t in terms for text, e in t.calls.items()}
                if any(prod(_width(calls[c]) for c in t.calls) > _MOST_PRODUCTS for t in terms):
                    raise InputError(f"a term has over {_MOST_PRODUCTS:,} columns.")
                matrix = wanted.get_model_matrix(frame, context=calls, na_action="ignore")
        except Exception as error:  # A transform may raise anything at the arguments it is given.
            raise InputError(f"Cannot evaluate the design: {error}") from error
        found = {}
        for term in terms:
            own = matrix.iloc[:, matrix.model_spec.term_indices[term.looked_up]]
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


def _width(value: Any) -> int:
    """How many columns a transform made."""
    return len(value) if isinstance(value, dict) else prod(np.shape(value)[1:])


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
                refuse_stray_text(found)
            columns[name] = pd.Categorical.from_codes(found.codes, pd.Index(found.levels, object))
        else:
            columns[name] = numbers
            if bare:
                warn_of_slope(name, numbers)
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


def _parse(text: str) -> Any:
    import formulaic
    from formulaic.parser import DefaultFormulaParser
    from formulaic.parser.algos import tokenize

    # formulaic runs the calls on the left of a ~ while it parses, so it must never see any.
    tokens = list(tokenize(text))
    operators = "".join(each.token for each in tokens[1:] if each.kind.value == "operator")
    if "~" in operators or "|" in operators or any(each.token == "~" for each in tokens[1:]):
        raise InputError(
            "it must be one-sided and in one part, such as '~ batch + condition', as each feature "
            "is the response"
        )
    if _most_terms(DefaultFormulaParser().get_ast(text)) > _MOST_PRODUCTS:
        raise InputError(f"it multiplies out to over {_MOST_PRODUCTS:,} terms")
    return formulaic.SimpleFormula(list(formulaic.Formula(text)))


def _most_terms(node: Any) -> float:
    """A bound on the terms that a node of formulaic's syntax tree multiplies out to."""
    if not hasattr(node, "operator"):
        return 1
    sizes, symbol = [_most_terms(each) for each in node.args], node.operator.symbol
    if symbol in ("**", "^"):
        power = getattr(node.args[1], "token", "")
        if not power.isdecimal():
            raise InputError(f"{symbol} must be followed by a whole number")
        return float(min(max(sizes[0], 2), _MOST_PRODUCTS) ** min(int(power), 20))
    return float(prod(sizes) * (symbol in ("*", ":")) + sum(sizes) * (symbol != ":"))
