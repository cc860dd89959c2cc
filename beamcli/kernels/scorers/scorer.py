"""All the scorers behind one contract: `start`, `advance` and `finish`.

Each scorer's module owns its part of the state and its share of the recombination `key`.

A token may lead to several states, such as one per homophone. `branches` counts them, and `advance`
takes the number of one. A forbidden state has a fusion of -inf.
"""

import numpy as np

from beamcli.core.layouts.hotwords import ENDS_HOTWORD, INSIDE_HOTWORD
from beamcli.core.layouts.pieces import NONE, SPACE, Spelling
from beamcli.core.layouts.scorer import UNMIXED_STATE_SIZE, Scorer, Scoring
from beamcli.core.layouts.status import DONE
from beamcli.core.layouts.structs import Record
from beamcli.kernels.scorers import acceptor, hotwords, language, pronunciations
from beamcli.kernels.support.jit import copy_record, copy_start, kernel, routine
from beamcli.kernels.support.lookup import mix, pack

# Two thirds of the way through a hotword, a token is worth the whole bonus.
_RESCUE_PER_CREDIT = 1.5


@kernel
def start(scorer: Scorer, state: Record) -> None:
    copy_record(state, scorer.blank_state[0])
    state.closing_piece = state.piece = NONE
    hotwords.start(scorer.hotwords, state.hotwords)
    hotwords.start(scorer.context, state.context)
    language.start(scorer, state)


@kernel
def copy_state(scorer: Scorer, target: Record, source: Record) -> None:
    if len(scorer.language.mixture.tables):
        copy_record(target, source)
    else:
        copy_start(target, source, UNMIXED_STATE_SIZE)


@kernel
def branches(scorer: Scorer, state: Record, token: int) -> int:
    if scorer.branch_limit == 1:
        return 1
    if pronunciations.is_active(scorer.pronunciations):
        return pronunciations.branches(scorer.pronunciations, state, token)
    return language.branches(scorer.language, state, token)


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
def _read_piece(scorer: Scorer, state: Record, piece: int) -> None:
    state.text, state.in_word = hash_text(scorer.text, piece, state.text, state.in_word)
    if len(scorer.normalised_text.offsets):
        state.normalised_text, state.in_normalised_word = hash_text(
            scorer.normalised_text, piece, state.normalised_text, state.in_normalised_word
        )
    ends_listed = hotwords.advance(scorer.hotwords, state, state.hotwords, piece)
    ends_listed |= hotwords.advance(scorer.context, state, state.context, piece)
    language.advance(scorer, state, piece, ends_listed)
    if acceptor.is_active(scorer.lexicon):
        acceptor.advance(scorer, scorer.lexicon, state, state.lexicon, piece)
    if acceptor.is_active(scorer.grammar):
        acceptor.advance(scorer, scorer.grammar, state, state.grammar, piece)


@kernel
def plain_fusion(scorer: Scorer, state: Record) -> float:
    return scorer.alpha * state.lm + scorer.beta * state.word_count + state.bias


@kernel
def _is_listed(scorer: Scorer, state: Record, flag: int) -> bool:
    flags = hotwords.flags_of(scorer.hotwords, state.hotwords) | hotwords.flags_of(
        scorer.context, state.context
    )
    return flags & flag != 0


@kernel
def _is_forced_to_go_on(scorer: Scorer, state: Record) -> bool:
    return scorer.mismatch_cost == np.inf and not (
        acceptor.may_end(scorer.lexicon, state.lexicon)
        and acceptor.may_end(scorer.grammar, state.grammar)
        and pronunciations.may_end(scorer.pronunciations, state)
    )


@kernel
def _appraise(scorer: Scorer, state: Record) -> None:
    inside_listed = _is_listed(scorer, state, INSIDE_HOTWORD)
    language.charge_unknown_spelling(scorer, state, inside_listed)
    fusion = plain_fusion(scorer, state) + language.look_ahead(scorer, state, inside_listed)
    fusion += pronunciations.look_ahead(scorer, state) + acceptor.look_ahead(scorer.grammar, state.grammar)
    # Credit for half-spelled hotwords may be taken back, so it must not evict those that have none.
    credit = hotwords.look_ahead(scorer.hotwords, state.hotwords)
    credit += hotwords.look_ahead(scorer.context, state.context)
    state.fusion, state.safe_fusion = fusion + credit, fusion
    # A hypothesis that could end now must outlive those that may be in a dead end.
    if pronunciations.is_inside_word(state) or _is_forced_to_go_on(scorer, state):
        state.safe_fusion = -np.inf


@routine
def advance(scorer: Scorer, state: Record, token: int, branch: int) -> None:
    """Moves the state past a token, in place."""
    state.closing_piece, state.piece, state.left = NONE, token, 0
    if pronunciations.is_active(scorer.pronunciations):
        if not pronunciations.choose_pieces(scorer, state, token, branch):
            state.fusion = state.safe_fusion = -np.inf
            return
    elif len(scorer.language.may_cut):
        language.take_branch(scorer, state, token, branch, _is_listed(scorer, state, ENDS_HOTWORD))
    if scorer.language.tells_tokenisations_apart and token != scorer.end_piece:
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
    language.finish(scorer, state)
    acceptor.finish(scorer, scorer.grammar, state, state.grammar)
    fusion = -np.inf if _is_forced_to_go_on(scorer, state) else plain_fusion(scorer, state)
    state.fusion = state.safe_fusion = fusion


@kernel
def may_keep_to_constraints(scorer: Scorer, state: Record, token: int) -> bool:
    if pronunciations.is_active(scorer.pronunciations):  # the acceptors read its headwords, not the tokens
        return True
    if acceptor.is_active(scorer.grammar) and not acceptor.accepts(scorer.grammar, state.grammar, token):
        return False
    return not acceptor.is_active(scorer.lexicon) or acceptor.accepts(scorer.lexicon, state.lexicon, token)


@kernel
def nears_cost(scorer: Scorer, state: Record, token: int) -> bool:
    """Whether this token, or with NONE staying put, calls for a search for a way round a cost."""
    if pronunciations.is_active(scorer.pronunciations):  # its words are not known until they end
        return True
    if token != NONE and not may_keep_to_constraints(scorer, state, token):
        return True
    return hotwords.nears_penalty(scorer.hotwords, state.hotwords, token)


@kernel
def rescue(scorer: Scorer, state: Record, token: int) -> float:
    """How many nats below the token threshold this token, or with NONE staying put, is still worth."""
    if (scorer.detour > 0 or scorer.mismatch_cost > 0) and not state.left:
        return np.inf
    if pronunciations.is_active(scorer.pronunciations):
        return 0.0
    credit = hotwords.continued_credit(scorer.hotwords, state.hotwords, token)
    return _RESCUE_PER_CREDIT * (credit + hotwords.continued_credit(scorer.context, state.context, token))


@kernel
def identity(state: Record, token: int) -> np.uint64:
    """Equal for alignments that are to be summed."""
    return mix(state.text ^ state.choices, pack(pronunciations.key(state), token << 1 | state.in_word))


@kernel
def future(scorer: Scorer, state: Record, token: int) -> np.uint64:
    """Equal for hypotheses that every continuation will treat alike."""
    digest = mix(language.key(scorer, state), pack(pronunciations.key(state), token << 1 | state.in_word))
    digest = mix(digest, pack(hotwords.key(state.hotwords), hotwords.key(state.context)))
    digest = mix(digest, acceptor.key(state.lexicon))
    return mix(digest, acceptor.key(state.grammar))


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
            copy_state(scorer, origin, state)
            state.fusion = -np.inf
            for branch in range(branches(scorer, origin, piece) if origin.fusion > -np.inf else 0):
                copy_state(scorer, trial, origin)
                advance(scorer, trial, piece, branch)
                if position == end:
                    finish(scorer, trial)
                if trial.fusion > state.fusion:
                    copy_state(scorer, state, trial)
        if len(job.futures):
            job.futures[index] = future(scorer, state, 0)
    return DONE
