"""The n-gram model, hotwords, context, lexicon and grammar, as the autoregressive search uses them."""

import re

import numpy as np

from beamcli.core.characters import without_marks
from beamcli.core.settings import Settings
from beamcli.core.vocabulary import Vocabulary
from beamcli.lm.pieces import END
from beamcli.scorers.assembly import TextScorer


class Fusion(TextScorer):
    def __init__(self, vocabulary: Vocabulary, settings: Settings):
        super().__init__(vocabulary, settings)
        if self.phrases:
            # Such a model charges most for a rare word's first token, so the credit must come early too.
            hotwords = self.scorer.hotwords
            nodes = hotwords.nodes.copy()
            nodes["best"] = np.minimum(2 * nodes["best"], hotwords.rewards.max())
            self.scorer.hotwords = hotwords.replace(nodes=nodes)

    def extend(self, states: np.ndarray, tokens: np.ndarray, ended: np.ndarray) -> np.ndarray:
        """Moves each state past its token, in place, or finishes it after an end token."""
        at = np.flatnonzero(ended)
        finished = self.finish(states.take(at)) if len(at) else states[:0]
        self._run(states, tokens, np.arange(len(states) + 1)).put(at, finished)
        return states

    def next_ceiling(self, states: np.ndarray, is_last: bool) -> np.ndarray:
        """The most that each state's fusion can be after one more step."""
        # The general bound lets a token complete one phrase and the finish another.
        spare = 0.0 if is_last else self.scorer.hotwords.rewards.max(initial=0)
        return self.ceiling(states, 1) - spare

    def ceiling(self, states: np.ndarray, tokens_left: int) -> np.ndarray:
        """The most that each state's part of the score can be after so many more tokens."""
        earned = self.alpha * states["lm"] + self.beta * states["word_count"] + states["bias"]
        return earned + self.future_gain(tokens_left)

    def unseen_tokens(self) -> np.ndarray:
        """Which tokens hold only what the scorers skip: spaces and, unless a regex reads it, punctuation."""
        texts = self.written if self.settings.regex else without_marks(self.written)
        return np.array([not text.strip() for text in texts.split(END)[: len(self.vocabulary.pieces)]])


def rare_words(context: str, vocabulary: Vocabulary) -> str:
    """The context less the words that have a token of their own, which a neural decoder knows well enough."""
    common = {piece[1:].decode(errors="ignore").lower() for piece in vocabulary.pieces if piece[:1] == b" "}
    return re.sub(r"(\w+)(['’]\w+)*", lambda word: "" if word[1].lower() in common else word[0], context)
