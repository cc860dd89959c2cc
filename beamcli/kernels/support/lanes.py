"""Thirty-two floats at a time. LLVM maps these onto whatever vector instructions the processor has.

Left to vectorise loops itself, it does nothing for rows as short as 32 columns.
"""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from beamcli.core.layouts.frames import LANES
from beamcli.kernels.support.jit import I32, I64, element_pointer

_I16 = ir.IntType(16)


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _vector(manager.lookup(lanes.dtype).get_value_type()))


def _vector(element: ir.Type) -> ir.VectorType:
    return ir.VectorType(element, LANES)


def _constant(element: ir.Type, value: float) -> ir.Constant:
    return ir.Constant(_vector(element), [value] * LANES)


def _shuffle(builder: Any, lanes: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, ir.Constant(_vector(I32), order))


def _spread(builder: Any, value: Any) -> Any:
    return _shuffle(builder, builder.insert_element(_constant(value.type, 0), value, I32(0)), [0] * LANES)


def _larger(builder: Any, first: Any, second: Any) -> Any:
    """Gives `second` if either is NaN."""
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _reduce(builder: Any, lanes: Any, combine: Any) -> Any:
    for distance in (LANES >> halvings for halvings in range(1, LANES.bit_length())):
        lanes = combine(lanes, _shuffle(builder, lanes, [lane ^ distance for lane in range(LANES)]))
    return builder.extract_element(lanes, I32(0))


def _widen(builder: Any, halves: Any) -> Any:
    """float16 bits to float32 in integer arithmetic, since not every processor can convert them."""
    floats = _vector(ir.FloatType())
    bits = builder.zext(halves, _vector(I32))
    size = builder.and_(bits, _constant(I32, 0x7FFF))
    special = builder.icmp_signed(">=", size, _constant(I32, 0x7C00))
    exponent_shift = builder.select(special, _constant(I32, 224 << 23), _constant(I32, 112 << 23))
    normal = builder.add(builder.shl(size, _constant(I32, 13)), exponent_shift)
    tiny = builder.fmul(builder.sitofp(size, floats), _constant(floats.element, 2.0**-24))
    is_tiny = builder.icmp_signed("<", size, _constant(I32, 0x400))
    unsigned = builder.select(is_tiny, builder.bitcast(tiny, bits.type), normal)
    return builder.bitcast(
        builder.or_(unsigned, builder.shl(builder.xor(bits, size), _constant(I32, 16))), floats
    )


@intrinsic
def load(typing: Any, span: Any, start: Any) -> Any:
    """The lanes from `start`, with -inf past the span's end. A uint16 span holds float16."""
    is_half = span.dtype == types.uint16

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_data_type(span.dtype)
        remaining = builder.sub(builder.extract_value(args[0], 1), args[1])
        pointer = element_pointer(context, builder, span, args[0], args[1], _vector(element))
        result = cgutils.alloca_once(builder, _vector(element))
        with builder.if_else(builder.icmp_signed(">=", remaining, I64(LANES)), likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(pointer, align=1), result)
            with part:
                lanes = ir.Constant(_vector(I32), list(range(LANES)))
                mask = builder.icmp_signed("<", lanes, _spread(builder, builder.trunc(remaining, I32)))
                filler = _constant(_I16, 0xFC00) if is_half else _constant(element, -math.inf)
                operands = [pointer, I32(1), mask, filler]
                prototype = ir.FunctionType(filler.type, [operand.type for operand in operands])
                name = f"llvm.masked.load.v{LANES}{element.intrinsic_name}.p0"
                masked_load = cgutils.get_or_insert_function(builder.module, prototype, name)
                builder.store(builder.call(masked_load, operands), result)
        return _widen(builder, builder.load(result)) if is_half else builder.load(result)

    return Lanes(types.float32 if is_half else span.dtype)(span, types.int64), generate


@intrinsic
def store(typing: Any, span: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = element_pointer(context, builder, span, args[0], args[1], args[2].type, LANES)
        builder.store(args[2], pointer, align=1)
        return context.get_dummy_value()

    return types.none(span, types.int64, lanes), generate


@intrinsic
def filled(typing: Any, span: Any, value: Any) -> Any:
    """Lanes of the span's type, all holding `value`."""
    return Lanes(span.dtype)(span, span.dtype), lambda context, builder, _, args: _spread(builder, args[1])


@intrinsic
def larger(typing: Any, first: Any, second: Any) -> Any:
    return first(first, first), lambda context, builder, _, args: _larger(builder, *args)


@intrinsic
def largest(typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _reduce(builder, args[0], lambda first, second: _larger(builder, first, second))

    return lanes.dtype(lanes), generate


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    return lanes.dtype(lanes), lambda context, builder, _, args: _reduce(builder, args[0], builder.fadd)


@intrinsic
def minus(typing: Any, first: Any, second: Any) -> Any:
    return first(first, first), lambda context, builder, _, args: builder.fsub(*args)


@intrinsic
def at_least(typing: Any, first: Any, second: Any) -> Any:
    """A bit for each lane where `first >= second`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", *args), ir.IntType(LANES)), I64)

    return types.int64(first, first), generate


@intrinsic
def add_exp(typing: Any, sums: Any, powers: Any) -> Any:
    """`sums + exp(powers)` for powers up to zero, to the precision of their type. NaN stays NaN."""
    integer, mantissa_bits, bias, degree = (
        (I32, 23, 127, 6) if sums.dtype.bitwidth == 32 else (I64, 52, 1023, 11)
    )

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = args[0].type.element

        def multiply_add(first: Any, second: Any, addend: Any) -> Any:
            return builder.fadd(builder.fmul(first, second, flags=["contract"]), addend, flags=["contract"])

        powers = _larger(builder, _constant(element, -80.0), args[1])
        # Adding this rounds to a whole number and leaves its biased exponent in the low bits.
        rounder = _constant(element, 1.5 * 2**mantissa_bits + bias)
        shifted = multiply_add(powers, _constant(element, 1 / math.log(2)), rounder)
        rest = multiply_add(builder.fsub(shifted, rounder), _constant(element, -math.log(2)), powers)
        series = _constant(element, 1 / math.factorial(degree))
        for term in reversed(range(degree)):
            series = multiply_add(series, rest, _constant(element, 1 / math.factorial(term)))
        scale = builder.shl(builder.bitcast(shifted, _vector(integer)), _constant(integer, mantissa_bits))
        return multiply_add(series, builder.bitcast(scale, series.type), args[0])

    return sums(sums, sums), generate
