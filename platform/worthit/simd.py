"""Building blocks for kernels that must keep a processor's vector units and memory bus busy."""

from ctypes import addressof, c_char
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16


def padded(count: int) -> int:
    """The next multiple of `LANES`."""
    return (count + LANES - 1) // LANES * LANES


def aligned_zeros(rows: int, columns: int, dtype: Any = np.float64) -> np.ndarray:
    """A matrix that starts on a cache line. For use outside kernels."""
    spare: Any = np.zeros(rows * columns + LANES, dtype)
    start = -addressof(c_char.from_buffer(spare)) % 64 // spare.itemsize
    return spare[start : start + rows * columns].reshape(rows, columns)


def frozen(values: Any, dtype: Any = None) -> np.ndarray:
    """A contiguous read-only view. numba would compile once for arrays that can be written and again for others."""
    view = np.ascontiguousarray(values, dtype).view()
    view.setflags(write=False)
    return view


@intrinsic
def pointer(typing: Any, array: Any, offset: Any) -> Any:
    """The address of an element of a contiguous array, or one further on from another address.

    Indexing it costs no test for a negative index and no reference count. The array must outlive it, as a kernel's
    arguments do and its local variables do not.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = values[0]
        if isinstance(array, types.Array):
            start = context.make_array(array)(context, builder, start).data
        return builder.gep(
            start, [context.cast(builder, values[1], signature.args[1], types.intp)], inbounds=True
        )

    return types.CPointer(array.dtype)(array, offset), build


@intrinsic
def equal_bytes(typing: Any, data: Any, start: Any, byte: Any) -> Any:
    """A number whose bit i says whether data[start + i] is this byte, for 64 contiguous bytes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, word = ir.VectorType(ir.IntType(8), 64), ir.IntType(32)
        first = builder.gep(context.make_array(data)(context, builder, values[0]).data, [values[1]])
        wanted = builder.insert_element(kind(None), values[2], word(0))
        wanted = builder.shuffle_vector(wanted, wanted, ir.VectorType(word, 64)(None))
        found = builder.load(builder.bitcast(first, kind.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_unsigned("==", found, wanted), ir.IntType(64))

    return types.uint64(data, types.intp, types.uint8), build


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def eight_bytes(typing: Any, data: Any, start: Any) -> Any:
    """data[start : start + 8] of contiguous bytes, as one little-endian number."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(context.make_array(data)(context, builder, values[0]).data, [values[1]])
        return builder.load(builder.bitcast(first, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.intp), build


@intrinsic
def call_at(typing: Any, address: Any, arguments: Any) -> Any:
    """Calls a kernel that returns nothing at its `address` for exactly these types, so it is not compiled in again."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.call_conv.get_function_type(types.none, arguments.types)
        function, given = (
            builder.inttoptr(values[0], kind.as_pointer()),
            cgutils.unpack_tuple(builder, values[1]),
        )
        status = context.call_conv.call_function(builder, function, types.none, arguments.types, given)[0]
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.void(types.int64, arguments), build


@intrinsic
def as_element(typing: Any, array: Any, number: Any) -> Any:
    """The number in the type of an array's or pointer's elements, so that float32 arithmetic stays float32."""
    return array.dtype(array, array.dtype), lambda _, __, ___, values: values[1]


@intrinsic
def per_line(typing: Any, array: Any) -> Any:
    """How many of an array's or pointer's elements fill a cache line. Unlike `itemsize`, a constant to the compiler."""
    count = 512 // array.dtype.bitwidth
    return types.intp(array), lambda context, _, __, ___: context.get_constant(types.intp, count)


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Starts to fetch the cache line at a `pointer`. Any address is harmless."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(values[0], cgutils.voidptr_t), word(0), word(3), word(1)])

    return types.void(address), build


@intrinsic
def across(typing: Any, body: Any, width: Any, arguments: Any) -> Any:
    """Calls `body(j, *arguments)` for each j below `width`, a multiple of `LANES`, that many at a time.

    No call may read what another writes. If `body` returns a tuple of floats, the result is their sums. A plain loop
    would test for overlap and end in a scalar remainder, which on short rows is most of its time.
    """
    call = typing.resolve_function_type(body, (types.intp, *arguments), {})
    sums = call.return_type if isinstance(call.return_type, types.BaseTuple) else ()

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        module, word = builder.module, ir.IntType(32)
        hints = [("llvm.loop.vectorize.width", LANES), ("llvm.loop.interleave.count", 1)]
        loop_id = ir.MDValue(module, [], name=str(len(module.metadata)))
        loop_id.operands = (
            loop_id,
            *(module.add_metadata([name, word(value)]) for name, value in hints),
            module.add_metadata(["llvm.loop.unroll.disable"]),
        )
        totals = [cgutils.alloca_once_value(builder, context.get_constant(kind, 0.0)) for kind in sums]
        count = builder.and_(values[1], values[1].type(-LANES))
        builder.assume(builder.icmp_signed(">", count, count.type(0)))
        with cgutils.for_range(builder, count) as loop:
            block = builder.block
            given = [loop.index, *cgutils.unpack_tuple(builder, values[2])]
            result = context.get_function(body, call)(builder, given)
            for instruction in block.instructions:
                if isinstance(instruction, ir.CallInstr):
                    instruction.set_metadata("llvm.mem.parallel_loop_access", loop_id)
            for index, total in enumerate(totals):
                term = builder.extract_value(result, index)
                builder.store(
                    builder.fadd(builder.load(total), term, flags=("reassoc", "contract", "nsz")), total
                )
            latch = builder.block
        latch.terminator.set_metadata("llvm.loop", loop_id)
        if sums:
            return context.make_tuple(builder, sums, [builder.load(total) for total in totals])
        return context.get_dummy_value()

    return (sums or types.void)(body, types.intp, arguments), build


@intrinsic
def _bits(typing: Any, number: Any) -> Any:
    return types.int64(types.float64), lambda _, builder, __, values: builder.bitcast(
        values[0], ir.IntType(64)
    )


@intrinsic
def _from_bits(typing: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda _, builder, __, values: builder.bitcast(
        values[0], ir.DoubleType()
    )


def exp_negative(x: float) -> float:
    """exp(x) for x ≤ 0, to 13 digits. Unlike the C library's, it can run in vector lanes."""
    x = -700.0 if x < -700.0 else x
    doublings = np.rint(x * 1.4426950408889634)
    r = x - doublings * 0.6931471805599453
    r2 = r * r
    r4 = r2 * r2
    # Taylor's series, in groups that do not wait for one another.
    low = (1.0 + r) + r2 * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + r2 * (1 / 720 + r * (1 / 5040))
    high = (1 / 40320 + r * (1 / 362880)) + r2 * (1 / 3628800 + r * (1 / 39916800))
    # Adding 2⁵² leaves a whole number in the low bits, from where it is moved into the exponent.
    power = _from_bits(_bits(doublings + (2.0**52 + 1023)) << 52)
    return (low + r4 * (middle + r4 * high)) * power


def log1p_unit(x: float) -> float:
    """log(1 + x) for x from 0 to 1, to 13 digits, in vector lanes: 2 atanh(s), halving 1 + x if it is large."""
    halved = x > 0.41421356237309503
    s = (x - 1.0 if halved else x) / (x + 3.0 if halved else x + 2.0)
    t = s * s
    tail = 1 / 9 + t * (1 / 11 + t * (1 / 13 + t * (1 / 15 + t * (1 / 17))))
    return 2.0 * s * (1.0 + t * (1 / 3 + t * (1 / 5 + t * (1 / 7 + t * tail)))) + halved * 0.6931471805599453
