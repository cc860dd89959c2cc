"""Machine operations that Numba has no words for."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from beamcli.kernels.support.jit import I32, I64, Span, element_pointer


@intrinsic
def peek(typing: Any, data: Any, offset: Any, scalar: Any) -> Any:
    """`peek(bytes, offset, np.float32)` reads a number that need not be aligned."""
    result = scalar.instance_type

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointee = context.get_data_type(result)
        pointer = element_pointer(context, builder, data, args[0], args[1], pointee, result.bitwidth // 8)
        return builder.load(pointer, align=1)

    return result(data, types.int64, scalar), generate


@intrinsic
def poke(typing: Any, data: Any, offset: Any, value: Any) -> Any:
    """`poke(bytes, offset, np.float32(x))` writes a number that need not be aligned."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = element_pointer(context, builder, data, args[0], args[1], args[2].type, value.bitwidth // 8)
        builder.store(args[2], pointer, align=1)
        return context.get_dummy_value()

    return types.none(data, types.int64, value), generate


@intrinsic
def reinterpret(typing: Any, value: Any, scalar: Any) -> Any:
    """`reinterpret(np.uint32(x), np.float32)` reads the same bits as another type of that width."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(scalar.instance_type))

    return scalar.instance_type(value, scalar), generate


@intrinsic
def span_at(typing: Any, address: Any, length: Any, scalar: Any) -> Any:
    """The `length` numbers at an address that Python has handed over."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, [builder.inttoptr(args[0], cgutils.voidptr_t), args[1]])

    return Span(scalar.instance_type)(types.int64, types.int64, scalar), generate


@intrinsic
def prefetch(typing: Any, span: Any, index: Any) -> Any:
    """Starts loading an element into the cache. An index outside the span is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        size = context.get_abi_sizeof(context.get_data_type(span.dtype))
        pointer = builder.gep(builder.extract_value(args[0], 0), [builder.mul(args[1], I64(size))])
        prototype = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(function, [pointer, I32(0), I32(3), I32(1)])
        return context.get_dummy_value()

    return types.none(span, types.int64), generate


@intrinsic
def count_ones(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_one(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit of a number that is not zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@intrinsic
def call_back(typing: Any, address: Any, first: Any, second: Any) -> Any:
    """Calls a C function `int64 (int64, int64)`, such as a ctypes callback."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.call(
            builder.inttoptr(args[0], ir.FunctionType(I64, [I64, I64]).as_pointer()), args[1:]
        )

    return types.int64(types.int64, types.int64, types.int64), generate
