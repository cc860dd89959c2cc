"""All the scorers behind one contract: `start`, `advance` and `finish`.

A token may lead to several states, such as one per homophone. `branches` counts them, and `advance`
takes the number of one. A forbidden state has a fusion of -inf.
"""

import numpy as np

from beamcli.core.layouts.scorer import (
    ENDS_HOTWORD,
    INSIDE_HOTWORD,
    NONE,
    ROOT,
    SPACE,
    Scorer,
    Scoring,
    Spelling,
)
from beamcli.core.layouts.status import DONE
from beamcli.core.layouts.structs import Record
from beamcli.kernels.scorers.biasing import (
    accepts,
    advance_acceptor,
    advance_hotwords,
    continued_credit,
    finish_acceptor,
    is_active,
    may_end,
)
from beamcli.kernels.scorers.language import (
    add_word,
    advance_language,
    charge_spelling,
    end_word,
    language_look_ahead,
)
from beamcli.kernels.scorers.pronunciations import choose_pieces, speller_branches
from beamcli.kernels.support.jit import copy_record, kernel, routine
from beamcli.kernels.support.lookup import mix

# Two thirds of the way through a hotword, a token is worth the whole bonus.
_RESCUE_PER_CREDIT = 1.5


@kernel
def start(scorer: Scorer, state: Record) -> None:
    copy_record(state, scorer.blank_state[0])
    state.closing_piece = state.piece = NONE
    state.hotword_node = scorer.hotwords.start
    if scorer.language.callback:
        state.context.length = 1
    elif scorer.language.has_model:
        add_word(scorer.language, state, scorer.language.begin_word)
        state.lm = 0.0


@kernel
def branches(scorer: Scorer, state: Record, token: int) -> int:
    if scorer.branch_limit == 1:
        return 1
    if len(scorer.speller.nodes):
        return speller_branches(scorer.speller, state, token)
    # The second branch cuts between two words that have no space between them.
    spelling = scorer.language.spelling
    first = spelling.offsets[token]
    goes_on = first < spelling.offsets[token + 1] and spelling.data[first] != SPACE
    return 1 + (
        goes_on and state.word_node != ROOT and (state.may_cut or scorer.language.may_cut[token] != 0)
    )


@kernel
def hash_text(spelling: Spelling, piece: int, digest: np.uint64, in_word: bool) -> tuple[np.uint64, bool]:
    """Spaces at either end and repeated spaces leave the hash as it is."""
    for index in range(spelling.offsets[piece], spelling.offsets[piece + 1]):
        letter = spelling.data[index]
        if letter != SPACE:
            digest = mix(digest, letter << 1 | (in_word or digest == 0))
        in_word = letter != SPACE
    return digest, in_word


@kernel
def _hotword_flags(scorer: Scorer, state: Record) -> int:
    return scorer.hotwords.nodes[state.hotword_node].flags if len(scorer.hotwords.nodes) else 0


@kernel
def _read_piece(scorer: Scorer, state: Record, piece: int) -> None:
    state.text, state.in_word = hash_text(scorer.text, piece, state.text, state.in_word)
    if len(scorer.normalised_text.offsets):
        state.normalised_text, state.in_normalised_word = hash_text(
            scorer.normalised_text, piece, state.normalised_text, state.in_normalised_word
        )
    ends_hotword = len(scorer.hotwords.nodes) > 0 and advance_hotwords(scorer.hotwords, state, piece)
    advance_language(scorer, state, piece, ends_hotword)
    if is_active(scorer.lexicon):
        advance_acceptor(scorer, scorer.lexicon, state, state.lexicon, piece)
    if is_active(scorer.grammar):
        advance_acceptor(scorer, scorer.grammar, state, state.grammar, piece)


@kernel
def plain_fusion(scorer: Scorer, state: Record) -> float:
    return scorer.alpha * state.lm + scorer.beta * state.word_count + state.bias


@kernel
def _appraise(scorer: Scorer, state: Record) -> None:
    inside_hotword = _hotword_flags(scorer, state) & INSIDE_HOTWORD != 0
    if state.word_node == NONE and not inside_hotword:
        charge_spelling(scorer, state)
    fusion = plain_fusion(scorer, state) + language_look_ahead(scorer, state, inside_hotword)
    if state.speller_node > ROOT:
        fusion += scorer.alpha * scorer.speller.nodes[state.speller_node].best + scorer.beta
    if len(scorer.grammar.look_ahead) and state.grammar.state != NONE:
        fusion += scorer.grammar.look_ahead[state.grammar.state]
    # Credit for half-spelled hotwords may be taken back, so it must not evict those that have none.
    state.fusion = state.safe_fusion = fusion
    if len(scorer.hotwords.nodes):
        state.fusion += scorer.hotwords.nodes[state.hotword_node].best
    # A hypothesis that could end now must outlive those that may be in a dead end.
    is_forced = scorer.mismatch_cost == np.inf
    if state.speller_node > ROOT or (
        is_forced and not (may_end(scorer.lexicon, state.lexicon) and may_end(scorer.grammar, state.grammar))
    ):
        state.safe_fusion = -np.inf


@routine
def advance(scorer: Scorer, state: Record, token: int, branch: int) -> None:
    """Moves the state past a token, in place."""
    language = scorer.language
    state.closing_piece, state.piece, state.left = NONE, token, 0
    if len(scorer.speller.nodes):
        if not choose_pieces(scorer, state, token, branch):
            state.fusion = state.safe_fusion = -np.inf
            return
    elif len(language.may_cut):
        if branch:
            end_word(scorer, state, _hotword_flags(scorer, state) & ENDS_HOTWORD != 0)
            state.choices = mix(state.choices, state.text)
        state.may_cut = language.may_cut[token] != 0
    if language.tells_tokenisations_apart and token != scorer.end_piece:
        state.choices = mix(state.choices, token)
    piece, next_piece = state.closing_piece, state.piece
    if piece == NONE:
        piece, next_piece = next_piece, piece
    while piece != NONE:
        _read_piece(scorer, state, piece)
        piece, next_piece = next_piece, np.int32(NONE)
    _appraise(scorer, state)


@kernel
def finish(scorer: Scorer, state: Record) -> None:
    """Scores the end of the text, once the state has advanced over the end piece."""
    if state.fusion == -np.inf:
        return
    if scorer.language.has_model:
        add_word(scorer.language, state, scorer.language.end_word)
    finish_acceptor(scorer, scorer.grammar, state, state.grammar)
    state.fusion = state.safe_fusion = plain_fusion(scorer, state)


@kernel
def may_keep_to_constraints(scorer: Scorer, state: Record, token: int) -> bool:
    if len(scorer.speller.nodes):  # the acceptors read its headwords, not the tokens
        return True
    if is_active(scorer.grammar) and not accepts(scorer.grammar, state.grammar, token):
        return False
    return not is_active(scorer.lexicon) or accepts(scorer.lexicon, state.lexicon, token)


@kernel
def rescue(scorer: Scorer, state: Record, token: int) -> float:
    """How many nats below the token threshold this token, or with NONE staying put, is still worth."""
    if (scorer.detour > 0 or scorer.mismatch_cost > 0) and not state.left:
        return np.inf
    if not len(scorer.hotwords.nodes) or len(scorer.speller.nodes):
        return 0.0
    return _RESCUE_PER_CREDIT * continued_credit(scorer.hotwords, state.hotword_node, token)


@kernel
def _pack(high: int, low: int) -> np.uint64:
    return np.uint64(np.uint32(high)) << np.uint64(32) | np.uint64(np.uint32(low))


@kernel
def identity(state: Record, token: int) -> np.uint64:
    """Equal for alignments that are to be summed."""
    return mix(state.text ^ state.choices, _pack(state.speller_node, token << 1 | state.in_word))


@kernel
def future(scorer: Scorer, state: Record, token: int) -> np.uint64:
    """Equal for hypotheses that every continuation will treat alike."""
    flags = state.in_word | state.separator_due << 1 | state.may_cut << 2 | (state.word_node == ROOT) << 3
    flags |= state.lexicon.in_word << 4 | state.grammar.in_word << 5 | (state.word_count == 0) << 6
    digest = mix(_pack(token, flags), 0)
    if scorer.history_matters:
        digest = mix(digest ^ state.history, _pack(state.word_node, state.recent_classes))
    digest = mix(digest, _pack(state.hotword_node, state.speller_node))
    return mix(
        digest ^ _pack(state.lexicon.state, state.grammar.state), state.spelling_cost * scorer.history_matters
    )


@routine
def score_pieces(job: Scoring) -> int:
    """Scores given piece sequences. Where a token has several branches, the best one so far is taken."""
    scorer = job.scorer
    origin, trial = job.spare[0], job.spare[1]
    for index in range(len(job.states)):
        state, end = job.states[index], job.offsets[index + 1]
        if job.start:
            start(scorer, state)
        for position in range(job.offsets[index], end + job.finish):
            piece = job.pieces[position] if position < end else scorer.end_piece
            copy_record(origin, state)
            state.fusion = -np.inf
            for branch in range(branches(scorer, origin, piece) if origin.fusion > -np.inf else 0):
                copy_record(trial, origin)
                advance(scorer, trial, piece, branch)
                if position == end:
                    finish(scorer, trial)
                if trial.fusion > state.fusion:
                    copy_record(state, trial)
    return DONE
