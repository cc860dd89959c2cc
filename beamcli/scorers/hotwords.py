"""Hotwords: their phrases as a vocabulary writes them, in the search and in a finished text."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from beamcli.core import defaults
from beamcli.core.characters import SENTENCE_MARKS, Alphabet, find_words, is_unspaced, marks_in, without_marks
from beamcli.core.layouts.hotwords import Hotwords
from beamcli.core.layouts.pieces import Spelling
from beamcli.core.settings import Settings
from beamcli.formats.phrases import Phrase, listed_phrases
from beamcli.lm.pieces import END, joined
from beamcli.scorers.contract import Source, Widening
from beamcli.scorers.phrase_automaton import phrase_automaton

if TYPE_CHECKING:
    from beamcli.scorers.assembly import TextScorer

Span = tuple[int, int]
Edit = tuple[int, int, str]  # replaces a span of words


class HotwordSource(Source):
    options = ("hotword", "hotwords")

    def __init__(self, phrases: list[Phrase]) -> None:
        super().__init__()
        self.phrases = phrases
        self._weights = {phrase.weight for phrase in phrases}
        bonus = round(defaults.HOTWORD_BONUS - math.log(len(phrases) / defaults.TYPICAL_HOTWORD_COUNT), 1)
        # A short phrase is easily found where it was not said, so it holds a short list's bonus down.
        shortest = min(len(phrase.text) for phrase in phrases)
        safe = max(defaults.HOTWORD_BONUS, defaults.HOTWORD_BONUS_PER_LETTER * shortest)
        self._default_bonus = min(
            max(bonus, defaults.SMALLEST_HOTWORD_BONUS), safe, defaults.LARGEST_HOTWORD_BONUS
        )

    @classmethod
    def read(cls, settings: Settings) -> Self | None:
        return cls.of(listed_phrases(settings))

    @classmethod
    def of(cls, phrases: list[Phrase]) -> Self | None:
        return cls(phrases) if phrases else None

    def defaults(self, settings: Settings) -> dict[str, Any]:
        return {"hotword_bonus": self._bonus(settings)}

    def widening(self, settings: Settings) -> Widening:
        weights = [self._bonus(settings) if weight is None else weight for weight in self._weights]
        bonus, penalty = max(*weights, 0.0), min(-min(*weights, 0.0), defaults.DEEPEST_DETOUR)
        return Widening(extra_beam=defaults.TRAILING_NATS if bonus else 0.0, detour=penalty, bonus=bonus)

    def attach(self, scorers: "TextScorer") -> Sequence[str]:
        bonus = self._bonus(scorers.given)
        phrases = scorers.phrases = self._memo.get(
            "phrases", scorers.written, lambda: Phrases(self.phrases, scorers.alphabet, scorers.has_spaces)
        )
        scorers.scorer.hotwords = self._memo.get(
            "automaton", (phrases, bonus), lambda: phrases.automaton(bonus, scorers.folded(phrases.marks))
        )
        return phrases.warnings

    def describe(self, scorers: "TextScorer") -> dict[str, str]:
        return {"hotwords": f"{len(scorers.phrases or ()):,} spellings"}

    def _bonus(self, settings: Settings) -> float:
        return self._default_bonus if settings.hotword_bonus is None else settings.hotword_bonus


class Phrases:
    """The phrases as one vocabulary can write them. Of two with the same spelling, the later counts."""

    def __init__(self, phrases: Sequence[Phrase], alphabet: Alphabet, has_word_marks: bool) -> None:
        self._alphabet, self._has_word_marks = alphabet, has_word_marks
        written = [(text, phrase) for phrase in phrases for text in (phrase.text, *phrase.other_spellings)]
        spelled = alphabet.spell(joined([text for text, _ in written]))
        # An apostrophe always counts, so that "ada's" is not "adas".
        marks = marks_in(spelled)
        self.marks = frozenset(marks - SENTENCE_MARKS | {"'"})
        if marks or " " in spelled:
            spelled = re.sub(" +", " " * has_word_marks, without_marks(spelled, self.marks))
        has_gaps = bool(alphabet.missing_from(spelled))
        self._by_spelling: dict[str, Phrase] = {}
        self._respelled: dict[str, Phrase] = {}
        self.warnings = []
        for spelling, (text, phrase) in zip(map(str.strip, spelled.split(END)), written, strict=False):
            missing = alphabet.missing_from(spelling) if has_gaps else ()
            if spelling and not missing:
                self._by_spelling[spelling] = phrase
                if text is not phrase.text or (alphabet.loses_letters(text) and (phrase.weight or 0) >= 0):
                    self._respelled[spelling] = phrase
            elif text is not phrase.text or not phrase.other_spellings:
                lacks = f"it lacks {' '.join(sorted(missing))}" if spelling else "it has no letters"
                self.warnings.append(f"the vocabulary cannot spell the hotword {text!r}: {lacks}")

    def __len__(self) -> int:
        return len(self._by_spelling)

    @cached_property
    def words(self) -> frozenset[str]:
        """The folded words of the favoured phrases' main forms."""
        favoured = (phrase for phrase in self._by_spelling.values() if (phrase.weight or 0) >= 0)
        return frozenset(self._seen(" ".join(phrase.text for phrase in favoured)).split())

    @cached_property
    def longest_respelling(self) -> int:
        """In words; 0 if no phrase has another spelling."""
        return max(map(self._length, self._respelled), default=0)

    def find(self, text: str) -> list[str]:
        """The main form of each phrase in the text, in order. Overlapping phrases all count."""
        return [phrase.text for _, phrase in self._matches(text, self._searched, self._longest)]

    def respellings(self, text: str) -> list[Edit]:
        """Where other spellings give way to their main forms: leftmost first, then longest."""
        edits: list[Edit] = []
        matches = self._matches(text, self._respelled, self.longest_respelling)
        for (start, end), phrase in sorted(matches, key=lambda match: (match[0][0], -match[0][1])):
            if not edits or start >= edits[-1][1]:
                edits.append((start, end, phrase.text))
        return edits

    @cached_property
    def _searched(self) -> dict[str, Phrase]:
        # A main form that the vocabulary cannot spell still reaches the text, through another spelling.
        return {self._seen(phrase.text): phrase for phrase in self._respelled.values()} | self._by_spelling

    @cached_property
    def _longest(self) -> int:
        return max(map(self._length, self._searched), default=0)

    def _length(self, spelling: str) -> int:
        return spelling.count(" ") + 1 if spelling.isascii() else len(find_words(spelling))

    def _seen(self, text: str) -> str:
        return without_marks(self._alphabet.fold(text), self.marks)

    def _matches(self, text: str, phrases: dict[str, Phrase], longest: int) -> Iterator[tuple[Span, Phrase]]:
        words = find_words(text)
        seen = (
            [self._seen(word[0]) for word in words]
            if is_unspaced(text)
            else self._seen(text.strip(" ")).split(" ")
        )
        for start, word in enumerate(words):
            if not self._has_word_marks and not is_unspaced(word[0]) and phrases is not self._respelled:
                inside = {
                    seen[start][i:j] for j in range(len(seen[start]) + 1) for i in range(max(0, j - 99), j)
                }
                yield from (
                    ((start, start + 1), phrases[part])
                    for part in sorted(inside & phrases.keys() - {seen[start]})
                )
            spelling, length = "", 0
            for end in range(start, len(words) if seen[start] else start):
                if not seen[end]:
                    continue
                spelling += " " * (end > start and words[end].start() > words[end - 1].end()) + seen[end]
                if spelling in phrases:
                    yield (start, end + 1), phrases[spelling]
                if (length := length + 1) >= longest:
                    break

    def automaton(self, bonus: float, pieces: Spelling) -> Hotwords:
        weights = {
            text: bonus if phrase.weight is None else phrase.weight
            for text, phrase in self._by_spelling.items()
        }
        # Each word of a favoured phrase is known, though it earns nothing alone.
        known = [
            word for text, weight in weights.items() if weight > 0 and " " in text for word in text.split()
        ]
        rewards = np.fromiter(weights.values(), float, len(weights))
        return phrase_automaton([*weights, *known], rewards, pieces, self._has_word_marks)
