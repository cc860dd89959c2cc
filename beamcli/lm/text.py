"""Works out a language model's unit, and puts text in the form of its entries."""

from functools import cached_property

import numpy as np

from beamcli.core.characters import Alphabet, compose, decompose, is_part, is_turkic, is_unspaced, marks_in
from beamcli.core.errors import InputError, UsageError, warn
from beamcli.core.layouts.language import WORD_GAP
from beamcli.core.settings import LmUnit
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm.pieces import END, joined, joined_pieces
from beamcli.lm.word_index import WordFacts

NEMO_OFFSET = 100
# Single letters with no entry for the space: a toy has this few, and a model of spelled-out words no more
# than an alphabet.
_MOST_TOY_WORDS, _MOST_SPELLED_LETTERS = 9, 100


class LmText:
    """`unit` is word, char or token. A token model names tokens by NeMo's codes or by their labels."""

    def __init__(self, facts: WordFacts, unit: LmUnit = "auto", vocabulary: Vocabulary | None = None) -> None:
        self.facts, self._vocabulary, self._unit_given = facts, vocabulary, unit != "auto"
        self.alphabet = Alphabet(joined(facts.letters), is_turkic("".join(facts.sample)), facts.case)
        self.unit = unit if self._unit_given else self._find_unit()
        self.separator = facts.separator if self.unit == "char" else ""

    def spell(self, text: str) -> str:
        """The text as the search reads it, with spaces around its units. NULs pass through."""
        text = self._fitted(text)
        if self.unit != "char":
            return self._written.encoded(text)
        text = self._spaced_characters(text)
        for part in self._optional_parts:
            text = text.replace(f"{END} {part}", END + part)
        return decompose(text)

    def units(self, text: str) -> list[str]:
        """A sentence as the entries of a word or character model, with composed accents."""
        text = self._fitted(" ".join(text.split()))
        if self.unit != "char":
            return text.split()
        words = map(str.strip, self._spaced_characters(text).split(chr(WORD_GAP)))
        return f" {self.separator} ".join(filter(None, words)).split()

    def may_cut(self, pieces: str) -> np.ndarray:
        """For each piece, whether a unit may end beside it with no space. Empty if none may."""
        if self.unit == "word" and self._vocabulary and not self._vocabulary.has_word_marks:
            return np.ones(pieces.count(END), np.uint8)
        if self.unit == "word" and is_unspaced(pieces) and is_unspaced("".join(self.facts.sample)):
            return np.array([is_unspaced(piece) for piece in pieces.split(END)], np.uint8)
        if self.unit == "char" and self._optional_parts:
            return np.array([piece[:1] in self._optional_parts for piece in pieces.split(END)], np.uint8)
        return np.empty(0, np.uint8)

    def spell_tokens(self) -> str:
        """Each token of the vocabulary as a unit of a token model."""
        if self._vocabulary is None:
            raise UsageError("this language model is over tokens; give its vocabulary with --vocab")
        labels, pieces, blank = self._vocabulary
        if self.facts.are_characters and self._has_token_codes():
            names = [chr(NEMO_OFFSET + token) for token in range(len(labels))]
        else:
            names = [decompose(self.alphabet.recase(label)) for label in labels]
        return joined(
            f"{name.replace(END, '')} " if piece and token != blank else ""
            for token, (name, piece) in enumerate(zip(names, pieces, strict=True))
        )

    def coverage(self) -> float:
        """The share of the model's entries that the vocabulary can spell."""
        sample = [word for word in self.facts.sample if word.lower() != self.separator]
        if not sample or self._vocabulary is None:
            return 1.0
        if self.unit == "token":
            names = {name[:-1] for name in self.spell_tokens().split(END)}
            return sum(word in names or decompose(word) in names for word in sample) / len(sample)
        return self._spellable_share(sample)

    def check_coverage(self, name: str) -> None:
        facts = self.facts
        if (share := self.coverage()) < 0.5:
            examples = ", ".join(map(repr, facts.sample[:: 1 + len(facts.sample) // 3]))
            raise InputError(
                f"{name}: the vocabulary can spell only {share:.0%} of this {self.unit} model's entries, "
                f"which include {examples}; check that --vocab and --lm are for one language and case, "
                "or set --lm-unit"
            )
        is_spelled = facts.are_characters and self.unit == "word" and len(facts.sample) > _MOST_TOY_WORDS
        if is_spelled and not self._unit_given:
            message = (
                "has single letters and no space, so each is taken for a word; --lm-unit char says otherwise"
            )
            warn(f"{name} {message}")

    @cached_property
    def _written(self) -> Alphabet:
        """What the vocabulary can write, in the model's case."""
        return Alphabet(
            self.alphabet.recase(joined_pieces(self._vocabulary.pieces) if self._vocabulary else "")
        )

    @cached_property
    def _optional_parts(self) -> set[str]:
        """Accents that are entries, and also complete entries that the vocabulary has only in parts."""
        entries, tokens = self.alphabet.characters, self._written.characters
        return {part for letter in entries - tokens for part in decompose(letter)[1:]} & entries & tokens

    def _fitted(self, text: str) -> str:
        """Composed and in the model's case. A mark is a letter, a unit or unseen, as the model has it."""
        text = compose(self.alphabet.recase(text))
        known = self.facts.lone_marks if self.unit == "char" else self.facts.word_marks
        unseen = {
            ord(mark): f" {mark} " if mark in self.facts.lone_marks else ""
            for mark in marks_in(text)
            if mark not in known
        }
        for apostrophe, other in "'’", "’'":
            if apostrophe in known and ord(other) in unseen:
                unseen[ord(other)] = apostrophe
        return text.translate(unseen)

    def _spaced_characters(self, text: str) -> str:
        """A space before each of the model's characters. A part that is none of them continues the last."""
        entries, present = self.alphabet.characters, set(text) - {END, " "}
        parts = {each for each in present - entries if is_part(each) or "\udc80" <= each <= "\udcbf"}
        # A character that more parts or bytes may follow is not known until the next one begins.
        end = "" if self._optional_parts or any(map(is_part, parts)) else " "
        spaced = {ord(" "): f" {chr(WORD_GAP)} " if self.separator else " "}
        for character in present - parts:
            units = decompose(character)
            units = units if character not in entries and entries.issuperset(units) else character
            spaced[ord(character)] = (
                " " + " ".join(units) + ("" if "\udcc0" <= character <= "\udcff" else end)
            )
        return text.translate(spaced)

    def _spellable_share(self, words: list[str]) -> float:
        missing = {letter for letter in set(compose(joined(words))) - {END} if letter not in self._written}
        return sum(missing.isdisjoint(compose(word)) for word in words) / len(words)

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
        # A character model of a script with spaces has an entry for the space.
        has_spaces = (vocabulary is None or vocabulary.has_word_marks) and not is_unspaced("".join(sample))
        is_spelled = has_spaces and not self.facts.separator and len(sample) <= _MOST_SPELLED_LETTERS
        return "word" if is_spelled else "char"
