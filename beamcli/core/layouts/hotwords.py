"""Hotwords as a scorer: their automaton, and their part of the state. A context's words have the same."""

from typing import Annotated

import numpy as np

from beamcli.core.layouts.pieces import Spelling, Trie
from beamcli.core.layouts.structs import Bytes, Float64s, Struct, record

# A node's flags
INSIDE_HOTWORD = 1  # the word being spelled may yet be a word of a hotword
ENDS_HOTWORD = 2  # the node completes a word of a hotword
HAS_REWARD = 4
INSIDE_SUPPRESSED = 8  # the text ends in some letters of a phrase with a negative weight

# `matched` is the node of the last phrase that was paid for, or ROOT. It stays until the next one.
HOTWORD_STATE = record(node=np.int32, matched=np.int32)

# A node of the trie while phrases are still being added. ROOT stands for no child or sibling.
DRAFT_NODE = record(
    reward=np.float64,
    credit=np.float64,
    first_child=np.int32,
    sibling=np.int32,
    queued=np.int32,  # the draft of the finished node that has this number
    label=np.uint8,
    flags=np.uint8,
)


class Hotwords(Struct):
    """An Aho-Corasick automaton over bytes. Its nodes are numbered breadth first."""

    spelling: Spelling
    nodes: Trie  # value: failure link; best: credit for the unfinished phrases
    start: int
    rewards: Float64s  # per node, for all the phrases that end in it


class HotwordBuilding(Struct):
    """The arrays start as zeros, with a place for each byte of the phrases and two more."""

    hotwords: Hotwords
    phrases: Bytes  # a NUL ends each
    weights: Float64s  # any further phrases are favoured but earn nothing
    drafts: Annotated[np.ndarray, DRAFT_NODE]
    node_count: int
