"""Everything that the prefix search keeps between frames, so that it can stop and go on anywhere."""

from typing import Annotated

import numpy as np

from beamcli.core.layouts.frames import Frames, Heap, Shortlist
from beamcli.core.layouts.scorer import Scorer, States
from beamcli.core.layouts.structs import Bytes, Float32s, Float64s, Int32s, Int64s, Struct, record

# Masses are logs, relative to the best path through the frames so far.
HYPOTHESIS = record(
    blank=np.float64,  # of the alignments that end in a blank
    nonblank=np.float64,
    total=np.float64,
    next_blank=np.float64,  # gathered during a frame
    next_nonblank=np.float64,
    fusion=np.float64,
    safe_fusion=np.float64,
    identity=np.uint64,
    token=np.int32,  # the last one, or NONE
    node=np.int32,
    origin=np.int32,  # its node when the frame began, which is the one that its children follow
    slot=np.int32,  # of its scorer state
)

# A node is a token, or else a join: the place where a rival with the same future was set aside.
NODE = record(parent=np.int32, token=np.int32, closing_piece=np.int32, piece=np.int32, left=np.int32)
JOIN = -2  # a join's `token`; its `piece` indexes the rivals
RIVAL = record(
    loss=np.float64,
    # The rival's terms less the winner's
    lm=np.float64,
    bias=np.float64,
    word_count=np.int32,
    node=np.int32,
    blank=np.float64,
    nonblank=np.float64,
)

# A path through the lattice is an earlier path that takes the rival at one more join.
PATH = record(earlier=np.int32, join=np.int32)

FOUND = record(
    normaliser=np.float64,  # still to be taken from the score and the masses
    score=np.float64,
    lm=np.float64,
    bias=np.float64,
    blank=np.float64,
    nonblank=np.float64,
    word_count=np.int64,
    mismatch=np.int64,
    step_start=np.int64,
    step_end=np.int64,
)
# A hypothesis's token, or NONE at either end, with its lead over the best rival that differs there.
STEP = record(token=np.int32, closing_piece=np.int32, margin=np.float32)
TEXT_END = 10  # follows each text
FRAGMENT_START = 46  # stands before a part of a text, so that its leading space is kept
MISMATCH_MARK = 0  # placed in a word that left a constraint

BUCKET = record(stamp=np.int64, key=np.uint64, index=np.int64)

HELD_TOKENS = 3  # the last certain one, the blank and the next

# What the search is to do next with the current matrix
OPEN, FEED, DRAW = range(3)
OUTCOME = record(found_end=np.int64, bad_row=np.int64)


class Pruning(Struct):
    width: int
    token_threshold: float  # beyond it, a shortlisted token is tried only where it helps a scorer
    beam_threshold: float
    detour_reach: float  # these two hold while the best hypothesis nears a cost; 0 if there is none
    detour_threshold: float
    lift: float  # the most that a hotword's credit is expected to make up for such a token
    recombine: int  # after a frame with one token, or after so many without; 0 for never
    keep_lattice: int
    holds_boundaries: int
    trims_diffuse_frames: int


class Beam(Struct):
    count: int
    hypotheses: Annotated[np.ndarray, HYPOTHESIS]
    states: States
    slots_used: int
    free_count: int
    free_slots: Int32s
    ranking: Heap
    hopeful: Int32s  # the hypotheses that may still be extended in this frame
    standings: Float64s  # room to select among them
    stamp: int  # buckets with another stamp are empty
    bucket_mask: int
    buckets: Annotated[np.ndarray, BUCKET]
    token_scores: Float64s  # for NONE, then per column; -inf unless shortlisted in this frame
    best: float  # scores of the frame's candidates so far
    best_safe: float
    margin: float  # the most that one can trail them by and still be kept
    sole_token: int  # the last frame's only token, or NONE
    frames_unmerged: int
    is_detouring: int


class History(Struct):
    """Parents come before their children."""

    count: int
    nodes: Annotated[np.ndarray, NODE]
    rival_count: int
    rivals: Annotated[np.ndarray, RIVAL]
    scratch: Int32s  # per node
    slack: Float32s  # per node: what the best path through it loses; empty unless margins are wanted
    margins: Float32s
    settled: int  # the last node that a stream has given out


class Output(Struct):
    """Hypotheses, one after another, for every matrix of a call."""

    nbest: int
    mark_mismatches: int
    count: int
    found: Annotated[np.ndarray, FOUND]
    text_size: int
    text: Bytes
    step_count: int
    steps: Annotated[np.ndarray, STEP]
    paths: Annotated[np.ndarray, PATH]
    queued: int
    queue: Heap  # twice as long as `paths`
    worst_wanted: float
    turns: Int32s


class Search(Struct):
    scorer: Scorer
    pruning: Pruning
    blank: int
    matrices: Int64s  # address, item size and rows of each
    outcomes: Annotated[np.ndarray, OUTCOME]
    matrix_count: int
    finish: int  # whether each matrix ends its utterance
    settles: int  # whether the matrix is a stream's chunk, which is taken whole or not at all
    matrix: int
    phase: int
    row: int
    needs: int
    frames: Frames
    shortlist: Shortlist
    held: Shortlist  # a frame that waits for the next; empty if none does
    coming_token: int  # the one that it may begin, or NONE
    # The rows' normalisers so far are log(mass) + log_mass, which spares a logarithm per frame.
    mass: float
    log_mass: float
    beam: Beam
    history: History
    output: Output
