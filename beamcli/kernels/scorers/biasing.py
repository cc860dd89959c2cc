"""Hotwords, word lists and grammars as scorers."""

import numpy as np

from beamcli.core.layouts.automaton import Automaton
from beamcli.core.layouts.scorer import (
    ENDS_HOTWORD,
    HAS_REWARD,
    LEFT_AFTER,
    LEFT_BEFORE,
    LEFT_WITHIN,
    NONE,
    ROOT,
    SPACE,
    Acceptor,
    Hotwords,
    Scorer,
)
from beamcli.core.layouts.structs import Record
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.lookup import child
from beamcli.kernels.support.machine import prefetch


@kernel
def _next_hotword_node(hotwords: Hotwords, node: int, letter: int) -> int:
    while True:
        found = child(hotwords.nodes, node, letter)
        if found != NONE:
            return found
        if node == ROOT:
            return ROOT
        node = hotwords.nodes[node].value


@kernel
def _walk_hotwords(hotwords: Hotwords, node: int, piece: int) -> tuple[int, float, int]:
    """The node after the piece, and the rewards and flags met on the way."""
    reward, flags = 0.0, 0
    for index in range(hotwords.spelling.offsets[piece], hotwords.spelling.offsets[piece + 1]):
        letter = hotwords.spelling.data[index]
        if letter != SPACE or hotwords.nodes[node].label != SPACE:
            node = _next_hotword_node(hotwords, node, letter)
            flags |= hotwords.nodes[node].flags
            if hotwords.nodes[node].flags & HAS_REWARD:
                reward += hotwords.rewards[node]
    return node, reward, flags


@kernel
def advance_hotwords(hotwords: Hotwords, state: Record, piece: int) -> bool:
    """Pays for each phrase that the piece completes. Returns whether it completed a word of one."""
    state.hotword_node, reward, flags = _walk_hotwords(hotwords, state.hotword_node, piece)
    state.bias += reward
    prefetch(hotwords.nodes, hotwords.nodes[state.hotword_node].children)
    return flags & ENDS_HOTWORD != 0


@routine
def continued_credit(hotwords: Hotwords, node: int, token: int) -> float:
    """What the phrases under way have earned after the token; nothing if it breaks them off."""
    credit = np.float64(hotwords.nodes[node].best)
    if token == NONE:
        return credit
    node, reward, _ = _walk_hotwords(hotwords, node, token)
    earned = reward + hotwords.nodes[node].best
    return earned if earned > credit else 0.0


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
def advance_acceptor(scorer: Scorer, acceptor: Acceptor, state: Record, place: Record, piece: int) -> None:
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
    return not is_active(acceptor) or (
        place.state != NONE and acceptor.automaton.final[place.state] > -np.inf
    )


@kernel
def finish_acceptor(scorer: Scorer, acceptor: Acceptor, state: Record, place: Record) -> None:
    if not is_active(acceptor) or place.state == NONE:
        return
    if may_end(acceptor, place):
        state.bias += acceptor.automaton.final[place.state]
    else:
        leave_constraint(scorer, state, LEFT_AFTER)
