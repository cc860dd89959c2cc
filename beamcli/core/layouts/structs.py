"""Groups of arrays and scalars that Python and the kernels share without copying."""

from collections.abc import Callable
from ctypes import c_size_t
from typing import Annotated, Any, ClassVar, NamedTuple, get_args

import numpy as np

Bytes = Annotated[np.ndarray, np.uint8]
Int32s = Annotated[np.ndarray, np.int32]
Int64s = Annotated[np.ndarray, np.int64]
UInt64s = Annotated[np.ndarray, np.uint64]
Float32s = Annotated[np.ndarray, np.float32]
Float64s = Annotated[np.ndarray, np.float64]

# One element of a structured array, whose fields kernels read and write as attributes.
Record = Any


def record(**fields: Any) -> np.dtype:
    """A structured dtype, aligned as a C struct is."""
    return np.dtype(list(fields.items()), align=True)


def address_of(array: np.ndarray) -> int:
    """NumPy's `PyArray_DATA`: the first field after the object's head. `array.ctypes` is far slower."""
    return c_size_t.from_address(id(array) + object.__basicsize__).value


class Field(NamedTuple):
    slot: int
    kind: Any  # int, float, a Struct class, or an array's dtype


def _scalar(slot: int, kind: type) -> property:
    return property(lambda struct: struct._slots[kind][slot])


class Struct:
    """A table of 8-byte slots, laid out by the subclass's annotations.

    An `int` or `float` takes one slot, and either side may change it. A nested Struct takes one, its
    address. A flat array, `Annotated[np.ndarray, dtype]`, takes two, its address and length. Fields
    start as zero or empty.
    """

    fields: ClassVar[dict[str, Field]]
    slot_count: ClassVar[int]
    address: int
    _table: np.ndarray
    _slots: dict[type, Any]
    # What must hold after a kernel has run on this struct, or on one that nests it.
    checks: frozenset[Callable[[], None]] = frozenset()

    def __init_subclass__(cls) -> None:
        cls.fields, cls.slot_count = {}, 0
        for name, annotation in cls.__annotations__.items():
            element = get_args(annotation)[1:]
            cls.fields[name] = Field(cls.slot_count, np.dtype(element[0]) if element else annotation)
            if annotation is int or annotation is float:
                setattr(cls, name, _scalar(*cls.fields[name]))
            cls.slot_count += 2 if element else 1

    def __init__(self, **values: Any) -> None:
        self._adopt(np.zeros(self.slot_count, np.int64))
        for name, (_, kind) in self.fields.items():
            if name in values:
                setattr(self, name, values.pop(name))
            elif isinstance(kind, np.dtype):
                vars(self)[name] = np.empty(0, kind)
            elif kind is not int and kind is not float:
                setattr(self, name, kind())
        if values:
            raise TypeError(f"{type(self).__name__} has no field {', '.join(values)}")

    def __setattr__(self, name: str, value: Any) -> None:
        slot, kind = self.fields[name]
        if kind is int or kind is float:
            self._slots[kind][slot] = kind(value)
            return
        integers = self._slots[int]
        if isinstance(kind, np.dtype):
            if value.dtype != kind or value.ndim != 1 or not value.flags.c_contiguous:
                raise TypeError(f"{type(self).__name__}.{name} takes a flat, contiguous array of {kind}")
            integers[slot], integers[slot + 1] = address_of(value), len(value)
        else:
            integers[slot] = value.address
            if value.checks:
                self.add_checks(*value.checks)
        # Holding the value keeps its memory alive for the kernels.
        vars(self)[name] = value

    def add_checks(self, *checks: Callable[[], None]) -> None:
        vars(self)["checks"] = self.checks.union(checks)

    def replace(self, **changes: Any) -> Any:
        """A copy that shares the arrays and nested structs which `changes` does not name."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other._adopt(self._table.copy())
        for name, value in changes.items():
            setattr(other, name, value)
        return other

    def _adopt(self, table: np.ndarray) -> None:
        slots = {int: table.data, float: table.view(np.float64).data}
        vars(self).update(address=address_of(table), _table=table, _slots=slots)
