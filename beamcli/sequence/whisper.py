"""Whisper as a step model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from beamcli.core.errors import InputError, UsageError
from beamcli.formats.audio import read_audio_blocks
from beamcli.models import pretrained
from beamcli.models.devices import Dtype, choose_dtype
from beamcli.sequence.neural import NeuralModel, Request
from beamcli.sequence.step_model import Source


class WhisperModel(NeuralModel):
    """Writes text without timestamps. With no language given, each recording's is detected."""

    takes_audio = True

    def __init__(
        self,
        name: pretrained.ModelName,
        device: str = "auto",
        dtype: Dtype = "float32",
        language: str | None = None,
        task: str | None = None,
    ):
        """`dtype` is the encoder's, which does most of the arithmetic."""
        model = pretrained.load_model("AutoModelForSpeechSeq2Seq", name, device)
        self._dtype = choose_dtype(dtype, model.device)
        model.model.encoder.to(self._dtype)
        super().__init__(model, pretrained.load_tokenizer(name))
        self._features = pretrained.load_feature_extractor(name)
        self.rate: int = self._features.sampling_rate
        self.longest: float = self._features.n_samples / self.rate
        generation = self._generation
        if getattr(generation, "no_timestamps_token_id", None) is None:
            raise InputError(
                "the model's generation_config.json lacks Whisper's prompt tokens; "
                "copy that file from the model that it was fine-tuned from"
            )
        self._languages: dict[str, int] = getattr(generation, "lang_to_id", None) or {}
        self._detects = False
        self._prompt = [generation.decoder_start_token_id, generation.no_timestamps_token_id]
        if self._languages and getattr(generation, "is_multilingual", True):
            # A fine-tuned model may name its own language and task, or force their tokens.
            forced = _forced_tokens(model)
            language = language or getattr(generation, "language", None) or _named(self._languages, forced)
            task = task or getattr(generation, "task", None) or _named(generation.task_to_id, forced)
            self._detects = language is None
            self._prompt[1:1] = (
                self._language_token(language or "en"),
                generation.task_to_id[task or "transcribe"],
            )
        elif task == "translate" or _language_code(language or "en") != "en":
            raise UsageError("this Whisper model only transcribes English; leave out --language and --task")
        # Every token after the end token is a control token or a timestamp.
        controls = self._index(range(max(self.end_tokens) + 1, self._columns))
        self._suppressed = torch.cat([self._suppressed, controls])
        self.default_max_length = self._room_after(self._prompt) or self.default_max_length

    def prepare(self, given: Any) -> Source:
        """Takes an audio file's path, or mono floating-point samples at the model's rate."""
        rate, limit = self.rate, self._features.n_samples
        samples = np.zeros(0, np.float32)
        for block in read_audio_blocks(given, rate):
            if len(samples := np.concatenate([samples, block])) > limit:
                raise InputError(
                    f"it is longer than the {limit / rate:g} s that Whisper takes at once; "
                    "use `beamcli transcribe`, which takes any length"
                )
        if not len(samples):
            raise InputError("it has no samples; export the audio again")
        return Source(samples, len(samples), self._room_after(self._prompt))

    def _begin(self, inputs: Sequence[Any]) -> tuple[Any, Tensor]:
        features = (self._features(each, sampling_rate=self.rate, return_tensors="pt") for each in inputs)
        spectra = [each.input_features[0].to(self._dtype) for each in features]
        known = self._prompt[:1] if self._detects else self._prompt
        state, logits = super()._begin([Request(known, spectrum) for spectrum in spectra])
        if self._detects:
            rows, languages = np.arange(len(inputs)), self._index(list(self._languages.values()))
            detected = languages[logits[:, languages].argmax(1)].cpu().numpy()
            for tokens in detected, *(np.full(len(rows), token) for token in self._prompt[2:]):
                state, logits = self._network.step(state, rows, tokens)
        return state, logits

    def _language_token(self, language: str) -> int:
        token = self._languages.get(f"<|{_language_code(language)}|>")
        if token is None:
            codes = ", ".join(sorted(name.strip("<|>") for name in self._languages))
            raise UsageError(f"--language is {language!r}; expected a name in English, or one of {codes}")
        return token


def _forced_tokens(model: Any) -> set[int | None]:
    """As in transformers, config.json counts only if generation_config.json forces nothing."""
    stated = (getattr(each, "forced_decoder_ids", None) for each in (model.generation_config, model.config))
    return {token for _, token in next(filter(None, stated), ())}


def _named(tokens: dict[str, int], among: set[int | None]) -> str | None:
    return next((name for name, token in tokens.items() if token in among), None)


def _language_code(language: str) -> str:
    name = language.lower().strip("<|>")
    return TO_LANGUAGE_CODE.get(name, name)
