"""Each kind of model with its search, behind the two calls that `Transcriber` makes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.characters import find_words
from beamcli.core.errors import InputError
from beamcli.core.results import Hypothesis, Result, Word
from beamcli.ctc.decoder import Decoder
from beamcli.formats.settings_file import resolve_settings
from beamcli.models import pretrained
from beamcli.models.acoustic import MAX_WINDOW_SECONDS, AcousticModel
from beamcli.models.devices import Dtype, gpu_memory_checked
from beamcli.models.transducer import TransducerModel
from beamcli.scorers.biases import Biases
from beamcli.sequence.generator import Generator
from beamcli.sequence.loading import refuse_whisper_options
from beamcli.sequence.whisper import WhisperModel
from beamcli.transcription.clips import FRAME_SECONDS, Clip
from beamcli.transducer.decoder import TransducerDecoder


class Request(NamedTuple):
    clip: Clip
    encoded: Any
    biases: Biases


class Recogniser(ABC):
    rate: int
    batch_size = 1  # clips that are searched together
    longest: float = MAX_WINDOW_SECONDS

    @abstractmethod
    def encode(self, samples: np.ndarray) -> Any:
        """What the search needs of one clip."""

    @abstractmethod
    def search(self, requests: Sequence[Request]) -> list[Result]:
        """Times count from the start of each clip."""


def load_recogniser(
    name: pretrained.ModelName,
    device: str,
    dtype: Dtype,
    language: str | None,
    task: str | None,
    options: dict[str, Any],
) -> Recogniser:
    config = pretrained.load_config(name)
    if config.model_type == "whisper":
        # bfloat16 changes its words, and saves it little time.
        dtype = "float32" if dtype == "auto" else dtype
        return WhisperRecogniser(WhisperModel(name, device, dtype, language, task), options)
    refuse_whisper_options(language, task)
    if pretrained.loads_as("AutoModelForTDT", config) or pretrained.loads_as("AutoModelForRNNT", config):
        return _Transducer(TransducerModel(name, device, dtype), options)
    if pretrained.loads_as("AutoModelForCTC", config):
        return _Ctc(AcousticModel(name, device, MAX_WINDOW_SECONDS, dtype), options)
    raise InputError(f"{name} is a {config.model_type} model; expected a CTC, transducer or Whisper model")


class _Ctc(Recogniser):
    def __init__(self, model: AcousticModel, options: dict[str, Any]):
        self._model, self.rate = model, model.rate
        self._decoder = Decoder(
            **options, **_columns_of(model), scale="log-probs", layout="TV", split_pause=None
        )

    def encode(self, samples: np.ndarray) -> np.ndarray:
        return self._model.posteriors(samples)

    def search(self, requests: Sequence[Request]) -> list[Result]:
        return [self._decoder.decode(each.encoded, *each.biases) for each in requests]


class _Transducer(Recogniser):
    batch_size = 32

    def __init__(self, model: TransducerModel, options: dict[str, Any]):
        self._model, self.rate = model, model.rate
        self._decoder = TransducerDecoder(
            model.predictor, model.joint, model.durations, model.max_symbols, **options, **_columns_of(model)
        )

    def encode(self, samples: np.ndarray) -> Any:
        return self._model.encode(samples)

    def search(self, requests: Sequence[Request]) -> list[Result]:
        encoded, hotwords, contexts = zip(*((each.encoded, *each.biases) for each in requests), strict=True)
        with gpu_memory_checked():
            return self._decoder.decode_batch(encoded, hotwords, contexts)


class _CompleteGenerator(Generator):
    """Never stops where the model would rather go on, which would leave out the rest of a clip."""

    def _make_plan(self) -> None:
        super()._make_plan()
        self._plan = self._plan._replace(ends_only_if_likeliest=not self.settings.has_constraint)


class WhisperRecogniser(Recogniser):
    batch_size = 4

    def __init__(self, model: WhisperModel, options: dict[str, Any]):
        self.rate, self.longest = model.rate, model.longest
        self._wants_times = resolve_settings(options).timestamps
        self._generator = _CompleteGenerator(
            model, **{name: options[name] for name in options.keys() - {"timestamps"}}
        )

    def encode(self, samples: np.ndarray) -> np.ndarray:
        return samples

    def search(self, requests: Sequence[Request]) -> list[Result]:
        results = []
        for biases, alike in groupby(requests, lambda each: each.biases):
            changes = biases.as_settings()
            generator = self._generator.replace(**changes) if changes else self._generator
            results += generator.generate_batch([each.encoded for each in alike])
        if not self._wants_times:
            return results
        return [
            Result.of(tuple(_with_even_times(each, request.clip) for each in result.nbest))
            for request, result in zip(requests, results, strict=True)
        ]


def _columns_of(model: AcousticModel | TransducerModel) -> dict[str, Any]:
    return {"vocab": model.labels, "blank": model.blank, "frame_seconds": model.frame_seconds}


def _with_even_times(hypothesis: Hypothesis, clip: Clip) -> Hypothesis:
    """Shares the clip's frames of speech among the words by their length. All have the text's confidence."""
    words = [word[0] for word in find_words(hypothesis.text)]
    speech = np.flatnonzero(clip.speech)
    letters = np.cumsum([0, *(len(word) + 1 for word in words)])
    places = letters * len(speech) / max(letters[-1], 1)

    def seconds(places: np.ndarray, frames: np.ndarray) -> list[float]:
        times = (speech[frames.astype(int)] + places - frames) * FRAME_SECONDS
        return np.minimum(times, clip.end - clip.start).tolist()

    starts, ends = seconds(places[:-1], np.floor(places[:-1])), seconds(places[1:], np.ceil(places[1:]) - 1)
    confidence = math.exp(hypothesis.acoustic / len(hypothesis.tokens))
    return hypothesis._replace(
        words=tuple(Word(*each, confidence) for each in zip(words, starts, ends, strict=True))
    )
