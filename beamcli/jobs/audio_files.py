"""The audio files that a job's inputs stand for."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from beamcli.formats.audio import SUFFIXES, USUAL_RATE, read_audio
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.posteriors.files import Entry
from beamcli.jobs.files import FileKind, InputFiles
from beamcli.jobs.utterances import Shard, UtteranceIndex

AUDIO = FileKind("audio files", SUFFIXES, lambda path: path.lower().endswith(SUFFIXES))


def audio_entries(path: str) -> list[Entry]:
    return [Entry(None, partial(read_audio, path, USUAL_RATE))]


def list_audio(inputs: PathLike | Iterable[PathLike]) -> dict[str, Path]:
    """The files by their ids, which are those that `transcribe` gives."""
    index = UtteranceIndex(InputFiles(inputs, kind=AUDIO), audio_entries)
    return {utterance.id: Path(utterance.path) for utterance in index.utterances(Shard())}
