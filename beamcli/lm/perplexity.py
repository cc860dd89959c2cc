"""Scores plain text with an n-gram model, in whatever unit and case the model has."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from beamcli.core.characters import is_unspaced
from beamcli.core.settings import LmUnit
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm.language import lm_text_of
from beamcli.lm.ngram import NgramModel
from beamcli.lm.pieces import END
from beamcli.lm.tokeniser import UNSPELLABLE, Tokeniser
from beamcli.lm.training_text import vocabulary_form

_LONGEST_UNSPACED_WORD = 16


class SentenceScore(NamedTuple):
    log10: float  # from <s> to </s>
    units: int
    unknown: int
    unknown_log10: float  # the unknown units' part of `log10`


@dataclass
class Totals:
    sentences: int = 0
    log10: float = 0.0
    units: int = 0
    unknown: int = 0
    unknown_log10: float = 0.0

    def add(self, score: SentenceScore) -> None:
        self.sentences += 1
        self.log10 += score.log10
        self.units += score.units
        self.unknown += score.unknown
        self.unknown_log10 += score.unknown_log10

    @property
    def unknown_rate(self) -> float:
        return self.unknown / max(self.units, 1)

    @property
    def perplexity(self) -> float:
        """Per unit, counting each sentence's end as one, as KenLM does."""
        return _perplexity(self.log10, self.units + self.sentences)

    @property
    def known_perplexity(self) -> float:
        return _perplexity(self.log10 - self.unknown_log10, self.units + self.sentences - self.unknown)


class SentenceScorer:
    def __init__(self, model: NgramModel, unit: LmUnit, vocabulary: Vocabulary | None) -> None:
        self._model, self.text = model, lm_text_of(model, unit, vocabulary)
        words = model.words()
        # Either encoding of an accent finds a word, but an exact match comes first.
        self._ids = {unicodedata.normalize(f, w): i for f in ("NFC", "NFD") for i, w in enumerate(words)}
        self._ids.update((word, index) for index, word in enumerate(words))
        if self.text.unit == "token":
            names = self.text.spell_tokens().split(END)
            assert vocabulary is not None
            self.text.check_coverage(str(model.path))
            self._tokeniser, self._reform = Tokeniser(vocabulary), vocabulary_form(vocabulary)
            self._token_ids = {token: self._ids.get(name[:-1], 0) for token, name in enumerate(names)}
            self._token_ids[UNSPELLABLE] = 0

    def score(self, sentences: Sequence[str]) -> list[SentenceScore]:
        if not sentences:
            return []
        model = self._model
        rows = [[~model.begin_id, *self._ids_of(sentence), model.end_id] for sentence in sentences]
        ids, lengths = np.fromiter(chain.from_iterable(rows), np.int64), np.array(list(map(len, rows)))
        ends = lengths.cumsum()
        scores, is_unknown = np.where(ids < 0, 0, model.score_ids(ids).astype(np.float64)), ids == 0
        is_unknown[ends - 1] = False
        log10, unknown, unknown_log10 = (
            np.add.reduceat(terms, ends - lengths).tolist()
            for terms in (scores, is_unknown.astype(np.int64), scores * is_unknown)
        )
        return list(map(SentenceScore, log10, (lengths - 2).tolist(), unknown, unknown_log10))

    def _ids_of(self, sentence: str) -> list[int]:
        if self.text.unit == "token":
            return [
                self._token_ids[token] for token in self._tokeniser.tokens(self._reform(sentence).split())
            ]
        units = self.text.units(sentence)
        if self.text.unit == "word" and is_unspaced(sentence) and " " not in sentence:
            units = [word for unit in units for word in self._segment(unit)]
        return [self._ids.get(unit, 0) for unit in units]

    def _segment(self, text: str) -> Iterator[str]:
        """Text without spaces as the longest words that the model has."""
        start = 0
        while start < len(text):
            words = (text[start : start + length] for length in range(_LONGEST_UNSPACED_WORD, 1, -1))
            word = next(filter(self._ids.__contains__, words), text[start])
            start += len(word)
            yield word


def _perplexity(log10: float, count: int) -> float:
    return math.pow(10, min(-log10 / max(count, 1), 300))
