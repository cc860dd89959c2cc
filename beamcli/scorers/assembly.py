"""Assembles the scorers that the settings ask for, for the CTC search or for any other."""

import math
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from beamcli.core.characters import Alphabet, is_unspaced, without_marks
from beamcli.core.layouts.hotwords import Hotwords
from beamcli.core.layouts.pieces import Spelling
from beamcli.core.layouts.scorer import STATE, Scorer, Scoring
from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary, to_text
from beamcli.formats.phrases import hotword_content, parse_phrases
from beamcli.lm.custom import Callback
from beamcli.lm.language import LanguageModel, word_counter
from beamcli.lm.pieces import joined, joined_pieces, to_spelling
from beamcli.lm.text import LmText
from beamcli.runtime.loader import run
from beamcli.scorers.constraints import GrammarSource, LexiconSource
from beamcli.scorers.context import ContextSource, read_context
from beamcli.scorers.contract import Memo, Source, Widening
from beamcli.scorers.hotwords import HotwordSource, Phrases
from beamcli.scorers.language import LanguageSource

if TYPE_CHECKING:
    from beamcli.scorers.lexicon import Lexicon

# In the order in which they are attached: those after the language model may consult it.
SCORERS: tuple[type[Source], ...] = (
    LanguageSource,
    LexiconSource,
    HotwordSource,
    ContextSource,
    GrammarSource,
)

_NO_PHRASES = Hotwords()


class Sources(dict[type[Source], Source | None]):
    """The content of each kind of scorer; None where there is none."""

    @classmethod
    def read(cls, settings: Settings, earlier: "Sources | None" = None, changed: Iterable[str] = ()) -> Self:
        """Reads the settings' lists and files, but for those of `earlier` that have not been `changed`."""
        kept = {
            kind: source for kind, source in (earlier or {}).items() if set(kind.options).isdisjoint(changed)
        }
        return cls({kind: kept[kind] if kind in kept else kind.read(settings) for kind in SCORERS})

    def with_weights(self, settings: Settings) -> Settings:
        sources = filter(None, self.values())
        return settings.filled(dict(pair for source in sources for pair in source.defaults(settings).items()))

    def widening(self, settings: Settings) -> Widening:
        return Widening.widest([source.widening(settings) for source in self.values() if source])


class TextScorer:
    """The scorers, fitted to one vocabulary.

    `scorer` is what the kernels read. The methods move NumPy arrays of states through the same code.
    """

    def __init__(self, vocabulary: Vocabulary, settings: Settings, sources: Sources | None = None) -> None:
        self.vocabulary, self.given = vocabulary, settings
        self._sources = Sources.read(settings) if sources is None else sources
        self.settings = self._sources.with_weights(settings)
        self.alpha, self.beta = self.settings.alpha or 0.0, self.settings.beta or 0.0
        self.model: LanguageModel | None = None
        self.lm_text: LmText | None = None
        self.phrases: Phrases | None = None
        self._memo, self._lock = Memo(), threading.Lock()
        # A lexicon's headwords are pieces, which every other scorer has to spell.
        lexicon = self._sources.get(LexiconSource)
        self.lexicon: Lexicon | None = (
            lexicon.spelled_for(vocabulary) if isinstance(lexicon, LexiconSource) else None
        )
        headwords = self.lexicon.headwords if self.lexicon else []
        tokens = joined_pieces(vocabulary.pieces) + joined(" ")
        self.pieces = tokens + joined(f" {word} " for word in headwords)
        # Headwords of a script without spaces are words to the scorers, but are written without them.
        self.written = tokens + joined(word if is_unspaced(word) else f" {word} " for word in headwords)
        self.has_spaces = self.written.count(" ") > 1  # besides that of the end piece
        scorer = self.scorer = Scorer(
            alpha=self.alpha,
            beta=self.beta,
            unk_weight=self.settings.unk_weight or 0,
            mismatch_cost=math.inf if self.is_forced else self.settings.mismatch_cost or 0,
            end_piece=len(vocabulary.pieces),
            branch_limit=1,
            history_matters=True,
            text=to_spelling(self.written),
            language=word_counter(self.pieces),
            blank_state=np.zeros(1, STATE),
        )
        self._warnings: dict[type[Source], Sequence[str]] = {}
        self._attach(self._sources)
        if settings.distinct == "normalised":
            scorer.normalised_text = self.folded()
        scorer.has_variants = (
            scorer.branch_limit > 1
            or scorer.language.tells_tokenisations_apart
            or settings.distinct == "normalised"
        )

    def biased(self, hotwords: Any = None, context: Any = None) -> Self:
        """A cheap copy with other hotwords or another context; None keeps them. `settings` do not change."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), scorer=self.scorer.replace())
        vars(other).pop("_gains", None)
        changes = Sources()
        if hotwords is not None:
            listed = hotword_content(hotwords)
            changes[HotwordSource] = self._memo.get(
                HotwordSource, listed, lambda: HotwordSource.of(parse_phrases(listed))
            )
            other.phrases, other.scorer.hotwords = None, _NO_PHRASES
        if context is not None:
            text = read_context(context)
            changes[ContextSource] = self._memo.get(ContextSource, text, lambda: ContextSource.of(text))
            other.scorer.context = _NO_PHRASES
        other._sources = Sources(self._sources | changes)
        other._attach(changes)
        return other

    @property
    def active(self) -> bool:
        return bool(self.beta) or any(self._sources.values())

    @property
    def is_forced(self) -> bool:
        return self.settings.has_constraint and self.settings.on_mismatch == "force"

    @property
    def warnings(self) -> list[str]:
        return [message for messages in self._warnings.values() for message in messages]

    @property
    def alphabet(self) -> Alphabet:
        return self._memo.get("alphabet", (), lambda: Alphabet(self.written))

    def folded(self, marks: frozenset[str] = frozenset()) -> Spelling:
        """The pieces as users' text is matched to them, with no punctuation but apostrophes and these."""
        kept = marks | {"'"}
        return self._memo.get(
            ("folded", kept), (), lambda: to_spelling(without_marks(self.alphabet.fold(self.written), kept))
        )

    def text_of(self, piece: int) -> str:
        spelling = self.scorer.text
        return to_text(spelling.data[spelling.offsets[piece] : spelling.offsets[piece + 1]].tobytes())

    def describe(self) -> dict[str, str]:
        sources = filter(None, self._sources.values())
        return dict(pair for source in sources for pair in source.describe(self).items())

    def new_callback(self) -> Callback | None:
        """A custom model keeps states, so each search needs its own link to it."""
        return self.model.new_callback() if self.model else None

    def bound_to(self, callback: Callback | None) -> Scorer:
        if callback is None:
            return self.scorer
        return self.scorer.replace(language=self.scorer.language.replace(callback=callback.address))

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

    def futures(self, states: np.ndarray) -> np.ndarray:
        """Keys that are equal for states that every continuation will treat alike."""
        futures = np.empty(len(states), np.uint64)
        self._run(states, [], np.zeros(len(states) + 1), futures=futures)
        return futures

    def future_gain(self, tokens_left: int) -> float:
        """The most that so many tokens and the finish can add to `alpha * lm + beta * word_count + bias`."""
        per_token, once = self._gains
        return per_token * tokens_left + once

    def _attach(self, sources: Sources) -> None:
        self._warnings = self._warnings | {
            kind: source.attach(self) if source else () for kind, source in sources.items()
        }
        self.widening = self._sources.widening(self.given)
        self.scorer.detour = self.widening.detour

    @cached_property
    def _gains(self) -> tuple[float, float]:
        scorer = self.scorer
        per_word, once = max(self.beta, 0.0), 0.0
        for automaton in scorer.hotwords, scorer.context:
            per_word += automaton.rewards.max(initial=0)
            once += float(automaton.nodes["best"].max(initial=0))
        spaces = np.concatenate([[0], np.cumsum(scorer.language.spelling.data == ord(" "))])
        words = np.diff(spaces[scorer.language.spelling.offsets]).max() + (scorer.branch_limit > 1)
        arcs = scorer.grammar.automaton
        per_token = (
            per_word * max(1, words) + arcs.weights.max(initial=0) * np.diff(scorer.text.offsets).max()
        )
        return float(per_token), float(
            once + per_word + arcs.weights.max(initial=0) + arcs.final.max(initial=0)
        )

    def _run(self, states: np.ndarray, pieces: Any, offsets: Any, **steps: Any) -> np.ndarray:
        pieces = np.ascontiguousarray(pieces, np.int32)
        if len(pieces) and not 0 <= pieces.min() <= pieces.max() < len(self.scorer.text.offsets) - 1:
            raise IndexError("a token is outside the vocabulary")
        job = Scoring(
            states=states,
            offsets=np.asarray(offsets, np.int32),
            pieces=pieces,
            spare=np.empty(2, STATE),
            **steps,
        )
        with self._lock:  # a callback serves one thread at a time
            # It must remember a custom model's states for as long as ours may come back.
            callback = (
                self.new_callback()
                if job.start and job.finish
                else self._memo.get("callback", (), self.new_callback)
            )
            job.scorer = self.bound_to(callback)
            run("scorers.scorer.score_pieces", job)
            if callback:
                callback.raise_any_error()
        return states
