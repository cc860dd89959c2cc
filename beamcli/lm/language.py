"""Loads the language model that the settings name, and fits it to a vocabulary."""

import math
import os
from typing import Any

import numpy as np

from beamcli.core.characters import is_unspaced, without_marks
from beamcli.core.errors import UsageError
from beamcli.core.layouts.language import Language
from beamcli.core.layouts.pieces import NONE
from beamcli.core.settings import LmUnit, Settings
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm.custom import SENTENCE_END, UNKNOWN, Callback, KenlmEngine, WordModel
from beamcli.lm.ngram import NgramModel, load_ngram
from beamcli.lm.pieces import END, to_spelling
from beamcli.lm.text import LmText
from beamcli.lm.word_index import index_of_model, index_words

# A model that lacks <unk> gives it 1e-100, which no hotword's bonus could outweigh.
_LOWEST_UNKNOWN_UNIGRAM = math.log(1e-10)


class LanguageModel:
    """An n-gram file or a custom model, with the index of its words."""

    def __init__(self, settings: Settings) -> None:
        self.ngram: NgramModel | None = None
        self._custom: Any = None
        if isinstance(settings.lm, str | os.PathLike):
            self.ngram = load_ngram(settings.lm, settings.unigrams)
            self.name, self.index, self._end_id = (
                str(settings.lm),
                index_of_model(self.ngram),
                self.ngram.end_id,
            )
            if settings.lm_engine == "kenlm":
                self._custom, self._words = KenlmEngine(self.ngram), self.ngram.words()
        elif isinstance(settings.lm, WordModel):
            self.name, self._custom = type(settings.lm).__name__, settings.lm
            self._index_custom_model()
        else:
            raise UsageError(
                f"lm is a {type(settings.lm).__name__}; "
                "expected a path, or an object with the methods words, start and score"
            )

    def _index_custom_model(self) -> None:
        model = self._custom
        known = [word for word in dict.fromkeys(model.words()) if word not in (UNKNOWN, "<s>", SENTENCE_END)]
        self._words, self._end_id = [UNKNOWN, *known, SENTENCE_END], len(known) + 1
        start = model.start()
        unigram = getattr(model, "unigram", lambda word: model.score(start, word)[0])
        unigrams = np.maximum([unigram(word) for word in self._words[:-1]], -1e4)
        self.index = index_words(self._words[:-1], unigrams)

    def new_callback(self) -> Callback | None:
        return None if self._custom is None else Callback(self._custom, self._words)

    def fit(self, text: LmText, pieces: str, vocabulary: Vocabulary) -> Language:
        """`pieces` are the vocabulary's, the end piece and any headwords."""
        spelled = text.spell(pieces)
        if text.unit == "token":
            spelled = text.spell_tokens() + END * (pieces.count(END) - len(vocabulary.pieces))
        unknown = self.index.facts.unknown_unigram
        language = Language(
            spelling=to_spelling(spelled),
            has_model=True,
            tells_tokenisations_apart=text.unit == "token",
            end_word=self._end_id,
            separator_word=self.index.facts.separator_id if text.separator else NONE,
            words=self.index.nodes,
            byte_classes=self.index.byte_classes,
            spelling_costs=self.index.spelling_costs,
            unigrams=self.index.unigrams,
            unknown_unigram=max(unknown, _LOWEST_UNKNOWN_UNIGRAM),
            unknown_relief=max(0.0, _LOWEST_UNKNOWN_UNIGRAM - unknown),
        )
        if self.ngram:
            language.tables, language.begin_word = self.ngram.tables, self.ngram.begin_id
        if text.unit == "word" and not vocabulary.has_word_marks:
            language.may_cut = np.ones(pieces.count(END), np.uint8)
        elif text.unit == "word" and is_unspaced(pieces) and is_unspaced("".join(self.index.facts.sample)):
            language.may_cut = np.array([is_unspaced(piece) for piece in pieces.split(END)], np.uint8)
        return language


def lm_text_of(model: NgramModel, unit: LmUnit = "auto", vocabulary: Vocabulary | None = None) -> LmText:
    return LmText(index_of_model(model).facts, unit, vocabulary)


def word_counter(pieces: str) -> Language:
    """Stands in where there is no model."""
    return Language(spelling=to_spelling(without_marks(pieces)), separator_word=NONE)
