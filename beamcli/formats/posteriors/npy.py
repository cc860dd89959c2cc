"""NumPy's .npy format, read without pickle and checked before anything is allocated."""

import io
import math
import os
from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO, NamedTuple

import numpy as np

from beamcli.core.errors import InputError

MAGIC = b"\x93NUMPY"
MAX_HEADER_BYTES = 4096
MAX_LOADED_BYTES = 4 << 30  # of an array that cannot be memory-mapped
MAX_CHUNK_BYTES = 1 << 30
MAX_EMPTY_SIDE = 1 << 20  # an empty array has no data to bear out its shape
MAPPED_BYTES = 32 << 20
_PREFIX_BYTES = 12
_USUAL_HEADER_BYTES = 128


class Header(NamedTuple):
    dtype: np.dtype
    shape: tuple[int, ...]
    fortran_order: bool
    offset: int  # of the data
    nbytes: int

    def view(self, buffer: bytes | bytearray | np.ndarray, offset: int) -> np.ndarray:
        return np.ndarray(self.shape, self.dtype, buffer, offset, order="F" if self.fortran_order else "C")

    def check_size(self, size: int, place: object) -> None:
        """`size` counts the header's bytes too."""
        found = size - self.offset
        if found != self.nbytes:
            advice = (
                "the file is cut" if found < self.nbytes else "for consecutive chunks use `beamcli stream`"
            )
            raise InputError(
                f"{place}: shape {self.shape} of {self.dtype} needs {self.nbytes:,} bytes, "
                f"but {found:,} follow the header; {advice}"
            )


def header_size(start: bytes, place: object) -> int:
    """From an array's first 12 bytes."""
    if not start or not MAGIC.startswith(start[:6]):
        found = f"starts with {start[:8]!r}" if start else "is empty"
        raise InputError(f"{place} {found}, so it is not a NumPy array; write it with numpy.save")
    width = 2 if start[6:7] == b"\x01" else 4
    size = 8 + width + int.from_bytes(start[8 : 8 + width], "little")
    if not _PREFIX_BYTES <= size <= MAX_HEADER_BYTES:
        raise InputError(f"{place}: the array's header is cut or damaged; save the array again")
    return size


def parse_header(start: bytes, place: object) -> Header:
    """From bytes that begin with the whole header."""
    try:
        header = _parsed(start[: header_size(start, place)])
    except InputError:
        raise
    except Exception:  # NumPy lets through whatever Python's own parser raises
        raise InputError(f"{place}: the array's header is cut or damaged; save the array again") from None
    if header.dtype.hasobject:
        raise InputError(
            f"{place} is an object array, which only unpickling could read, and that can run code; "
            "save plain arrays instead, as numpy.savez(file, **matrices_by_id) does"
        )
    return header


@lru_cache(maxsize=4096)
def _parsed(header: bytes) -> Header:
    """Parsing takes longer than reading a small array, and many arrays share a header."""
    stream = io.BytesIO(header)
    version = np.lib.format.read_magic(stream)
    read = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, fortran_order, dtype = read(stream)
    nbytes = math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or len(shape) > 8 or dtype.shape or not dtype.itemsize:
        raise ValueError(shape)
    if not nbytes and math.prod(filter(None, shape)) > MAX_EMPTY_SIDE:
        raise ValueError(shape)
    return Header(dtype, tuple(map(int, shape)), fortran_order, len(header), nbytes)


def read_header(path: str | os.PathLike[str]) -> Header:
    try:
        with io.FileIO(path) as file:
            start = file.read(_USUAL_HEADER_BYTES)
            start += file.read(max(0, header_size(start, path) - len(start)))
            header = parse_header(start, path)
            header.check_size(file.seek(0, os.SEEK_END), path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return header


def read_data(path: str | os.PathLike[str], header: Header, start: int = 0) -> np.ndarray:
    """The array whose header lies at byte `start`. A large one is memory-mapped."""
    try:
        with io.FileIO(path) as file:
            if header.nbytes >= MAPPED_BYTES:
                return header.view(np.memmap(file, np.uint8, "r", start + header.offset, header.nbytes), 0)
            file.seek(start + header.offset)
            return header.view(file.read(header.nbytes), 0)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (TypeError, ValueError):
        raise InputError(f"{path} became shorter while it was being read") from None


def load(path: str | os.PathLike[str]) -> np.ndarray:
    return read_data(path, read_header(path))


def read_chunks(stream: BinaryIO) -> Iterator[np.ndarray]:
    """Consecutive .npy arrays, each yielded as soon as its last byte has come."""
    number = 0
    while start := _read_up_to(stream, _PREFIX_BYTES):
        number += 1
        place = f"chunk {number}"
        header = parse_header(start + _read_up_to(stream, header_size(start, place) - len(start)), place)
        if header.nbytes > MAX_CHUNK_BYTES:
            raise InputError(
                f"{place} claims shape {header.shape}; a chunk may hold {MAX_CHUNK_BYTES >> 30} GiB"
            )
        data = _read_up_to(stream, header.nbytes)
        header.check_size(header.offset + len(data), place)
        yield header.view(data, 0)


def _read_up_to(stream: BinaryIO, size: int) -> bytes:
    """A pipe gives what it has. Reading in steps allocates only for bytes that really come."""
    parts = []
    while size and (part := stream.read(min(size, 1 << 20))):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
