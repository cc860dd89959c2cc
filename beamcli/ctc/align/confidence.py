"""Estimates the probability that a word is right, by a logistic model over a few signs of doubt."""

import math
from collections.abc import Sequence
from operator import mul

from beamcli.core.results import Token, Word

# A token with no rival in the lattice leads by at least the pruning threshold.
_UNRIVALLED_MARGIN = 12.0
_LEAST_DOUBT = 1e-4

# Weights of `evidence`, fitted by tests/benchmarks/confidence.py on tuning data.
WEIGHTS = {
    "lattice with LM": (-1.55, 1.22, -0.42, 0.1, 0.28),
    "lattice": (-0.91, -1.72, -0.26, 0.16, 0.39),
    "posteriors": (-0.42, -5.65, -0.87),
}


def evidence(
    words: Sequence[Word], tokens: Sequence[Token], margins: list[float] | None
) -> list[list[float]]:
    """For each word: 1, the mean doubt in its tokens, the log of that and, given a lattice, its lead
    over the nearest rival, alone and with the tokens on either side, where a rival may split or join words.
    """
    place_of = {token.start: place for place, token in enumerate(tokens)}
    rows = []
    for word in words:
        doubt = max(0.0, 1 - sum([token.confidence for token in word.tokens]) / len(word.tokens))
        row = [1.0, doubt, math.log(doubt + _LEAST_DOUBT)]
        if margins is not None:
            start, end = place_of[word.tokens[0].start], place_of[word.tokens[-1].start] + 1
            row += (
                min(_UNRIVALLED_MARGIN, *margins[start:end]),
                min(_UNRIVALLED_MARGIN, *margins[max(0, start - 1) : end + 1]),
            )
        rows.append(row)
    return rows


def with_confidence(
    words: Sequence[Word], tokens: Sequence[Token], margins: list[float] | None, has_lm: bool
) -> list[Word]:
    weights = WEIGHTS["posteriors" if margins is None else "lattice with LM" if has_lm else "lattice"]
    log_odds = [sum(map(mul, weights, row)) for row in evidence(words, tokens, margins)]
    return [
        Word(word.word, word.start, word.end, 0.5 + math.tanh(odds / 2) / 2, word.tokens)
        for word, odds in zip(words, log_odds, strict=True)
    ]
