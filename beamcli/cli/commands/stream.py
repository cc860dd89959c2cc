"""`beamcli stream`: chunked decoding with partial results."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from beamcli.cli.job import TerminalObserver
from beamcli.cli.options import Output, format_option, with_settings
from beamcli.formats.output.atomic import is_standard_output
from beamcli.formats.output.terminal import safe
from beamcli.formats.output.updates import StreamFormat, Update
from beamcli.jobs.streaming import REPLAYED_FRAMES, stream_file


@with_settings()
def command(
    options: dict[str, Any],
    source: Annotated[
        Path | None,
        Argument(
            help="A file to replay. Without it, consecutive .npy arrays come on standard input.",
            metavar="INPUT",
        ),
    ] = None,
    chunk_frames: Annotated[
        int | None,
        Option(
            help="Frames in a chunk.",
            metavar="N",
            show_default=f"{REPLAYED_FRAMES} for a file, else as they come",
            min=1,
        ),
    ] = None,
    realtime: Annotated[bool, Option(help="Replay at the speed of speech; needs --frame-seconds.")] = False,
    output: Output = None,
    format: Annotated[
        StreamFormat | None,
        format_option(
            "by the suffix of -o, else jsonl; live text on a terminal",
            "A line for each chunk, the growing text, or subtitles.",
        ),
    ] = None,
) -> None:
    """Decode chunk by chunk, giving the text that has settled and the text that may yet change.

    Example:
        beamcli stream sample_data/posteriors.npy --chunk-frames 25
        beamcli stream --vocab sample_data/vocab.json < sample_data/posteriors.npy
        beamcli stream sample_data/posteriors.npy --frame-seconds 0.02 --split-pause 0.5 -o live.srt
    """
    on_terminal = is_standard_output(output) and sys.stdout.isatty()
    if on_terminal and format is None and not options.keys() & {"nbest", "timestamps", "show_path"}:
        format = "text"
    observer = TerminalObserver(None, output)
    tally = stream_file(
        source,
        output,
        format=format,
        chunk_frames=chunk_frames,
        realtime=realtime,
        observer=observer,
        show=_show_live if on_terminal and format == "text" else None,
        **options,
    )
    observer.conclude(tally)


def _show_live(id: str | None, updates: Iterator[Update]) -> None:
    """Settled text scrolls away line by line; only the last line and the dim pending text are redrawn."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, line = Console(), "" if id is None else f"{safe(id)} "
    with Live(console=console, auto_refresh=False) as live:
        for partial, _ in updates:
            *full, last = Text(line + safe(partial.settled)).wrap(console, console.width)
            line = last.plain
            live.update(Text.assemble(line, (safe(partial.pending), "dim")))
            for finished in full:
                console.print(finished)
            live.refresh()
