"""Loads the language model that the settings name, and fits it to a vocabulary."""

import copy
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from beamcli.core.characters import without_marks
from beamcli.core.defaults import ALPHA
from beamcli.core.errors import UsageError
from beamcli.core.layouts.language import LOWEST_SCORE, Language
from beamcli.core.layouts.pieces import NONE
from beamcli.core.settings import LmUnit, Settings
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm import trust
from beamcli.lm.custom import SENTENCE_END, UNKNOWN, Callback, KenlmEngine, WordModel
from beamcli.lm.mixture import Mixture, load_models
from beamcli.lm.ngram import NgramModel
from beamcli.lm.pieces import END, to_spelling
from beamcli.lm.text import LmText
from beamcli.lm.word_index import index_of_model, index_words


class LanguageModel:
    """One or more n-gram files or a custom model, with the index of its words."""

    def __init__(self, settings: Settings) -> None:
        self.ngram: NgramModel | Mixture | None = None
        self._custom: Any = None
        self._scores_boundaries, self._unit = settings.score_boundary, settings.lm_unit
        sources = settings.lm if isinstance(settings.lm, list | tuple) else [settings.lm]
        if all(isinstance(source, str | os.PathLike) for source in sources):
            ngram = self.ngram = load_models(sources, settings.lm_weights, settings.unigrams)
            self.name, self.summary = ngram.name, ngram.summary
            self.index, self._end_id = index_of_model(ngram), ngram.end_id
            if settings.lm_engine == "kenlm":
                if isinstance(ngram, Mixture):
                    raise UsageError("--lm-engine kenlm runs one model; leave it out to mix several")
                self._custom, self._words = KenlmEngine(ngram, settings.score_boundary), ngram.words()
        elif isinstance(settings.lm, WordModel):
            self.name, self.summary, self._custom = type(settings.lm).__name__, "custom", settings.lm
            self._index_custom_model()
        else:
            raise UsageError(
                f"lm is a {type(settings.lm).__name__}; "
                "expected a path, a list of paths, or an object with the methods words, start and score"
            )

    def _index_custom_model(self) -> None:
        model = self._custom
        known = [word for word in dict.fromkeys(model.words()) if word not in (UNKNOWN, "<s>", SENTENCE_END)]
        self._words, self._end_id = [UNKNOWN, *known, SENTENCE_END], len(known) + 1
        start = model.start()
        unigram = getattr(model, "unigram", lambda word: model.score(start, word)[0])
        unigrams = np.maximum([unigram(word) for word in self._words[:-1]], LOWEST_SCORE)
        self.index = index_words(self._words[:-1], unigrams)

    @property
    def default_alpha(self) -> float:
        return trust.default_alpha(sum(sum(model.counts) for model in self._files)) if self.ngram else ALPHA

    @property
    def _files(self) -> Sequence[NgramModel]:
        return self.ngram.models if isinstance(self.ngram, Mixture) else [self.ngram] if self.ngram else []

    def _unknown_unigrams(self, unit: str) -> tuple[np.ndarray, float]:
        """What each model gives <unk>, and the one level at which the search takes them all.

        In a mixture that is the lowest, or a small model would lend its generous <unk> to every rare word.
        """
        if not self.ngram:
            stated = self.index.facts.unknown_unigram
            return np.array([stated]), max(stated, trust.LOWEST_UNKNOWN_CUSTOM)
        levels = np.array([model.unknown_log10 * math.log(10) for model in self._files])
        floors = [
            trust.lowest_unknown_word(model.counts[0]) if unit == "word" else trust.LOWEST_UNKNOWN_TOKEN
            for model in self._files
        ]
        return levels, float(np.maximum(levels, floors).min())

    def suited_to(self, pieces: str) -> "LanguageModel":
        if not isinstance(self.ngram, Mixture):
            return self
        other, mixture = copy.copy(self), self.ngram.suited_to(pieces)
        other.ngram, other.index = mixture, index_of_model(mixture)
        return other

    def new_callback(self) -> Callback | None:
        return None if self._custom is None else Callback(self._custom, self._words)

    def fit(self, text: LmText, pieces: str, vocabulary: Vocabulary) -> Language:
        """`pieces` are the vocabulary's, the end piece and any headwords."""
        spelled = text.spell(pieces)
        if text.unit == "token":
            spelled = text.spell_tokens() + END * (pieces.count(END) - len(vocabulary.pieces))
        stated, unknown = self._unknown_unigrams(text.unit)
        language = Language(
            spelling=to_spelling(spelled),
            may_cut=text.may_cut(pieces),
            has_model=True,
            tells_tokenisations_apart=text.unit == "token",
            begin_word=self.ngram.begin_id if self.ngram and self._scores_boundaries else NONE,
            end_word=self._end_id if self._scores_boundaries else NONE,
            separator_word=self.index.facts.separator_id if text.separator else NONE,
            words=self.index.nodes,
            byte_classes=self.index.byte_classes,
            spelling_costs=self.index.spelling_costs,
            unigrams=self.index.unigrams,
            unknown_unigram=unknown,
            unknown_corrections=unknown - stated,
            lowest_score=trust.lowest_score(unknown) if self.ngram else -np.inf,
        )
        if isinstance(self.ngram, Mixture):
            _check_one_unit(self.ngram, self._unit, vocabulary)
            language.mixture = self.ngram.tables
        elif self.ngram:
            language.tables = self.ngram.tables
        return language


def lm_text_of(
    model: NgramModel | Mixture, unit: LmUnit = "auto", vocabulary: Vocabulary | None = None
) -> LmText:
    if isinstance(model, Mixture):
        _check_one_unit(model, unit, vocabulary)
    return LmText(index_of_model(model).facts, unit, vocabulary)


def _check_one_unit(mixture: Mixture, unit: LmUnit, vocabulary: Vocabulary | None) -> None:
    units = {model.name: lm_text_of(model, unit, vocabulary).unit for model in mixture.models}
    if len(set(units.values())) > 1:
        found = ", ".join(f"{name} is a {own} model" for name, own in units.items())
        raise UsageError(f"{found}; mix models of one unit, or name it with --lm-unit")


def word_counter(pieces: str) -> Language:
    """Stands in where there is no model."""
    return Language(spelling=to_spelling(without_marks(pieces)), separator_word=NONE)
