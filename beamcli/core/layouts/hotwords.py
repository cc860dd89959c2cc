"""Hotwords as a scorer: their automaton, and their part of the state."""

import numpy as np

from beamcli.core.layouts.pieces import Spelling, Trie
from beamcli.core.layouts.structs import Float64s, Struct, record

# A node's flags
INSIDE_HOTWORD = 1  # the word being spelled may yet be a word of a hotword
ENDS_HOTWORD = 2  # the node completes a word of a hotword
HAS_REWARD = 4

HOTWORD_STATE = record(node=np.int32)


class Hotwords(Struct):
    """An Aho-Corasick automaton over bytes."""

    spelling: Spelling
    nodes: Trie  # value: failure link; best: credit for the unfinished phrases
    start: int
    rewards: Float64s
