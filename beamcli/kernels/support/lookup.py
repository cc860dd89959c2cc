"""Hashes, spellings and tries, as the scorers use them."""

import numpy as np

from beamcli.core.layouts.pieces import NONE, SPACE, Spelling, Trie
from beamcli.kernels.support.jit import kernel
from beamcli.kernels.support.machine import count_ones


@kernel
def mix(digest: np.uint64, value: int | np.uint64) -> np.uint64:
    """Folds a number into a hash."""
    product = (np.uint64(digest) + np.uint64(value) + np.uint64(3)) * np.uint64(0x9E3779B97F4A7C15)
    return product ^ (product >> np.uint64(29))


@kernel
def pack(high: int, low: int) -> np.uint64:
    return np.uint64(np.uint32(high)) << np.uint64(32) | np.uint64(np.uint32(low))


@kernel
def begins_with_space(spelling: Spelling, piece: int) -> bool:
    start = spelling.offsets[piece]
    return start < spelling.offsets[piece + 1] and spelling.data[start] == SPACE


@kernel
def child(trie: Trie, node: int, label: int) -> int:
    parent = trie[node]
    bit = 1 << (label & 31)
    if not parent.mask & bit:
        return NONE
    # Among letters of one case the first guess is right.
    for index in range(
        parent.children + count_ones(parent.mask & (bit - 1)), parent.children + parent.child_count
    ):
        if trie[index].label == label:
            return index
    return NONE
