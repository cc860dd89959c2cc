"""The language model as a scorer: a word is looked ahead to as it is spelled, and scored at its end.

An unknown word also pays for its spelling, unless another scorer lists it.
"""

import math

import numpy as np

from beamcli.core.layouts.language import (
    CLASS_BITS,
    LOWEST_SCORE,
    NATS_PER_SPELLING_COST,
    RECENT_MASK,
    WORD_GAP,
    Language,
)
from beamcli.core.layouts.pieces import NONE, ROOT, SPACE
from beamcli.core.layouts.scorer import Scorer
from beamcli.core.layouts.structs import Record
from beamcli.kernels.ngram.backoff import prefetch_bigram, score_word
from beamcli.kernels.support.jit import kernel, record_after, routine, struct_at
from beamcli.kernels.support.logmath import log_add
from beamcli.kernels.support.lookup import child, mix, pack
from beamcli.kernels.support.machine import call_back, prefetch, reinterpret

_UNKNOWN_WORD = 0
_LN_10 = math.log(10)


@kernel
def _hash_context(history: np.uint64, context: Record) -> np.uint64:
    for index in range(context.length):
        history = mix(history, context.words[index])
    return history


@routine
def _mixed_score(language: Language, state: Record, word: int) -> tuple[float, float]:
    """The weighted sum of the models' scores, and the same with each <unk> corrected."""
    mixture, score, corrected, history = language.mixture, -np.inf, -np.inf, np.uint64(0)
    models = len(mixture.tables)
    for model in range(models):
        tables = struct_at(language.tables, mixture.tables[model])
        context = record_after(state.language.context, model)
        own_word = mixture.word_ids[word * models + model]
        term = mixture.log_weights[model] + _LN_10 * score_word(tables, context, own_word)
        score = log_add(score, term)
        term += language.unknown_corrections[model] * (own_word == _UNKNOWN_WORD)
        corrected = log_add(corrected, term)
        history = _hash_context(mix(history, context.length), context)
    state.language.history = history
    return score, corrected


@routine
def _add_word(scorer: Scorer, state: Record, word: int) -> None:
    """`lm` takes the model's own score, and `bias` any correction to it."""
    language, context = scorer.language, state.language.context
    if len(language.mixture.tables):
        score, corrected = _mixed_score(language, state, word)
    else:
        if language.callback:
            # A custom model numbers its states. It answers a word with the next one, and NONE with the score.
            context.words[0] = call_back(language.callback, context.words[0], word)
            score = reinterpret(call_back(language.callback, 0, NONE), np.float64)
            score = score if score > LOWEST_SCORE else LOWEST_SCORE
        else:
            score = _LN_10 * score_word(language.tables, context, word)
        corrected = score + language.unknown_corrections[0] if word == _UNKNOWN_WORD else score
        state.language.history = _hash_context(np.uint64(0), context)
    state.lm += score
    state.bias += scorer.alpha * (max(corrected, language.lowest_score) - score)


@kernel
def start(scorer: Scorer, state: Record) -> None:
    if scorer.language.callback:
        state.language.context.length = 1
    elif scorer.language.has_model and scorer.language.begin_word != NONE:
        _add_word(scorer, state, scorer.language.begin_word)
        state.lm = state.bias = 0.0


@kernel
def finish(scorer: Scorer, state: Record) -> None:
    if scorer.language.has_model and scorer.language.end_word != NONE:
        _add_word(scorer, state, scorer.language.end_word)


@kernel
def key(scorer: Scorer, state: Record) -> np.uint64:
    own = state.language
    flags = own.separator_due | own.may_cut << 1 | (own.node == ROOT) << 2 | (state.word_count == 0) << 3
    if not scorer.history_matters:
        return np.uint64(flags)
    return mix(own.history, pack(own.node, own.recent_classes)) + pack(own.spelling_cost, flags)


@kernel
def _next_spelling_cost(language: Language, state: Record, byte_class: int) -> int:
    return language.spelling_costs[state.language.recent_classes << CLASS_BITS | byte_class]


@kernel
def _charge_spelling(scorer: Scorer, state: Record) -> None:
    state.bias -= scorer.alpha * scorer.unk_weight * NATS_PER_SPELLING_COST * state.language.spelling_cost
    state.language.spelling_cost = 0


@kernel
def _end_word(scorer: Scorer, state: Record, is_listed: bool) -> None:
    language = scorer.language
    if state.language.node == ROOT:
        return
    state.word_count += 1
    if language.has_model:
        word = _UNKNOWN_WORD
        if state.language.node != NONE:
            word = language.words[state.language.node].value
            state.language.spelling_cost = language.words[state.language.node].spelling_cost
        if word == _UNKNOWN_WORD and not is_listed:
            state.language.spelling_cost += _next_spelling_cost(language, state, 0)
            _charge_spelling(scorer, state)
        _add_word(scorer, state, word)
    state.language.node, state.language.spelling_cost, state.language.recent_classes = ROOT, 0, 0


@kernel
def _add_letter(scorer: Scorer, state: Record, letter: int) -> None:
    language = scorer.language
    if not language.has_model:
        state.language.node = NONE
        return
    if state.language.separator_due:
        _add_word(scorer, state, language.separator_word)
        state.word_count += 1
        state.language.separator_due = False
    byte_class, node = language.byte_classes[letter], state.language.node
    if node != NONE:
        state.language.node = child(language.words, node, letter)
        if state.language.node == NONE:
            state.language.spelling_cost = language.words[node].spelling_cost
    if state.language.node == NONE:
        state.language.spelling_cost += _next_spelling_cost(language, state, byte_class)
    state.language.recent_classes = (state.language.recent_classes << CLASS_BITS | byte_class) & RECENT_MASK


@kernel
def _prefetch_next(language: Language, state: Record) -> None:
    """Whatever token comes next will want these, and waiting for memory is most of what it costs."""
    if state.language.node == NONE:
        prefetch(language.spelling_costs, state.language.recent_classes << CLASS_BITS)
        return
    node, tables = language.words[state.language.node], language.tables
    prefetch(language.words, node.children)
    prefetch(language.words, node.children + (node.child_count >> 1) + 1)
    prefetch(tables.data, tables.unigram_start + node.value * tables.unigram_stride)


@kernel
def prefetch_word_end(language: Language, state: Record) -> None:
    """Of a mixture, only the first model is asked, which is usually the large one."""
    own, mixture = state.language, language.mixture
    if own.node > ROOT and own.context.length > 0 and not language.callback:
        tables, word = language.tables, language.words[own.node].value
        if len(mixture.tables):
            tables, word = struct_at(tables, mixture.tables[0]), mixture.word_ids[word * len(mixture.tables)]
        prefetch_bigram(tables, own.context, word)


@kernel
def advance(scorer: Scorer, state: Record, piece: int, ends_listed: bool) -> None:
    language = scorer.language
    for index in range(language.spelling.offsets[piece], language.spelling.offsets[piece + 1]):
        letter = language.spelling.data[index]
        if letter == SPACE:
            _end_word(scorer, state, ends_listed)
        elif letter == WORD_GAP and language.separator_word != NONE:
            # Scored only if a character follows, so that spare delimiters change nothing.
            state.language.separator_due = state.word_count > 0
        else:
            _add_letter(scorer, state, letter)
    if language.has_model:
        _prefetch_next(language, state)


@kernel
def branches(language: Language, state: Record, token: int) -> int:
    """The second branch cuts between two words that have no space between them."""
    first = language.spelling.offsets[token]
    goes_on = first < language.spelling.offsets[token + 1] and language.spelling.data[first] != SPACE
    return 1 + (
        goes_on and state.language.node != ROOT and (state.language.may_cut or language.may_cut[token] != 0)
    )


@kernel
def take_branch(scorer: Scorer, state: Record, token: int, branch: int, ends_listed: bool) -> None:
    if branch:
        _end_word(scorer, state, ends_listed)
        state.choices = mix(state.choices, state.text)
    state.language.may_cut = scorer.language.may_cut[token] != 0


@kernel
def charge_unknown_spelling(scorer: Scorer, state: Record, inside_listed: bool) -> None:
    """A word pays as soon as it is sure to be unknown."""
    if state.language.node == NONE and not inside_listed:
        _charge_spelling(scorer, state)


@kernel
def look_ahead(scorer: Scorer, state: Record, inside_listed: bool) -> float:
    """An estimate of what the unfinished word will add."""
    language = scorer.language
    if state.language.node == ROOT:
        return 0.0
    unigram = language.unknown_unigram
    if state.language.node != NONE:
        best = np.float64(language.words[state.language.node].best)
        unigram = max(best, unigram) if inside_listed else best
    return scorer.alpha * unigram + scorer.beta
