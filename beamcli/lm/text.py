"""Works out a language model's unit and case, and puts text in that form."""

import re
import unicodedata
from collections.abc import Callable

from beamcli.core.characters import is_unspaced, marks_in
from beamcli.core.errors import InputError, UsageError
from beamcli.core.layouts.language import WORD_GAP
from beamcli.core.settings import LmUnit
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm.pieces import END, Alphabet, joined, joined_pieces
from beamcli.lm.word_index import WordFacts

NEMO_OFFSET = 100
_MOST_SINGLE_LETTER_WORDS = 9
_RECASE: dict[str, Callable[[str], str]] = {"upper": str.upper, "lower": str.lower, "mixed": str}


class LmText:
    """`unit` is word, char or token. A token model names tokens by NeMo's codes or by their labels."""

    def __init__(self, facts: WordFacts, unit: LmUnit = "auto", vocabulary: Vocabulary | None = None) -> None:
        self.facts, self._vocabulary = facts, vocabulary
        self.unit = self._find_unit() if unit == "auto" else unit
        self.separator = facts.separator if self.unit == "char" else ""

    def spell(self, text: str) -> str:
        """The text as the model sees it, with spaces around its units. NULs pass through."""
        text = _RECASE[self.facts.case](text)
        known = self.facts.lone_marks if self.unit == "char" else self.facts.word_marks
        unseen = {
            ord(mark): f" {mark} " if mark in self.facts.lone_marks else ""
            for mark in marks_in(text)
            if mark not in known
        }
        if "'" in known and ord("’") in unseen:
            unseen[ord("’")] = "'"
        text = text.translate(unseen)
        if self.unit == "char":
            gap = chr(WORD_GAP) if self.separator else ""
            # The lone bytes of a byte token cannot be told from a whole character until the next one.
            text = re.sub(
                "[^ \0\udc80-\udcff]", r" \g<0> ", unicodedata.normalize("NFC", text).replace(" ", gap)
            )
            text = re.sub("[\udcc2-\udcf4]", r" \g<0>", text)
        return unicodedata.normalize("NFD", text)

    def units(self, text: str) -> list[str]:
        """A sentence as the entries of a word or character model, with composed accents."""
        spelled = unicodedata.normalize("NFC", self.spell(" ".join(text.split())))
        if self.separator:
            words = [word.strip() for word in spelled.split(chr(WORD_GAP))]
            spelled = f" {self.separator} ".join(filter(None, words))
        return spelled.split()

    def spell_tokens(self) -> str:
        """Each token of the vocabulary as a unit of a token model."""
        if self._vocabulary is None:
            raise UsageError("this language model is over tokens; give its vocabulary with --vocab")
        labels, pieces, blank = self._vocabulary
        if self.facts.are_characters and self._has_token_codes():
            names = [chr(NEMO_OFFSET + token) for token in range(len(labels))]
        else:
            names = [unicodedata.normalize("NFD", _RECASE[self.facts.case](label)) for label in labels]
        return joined(
            f"{name.replace(END, '')} " if piece and token != blank else ""
            for token, (name, piece) in enumerate(zip(names, pieces, strict=True))
        )

    def coverage(self) -> float:
        """The share of the model's words that the vocabulary can spell."""
        sample = [word for word in self.facts.sample if word.lower() != self.separator]
        if not sample or self._vocabulary is None:
            return 1.0
        if self.unit == "token":
            names = {name[:-1] for name in self.spell_tokens().split(END)}
            return sum(word in names or unicodedata.normalize("NFD", word) in names for word in sample) / len(
                sample
            )
        return self._spellable_share(sample)

    def check_coverage(self, name: str) -> None:
        if (share := self.coverage()) < 0.5:
            examples = ", ".join(map(repr, self.facts.sample[:: 1 + len(self.facts.sample) // 3]))
            raise InputError(
                f"{name}: the vocabulary can spell only {share:.0%} of this {self.unit} model's entries, "
                f"which include {examples}; check that --vocab and --lm are for one language and case, "
                "or set --lm-unit"
            )

    def _spellable_share(self, words: list[str]) -> float:
        assert self._vocabulary is not None
        pieces = _RECASE[self.facts.case](joined_pieces(self._vocabulary.pieces))
        decomposed = unicodedata.normalize("NFD", joined(words))
        missing = Alphabet(unicodedata.normalize("NFD", pieces)).missing_from(decomposed)
        return sum(map(missing.isdisjoint, decomposed.split(END)[:-1])) / len(words)

    def _has_token_codes(self) -> bool:
        codes = [ord(word) for word in self.facts.sample if len(word) == 1]
        if not codes or not NEMO_OFFSET <= min(codes) < 2 * NEMO_OFFSET:
            return False
        if self._vocabulary is None:
            return any(0x7F <= code < 0xA0 for code in codes)  # control characters are in no text
        letters = [word for word in self.facts.sample if word != self.facts.separator]
        fits = max(codes) < NEMO_OFFSET + len(self._vocabulary.labels)
        return fits and bool(letters) and self._spellable_share(letters) < 0.95

    def _find_unit(self) -> LmUnit:
        sample, vocabulary = self.facts.sample, self._vocabulary
        if not self.facts.are_characters:
            marked = sum(word.startswith(("▁", "Ġ", "##")) or word.endswith("@@") for word in sample)
            return "token" if marked > len(sample) / 10 else "word"
        if self._has_token_codes():
            return "token"
        has_spaces = vocabulary is None or vocabulary.has_word_marks
        is_toy = len(sample) <= _MOST_SINGLE_LETTER_WORDS and not is_unspaced("".join(sample))
        return "word" if is_toy and has_spaces and not self.facts.separator else "char"
