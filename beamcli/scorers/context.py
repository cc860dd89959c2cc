"""Context: related text, whose words are rewarded for standing there more often than expected."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import compress, pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from beamcli.core import defaults
from beamcli.core.characters import Alphabet, find_words, is_unspaced, without_marks
from beamcli.core.errors import UsageError, warn
from beamcli.core.layouts.context import UnigramLookup
from beamcli.core.layouts.hotwords import Hotwords
from beamcli.core.settings import Settings
from beamcli.formats.text import read_text
from beamcli.lm.pieces import joined, to_bytes
from beamcli.runtime.loader import run
from beamcli.scorers.contract import Source, Widening
from beamcli.scorers.phrase_automaton import phrase_automaton

if TYPE_CHECKING:
    from beamcli.scorers.assembly import TextScorer

_SEPARATORS = ("P", "S", "Cc", "Cs")  # Unicode's marks, symbols, control characters and lone surrogates
_IMPOSSIBLE = -100.0  # a model that gives a word less than this might as well lack it


def read_context(source: Any) -> str:
    """A string is the text itself, and a Path is read."""
    if isinstance(source, os.PathLike):
        return read_text(source)
    if not isinstance(source, str):
        raise UsageError(f"context is a {type(source).__name__}; expected the text as a string, or a Path")
    if re.fullmatch(r"\S{1,200}\.(txt|md)", source):
        warn(f"context={source!r} is taken as the text itself; a file is read from a Path")
    return source


class ContextSource(Source):
    options = ("context",)

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    @classmethod
    def read(cls, settings: Settings) -> Self | None:
        return None if settings.context is None else cls.of(read_context(settings.context))

    @classmethod
    def of(cls, text: str) -> Self | None:
        return cls(text) if any(map(str.isalnum, text)) else None

    def widening(self, settings: Settings) -> Widening:
        return Widening(extra_beam=defaults.TRAILING_NATS, bonus=defaults.LARGEST_CONTEXT_BONUS)

    def attach(self, scorers: "TextScorer") -> Sequence[str]:
        fitted_to = scorers.written, scorers.scorer.language, scorers.alpha
        scorers.scorer.context = self._memo.get("automaton", fitted_to, lambda: self._automaton(scorers))
        return ()

    def describe(self, scorers: "TextScorer") -> dict[str, str]:
        favoured, _, unknown = self._weigh(scorers)
        return {"context": f"{len(favoured):,} words favoured, {len(unknown):,} new to the language model"}

    def _automaton(self, scorers: "TextScorer") -> Hotwords:
        favoured, bonuses, unknown = self._weigh(scorers)
        return phrase_automaton(favoured + unknown, bonuses, scorers.folded(), scorers.has_spaces)

    def _weigh(self, scorers: "TextScorer") -> tuple[list[str], np.ndarray, list[str]]:
        """The favoured words, their bonuses, and the words that the language model lacks.

        A bonus is what the word would gain if the context's own unigram model were mixed in.
        """
        units = _units(self._text, scorers.alphabet)
        counts, total = Counter(units), len(units) + defaults.CONTEXT_PADDING
        pairs = _pairs(units) if is_unspaced(self._text) else {}
        words = [word for word in counts if not is_unspaced(word)] if pairs else list(counts)
        unigrams = _unigrams(words, scorers)
        is_unknown = unigrams < _IMPOSSIBLE
        expected = np.exp(np.where(is_unknown, scorers.scorer.language.unknown_unigram, unigrams))
        if pairs:
            # Two common letters meet often by chance.
            by_chance = [counts[first] * counts[second] / total**2 for first, second in pairs]
            expected = np.append(expected, np.maximum(by_chance, defaults.RARE_PAIR))
        shares = np.array([*map(counts.__getitem__, words), *pairs.values()]) / total
        weight = defaults.CONTEXT_WEIGHT if scorers.model is None else scorers.alpha
        bonuses = weight * np.log1p(defaults.CONTEXT_SHARE * (shares / expected - 1))
        is_favoured = bonuses >= defaults.SMALLEST_CONTEXT_BONUS
        return (
            list(compress([*words, *map("".join, pairs)], is_favoured.tolist())),
            np.minimum(bonuses[is_favoured], defaults.LARGEST_CONTEXT_BONUS),
            list(compress(words, is_unknown.tolist())),
        )


def _units(text: str, alphabet: Alphabet) -> list[str]:
    """Words as the vocabulary spells them, or characters in a script without spaces."""
    # Apostrophes and hyphens are left to the vocabulary's rule.
    separators = [
        each for each in set(text) - set("'’-") if unicodedata.category(each).startswith(_SEPARATORS)
    ]
    spelled = alphabet.spell(text.translate(dict.fromkeys(map(ord, separators), " ")))
    # An apostrophe at the edge of a word is nearly always a quotation mark.
    text = " ".join(["", *without_marks(spelled, keep="'").split(), ""]).replace(" '", " ").replace("' ", " ")
    return [word[0] for word in find_words(text)] if is_unspaced(text) else text.split()


def _pairs(units: list[str]) -> Counter[tuple[str, str]]:
    """In a script without spaces, each two neighbouring characters stand for a word."""
    return Counter(pair for pair in pairwise(units) if all(map(is_unspaced, pair)))


def _unigrams(words: list[str], scorers: "TextScorer") -> np.ndarray:
    """Each word's log-probability: a word model's unigram, or else what is usual for its length in bytes."""
    text, listed = scorers.lm_text, joined(words)
    if text is None or text.unit != "word":
        lengths = np.diff(np.flatnonzero(to_bytes(listed) == 0), prepend=-1) - 1
        return np.interp(lengths, *defaults.UNIGRAM_BY_LENGTH)
    unigrams = np.full(len(words), -np.inf)
    for form in (listed, listed.title()) if text.facts.case == "mixed" else (listed,):
        job = UnigramLookup(
            language=scorers.scorer.language, words=to_bytes(text.spell(form)), unigrams=np.empty(len(words))
        )
        run("scorers.context.look_up_unigrams", job)
        unigrams = np.maximum(unigrams, job.unigrams)
    return unigrams
