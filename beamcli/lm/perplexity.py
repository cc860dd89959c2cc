"""Scores plain text with n-gram models, in whatever unit and case they have."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from beamcli.core.characters import compose, is_unspaced
from beamcli.core.errors import InputError, UsageError, warn
from beamcli.core.settings import Settings
from beamcli.formats.corpus import Corpus, corpus_blocks
from beamcli.formats.posteriors.matrices import MatrixReader
from beamcli.formats.settings_file import resolve_settings
from beamcli.lm.language import lm_text_of
from beamcli.lm.mixture import Mixture, load_models
from beamcli.lm.pieces import END, joined, joined_pieces
from beamcli.lm.tokeniser import UNSPELLABLE, Tokeniser
from beamcli.lm.training_text import written_form

_UNKNOWN = 0
_LONGEST_UNSPACED_WORD = 16


class SentenceScore(NamedTuple):
    text: str
    log10: float
    units: int
    unknown: int
    unknown_log10: float  # the unknown units' part of `log10`

    @property
    def lm(self) -> float:
        """As a natural log, which is the `lm` of a hypothesis with this text."""
        return self.log10 * math.log(10)


@dataclass
class CorpusScore:
    unit: str
    scores: list[SentenceScore] = field(default_factory=list, repr=False)
    sentences: int = 0
    log10: float = 0.0
    units: int = 0
    unknown: int = 0
    unknown_log10: float = 0.0
    counts_ends: bool = True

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
        return self._perplexity(self.log10, self.units)

    @property
    def known_perplexity(self) -> float:
        return self._perplexity(self.log10 - self.unknown_log10, self.units - self.unknown)

    def _perplexity(self, log10: float, units: int) -> float:
        return math.pow(10, min(-log10 / max(units + self.sentences * self.counts_ends, 1), 300))


def score_lm(
    sentences: Corpus,
    lm: Any = None,
    *,
    ids: bool | None = None,
    on_score: Callable[[SentenceScore, CorpusScore], None] | None = None,
    **options: Any,
) -> CorpusScore:
    """The perplexity of strings or files under one model or a mixture. `options` are a Decoder's.

    Each sentence's score is kept in `scores`, unless `on_score` is there to take it with the totals so far.
    """
    settings = resolve_settings(options | ({} if lm is None else {"lm": lm}))
    scorer = SentenceScorer(settings)
    totals = CorpusScore(scorer.text.unit, counts_ends=settings.score_boundary)
    for block in corpus_blocks(sentences, ids, may_guess=True):
        for score in scorer.score([" ".join(words) for words in map(str.split, block.split("\n")) if words]):
            totals.add(score)
            if on_score:
                on_score(score, totals)
            else:
                totals.scores.append(score)
    if not totals.sentences:
        raise InputError("the text has no sentences; expected one on each line")
    if totals.unknown_rate > 0.5:
        message = f"the model lacks most of the text's {totals.unit}s; check its language, or set --lm-unit"
        warn(message)
    return totals


class SentenceScorer:
    """A model over tokens needs the settings' `vocab`."""

    def __init__(self, settings: Settings) -> None:
        if settings.lm is None:
            raise UsageError("name the model with --lm, as in `beamcli lm score TEXT --lm MODEL`")
        model = load_models(settings.lm, settings.lm_weights, settings.unigrams)
        vocabulary = None if settings.vocab is None else MatrixReader(settings).vocabulary
        if vocabulary and isinstance(model, Mixture):
            model = model.suited_to(joined_pieces(vocabulary.pieces))
        self._model, self.text = model, lm_text_of(model, settings.lm_unit, vocabulary)
        boundaries = settings.score_boundary
        # After </s> a model has no history, as it has none at the start without <s>.
        self._start, self._end = (
            ~(model.begin_id if boundaries else model.end_id),
            [model.end_id] * boundaries,
        )
        words = model.words()
        # Either encoding of an accent finds a word, but an exact match comes first.
        self._ids = dict(zip(words, count()))
        if not (listed := joined(words)).isascii():
            self._ids = dict(zip(compose(listed).split(END), range(len(words)), strict=False)) | self._ids
        if self.text.unit == "token":
            names = [name[:-1] for name in self.text.spell_tokens().split(END)]
            assert vocabulary is not None
            self.text.check_coverage(model.name)
            self._tokeniser, self._write = Tokeniser(vocabulary), written_form(vocabulary)
            self._token_ids = dict(enumerate(map(self._id, names))) | {UNSPELLABLE: _UNKNOWN}

    def score(self, sentences: Sequence[str]) -> list[SentenceScore]:
        """One score for each, even if it is empty."""
        if not sentences:
            return []
        rows = [[self._start, *self._ids_of(sentence), *self._end] for sentence in sentences]
        ids, lengths = np.fromiter(chain.from_iterable(rows), np.int64), np.array(list(map(len, rows)))
        ends = lengths.cumsum()
        scores = np.where(ids < 0, 0, self._model.score_ids(ids).astype(np.float64))
        is_unknown = ids == _UNKNOWN
        is_unknown[ends - 1] &= not self._end
        log10, unknown, unknown_log10 = (
            np.add.reduceat(terms, ends - lengths).tolist()
            for terms in (scores, is_unknown.astype(np.int64), scores * is_unknown)
        )
        units = (lengths - 1 - len(self._end)).tolist()
        return list(map(SentenceScore, sentences, log10, units, unknown, unknown_log10))

    def _id(self, unit: str) -> int:
        return self._ids.get(unit) or self._ids.get(compose(unit), _UNKNOWN)

    def _ids_of(self, sentence: str) -> list[int]:
        if self.text.unit == "token":
            return [self._token_ids[token] for token in self._tokeniser.tokens(self._write(sentence).split())]
        units = self.text.units(sentence)
        if self.text.unit == "word" and is_unspaced(sentence) and " " not in sentence:
            units = [word for unit in units for word in self._segment(unit)]
        return [self._ids.get(unit, _UNKNOWN) for unit in units]

    def _segment(self, text: str) -> Iterator[str]:
        """Text without spaces as the longest words that the model has."""
        start = 0
        while start < len(text):
            words = (text[start : start + length] for length in range(_LONGEST_UNSPACED_WORD, 1, -1))
            word = next(filter(self._ids.__contains__, words), text[start])
            start += len(word)
            yield word
