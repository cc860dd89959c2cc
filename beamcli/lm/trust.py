"""How far a model is to be believed, judged by the model alone, so that a weak one does no harm."""

import math

from beamcli.core.defaults import ALPHA

LOWEST_UNKNOWN_TOKEN = math.log(1e-6)
LOWEST_UNKNOWN_CUSTOM = math.log(1e-10)

_ALPHA_PER_TENFOLD_NGRAMS = 0.08
_LOWEST_ALPHA = 0.2
# Kneser-Ney models leave about this share to unknown words, and half of it once they know so many.
_UNKNOWN_SHARE, _WORDS_AT_HALF_SHARE = 0.3, 20_000


def default_alpha(ngrams: int) -> float:
    """In steps of 0.05. A model of a million n-grams earns the full weight."""
    earned = round(20 * _ALPHA_PER_TENFOLD_NGRAMS * math.log10(ngrams)) / 20
    return min(max(earned, _LOWEST_ALPHA), ALPHA)


def lowest_unknown_word(words: int) -> float:
    """The log-probability of <unk> that a model of this size should state.

    Any lower, and the search glues unknown words together so as to pay for only one.
    """
    return math.log(_UNKNOWN_SHARE / (1 + words / _WORDS_AT_HALF_SHARE) / words)


def lowest_score(unknown: float) -> float:
    """A back-off of -99 says that a word cannot follow, where a small corpus merely never showed it."""
    return min(2 * unknown, math.log(1e-6))
