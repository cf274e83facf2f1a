"""32 float32 numbers as one value inside Numba kernels, which keep it in vector registers.

Numba compiles a loop over 32 numbers with checks for overlap and remainders that cost more than
the arithmetic. `load` and `splat` give lanes instead, which take ``+ - * /``, and ``<`` for 1 or 0.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 32
LINE_ITEMS = 16  # four-byte numbers in a cache line

_VECTOR, _INT = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
_ROWS = types.float32[:, ::1]


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _LanesType("lanes")


def as_lanes(values: np.ndarray, filling: float = 0.0) -> np.ndarray:
    """Return rows of up to LANES values, filled up to that width."""
    rows = zero_lanes(len(values))
    rows[:, : values.shape[1]], rows[:, values.shape[1] :] = values, filling
    return rows


def zero_lanes(n_rows: int) -> np.ndarray:
    """Return n_rows x LANES zeros, with each row starting on a cache line."""
    buffer = np.zeros(n_rows * LANES + LINE_ITEMS, dtype=np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + n_rows * LANES].reshape(n_rows, LANES)


def _address(context: Any, builder: Any, rows: Any, row: Any) -> Any:
    start = context.make_array(_ROWS)(context, builder, rows).data
    return builder.gep(builder.bitcast(start, _VECTOR.as_pointer()), [row])


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


def _load(_: Any, rows: Any, row: Any) -> Any:
    """``rows[row]``, of a contiguous float32 array that is LANES wide."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, *arguments), align=4)

    return _LANES(_ROWS, types.intp), generate


def _store(_: Any, rows: Any, row: Any, lanes: Any) -> Any:
    """``rows[row] = lanes``."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, *arguments[:2]), align=4)

    return types.void(_ROWS, types.intp, _LANES), generate


def _splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _LANES(types.float32), lambda _, builder, __, arguments: _spread(builder, *arguments)


def _lane_bits(_: Any, lanes: Any) -> Any:
    """A number with a bit for each lane, from the lowest up, that is set if the lane is not 0."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        bits = builder.fcmp_ordered("!=", arguments[0], _VECTOR(None))
        return builder.zext(builder.bitcast(bits, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_LANES), generate


def _on_bits(build: Callable[..., Any]) -> Any:
    def operation(_: Any, bits: Any) -> Any:
        return types.int64(types.int64), lambda _, builder, __, given: build(builder, *given)

    return intrinsic(operation)


def _prefetch(_: Any, array: Any, item: Any) -> Any:
    """Start to fetch the cache line of ``array.flat[item]``. It may lie outside the array."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(start, arguments[1:]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INT(0), _INT(3), _INT(1)])  # read, keep, data

    return types.void(array, types.intp), generate


def _operator(python: Callable[..., Any], build: Callable[..., Any]) -> None:
    """Give a function of Python's a meaning for two lanes."""
    type_callable(python)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(python, _LANES, _LANES)(lambda _, builder, __, given: build(builder, *given))


def _either(comparison: str) -> Any:
    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *given), *given)

    def operation(_: Any, one: Any, other: Any) -> Any:
        return _LANES(_LANES, _LANES), generate

    return intrinsic(operation)


_operator(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_operator(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_operator(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_operator(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_operator(
    operator.lt, lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("<", a, b), _VECTOR)
)

maximum, minimum = _either(">"), _either("<")
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
splat: Any = intrinsic(_splat)
lane_bits: Any = intrinsic(_lane_bits)
count_bits = _on_bits(lambda builder, bits: builder.ctpop(bits))
lowest_bit = _on_bits(lambda builder, bits: builder.cttz(bits, cgutils.true_bit))
prefetch: Any = intrinsic(_prefetch)
