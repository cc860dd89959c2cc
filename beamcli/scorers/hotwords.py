"""Hotwords: the automaton that rewards them, and the phrases found in a finished text."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from beamcli.core.characters import (
    SENTENCE_MARKS,
    find_words,
    fold,
    is_unspaced,
    marks_in,
    with_writable_marks,
    without_marks,
)
from beamcli.core.layouts.hotwords import ENDS_HOTWORD, HAS_REWARD, INSIDE_HOTWORD, Hotwords
from beamcli.core.layouts.pieces import NONE, ROOT, SPACE
from beamcli.formats.phrases import Phrase
from beamcli.lm.pieces import END, Alphabet, joined, to_spelling
from beamcli.lm.trie import TrieBuilder

Span = tuple[int, int]
Edit = tuple[int, int, str]  # replaces a span of words


class Phrases:
    """The phrases as one vocabulary can write them. Of two with the same spelling, the later counts."""

    def __init__(self, phrases: Sequence[Phrase], pieces: str, has_word_marks: bool) -> None:
        self._pieces, self._has_word_marks = fold(pieces), has_word_marks
        alphabet = Alphabet(self._pieces)
        written = [(text, phrase) for phrase in phrases for text in (phrase.text, *phrase.other_spellings)]
        spelled = with_writable_marks(fold(joined(text for text, _ in written)), alphabet)
        # An apostrophe always counts, so that "ada's" is not "adas".
        self._marks = marks_in(spelled) - SENTENCE_MARKS | {"'"}
        spelled = re.sub(" +", " " * has_word_marks, without_marks(spelled, self._marks))
        missing = alphabet.missing_from(spelled)
        self._by_spelling: dict[str, Phrase] = {}
        self._respelled: dict[str, Phrase] = {}
        self.warnings = []
        for spelling, (text, phrase) in zip(map(str.strip, spelled.split(END)), written, strict=False):
            if spelling and missing.isdisjoint(spelling):
                self._by_spelling[spelling] = phrase
                if text is not phrase.text:
                    self._respelled[spelling] = phrase
            elif text is not phrase.text or not phrase.other_spellings:
                lacks = (
                    f"it lacks {' '.join(sorted(missing & set(spelling)))}"
                    if spelling
                    else "it has no letters"
                )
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
        return without_marks(fold(text), self._marks)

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

    def automaton(self, bonus: float) -> Hotwords:
        weights = {
            text: bonus if phrase.weight is None else phrase.weight
            for text, phrase in self._by_spelling.items()
        }
        # Each word of a favoured phrase is known, though it earns nothing alone.
        known = [
            word for text, weight in weights.items() if weight > 0 and " " in text for word in text.split()
        ]
        patterns = [self._pattern(text) for text in (*weights, *known)]
        # The last pattern gives a lone space its node, where each word starts.
        trie = TrieBuilder(to_spelling(joined([*patterns, " "])))
        rewards = np.array([*weights.values(), *[0.0] * (len(known) + 1)])
        is_favoured = rewards > 0
        is_favoured[len(weights) : -1] = True
        spelling = to_spelling(without_marks(self._pieces, self._marks))
        return _linked(trie, rewards, is_favoured).replace(spelling=spelling)

    def _pattern(self, spelling: str) -> str:
        if not self._has_word_marks:
            return spelling
        return " " * (not is_unspaced(spelling[0])) + spelling + " " * (not is_unspaced(spelling[-1]))


def _linked(trie: TrieBuilder, weights: np.ndarray, is_favoured: np.ndarray) -> Hotwords:
    """Adds Aho-Corasick's failure links, and to each node what the phrases ending in it earn."""
    rewards, flags = np.bincount(trie.ends, weights, len(trie)), np.zeros(len(trie), np.uint8)
    flags[trie.best_below(is_favoured) > 0] = INSIDE_HOTWORD
    flags[trie.ends[is_favoured]] |= ENDS_HOTWORD
    flags[ROOT] = 0
    # Credit grows evenly as a phrase is spelled. The space before it earns none.
    rates = np.zeros(len(trie))
    np.maximum.at(rates, trie.parents[1:], trie.best_below(weights / trie.lengths)[1:])
    progress, credit, links = np.zeros(len(trie)), np.zeros(len(trie)), np.zeros(len(trie), np.int64)
    for depth, level in enumerate(trie.levels()):
        progress[level] = progress[trie.parents[level]] + (depth > 0 or trie.labels[level] != SPACE)
        unlinked = np.arange(level.start, level.stop if depth else level.start)
        suffixes = links[trie.parents[unlinked]]
        while len(unlinked):
            found = trie.children(suffixes, trie.labels[unlinked])
            links[unlinked] = np.maximum(found, ROOT)
            retry = (found == NONE) & (suffixes != ROOT)
            unlinked, suffixes = unlinked[retry], links[suffixes[retry]]
        rewards[level] += rewards[links[level]]
        flags[level] |= flags[links[level]]
        credit[level] = np.maximum(rates[level] * progress[level], credit[links[level]])
    nodes = trie.nodes()
    nodes["value"], nodes["best"], nodes["flags"] = links, credit, flags | HAS_REWARD * (rewards != 0)
    nodes, places = trie.packed(nodes)
    nodes["value"] = places[nodes["value"]]
    rewards[places[:-1]] = rewards.copy()
    return Hotwords(nodes=nodes, rewards=rewards, start=places[trie.ends[-1]])
