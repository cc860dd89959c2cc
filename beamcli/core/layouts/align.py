"""How a forced alignment looks to its kernels.

A node is a place in the text. Its states are the silence there (the blank, or any token that writes
nothing), followed by each token that ends there.
"""

from typing import Annotated

import numpy as np

from beamcli.core.layouts.frames import Frames, Shortlist
from beamcli.core.layouts.pieces import Trie
from beamcli.core.layouts.structs import Bytes, Float64s, Int32s, Struct, record

# Statuses, after status.py's DONE and BAD_ROW.
NEEDS_STATES, NEEDS_HISTORY, UNSPELLABLE, TOO_FEW_FRAMES, IMPOSSIBLE, TOO_COSTLY = range(2, 8)

# Bytes that UTF-8 never uses. They bracket the equivalent encodings of one accented letter.
OPEN, OR, CLOSE = 0xFD, 0xFE, 0xFF

SILENCE = -1

NODE = record(
    first=np.int32,  # its silence, after which its other states follow
    reach=np.int32,  # the furthest node that a token leads to from here or before
    frames_needed=np.int32,  # to finish the text from its silence
    only_token=np.int32,  # the one token that finishes so soon, if there is only one
    total=np.float64,  # over its states, in the last frame
)
STATE = record(token=np.int32, source=np.int32, frames_needed=np.int32, doubled=np.int32)

# Row t holds what is known after t frames. State s of nodes `low` to `high` has its score at `base + s`.
ROW = record(
    base=np.int64,
    low=np.int32,
    high=np.int32,
    best=np.float64,
    beam=np.float64,
    normaliser=np.float64,
    silence=np.float64,
    allowance=np.float64,
    likeliest=np.int32,  # the frame's best token, or NONE in a tie
    token=np.int32,  # on the best path
)
# A token's frames, its lead over the best rival in the lattice, and its mean probability
SPAN = record(token=np.int32, start=np.int32, end=np.int32, margin=np.float32, confidence=np.float64)
WALK = record(position=np.int32, prefix=np.int32)


class Alignment(Struct):
    summing: int  # over all paths, or else finding the best
    frames: Frames
    shortlist: Shortlist
    blank: int
    silent: Int32s  # the columns that write nothing, the blank first
    exact_frames: int  # the longest input for which pruning must be proven harmless
    max_cells: int  # the most states that one pass may score

    pieces: Trie  # a node's value is a token that spells it, or NONE
    same_piece: Int32s  # per token: another with the same piece, or NONE
    text: Bytes  # with a space after every word
    text_length: int
    walks: Annotated[np.ndarray, WALK]
    tokens: Int32s  # each list's length, then its tokens
    tokens_length: int  # 0 when aligning the text

    nodes: Annotated[np.ndarray, NODE]
    last_node: int
    states: Annotated[np.ndarray, STATE]
    rows: Annotated[np.ndarray, ROW]
    history: Float64s
    history_used: int

    log_probability: float
    spans: Annotated[np.ndarray, SPAN]
    span_count: int
    detail: int  # the size, position, frame or number of frames that a status is about


TIMED_TOKEN = record(token=np.int64, start=np.float64, end=np.float64, confidence=np.float64)
# A word has the timed tokens from `first` up to `stop`. Earlier words have `share` of the first one.
WORD = record(first=np.int32, stop=np.int32, share=np.float64, confidence=np.float64)


class Grouping(Struct):
    """Divides one hypothesis's spans among its words."""

    letters: Int32s  # per column, the bytes that it writes other than spaces
    spans: Annotated[np.ndarray, SPAN]
    word_lengths: Int32s  # in such bytes
    weights: Float64s  # of the confidence model
    first_frame: int
    frame_length: float
    tokens: Annotated[np.ndarray, TIMED_TOKEN]  # those that write a letter
    token_count: int
    words: Annotated[np.ndarray, WORD]
