"""The frames of one hypothesis, found only when an adapter needs them."""

from collections.abc import Sequence

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.results import Token
from beamcli.core.vocabulary import Vocabulary
from beamcli.ctc.align.forced import best_tokens, time_tokens


def timed_tokens(matrix: np.ndarray, vocabulary: Vocabulary, tokens: Sequence[int]) -> tuple[Token, ...]:
    try:
        return time_tokens(matrix, vocabulary, [tokens])[0]
    except InputError:
        # The tokens that stand for a text need not fit the frames, since its mass comes from others too.
        return time_tokens(matrix, vocabulary, [best_tokens(matrix, vocabulary, vocabulary.text(tokens))])[0]
