"""Lists of strings as the kernels read them.

A list is held as one string with a NUL after each entry, so that it is recased or filtered in one call.
"""

from collections.abc import Iterable

import numpy as np

from beamcli.core.layouts.pieces import Spelling

END = "\0"


def joined(entries: Iterable[str]) -> str:
    return END.join([*entries, ""])


def joined_pieces(pieces: Iterable[bytes]) -> str:
    """Bytes that are only part of a character pass through unchanged."""
    spelled = b"\0".join([*(piece.replace(b"\0", b"") for piece in pieces), b""])
    return spelled.replace(b"\n", b" ").decode(errors="surrogateescape")


def to_bytes(entries: str) -> np.ndarray:
    return np.frombuffer(entries.encode(errors="surrogateescape"), np.uint8)


def to_spelling(entries: str) -> Spelling:
    data = to_bytes(entries)
    ends = np.flatnonzero(data == 0)
    offsets = np.concatenate([[0], ends - np.arange(len(ends))]).astype(np.int32)
    return Spelling(offsets=offsets, data=data[data != 0])
