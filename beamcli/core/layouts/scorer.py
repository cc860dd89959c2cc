"""The arrays and states of the scorers: language model, hotwords, lexicon and grammar.

A scorer reads pieces. These are the vocabulary's tokens, then one that ends the input, then the
headwords of a pronouncing lexicon. Each scorer has its own spelling of every piece.
"""

from typing import Annotated

import numpy as np

from beamcli.core.layouts.automaton import Automaton
from beamcli.core.layouts.ngram import CONTEXT, NgramTables
from beamcli.core.layouts.structs import Bytes, Float32s, Float64s, Int32s, Struct, record

NONE = -1
ROOT = 0
SPACE = 32
# In a character model's spelling a space ends each unit, so the text's own spaces need another byte.
WORD_GAP = 1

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

# The spelling model is a 4-gram over classes of bytes. Class 0 is the edge of the word.
CLASS_BITS = 5
RECENT_MASK = (1 << 3 * CLASS_BITS) - 1
NATS_PER_SPELLING_COST = 1 / 8

# Hotword flags
INSIDE_HOTWORD = 1  # the word being spelled may yet be a word of a hotword
ENDS_HOTWORD = 2  # the node completes a word of a hotword
HAS_REWARD = 4

# Where the last token left a constraint
LEFT_BEFORE = 1  # at its leading space, so the word before it is at fault
LEFT_WITHIN = 2
LEFT_AFTER = 4  # by ending too soon

AUTOMATON_PLACE = record(state=np.int32, in_word=np.bool_)

STATE = record(
    # Hashes. Alignments are summed only if they agree in both `text` and `choices`.
    text=np.uint64,
    normalised_text=np.uint64,
    choices=np.uint64,  # what else was decided: cuts between unspaced words, headwords, tokens of a token LM
    history=np.uint64,  # of `context`
    lm=np.float64,
    bias=np.float64,
    fusion=np.float64,  # alpha * lm + beta * word_count + bias + look-ahead; -inf if forbidden
    safe_fusion=np.float64,  # a second ranking that pruning also respects
    word_count=np.int32,
    word_node=np.int32,  # in the LM's words; NONE once no word begins like this one
    spelling_cost=np.int32,  # not yet charged to `bias`
    recent_classes=np.int32,
    hotword_node=np.int32,
    speller_node=np.int32,  # NONE in a word that the pronouncing lexicon lacks
    lexicon=AUTOMATON_PLACE,
    grammar=AUTOMATON_PLACE,
    # What the last token did
    closing_piece=np.int32,
    piece=np.int32,
    left=np.uint8,
    in_word=np.bool_,
    in_normalised_word=np.bool_,
    separator_due=np.bool_,
    may_cut=np.bool_,
    mismatch=np.bool_,
    context=CONTEXT,
)
States = Annotated[np.ndarray, STATE]


class Spelling(Struct):
    offsets: Int32s  # piece i is data[offsets[i] : offsets[i + 1]]
    data: Bytes


class Language(Struct):
    """Counts words and, given a model, scores them."""

    spelling: Spelling
    may_cut: Bytes  # per piece, whether a word may end beside it with no space; empty if none may
    has_model: int
    tells_tokenisations_apart: int
    tables: NgramTables
    callback: int  # stands in for the tables unless 0
    begin_word: int
    end_word: int
    separator_word: int  # a character model's word for the space, or NONE
    words: Trie  # value: word id; best: unigram log-probability
    byte_classes: Bytes
    spelling_costs: Bytes  # by the classes of the last three bytes and the next
    unknown_unigram: float
    hotword_relief: float  # lifts an absurdly low <unk> for hotwords


class Hotwords(Struct):
    """An Aho-Corasick automaton over bytes."""

    spelling: Spelling
    nodes: Trie  # value: failure link; best: credit for the unfinished phrases
    start: int
    rewards: Float64s


class Acceptor(Struct):
    spelling: Spelling
    automaton: Automaton
    look_ahead: Float32s  # per state, an estimate of what reaching the end will add; usually empty
    forgives: int  # whether a text that left comes back at the next word


class Speller(Struct):
    """A pronouncing lexicon: token sequences that stand for headwords."""

    spelling: Spelling  # per token: a code, a space for a delimiter, or nothing
    nodes: Trie  # value: index into `first_headword`; best: unigram log-probability
    first_headword: Int32s
    headwords: Int32s  # pieces
    needs_delimiter: int
    stray_token_share: float  # of the mismatch cost, for each further token of an unlisted word


class Scorer(Struct):
    alpha: float
    beta: float
    unk_weight: float
    mismatch_cost: float  # inf forces the constraints
    detour: float  # how much an unlikely token can save by avoiding a cost; 0 if there is none
    end_piece: int
    branch_limit: int
    has_variants: int  # whether hypotheses that are not summed can still be one entry of a list
    history_matters: int  # whether states that differ only for the LM must be kept apart
    text: Spelling
    normalised_text: Spelling  # empty unless the N-best list is to merge case and punctuation variants
    language: Language
    hotwords: Hotwords
    lexicon: Acceptor
    grammar: Acceptor
    speller: Speller
    blank_state: States  # one, all zeros


class Scoring(Struct):
    """Advances each state, in place, over its own run of pieces."""

    scorer: Scorer
    states: States
    offsets: Int32s
    pieces: Int32s
    start: int
    finish: int
    spare: States  # two
