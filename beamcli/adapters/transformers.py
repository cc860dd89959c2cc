"""transformers' Wav2Vec2ProcessorWithLM, which needs neither pyctcdecode nor kenlm here."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from beamcli.adapters.pyctcdecode import Alphabet, BeamSearchDecoderCTC, LanguageModel, OutputBeam
from beamcli.adapters.pyctcdecode.decoder import threads_for
from beamcli.adapters.pyctcdecode.language_model import WEIGHTS
from beamcli.core.errors import InputError, UsageError
from beamcli.formats.extras import require

_transformers = require("transformers")
_Processor: Any = _transformers.Wav2Vec2Processor
_ModelOutput: Any = _transformers.utils.ModelOutput
_HUB_OPTIONS = "cache_dir", "force_download", "local_files_only", "revision", "token"


@dataclass
class Wav2Vec2DecoderWithLMOutput(_ModelOutput):
    """Each field is a list for a batch, and within that a list if `n_best` is over 1."""

    text: Any
    logit_score: Any = None
    lm_score: Any = None
    word_offsets: Any = None


class Wav2Vec2ProcessorWithLM(_Processor):
    def __init__(self, feature_extractor: Any, tokenizer: Any, decoder: BeamSearchDecoderCTC) -> None:
        super().__init__(feature_extractor, tokenizer)
        if not isinstance(decoder, BeamSearchDecoderCTC):
            raise UsageError("build the decoder with beamcli.adapters.pyctcdecode.build_ctcdecoder")
        tokens = Alphabet.build_alphabet(tokenizer.get_vocab()).labels
        if missing := set(tokens) - {*decoder._alphabet.labels, tokenizer.word_delimiter_token}:
            raise InputError(f"the decoder's alphabet lacks the tokenizer's {sorted(missing)}")
        self.decoder = decoder

    @property
    def language_model(self) -> LanguageModel | None:
        return self.decoder._language_model

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any
    ) -> "Wav2Vec2ProcessorWithLM":
        source, encoding = pretrained_model_name_or_path, kwargs.pop("unigram_encoding", None)
        weights = {name: kwargs.pop(name, None) for name in WEIGHTS}
        plain = _Processor.from_pretrained(source, **kwargs)
        if Path(source).is_dir():
            decoder = BeamSearchDecoderCTC.load_from_dir(source, encoding)
        else:
            options = {name: kwargs[name] for name in _HUB_OPTIONS if name in kwargs}
            decoder = BeamSearchDecoderCTC.load_from_hf_hub(str(source), **options)
        decoder.reset_params(*weights.values())
        return cls(plain.feature_extractor, plain.tokenizer, decoder)

    def save_pretrained(self, save_directory: str | os.PathLike[str]) -> None:
        super().save_pretrained(save_directory)
        self.decoder.save_to_dir(save_directory)

    def decode(self, logits: Any, *args: Any, **kwargs: Any) -> Wav2Vec2DecoderWithLMOutput:
        """Takes what `batch_decode` does after `num_processes`."""
        batch = self.batch_decode([logits], None, 1, *args, **kwargs)
        return Wav2Vec2DecoderWithLMOutput(**{name: values[0] for name, values in batch.items()})

    def batch_decode(
        self,
        logits: Any,
        pool: Any = None,
        num_processes: int | None = None,
        beam_width: int | None = None,
        beam_prune_logp: float | None = None,
        token_min_logp: float | None = None,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float | None = None,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
        output_word_offsets: bool = False,
        n_best: int = 1,
    ) -> Wav2Vec2DecoderWithLMOutput:
        """As in transformers, the weights that are given stay for later calls."""
        self.decoder.reset_params(alpha, beta, unk_score_offset, lm_score_boundary)
        search: dict[str, Any] = {
            "beam_width": beam_width,
            "beam_prune_logp": beam_prune_logp,
            "token_min_logp": token_min_logp,
            "hotwords": hotwords,
            "hotword_weight": hotword_weight,
        }
        given = {name: value for name, value in search.items() if value is not None}
        threads = num_processes if pool is None else threads_for(pool)
        batch = self.decoder.best_beams(logits, n_best, threads, **given)

        def column(read: Any) -> list[Any]:
            return [read(beams[0]) if n_best == 1 else list(map(read, beams)) for beams in batch]

        return Wav2Vec2DecoderWithLMOutput(
            text=column(lambda beam: beam.text),
            logit_score=column(lambda beam: beam.logit_score),
            lm_score=column(lambda beam: beam.lm_score),
            word_offsets=column(_word_offsets) if output_word_offsets else None,
        )


def _word_offsets(beam: OutputBeam) -> list[dict[str, Any]]:
    return [
        {"word": word, "start_offset": start, "end_offset": end} for word, (start, end) in beam.text_frames
    ]
