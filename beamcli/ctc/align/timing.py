"""Gives hypotheses their words, with times and confidence."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.layouts.pieces import NONE
from beamcli.core.results import Hypothesis, Token, Word
from beamcli.ctc.align.confidence import with_confidence
from beamcli.ctc.align.forced import best_tokens, group_words, time_tokens
from beamcli.scorers.assembly import TextScorer


def with_words(
    hypotheses: Sequence[Hypothesis],
    matrix: np.ndarray,
    scorers: TextScorer,
    steps: list[np.ndarray] | None = None,
) -> list[Hypothesis]:
    """`steps` are the lattice's records of each hypothesis's tokens, where there is a lattice."""
    entries = list(zip_longest(hypotheses, steps or ()))
    try:
        timings = time_tokens(matrix, scorers.vocabulary, [hypothesis.tokens for hypothesis in hypotheses])
    except InputError:
        timed = [_timed_alone(*entries[0], matrix, scorers)]
        for entry in entries[1:]:
            # An alternative from the lattice borrows the winner's alignments, and may have none of its own.
            with suppress(InputError):
                timed.append(_timed_alone(*entry, matrix, scorers))
        return timed
    return [_timed(*entry, tokens, scorers) for entry, tokens in zip(entries, timings, strict=True)]


def _timed_alone(
    hypothesis: Hypothesis, steps: np.ndarray | None, matrix: np.ndarray, scorers: TextScorer
) -> Hypothesis:
    vocabulary = scorers.vocabulary
    try:
        (timing,) = time_tokens(matrix, vocabulary, [hypothesis.tokens])
    except InputError:
        # The tokens that stand for a text need not fit the frames, since its mass comes from others too.
        tokens = best_tokens(matrix, vocabulary, vocabulary.text(hypothesis.tokens))
        (timing,) = time_tokens(matrix, vocabulary, [tokens])
        hypothesis, steps = hypothesis._replace(tokens=tokens), None
    return _timed(hypothesis, steps, timing, scorers)


def _timed(
    hypothesis: Hypothesis, steps: np.ndarray | None, tokens: Sequence[Token], scorers: TextScorer
) -> Hypothesis:
    if steps is not None and len(scorers.scorer.pronunciations.nodes):
        words = _headwords(tokens, steps["closing_piece"][1:].tolist(), scorers)
    else:
        words = group_words(scorers.vocabulary, tokens)
    margins = None if steps is None else steps["margin"][1:-1].tolist()
    words = with_confidence(words, tokens, margins, scorers.alpha > 0)
    if seconds := scorers.settings.frame_seconds:
        words = [_in_seconds(word, seconds) for word in words]
    return hypothesis._replace(words=tuple(words))


def _headwords(tokens: Sequence[Token], closing_pieces: list[int], scorers: TextScorer) -> list[Word]:
    """The words of a pronouncing lexicon, each of which is closed by the token after it."""
    words, start = [], 0
    for end, piece in enumerate(closing_pieces):
        if piece == NONE:
            continue
        spelled = group_words(scorers.vocabulary, tokens[start:end])
        if piece == scorers.scorer.end_piece or not spelled:
            words += spelled
        else:
            inner = tuple(token for word in spelled for token in word.tokens)
            words.append(Word(scorers.text_of(piece), spelled[0].start, spelled[-1].end, 0, inner))
        start = end
    return words


def _in_seconds(word: Word, seconds: float) -> Word:
    def scaled(frames: float) -> float:
        return round(frames * seconds, 9)

    tokens = tuple(token._replace(start=scaled(token.start), end=scaled(token.end)) for token in word.tokens)
    return word._replace(start=scaled(word.start), end=scaled(word.end), tokens=tokens)
