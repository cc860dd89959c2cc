"""Hotwords as a scorer."""

import numpy as np

from beamcli.core.layouts.hotwords import ENDS_HOTWORD, HAS_REWARD, Hotwords
from beamcli.core.layouts.pieces import NONE, ROOT, SPACE
from beamcli.core.layouts.structs import Record
from beamcli.kernels.support.jit import kernel, routine
from beamcli.kernels.support.lookup import child
from beamcli.kernels.support.machine import prefetch


@kernel
def _next_node(hotwords: Hotwords, node: int, letter: int) -> int:
    while True:
        found = child(hotwords.nodes, node, letter)
        if found != NONE:
            return found
        if node == ROOT:
            return ROOT
        node = hotwords.nodes[node].value


@kernel
def _walk(hotwords: Hotwords, node: int, piece: int) -> tuple[int, float, int]:
    """The node after the piece, and the rewards and flags met on the way."""
    reward, flags = 0.0, 0
    for index in range(hotwords.spelling.offsets[piece], hotwords.spelling.offsets[piece + 1]):
        letter = hotwords.spelling.data[index]
        if letter != SPACE or hotwords.nodes[node].label != SPACE:
            node = _next_node(hotwords, node, letter)
            flags |= hotwords.nodes[node].flags
            if hotwords.nodes[node].flags & HAS_REWARD:
                reward += hotwords.rewards[node]
    return node, reward, flags


@kernel
def start(hotwords: Hotwords, state: Record) -> None:
    state.hotwords.node = hotwords.start


@kernel
def key(state: Record) -> np.uint64:
    return np.uint64(state.hotwords.node)


@kernel
def flags_of(hotwords: Hotwords, state: Record) -> int:
    return hotwords.nodes[state.hotwords.node].flags if len(hotwords.nodes) else 0


@kernel
def look_ahead(hotwords: Hotwords, state: Record) -> float:
    """Credit for the phrases under way."""
    return np.float64(hotwords.nodes[state.hotwords.node].best) if len(hotwords.nodes) else 0.0


@kernel
def advance(hotwords: Hotwords, state: Record, piece: int) -> bool:
    """Pays for each phrase that the piece completes. Returns whether it completed a word of one."""
    state.hotwords.node, reward, flags = _walk(hotwords, state.hotwords.node, piece)
    state.bias += reward
    prefetch(hotwords.nodes, hotwords.nodes[state.hotwords.node].children)
    return flags & ENDS_HOTWORD != 0


@routine
def continued_credit(hotwords: Hotwords, state: Record, token: int) -> float:
    """What the phrases under way have earned after the token; nothing if it breaks them off."""
    credit = look_ahead(hotwords, state)
    if token == NONE:
        return credit
    node, reward, _ = _walk(hotwords, state.hotwords.node, token)
    earned = reward + hotwords.nodes[node].best
    return earned if earned > credit else 0.0
