"""Reads the lines of an ARPA section into KenLM's probing structure.

Nearly all the time would go in waiting for buckets, so lines are taken in batches: each pass over a
batch asks for the memory that the next pass needs.
"""

import numpy as np

from beamcli.core.layouts.arpa import (
    BAD_BACKOFF,
    BAD_PROBABILITY,
    DONE,
    HEADING,
    PADDING,
    TABLE_FULL,
    TOO_FEW_WORDS,
    UNLISTED_WORD,
    ArpaJob,
)
from beamcli.core.layouts.ngram import IMPOSSIBLE
from beamcli.core.layouts.structs import Bytes, Record
from beamcli.kernels.ngram.fields import NEWLINE, read_number, read_word, skip_spaces
from beamcli.kernels.ngram.probing import (
    KEY_BYTES,
    extend_key,
    find_bucket,
    home_bucket,
    is_continued,
    signed,
)
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.machine import peek, poke, prefetch

_COMMENT, _BACKSLASH = b"#\\"
_PART_MISSING = -1


@routine
def read_ngrams(job: ArpaJob) -> int:
    """Adds n-grams until the text or the section ends."""
    end, status = len(job.text) - PADDING, DONE
    while job.position < end and status == DONE:
        count = 0
        while count < len(job.rows) and job.position < end:
            job.position = skip_spaces(job.text, job.position)
            first = job.text[job.position]
            if first == _BACKSLASH:
                status = HEADING
                break
            if first != NEWLINE and first != _COMMENT:
                status = _parse_line(job, job.rows[count])
                if status != DONE:
                    return status
                count += 1
            while job.text[job.position] != NEWLINE:
                job.position += 1
            job.position += 1
        job.lines_read += count
        outcome = _add_words(job, count) if job.order == 1 else _add_ngrams(job, count)
        if outcome != DONE:
            return outcome
    return status


@kernel
def _parse_line(job: ArpaJob, row: Record) -> int:
    text = job.text
    probability, position = read_number(text, job.position)
    if np.isnan(probability):
        return BAD_PROBABILITY
    # IRSTLM's rounding gives some probabilities above 1.
    row.probability = -abs(min(probability, 0.0)) if probability > -1e30 else IMPOSSIBLE
    for index in range(job.order):
        start = skip_spaces(text, position)
        if text[start] == NEWLINE:
            return TOO_FEW_WORDS
        row.hashes[index], position = read_word(text, start)
        prefetch(job.data, home_bucket(job.levels[0], row.hashes[index]))
        row.start, row.end = start, position
    position, backoff = skip_spaces(text, position), 0.0
    if text[position] != NEWLINE:
        backoff, position = read_number(text, position)
        position = skip_spaces(text, position)
        if not backoff < 1e30 or text[position] != NEWLINE:
            return BAD_BACKOFF
    row.backoff = backoff if backoff > -1e30 else IMPOSSIBLE
    if row.backoff == 0:
        row.backoff = -0.0  # until a longer n-gram turns out to continue this one
    job.position = position
    return DONE


@kernel
def _add_words(job: ArpaJob, count: int) -> int:
    for index in range(count):
        row, word = job.rows[index], job.stored[0]
        bucket = find_bucket(job.data, job.levels[0], row.hashes[0])
        if bucket < 0:
            if word == job.room[0]:
                return TABLE_FULL
            job.stored[0] += 1
            poke(job.data, ~bucket, row.hashes[0])
            poke(job.data, ~bucket + KEY_BYTES, np.int32(word))
            for place in range(row.start, row.end + 1):
                job.new_words[job.new_word_bytes] = job.text[place] if place < row.end else 0
                job.new_word_bytes += 1
        elif peek(job.data, bucket + KEY_BYTES, np.int32) == 0:
            word = 0
        else:
            continue  # as in KenLM, a repeat counts only for <unk>
        poke(job.data, 8 * word, row.probability)
        poke(job.data, 8 * word + 4, row.backoff)
    return DONE


@kernel
def _add_ngrams(job: ArpaJob, count: int) -> int:
    order = job.order
    for index in range(count):
        row = job.rows[index]
        for place in range(order):
            bucket = find_bucket(job.data, job.levels[0], row.hashes[place])
            if bucket < 0:
                job.position = row.start
                return UNLISTED_WORD
            row.ids[place] = peek(job.data, bucket + KEY_BYTES, np.int32)
        _prefetch_part(job, row, 0, order)
        _prefetch_part(job, row, 1, order)
        _prefetch_part(job, row, 0, order - 1)
    for index in range(count):
        status = _insert(job, job.rows[index], signed(0), order)
        if status == _PART_MISSING:
            status = _insert_with_parts(job, job.rows[index])
        if status != DONE:
            return status
    return DONE


@kernel
def _insert_with_parts(job: ArpaJob, row: Record) -> int:
    """Pruning may drop the shorter n-grams through which a search reaches this one, so put them back."""
    for length in range(2, job.order + 1):
        for first in range(job.order - length + 1):
            if _insert(job, row, first, first + length) == TABLE_FULL:
                return TABLE_FULL
    return DONE


@routine
def _insert(job: ArpaJob, row: Record, first: int, end: int) -> int:
    """Stores the row's words `first:end`. A part of the row gets the probability that backing off gives."""
    data, depth, key = job.data, end - first - 1, _key(row, first, end)
    bucket = ~find_bucket(data, job.levels[depth], key)
    if bucket < 0:
        return DONE
    suffix, context = _weights_of(job, row, first + 1, end), _weights_of(job, row, first, end - 1)
    if suffix < 0 or context < 0:
        return _PART_MISSING
    if job.stored[depth] == job.room[depth]:
        return TABLE_FULL
    job.stored[depth] += 1
    probability, backoff = row.probability, row.backoff
    if end - first < job.order:
        probability = -abs(peek(data, context + 4, np.float32) - abs(peek(data, suffix, np.float32)))
        backoff = np.float32(-0.0)
    poke(data, bucket, key)
    poke(data, bucket + KEY_BYTES, probability)
    if depth + 1 < len(job.levels):
        poke(data, bucket + KEY_BYTES + 4, backoff)
    _mark_extended(data, suffix, context)
    return DONE


@kernel
def _mark_extended(data: Bytes, suffix: int, context: int) -> None:
    """Clears the signs that let a search stop at the suffix and a state forget the context."""
    poke(data, suffix, abs(peek(data, suffix, np.float32)))
    if not is_continued(peek(data, context + 4, np.float32)):
        poke(data, context + 4, np.float32(0.0))


@kernel
def _key(row: Record, first: int, end: int) -> np.uint64:
    key = np.uint64(row.ids[end - 1])
    for place in range(end - 2, first - 1, -1):
        key = extend_key(key, row.ids[place])
    return key


@kernel
def _weights_of(job: ArpaJob, row: Record, first: int, end: int) -> int:
    """The place of the probability and back-off of the row's words `first:end`; negative if absent."""
    if end - first == 1:
        return 8 * row.ids[first]
    bucket = find_bucket(job.data, job.levels[end - first - 1], _key(row, first, end))
    return bucket if bucket < 0 else bucket + KEY_BYTES


@kernel
def _prefetch_part(job: ArpaJob, row: Record, first: int, end: int) -> None:
    if end - first == 1:
        prefetch(job.data, 8 * row.ids[first])
    else:
        bucket = home_bucket(job.levels[end - first - 1], _key(row, first, end))
        prefetch(job.data, bucket)
        prefetch(job.data, bucket + 48)  # probing often runs on into the next cache line
