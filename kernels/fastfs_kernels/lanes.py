"""Explicit SIMD for kernels: eight numbers in a register, on any processor that LLVM knows.

Lanes take `+ - * / & | ^ << >>` and comparisons, with other lanes of their type or with a number
on the right. With the JIT off they are NumPy arrays of length eight, and the Python body of
each function below runs: that is its definition.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from fastfs_kernels.jit import Array, Integer
from fastfs_kernels.lowering import LANES as LANES
from fastfs_kernels.lowering import Call, LanesType, primitive, register

#: How far ahead of its reads a kernel should `prefetch`.
BYTES_AHEAD = 3072
Lanes: TypeAlias = Any


def _is_float(lanes: LanesType) -> bool:
    return isinstance(lanes.scalar, types.Float)


def _arithmetic(on_integers: str, on_floats: str = "") -> Callable[[Call], Any]:
    def generate(call: Call) -> Any:
        instruction = getattr(call.builder, on_floats if _is_float(call.result) else on_integers)
        return instruction(call.values[0], call.lanes(1, call.result))

    return generate


def _comparison(sign: str) -> Callable[[Call], Any]:
    def generate(call: Call) -> Any:
        compare = call.builder.icmp_signed
        if _is_float(call.types[0]):
            compare = call.builder.fcmp_unordered if sign == "!=" else call.builder.fcmp_ordered
        return compare(sign, call.values[0], call.lanes(1, call.types[0]))

    return generate


def _extreme(sign: str) -> Callable[[Call], Any]:
    def generate(call: Call) -> Any:
        if call.result == types.intp:
            pair = call.integer(0), call.integer(1)
            return call.builder.select(call.builder.icmp_signed(sign, *pair), *pair)
        first_wins = _comparison(sign)(call)
        return call.builder.select(first_wins, call.values[0], call.lanes(1, call.result))

    return generate


def _same(left: Any, right: Any) -> Any:
    fits = left == right or isinstance(right, types.Number | types.Boolean)
    return left if isinstance(left, LanesType) and fits else None


def _same_or_integer(left: Any, right: Any) -> Any:
    integers = isinstance(left, types.Integer) and isinstance(right, types.Integer)
    return types.intp if integers else _same(left, right)


def _mask(left: Any, right: Any) -> Any:
    return _same(left, right) and LanesType(types.boolean)


for _name, *_instructions in (
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", "", "fdiv"),
    ("and_", "and_"),
    ("or_", "or_"),
    ("xor", "xor"),
    ("lshift", "shl"),
    ("rshift", "ashr"),
):
    register(getattr(operator, _name), 2, _same, _arithmetic(*_instructions))
for _name, _sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    register(getattr(operator, _name), 2, _mask, _comparison(_sign))


def _loaded(array: Any, at: Any = None) -> Any:
    return LanesType(array.dtype)


def _stored(array: Any, at: Any, lanes: Any) -> Any:
    return types.none if _same(_loaded(array), lanes) else None


def _load(call: Call) -> Any:
    return call.builder.load(call.address(call.result.count), align=1)


def _store(call: Call) -> None:
    lanes = call.lanes(2, _loaded(call.types[0]))
    call.builder.store(lanes, call.address(lanes.type.count), align=1)


@primitive(_loaded, _load)
def load(array: Array, at: int) -> Lanes:
    """Eight adjacent values of a contiguous 1-D array."""
    return array[at + np.arange(LANES)]


@primitive(_stored, _store)
def store(array: Array, at: int, lanes: Lanes) -> None:
    array[at + np.arange(LANES)] = lanes


@primitive(lambda array, at: LanesType(array.dtype, 2 * LANES), _load)
def load_two_rows(array: Array, at: int) -> Lanes:
    """Sixteen values. They take arithmetic, `least`, `greatest`, `convert` and the next two."""
    return array[at + np.arange(2 * LANES)]


@primitive(lambda array, at, like: LanesType(array.dtype, like.count), _load)
def load_rows(array: Array, at: int, like: Lanes) -> Lanes:
    """One row of eight values or two, as many as `like` has."""
    return array[at + np.arange(len(like))]


@primitive(lambda array, at, rows: types.none, _store)
def store_rows(array: Array, at: int, rows: Lanes) -> None:
    array[at + np.arange(len(rows))] = rows


def _load_some(call: Call) -> Any:
    builder, count, step = call.builder, call.integer(2), call.integer(3)
    full = builder.icmp_signed(">=", count, count.type(LANES))
    adjacent = builder.and_(full, builder.icmp_signed("==", step, step.type(1)))
    lanes = cgutils.alloca_once(builder, call.vector)
    with builder.if_else(adjacent, likely=True) as (at_once, one_by_one):
        with at_once:
            builder.store(_load(call), lanes)
        with one_by_one:
            builder.store(call.read(call.clamped(count, step)), lanes)
    return builder.load(lanes)


@primitive(lambda array, at, count, step: _loaded(array), _load_some)
def load_some(array: Array, at: int, count: int, step: int) -> Lanes:
    """Values `step` apart. If `count` is below eight, the last one fills the other lanes."""
    return array[at + np.minimum(np.arange(LANES), count - 1) * step]


def _store_some(call: Call) -> None:
    count = call.integer(3)
    full = call.builder.icmp_signed(">=", count, count.type(LANES))
    with call.builder.if_else(full, likely=True) as (at_once, one_by_one):
        with at_once:
            _store(call)
        with one_by_one:
            call.write(call.clamped(count, count.type(1)), call.lanes(2, _loaded(call.types[0])))


@primitive(lambda array, at, lanes, count: _stored(array, at, lanes), _store_some)
def store_some(array: Array, at: int, lanes: Lanes, count: int) -> None:
    """Store the first `count` lanes, or all eight."""
    array[at + np.arange(LANES)[:count]] = np.broadcast_to(lanes, LANES)[:count]


@primitive(_loaded, lambda call: call.read(call.elements()))
def gather(array: Array, places: Lanes) -> Lanes:
    return array[places]


@primitive(_stored, lambda call: call.write(call.elements(), call.values[2]))
def scatter(array: Array, places: Lanes, lanes: Lanes) -> None:
    """Store at eight different places."""
    array[places] = lanes


def _add_at(call: Call) -> None:
    builder, lanes = call.builder, call.lanes(2, _loaded(call.types[0]))
    for lane, address in enumerate(call.elements()):
        builder.store(builder.add(builder.load(address), call.lane(lanes, lane)), address)


@primitive(_stored, _add_at)
def add_at(array: Array, places: Lanes, lanes: Lanes) -> None:
    """Add to eight places of an array of integers."""
    np.add.at(array, places, lanes)


def _prefetch(call: Call) -> None:
    address = call.builder.bitcast(call.element(call.integer(1), checked=False), cgutils.voidptr_t)
    flags = [ir.IntType(32)(flag) for flag in (0, 2, 1)]  # To read, into level 2, as data.
    signature = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
    function = cgutils.get_or_insert_function(call.builder.module, signature, "llvm.prefetch.p0")
    call.builder.call(function, [address, *flags])


@primitive(lambda array, at: types.none, _prefetch)
def prefetch(array: Array, at: Integer) -> None:
    """Ask for a cache line ahead of its use, into level 2. Harmless out of bounds."""


@primitive(lambda number: LanesType(number), lambda call: call.lanes(0, call.result))
def repeat(number: Any) -> Lanes:
    return np.full(LANES, number)


@primitive(
    lambda first: LanesType(types.int32),
    lambda call: call.builder.add(call.lanes(0, call.result), call.vector(list(range(LANES)))),
)
def count_from(first: int) -> Lanes:
    """`first, first + 1, ...` as `np.int32`."""
    return np.arange(first, first + LANES, dtype=np.int32)


@primitive(_same_or_integer, _extreme("<"))
def least(left: Lanes, right: Lanes) -> Lanes:
    """Of lanes, or of two integers, where it compiles sooner than `min`. NaN gives `right`."""
    return np.asarray(np.where(left < right, left, right))[()]


@primitive(_same_or_integer, _extreme(">"))
def greatest(left: Lanes, right: Lanes) -> Lanes:
    return np.asarray(np.where(left > right, left, right))[()]


def _any_lane(call: Call) -> Any:
    bits = call.builder.bitcast(call.values[0], ir.IntType(LANES))
    return call.builder.icmp_unsigned("!=", bits, bits.type(0))


@primitive(lambda mask: types.boolean, _any_lane)
def any_lane(mask: Lanes) -> bool:
    return bool(mask.any())


@primitive(
    lambda lanes, number: lanes.scalar,
    lambda call: call.builder.extract_element(call.values[0], call.integer(1)),
)
def lane_of(lanes: Lanes, number: int) -> Any:
    return lanes[number]


@primitive(
    lambda left, right, onto: left,
    lambda call: call.intrinsic("fmuladd", *(call.lanes(at, call.result) for at in range(3))),
)
def multiply_add(left: Lanes, right: Lanes, onto: Lanes) -> Lanes:
    """Rounded once, on processors that can."""
    return left * right + onto


def _interleave(call: Call) -> Any:
    picks = [side * LANES + lane for lane in range(LANES) for side in (0, 1)]
    halves = [ir.VectorType(ir.IntType(32), LANES)(picks[at : at + LANES]) for at in (0, LANES)]
    shuffled = [call.builder.shuffle_vector(*call.values, half) for half in halves]
    return call.context.make_tuple(call.builder, call.result, shuffled)


@primitive(lambda left, right: types.UniTuple(left, 2), _interleave)
def interleave(left: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
    """`left[0], right[0], left[1], ...`, in two halves."""
    first, second = np.stack([left, right], axis=1).reshape(2, LANES)
    return first, second


def _choose(call: Call) -> Any:
    return call.builder.select(call.values[0], call.values[1], call.lanes(2, call.result))


@primitive(lambda mask, chosen, other: _same(chosen, other), _choose)
def choose(mask: Lanes, chosen: Lanes, other: Lanes) -> Lanes:
    return np.asarray(np.where(mask, chosen, other), chosen.dtype)


def _convert(call: Call) -> Any:
    source, target, builder = call.types[0], call.result, call.builder
    if _is_float(source):
        instruction = builder.fpext if _is_float(target) else builder.fptosi
    elif _is_float(target):
        instruction = builder.sitofp if source.scalar.signed else builder.uitofp
    elif source.scalar == types.boolean:
        instruction = builder.zext
    else:
        instruction = builder.sext if target.scalar == types.int64 else builder.trunc
    return call.values[0] if source == target else instruction(call.values[0], call.vector)


@primitive(lambda lanes, dtype: LanesType(dtype.dtype, lanes.count), _convert)
def convert(lanes: Lanes, dtype: Any) -> Lanes:
    """Lanes as `np.int32`, `np.int64` or floats. Floats only widen, or become integers in range."""
    return lanes.astype(dtype)


def _magnitude(call: Call) -> Any:
    bits = call.builder.bitcast(call.values[0], call.vector)
    return call.builder.and_(bits, call.vector([call.result.scalar.maxval] * LANES))


@primitive(lambda lanes: LanesType(types.Integer(f"int{lanes.scalar.bitwidth}")), _magnitude)
def magnitude_bits(lanes: Lanes) -> Lanes:
    """The bits of each float's absolute value, as an integer. They sort as the values do."""
    return np.abs(lanes).view(f"i{lanes.itemsize}")


def _power_of_two(call: Call) -> Any:
    width = call.result.scalar.bitwidth
    bits = call.builder.bitcast(call.values[0], ir.VectorType(ir.IntType(width), LANES))
    shift = bits.type([int(np.finfo(f"float{width}").nmant)] * LANES)
    return call.builder.bitcast(call.builder.shl(bits, shift), call.vector)


@primitive(lambda lanes: lanes, _power_of_two)
def power_of_two(lanes: Lanes) -> Lanes:
    """The floats whose exponents are the last bits of these floats."""
    return (lanes.view(f"i{lanes.itemsize}") << np.finfo(lanes.dtype).nmant).view(lanes.dtype)


def _fractional(call: Call) -> Any:
    value = call.values[0]
    return call.builder.fcmp_ordered("<", call.intrinsic("floor", value), value)


@primitive(lambda lanes: LanesType(types.boolean), _fractional)
def fractional(lanes: Lanes) -> Lanes:
    return np.floor(lanes) < lanes
