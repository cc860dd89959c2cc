"""NumPy's .npy arrays, in files and in pipes. A header is checked before NumPy allocates what it claims."""

import io
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from beamcli.core.errors import InputError

MAGIC = np.lib.format.MAGIC_PREFIX
MAX_HEADER_BYTES = 4096
MAX_CHUNK_BYTES = 1 << 30
MAX_EMPTY_SIDE = 1 << 20  # an empty array has no data to bear out its shape
MAPPED_BYTES = 32 << 20
_PREFIX_BYTES = 12  # the magic, the version and a length, any byte of which may be a newline


class StoredArray(NamedTuple):
    """An array that may not have been loaded yet. One of unknown shape passes for a matrix."""

    load: Callable[[], np.ndarray]  # any thread may call it
    shape: tuple[int, ...] = (0, 0)
    kind: str = "f"


class Header(NamedTuple):
    dtype: np.dtype
    shape: tuple[int, ...]
    fortran_order: bool
    offset: int  # of the data

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def view(self, data: bytes | np.ndarray) -> np.ndarray:
        return np.ndarray(self.shape, self.dtype, data, order="F" if self.fortran_order else "C")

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


def read_header(stream: IO[bytes], place: object) -> Header:
    """Raises EOFError if the stream has nothing left."""
    start = _read_up_to(stream, _PREFIX_BYTES)
    if not start:
        raise EOFError
    if not MAGIC.startswith(start[: len(MAGIC)]):
        raise InputError(
            f"{place} starts with {start[:8]!r}, so it is not a NumPy array; write it with numpy.save"
        )
    try:
        header = _parsed(start + stream.readline(MAX_HEADER_BYTES - len(start)))
    except Exception:  # NumPy lets through whatever Python's own parser raises
        raise InputError(f"{place}: the array's header is cut or damaged; save the array again") from None
    if header.dtype.hasobject:
        raise InputError(
            f"{place} is an object array, which only unpickling could read, and that can run code; "
            "save plain arrays instead, as numpy.savez(file, **matrices_by_id) does"
        )
    return header


@lru_cache(maxsize=4096)
def _parsed(line: bytes) -> Header:
    """Parsing takes longer than reading a small array, and many arrays share a header."""
    stream, formats = io.BytesIO(line), np.lib.format
    is_first_version = formats.read_magic(stream) == (1, 0)
    read = formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0
    shape, fortran_order, dtype = read(stream)
    if min(shape, default=0) < 0 or len(shape) > 8 or dtype.shape or not dtype.itemsize:
        raise ValueError(shape)
    if stream.read() or (0 in shape and math.prod(filter(None, shape)) > MAX_EMPTY_SIDE):
        raise ValueError(shape)
    return Header(dtype, tuple(map(int, shape)), fortran_order, len(line))


def open_array(path: str | os.PathLike[str]) -> StoredArray:
    with _reading(path), open(path, "rb") as file:  # noqa: PTH123 (a Path costs as much as the reading)
        header = read_header(file, path)
        header.check_size(file.seek(0, os.SEEK_END), path)
    return StoredArray(partial(read_data, path, header), header.shape, header.dtype.kind)


def read_data(path: str | os.PathLike[str], header: Header, start: int = 0) -> np.ndarray:
    """The array whose header lies at byte `start`. A large one is memory-mapped."""
    offset = start + header.offset
    with _reading(path), io.FileIO(path) as file:
        if header.nbytes >= MAPPED_BYTES:
            return header.view(np.memmap(file, np.uint8, "r", offset, header.nbytes))
        file.seek(offset)
        return header.view(file.read(header.nbytes))


def holds_chunks(path: Path) -> bool:
    """Whether the file is a pipe, or several arrays end to end."""
    if not path.is_file():
        return path.exists() and not path.is_dir()
    try:
        with _reading(path), path.open("rb") as file:
            header = read_header(file, path)
    except InputError:
        return False
    return header.offset + header.nbytes < path.stat().st_size


def read_chunks(stream: IO[bytes]) -> Iterator[np.ndarray]:
    """Consecutive arrays, each yielded as soon as its last byte has come. NumPy cannot read a pipe."""
    for place in map("chunk {}".format, count(1)):
        try:
            header = read_header(stream, place)
        except EOFError:
            return
        if header.nbytes > MAX_CHUNK_BYTES:
            raise InputError(
                f"{place} claims shape {header.shape}; a chunk may hold {MAX_CHUNK_BYTES >> 30} GiB"
            )
        data = _read_up_to(stream, header.nbytes)
        header.check_size(header.offset + len(data), place)
        yield header.view(data)


def _read_up_to(stream: IO[bytes], size: int) -> bytes:
    """A pipe gives what it has. Reading in steps allocates only for bytes that really come."""
    parts = []
    while size and (part := stream.read(min(size, 1 << 20))):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


@contextmanager
def _reading(path: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except EOFError:
        raise InputError(f"{path} is empty, so it is not a NumPy array; write it with numpy.save") from None
    except (TypeError, ValueError):
        raise InputError(f"{path} became shorter while it was being read") from None
