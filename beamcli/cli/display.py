"""Messages and progress, all on standard error."""

import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager, redirect_stderr
from functools import partial
from typing import TYPE_CHECKING, TextIO, TypeVar

from beamcli.formats.output.terminal import safe

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

# Work that ends sooner than this never pays for importing rich.
_SECONDS_BEFORE_BAR = 0.4
_errors: TextIO | None = None
# The running command's warnings so far, for a report to repeat.
warned: list[str] = []


@contextmanager
def quietly(is_quiet: bool) -> Iterator[None]:
    """While it is quiet, standard error shows only errors, whoever writes to it."""
    global _errors
    warned.clear()
    _errors = sys.stderr
    try:
        with redirect_stderr(io.StringIO() if is_quiet else sys.stderr):
            yield
    finally:
        _errors = None


def note(message: str, stream: TextIO | None = None) -> None:
    print("beamcli:", "\n  ".join(map(safe, message.split("\n"))), file=stream or sys.stderr)


def report_warning(message: str) -> None:
    warned.append(message)
    note(f"warning: {message}")


def report_error(message: str) -> None:
    note(f"error: {message}", _errors)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yields the items under a `progress_bar`."""
    with progress_bar(
        description, len(items) if total is None and isinstance(items, Sized) else total
    ) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Gives a function that adds to the work done. A bar shows on a terminal, once the work takes a while."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    started, done = time.monotonic(), 0.0
    show: Callable[..., None] | None = None

    def advance(amount: float) -> None:
        nonlocal done, show
        done += amount
        if show is None and time.monotonic() - started > _SECONDS_BEFORE_BAR:
            bar = stack.enter_context(_bar())
            show = partial(bar.update, bar.add_task(description, total=total, completed=int(done)))
        if show:
            show(completed=done)

    with ExitStack() as stack:
        yield advance


def _bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    console = Console(stderr=True)
    return Progress(*columns, TimeRemainingColumn(), console=console, transient=True, redirect_stdout=False)
