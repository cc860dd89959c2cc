"""What the kernels that read and write the n-grams of an ARPA file work on."""

from typing import Annotated

import numpy as np

from beamcli.core.layouts.ngram import LEVEL, MAX_ORDER
from beamcli.core.layouts.structs import Bytes, Float32s, Int32s, Int64s, Struct, record

# Why reading stopped.
DONE, HEADING, TABLE_FULL, BAD_PROBABILITY, TOO_FEW_WORDS, BAD_BACKOFF, UNLISTED_WORD = range(1, 8)

PADDING = 8  # bytes after the text, since words are read eight bytes at a time

# One parsed line. `start` and `end` are its last word's place in the text.
ROW = record(
    start=np.int64,
    end=np.int64,
    probability=np.float32,
    backoff=np.float32,
    hashes=(np.uint64, MAX_ORDER),
    ids=(np.int32, MAX_ORDER),
)


class ArpaJob(Struct):
    data: Bytes  # the unigrams, then every hash table
    levels: Annotated[np.ndarray, LEVEL]  # by order; the first maps words' hashes to ids
    stored: Int64s  # entries in each table
    room: Int64s  # the most that each may take
    rows: Annotated[np.ndarray, ROW]

    text: Bytes  # whole lines, then the padding
    position: int  # moves on as lines are read; after a fault it is within the line at fault
    order: int  # of the section being read
    lines_read: int  # n-grams so far in the section
    new_words: Bytes  # the words that this text adds, each ended by NUL
    new_word_bytes: int


MAX_NUMBER_BYTES = 12  # as written, with the tab or newline after it


class ArpaLines(Struct):
    """N-grams to write. The text has room for them and the padding."""

    words: Bytes  # each followed by a space, then the padding
    word_starts: Int64s
    ids: Int32s  # `order` to a line
    order: int
    probabilities: Float32s  # log10, from -99 to 0
    backoffs: Float32s  # empty for the top order
    text: Bytes
