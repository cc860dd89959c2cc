"""Pieces of text as bytes, and the tries that scorers walk them through.

A scorer reads pieces. These are the vocabulary's tokens, then one that ends the input, then the
headwords of a pronunciation lexicon. Each scorer has its own spelling of every piece.
"""

from typing import Annotated

import numpy as np

from beamcli.core.layouts.structs import Bytes, Int32s, Struct, record

NONE = -1
ROOT = 0
SPACE = 32

# Children lie side by side, sorted by the low five bits of their label, and `mask` has those bits set.
TRIE_NODE = record(
    children=np.int32,
    mask=np.uint32,
    value=np.int32,
    best=np.float32,  # the highest weight of any entry at or below the node
    spelling_cost=np.uint16,
    label=np.uint8,
    child_count=np.uint8,
    flags=np.uint8,
)
Trie = Annotated[np.ndarray, TRIE_NODE]


class Spelling(Struct):
    offsets: Int32s  # piece i is data[offsets[i] : offsets[i + 1]]
    data: Bytes
