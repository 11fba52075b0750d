"""The factors of a formula that are calls or arithmetic, such as `log(dose + 1)`.

Formulas come from configuration files and web forms, so none of their text reaches `eval`. The one
walk that accepts a node of the syntax tree also says how to compute it, from the tables here.
"""

import ast
import operator
import re
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from fastfs.errors import InputError

#: From a table of annotations to a value.
Compute = Callable[[Any], Any]

_NUMPY = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
_CURVES = ("poly", "bs", "cr", "cs", "cc")
_CODINGS = (
    *("Treatment", "Sum", "Helmert", "Diff", "Poly"),
    *(f"contr.{name}" for name in ("treatment", "SAS", "sum", "helmert", "diff", "poly")),
)
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.Pow: operator.pow, ast.BitAnd: operator.and_, ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}  # fmt: skip
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
#: A string, or a name in backticks.
_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`([^`]*)`""")
_MOST_DEGREES = 100


class Expression:
    """`compute` gives its value, from a DataFrame of its `annotations`."""

    def __init__(self, text: str) -> None:
        self.annotations: list[str] = []
        self._quoted: dict[str, str] = {}
        try:
            tree = ast.parse(_QUOTED.sub(self._stand_in, text).strip(), mode="eval")
            self.compute = self._read(tree.body)
        except (SyntaxError, RecursionError) as error:
            raise InputError(f"Cannot read {text!r} in the design: {error.args[0]}.") from None

    def _stand_in(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        self._quoted[name := f"_quoted_{len(self._quoted)}"] = match[1]
        return f" {name} "

    def _annotation(self, name: str) -> Compute:
        self.annotations.append(name)
        return operator.itemgetter(name)

    def _read(self, node: ast.expr, coding: bool = False) -> Compute:
        """Only where C takes its `coding` is a name such as Treatment not an annotation."""
        match node:
            case ast.Name() | ast.Attribute() if coding and ast.unparse(node) in _CODINGS:
                return lambda _: _transforms()[ast.unparse(node)]
            case ast.Name(id=name):
                return self._annotation(self._quoted.get(name, name))
            case ast.Constant(value=int() | float() | str() | None as value):
                return lambda _: value
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))], keywords=[]):
                return self._annotation(name)
            case ast.Call(keywords=keywords) if (name := ast.unparse(node.func)) in _transforms():
                named = {key.arg: key.value for key in keywords if key.arg and key.arg[0] != "_"}
                if len(named) == len(keywords):
                    return self._call(_transforms()[name], node.args, named, name == "C")
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return self._call(lambda *values: list(values), items, {})
            case ast.UnaryOp(op=sign) if type(sign) in _OPERATORS:
                return self._call(_OPERATORS[type(sign)], [node.operand], {})
            case ast.Compare(ops=[test], comparators=[right]) if type(test) in _OPERATORS:
                return self._call(_OPERATORS[type(test)], [node.left, right], {})
            case ast.BinOp(op=op) if type(op) in _ARITHMETIC:
                before = len(self.annotations)
                found = self._call(partial(_arithmetic, type(op)), [node.left, node.right], {})
                if len(self.annotations) > before or not isinstance(op, ast.Pow):  # No 9**9**9.
                    return found
        raise InputError(
            f"A design may hold annotations, arithmetic on them, and the transforms "
            f"{', '.join(sorted([*_transforms(), 'Q']))}, but not {ast.unparse(node)!r}. Put the "
            "name of an annotation in backticks if it has a dot, a space or a sign."
        )

    def _call(
        self,
        function: Callable[..., Any],
        arguments: list[ast.expr],
        keywords: dict[str, ast.expr],
        coded: bool = False,
    ) -> Compute:
        placed = [self._read(node, coded and at == 1) for at, node in enumerate(arguments)]
        named = {key: self._read(node, key == "contrasts") for key, node in keywords.items()}
        return lambda frame: function(
            *(each(frame) for each in placed), **{key: each(frame) for key, each in named.items()}
        )


def _arithmetic(op: type, *operands: Any) -> Any:
    """Constants become floats, as Python's whole numbers, strings and lists grow without bound."""
    numbers = (x if hasattr(x, "dtype") and np.ndim(x) else np.float64(x) for x in operands)
    return _ARITHMETIC[op](*numbers)


def _curve(name: str, transform: Callable[..., Any], x: Any, /, *rest: Any, **named: Any) -> Any:
    sizes = [*rest[:1], *rest[2:3] * (name == "bs"), named.get("df"), named.get("degree")]
    if any(size is not None and np.any(np.float64(size) > _MOST_DEGREES) for size in sizes):
        raise InputError(f"A curve may have at most {_MOST_DEGREES} degrees of freedom.")
    return transform(x, *rest, **named)


@cache
def _transforms() -> dict[str, Callable[..., Any]]:
    from formulaic.transforms import TRANSFORMS

    found = {f"np.{name}": getattr(np, name) for name in _NUMPY}
    found["exp10"] = partial(np.power, 10.0)  # formulaic's is x ** 10.
    found |= {name: partial(_curve, name, TRANSFORMS[name]) for name in _CURVES}
    plain = ("C", "I", "center", "scale", "standardize", "log", "log2", "log10", "exp", "exp2")
    for name in (*plain, *_CODINGS):
        first, *rest = name.split(".")
        found[name] = reduce(getattr, rest, TRANSFORMS[first])
    return found
