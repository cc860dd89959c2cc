"""A pronouncing lexicon, which turns tokens into headwords before any other scorer reads them.

A word is closed by the token after it. Each branch pairs a way to deal with the open word (go on with
it, or close it as one of its homophones) with whether a new word is a listed or a stray one.
"""

from beamcli.core.layouts.scorer import LEFT_WITHIN, NONE, ROOT, Scorer, Speller
from beamcli.core.layouts.structs import Record
from beamcli.kernels.scorers.biasing import leave_constraint
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.lookup import begins_with_space, child, mix


@kernel
def _is_silent(speller: Speller, token: int) -> bool:
    return speller.spelling.offsets[token] == speller.spelling.offsets[token + 1]


@kernel
def _closing_count(speller: Speller, node: int) -> int:
    if node == NONE:
        return 1
    entry = speller.nodes[node].value
    return speller.first_headword[entry + 1] - speller.first_headword[entry]


@kernel
def speller_branches(speller: Speller, state: Record, token: int) -> int:
    if _is_silent(speller, token):
        return 1
    if speller.needs_delimiter and not begins_with_space(speller.spelling, token):
        return 2
    return 2 + 2 * _closing_count(speller, state.speller_node)


@routine
def choose_pieces(scorer: Scorer, state: Record, token: int, branch: int) -> bool:
    """Sets the pieces that this branch writes. Returns whether there is such a branch."""
    speller, node = scorer.speller, state.speller_node
    closing, strays = (branch >> 1) - 1, branch & 1
    if _is_silent(speller, token):
        state.piece = token if node <= ROOT else NONE
        return True
    state.piece = NONE
    if closing >= 0:
        state.closing_piece = scorer.end_piece
        if node != NONE:
            state.closing_piece = speller.headwords[
                speller.first_headword[speller.nodes[node].value] + closing
            ]
        state.choices = mix(state.choices, mix(state.text, state.closing_piece))
        node = ROOT
    if begins_with_space(speller.spelling, token):
        state.speller_node = ROOT
        return node == ROOT and not strays
    if strays:
        if node != ROOT:
            return False
        leave_constraint(scorer, state, LEFT_WITHIN)
        state.piece, state.speller_node = token, NONE
        return True
    if node == NONE:
        state.bias -= scorer.mismatch_cost * speller.stray_token_share
        state.piece, state.left = token, LEFT_WITHIN
        return not begins_with_space(scorer.text, token)
    for index in range(speller.spelling.offsets[token], speller.spelling.offsets[token + 1]):
        node = child(speller.nodes, node, speller.spelling.data[index])
        if node == NONE:
            return False
    state.speller_node = node
    return True
