"""The operations of `simd` as LLVM vector instructions, which map to the processor's own registers."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

from pcqa.runtime import simd
from pcqa.runtime.simd import LANE_COUNT

Emitter = Callable[..., Any]

_DOUBLES = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_BITS = ir.VectorType(ir.IntType(1), LANE_COUNT)


class _Vector(types.Type):
    """The Numba type of eight numbers, or of a mask."""


_NUMBERS, _MASK = _Vector("Lanes"), _Vector("Mask")
register_model(_Vector)(lambda dmm, t: models.PrimitiveModel(dmm, t, _BITS if t == _MASK else _DOUBLES))


def _cast_argument(context: Any, builder: Any, value: Any, actual: Any, expected: Any) -> Any:
    if isinstance(actual, _Vector):
        return value
    if expected is types.Array:
        assert actual.dtype == types.float64
        return context.make_array(actual)(context, builder, value).data
    if expected != _NUMBERS:
        return context.cast(builder, value, actual, expected)
    number = context.cast(builder, value, actual, types.float64)
    first = builder.insert_element(_DOUBLES(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANE_COUNT)(None))


def _create_lowering(parameters: list[Any], emit: Emitter) -> Emitter:
    def emit_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = zip(values, signature.args, parameters, strict=True)
        emitted = emit(builder, *(_cast_argument(context, builder, *argument) for argument in arguments))
        return context.get_dummy_value() if signature.return_type == types.none else emitted

    return emit_call


def _define_function(function: Any, parameters: list[Any], result: Any, emit: Emitter) -> None:
    """Lower `function` to `emit(builder, *arguments)`, with the arguments cast to `parameters`."""
    type_callable(function)(lambda _: lambda a, b=None, c=None: result)
    lower_builtin(function, types.VarArg(types.Any))(_create_lowering(parameters, emit))


def _define_operators(operators: list[Any], operand: _Vector, result: _Vector, emit: Emitter) -> None:
    for function in operators:
        type_callable(function)(lambda _: lambda left, right: result if operand in (left, right) else None)
        for pair in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
            lower_builtin(function, *pair)(_create_lowering([operand, operand], emit))


def _create_comparison(symbol: str) -> Emitter:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


def _create_selection(symbol: str) -> Emitter:
    return lambda builder, left, right: builder.select(builder.fcmp_ordered(symbol, left, right), left, right)


def _create_intrinsic_call(name: str) -> Emitter:
    kind, symbol = ir.FunctionType(_DOUBLES, [_DOUBLES]), f"llvm.{name}.v{LANE_COUNT}f64"
    return lambda builder, lanes: builder.call(get_or_insert_function(builder.module, kind, symbol), [lanes])


def _emit_bitmask(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(LANE_COUNT)), ir.IntType(64))


def _emit_load(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(data, [index]), _DOUBLES.as_pointer()), align=8)


def _emit_store(builder: Any, data: Any, index: Any, lanes: Any) -> None:
    builder.store(lanes, builder.bitcast(builder.gep(data, [index]), _DOUBLES.as_pointer()), align=8)


def _emit_insertion(builder: Any, lanes: Any, lane: Any, number: Any) -> Any:
    return builder.insert_element(lanes, number, lane)


_define_operators([operator.add, operator.iadd], _NUMBERS, _NUMBERS, ir.IRBuilder.fadd)
_define_operators([operator.sub, operator.isub], _NUMBERS, _NUMBERS, ir.IRBuilder.fsub)
_define_operators([operator.mul, operator.imul], _NUMBERS, _NUMBERS, ir.IRBuilder.fmul)
_define_operators([operator.truediv, operator.itruediv], _NUMBERS, _NUMBERS, ir.IRBuilder.fdiv)
_define_operators([operator.lt], _NUMBERS, _MASK, _create_comparison("<"))
_define_operators([operator.le], _NUMBERS, _MASK, _create_comparison("<="))
_define_operators([operator.gt], _NUMBERS, _MASK, _create_comparison(">"))
_define_operators([operator.eq], _NUMBERS, _MASK, _create_comparison("=="))
_define_operators([operator.and_], _MASK, _MASK, ir.IRBuilder.and_)
_define_operators([operator.or_], _MASK, _MASK, ir.IRBuilder.or_)
_define_function(simd.broadcast_scalar, [_NUMBERS], _NUMBERS, lambda _, lanes: lanes)
_define_function(simd.select_min, [_NUMBERS, _NUMBERS], _NUMBERS, _create_selection("<"))
_define_function(simd.select_max, [_NUMBERS, _NUMBERS], _NUMBERS, _create_selection(">"))
_define_function(simd.select_lanes, [_MASK, _NUMBERS, _NUMBERS], _NUMBERS, ir.IRBuilder.select)
_define_function(simd.compute_sqrt, [_NUMBERS], _NUMBERS, _create_intrinsic_call("sqrt"))
_define_function(simd.compute_abs, [_NUMBERS], _NUMBERS, _create_intrinsic_call("fabs"))
_define_function(simd.to_bitmask, [_MASK], types.int64, _emit_bitmask)
_define_function(simd.count_bits, [types.int64], types.int64, ir.IRBuilder.ctpop)
_define_function(simd.load_lanes, [types.Array, types.int64], _NUMBERS, _emit_load)
_define_function(simd.store_lanes, [types.Array, types.int64, _NUMBERS], types.none, _emit_store)
_define_function(simd.extract_lane, [_NUMBERS, types.int64], types.float64, ir.IRBuilder.extract_element)
_define_function(simd.insert_lane, [_NUMBERS, types.int64, types.float64], _NUMBERS, _emit_insertion)
