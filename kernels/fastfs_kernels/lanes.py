"""Explicit SIMD for kernels: eight numbers in a register, on any processor that LLVM knows.

Lanes take `+ - * & | ^ << >>` and comparisons, with other lanes of their type or with a number
on the right. With the JIT off they are NumPy arrays of length eight, and the Python body of
each function below runs: that is its definition.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from fastfs_kernels.jit import Array, Function, Integer

LANES = 8
Lanes: TypeAlias = Any


class _LanesType(types.Type):
    def __init__(self, scalar: Any) -> None:
        self.scalar = scalar
        super().__init__(f"Lanes({scalar})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        vector = ir.VectorType(manager.lookup(lanes.scalar).get_value_type(), LANES)
        super().__init__(manager, lanes, vector)


class _Call:
    """What the code generator of one call needs."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type
        self.vector = context.get_value_type(self.result)

    def lanes(self, position: int, like: _LanesType) -> Any:
        """An argument as lanes, repeating it if it is a number."""
        value, given = self.values[position], self.types[position]
        if isinstance(given, _LanesType):
            return value
        empty = ir.Constant(self.context.get_value_type(like), None)
        scalar = self.context.cast(self.builder, value, given, like.scalar)
        first = self.builder.insert_element(empty, scalar, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))

    def address(self, *, checked: bool = True) -> Any:
        """Where the lanes at `array[index]`, the first two arguments, lie."""
        context, builder, array_type = self.context, self.builder, self.types[0]
        array = context.make_array(array_type)(context, builder, self.values[0])
        index = context.cast(builder, self.values[1], self.types[1], types.intp)
        if checked and context.enable_boundscheck:
            for end in (index, builder.add(index, index.type(LANES - 1))):
                cgutils.do_boundscheck(context, builder, end, array.nitems)
        vector = context.get_value_type(_LanesType(array_type.dtype))
        return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


def _teach(function: Any, arity: int, result: Any, generate: Callable[[_Call], Any]) -> None:
    """Give Numba the result type and the code of a function, with no compiling of its own."""
    type_callable(function)(lambda _: result)
    first = _LanesType if function.__module__ == "_operator" else types.Any
    lower_builtin(function, first, *[types.Any] * (arity - 1))(lambda *call: generate(_Call(*call)))


def _primitive(result: Any, generate: Callable[[_Call], Any]) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        if not numba.config.DISABLE_JIT:
            _teach(function, cast(Any, function).__code__.co_argcount, result, generate)
        return function

    return register


def _is_float(lanes: _LanesType) -> bool:
    return isinstance(lanes.scalar, types.Float)


def _arithmetic(on_integers: str, on_floats: str = "") -> Callable[[_Call], Any]:
    def generate(call: _Call) -> Any:
        instruction = getattr(call.builder, on_floats if _is_float(call.result) else on_integers)
        return instruction(call.values[0], call.lanes(1, call.result))

    return generate


def _comparison(sign: str) -> Callable[[_Call], Any]:
    def generate(call: _Call) -> Any:
        compare = call.builder.icmp_signed
        if _is_float(call.types[0]):
            compare = call.builder.fcmp_unordered if sign == "!=" else call.builder.fcmp_ordered
        return compare(sign, call.values[0], call.lanes(1, call.types[0]))

    return generate


def _extreme(sign: str) -> Callable[[_Call], Any]:
    def generate(call: _Call) -> Any:
        first_wins = _comparison(sign)(call)
        return call.builder.select(first_wins, call.values[0], call.lanes(1, call.result))

    return generate


def _same(left: Any, right: Any) -> Any:
    fits = left == right or isinstance(right, types.Number)
    return left if isinstance(left, _LanesType) and fits else None


def _mask(left: Any, right: Any) -> Any:
    return _same(left, right) and _LanesType(types.boolean)


for _name, *_instructions in (
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("and_", "and_"),
    ("or_", "or_"),
    ("xor", "xor"),
    ("lshift", "shl"),
    ("rshift", "ashr"),
):
    _teach(getattr(operator, _name), 2, _same, _arithmetic(*_instructions))
for _name, _sign in (("eq", "=="), ("ne", "!="), ("lt", "<"), ("ge", ">=")):
    _teach(getattr(operator, _name), 2, _mask, _comparison(_sign))


@_primitive(
    lambda array, at: _LanesType(array.dtype), lambda c: c.builder.load(c.address(), align=1)
)
def load(array: Array, at: int) -> Lanes:
    """Eight adjacent values of a contiguous 1-D array."""
    return array[at + np.arange(LANES)]


def _store(call: _Call) -> Any:
    call.builder.store(call.values[2], call.address(), align=1)
    return call.context.get_dummy_value()


@_primitive(lambda array, at, lanes: types.none if lanes.scalar == array.dtype else None, _store)
def store(array: Array, at: int, lanes: Lanes) -> None:
    array[at + np.arange(LANES)] = lanes


def _prefetch(call: _Call) -> Any:
    address = call.builder.bitcast(call.address(checked=False), cgutils.voidptr_t)
    flags = [ir.IntType(32)(flag) for flag in (0, 2, 1)]  # To read, into level 2, as data.
    signature = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
    function = cgutils.get_or_insert_function(call.builder.module, signature, "llvm.prefetch.p0")
    call.builder.call(function, [address, *flags])
    return call.context.get_dummy_value()


@_primitive(lambda array, at: types.none, _prefetch)
def prefetch(array: Array, at: Integer) -> None:
    """Ask for a cache line ahead of its use. Harmless out of bounds."""


@_primitive(lambda number: _LanesType(number), lambda call: call.lanes(0, call.result))
def repeat(number: Any) -> Lanes:
    return np.full(LANES, number)


@_primitive(_same, _extreme("<"))
def least(left: Lanes, right: Lanes) -> Lanes:
    return choose(left < right, left, right)


@_primitive(_same, _extreme(">"))
def greatest(left: Lanes, right: Lanes) -> Lanes:
    return choose(left > right, left, right)


def _interleave(call: _Call) -> Any:
    picks = [side * LANES + lane for lane in range(LANES) for side in (0, 1)]
    halves = [ir.VectorType(ir.IntType(32), LANES)(picks[at : at + LANES]) for at in (0, LANES)]
    shuffled = [call.builder.shuffle_vector(*call.values, half) for half in halves]
    return call.context.make_tuple(call.builder, call.result, shuffled)


@_primitive(lambda left, right: types.UniTuple(left, 2), _interleave)
def interleave(left: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
    """`left[0], right[0], left[1], ...`, in two halves."""
    first, second = np.stack([left, right], axis=1).reshape(2, LANES)
    return first, second


def _choose(call: _Call) -> Any:
    return call.builder.select(call.values[0], call.values[1], call.lanes(2, call.result))


@_primitive(lambda mask, chosen, other: _same(chosen, other), _choose)
def choose(mask: Lanes, chosen: Lanes, other: Lanes) -> Lanes:
    return np.asarray(np.where(mask, chosen, other), chosen.dtype)


def _convert(call: _Call) -> Any:
    source, target, builder = call.types[0], call.result, call.builder
    if _is_float(source):
        instruction = builder.fpext if _is_float(target) else builder.fptosi
    elif _is_float(target):
        instruction = builder.sitofp
    else:
        instruction = builder.zext if source.scalar == types.boolean else builder.trunc
    return call.values[0] if source == target else instruction(call.values[0], call.vector)


@_primitive(lambda lanes, dtype: _LanesType(dtype.instance_type), _convert)
def convert(lanes: Lanes, dtype: Any) -> Lanes:
    """Lanes as `np.int32` or `np.float64`. Floats made integers must be in range."""
    return lanes.astype(dtype)


def _magnitude(call: _Call) -> Any:
    bits = call.builder.bitcast(call.values[0], call.vector)
    return call.builder.and_(bits, call.vector([call.result.scalar.maxval] * LANES))


@_primitive(lambda lanes: _LanesType(types.Integer(f"int{lanes.scalar.bitwidth}")), _magnitude)
def magnitude_bits(lanes: Lanes) -> Lanes:
    """The bits of each float's absolute value, as an integer. They sort as the values do."""
    return np.abs(lanes).view(f"i{lanes.itemsize}")


def _fractional(call: _Call) -> Any:
    value = call.values[0]
    name = f"llvm.floor.v{LANES}f{call.types[0].scalar.bitwidth}"
    signature = ir.FunctionType(value.type, [value.type])
    floor = cgutils.get_or_insert_function(call.builder.module, signature, name)
    return call.builder.fcmp_ordered("<", call.builder.call(floor, [value]), value)


@_primitive(lambda lanes: _LanesType(types.boolean), _fractional)
def fractional(lanes: Lanes) -> Lanes:
    return np.floor(lanes) < lanes
