"""Word lists and grammars as scorers. `place` is the acceptor's own part of the state."""

import numpy as np

from beamcli.core.layouts.automaton import Automaton
from beamcli.core.layouts.constraints import LEFT_AFTER, LEFT_BEFORE, LEFT_WITHIN, Acceptor
from beamcli.core.layouts.pieces import NONE, ROOT, SPACE
from beamcli.core.layouts.scorer import Scorer
from beamcli.core.layouts.structs import Record
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.lookup import pack


@kernel
def _find_arc(automaton: Automaton, source: int, letter: int) -> int:
    low, high = automaton.first_arc[source], automaton.first_arc[source + 1]
    while high - low > 1:
        middle = (low + high) >> 1
        if automaton.labels[middle] <= letter:
            low = middle
        else:
            high = middle
    return low if low < high and automaton.labels[low] == letter else NONE


@kernel
def leave_constraint(scorer: Scorer, state: Record, where: int) -> None:
    state.bias -= scorer.mismatch_cost
    state.left |= where
    state.mismatch = True


@routine
def advance(scorer: Scorer, acceptor: Acceptor, state: Record, place: Record, piece: int) -> None:
    automaton, where = acceptor.automaton, LEFT_BEFORE
    for index in range(acceptor.spelling.offsets[piece], acceptor.spelling.offsets[piece + 1]):
        letter = acceptor.spelling.data[index]
        if letter != SPACE:
            where = LEFT_WITHIN
        elif not place.in_word:
            continue
        place.in_word = letter != SPACE
        arc = NONE if place.state == NONE else _find_arc(automaton, place.state, letter)
        if place.state == NONE:
            state.left |= where
        elif arc == NONE:
            place.state = NONE
            leave_constraint(scorer, state, where)
        else:
            place.state = automaton.targets[arc]
            state.bias += automaton.weights[arc]
        if place.state == NONE and letter == SPACE and acceptor.forgives:
            place.state = ROOT


@kernel
def accepts(acceptor: Acceptor, place: Record, piece: int) -> bool:
    """Whether the piece keeps to the constraint. Asking costs far less than advancing."""
    source, in_word = place.state, place.in_word
    for index in range(acceptor.spelling.offsets[piece], acceptor.spelling.offsets[piece + 1]):
        letter = acceptor.spelling.data[index]
        if letter != SPACE or in_word:
            arc = NONE if source == NONE else _find_arc(acceptor.automaton, source, letter)
            if arc == NONE:
                return False
            source, in_word = acceptor.automaton.targets[arc], letter != SPACE
    return True


@kernel
def is_active(acceptor: Acceptor) -> bool:
    return len(acceptor.automaton.final) > 0


@kernel
def may_end(acceptor: Acceptor, place: Record) -> bool:
    """Whether the text could end here, which also ends the word that it is in."""
    if not is_active(acceptor):
        return True
    automaton, source = acceptor.automaton, place.state
    if source != NONE and place.in_word:
        arc = _find_arc(automaton, source, SPACE)
        source = NONE if arc == NONE else automaton.targets[arc]
    return source != NONE and automaton.final[source] > -np.inf


@kernel
def finish(scorer: Scorer, acceptor: Acceptor, state: Record, place: Record) -> None:
    if not is_active(acceptor) or place.state == NONE:
        return
    if may_end(acceptor, place):
        state.bias += acceptor.automaton.final[place.state]
    else:
        leave_constraint(scorer, state, LEFT_AFTER)


@kernel
def look_ahead(acceptor: Acceptor, place: Record) -> float:
    return (
        np.float64(acceptor.look_ahead[place.state])
        if len(acceptor.look_ahead) and place.state != NONE
        else 0.0
    )


@kernel
def key(place: Record) -> np.uint64:
    return pack(place.state, place.in_word)
