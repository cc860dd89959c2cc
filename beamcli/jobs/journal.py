"""The record of finished work that lets a job go on after it was killed.

The file is a line of JSON describing the job, then for each utterance a line with its id, a line for each
piece of its rendered output, and a line with null. Each has a key, and a checksum that runs on through the
utterance. Lines are only ever appended, so a kill can at worst leave a last utterance unfinished. A key
changes with its input file, so a changed file is simply not found.
"""

import json
import os
import time
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from beamcli.core.errors import UsageError
from beamcli.formats.output.atomic import PathLike, companion
from beamcli.runtime.cache import cache_folder, digest

_CHECKSUM, _KEY = slice(0, 8), slice(9, 25)
_END = b" null\n"
_SECONDS_AT_RISK = 0.05
_STAMPED_BYTES = 8192


class Journal:
    def __init__(self, output: Path, description: dict[str, Any], resume: bool):
        self._output = output.resolve()
        self._path = companion(self._output, "resume")
        self._header = json.dumps(description).encode() + b"\n"
        # Arrays, since a dictionary of every utterance would be most of the job's memory.
        self._keys, self._offsets = array("Q"), array("q")
        goes_on = resume and self._scan()
        self._earlier = np.sort(self._keys)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if not goes_on:
            self._path.unlink(missing_ok=True)
        self._file = self._path.open("a+b")
        with suppress(OSError):
            if self._output.is_file():
                self._path.chmod(self._output.stat().st_mode)  # the same text deserves the same privacy
        # The newline ends a line that a kill cut short.
        self._file.write(b"\n" if goes_on else self._header)
        self._flushed = 0.0

    def __len__(self) -> int:
        return len(self._keys)

    def had(self, key: int) -> bool:
        """Whether an earlier run finished this utterance."""
        if not len(self._earlier):
            return False
        place = int(self._earlier.searchsorted(np.uint64(key)))
        return place < len(self._earlier) and int(self._earlier[place]) == key

    def add(self, key: int, id: str, pieces: Iterable[str]) -> None:
        offset, checksum = self._file.tell(), 0
        for value in chain([id], pieces, [None]):
            body = b"%016x %b\n" % (key, json.dumps(value).encode())
            checksum = zlib.crc32(body, checksum)
            self._file.write(b"%08x %b" % (checksum, body))
        self._keys.append(key)
        self._offsets.append(offset)
        if (now := time.monotonic()) > self._flushed + _SECONDS_AT_RISK:
            self._file.flush()
            self._flushed = now

    def replay(self, keys: Sequence[int]) -> Iterator[tuple[str, Iterator[str]]]:
        """The id and text of each of the keys that has been finished, in their order."""
        known, wanted = np.array(self._keys, np.uint64), np.array(keys, np.uint64)
        order = known.argsort()
        for place, key in zip(known.searchsorted(wanted, sorter=order), keys, strict=True):
            if place == len(order) or self._keys[order[place]] != key:
                continue
            self._file.seek(self._offsets[order[place]])
            values = self._values(key)
            yield next(values), values

    def close(self) -> None:
        with suppress(OSError):  # only a write that has already failed can still be pending
            self._file.close()
        if not self._keys:
            self._path.unlink(missing_ok=True)

    def retire(self) -> None:
        """Removes the journal of a finished job. A receipt in the cache still tells its settings."""
        self._path.unlink(missing_ok=True)
        if not self._output.is_file():  # a folder of subtitles
            return
        with suppress(OSError):
            receipt = _receipt_path(self._output)
            receipt.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            receipt.write_bytes(_stamp_line(self._output) + self._header)

    def _values(self, key: int) -> Iterator[str]:
        checksum: int | None = 0
        while True:
            line = self._file.readline()
            if (checksum := _checked(line, checksum)) is None or int(line[_KEY], 16) != key:
                raise UsageError(f"another run is also writing {self._output}; give each run its own -o")
            if line[_KEY.stop :] == _END:
                return
            yield json.loads(line[_KEY.stop :].decode())

    def _scan(self) -> bool:
        if not self._path.is_file():
            self._check_settings(_receipt_for(self._output))
            return False
        with self._path.open("rb") as file:
            if not self._check_settings(header := file.readline()):
                return False
            start = offset = len(header)
            checksum = None
            for line in file:
                if (checksum := _checked(line, checksum)) is None:
                    start, checksum = offset, _checked(line, 0)
                elif line[_KEY.stop :] == _END:
                    self._keys.append(int(line[_KEY], 16))
                    self._offsets.append(start)
                offset += len(line)
        return True

    def _check_settings(self, header: bytes) -> bool:
        """Refuses another job's header, and returns False for one that was cut short."""
        try:
            before, now = dict(json.loads(header)), json.loads(self._header)
        except (ValueError, TypeError):
            return False
        changes = [
            f"{name} was {_brief(before.get(name))} and is now {_brief(now.get(name))}"
            for name in now | before
            if before.get(name) != now.get(name)
        ]
        if changes:
            raise UsageError(
                f"cannot resume {self._output}: the settings changed ({'; '.join(changes)})."
                " Restore them, or leave out --resume to start again"
            )
        return True


def content_stamp(path: PathLike) -> tuple[int, ...] | None:
    """Changes when a file is written, and not when it is moved or its permissions change.

    Some tools give every file the same time, so a part of the content counts too.
    """
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path would cost as much again)
            status = os.fstat(file.fileno())
            file.seek(max(0, (status.st_size - _STAMPED_BYTES) // 2))
            return status.st_size, status.st_mtime_ns, zlib.crc32(file.read(_STAMPED_BYTES))
    except (OSError, ValueError):
        return None


def is_output(path: Path) -> bool:
    """Whether a job is known to have written this file."""
    return companion(path.resolve(), "resume").is_file() or bool(_receipt_for(path.resolve()))


def _receipt_path(output: Path) -> Path:
    # A fixed number of slots, so that receipts cannot pile up; the stamp tells whose one is.
    return cache_folder() / f"receipt-{digest(str(output))[:2]}"


def _stamp_line(output: Path) -> bytes:
    return digest([str(output), content_stamp(output)]).encode() + b"\n"


def _receipt_for(output: Path) -> bytes:
    """The header of the finished job that wrote the file as it now is, or nothing."""
    with suppress(OSError), _receipt_path(output).open("rb") as receipt:
        if receipt.readline() == _stamp_line(output):
            return receipt.readline()
    return b""


def _checked(line: bytes, before: int | None) -> int | None:
    """The line's checksum, if it is sound and follows a line with the checksum `before`."""
    if before is None or len(line) <= _KEY.stop:
        return None
    checksum = zlib.crc32(line[_KEY.start :], before)
    return checksum if line[_CHECKSUM] == b"%08x" % checksum else None


def _brief(value: Any) -> str:
    text = "unset" if value is None else str(value)
    return text if len(text) <= 80 else "..." + text[-77:]
