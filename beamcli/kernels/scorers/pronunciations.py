"""A pronunciation lexicon, which turns tokens into headwords before any other scorer reads them.

A word is closed by the token after it. Each branch pairs a way to deal with the open word (go on with
it, or close it as one of its homophones) with whether a new word is a listed or a stray one.
"""

from beamcli.core.layouts.constraints import LEFT_WITHIN, Pronunciations
from beamcli.core.layouts.pieces import NONE, ROOT
from beamcli.core.layouts.scorer import Scorer
from beamcli.core.layouts.structs import Record
from beamcli.kernels.scorers.acceptor import leave_constraint
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.lookup import begins_with_space, child, mix


@kernel
def _is_silent(lexicon: Pronunciations, token: int) -> bool:
    return lexicon.spelling.offsets[token] == lexicon.spelling.offsets[token + 1]


@kernel
def _closing_count(lexicon: Pronunciations, node: int) -> int:
    if node == NONE:
        return 1
    entry = lexicon.nodes[node].value
    return lexicon.first_headword[entry + 1] - lexicon.first_headword[entry]


@kernel
def branches(lexicon: Pronunciations, state: Record, token: int) -> int:
    if _is_silent(lexicon, token):
        return 1
    if lexicon.needs_delimiter and not begins_with_space(lexicon.spelling, token):
        return 2
    return 2 + 2 * _closing_count(lexicon, state.pronunciation.node)


@kernel
def is_active(lexicon: Pronunciations) -> bool:
    return len(lexicon.nodes) > 0


@kernel
def is_inside_word(state: Record) -> bool:
    return state.pronunciation.node > ROOT


@kernel
def may_end(lexicon: Pronunciations, state: Record) -> bool:
    return not is_active(lexicon) or state.pronunciation.has_word


@kernel
def look_ahead(scorer: Scorer, state: Record) -> float:
    """What the likeliest headword that begins like this will add."""
    if not is_inside_word(state):
        return 0.0
    return scorer.alpha * scorer.pronunciations.nodes[state.pronunciation.node].best + scorer.beta


@kernel
def key(state: Record) -> int:
    return state.pronunciation.node << 1 | state.pronunciation.has_word


@routine
def choose_pieces(scorer: Scorer, state: Record, token: int, branch: int) -> bool:
    """Sets the pieces that this branch writes. Returns whether there is such a branch."""
    lexicon, node = scorer.pronunciations, state.pronunciation.node
    closing, strays = (branch >> 1) - 1, branch & 1
    if _is_silent(lexicon, token):
        state.piece = token if node == NONE else NONE
        return True
    state.piece = NONE
    if closing >= 0:
        state.closing_piece = scorer.end_piece
        if node != NONE:
            state.closing_piece = lexicon.headwords[
                lexicon.first_headword[lexicon.nodes[node].value] + closing
            ]
        state.choices = mix(state.choices, mix(state.text, state.closing_piece))
        node, state.pronunciation.has_word = ROOT, True
    if begins_with_space(lexicon.spelling, token):
        state.pronunciation.node = ROOT
        return node == ROOT and not strays
    if strays:
        if node != ROOT:
            return False
        leave_constraint(scorer, state, LEFT_WITHIN)
        state.piece, state.pronunciation.node = token, NONE
        return True
    if node == NONE:
        state.bias -= scorer.mismatch_cost * lexicon.stray_token_share
        state.piece, state.left = token, LEFT_WITHIN
        return not begins_with_space(scorer.text, token)
    for index in range(lexicon.spelling.offsets[token], lexicon.spelling.offsets[token + 1]):
        node = child(lexicon.nodes, node, lexicon.spelling.data[index])
        if node == NONE:
            return False
    state.pronunciation.node = node
    return True
