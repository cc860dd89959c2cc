"""Lexicons and grammars as scorers."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from beamcli.core import defaults
from beamcli.core.layouts.constraints import Acceptor
from beamcli.core.layouts.scorer import STATE
from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary
from beamcli.formats.phrases import read_lexicon
from beamcli.scorers.contract import Source, Widening

if TYPE_CHECKING:
    from beamcli.scorers.assembly import TextScorer
    from beamcli.scorers.lexicon import Lexicon


class _Constraint(Source):
    def defaults(self, settings: Settings) -> dict[str, Any]:
        return {} if settings.on_mismatch == "force" else {"mismatch_cost": defaults.MISMATCH_COST}

    def widening(self, settings: Settings) -> Widening:
        forces = settings.on_mismatch == "force"
        cost = defaults.MISMATCH_COST if settings.mismatch_cost is None else settings.mismatch_cost
        detour = defaults.FORCED_DETOUR if forces else cost
        return Widening(
            # A text that has paid must stay in the beam, since the others may yet have to pay more.
            extra_beam=max(0.0, detour + defaults.DETOUR_MARGIN - defaults.BEAM_THRESHOLD),
            extra_reach=math.inf if forces else cost,
            detour=detour,
            constrains=True,
            forces=forces,
        )


class LexiconSource(_Constraint):
    options = ("lexicon",)

    def __init__(self, entries: list[tuple[str, ...]]) -> None:
        super().__init__()
        self._entries = entries

    @classmethod
    def read(cls, settings: Settings) -> Self | None:
        return None if settings.lexicon is None else cls(read_lexicon(settings.lexicon))

    def widening(self, settings: Settings) -> Widening:
        """A fault lies within one word, so the frames of the others need far less than a grammar's do."""
        widening = super().widening(settings)
        if widening.forces:
            return widening._replace(
                extra_beam=defaults.FORCED_LEXICON_BEAM, extra_reach=defaults.FORCED_LEXICON_REACH
            )
        return widening._replace(extra_reach=min(widening.extra_reach, defaults.LEXICON_REACH))

    def spelled_for(self, vocabulary: Vocabulary) -> "Lexicon":
        from beamcli.scorers.lexicon import Lexicon

        return self._memo.get("lexicon", vocabulary, lambda: Lexicon(self._entries, vocabulary))

    def attach(self, scorers: "TextScorer") -> Sequence[str]:
        lexicon, scorer = self.spelled_for(scorers.vocabulary), scorers.scorer
        if lexicon.headwords:
            scorer.pronunciations = self._memo.get(
                "pronunciations",
                (lexicon, scorer.language),
                lambda: lexicon.pronunciations(partial(_unigrams, scorers)),
            )
            scorer.branch_limit = 2 + 2 * max(1, np.diff(scorer.pronunciations.first_headword).max())
        else:
            scorer.lexicon = self._memo.get("word list", lexicon, lexicon.acceptor)
        return lexicon.warnings

    def describe(self, scorers: "TextScorer") -> dict[str, str]:
        has_spellings = self.spelled_for(scorers.vocabulary).headwords
        return {"lexicon": "words with spellings" if has_spellings else "word list"}


def _unigrams(scorers: "TextScorer", pieces: np.ndarray) -> np.ndarray:
    """The language model's score of each piece with no history."""
    if scorers.model is None:
        return np.zeros(len(pieces))
    blocks = np.array_split(pieces, 1 + len(pieces) // 10_000)
    return np.concatenate(
        [scorers.advance(np.zeros(len(block), STATE), block)["lm"].copy() for block in blocks]
    )


class GrammarSource(_Constraint):
    options = ("grammar", "regex")

    def __init__(self, compile_for: Callable[[str], Acceptor]) -> None:
        super().__init__()
        self._compile_for = compile_for

    @classmethod
    def read(cls, settings: Settings) -> Self | None:
        if settings.grammar is None and settings.regex is None:
            return None
        from beamcli.scorers.grammar.loading import compile_regex, load_grammar, read_grammar

        if settings.regex is not None:
            return cls(partial(compile_regex, settings.regex))
        return cls(partial(load_grammar, read_grammar(settings.grammar)))

    def attach(self, scorers: "TextScorer") -> Sequence[str]:
        pieces = scorers.written
        scorers.scorer.grammar = self._memo.get("acceptor", pieces, lambda: self._compile_for(pieces))
        return ()

    def describe(self, scorers: "TextScorer") -> dict[str, str]:
        return {"grammar": f"{len(scorers.scorer.grammar.automaton.final):,} states"}
