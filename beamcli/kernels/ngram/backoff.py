"""Back-off scores from KenLM's structures.

Both are searched from the predicted word back through its history, and the longest n-gram found gives
the probability. The tables may be damaged, so every place read from them is clamped before it is used.
"""

import numpy as np

from beamcli.core.layouts.ngram import IMPOSSIBLE, NgramTables, ScoreJob
from beamcli.core.layouts.structs import Bytes, Record
from beamcli.kernels.ngram.probing import (
    KEY_BYTES,
    extend_key,
    find_bucket,
    home_bucket,
    is_continued,
    signed,
)
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.machine import peek, prefetch, reinterpret

_NO_BACKOFF = np.float32(-0.0)
_PLACE_MASK = 2**57 - 1


@routine
def score_word(tables: NgramTables, context: Record, word: int) -> float:
    """log10 P(word | context), always finite. `context` becomes the shortest one that serves after it."""
    data, levels = tables.data, tables.levels
    unigram = tables.unigram_start + word * tables.unigram_stride
    key, begin, end = np.uint64(word), 0, 0
    if tables.is_trie:
        begin, end = _bigram_range(tables, word)
    else:
        _prefetch_buckets(tables, context, key)
    probability, backoff = peek(data, unigram, np.float32), peek(data, unigram + 4, np.float32)

    # Each match frees one entry of the old context, which the entry for the order below then fills.
    depth, newer_word = 0, np.int32(word)
    length = 1 if is_continued(backoff) else 0
    while depth < context.length:
        level, earlier_word, lower_backoff = levels[depth], context.words[depth], backoff
        is_top = depth + 1 == len(levels)
        if tables.is_trie:
            end = min(end, begin + tables.word_count, level.size)
            index = _find_child(tables, level, begin, end, earlier_word)
            if index < 0:
                break
            if depth + 1 < context.length:
                begin, end = _first_child(tables, level, index), _first_child(tables, level, index + 1)
            probability, backoff = _trie_weights(data, level, index)
        else:
            # A probability's sign bit says that no longer n-gram ends in this one.
            if reinterpret(probability, np.int32) < 0:
                break
            key = extend_key(key, earlier_word)
            bucket = find_bucket(data, level, key)
            if bucket < 0:
                break
            probability = peek(data, bucket + KEY_BYTES, np.float32)
            backoff = _NO_BACKOFF if is_top else peek(data, bucket + KEY_BYTES + 4, np.float32)
        context.words[depth], context.backoffs[depth] = newer_word, lower_backoff
        depth, newer_word = depth + 1, earlier_word
        length = depth + 1 if is_continued(backoff) else length

    score = -abs(probability)
    for unmatched in range(depth, context.length):
        score += context.backoffs[unmatched]
    if depth < len(levels):
        context.words[depth], context.backoffs[depth] = newer_word, backoff
    context.length = min(length, len(levels))
    return np.float64(score) if abs(score) < np.inf else IMPOSSIBLE


@kernel
def prefetch_bigram(tables: NgramTables, context: Record, word: int) -> None:
    """Starts loading the first place where `score_word` will look."""
    level, earlier_word = tables.levels[0], context.words[0]
    if tables.is_trie:
        begin, end = _bigram_range(tables, word)
        guess = begin + (end - begin) * earlier_word // tables.word_count
        prefetch(tables.data, level.start + (guess * level.stride >> 3))
    else:
        prefetch(tables.data, home_bucket(level, extend_key(np.uint64(word), earlier_word)))


@kernel
def _bigram_range(tables: NgramTables, word: int) -> tuple[int, int]:
    unigram = tables.unigram_start + word * tables.unigram_stride
    begin, end = peek(tables.data, unigram + 8, np.int64), peek(tables.data, unigram + 24, np.int64)
    return begin & _PLACE_MASK, end & _PLACE_MASK


@kernel
def _prefetch_buckets(tables: NgramTables, context: Record, key: np.uint64) -> None:
    for depth in range(context.length):
        key = extend_key(key, context.words[depth])
        prefetch(tables.data, home_bucket(tables.levels[depth], key))


@kernel
def _read_bits(data: Bytes, bit: int, count: int) -> int:
    return peek(data, bit >> 3, np.int64) >> (bit & 7) & (1 << count) - 1


@kernel
def _find_child(tables: NgramTables, level: Record, begin: int, end: int, word: int) -> int:
    """The record of `word` among sorted siblings, or -1. Ids follow hashes, so they are spread evenly."""
    lowest, highest = 0, tables.word_count
    while begin < end:
        # lowest <= word < highest, so the guess is inside the range whatever the records hold.
        guess = begin + signed(np.uint64((word - lowest) * (end - begin)) // np.uint64(highest - lowest))
        found = _read_bits(tables.data, 8 * level.start + guess * level.stride, level.id_bits)
        _prefetch_around(tables, level, guess)
        if found == word:
            return guess
        if found < word:
            begin, lowest = guess + 1, found + 1
        else:
            end, highest = guess, found
    return -1


@kernel
def _prefetch_around(tables: NgramTables, level: Record, guess: int) -> None:
    """The next guesses fall near this one, so their cache lines load while it is awaited."""
    place = level.start + (guess * level.stride >> 3)
    prefetch(tables.data, place - 64)
    prefetch(tables.data, place + 64)
    if level.high_bits:
        high = tables.guide[level.guide_start + (guess >> level.guide_shift)]
        prefetch(tables.data, level.high_bits + 8 * (high + 2))


@kernel
def _trie_weights(data: Bytes, level: Record, index: int) -> tuple[np.float32, np.float32]:
    bit = 8 * level.start + index * level.stride + level.id_bits
    backoff = _NO_BACKOFF
    if level.probabilities:
        code = _read_bits(data, bit + level.backoff_bits, level.probability_bits)
        probability = peek(data, level.probabilities + 4 * code, np.float32)
        if level.backoff_bits:
            backoff = peek(data, level.backoffs + 4 * _read_bits(data, bit, level.backoff_bits), np.float32)
    else:
        probability = reinterpret(np.uint32(_read_bits(data, bit, 31)), np.float32)
        if level.backoff_bits:
            backoff = reinterpret(np.uint32(_read_bits(data, bit + 31, 32)), np.float32)
    return probability, backoff


@kernel
def _first_child(tables: NgramTables, level: Record, index: int) -> int:
    bit = 8 * level.start + (index + 1) * level.stride - level.child_bits
    low_bits = _read_bits(tables.data, bit, level.child_bits)
    if not level.high_bits:
        return low_bits
    # The high bits are the position of the last entry that is at most `index`.
    guide = level.guide_start + (index >> level.guide_shift)
    high = signed(tables.guide[guide])
    count = tables.guide[guide + 1] - high + 1
    while count > 1:
        half = count >> 1
        high += half if peek(tables.data, level.high_bits + 8 * (high + half), np.int64) <= index else 0
        count -= half
    return high << level.child_bits | low_bits


@routine
def score_ids(job: ScoreJob) -> int:
    context = job.context[0]
    for position in range(len(job.ids)):
        word = signed(job.ids[position])
        if word < 0:
            context.length = 0
        job.scores[position] = score_word(job.tables, context, ~word if word < 0 else word)
    return 1
