"""A posterior matrix, and the tokens of one frame that are worth trying."""

from typing import Annotated

import numpy as np

from beamcli.core.layouts.structs import Float32s, Float64s, Struct, record

LANES = 32

HEAP_ENTRY = record(key=np.float64, item=np.int64)
Heap = Annotated[np.ndarray, HEAP_ENTRY]

# `mass` sums exp(score - best) over a row, and is NaN for a bad one. Most rows have a sole token in reach.
SUMMARY = record(best=np.float64, mass=np.float64, sole_token=np.int64)


class Frames(Struct):
    """C-contiguous log-domain scores that something else keeps alive."""

    data: int  # their address
    item_size: int  # of float16, float32 or float64
    rows: int
    columns: int


class Shortlist(Struct):
    reach: float  # how far below the frame's best a token may be
    limit: int
    kept_column: int  # listed however unlikely it is, if need be in the last token's place; or NONE
    count: int
    summaries: Annotated[np.ndarray, SUMMARY]  # of as many rows as fit the processor's cache
    tokens: Heap  # best first; the key is the score less the frame's best
    widened_row: Float32s  # room for a float16 row, in whole lanes


class Normalising(Struct):
    frames: Frames
    shortlist: Shortlist
    normalisers: Float64s
