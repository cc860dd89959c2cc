"""The language model as a scorer: its arrays, and its part of the state."""

import numpy as np

from beamcli.core.layouts.ngram import CONTEXT, NgramTables
from beamcli.core.layouts.pieces import Spelling, Trie
from beamcli.core.layouts.structs import Bytes, Float32s, Float64s, Int32s, Int64s, Struct, record

MAX_MODELS = 4
# A custom model may call a word impossible, and 0 * -inf is NaN.
LOWEST_SCORE = -1e4
# In a character model's spelling a space ends each unit, so the text's own spaces need another byte.
WORD_GAP = 1

# The spelling model is a 4-gram over classes of bytes. Class 0 is the edge of the word.
CLASS_BITS = 5
RECENT_MASK = (1 << 3 * CLASS_BITS) - 1
NATS_PER_SPELLING_COST = 1 / 8

LANGUAGE_STATE = record(
    history=np.uint64,  # a hash of the contexts
    node=np.int32,  # in the model's words; NONE once no word begins like this one
    spelling_cost=np.int32,  # not yet charged to `bias`
    recent_classes=np.int32,
    separator_due=np.bool_,
    may_cut=np.bool_,
    context=CONTEXT,
    # Those of a mixture's other models come last, so that one model need not copy them.
    other_contexts=(np.uint8, (MAX_MODELS - 1) * CONTEXT.itemsize),
)


class MixtureTables(Struct):
    """Models whose probabilities are interpolated. Words are numbered across all of them."""

    tables: Int64s  # the address of each model's NgramTables; empty with one model
    log_weights: Float64s
    word_ids: Int32s  # per word, its id in each model


class Language(Struct):
    """Counts words and, given a model, scores them."""

    spelling: Spelling
    may_cut: Bytes  # per piece, whether a word may end beside it with no space; empty if none may
    has_model: int
    tells_tokenisations_apart: int
    tables: NgramTables
    mixture: MixtureTables
    callback: int  # stands in for the tables unless 0
    begin_word: int  # this and the next are NONE if sentence boundaries are not scored
    end_word: int
    separator_word: int  # a character model's word for the space, or NONE
    words: Trie  # value: word id; best: unigram log-probability
    unigrams: Float32s  # per word id, its log-probability with no history
    byte_classes: Bytes
    spelling_costs: Bytes  # by the classes of the last three bytes and the next
    unknown_unigram: float  # once corrected
    unknown_corrections: Float64s  # per model, what brings its <unk> to that level
    lowest_score: float  # the search takes no word as less likely than this
