"""From a recording of any length to timed text."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from beamcli.core.errors import InputError, UsageError
from beamcli.core.results import Result, Segment, Token, Word
from beamcli.core.settings import as_values, check_choice, option_name
from beamcli.formats.audio import USUAL_RATE, Audio, read_audio_blocks
from beamcli.formats.extras import require
from beamcli.formats.settings_file import resolve_settings
from beamcli.models.acoustic import DEFAULT_WINDOW_SECONDS, check_window
from beamcli.models.devices import Dtype
from beamcli.models.pretrained import ModelName
from beamcli.scorers.assembly import Sources
from beamcli.scorers.biases import Biases
from beamcli.sequence.generator import Task

if TYPE_CHECKING:
    from beamcli.transcription.recognisers import Request

DEFAULT_MODEL, DEFAULT_MODEL_SIZE = "nvidia/parakeet-tdt-0.6b-v3", "2.5 GB"
SPLIT_PAUSE = 2.0
# Given several sentences at once, Whisper is apt to skip one or to loop.
WHISPER_SPLIT_PAUSE = 0.5
# The model settles these, or only a search over paths has them.
NOT_FOR_AUDIO = (
    "vocab",
    "blank",
    "word_marks",
    "scale",
    "layout",
    "frame_seconds",
    "keep_duplicates",
    "show_path",
)

Timed = TypeVar("Timed", Word, Token)


class Recording(NamedTuple):
    """Audio with hotwords or a context of its own, which replace the transcriber's."""

    audio: Audio
    hotwords: Any = None
    context: Any = None


@dataclass
class _Draft:
    """What has been made of one recording so far."""

    name: str
    segments: list[Segment] = field(default_factory=list)
    error: InputError | None = None


class Transcriber:
    """Runs a CTC, transducer or Whisper model over audio, which it cuts at pauses.

        Transcriber(hotwords=["Ada Lovelace"], timestamps=True).transcribe("talk.m4a").text

    `model` is a hub id or a saved model's folder. Other keywords are the options of `beamcli transcribe`.
    """

    rate = USUAL_RATE  # of samples that are given as an array

    def __init__(
        self,
        model: ModelName = DEFAULT_MODEL,
        *,
        device: str = "auto",
        dtype: Dtype = "auto",
        language: str | None = None,
        task: Task | None = None,
        window_seconds: float = DEFAULT_WINDOW_SECONDS,
        vad: bool = True,
        **options: Any,
    ):
        # All that can be checked comes first, since a model can take minutes to fetch.
        options = search_options(options)
        settings = resolve_settings(options)
        check_window(window_seconds)
        check_choice("task", task or "transcribe", Task)
        Sources.read(settings)
        for package in "torch", "transformers", "av", "soxr":
            require(package)
        from beamcli.transcription.recognisers import WhisperRecogniser, load_recogniser

        options.pop("split_pause", None)
        self._recogniser = load_recogniser(model, device, dtype, language, task, options)
        if window_seconds > (longest := self._recogniser.longest):
            raise UsageError(
                f"--window-seconds is {window_seconds:g}, and this model takes at most {longest:g}"
            )
        usual_pause = WHISPER_SPLIT_PAUSE if isinstance(self._recogniser, WhisperRecogniser) else SPLIT_PAUSE
        self._cutting = settings.split_pause or usual_pause, window_seconds, vad

    def transcribe(self, audio: Audio, hotwords: Any = None, context: Any = None) -> Result:
        """`audio` is a file, or mono floats at `rate`. `hotwords` and `context` replace its own."""
        (outcome,) = self.transcribe_each([Recording(audio, hotwords, context)])
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def transcribe_each(
        self, recordings: Iterable[Audio | Recording], advance: Callable[[float], None] = lambda _: None
    ) -> Iterator[Result | InputError]:
        """Lazily and in order, searching short recordings together. One that cannot be read gives its error.

        `advance` is told of each further stretch of audio that has been taken in, in seconds.
        """
        if isinstance(recordings, str):
            raise UsageError("expected a list of recordings, not one path; use transcribe() for that")
        drafts: deque[_Draft] = deque()
        batch: list[tuple[_Draft, Request]] = []
        for given in recordings:
            recording = given if isinstance(given, Recording) else Recording(given)
            is_file = isinstance(recording.audio, str | os.PathLike)
            drafts.append(draft := _Draft(str(recording.audio) if is_file else "the audio"))
            for request in self._requests(recording, draft, advance):
                batch.append((draft, request))
                if len(batch) == self._recogniser.batch_size:
                    self._search(batch)
                    batch = []
                    while drafts[0] is not draft:
                        yield _outcome(drafts.popleft())
            while drafts and not batch:
                yield _outcome(drafts.popleft())
        self._search(batch)
        yield from map(_outcome, drafts)

    def _requests(
        self, recording: Recording, draft: _Draft, advance: Callable[[float], None]
    ) -> Iterator["Request"]:
        from beamcli.transcription.clips import cut_clips
        from beamcli.transcription.recognisers import Request

        blocks = with_progress(read_audio_blocks(recording.audio, self.rate), self.rate, advance)
        try:
            biases = Biases().updated(recording.hotwords, recording.context)
            for clip in cut_clips(blocks, *self._cutting):
                samples = clip.samples
                if self._recogniser.rate != self.rate:
                    samples = require("soxr").resample(samples, self.rate, self._recogniser.rate)
                yield Request(clip, self._recogniser.encode(samples), biases)
        except InputError as error:
            draft.error = error.with_traceback(None)

    def _search(self, batch: list[tuple[_Draft, "Request"]]) -> None:
        try:
            results = self._recogniser.search([request for _, request in batch]) if batch else []
        except InputError as error:
            # Each is tried alone, so that one recording cannot fail the others.
            for draft, request in batch:
                if len(batch) > 1:
                    self._search([(draft, request)])
                else:
                    draft.error = InputError(f"{draft.name}, at {request.clip.start:g} s: {error}")
            return
        for (draft, request), result in zip(batch, results, strict=True):
            # A clip in which the model finds no word is no segment, unless a forced search gave it up.
            if result.text or not result.nbest:
                start = request.clip.start
                nbest = tuple(
                    each._replace(words=each.words and tuple(_moved(word, start) for word in each.words))
                    for each in result.nbest
                )
                draft.segments.append(Segment(start, request.clip.end, result.text, nbest))


def search_options(options: dict[str, Any]) -> dict[str, Any]:
    """With one meaning for every kind of model: `beam` is the beam over texts."""
    for name in NOT_FOR_AUDIO:
        if name in options:
            raise UsageError(f"{option_name(name)} is for posteriors, and not for audio; leave it out")
    if options.get("decoder") == "exhaustive":
        raise UsageError("a recording has too many texts for --decoder exhaustive; use --decoder beam")
    return as_values(options | {"decoder": "prefix"} if options.get("decoder") == "beam" else options)


def with_progress(
    blocks: Iterable[np.ndarray], rate: int, advance: Callable[[float], None]
) -> Iterator[np.ndarray]:
    """Reports the seconds of each block once it has been used."""
    for block in blocks:
        yield block
        advance(len(block) / rate)


def _outcome(draft: _Draft) -> Result | InputError:
    if draft.error:
        return draft.error
    if len(draft.segments) == 1:  # its list is then the recording's
        return Result(draft.segments[0].text, draft.segments[0].nbest, tuple(draft.segments))
    return Result.of_segments(draft.segments)


def _moved(timed: Timed, seconds: float) -> Timed:
    if isinstance(timed, Word):
        timed = timed._replace(tokens=tuple(_moved(token, seconds) for token in timed.tokens))
    return timed._replace(start=round(timed.start + seconds, 6), end=round(timed.end + seconds, 6))
