"""How an n-gram model and a place in it look to the kernels."""

from typing import Annotated

import numpy as np

from beamcli.core.layouts.structs import Bytes, Float32s, Int32s, Struct, record

MAX_ORDER = 12
# The log10 probability of a missing <unk>, as in KenLM, and of anything that is not a finite number.
IMPOSSIBLE = -100.0

# The history that can still matter, newest word first. Entries past `length` mean nothing.
CONTEXT = record(length=np.int32, words=(np.int32, MAX_ORDER - 1), backoffs=(np.float32, MAX_ORDER - 1))

# The n-grams of one order above the first. Places are byte offsets into `NgramTables.data`.
LEVEL = record(
    start=np.int64,
    size=np.int64,  # buckets of a hash table, or records of a trie
    stride=np.int64,  # bytes per bucket, or bits per record
    reciprocal=np.uint64,  # of a hash table's size, in units of 2^-64
    # A trie's record is a word id, a back-off and a probability, and the low bits of its first child.
    id_bits=np.int32,
    backoff_bits=np.int32,
    probability_bits=np.int32,
    child_bits=np.int32,
    backoffs=np.int64,  # the values that quantised codes stand for; 0 if records hold plain floats
    probabilities=np.int64,
    high_bits=np.int64,  # the first record with each value of the child's high bits; 0 if there are none
    guide_start=np.int32,
    guide_shift=np.int32,
)


class NgramTables(Struct):
    """One of KenLM's two structures: a hash table per order, or a bit-packed trie."""

    data: Bytes
    levels: Annotated[np.ndarray, LEVEL]
    guide: Int32s  # the child's high bits at every 2^guide_shift records, which narrows their search
    is_trie: int
    word_count: int
    unigram_start: int  # each begins with a float32 probability and back-off
    unigram_stride: int


class ScoreJob(Struct):
    """Words to score in turn. A negative entry, `~id`, starts afresh with that word as the context."""

    tables: NgramTables
    context: Annotated[np.ndarray, CONTEXT]
    ids: Int32s
    scores: Float32s


def hash_level(start: int, buckets: int, stride: int) -> np.ndarray:
    level = np.zeros((), LEVEL)
    level[["start", "size", "stride", "reciprocal"]] = start, buckets, stride, (2**64 - 1) // buckets
    return level
