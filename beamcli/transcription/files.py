"""Folders of recordings to transcripts, as a job that can be sharded and resumed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

from beamcli.core.settings import option_name
from beamcli.formats.output.atomic import PathLike
from beamcli.formats.output.writers import FormatName
from beamcli.formats.posteriors.files import Entry
from beamcli.formats.settings_file import resolve_settings
from beamcli.jobs.audio_files import AUDIO, audio_entries
from beamcli.jobs.base import BaseJob
from beamcli.jobs.files import InputFiles
from beamcli.jobs.job import refuse_unused
from beamcli.jobs.output import Observer, Tally, choose_format, write_job
from beamcli.jobs.utterances import Utterance
from beamcli.jobs.workers import Outcome
from beamcli.models.pretrained import ModelName, is_downloaded
from beamcli.transcription.transcriber import (
    DEFAULT_MODEL,
    DEFAULT_MODEL_SIZE,
    Recording,
    Transcriber,
    search_options,
)

_MODEL_OPTIONS = ("device", "dtype", "language", "task", "window_seconds", "vad")


class AudioObserver(Observer):
    """Also hears of the seconds of audio."""

    def downloading(self, model: str, size: str) -> None: ...

    def listening(self, paths: Sequence[PathLike]) -> AbstractContextManager[Callable[[float], None]]:
        """Surrounds the work on these files, and gives the function that is told of each stretch done."""
        return nullcontext(lambda _: None)


def transcribe_files(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    model: ModelName = DEFAULT_MODEL,
    format: FormatName | None = None,
    ids: bool = False,
    shard: str | None = None,
    resume: bool = False,
    manifest: PathLike | None = None,
    observer: AudioObserver | None = None,
    **options: Any,
) -> Tally:
    """What `beamcli transcribe` does: audio files and folders to `output`, or to standard output."""
    name, options = choose_format(output, format, search_options(options))
    observer = observer or AudioObserver()
    job = _AudioJob(InputFiles(inputs, output, AUDIO), model, options, shard, manifest, observer)
    return write_job(job, output, name, ids, resume, observer)


class _AudioJob(BaseJob):
    def __init__(
        self,
        files: InputFiles,
        model: ModelName,
        options: dict[str, Any],
        shard: str | None,
        manifest: PathLike | None,
        observer: AudioObserver,
    ):
        self._model, self._options, self._observer = model, options, observer
        searching = {name: value for name, value in options.items() if name not in _MODEL_OPTIONS}
        settings = resolve_settings(searching)
        refuse_unused(settings, searching, manifest)
        super().__init__(files, settings, shard, manifest, [options.get("config"), model])

    def entries(self, path: str) -> list[Entry]:
        return audio_entries(path)

    def options(self) -> dict[str, Any]:
        model = Path(self._model) if Path(self._model).is_dir() else str(self._model)
        # Work may go on with another device, as it may on another machine.
        return {"--model": model} | {
            option_name(name): self._options.get(name) for name in _MODEL_OPTIONS[1:]
        }

    def outcomes(self, utterances: Iterable[Utterance]) -> Iterator[tuple[Utterance, Outcome]]:
        if not (listed := list(utterances)):
            return
        if self._model == DEFAULT_MODEL and not is_downloaded(DEFAULT_MODEL):
            self._observer.downloading(DEFAULT_MODEL, DEFAULT_MODEL_SIZE)
        transcriber = Transcriber(self._model, **self._options)
        recordings = (Recording(each.path, *each.biases) for each in listed)
        with self._observer.listening([each.path for each in listed]) as advance:
            outcomes = zip(listed, transcriber.transcribe_each(recordings, advance), strict=True)
            yield from islice(outcomes, len(listed) - 1)
            last = list(outcomes)
        yield from last  # once the bar is gone, since a lone transcript may go to the same terminal
