"""Streams a pipe of chunks, or replays a file, and writes each answer as it comes."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from beamcli.core.errors import InputError, UsageError
from beamcli.core.results import Partial
from beamcli.ctc.decoder import Decoder
from beamcli.formats.output.atomic import PathLike, growing_output
from beamcli.formats.output.terminal import safe_lines
from beamcli.formats.output.updates import StreamFormat, Update, rendered
from beamcli.formats.output.writers import FORMATS, format_for
from beamcli.formats.posteriors import npy
from beamcli.jobs.base import files_behind
from beamcli.jobs.files import InputFiles
from beamcli.jobs.job import Job, decoder_for
from beamcli.jobs.output import SILENT, Observer, Tally, choose_format, require_seconds
from beamcli.jobs.utterances import Utterance

REPLAYED_FRAMES = 25

Chunks = Iterator[np.ndarray]


class _Input(NamedTuple):
    decoder: Decoder
    recordings: Iterable[tuple[str | None, Chunks]]  # a lone one has no id
    total: int
    files: list[PathLike]


def stream_file(
    source: PathLike | None = None,
    output: PathLike | None = None,
    *,
    format: StreamFormat | None = None,
    chunk_frames: int | None = None,
    realtime: bool = False,
    observer: Observer = SILENT,
    show: Callable[[str | None, Iterator[Update]], None] | None = None,
    **options: Any,
) -> Tally:
    """What `beamcli stream` does. With no `source`, it reads standard input.

    `show` takes each recording's id and updates, in place of the writer.
    """
    name: Any = format or format_for(output) or "jsonl"
    if name not in get_args(StreamFormat):
        raise UsageError(
            f"a stream is not written as {name}; choose one of {', '.join(get_args(StreamFormat))}"
        )
    if chunk_frames is not None and chunk_frames < 1:
        raise UsageError(f"--chunk-frames is {chunk_frames}; expected 1 or more")
    _, options = choose_format(output, name, options)
    decoder, recordings, total, files = _open(source, options, chunk_frames, output)
    settings, tally = decoder.resolved, Tally()
    require_seconds(name, settings.frame_seconds)
    if realtime and settings.frame_seconds is None:
        raise UsageError("--realtime needs the length of a frame; give --frame-seconds (0.02 for wav2vec2)")
    if FORMATS[name].file_per_input and total > 1:
        raise UsageError(f"{name} holds one recording, and {source} has {total}; use `decode -o FOLDER`")
    with growing_output(output, files) as file:
        shown = safe_lines if file.isatty() else str
        file.write(FORMATS[name].header)

        def write(id: str | None, updates: Iterator[Update]) -> None:
            for text in rendered(name, id, updates, settings):
                file.write(shown(text))
                file.flush()

        for id, chunks in recordings:
            paced = _paced(chunks, settings.frame_seconds or 0) if realtime else chunks
            try:
                (show or write)(id, _updates(decoder, paced, needs_match=name != "jsonl"))
                tally.done += 1
            except InputError as error:
                if id is None:
                    raise
                tally.failed[id] = f"{id}: {error}"
                observer.failure(tally.failed[id])
    return tally


def _open(
    source: PathLike | None, options: dict[str, Any], size: int | None, output: PathLike | None
) -> _Input:
    path = None if source is None or Path(source) == Path("-") else Path(source)
    if path is not None and not npy.holds_chunks(path):
        job = Job([path], options, output=output)
        decoder = job.decoder
        if decoder.reader.fitted:  # the file is read whole, as `decode` reads it, so its chunks are ready
            decoder = decoder.replace(vocab=decoder.vocabulary, blank=None, scale="logits", layout="TV")
        recordings = (
            (None if job.is_one_matrix else each.id, _replayed(job.decoder, each, size or REPLAYED_FRAMES))
            for each in job.utterances()
        )
        return _Input(decoder, recordings, job.total, list(job.sources))
    if path is None and sys.stdin.isatty():
        raise UsageError("expected a file to replay, or .npy chunks on standard input")
    decoder = decoder_for(InputFiles(path) if path and path.is_file() else None, options)
    config = options.get("config")
    files = files_behind(decoder.settings, config and Path(config), path or Path("/dev/stdin"))
    return _Input(decoder, [(None, _received(decoder, path, size))], 1, list(files))


def _replayed(decoder: Decoder, utterance: Utterance, size: int) -> Chunks:
    yield from _pieces(decoder.reader.prepare(utterance.load()), size, axis=0)


def _received(decoder: Decoder, path: Path | None, size: int | None) -> Chunks:
    with sys.stdin.buffer if path is None else path.open("rb") as file:
        for chunk in npy.read_chunks(file):
            if size is None or chunk.ndim < 2:
                yield chunk
                continue
            frames = chunk[0] if chunk.ndim == 3 and len(chunk) == 1 else chunk
            yield from _pieces(frames, size, axis=int(decoder.settings.layout == "VT"))


def _pieces(matrix: np.ndarray, size: int, axis: int) -> Chunks:
    for start in range(0, matrix.shape[axis], size):
        yield matrix[:, start : start + size] if axis else matrix[start : start + size]


def _paced(chunks: Chunks, frame_seconds: float) -> Chunks:
    due = time.monotonic()
    for chunk in chunks:
        due += len(chunk) * frame_seconds
        time.sleep(max(0, due - time.monotonic()))
        yield chunk


def _updates(decoder: Decoder, chunks: Chunks, needs_match: bool) -> Iterator[Update]:
    stream, has_text = decoder.stream(), False
    for chunk in chunks:
        partial = stream.feed(chunk)
        has_text |= any(segment.text for segment in partial.segments)
        yield Update(partial)
    result = stream.finish()
    if needs_match and not (has_text or result.text or result.nbest):
        raise InputError("no match: no text that the constraint allows fits the frames")
    yield Update(Partial(stream.tail, "", stream.tail_words, result.segments), result)
