"""The language model as a scorer: a word is looked ahead to as it is spelled, and scored at its end."""

import math

import numpy as np

from beamcli.core.layouts.scorer import (
    CLASS_BITS,
    NATS_PER_SPELLING_COST,
    NONE,
    RECENT_MASK,
    ROOT,
    SPACE,
    WORD_GAP,
    Language,
    Scorer,
)
from beamcli.core.layouts.structs import Record
from beamcli.kernels.ngram.backoff import prefetch_bigram, score_word
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.lookup import child, mix
from beamcli.kernels.support.machine import call_back, prefetch, reinterpret

_UNKNOWN_WORD = 0
_LN_10 = math.log(10)
# A model may call a word impossible, and 0 * -inf is NaN.
_LOWEST_SCORE = -1e4


@routine
def add_word(language: Language, state: Record, word: int) -> None:
    context = state.context
    if language.callback:
        # A custom model numbers its states. It answers a word with the next one, and NONE with the score.
        context.words[0] = call_back(language.callback, context.words[0], word)
        score = reinterpret(call_back(language.callback, 0, NONE), np.float64)
    else:
        score = _LN_10 * score_word(language.tables, context, word)
    state.lm += score if score > _LOWEST_SCORE else _LOWEST_SCORE
    history = np.uint64(0)
    for index in range(context.length):
        history = mix(history, context.words[index])
    state.history = history


@kernel
def _next_spelling_cost(language: Language, state: Record, byte_class: int) -> int:
    return language.spelling_costs[state.recent_classes << CLASS_BITS | byte_class]


@kernel
def charge_spelling(scorer: Scorer, state: Record) -> None:
    state.bias -= scorer.alpha * scorer.unk_weight * NATS_PER_SPELLING_COST * state.spelling_cost
    state.spelling_cost = 0


@kernel
def end_word(scorer: Scorer, state: Record, is_hotword: bool) -> None:
    language = scorer.language
    if state.word_node == ROOT:
        return
    state.word_count += 1
    if language.has_model:
        word = _UNKNOWN_WORD
        if state.word_node != NONE:
            word = language.words[state.word_node].value
            state.spelling_cost = language.words[state.word_node].spelling_cost
        if word == _UNKNOWN_WORD and is_hotword:
            state.bias += scorer.alpha * language.hotword_relief
        elif word == _UNKNOWN_WORD:
            state.spelling_cost += _next_spelling_cost(language, state, 0)
            charge_spelling(scorer, state)
        add_word(language, state, word)
    state.word_node, state.spelling_cost, state.recent_classes = ROOT, 0, 0


@kernel
def _add_letter(language: Language, state: Record, letter: int) -> None:
    if not language.has_model:
        state.word_node = NONE
        return
    if state.separator_due:
        add_word(language, state, language.separator_word)
        state.word_count += 1
        state.separator_due = False
    byte_class, node = language.byte_classes[letter], state.word_node
    if node != NONE:
        state.word_node = child(language.words, node, letter)
        if state.word_node == NONE:
            state.spelling_cost = language.words[node].spelling_cost
    if state.word_node == NONE:
        state.spelling_cost += _next_spelling_cost(language, state, byte_class)
    state.recent_classes = (state.recent_classes << CLASS_BITS | byte_class) & RECENT_MASK


@kernel
def _prefetch_next(language: Language, state: Record) -> None:
    """Whatever token comes next will want these, and waiting for memory is most of what it costs."""
    if state.word_node == NONE:
        prefetch(language.spelling_costs, state.recent_classes << CLASS_BITS)
        return
    node, tables = language.words[state.word_node], language.tables
    prefetch(language.words, node.children)
    prefetch(language.words, node.children + (node.child_count >> 1) + 1)
    prefetch(tables.data, tables.unigram_start + node.value * tables.unigram_stride)


@kernel
def prefetch_word_end(language: Language, state: Record) -> None:
    if state.word_node > ROOT and state.context.length > 0 and not language.callback:
        prefetch_bigram(language.tables, state.context, language.words[state.word_node].value)


@kernel
def advance_language(scorer: Scorer, state: Record, piece: int, ends_hotword: bool) -> None:
    language = scorer.language
    for index in range(language.spelling.offsets[piece], language.spelling.offsets[piece + 1]):
        letter = language.spelling.data[index]
        if letter == SPACE:
            end_word(scorer, state, ends_hotword)
        elif letter == WORD_GAP and language.separator_word != NONE:
            # Scored only if a character follows, so that spare delimiters change nothing.
            state.separator_due = state.word_count > 0
        else:
            _add_letter(language, state, letter)
    if language.has_model:
        _prefetch_next(language, state)


@kernel
def language_look_ahead(scorer: Scorer, state: Record, inside_hotword: bool) -> float:
    """An estimate of what the unfinished word will add."""
    language = scorer.language
    if state.word_node == ROOT:
        return 0.0
    unigram = language.unknown_unigram + (language.hotword_relief if inside_hotword else 0.0)
    if state.word_node != NONE:
        best = np.float64(language.words[state.word_node].best)
        unigram = max(best, unigram) if inside_hotword else best
    return scorer.alpha * unigram + scorer.beta
