"""pyctcdecode's decoder, over Decoder."""

import os
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from beamcli.adapters.pyctcdecode.alphabet import Alphabet
from beamcli.adapters.pyctcdecode.beams import BatchBeam, LMBeam, OutputBeam, WordFrames, word_frames
from beamcli.adapters.pyctcdecode.language_model import (
    ALPHA,
    BETA,
    HOTWORD_WEIGHT,
    UNK_SCORE_OFFSET,
    HotwordScorer,
    LanguageModel,
)
from beamcli.adapters.pyctcdecode.streaming import PartialSearch
from beamcli.core.errors import InputError, UsageError
from beamcli.core.results import Hypothesis, Result
from beamcli.ctc.align.timing import fitted_spans
from beamcli.ctc.align.words import timed_words
from beamcli.ctc.decoder import Decoder
from beamcli.formats.extras import require
from beamcli.formats.text import read_text
from beamcli.formats.vocabulary.processors import LM_FOLDER

BEAM_WIDTH, BEAM_PRUNE_LOGP, TOKEN_MIN_LOGP = 100, -10.0, -5.0
_ALPHABET_FILE = "alphabet.json"
_MOST_VARIANTS = 8


def build_ctcdecoder(
    labels: Iterable[str],
    kenlm_model_path: str | os.PathLike[str] | None = None,
    unigrams: Collection[str] | None = None,
    alpha: float = ALPHA,
    beta: float = BETA,
    unk_score_offset: float = UNK_SCORE_OFFSET,
    lm_score_boundary: bool = True,
) -> "BeamSearchDecoderCTC":
    model = None
    if kenlm_model_path is not None:
        model = LanguageModel(kenlm_model_path, unigrams, alpha, beta, unk_score_offset, lm_score_boundary)
    return BeamSearchDecoderCTC(Alphabet.build_alphabet(labels), model)


class BeamSearchDecoderCTC:
    """`prune_history` changes nothing, since the search always recombines and loses no beam by it."""

    def __init__(self, alphabet: Alphabet, language_model: LanguageModel | None = None) -> None:
        self._alphabet, self._language_model = alphabet, language_model
        files: dict[str, Any] = {}
        if language_model:
            files = {"lm": language_model.path, "unigrams": language_model.unigrams}
        self._base = Decoder(vocab=alphabet.vocabulary(), layout="TV", **files)
        self._variants: dict[tuple[Any, ...], Decoder] = {}

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        if self._language_model:
            self._language_model.reset_params(
                alpha=alpha, beta=beta, unk_score_offset=unk_score_offset, score_boundary=lm_score_boundary
            )

    def cleanup(self) -> None:
        """A model is freed with its decoder here, so only the searches' buffers are left to free."""
        self._variants.clear()

    def decode(
        self,
        logits: Any,
        beam_width: int = BEAM_WIDTH,
        beam_prune_logp: float = BEAM_PRUNE_LOGP,
        token_min_logp: float = TOKEN_MIN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = HOTWORD_WEIGHT,
        lm_start_state: None = None,
    ) -> str:
        _refuse(lm_start_state)
        decoder = self._decoder(1, beam_width, beam_prune_logp, token_min_logp)
        return decoder.decode(logits, hotwords=_weighted(hotwords, hotword_weight)).text

    def decode_batch(
        self,
        pool: Any,
        logits_list: Any,
        beam_width: int = BEAM_WIDTH,
        beam_prune_logp: float = BEAM_PRUNE_LOGP,
        token_min_logp: float = TOKEN_MIN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = HOTWORD_WEIGHT,
    ) -> list[str]:
        decoder = self._decoder(1, beam_width, beam_prune_logp, token_min_logp)
        weighted = _weighted(hotwords, hotword_weight)
        results = decoder.decode_batch(list(logits_list), jobs=threads_for(pool), hotwords=weighted)
        return [result.text for result in results]

    def decode_beams(
        self,
        logits: Any,
        beam_width: int = BEAM_WIDTH,
        beam_prune_logp: float = BEAM_PRUNE_LOGP,
        token_min_logp: float = TOKEN_MIN_LOGP,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = HOTWORD_WEIGHT,
        lm_start_state: None = None,
    ) -> list[OutputBeam]:
        _refuse(lm_start_state)
        search = beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight
        return self.best_beams([logits], beam_width, 1, *search)[0]

    def decode_beams_batch(
        self,
        pool: Any,
        logits_list: Any,
        beam_width: int = BEAM_WIDTH,
        beam_prune_logp: float = BEAM_PRUNE_LOGP,
        token_min_logp: float = TOKEN_MIN_LOGP,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = HOTWORD_WEIGHT,
    ) -> list[list[OutputBeam]]:
        search = beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight
        return self.best_beams(logits_list, beam_width, threads_for(pool), *search, kind=BatchBeam)

    def best_beams(
        self,
        logits_list: Any,
        count: int,
        threads: int | None,
        beam_width: int = BEAM_WIDTH,
        beam_prune_logp: float = BEAM_PRUNE_LOGP,
        token_min_logp: float = TOKEN_MIN_LOGP,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = HOTWORD_WEIGHT,
        kind: type[OutputBeam] = OutputBeam,
    ) -> list[list[OutputBeam]]:
        """Not in pyctcdecode: only the first `count` beams of each matrix, which is faster than all."""
        decoder = self._decoder(count, beam_width, beam_prune_logp, token_min_logp)
        matrices, weighted = list(logits_list), _weighted(hotwords, hotword_weight)
        results = decoder.decode_batch(matrices, jobs=threads, hotwords=weighted)

        def beams_of(logits: Any, result: Result) -> list[OutputBeam]:
            # Frames are found when they are read, and by then the caller may have reused its array.
            frames = partial(self._frames, decoder.reader.prepare(logits).copy())
            kept = _within(result.nbest, beam_prune_logp)
            return [kind(each.text, None, partial(frames, each), each.acoustic, each.score) for each in kept]

        return list(map(beams_of, matrices, results))

    def get_starting_state(self) -> tuple[list[LMBeam], dict[Any, Any], dict[Any, Any]]:
        return [LMBeam()], {}, {}

    def partial_decode_beams(
        self,
        logits: Any,
        cached_lm_scores: Any,
        cached_p_lm_scores: Any,
        beams: list[LMBeam],
        processed_frames: int,
        beam_width: int = BEAM_WIDTH,
        beam_prune_logp: float = BEAM_PRUNE_LOGP,
        token_min_logp: float = TOKEN_MIN_LOGP,
        prune_history: bool = False,
        hotword_scorer: HotwordScorer | None = None,
        force_next_word: bool = False,
        is_end: bool = False,
    ) -> list[LMBeam]:
        """The search goes from call to call inside the beams, so the two caches stay empty."""
        search = beams[0]._search
        if search is None:
            decoder = self._decoder(beam_width, beam_width, beam_prune_logp, token_min_logp, timestamps=True)
            search = PartialSearch(decoder.stream(), processed_frames)
        beam = search.feed(beams[0], logits, hotword_scorer or {}, force_next_word)
        if is_end:
            return list(map(search.final_beam, _within(search.stream.finish().nbest, beam_prune_logp)))
        return [beam]

    def save_to_dir(self, filepath: str | os.PathLike[str]) -> None:
        if self._language_model:
            Path(filepath, LM_FOLDER).mkdir(parents=True)  # an earlier model is never written over
            self._language_model.save_to_dir(Path(filepath, LM_FOLDER))
        Path(filepath, _ALPHABET_FILE).write_text(self._alphabet.dumps())

    @classmethod
    def load_from_dir(
        cls, filepath: str | os.PathLike[str], unigram_encoding: str | None = None
    ) -> "BeamSearchDecoderCTC":
        alphabet_file, lm_folder = Path(filepath, _ALPHABET_FILE), Path(filepath, LM_FOLDER)
        if not alphabet_file.is_file():
            raise InputError(f"{filepath} has no {_ALPHABET_FILE}; expected a folder that a decoder saved")
        model = LanguageModel.load_from_dir(lm_folder, unigram_encoding) if lm_folder.is_dir() else None
        return cls(Alphabet.loads(read_text(alphabet_file)), model)

    @classmethod
    def load_from_hf_hub(
        cls, model_id: str, cache_dir: str | None = None, **kwargs: Any
    ) -> "BeamSearchDecoderCTC":
        options = {"allow_patterns": [_ALPHABET_FILE, f"{LM_FOLDER}/*"], "cache_dir": cache_dir} | kwargs
        return cls.load_from_dir(require("huggingface_hub").snapshot_download(model_id, **options))

    def _decoder(
        self, count: int, width: int, prune_logp: float, min_logp: float, timestamps: bool = False
    ) -> Decoder:
        """The decoder for one call's arguments and the model's present weights."""
        weights = self._language_model.weights() if self._language_model else {}
        key = count, width, prune_logp, min_logp, timestamps, *weights.values()
        if (decoder := self._variants.get(key)) is None:
            if len(self._variants) >= _MOST_VARIANTS:
                self._variants.clear()
            pruning: dict[str, Any] = {
                "beam_width": width,
                "beam_threshold": -prune_logp,
                "token_threshold": max(0, -min_logp),
            }
            decoder = self._base.replace(nbest=min(count, width), timestamps=timestamps, **pruning, **weights)
            self._variants[key] = decoder
        return decoder

    def _frames(self, matrix: np.ndarray, hypothesis: Hypothesis) -> WordFrames:
        vocabulary = self._base.vocabulary
        words = timed_words(vocabulary, fitted_spans(matrix, vocabulary, [hypothesis.tokens]))
        frames = word_frames(vocabulary.text(hypothesis.tokens), words)
        return list(zip(hypothesis.text.split(" "), frames, strict=False))


def threads_for(pool: Any) -> int | None:
    """Threads do a pool's work: sending a matrix to a process takes longer than decoding it."""
    return 1 if pool is None else getattr(pool, "_processes", None)


def _weighted(hotwords: Iterable[str] | None, weight: float) -> HotwordScorer | None:
    return None if hotwords is None else HotwordScorer.build_scorer(hotwords, weight)


def _within(hypotheses: Sequence[Hypothesis], prune_logp: float) -> list[Hypothesis]:
    return [each for each in hypotheses if each.score >= hypotheses[0].score + prune_logp]


def _refuse(lm_start_state: object) -> None:
    if lm_start_state is not None:
        raise UsageError("lm_start_state has no equivalent; carry a history on with partial_decode_beams")
