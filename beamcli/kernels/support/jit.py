"""The decorators under which all kernels compile, and Numba's view of a Struct.

A Struct arrives as one pointer, so passing it costs nothing. Its arrays appear as spans, which have
`len` and indexing but no negative indices, slices or NumPy functions. Kernels neither allocate nor raise.
"""

import operator
import os
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from beamcli.core.layouts.structs import Struct

Function = TypeVar("Function", bound=Callable[..., Any])

CHECK_BOUNDS = bool(os.environ.get("BEAMCLI_CHECK_BOUNDS"))
I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "boundscheck": CHECK_BOUNDS,
}


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    typed_call = dispatcher.get_call_template

    def widened(kind: types.Type) -> types.Type:
        kind = (
            numba.core.types.unliteral(kind)
            if isinstance(kind, types.IntegerLiteral | types.BooleanLiteral)
            else kind
        )
        return types.int64 if kind == types.int32 else kind

    # Numba would compile the function anew for each constant and each width of integer that it is given.
    dispatcher.get_call_template = lambda args, keywords: typed_call(tuple(map(widened, args)), keywords)
    return dispatcher


def kernel(function: Function) -> Function:
    """A small function, merged into each caller."""
    return _compiled(function, forceinline=True)


def routine(function: Function) -> Function:
    """An entry point, or a function too large to copy into several callers."""
    return _compiled(function, forceinline=False)


class Span(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Span({dtype})")


class StructPointer(types.Type):
    def __init__(self, layout: type[Struct]) -> None:
        self.layout = layout
        super().__init__(f"{layout.__module__}.{layout.__name__}")


register_model(StructPointer)(models.OpaqueModel)


@register_model(Span)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: Span) -> None:
        super().__init__(manager, span, [("data", types.voidptr), ("length", types.int64)])


@cache
def numba_type(kind: Any) -> types.Type:
    if isinstance(kind, np.dtype):
        return Span(numba.from_dtype(kind))
    return {int: types.int64, float: types.float64}.get(kind) or StructPointer(kind)


@infer_getattr
class _StructFields(AttributeTemplate):
    key = StructPointer

    def generic_resolve(self, struct: StructPointer, name: str) -> types.Type | None:
        field = struct.layout.fields.get(name)
        return field and numba_type(field.kind)


def pointer_at(builder: Any, base: Any, offset: Any, pointee: ir.Type) -> Any:
    """A typed pointer to `offset` bytes past `base`."""
    return builder.bitcast(builder.gep(base, [offset], inbounds=True), pointee.as_pointer())


@lower_getattr_generic(StructPointer)
def _get_field(context: Any, builder: Any, struct: StructPointer, table: Any, name: str) -> Any:
    slot, kind = struct.layout.fields[name]
    field_type = context.get_value_type(numba_type(kind))
    if kind is int or kind is float:
        return builder.load(pointer_at(builder, table, I64(8 * slot), field_type))

    def load_fixed(index: int, pointee: ir.Type) -> Any:
        # Only Python moves arrays, so LLVM may keep their addresses in registers across stores.
        value = builder.load(pointer_at(builder, table, I64(8 * index), pointee))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    data = load_fixed(slot, cgutils.voidptr_t)
    if isinstance(kind, np.dtype):
        return cgutils.make_anonymous_struct(builder, [data, load_fixed(slot + 1, I64)])
    return data


@lower_setattr_generic(StructPointer)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    slot, kind = signature.args[0].layout.fields[name]
    if kind is not int and kind is not float:
        raise TypeError(f"only Python may set {name}")
    value = context.cast(builder, args[1], signature.args[1], numba_type(kind))
    builder.store(value, pointer_at(builder, args[0], I64(8 * slot), value.type))


def element_pointer(
    context: Any, builder: Any, span_type: Span, span: Any, index: Any, pointee: ir.Type, count: Any = 1
) -> Any:
    """A pointer to `count` elements from `index`, checked against the span's length if that is on."""
    data, length = cgutils.unpack_tuple(builder, span, 2)
    if CHECK_BOUNDS:
        end = builder.add(index, I64(count) if isinstance(count, int) else count)
        outside = builder.or_(builder.icmp_signed("<", index, I64(0)), builder.icmp_signed(">", end, length))
        with builder.if_then(outside, likely=False):
            context.call_conv.return_user_exc(builder, IndexError, ("outside the span",))
    size = context.get_abi_sizeof(context.get_data_type(span_type.dtype))
    return pointer_at(builder, data, builder.mul(index, I64(size)), pointee)


@intrinsic
def copy_record(typing: Any, target: Any, source: Any) -> Any:
    """`target = source`, for records."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memmove(builder, args[0], args[1], I64(target.size), 1)
        return context.get_dummy_value()

    return types.none(target, target), generate


@intrinsic
def copy_start(typing: Any, target: Any, source: Any, size: Any) -> Any:
    """Copies the first `size` bytes of a record."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.raw_memcpy(builder, args[0], args[1], args[2], 1)
        return context.get_dummy_value()

    return types.none(target, target, types.int64), generate


@intrinsic
def record_after(typing: Any, first: Any, count: Any) -> Any:
    """The record that lies `count` places after one of its kind."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [args[1]])

    return first(first, types.int64), generate


@intrinsic
def struct_at(typing: Any, like: Any, address: Any) -> Any:
    """The Struct at an address that Python has handed over, of the same class as `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[1], cgutils.voidptr_t)

    return like(like, types.int64), generate


@type_callable(operator.getitem)
def _type_get_item(typing: Any) -> Any:
    return lambda span, index: (
        span.dtype if isinstance(span, Span) and isinstance(index, types.Integer) else None
    )


@lower_builtin(operator.getitem, Span, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    span, index_type = signature.args
    index = context.cast(builder, args[1], index_type, types.int64)
    pointer = element_pointer(context, builder, span, args[0], index, context.get_data_type(span.dtype))
    return pointer if isinstance(span.dtype, types.Record) else builder.load(pointer)


@type_callable(operator.setitem)
def _type_set_item(typing: Any) -> Any:
    return lambda span, index, value: types.none if isinstance(span, Span) else None


@lower_builtin(operator.setitem, Span, types.Integer, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    span, index_type, value_type = signature.args
    index = context.cast(builder, args[1], index_type, types.int64)
    value = context.cast(builder, args[2], value_type, span.dtype)
    pointer = element_pointer(context, builder, span, args[0], index, context.get_data_type(span.dtype))
    if isinstance(span.dtype, types.Record):
        cgutils.raw_memmove(builder, pointer, value, I64(span.dtype.size), 1)
    else:
        builder.store(value, pointer)
    return context.get_dummy_value()


@type_callable(len)
def _type_length(typing: Any) -> Any:
    return lambda span: types.int64 if isinstance(span, Span) else None


@lower_builtin(len, Span)
def _length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)
