"""Lexicons and grammars as scorers: their arrays, and their parts of the state."""

import numpy as np

from beamcli.core.layouts.automaton import Automaton
from beamcli.core.layouts.pieces import Spelling, Trie
from beamcli.core.layouts.structs import Float32s, Int32s, Struct, record

# Where the last token left a constraint
LEFT_BEFORE = 1  # at its leading space, so the word before it is at fault
LEFT_WITHIN = 2
LEFT_AFTER = 4  # by ending too soon

ACCEPTOR_STATE = record(state=np.int32, in_word=np.bool_)
PRONUNCIATION_STATE = record(node=np.int32, has_word=np.bool_)  # `node` is NONE in an unlisted word


class Acceptor(Struct):
    spelling: Spelling
    automaton: Automaton
    look_ahead: Float32s  # per state, an estimate of what reaching the end will add; usually empty
    forgives: int  # whether a text that left comes back at the next word


class Pronunciations(Struct):
    """A pronunciation lexicon: token sequences that stand for headwords."""

    spelling: Spelling  # per token: a code, a space for a delimiter, or nothing
    nodes: Trie  # value: index into `first_headword`; best: unigram log-probability
    first_headword: Int32s
    headwords: Int32s  # pieces
    needs_delimiter: int
    stray_token_share: float  # of the mismatch cost, for each further token of an unlisted word
