"""What a stream writes after each chunk."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from beamcli.core.results import Partial, Result
from beamcli.core.settings import Settings
from beamcli.formats.output.nbest import json_line, result_record, segment_record, word_record
from beamcli.formats.output.subtitles import Cues, SubtitleFormat
from beamcli.formats.output.writers import plain_id

StreamFormat = Literal["text", "jsonl", "srt", "vtt"]


class Update(NamedTuple):
    partial: Partial
    result: Result | None = None  # only the last one has it


def rendered(
    name: StreamFormat, id: str | None, updates: Iterable[Update], settings: Settings
) -> Iterator[str]:
    """The output for each update of one recording. What had settled is written even if the rest fails."""
    if name == "jsonl":
        return (json_line(_record(id, update, settings)) for update in updates)
    return _text(id, updates) if name == "text" else _cues(name, updates)


def _record(id: str | None, update: Update, settings: Settings) -> dict[str, Any]:
    partial, result = update
    record: dict[str, Any] = {} if id is None else {"id": id}
    record |= {"settled": partial.settled, "pending": partial.pending, "final": result is not None}
    if settings.timestamps:
        record["words"] = list(map(word_record, partial.words))
    if settings.split_pause is not None:
        record["segments"] = list(map(segment_record, partial.segments))
    elif result is not None:
        record |= result_record(result)
    return record


def _text(id: str | None, updates: Iterable[Update]) -> Iterator[str]:
    yield "" if id is None else f"{plain_id(id)} "
    try:
        yield from (update.partial.settled for update in updates)
    except (Exception, KeyboardInterrupt):
        yield "\n"
        raise
    yield "\n"


def _cues(name: SubtitleFormat, updates: Iterable[Update]) -> Iterator[str]:
    cues = Cues(name)
    try:
        for partial, _ in updates:
            yield cues.add(partial.settled, partial.words, [segment.end for segment in partial.segments])
    except (Exception, KeyboardInterrupt):
        yield cues.finish()
        raise
    yield cues.finish()
