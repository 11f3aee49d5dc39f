"""Teaches numba to work on all nine of the usual levels at once, with vector instructions.

`EVERY_LEVEL` stands in for the last index of an array. `array[r, EVERY_LEVEL]` is then a *vector*
of nine floats, which can be stored back, and mixes with floats in arithmetic. Kernels do not use
this module, but `levels`. It follows numba's manual, "Low-level extension API".
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    overload,
    register_model,
    type_callable,
)

LANES = 9
_intrinsic: Any = intrinsic
_DOUBLE, _INT32 = ir.DoubleType(), ir.IntType(32)
_PARTS = {0: ir.VectorType(_DOUBLE, 4), 4: ir.VectorType(_DOUBLE, 4), 8: ir.VectorType(_DOUBLE, 1)}
"""By first lane. LLVM would take a single vector of nine apart at every branch."""
_VECTOR = ir.LiteralStructType(list(_PARTS.values()))
_LOG_2 = (0.6931471803691238, 1.9082149292705877e-10)
"""In two pieces. The first has so few bits that its product with a whole number is exact."""
INLINED: dict[str, Any] = {"jit_options": {"_nrt": False, "forceinline": True}, "strict": False}
"""Options for `overload`. A strict one would need annotations on its lambda too."""


class _Index(types.Type):
    """The type of EVERY_LEVEL."""


class _Vector(types.Type):
    def unify(self, typing_context: Any, other: Any) -> Any:
        """A variable may start as a float, as a sum does."""
        return self if isinstance(other, types.Float) else None


EVERY_LEVEL, VECTOR = _Index("every_level"), _Vector("levels")


@register_model(_Index)
class _IndexModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.IntType(8))


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


@_intrinsic
def all_at_once(typing_context: Any) -> Any:
    """A tuple of just EVERY_LEVEL, to loop over in place of `range(LANES)`."""
    kind = types.UniTuple(EVERY_LEVEL, 1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_tuple(builder, kind, [ir.IntType(8)(0)])

    return kind(), generate


def _joined(builder: Any, parts: Iterable[Any]) -> Any:
    return cgutils.make_anonymous_struct(builder, list(parts))


def _parts_of(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_value(vector, n) for n in range(len(_PARTS))]


@lower_cast(types.Float, _Vector)
@lower_cast(types.Integer, _Vector)
def _repeated(context: Any, builder: Any, kind: Any, _: Any, number: Any) -> Any:
    """The vector with this number in every lane."""
    number = context.cast(builder, number, kind, types.float64)
    alone = builder.insert_element(ir.VectorType(_DOUBLE, 1)(None), number, _INT32(0))
    zeros = (ir.VectorType(_INT32, part.count)(None) for part in _PARTS.values())
    return _joined(builder, (builder.shuffle_vector(alone, alone, lanes) for lanes in zeros))


def _names_vector(array: Any, index: Any) -> bool:
    """Whether these are the types of an array of floats and of an index of one of its vectors."""
    parts = getattr(index, "types", (index,))
    if not (isinstance(array, types.Array) and parts and parts[-1] == EVERY_LEVEL):
        return False
    return (array.dtype, array.layout, array.ndim) == (types.float64, "C", len(parts))


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Of each part of the vector that the first two arguments name. No index may be negative."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    row = context.get_constant(types.intp, 0)
    for axis in range(array_type.ndim - 1):
        index = builder.extract_value(arguments[1], axis)
        index = context.cast(builder, index, index_type[axis], types.intp)
        row = builder.add(builder.mul(row, builder.extract_value(array.shape, axis)), index)
    first = builder.gep(array.data, [builder.mul(row, row.type(LANES))])
    return [
        builder.bitcast(builder.gep(first, [_INT32(lane)]), part.as_pointer())
        for lane, part in _PARTS.items()
    ]


@_intrinsic
def _load(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments)
        return _joined(builder, (builder.load(address, align=8) for address in addresses))

    return VECTOR(array, index), generate


@_intrinsic
def _store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.cast(builder, arguments[2], value, VECTOR)
        addresses = _addresses(context, builder, signature, arguments)
        for part, address in zip(_parts_of(builder, vector), addresses, strict=True):
            builder.store(part, address, align=8)

    return types.void(array, index, value), generate


@overload(operator.getitem, **INLINED)
def _getitem(array: Any, index: Any) -> Any:
    if _names_vector(array, index):
        return lambda array, index: _load(array, index)
    return None


@overload(operator.setitem, **INLINED)
def _setitem(array: Any, index: Any, value: Any) -> Any:
    if _names_vector(array, index):
        return lambda array, index, value: _store(array, index, value)
    return None


def _define_binary(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let a function of two floats take a vector for either, or for both."""

    @type_callable(function)
    def typed(context: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            return VECTOR if VECTOR in (left, right) else None

        return typer

    @lower_builtin(function, _Vector, _Vector)
    @lower_builtin(function, _Vector, types.Number)
    @lower_builtin(function, types.Number, _Vector)
    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        left, right = (_parts_of(builder, context.cast(builder, *pair, VECTOR)) for pair in pairs)
        return _joined(builder, (emit(builder, *pair) for pair in zip(left, right, strict=True)))


def _define_unary(function: Any, result: Any, emit: Callable[[Any, Any], Any]) -> None:
    """Let a function of one float take a vector, and return this type."""

    @type_callable(function)
    def typed(context: Any) -> Any:
        return lambda value: result if value == VECTOR else None

    @lower_builtin(function, _Vector)
    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, _parts_of(builder, arguments[0]))


def define_reduction(function: Any, operation: Any) -> None:
    """Let a function reduce a vector by one of the _OPERATIONS, and return a float as it is."""
    combine = _OPERATIONS[operation]

    def emit(builder: Any, parts: list[Any]) -> Any:
        four = combine(builder, parts[0], parts[1])
        a, b, c, d = (builder.extract_element(four, _INT32(lane)) for lane in range(4))
        eight = combine(builder, combine(builder, a, c), combine(builder, b, d))
        return combine(builder, eight, builder.extract_element(parts[2], _INT32(0)))

    _define_unary(function, types.float64, emit)
    overload(function, **INLINED)(_unchanged_if_float)


def _unchanged_if_float(value: Any) -> Any:
    return (lambda value: value) if isinstance(value, types.Float) else None


def _chosen(comparison: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, b, a), b, a)


def _exponential(builder: Any, x: Any) -> Any:
    """exp of one part, within two units of the last place. It is 0 below -700, and wrong above 700.

    With n the whole number nearest x / log 2, exp(x) is 2**n times Taylor's series at x - n log 2.
    LLVM's own would call the C library for each lane.
    """
    integers = ir.VectorType(ir.IntType(64), x.type.count)

    def fused(a: Any, b: Any, plus: Any) -> Any:
        return _OPERATIONS[operator.add](builder, _OPERATIONS[operator.mul](builder, a, b), plus)

    # Adding this rounds a float to a whole number, and leaves that in its lowest bits.
    rounder = x.type(1.5 * 2**52)
    shifted = fused(x, x.type(1 / math.log(2)), rounder)
    n, rest = builder.fsub(shifted, rounder), x
    for piece in _LOG_2:
        rest = fused(n, x.type(-piece), rest)
    series = x.type(0.0)
    for power in range(13, -1, -1):
        series = fused(series, rest, x.type(1 / math.factorial(power)))
    exponent = builder.add(builder.bitcast(shifted, integers), integers(1023))
    two_to_n = builder.bitcast(builder.shl(exponent, integers(52)), x.type)
    is_tiny = builder.fcmp_ordered("<", x, x.type(-700.0))
    return builder.select(is_tiny, x.type(0.0), builder.fmul(series, two_to_n))


def _arithmetic(instruction: str) -> Callable[[Any, Any, Any], Any]:
    """With `contract`, a product and a sum may be one instruction."""
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


_OPERATIONS: dict[Any, Callable[[Any, Any, Any], Any]] = {
    **dict.fromkeys((operator.add, operator.iadd), _arithmetic("fadd")),
    **dict.fromkeys((operator.sub, operator.isub), _arithmetic("fsub")),
    **dict.fromkeys((operator.mul, operator.imul), _arithmetic("fmul")),
    **dict.fromkeys((operator.truediv, operator.itruediv), _arithmetic("fdiv")),
    max: _chosen(">"),
    min: _chosen("<"),
}
for _function, _emit in _OPERATIONS.items():
    _define_binary(_function, _emit)
_define_unary(
    math.exp,
    VECTOR,
    lambda builder, parts: _joined(builder, (_exponential(builder, part) for part in parts)),
)
