"""Kaldi's archives (.ark) and their indexes (.scp).

Kaldi's own table readers run the commands that an index names, and take a cut archive for a shorter one.
So each matrix is located and measured here, and the library is given one offset in one file at a time.
"""

import mmap
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from beamcli.core.errors import InputError
from beamcli.formats.posteriors.npy import StoredArray
from beamcli.formats.text import read_text

_KEY = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(\S++)[ \t]?")
_TEXT = re.compile(rb"\s*+\[([^][]*+)\]")
_BINARY = re.compile(rb"(?s)\0B(?:(FM|DM) \x04(....)\x04(....)|(CM[23]?) .{8}(....)(....))")
# For each type of matrix: the bytes of a value, and those of a column's own header.
_BYTES = {b"FM": (4, 0), b"DM": (8, 0), b"CM": (1, 8), b"CM2": (2, 0), b"CM3": (1, 0)}

Members = Iterator[tuple[str, StoredArray | InputError]]


def is_archive(start: bytes) -> bool:
    return re.match(_KEY.pattern + rb"(?:\0B|[ \t]*\[\s)", start) is not None


def read_table(path: Path, limit: int | None = None) -> dict[str, StoredArray | InputError]:
    """The first `limit` matrices of an archive or index by key. A bad one's error stands in its place."""
    members = _indexed(path) if path.suffix.lower() == ".scp" else _archived(path)
    table: dict[str, StoredArray | InputError] = {}
    for key, member in islice(members, limit):
        table[key] = (
            InputError(f"{path} lists {key!r} twice; give each its own id") if key in table else member
        )
    return table


def _archived(path: Path) -> Members:
    with _content(path, path) as content:
        end = 0
        while found := _KEY.match(content, end):
            key = found[1][:1000].decode(errors="replace")
            try:
                end = _end_of_matrix(content, found.end(), f"{path}[{key}]")
            except InputError as error:
                yield key, InputError(f"{error}, and nothing after it can be read")
                return
            yield key, StoredArray(partial(_load, path, found.end(), f"{path}[{key}]"))


def _indexed(path: Path) -> Members:
    """As in Kaldi, a relative path starts from the current folder."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        key = line.split()[0]
        if found := re.fullmatch(r"\S+\s+([^|]+?)(?::([0-9]{1,18}))?(?<!\])", line.strip()):
            place = f"{path}[{key}]: {found[1]}"
            yield key, StoredArray(partial(_load, Path(found[1]), int(found[2] or 0), place))
        else:
            advice = "commands and ranges are not followed, so write an archive with copy-matrix"
            yield key, InputError(f"{path}: line {number} is not `id file:offset`; {advice}")


def _load(path: Path, offset: int, place: str) -> np.ndarray:
    with _content(path, place) as content:
        _end_of_matrix(content, offset, place)
        if text := _TEXT.match(content, offset):
            return _parsed(text[1], place)
    from kaldi_native_io import FloatMatrix

    try:
        return np.array(FloatMatrix.read(f"{path.absolute()}:{offset}").numpy())
    except (RuntimeError, TypeError):
        raise InputError(f"{place}: Kaldi's reader cannot read the matrix") from None


def _parsed(rows: bytes, place: str) -> np.ndarray:
    """NumPy's reader, since Kaldi's refuses the -inf that Kaldi writes."""
    try:
        return np.loadtxt(rows.splitlines(), np.float32, ndmin=2) if rows.strip() else np.empty((0, 0))
    except ValueError as error:
        raise InputError(f"{place}: {str(error).partition(';')[0]}; expected a frame a line") from None


def _end_of_matrix(content: Any, offset: int, place: str) -> int:
    if text := _TEXT.match(content, offset):
        return text.end()
    if header := _BINARY.match(content, offset):
        kind, *sides = filter(None, header.groups())
        rows, columns = struct.unpack("<II", b"".join(sides))
        value_bytes, column_bytes = _BYTES[kind]
        end = header.end() + columns * (rows * value_bytes + column_bytes)
        if end <= len(content) and bool(rows) == bool(columns):
            return end
    raise InputError(f"{place} is cut or is no matrix, as Kaldi's vectors, pickles and audio are not")


@contextmanager
def _content(path: Path, place: object) -> Iterator[Any]:
    if not os.path.isfile(path):  # noqa: PTH113 (opening a pipe might never return)
        raise InputError(f"{place}: there is no such file")
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            with (
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else nullcontext(b"") as content
            ):
                yield content
    except OSError as error:
        raise InputError(f"{place}: {error.strerror}") from None
