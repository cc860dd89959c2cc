"""Arrays that are slow to build, kept in the user's cache folder and memory-mapped on later runs."""

import hashlib
import json
import mmap
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from beamcli.core.version import __version__

Arrays = dict[str, np.ndarray]

PACKAGE = Path(__file__).parent.parent

_ALIGNMENT = 64
_DIGEST_SIZE = 12
_UNUSED_SECONDS = 60 * 24 * 3600
_PREAMBLE = 16  # the checksum, then the length of the table of contents


def cache_folder() -> Path:
    if chosen := os.environ.get("BEAMCLI_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("beamcli", appauthor=False)


def cache_is_writable() -> bool:
    probe = cache_folder() / f"probe-{os.urandom(_DIGEST_SIZE).hex()}.tmp"
    try:
        probe.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        probe.write_bytes(b"\0")
        probe.unlink()
    except OSError:
        return False
    return True


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does: except on Windows, even if its modification time is set back."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def digest(value: object, *contents: bytes) -> str:
    return hashlib.blake2b(b"".join([repr(value).encode(), *contents]), digest_size=_DIGEST_SIZE).hexdigest()


def cached_arrays(kind: str, identity: object, version: object, build: Callable[[], Arrays]) -> Arrays:
    """The flat arrays of plain numbers that `build` returns, built only if no sound copy is stored.

    There is one entry per `identity`, so a new `version` of the input replaces the old one. An entry also
    belongs to the code that built it: the release, the kernels, their layouts and the folder of `build`.
    """
    folders = Path(build.__code__.co_filename).parent, PACKAGE / "kernels", PACKAGE / "core/layouts"
    # The code is in the name, so that two installations can share a cache.
    path = cache_folder() / f"{kind}-{digest([identity, __version__, *map(_source_digest, folders)])}.bin"
    with suppress(OSError, ValueError):
        return _read(path, digest(version))
    arrays = build()
    # Without a writable folder the work is simply repeated next time.
    with suppress(OSError):
        _write(path, digest(version), arrays)
        return _read(path, digest(version))
    return arrays


@cache
def _source_digest(folder: Path) -> str:
    return digest("source", *map(Path.read_bytes, sorted(folder.rglob("*.py"))))


def _checksum(data: np.ndarray) -> int:
    # A plain sum runs at memory speed, where a CRC would take longer than the decoding.
    whole = len(data) - len(data) % 8
    tail = np.frombuffer(data[whole:].tobytes().ljust(8, b"\0"), np.uint64)
    return int(data[:whole].view(np.uint64).sum()) + int(tail[0])


def _padded(size: int) -> int:
    return size + -size % _ALIGNMENT


def _read(path: Path, version: str) -> Arrays:
    with path.open("rb") as file:
        data = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    checksum, contents_size = data[:_PREAMBLE].view(np.uint64).tolist()
    contents = json.loads(data[_PREAMBLE : _PREAMBLE + contents_size].tobytes())
    if checksum != (_checksum(data[_PREAMBLE:]) + len(data)) % 2**64 or contents["version"] != version:
        raise ValueError("damaged or out of date")
    arrays, start = {}, _padded(_PREAMBLE + contents_size)
    for name, dtype, size in contents["arrays"]:
        arrays[name] = data[start : start + size].view(dtype)
        start += _padded(size)
    return arrays


def _write(path: Path, version: str, arrays: Arrays) -> None:
    listing = [(name, array.dtype.str, array.nbytes) for name, array in arrays.items()]
    contents = json.dumps({"version": version, "arrays": listing}).encode()
    contents = contents.ljust(_padded(_PREAMBLE + len(contents)) - _PREAMBLE)
    blocks = [np.ascontiguousarray(array).view(np.uint8) for array in arrays.values()]
    size = _PREAMBLE + len(contents) + sum(_padded(len(block)) for block in blocks)
    checksum = _checksum(np.frombuffer(contents, np.uint8)) + sum(map(_checksum, blocks)) + size
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(np.array([checksum % 2**64, len(contents)], np.uint64).tobytes() + contents)
            for block in blocks:
                file.write(block.data)
                file.write(bytes(-len(block) % _ALIGNMENT))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    _evict(path.parent)


def _evict(folder: Path) -> None:
    """Removes what earlier releases, deleted models and killed runs have left behind."""
    for entry in folder.glob("*-" + "[0-9a-f]" * 2 * _DIGEST_SIZE + ".*"):
        with suppress(OSError):
            status = entry.stat()
            if time.time() - max(status.st_atime, status.st_mtime) > _UNUSED_SECONDS:
                entry.unlink()
