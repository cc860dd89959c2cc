"""Pays each hotword once in an output.

A CTC search can write only what its frames hold. A neural decoder that has written a word twice writes it
again almost for free, so a bonus for every mention would pay it to loop until the length limit.
"""

import numpy as np

from beamcli.core.layouts.pieces import ROOT
from beamcli.core.settings import Settings
from beamcli.scorers.assembly import TextScorer

_ONE_PHRASE = 1 << 32


class Repeats:
    def __init__(self, scorer: TextScorer):
        # A twin with the hotwords alone, whose reward for a phrase is the number of its node.
        hotwords = scorer.scorer.hotwords
        self._rewards = hotwords.rewards
        names = np.where(self._rewards > 0, _ONE_PHRASE + np.arange(len(self._rewards)), 0).astype(float)
        self._twin = TextScorer(scorer.vocabulary, Settings())
        self._twin.scorer.hotwords = hotwords.replace(rewards=names)
        self._blank = self._twin.start(1)

    def withhold(
        self, states: np.ndarray, nodes: np.ndarray, tokens: np.ndarray, closing: np.ndarray, paid: np.ndarray
    ) -> np.ndarray:
        """Takes back from `states` what their last token, read at `nodes`, and their finish earned again.

        `paid` has a row of the phrases that each had completed before. Returns those that the tokens did.
        """
        twins = self._blank.repeat(len(nodes))
        twins["hotwords"]["node"] = nodes
        twins = self._twin.advance(twins, tokens)
        by_token = _phrase(twins["bias"])
        again = self._rewards[by_token] * (paid == by_token[:, None]).any(axis=1)
        if closing.any():
            by_finish = _phrase(self._twin.finish(twins)["bias"] - twins["bias"]) * closing
            again += self._rewards[by_finish] * (np.c_[paid, by_token] == by_finish[:, None]).any(axis=1)
        for field in "bias", "fusion", "safe_fusion":
            states[field] -= again
        return by_token


def _phrase(twin_reward: np.ndarray) -> np.ndarray:
    """The node of the one phrase that earned this, or else the root, which pays nothing."""
    count, node = np.divmod(twin_reward.astype(np.int64), _ONE_PHRASE)
    return np.where(count == 1, node, ROOT)
