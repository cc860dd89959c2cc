"""Assembles the scorers that the settings ask for, for the CTC search or for any other."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from beamcli.core.characters import fold, is_unspaced, without_marks
from beamcli.core.defaults import HotwordWeights, detour, with_weights
from beamcli.core.errors import UsageError
from beamcli.core.layouts.constraints import Acceptor
from beamcli.core.layouts.language import Language
from beamcli.core.layouts.pieces import Spelling
from beamcli.core.layouts.scorer import STATE, Scorer, Scoring
from beamcli.core.results import Hypothesis
from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary, to_text
from beamcli.lm.custom import Callback
from beamcli.lm.language import LanguageModel, word_counter
from beamcli.lm.pieces import END, joined, joined_pieces, to_spelling
from beamcli.lm.text import LmText
from beamcli.runtime.loader import run

if TYPE_CHECKING:
    from beamcli.formats.phrases import Phrase
    from beamcli.scorers.hotwords import Phrases
    from beamcli.scorers.lexicon import Lexicon

Part = TypeVar("Part")


class Parts:
    """Remembers the last of each slow-to-build part, so that a change of settings rebuilds only its own."""

    def __init__(self, earlier: "Parts | None" = None) -> None:
        self._built: dict[str, tuple[Any, Any]] = dict(earlier._built) if earlier else {}

    def get(self, name: str, depends_on: tuple[Any, ...], build: Callable[[], Part]) -> Part:
        if name not in self._built or self._built[name][0] != depends_on:
            self._built[name] = depends_on, build()
        return self._built[name][1]

    def language_model(self, settings: Settings) -> LanguageModel | None:
        if settings.lm is None:
            return None
        return self.get(
            "lm", (settings.lm, settings.lm_engine, settings.unigrams), lambda: LanguageModel(settings)
        )

    def hotword_list(self, settings: Settings) -> "list[Phrase]":
        from beamcli.formats.phrases import read_phrases

        sources = () if settings.hotwords is None else settings.hotwords, settings.hotword
        return self.get("hotword list", sources, lambda: read_phrases(sources[0]) + read_phrases(sources[1]))

    def hotword_weights(self, settings: Settings) -> HotwordWeights:
        return [phrase.weight for phrase in self.hotword_list(settings)] if settings.has_hotwords else []


class TextScorer:
    """The language model, hotwords, lexicon and grammar, fitted to one vocabulary.

    `scorer` is what the kernels read. The methods move NumPy arrays of states through the same code.
    """

    def __init__(self, vocabulary: Vocabulary, settings: Settings, parts: Parts | None = None) -> None:
        self.vocabulary, self._parts = vocabulary, parts or Parts()
        weights = self._parts.hotword_weights(settings)
        self.settings = with_weights(settings, weights)
        self.alpha, self.beta = self.settings.alpha or 0.0, self.settings.beta or 0.0
        self.active = bool(
            settings.lm is not None or self.beta or settings.has_hotwords or settings.has_constraint
        )
        self.warnings: list[str] = []
        self.model = self._parts.language_model(settings)
        self.lm_text: LmText | None = None
        self.phrases: Phrases | None = None
        self.lexicon = self._read_lexicon()
        headwords = self.lexicon.headwords if self.lexicon else []
        tokens = self._parts.get(
            "tokens", (vocabulary,), lambda: joined_pieces(vocabulary.pieces) + joined(" ")
        )
        self._pieces = tokens + joined(f" {word} " for word in headwords)
        # Headwords of a script without spaces are words to the scorers, but are written without them.
        self.written = tokens + joined(word if is_unspaced(word) else f" {word} " for word in headwords)
        self.scorer = Scorer(
            alpha=self.alpha,
            beta=self.beta,
            unk_weight=self.settings.unk_weight or 0,
            mismatch_cost=math.inf if self.is_forced else self.settings.mismatch_cost or 0,
            detour=detour(self.settings, weights),
            end_piece=len(vocabulary.pieces),
            history_matters=True,
            text=to_spelling(self.written),
            language=self._parts.get(
                "language", (self.model, self._pieces, settings.lm_unit), self._fit_language
            ),
            blank_state=np.zeros(1, STATE),
        )
        self.scorer.branch_limit = 2 if len(self.scorer.language.may_cut) else 1
        if self.model:
            self.lm_text = LmText(self.model.index.facts, settings.lm_unit, vocabulary)
        if settings.distinct == "normalised":
            self.scorer.normalised_text = self._spelling(marks="'")
        self._add_lexicon()
        self._add_hotwords()
        self._add_grammar()
        self.scorer.has_variants = (
            self.scorer.branch_limit > 1
            or self.scorer.language.tells_tokenisations_apart
            or settings.distinct == "normalised"
        )

    @property
    def is_forced(self) -> bool:
        return self.settings.has_constraint and self.settings.on_mismatch == "force"

    @property
    def has_spaces(self) -> bool:
        """Whether any piece but the end piece writes one."""
        return self.written.count(" ") > 1

    def text_of(self, piece: int) -> str:
        spelling = self.scorer.text
        return to_text(spelling.data[spelling.offsets[piece] : spelling.offsets[piece + 1]].tobytes())

    def describe(self) -> dict[str, str]:
        described = {}
        if self.model and self.lm_text:
            ngram, facts = self.model.ngram, self.lm_text.facts
            kind = (
                f"{ngram.order}-gram, {ngram.storage}, {sum(ngram.counts):,} n-grams" if ngram else "custom"
            )
            cuts = ", with boundaries searched through its words" if len(self.scorer.language.may_cut) else ""
            described = {
                "language model": f"{self.model.name} ({kind})",
                "LM unit": self.lm_text.unit + cuts,
                "LM case": facts.case,
                "LM punctuation": " ".join(sorted({*facts.word_marks, *facts.lone_marks})) or "none",
                "LM coverage": f"the vocabulary can spell {self.lm_text.coverage():.0%} of its entries",
            }
        if self.phrases is not None:
            described["hotwords"] = f"{len(self.phrases):,} spellings"
        if self.lexicon:
            described["lexicon"] = "words with spellings" if self.lexicon.headwords else "word list"
        if states := len(self.scorer.grammar.automaton.final):
            described["grammar"] = f"{states:,} states"
        return described

    def bind(self) -> tuple[Scorer, Callback | None]:
        """A scorer for one search. Only a custom model, which keeps states, needs a copy of its own."""
        callback = self.model.new_callback() if self.model else None
        if callback is None:
            return self.scorer, None
        return self.scorer.replace(language=self.scorer.language.replace(callback=callback.address)), callback

    @cached_property
    def bytes_to_end(self) -> np.ndarray:
        """For each state of the grammar, the least that remains to be spelled."""
        from beamcli.scorers.grammar.acceptor import bytes_to_end

        return bytes_to_end(self.scorer.grammar.automaton)

    def start(self, count: int) -> np.ndarray:
        return self._run(np.zeros(count, STATE), [], np.zeros(count + 1), start=True)

    def advance(self, states: np.ndarray, tokens: Any) -> np.ndarray:
        """Each state moved past its own token."""
        return self._run(states.copy(), tokens, np.arange(len(states) + 1))

    def finish(self, states: np.ndarray) -> np.ndarray:
        return self._run(states.copy(), [], np.zeros(len(states) + 1), finish=True)

    def score_tokens(self, sequences: Sequence[Sequence[int]]) -> np.ndarray:
        """The finished state of each whole sequence."""
        tokens = [token for sequence in sequences for token in sequence]
        offsets = np.cumsum([0, *map(len, sequences)])
        return self._run(np.zeros(len(sequences), STATE), tokens, offsets, start=True, finish=True)

    def future_gain(self, tokens_left: int) -> float:
        """The most that so many tokens and the finish can add to `alpha * lm + beta * word_count + bias`."""
        per_token, once = self._gains
        return per_token * tokens_left + once

    def finish_hypothesis(self, hypothesis: Hypothesis) -> Hypothesis:
        """Writes other spellings in their main form, marks unknown words and lists the hotwords."""
        from beamcli.scorers.rewriting import marked_text, rewritten

        if hypothesis.mismatch and self.settings.on_mismatch == "unk":
            hypothesis = hypothesis._replace(text=marked_text(self, hypothesis.tokens))
        return rewritten(hypothesis, self.phrases)

    @cached_property
    def _bound(self) -> tuple[Scorer, Callback | None]:
        return self.bind()

    @cached_property
    def _gains(self) -> tuple[float, float]:
        scorer = self.scorer
        per_word, once = max(self.beta, 0.0), 0.0
        if len(scorer.hotwords.nodes):
            per_word += max(0.0, scorer.hotwords.rewards.max())
            once += float(scorer.hotwords.nodes["best"].max())
        spaces = np.concatenate([[0], np.cumsum(scorer.language.spelling.data == ord(" "))])
        words = np.diff(spaces[scorer.language.spelling.offsets]).max() + (scorer.branch_limit > 1)
        arcs = scorer.grammar.automaton
        per_token = (
            per_word * max(1, words) + arcs.weights.max(initial=0) * np.diff(scorer.text.offsets).max()
        )
        return float(per_token), float(
            once + per_word + arcs.weights.max(initial=0) + arcs.final.max(initial=0)
        )

    def _run(self, states: np.ndarray, pieces: Any, offsets: Any, **steps: bool) -> np.ndarray:
        scorer, callback = self._bound
        pieces = np.ascontiguousarray(pieces, np.int32)
        if len(pieces) and not 0 <= pieces.min() <= pieces.max() < len(scorer.text.offsets) - 1:
            raise IndexError("a token is outside the vocabulary")
        offsets = np.asarray(offsets, np.int32)
        job = Scoring(
            scorer=scorer, states=states, offsets=offsets, pieces=pieces, spare=np.empty(2, STATE), **steps
        )
        run("scorers.scorer.score_pieces", job)
        if callback:
            callback.raise_any_error()
        return states

    def _spelling(self, marks: Any) -> Spelling:
        return to_spelling(without_marks(fold(self.written), marks))

    def _fit_language(self) -> Language:
        if self.model is None:
            return word_counter(self._pieces)
        text = LmText(self.model.index.facts, self.settings.lm_unit, self.vocabulary)
        if not (self.lexicon and self.lexicon.headwords):
            text.check_coverage(self.model.name)
            return self.model.fit(text, self._pieces, self.vocabulary)
        if text.unit == "token":
            raise UsageError("a lexicon with spellings needs a language model over words or characters")
        return self.model.fit(text, self._pieces, self.vocabulary).replace(may_cut=np.empty(0, np.uint8))

    def _read_lexicon(self) -> "Lexicon | None":
        source = self.settings.lexicon
        if source is None:
            return None
        from beamcli.formats.phrases import read_lexicon
        from beamcli.scorers.lexicon import Lexicon

        return self._parts.get(
            "lexicon", (source, self.vocabulary), lambda: Lexicon(read_lexicon(source), self.vocabulary)
        )

    def _add_lexicon(self) -> None:
        lexicon, scorer = self.lexicon, self.scorer
        if lexicon is None:
            return
        if lexicon.headwords:
            pronunciations = self._parts.get(
                "pronunciations", (lexicon, scorer.language), lambda: lexicon.pronunciations(self._unigrams)
            )
            scorer.branch_limit = 2 + 2 * max(1, np.diff(pronunciations.first_headword).max())
            scorer.pronunciations = pronunciations
            vars(self).pop("_bound", None)
        else:
            scorer.lexicon = self._parts.get("word list", (lexicon,), lexicon.acceptor)
        self.warnings += lexicon.warnings

    def _unigrams(self, pieces: np.ndarray) -> np.ndarray:
        """The model's score of each piece with no history."""
        if self.model is None:
            return np.zeros(len(pieces))
        blocks = np.array_split(pieces, 1 + len(pieces) // 10_000)
        return np.concatenate(
            [self.advance(np.zeros(len(block), STATE), block)["lm"].copy() for block in blocks]
        )

    def _add_hotwords(self) -> None:
        settings = self.settings
        if not settings.has_hotwords:
            return
        from beamcli.scorers.hotwords import Phrases

        listed = self._parts.hotword_list(settings)
        phrases = self.phrases = self._parts.get(
            "phrases", (listed, self.written), lambda: Phrases(listed, self.written, self.has_spaces)
        )
        self.warnings += phrases.warnings
        if len(phrases):
            bonus = settings.hotword_bonus or 0.0
            self.scorer.hotwords = self._parts.get(
                "hotwords", (phrases, bonus), lambda: phrases.automaton(bonus)
            )

    def _add_grammar(self) -> None:
        grammar, regex = self.settings.grammar, self.settings.regex
        if grammar is None and regex is None:
            return
        from beamcli.scorers.grammar.loading import compile_regex, load_grammar, read_grammar

        def build() -> Acceptor:
            if regex is None:
                return load_grammar(read_grammar(grammar), self.written)
            return compile_regex(regex, self.written)

        self.scorer.grammar = self._parts.get("grammar", (grammar, regex, self.written), build)


def score_texts(texts: Sequence[str], settings: Settings) -> np.ndarray:
    """The finished state of each text."""
    parts = Parts()
    model = parts.language_model(settings)
    # The model's own letters count as spellable: a few texts need not use half of them.
    characters = sorted(set("".join([" ", *texts, *(model.index.facts.sample if model else ())])) - {END})
    vocabulary = Vocabulary(
        tuple(characters), tuple(c.encode(errors="surrogateescape") for c in characters), -1
    )
    tokens = {character: token for token, character in enumerate(characters)}
    scorer = TextScorer(vocabulary, settings, parts)
    if scorer.lm_text and scorer.lm_text.unit == "token":
        raise UsageError(f"{settings.lm} is a model over tokens, which cannot score plain text")
    return scorer.score_tokens(
        [[tokens[character] for character in text if character != END] for text in texts]
    )
