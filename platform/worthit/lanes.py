"""Sixteen floats that numba kernels treat as one number.

LLVM maps them onto whatever vector registers the processor has. They support + - * /, and none of the functions
here checks bounds: the arrays are C-ordered float32 matrices whose width is a multiple of `LANES`. The functions that
take a `worthit.simd.pointer` work in the type that it points to, float32 or float64.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from worthit import simd
from worthit.simd import LANES as LANES

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_MATRIX = types.Array(types.float32, 2, "C")


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


_lanes = _LanesType(types.float32)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """A float32 matrix, widened to whole lanes, whose rows start on cache lines."""
    return simd.aligned_zeros(rows, simd.padded(columns) // 2).view(np.float32)


def aligned(matrix: np.ndarray) -> np.ndarray:
    """A copy of the matrix in `aligned_zeros`."""
    copy = aligned_zeros(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    return copy


def _address(context: Any, builder: Any, arguments: Any) -> Any:
    matrix = context.make_array(_MATRIX)(context, builder, arguments[0])
    row_start = builder.mul(arguments[1], builder.extract_value(matrix.shape, 1))
    return builder.gep(matrix.data, [builder.add(row_start, arguments[2])])


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, fastmath: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    suffix = f"v{LANES}{arguments[-1].type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments, fastmath=fastmath)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + 16]"""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(
            builder.bitcast(_address(context, builder, arguments), _VECTOR.as_pointer()), align=4
        )

    return _lanes(_MATRIX, types.intp, types.intp), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """matrix[row, column : column + 16] = value"""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        target = builder.bitcast(_address(context, builder, arguments), _VECTOR.as_pointer())
        builder.store(arguments[3], target, align=4)

    return types.void(_MATRIX, types.intp, types.intp, _lanes), emit


@intrinsic
def spread(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] in every lane."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _repeated(builder, builder.load(_address(context, builder, arguments)))

    return _lanes(_MATRIX, types.intp, types.intp), emit


@intrinsic
def repeat(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _lanes(types.float32), lambda _, builder, __, arguments: _repeated(builder, arguments[0])


@intrinsic
def root(_: Any, value: Any) -> Any:
    """The square root of each lane."""
    return _lanes(_lanes), lambda _, builder, __, arguments: _call(builder, "sqrt", _VECTOR, *arguments)


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    """The larger of each pair of lanes."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _lanes(_lanes, _lanes), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        zero = arguments[0].type.element(-0.0)
        return _call(builder, "vector.reduce.fadd", zero.type, zero, *arguments, fastmath=("reassoc",))

    return value.dtype(value), emit


@intrinsic
def any_above(_: Any, value: Any, bound: Any) -> Any:
    """Whether a lane exceeds the bound."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], _repeated(builder, arguments[1]))
        return builder.icmp_unsigned("!=", builder.bitcast(above, ir.IntType(LANES)), ir.IntType(LANES)(0))

    return types.boolean(_lanes, types.float32), emit


@intrinsic
def read(_: Any, pointer: Any, j: Any) -> Any:
    """pointer[j : j + 16]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(
            builder.bitcast(builder.gep(arguments[0], [arguments[1]]), vector.as_pointer()), align=4
        )

    return _LanesType(pointer.dtype)(pointer, types.intp), emit


@intrinsic
def write(_: Any, pointer: Any, j: Any, value: Any) -> Any:
    """pointer[j : j + 16] = value"""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        target = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), arguments[2].type.as_pointer())
        builder.store(arguments[2], target, align=4)

    return types.void(pointer, types.intp, _LanesType(pointer.dtype)), emit


@intrinsic
def repeat_as(_: Any, pointer: Any, value: Any) -> Any:
    """One number in every lane, in the pointer's type."""
    signature = _LanesType(pointer.dtype)(pointer, pointer.dtype)
    return signature, lambda _, builder, __, arguments: _repeated(builder, arguments[1])


@intrinsic
def four_totals(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The `total` of each of four, in half the instructions: every addition works on all of them."""

    def emit(context: Any, builder: Any, signature: Any, vectors: Any) -> Any:
        word = ir.IntType(32)

        def fold(left: Any, right: Any, count: int, run: int) -> Any:
            """Among the first `count` lanes of both, adds each run of lanes to the run after it."""
            firsts = [lane for lane in range(count) if lane // run % 2 == 0]
            masks = (ir.VectorType(word, len(firsts))([lane + by for lane in firsts]) for by in (0, run))
            return builder.fadd(*(builder.shuffle_vector(left, right, mask) for mask in masks))

        sums = fold(fold(vectors[0], vectors[1], 32, 8), fold(vectors[2], vectors[3], 32, 8), 32, 4)
        sums = fold(sums, sums, 16, 2)
        sums = fold(sums, sums, 8, 1)
        totals = [builder.extract_element(sums, word(lane)) for lane in range(4)]
        return context.make_tuple(builder, signature.return_type, totals)

    return types.UniTuple(a.dtype, 4)(a, b, c, d), emit


def _define(name: str, instruction: str) -> None:
    for operation in (getattr(operator, name), getattr(operator, f"i{name}")):

        @type_callable(operation)
        def _type(_: Any) -> Any:
            return lambda left, right: left if left == right and isinstance(left, _LanesType) else None

        @lower_builtin(operation, _LanesType, _LanesType)
        def _emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=("contract",))


_define("add", "fadd")
_define("sub", "fsub")
_define("mul", "fmul")
_define("truediv", "fdiv")
