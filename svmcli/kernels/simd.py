"""A Numba type for as many floats as fill four of the processor's vector registers: its lanes.

Numba's own `exp` is scalar, and it vectorises neither a search for the largest value nor a sum
kept in registers across an inner loop. With this type one loop does all three, in either float
width. Arithmetic operators work, and a scalar operand stands for a copy of itself in each lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, models, register_model, type_callable

from svmcli.kernels.definitions import LEAST_EXPONENT

intrinsic: Any = extending.intrinsic  # callers leave out the first argument
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
VECTOR_BYTES = 256 if "+avx512f" in _FEATURES else 128
EXP2_ROUNDINGS = 6  # the relative error of `exp2`, in roundings of its float width
TAG_LIMIT = 8192  # `tagged` keeps positions below this


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        scalar = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(scalar, lanes.count))


def _shuffle(builder: Any, vector: Any, positions: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(positions)), positions)
    return builder.shuffle_vector(vector, vector, mask)


def _spread(builder: Any, scalar: Any, count: int) -> Any:
    single = ir.Constant(ir.VectorType(scalar.type, 1), None)
    return _shuffle(builder, builder.insert_element(single, scalar, ir.IntType(32)(0)), [0] * count)


def _integers(vector: Any) -> Any:
    """The integer vector type of the same size."""
    return ir.VectorType(
        ir.IntType(32 if vector.type.element == ir.FloatType() else 64), vector.type.count
    )


def _lanewise(name: Any, emit: Callable[..., Any]) -> Any:
    """Teach Numba `name(a, b, ...)` on lanes and scalars; `emit` gets them all as vectors."""

    @type_callable(name)
    def typer(context: Any) -> Any:
        def result(a: Any, b: Any = None, c: Any = None, d: Any = None) -> Any:
            return next((kind for kind in (a, b, c, d) if isinstance(kind, Lanes)), None)

        return result

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        dtype, count = signature.return_type.dtype, signature.return_type.count
        vectors = [
            value
            if isinstance(kind, Lanes)
            else _spread(builder, context.cast(builder, value, kind, dtype), count)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    lower_builtin(name, Lanes, types.VarArg(types.Any))(lower)
    lower_builtin(name, types.Number, Lanes, types.VarArg(types.Any))(lower)
    return name


def _function(emit: Callable[..., Any]) -> Any:
    return _lanewise(emit, emit)


for _operator, _method in [("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")]:
    _lanewise(
        getattr(operator, _operator),
        lambda builder, a, b, method=_method: getattr(builder, method)(a, b, flags=["contract"]),
    )


@_function
def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_function
def smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_function
def magnitude(builder: Any, x: Any) -> Any:
    integers = _integers(x)
    all_but_sign = integers(2 ** (integers.element.width - 1) - 1)
    return builder.bitcast(builder.and_(builder.bitcast(x, integers), all_but_sign), x.type)


@_function
def if_equal(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("==", a, b), then, otherwise)


@_function
def exp2(builder: Any, x: Any) -> Any:
    """2**x to rounding, for x < 100. It reaches 0 before numbers turn subnormal, and slow."""
    integers = _integers(x)
    single = integers.element.width == 32
    fraction_bits, degree, least = (23, 6, -80.0) if single else (52, 12, float(LEAST_EXPONENT))
    x = larger(builder, x, x.type(least))
    # Adding this pushes the fraction out of the mantissa, leaving the nearest integer in it.
    shifter = x.type(1.5 * 2.0**fraction_bits)
    shifted = builder.fadd(x, shifter)
    rest = builder.fsub(x, builder.fsub(shifted, shifter))
    taylor = [x.type(math.log(2) ** k / math.factorial(k)) for k in range(degree + 1)]
    power = taylor.pop()
    for coefficient in reversed(taylor):
        product = builder.fmul(power, rest, flags=["contract"])
        power = builder.fadd(product, coefficient, flags=["contract"])
    exponent = builder.shl(builder.bitcast(shifted, integers), integers(fraction_bits))
    value = builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), x.type)
    return builder.fsub(value, x.type(2.0**least))


def _address(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    data = cgutils.create_struct_proxy(kind)(context, builder, value=array).data
    vector = context.get_value_type(Lanes(kind.dtype))
    return builder.bitcast(builder.gep(data, [position]), vector.as_pointer())


@intrinsic
def lanes_in(typing: Any, array: Any) -> Any:
    """How many of this array's values go at once. The compiler sees it as a constant."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.intp, Lanes(array.dtype).count)

    return types.intp(array), emit


@intrinsic
def load(typing: Any, array: Any, position: Any) -> Any:
    """Consecutive values of a contiguous array, from a position in its flattened form."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, position: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)

    return types.void(array, types.intp, Lanes(array.dtype)), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring the beginning of array[index] into cache. A hint, so any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        view = cgutils.create_struct_proxy(array)(context, builder, value=values[0])
        offset = builder.mul(values[1], builder.extract_value(view.strides, 0))
        address = cgutils.pointer_add(builder, view.data, offset, cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, every_level, data = word(0), word(3), word(1)
        builder.call(hint, [address, to_read, every_level, data])

    return types.void(array, types.intp), emit


@intrinsic
def filled(typing: Any, like: Any, value: Any) -> Any:
    """A value in every lane, in the float width of the array `like`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, values[1], signature.return_type.count)

    return Lanes(like.dtype)(like, like.dtype), emit


@intrinsic
def tagged(typing: Any, lanes: Any, first: Any) -> Any:
    """The values with their positions in their last bits, so that a maximum knows its place."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, integers = values[0], _integers(values[0])
        start = _spread(builder, builder.trunc(values[1], integers.element), lanes.count)
        positions = builder.or_(start, integers(list(range(lanes.count))))
        bits = builder.and_(builder.bitcast(vector, integers), integers(-TAG_LIMIT))
        return builder.bitcast(builder.or_(bits, positions), vector.type)

    return lanes(lanes, types.intp), emit


@intrinsic
def tag_of(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(value.bitwidth))
        return builder.zext(builder.and_(bits, bits.type(TAG_LIMIT - 1)), ir.IntType(64))

    return types.int64(value), emit


def _reduction(combine: Callable[..., Any]) -> Any:
    def reduce(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vector = values[0]
            while half := vector.type.count // 2:
                low, high = (list(range(start, start + half)) for start in (0, half))
                vector = combine(builder, *(_shuffle(builder, vector, at) for at in (low, high)))
            return builder.extract_element(vector, ir.IntType(32)(0))

        return lanes.dtype(lanes), emit

    return intrinsic(reduce)


total = _reduction(ir.IRBuilder.fadd)
largest = _reduction(larger)
