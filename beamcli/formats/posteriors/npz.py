"""The arrays of a .npz archive, each of which any thread can load on its own."""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from beamcli.core.errors import InputError
from beamcli.formats.posteriors import npy

MAX_UNPACKED_BYTES = 4 << 30
_FEW_MEMBERS = 16


def read_directory(
    path: str | os.PathLike[str], limit: int | None = None
) -> dict[str, npy.StoredArray | InputError]:
    """The first `limit` arrays by key, in the archive's order. A bad one's error stands in its place."""
    with _reading(path):
        archive = ZipFile(path)
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    if any(member.filename.endswith("/data.pkl") for member in members):
        raise InputError(f"{path} is a PyTorch pickle, which could run code; save it with numpy.save")
    # A job lists many small archives ahead, and would run out of file handles if they all stayed open.
    reopen = partial(ZipFile, path) if len(members) <= _FEW_MEMBERS else lambda: archive
    arrays: dict[str, npy.StoredArray | InputError] = {}
    for member in members[:limit]:
        key = member.filename.removesuffix(".npy")
        place = f"{path}[{key}]"
        try:
            if key in arrays:
                raise InputError(f"{path} holds two arrays named {key!r}; give each its own key")
            header = _checked_header(archive, member, place)
            if member.compress_type == ZIP_STORED and header.nbytes >= npy.MAPPED_BYTES:
                load = partial(_map, path, member, header, place)
            else:
                load = partial(_unpack, reopen, member, place)
            arrays[key] = npy.StoredArray(load, header.shape, header.dtype.kind)
        except InputError as error:
            arrays[key] = InputError(*error.args)  # a traceback would keep the archive open
    return arrays


def _checked_header(archive: ZipFile, member: ZipInfo, place: str) -> npy.Header:
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or member.flag_bits & 1:
        raise InputError(f"{place} is encrypted or oddly compressed; write it with numpy.savez_compressed")
    with _reading(place), archive.open(member) as stream:
        header = npy.read_header(stream, place)
    header.check_size(member.file_size, place)
    if member.compress_type == ZIP_DEFLATED and header.nbytes > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{place} unpacks to {header.nbytes:,} bytes, and the limit is {MAX_UNPACKED_BYTES >> 30} GiB; "
            "save it uncompressed, which has none"
        )
    return header


def _unpack(reopen: Callable[[], ZipFile], member: ZipInfo, place: str) -> np.ndarray:
    with _reading(place):
        archive = reopen()
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)


def _map(path: str | os.PathLike[str], member: ZipInfo, header: npy.Header, place: str) -> np.ndarray:
    with _reading(place), Path(path).open("rb") as file, ZipFile(file) as archive, archive.open(member):
        start = file.tell()  # opening a member leaves the file at its first byte
    return npy.read_data(path, header, start)


@contextmanager
def _reading(place: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{place}: {error.strerror}") from None
    except MemoryError:
        raise InputError(f"{place}: there is no memory to unpack it; save it uncompressed") from None
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError):
        raise InputError(f"{place} is cut, damaged or no .npz archive; write it with numpy.savez") from None
