"""The arrays of a .npz archive, each of which any thread can load on its own."""

import io
import os
import zlib
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from beamcli.core.errors import InputError
from beamcli.formats.posteriors import npy

if TYPE_CHECKING:
    from zipfile import ZipInfo

_STORED, _DEFLATED = 0, 8
_LOCAL_HEADER_BYTES = 30
_MOST_INFLATION = 1032  # deflate's own limit
_STEP_BYTES = 1 << 20


class Member(NamedTuple):
    """zipfile's own reader shares one file position and copies each array twice."""

    path: str
    place: str
    header: npy.Header
    start: int
    deflated_size: int | None
    crc: int

    def load(self) -> np.ndarray:
        header = self.header
        if self.deflated_size is None and header.nbytes >= npy.MAPPED_BYTES:
            return npy.read_data(self.path, header, self.start)
        size = header.offset + header.nbytes
        try:
            with io.FileIO(self.path) as file:
                file.seek(self.start)
                data = (
                    file.read(size)
                    if self.deflated_size is None
                    else _inflate(file, self.deflated_size, size)
                )
            if len(data) != size or zlib.crc32(data) != self.crc:
                raise zlib.error
        except OSError as error:
            raise InputError(f"{self.place}: {error.strerror}") from None
        except zlib.error:
            raise _damaged(self.place) from None
        except MemoryError:
            raise InputError(f"{self.place}: no memory for {size:,} bytes; save it uncompressed") from None
        return header.view(data, header.offset)


def read_directory(path: str | os.PathLike[str], limit: int | None = None) -> dict[str, Member | InputError]:
    """The first `limit` arrays by key, in the archive's order. A bad one's error stands in its place."""
    import zipfile

    members: dict[str, Member | InputError] = {}
    try:
        with open(path, "rb", buffering=1024) as file:  # noqa: PTH123
            size = os.fstat(file.fileno()).st_size
            infos = zipfile.ZipFile(file).infolist()
            if any(info.filename.endswith("/data.pkl") for info in infos):
                raise InputError(f"{path} is a PyTorch pickle, which could run code; save it with numpy.save")
            for info in [info for info in infos if not info.filename.endswith("/")][:limit]:
                key = info.filename.removesuffix(".npy")
                if key in members:
                    members[key] = InputError(f"{path} holds two arrays named {key!r}; give each its own key")
                    continue
                try:
                    members[key] = _locate(file, size, info, os.fspath(path), f"{path}[{key}]")
                except InputError as error:
                    members[key] = error
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError):
        raise InputError(f"{path} is cut, damaged or no .npz archive; write it with numpy.savez") from None
    return members


def _locate(file: BinaryIO, file_size: int, info: "ZipInfo", path: str, place: str) -> Member:
    if info.compress_type not in (_STORED, _DEFLATED) or info.flag_bits & 1:
        raise InputError(f"{place} is encrypted or oddly compressed; write it with numpy.savez_compressed")
    if not 0 <= info.header_offset <= file_size:
        raise _damaged(place)
    file.seek(info.header_offset)
    local = file.read(_LOCAL_HEADER_BYTES)
    name_and_extra = int.from_bytes(local[26:28], "little") + int.from_bytes(local[28:30], "little")
    start = file.seek(name_and_extra, os.SEEK_CUR)
    deflated = info.compress_type == _DEFLATED
    most = info.compress_size * (_MOST_INFLATION if deflated else 1)
    if local[:4] != b"PK\3\4" or start + info.compress_size > file_size or info.file_size > most:
        raise _damaged(place)
    try:
        head = _head(file, deflated, 128)
        if (size := npy.header_size(head, place)) > len(head):
            file.seek(start)
            head = _head(file, deflated, size)
    except zlib.error:
        raise _damaged(place) from None
    header = npy.parse_header(head, place)
    header.check_size(info.file_size, place)
    if deflated and header.nbytes > npy.MAX_LOADED_BYTES:
        raise InputError(
            f"{place} unpacks to {header.nbytes:,} bytes, and the limit is {npy.MAX_LOADED_BYTES >> 30} GiB; "
            "save it uncompressed, which has none"
        )
    return Member(path, place, header, start, info.compress_size if deflated else None, info.CRC)


def _head(file: BinaryIO, deflated: bool, size: int) -> bytes:
    if not deflated:
        return file.read(size)
    return zlib.decompressobj(-zlib.MAX_WBITS).decompress(file.read(2 * size + 512), size)  # code tables lead


def _inflate(file: io.FileIO, deflated_size: int, size: int) -> bytes | bytearray:
    """Stops just past `size` bytes, whatever the stream would give."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    if size <= _STEP_BYTES:
        return inflater.decompress(file.read(deflated_size), size + 1)
    data = bytearray()
    while len(data) <= size and not inflater.eof:
        step = inflater.unconsumed_tail or file.read(_STEP_BYTES)
        data += (inflated := inflater.decompress(step, 8 * _STEP_BYTES))
        if not step and not inflated:
            break
    return data


def _damaged(place: str) -> InputError:
    return InputError(
        f"{place} is damaged: its data do not match the archive's directory; copy or save it again"
    )
