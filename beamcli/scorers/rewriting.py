"""Changes to a finished text: hotwords in their main form, and marks for unknown words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from beamcli.core.characters import find_words, is_punctuation
from beamcli.core.layouts.constraints import LEFT_AFTER, LEFT_BEFORE, LEFT_WITHIN
from beamcli.core.results import Hypothesis, Word
from beamcli.core.vocabulary import to_text

if TYPE_CHECKING:
    from beamcli.scorers.assembly import TextScorer
    from beamcli.scorers.hotwords import Edit, Phrases

UNKNOWN_MARK = "<unk>"
_MISMATCH = "\0"  # the kernels' mark in a word that left a constraint


def edits_of(text: str, phrases: "Phrases | None") -> "list[Edit]":
    """In order. Punctuation around a replaced phrase stays."""
    respellings = phrases.respellings(text) if phrases and phrases.longest_respelling else []
    if not respellings and _MISMATCH not in text:
        return []
    words = [word[0] for word in find_words(text)]
    edits = [(index, index + 1, UNKNOWN_MARK) for index, word in enumerate(words) if _MISMATCH in word]
    for start, end, main_form in respellings:
        edits.append(
            (
                start,
                end,
                _leading_marks(words[start]) + main_form + _leading_marks(words[end - 1][::-1])[::-1],
            )
        )
    return sorted(edits)


def edited(text: str, edits: "list[Edit]") -> str:
    words, position = find_words(text) if edits else [], 0
    parts: list[str] = []
    for start, end, replacement in edits:
        parts += text[position : words[start].start()], replacement
        position = words[end - 1].end()
    return "".join(parts) + text[position:]


def rewritten(hypothesis: Hypothesis, phrases: "Phrases | None") -> Hypothesis:
    if edits := edits_of(hypothesis.text, phrases):
        words = hypothesis.words and _edited_words(hypothesis.words, edits)
        hypothesis = hypothesis._replace(text=edited(hypothesis.text, edits), words=words)
    return (
        hypothesis if phrases is None else hypothesis._replace(hotwords=tuple(phrases.find(hypothesis.text)))
    )


def marked_text(scorer: "TextScorer", tokens: Sequence[int]) -> str:
    """The tokens' text with mismatch marks, for a search that keeps no history of them."""
    mark, state = _MISMATCH.encode(), scorer.start(1)
    parts: list[bytes] = []
    for token in (*tokens, None):
        state = scorer.finish(state) if token is None else scorer.advance(state, [token])
        piece, left = b" " if token is None else scorer.vocabulary.pieces[token], state["left"][0]
        if left & LEFT_WITHIN:
            piece = piece.replace(piece.lstrip(), mark + piece.lstrip(), 1)
        parts += mark * bool(left & LEFT_BEFORE), piece, mark * bool(left & LEFT_AFTER)
    return to_text(b"".join(parts))


def _leading_marks(word: str) -> str:
    return word[: next((index for index, letter in enumerate(word) if not is_punctuation(letter)), 0)]


def _edited_words(timed: Sequence[Word], edits: "list[Edit]") -> tuple[Word, ...]:
    words = list(timed)
    for start, end, replacement in reversed(edits):
        # The mark for a text that ended too soon was never spoken, and has no time.
        if covered := words[start:end]:
            tokens = tuple(token for word in covered for token in word.tokens)
            confidence = min(word.confidence for word in covered)
            words[start:end] = [Word(replacement, covered[0].start, covered[-1].end, confidence, tokens)]
    return tuple(words)
