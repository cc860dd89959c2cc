"""Shows a job in the terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from beamcli.cli.display import note, progress, report_error
from beamcli.formats.output.atomic import PathLike, is_standard_output
from beamcli.jobs.output import Observer, Tally

T = TypeVar("T")


class TerminalObserver(Observer):
    """With no `verb` there is no bar, for a command that shows its own."""

    def __init__(self, verb: str | None, output: PathLike | None):
        # Lines that scroll by are their own progress, and a bar would garble them.
        self._verb = None if is_standard_output(output) and sys.stdout.isatty() else verb

    def progress(self, outcomes: Iterable[T], total: int | None) -> Iterable[T]:
        return progress(outcomes, self._verb, total) if self._verb else outcomes

    def failure(self, message: str) -> None:
        report_error(message)

    def note(self, message: str) -> None:
        if sys.stderr.isatty():
            note(message)

    def conclude(self, tally: Tally) -> None:
        """Leaves with status 1 if an input failed."""
        total = tally.done + len(tally.failed)
        if tally.kept is not None:
            note(f"kept {tally.kept} of {total} from before")
        if tally.failed and total > 1:
            note(f"{len(tally.failed)} of {total} inputs failed")
        if tally.failed:
            sys.exit(1)
