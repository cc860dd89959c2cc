"""What the commands that run a model over audio share."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

from typer import Argument

from beamcli.cli.display import note, progress_bar
from beamcli.cli.job import TerminalObserver
from beamcli.formats.audio import stated_seconds
from beamcli.formats.output.atomic import PathLike, is_standard_output
from beamcli.transcription.files import AudioObserver

AudioFiles = Annotated[
    list[Path],
    Argument(
        help="Audio files, or folders of them; - reads a list of paths from standard input.", metavar="AUDIO"
    ),
]


class AudioTerminal(TerminalObserver, AudioObserver):
    """Counts seconds of audio in place of files."""

    def __init__(self, output: PathLike | None):
        super().__init__(None, output)
        self._prints = is_standard_output(output) and sys.stdout.isatty()

    def downloading(self, model: str, size: str) -> None:
        note(f"downloading {model} ({size}), once; --model chooses another")

    def listening(self, paths: Sequence[PathLike]) -> AbstractContextManager[Callable[[float], None]]:
        # Lines that scroll by are their own progress, and a bar would garble them.
        if not sys.stderr.isatty() or (self._prints and len(paths) > 1):
            return super().listening(paths)
        return progress_bar("Seconds of audio", round(sum(map(stated_seconds, paths))) or None)
