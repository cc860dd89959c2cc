"""All the scorers together, and the state that holds a part for each."""

from typing import Annotated

import numpy as np

from beamcli.core.layouts.constraints import ACCEPTOR_STATE, PRONUNCIATION_STATE, Acceptor, Pronunciations
from beamcli.core.layouts.hotwords import HOTWORD_STATE, Hotwords
from beamcli.core.layouts.language import LANGUAGE_STATE, MAX_MODELS, Language
from beamcli.core.layouts.ngram import CONTEXT
from beamcli.core.layouts.pieces import Spelling
from beamcli.core.layouts.structs import Int32s, Struct, UInt64s, record

STATE = record(
    # Hashes. Alignments are summed only if they agree in both `text` and `choices`.
    text=np.uint64,
    normalised_text=np.uint64,
    choices=np.uint64,  # what else was decided: cuts between unspaced words, headwords, tokens of a token LM
    lm=np.float64,
    bias=np.float64,
    fusion=np.float64,  # alpha * lm + beta * word_count + bias + look-ahead; -inf if forbidden
    safe_fusion=np.float64,  # a second ranking that pruning also respects
    word_count=np.int32,
    # What the last token did
    closing_piece=np.int32,
    piece=np.int32,
    left=np.uint8,
    in_word=np.bool_,
    in_normalised_word=np.bool_,
    mismatch=np.bool_,
    # Each scorer's own part, which only its module reads. The language model's comes last.
    hotwords=HOTWORD_STATE,
    context=HOTWORD_STATE,
    pronunciation=PRONUNCIATION_STATE,
    lexicon=ACCEPTOR_STATE,
    grammar=ACCEPTOR_STATE,
    language=LANGUAGE_STATE,
)
States = Annotated[np.ndarray, STATE]
UNMIXED_STATE_SIZE = STATE.itemsize - (MAX_MODELS - 1) * CONTEXT.itemsize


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
    context: Hotwords
    lexicon: Acceptor
    grammar: Acceptor
    pronunciations: Pronunciations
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
    futures: UInt64s  # each state's recombination key afterwards; empty unless wanted
