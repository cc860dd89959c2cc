"""Writes every search's final text: headwords, hotwords in their main form, and marks for unknown words."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from beamcli.core.characters import find_words, is_punctuation
from beamcli.core.layouts.constraints import LEFT_AFTER, LEFT_BEFORE, LEFT_WITHIN
from beamcli.core.layouts.pieces import NONE
from beamcli.core.results import Hypothesis, Word
from beamcli.core.vocabulary import to_text

if TYPE_CHECKING:
    from beamcli.scorers.assembly import TextScorer
    from beamcli.scorers.hotwords import Edit, Phrases

UNKNOWN_MARK = "<unk>"
_MISMATCH = "\0"  # the kernels' mark in a word that left a constraint


def from_state(hypothesis: Hypothesis, state: np.void, scorers: "TextScorer") -> Hypothesis:
    """For a search that keeps only tokens and a finished state: the scorers' terms and the final text."""
    hypothesis = hypothesis._replace(
        lm=float(state["lm"]), word_count=int(state["word_count"]), bias=float(state["bias"])
    )
    if scorers.settings.has_constraint:
        is_marked = state["mismatch"] and scorers.settings.on_mismatch == "unk"
        if is_marked or (scorers.lexicon and scorers.lexicon.headwords):
            text = _replayed(scorers, hypothesis.tokens)
        else:
            text = scorers.vocabulary.text(hypothesis.tokens)
        hypothesis = hypothesis._replace(text=text, mismatch=bool(state["mismatch"]))
    return rewritten(hypothesis, scorers.phrases)


def rewritten_list(hypotheses: Iterable[Hypothesis], phrases: "Phrases | None") -> list[Hypothesis]:
    """Of those whose texts become one, the first stays."""
    distinct: dict[str, Hypothesis] = {}
    for hypothesis in hypotheses:
        final = rewritten(hypothesis, phrases)
        distinct.setdefault(final.text, final)
    return list(distinct.values())


def rewritten(hypothesis: Hypothesis, phrases: "Phrases | None") -> Hypothesis:
    """With its text and words edited, and its hotwords listed."""
    if edits := edits_of(hypothesis.text, phrases):
        words = hypothesis.words and _edited_words(hypothesis.words, hypothesis.text, edits)
        hypothesis = hypothesis._replace(text=edited(hypothesis.text, edits), words=words)
    if phrases is None:
        return hypothesis
    return hypothesis._replace(hotwords=tuple(phrases.find(hypothesis.text)))


def edits_of(text: str, phrases: "Phrases | None") -> "list[Edit]":
    """In order. Punctuation around a replaced phrase stays."""
    respellings = phrases.respellings(text) if phrases and phrases.longest_respelling else []
    if not respellings and _MISMATCH not in text:
        return []
    words = [word[0] for word in find_words(text)]
    edits = [(index, index + 1, UNKNOWN_MARK) for index, word in enumerate(words) if _MISMATCH in word]
    for start, end, main_form in respellings:
        before, after = _leading_marks(words[start]), _leading_marks(words[end - 1][::-1])[::-1]
        edits.append((start, end, before + main_form + after))
    return sorted(edits)


def edited(text: str, edits: "list[Edit]") -> str:
    words, position = find_words(text) if edits else [], 0
    parts: list[str] = []
    for start, end, replacement in edits:
        parts += text[position : words[start].start()], replacement
        position = words[end - 1].end()
    return "".join(parts) + text[position:]


def _replayed(scorers: "TextScorer", tokens: Sequence[int]) -> str:
    """The text that the CTC kernel would write from its history, with its marks."""
    spelling, state = scorers.scorer.text, scorers.start(1)
    mark = _MISMATCH.encode() * (scorers.settings.on_mismatch == "unk")

    def written(piece: int) -> bytes:
        start, end = (0, 0) if piece == NONE else spelling.offsets[piece : piece + 2]
        return spelling.data[start:end].tobytes()

    parts: list[bytes] = []
    for token in (*tokens, None):
        state = scorers.finish(state) if token is None else scorers.advance(state, [token])
        closing_piece, piece, left = state[["closing_piece", "piece", "left"]][0].tolist()
        text = written(piece)
        if left & LEFT_WITHIN and text.strip():
            text = text.replace(text.lstrip(), mark + text.lstrip(), 1)
        parts += written(closing_piece), mark * bool(left & LEFT_BEFORE), text, mark * bool(left & LEFT_AFTER)
    return to_text(b"".join(parts))


def _leading_marks(word: str) -> str:
    return word[: next((index for index, letter in enumerate(word) if not is_punctuation(letter)), 0)]


def letter_count(text: str) -> int:
    """The same for a text as for its timed words, however either is divided, composed or marked."""
    return len(unicodedata.normalize("NFD", text)) - text.count(" ") - text.count(_MISMATCH)


def _edited_words(timed: Sequence[Word], text: str, edits: "list[Edit]") -> tuple[Word, ...]:
    words = list(timed)
    places = list(accumulate((letter_count(word[0]) for word in find_words(text)), initial=0))
    starts = list(accumulate((letter_count(word.word) for word in timed[:-1]), initial=0))
    for first, stop, replacement in reversed(edits):
        start, end = bisect_left(starts, places[first]), bisect_left(starts, places[stop])
        # A mark that stands alone was never spoken, and has no time.
        if covered := words[start:end]:
            tokens = tuple(token for word in covered for token in word.tokens)
            confidence = min(word.confidence for word in covered)
            words[start:end] = [Word(replacement, covered[0].start, covered[-1].end, confidence, tokens)]
    return tuple(words)
