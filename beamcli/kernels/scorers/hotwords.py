"""Hotwords, or the words of a context, as a scorer. `place` is the automaton's own part of the state."""

import numpy as np

from beamcli.core.layouts.hotwords import ENDS_HOTWORD, HAS_REWARD, INSIDE_SUPPRESSED, Hotwords
from beamcli.core.layouts.pieces import NONE, ROOT, SPACE
from beamcli.core.layouts.structs import Record
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.lookup import child
from beamcli.kernels.support.machine import prefetch


@kernel
def is_active(hotwords: Hotwords) -> bool:
    return len(hotwords.nodes) > 0


@kernel
def next_node(hotwords: Hotwords, node: int, letter: int) -> int:
    while True:
        found = child(hotwords.nodes, node, letter)
        if found != NONE:
            return found
        if node == ROOT:
            return ROOT
        node = hotwords.nodes[node].value


@kernel
def _walk(hotwords: Hotwords, place: Record, piece: int) -> tuple[int, int, float, int]:
    """The node after the piece, the last phrase matched, and the rewards and flags met on the way."""
    node, matched, reward, flags = int(place.node), int(place.matched), 0.0, 0
    for index in range(hotwords.spelling.offsets[piece], hotwords.spelling.offsets[piece + 1]):
        letter = hotwords.spelling.data[index]
        if letter != SPACE or hotwords.nodes[node].label != SPACE:
            node = next_node(hotwords, node, letter)
            flags |= hotwords.nodes[node].flags
            if hotwords.nodes[node].flags & HAS_REWARD:
                matched, reward = node, reward + hotwords.rewards[node]
    return node, matched, reward, flags


@kernel
def start(hotwords: Hotwords, place: Record) -> None:
    place.node = hotwords.start


@kernel
def key(place: Record) -> int:
    return place.node


@kernel
def flags_of(hotwords: Hotwords, place: Record) -> int:
    return hotwords.nodes[place.node].flags if is_active(hotwords) else 0


@kernel
def look_ahead(hotwords: Hotwords, place: Record) -> float:
    """Credit for the phrases under way."""
    return np.float64(hotwords.nodes[place.node].best) if is_active(hotwords) else 0.0


@kernel
def advance(hotwords: Hotwords, state: Record, place: Record, piece: int) -> bool:
    """Pays for each phrase that the piece completes. Returns whether it completed a word of one."""
    if not is_active(hotwords):
        return False
    place.node, place.matched, reward, flags = _walk(hotwords, place, piece)
    state.bias += reward
    prefetch(hotwords.nodes, hotwords.nodes[place.node].children)
    return flags & ENDS_HOTWORD != 0


@kernel
def nears_penalty(hotwords: Hotwords, place: Record, token: int) -> bool:
    """Whether the token, or with NONE the text so far, spells part of a suppressed phrase."""
    if token == NONE or not is_active(hotwords):
        return flags_of(hotwords, place) & INSIDE_SUPPRESSED != 0
    return _walk(hotwords, place, token)[3] & INSIDE_SUPPRESSED != 0


@routine
def _earned_after(hotwords: Hotwords, place: Record, token: int) -> float:
    node, _, reward, _ = _walk(hotwords, place, token)
    return reward + hotwords.nodes[node].best


@kernel
def continued_credit(hotwords: Hotwords, place: Record, token: int) -> float:
    """What the phrases under way have earned after the token; nothing if it breaks them off."""
    credit = look_ahead(hotwords, place)
    if token == NONE or not is_active(hotwords):
        return credit
    earned = _earned_after(hotwords, place, token)
    return earned if earned > credit else 0.0
