"""`beamcli stream`: chunked decoding with partial results."""

import sys
import time
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO

import numpy as np
from typer import Argument, Option

from beamcli.cli.display import report_error, safe
from beamcli.cli.job import open_decoder, open_job
from beamcli.cli.options import OUTPUT_PANEL, Output, with_settings
from beamcli.core.errors import InputError, UsageError
from beamcli.ctc.decoder import Decoder
from beamcli.formats.output.atomic import atomic_output, is_standard_output
from beamcli.formats.output.nbest import json_line, result_record
from beamcli.formats.posteriors import npy
from beamcli.jobs.job import Utterance, files_behind

Update = dict[str, Any]

REPLAYED_FRAMES = 25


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
        Literal["text", "jsonl"] | None,
        Option(
            help="A line for each chunk, or the growing text.",
            show_default="jsonl; live text on a terminal",
            rich_help_panel=OUTPUT_PANEL,
        ),
    ] = None,
) -> None:
    """Decode chunk by chunk, giving the text that has settled and the text that may yet change.

    Example:
        beamcli stream sample_data/posteriors.npy --chunk-frames 25
        beamcli stream --vocab sample_data/vocab.json < sample_data/posteriors.npy
    """
    source = None if source == Path("-") else source
    recordings: Iterable[tuple[Update, Iterator[np.ndarray]]]
    if source is not None and not npy.holds_chunks(source):
        job = open_job([source], options, output=output)
        decoder, sources = _for_prepared(job.decoder), list(job.sources)
        size = chunk_frames or REPLAYED_FRAMES
        recordings = (
            ({} if job.is_one_matrix else {"id": each.id}, _replay(job.decoder, each, size))
            for each in job.utterances()
        )
    else:
        if source is None and sys.stdin.isatty():
            raise UsageError("expected a file to replay, or .npy chunks on standard input")
        decoder = open_decoder(options, beside=source if source and source.is_file() else None)
        sources = [*files_behind(decoder.settings, options.get("config")), source or "/dev/stdin"]
        recordings = [({}, _received(decoder, source, chunk_frames))]
    if realtime and decoder.resolved.frame_seconds is None:
        raise UsageError("--realtime needs the length of a frame; give --frame-seconds (0.02 for wav2vec2)")

    on_terminal = is_standard_output(output) and sys.stdout.isatty()
    wants_details = options.keys() & {"nbest", "timestamps", "show_path"}
    as_text = format == "text" or (format is None and on_terminal and not wants_details)
    show = _write_lines if not as_text else _show_live if on_terminal else _write_text
    failed = False
    with atomic_output(output, sources) as stream:
        for label, chunks in recordings:
            paced = _paced(chunks, decoder.resolved.frame_seconds or 0) if realtime else chunks
            try:
                show((label | update for update in _updates(decoder, paced, as_text)), stream)
            except InputError as error:
                if not label:
                    raise
                report_error(f"{label['id']}: {error}")
                failed = True
    if failed:
        sys.exit(1)


def _for_prepared(decoder: Decoder) -> Decoder:
    """A replayed file is read whole, just as `decode` reads it, so its chunks need no second reading."""
    if not decoder.reader.fitted:
        return decoder
    return decoder.replace(vocab=decoder.vocabulary, blank=None, scale="logits", layout="TV")


def _replay(decoder: Decoder, utterance: Utterance, size: int) -> Iterator[np.ndarray]:
    yield from _pieces(decoder.reader.prepare(utterance.load()), size, axis=0)


def _received(decoder: Decoder, path: Path | None, size: int | None) -> Iterator[np.ndarray]:
    with sys.stdin.buffer if path is None else path.open("rb") as file:
        for chunk in npy.read_chunks(file):
            if size is None or chunk.ndim < 2:
                yield chunk
                continue
            if not decoder.reader.fitted:
                decoder.reader.prepare_chunk(chunk)  # the whole tells more of the blank than a piece does
            frames = chunk[0] if chunk.ndim == 3 and len(chunk) == 1 else chunk
            yield from _pieces(frames, size, axis=int(decoder.settings.layout == "VT"))


def _pieces(matrix: np.ndarray, size: int, axis: int) -> Iterator[np.ndarray]:
    for start in range(0, matrix.shape[axis], size):
        yield matrix[:, start : start + size] if axis else matrix[start : start + size]


def _paced(chunks: Iterator[np.ndarray], frame_seconds: float) -> Iterator[np.ndarray]:
    due = time.monotonic()
    for chunk in chunks:
        due += len(chunk) * frame_seconds
        time.sleep(max(0, due - time.monotonic()))
        yield chunk


def _updates(decoder: Decoder, chunks: Iterable[np.ndarray], as_text: bool) -> Iterator[Update]:
    stream = decoder.stream()
    for chunk in chunks:
        partial = stream.feed(chunk)
        yield {"settled": partial.settled, "pending": partial.pending, "final": False}
    result = stream.finish()
    if as_text and not result.nbest:
        raise InputError("no match: no text that the constraint allows fits the frames")
    yield {"settled": stream.tail, "pending": "", "final": True, **result_record(result)}


def _write_lines(updates: Iterator[Update], stream: TextIO) -> None:
    for update in updates:
        stream.write(json_line(update))
        stream.flush()


def _write_text(updates: Iterator[Update], stream: TextIO) -> None:
    from beamcli.formats.output.writers import plain_id

    first = next(updates)
    stream.write(f"{plain_id(first['id'])} " if "id" in first else "")
    try:
        for update in chain([first], updates):
            stream.write(update["settled"])
            stream.flush()
    finally:
        stream.write("\n")


def _show_live(updates: Iterator[Update], stream: TextIO) -> None:
    """Settled text scrolls away line by line; only the last line and the dim pending text are redrawn."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, first = Console(file=stream), next(updates)
    line = f"{safe(first['id'])} " if "id" in first else ""
    with Live(console=console, auto_refresh=False) as live:
        for update in chain([first], updates):
            *full, last = Text(line + safe(update["settled"])).wrap(console, console.width)
            line = last.plain
            live.update(Text.assemble(line, (safe(update["pending"]), "dim")))
            for finished in full:
                console.print(finished)
            live.refresh()
