"""A numba number that is eight floats at once, so that one pass gives a value and its gradient.

Compiled code treats *lanes* as a float: ``+ - * /``, ``abs``, ``math.sqrt`` and ``math.log`` act
on each lane with one vector instruction. ``zeros(n)`` is an array of them. Plain loops over eight
columns would do the same, but LLVM vectorises few of them, and they bury the formulas.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8

Lanes = Any
LaneArray = Any

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_BYTES = 8 * WIDTH

builtin: Callable[[Any], Any] = intrinsic
"""Callers leave out the first argument, which is numba's."""


class _LanesType(types.Type):
    pass


class _ArrayType(types.Type):
    pass


_lanes, _array = _LanesType("skts.lanes"), _ArrayType("skts.lane_array")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


@register_model(_ArrayType)
class _ArrayModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("owner", types.MemInfoPointer(types.voidptr)), ("data", types.CPointer(_lanes))]
        super().__init__(manager, kind, [*members, ("size", types.intp)])


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Lanes as they are, or a number copied to every lane."""
    if kind == _lanes:
        return value
    return repeated(builder, context.cast(builder, value, kind, types.float64), _VECTOR)


def repeated(builder: Any, number: Any, vector: Any) -> Any:
    """A vector of this LLVM type, with the number in every place."""
    first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _call_llvm(builder: Any, name: str, result: Any, value: Any) -> Any:
    kind = ir.FunctionType(result, [_VECTOR])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, [value])


def _define_operator(function: Any, instruction: str) -> None:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (_widen(context, builder, *pair) for pair in zip(args, signature.args))
        return getattr(builder, instruction)(left, right, flags=["contract"])

    type_callable(function)(lambda _: lambda a, b: _lanes if _lanes in (a, b) else None)
    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(function, *kinds)(lower)


def _define_function(function: Any, name: str) -> None:
    type_callable(function)(lambda _: lambda a: _lanes if a == _lanes else None)
    lower_builtin(function, _LanesType)(
        lambda context, builder, signature, args: _call_llvm(builder, name, _VECTOR, args[0])
    )


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)
for _function, _name in (abs, "fabs"), (math.sqrt, "sqrt"), (math.log, "log"):
    _define_function(_function, _name)

type_callable(operator.getitem)(
    lambda _: lambda a, i: {_array: _lanes, _lanes: types.float64}.get(a)
)
type_callable(operator.setitem)(lambda _: lambda a, i, value: types.none if a == _array else None)


def _address(context: Any, builder: Any, array: Any, index: Any) -> Any:
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, builder.extract_value(array, 2))
    return builder.gep(builder.extract_value(array, 1), [index], inbounds=True)


@lower_builtin(operator.getitem, _LanesType, types.Integer)
def _read_lane(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_element(*args)


@lower_builtin(operator.getitem, _ArrayType, types.Integer)
def _read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, *args))


@lower_builtin(operator.setitem, _ArrayType, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = _widen(context, builder, args[2], signature.args[2])
    builder.store(value, _address(context, builder, *args[:2]))
    return context.get_dummy_value()


@builtin
def zeros(typing: Any, size: Any) -> Any:
    """An array of ``size`` lanes. Negative indices do not wrap."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        n_bytes, overflows = cgutils.muladd_with_overflow(
            builder, args[0], args[0].type(_BYTES), args[0].type(0)
        )
        with builder.if_then(overflows, likely=False):
            context.call_conv.return_user_exc(builder, MemoryError, ())
        array = cgutils.create_struct_proxy(_array)(context, builder)
        array.owner = owner = context.nrt.meminfo_alloc_aligned(builder, n_bytes, _BYTES)
        data = context.nrt.meminfo_data(builder, owner)
        cgutils.memset(builder, data, n_bytes, 0)
        array.data = builder.bitcast(data, _VECTOR.as_pointer())
        array.size = args[0]
        return array._getvalue()

    return _array(types.intp), lower


@builtin
def spread(typing: Any, number: Any) -> Any:
    """Lanes that all hold ``number``."""
    return _lanes(types.float64), lambda context, builder, signature, args: _widen(
        context, builder, args[0], types.float64
    )


@builtin
def with_lane(typing: Any, lanes: Any, lane: Any, number: Any) -> Any:
    """``lanes`` with one of them replaced by ``number``."""
    return _lanes(
        _lanes, types.intp, types.float64
    ), lambda context, builder, signature, args: builder.insert_element(args[0], args[2], args[1])


@builtin
def largest(typing: Any, lanes: Any) -> Any:
    """The largest lane that is not NaN."""
    return types.float64(_lanes), lambda context, builder, signature, args: _call_llvm(
        builder, "vector.reduce.fmax", ir.DoubleType(), args[0]
    )
