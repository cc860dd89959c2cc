"""Messages and progress, all on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_VISIBLE = {code: ascii(chr(code))[1:-1] for code in _CONTROLS}
# Work that ends sooner than this never pays for importing rich.
_SECONDS_BEFORE_BAR = 0.4
_is_quiet = False


def safe(text: str) -> str:
    """Text that a terminal shows and cannot obey: control characters are spelled out."""
    return text.translate(_VISIBLE).encode(errors="backslashreplace").decode()


@contextmanager
def quietly(is_quiet: bool) -> Iterator[None]:
    """While it is quiet, only errors are shown."""
    global _is_quiet
    _is_quiet = is_quiet
    try:
        yield
    finally:
        _is_quiet = False


def note(message: str) -> None:
    if not _is_quiet:
        _show(message)


def warn(message: str) -> None:
    note(f"warning: {message}")


def report_error(message: str) -> None:
    _show(f"error: {message}")


def _show(message: str) -> None:
    print("beamcli:", "\n  ".join(map(safe, message.split("\n"))), file=sys.stderr)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yields the items, under a bar if standard error is a terminal and they take a while."""
    remaining = iter(items)
    if sys.stderr.isatty() and not _is_quiet:
        started = time.monotonic()
        for done, item in enumerate(remaining, 1):
            yield item
            if time.monotonic() - started > _SECONDS_BEFORE_BAR:
                known = len(items) if total is None and isinstance(items, Sized) else total
                yield from _under_bar(remaining, description, done, known)
    else:
        yield from remaining


def _under_bar(items: Iterator[T], description: str, done: int, total: int | None) -> Iterator[T]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    console = Console(stderr=True)
    with Progress(
        *columns, TimeRemainingColumn(), console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(description, total=total, completed=done)
        for item in items:
            yield item
            bar.advance(task)
