"""Large text files, which may be compressed, in blocks of whole lines."""

import codecs
import sys
from collections.abc import Generator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from beamcli.core.errors import InputError

_BLOCK_BYTES = 1 << 20
_PROGRESS_FROM_BYTES = 1 << 22
_FAST_LEVELS = {"gz": 4, "xz": 1, "bz2": 9, "zst": 3}


def read_blocks(path: Path, max_line_bytes: int) -> Generator[bytes, None, None]:
    """Each block ends in a newline. `-` is standard input. A terminal shows a large file's progress."""
    from xopen import xopen

    try:
        with ExitStack() as stack:
            stream = stack.enter_context(xopen(_open(path, stack), "rb", threads=0))
            block = stream.read(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
            if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise InputError(f"{path}: the file is UTF-16; save it as UTF-8")
            while block:
                rest = stream.readline(max_line_bytes)
                if len(rest) == max_line_bytes:
                    raise InputError(
                        f"{path}: found a line of over {len(rest) >> 20} MiB; expected text in lines"
                    )
                block += rest
                yield block if block.endswith(b"\n") else block + b"\n"
                block = stream.read(_BLOCK_BYTES)
    except InputError:
        raise
    except Exception as error:  # each codec raises its own kind
        reason = getattr(error, "strerror", None) or f"the compressed file is cut short or damaged ({error})"
        raise InputError(f"{path}: {reason}") from None


def compressing(stream: BinaryIO, suffix: str) -> AbstractContextManager[BinaryIO]:
    """Compresses what is written as a file's suffix asks."""
    from xopen import xopen

    codec = suffix.lower().removeprefix(".")
    if codec not in _FAST_LEVELS:
        return nullcontext(stream)
    return xopen(stream, "wb", _FAST_LEVELS[codec], threads=0, format=codec)


def _open(path: Path, stack: ExitStack) -> Any:
    if str(path) == "-":
        return sys.stdin.buffer
    stream: Any = stack.enter_context(path.open("rb"))
    stream.raw.name = ""  # or xopen trusts the suffix, which a browser leaves on what it has unpacked
    if (size := path.stat().st_size) < _PROGRESS_FROM_BYTES or not sys.stderr.isatty():
        return stream
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
    return bar.wrap_file(stream, size, description=escape(f"Reading {path.name!r}"))
