"""A list of allowed sentences as a trie, built with whole-array operations since such lists are long."""

from collections.abc import Iterable

import numpy as np

from beamcli.core.errors import InputError
from beamcli.scorers.grammar.acceptor import Arcs
from beamcli.scorers.grammar.spelling import code_points

MAX_SENTENCE_LENGTH = 10_000


def sentence_trie(spellings: Iterable[str]) -> Arcs:
    """Each sentence, in sorted order, adds a chain of states for what it does not share with the last."""
    ordered = sorted(set(spellings))
    if len(longest := max(ordered, key=len)) > MAX_SENTENCE_LENGTH:
        raise InputError(
            f"the sentence {longest[:30]!r}... has over {MAX_SENTENCE_LENGTH:,} characters; give one a line"
        )
    accepts_empty = not ordered[0]
    ordered = ordered[accepts_empty:]
    shared = _shared_lengths(ordered)
    tails = [sentence[length:] for sentence, length in zip(ordered, shared, strict=True)]
    labels = code_points("".join(tails))
    # Arc i leads to state i + 1, and leaves state i unless it starts a chain.
    sources = np.arange(len(labels), dtype=np.int32)
    final = np.full(len(labels) + 1, -np.inf, np.float32)
    final[0] = 0 if accepts_empty else -np.inf
    chains = [(-1, -1)]  # along the last sentence: the depth at which each chain branches, and its first arc
    arc = 0
    for depth, tail in zip(shared, tails, strict=True):
        while chains[-1][0] >= depth:
            chains.pop()
        sources[arc] = chains[-1][1] + depth - chains[-1][0]
        chains.append((depth, arc))
        arc += len(tail)
        final[arc] = 0
    targets = np.arange(1, len(final), dtype=np.int32)
    return Arcs(sources, labels, targets, np.zeros(len(labels), np.float32), final)


def _shared_lengths(ordered: list[str]) -> list[int]:
    """How many leading characters each sentence has in common with the one before it."""
    characters = code_points("\n".join([*ordered, ""]))
    starts = np.r_[0, np.flatnonzero(characters == ord("\n")) + 1]
    shared = np.zeros(len(ordered), np.int64)
    alike, depth = np.arange(1, len(ordered)), 0
    while len(alike):
        alike = alike[characters[starts[alike] + depth] == characters[starts[alike - 1] + depth]]
        depth += 1
        shared[alike] = depth
    return shared.tolist()
