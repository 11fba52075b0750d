"""What Numba needs to compile `lanes`: their type, and a way to give a function its LLVM code."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from fastfs_kernels.jit import Function

LANES = 8


class LanesType(types.Type):
    def __init__(self, scalar: Any, count: int = LANES) -> None:
        self.scalar, self.count = scalar, count
        super().__init__(f"Lanes({scalar}, {count})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        vector = ir.VectorType(manager.lookup(lanes.scalar).get_value_type(), lanes.count)
        super().__init__(manager, lanes, vector)


class Call:
    """What the code generator of one call needs."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type
        self.vector = context.get_value_type(self.result)

    def lanes(self, position: int, like: LanesType) -> Any:
        """An argument as lanes, repeating it if it is a number."""
        value, own_type = self.values[position], self.types[position]
        if isinstance(own_type, LanesType):
            return value
        return self.repeated(
            self.context.cast(self.builder, value, own_type, like.scalar), like.count
        )

    def repeated(self, scalar: Any, count: int = LANES) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, count), None)
        first = self.builder.insert_element(empty, scalar, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), count)(None))

    def integer(self, position: int) -> Any:
        value, own_type = self.values[position], self.types[position]
        return self.context.cast(self.builder, value, own_type, types.intp)

    def element(self, index: Any, *, checked: bool = True) -> Any:
        """The address of one element of the array that is the first argument."""
        field = partial(self.context.data_model_manager[self.types[0]].get, self.builder)
        if checked and self.context.enable_boundscheck:
            size = field(self.values[0], "nitems")
            cgutils.do_boundscheck(self.context, self.builder, index, size)
        return self.builder.gep(field(self.values[0], "data"), [index])

    def address(self, count: int) -> Any:
        """Where the lanes at `array[index]`, the first two arguments, lie."""
        index = self.integer(1)
        if self.context.enable_boundscheck:
            self.element(self.builder.add(index, index.type(count - 1)))
        vector = self.context.get_value_type(LanesType(self.types[0].dtype, count))
        return self.builder.bitcast(self.element(index), vector.as_pointer())

    def elements(self) -> list[Any]:
        """The addresses of `array[places]`, the first two arguments. Places are not negative."""
        places = (self.lane(self.values[1], lane) for lane in range(LANES))
        return [self.element(self.builder.zext(place, cgutils.intp_t)) for place in places]

    def clamped(self, count: Any, step: Any) -> list[Any]:
        """The addresses of `count` values from `array[index]` on. The last fills the lanes left."""
        builder, numbers = self.builder, ir.VectorType(count.type, LANES)
        # Worked out as lanes. As eight numbers they would crowd the registers of the loop around.
        last, steps = (self.repeated(each) for each in (builder.sub(count, count.type(1)), step))
        lanes = numbers(list(range(LANES)))
        nearest = builder.select(builder.icmp_signed("<", lanes, last), lanes, last)
        places = builder.add(self.repeated(self.integer(1)), builder.mul(nearest, steps))
        return [self.element(self.lane(places, lane)) for lane in range(LANES)]

    def lane(self, lanes: Any, number: int) -> Any:
        return self.builder.extract_element(lanes, cgutils.int32_t(number))

    def read(self, addresses: list[Any]) -> Any:
        lanes = ir.Constant(self.vector, None)
        for lane, address in enumerate(addresses):
            value = self.builder.load(address)
            lanes = self.builder.insert_element(lanes, value, cgutils.int32_t(lane))
        return lanes

    def write(self, addresses: list[Any], lanes: Any) -> None:
        """Where addresses repeat, the first lane wins."""
        for lane in reversed(range(LANES)):
            self.builder.store(self.lane(lanes, lane), addresses[lane])

    def intrinsic(self, name: str, *operands: Any) -> Any:
        """Call one of LLVM's functions on lanes of floats."""
        vector, bits = operands[0].type, self.types[0].scalar.bitwidth
        signature = ir.FunctionType(vector, [vector] * len(operands))
        name = f"llvm.{name}.v{LANES}f{bits}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, operands)


def register(function: Any, arity: int, result: Any, generate: Callable[[Call], Any]) -> None:
    """Give Numba the result type and the code of a function, with no compiling of its own."""
    type_callable(function)(lambda _: result)
    first = LanesType if function.__module__ == "_operator" else types.Any

    @lower_builtin(function, first, *[types.Any] * (arity - 1))  # type: ignore[untyped-decorator]
    def lower(context: Any, *call: Any) -> Any:
        value = generate(Call(context, *call))
        return context.get_dummy_value() if value is None else value


def primitive(result: Any, generate: Callable[[Call], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        if not numba.config.DISABLE_JIT:
            register(function, cast(Any, function).__code__.co_argcount, result, generate)
        return function

    return decorate
