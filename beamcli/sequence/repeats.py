"""Pays each hotword, and each word of a context, once in an output.

A CTC search can write only what its frames hold. A neural decoder that has written a word twice writes it
again almost for free, so a bonus for every mention would pay it to loop until the length limit.
"""

import numpy as np

from beamcli.core.layouts.pieces import ROOT
from beamcli.core.layouts.scorer import Scorer

_AUTOMATA = ("hotwords", "context")
# For each automaton, the node of the phrase that a token completed, or else the root.
MATCH = np.dtype([(name, np.int32) for name in _AUTOMATA])


def withhold_repeats(
    scorer: Scorer, states: np.ndarray, matches: np.ndarray, earlier: np.ndarray, parents: np.ndarray
) -> None:
    """Takes back what each state has just earned for a phrase that it had been paid for.

    Those phrases are in its parent's row of `earlier` and in its own entry of `matches`, which is updated.
    """
    for name in _AUTOMATA:
        at = np.flatnonzero(states[name]["matched"] != ROOT)
        if not len(at):
            continue
        nodes = states[name]["matched"][at]
        is_repeat = (earlier[name][parents[at]] == nodes[:, None]).any(axis=1) | (matches[name][at] == nodes)
        # A cost is no reason to loop, so it is charged every time.
        unearned = np.maximum(getattr(scorer, name).rewards[nodes], 0) * is_repeat
        for field in "bias", "fusion", "safe_fusion":
            states[field][at] -= unearned
        matches[name][at], states[name]["matched"][at] = nodes, ROOT
