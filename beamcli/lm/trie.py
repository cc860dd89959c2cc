"""Builds byte tries a whole level at a time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from beamcli.core.errors import InputError
from beamcli.core.layouts.pieces import NONE, ROOT, TRIE_NODE, Spelling

MAX_ENTRY_BYTES = 1000


def _arc_keys(parents: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Sorts as the kernels expect children to lie: by parent, then by the label's low five bits."""
    return parents.astype(np.int64) << 8 | (labels << 3 | labels >> 5)


class TrieBuilder:
    """Nodes are numbered level by level. `ends` holds the node at which each entry ends."""

    def __init__(self, entries: Spelling) -> None:
        self.lengths = np.diff(entries.offsets)
        if self.lengths.max(initial=0) > MAX_ENTRY_BYTES:
            start = entries.offsets[self.lengths.argmax()]
            beginning = entries.data[start : start + 30].tobytes().decode(errors="replace")
            raise InputError(f"the entry {beginning!r}... is over the limit of {MAX_ENTRY_BYTES:,} bytes")
        self.ends = np.zeros(len(self.lengths), np.int64)
        keys, self._level_starts = [np.array([NONE])], [0, 1]
        unfinished = np.flatnonzero(self.lengths)
        while len(unfinished):
            depth = len(keys) - 1
            labels = entries.data[entries.offsets[unfinished] + depth]
            level, places = np.unique(_arc_keys(self.ends[unfinished], labels), return_inverse=True)
            self.ends[unfinished] = self._level_starts[-1] + places
            keys.append(level)
            self._level_starts.append(self._level_starts[-1] + len(level))
            unfinished = unfinished[self.lengths[unfinished] > depth + 1]
        self._keys = np.concatenate(keys)
        self.parents = self._keys >> 8
        rotated = self._keys.astype(np.uint8)
        self.labels = rotated >> 3 | rotated << 5
        self.labels[ROOT] = 0

    def __len__(self) -> int:
        return len(self._keys)

    def levels(self) -> Iterator[slice]:
        """The nodes at each depth from 1 on."""
        return (slice(*bounds) for bounds in pairwise(self._level_starts[1:]))

    def children(self, parents: np.ndarray, labels: np.ndarray) -> np.ndarray:
        wanted = _arc_keys(parents, labels)
        places = np.minimum(np.searchsorted(self._keys, wanted), len(self) - 1)
        return np.where(self._keys[places] == wanted, places, NONE)

    def best_below(self, weights: np.ndarray) -> np.ndarray:
        """For each node, the highest weight of an entry that ends at or below it."""
        best = np.full(len(self), -np.inf)
        np.maximum.at(best, self.ends, weights.astype(np.float64))
        for level in reversed(list(self.levels())):
            np.maximum.at(best, self.parents[level], best[level].copy())
        return best

    def nodes(self) -> np.ndarray:
        """The kernels' records, with only the links filled in."""
        nodes = np.zeros(len(self), TRIE_NODE)
        counts = np.bincount(self.parents[1:], minlength=len(self))
        masks = np.zeros(len(self), np.uint32)
        np.bitwise_or.at(masks, self.parents[1:], np.uint32(1) << (self.labels[1:] & 31))
        nodes["children"], nodes["child_count"] = 1 + counts.cumsum() - counts, counts
        nodes["mask"], nodes["label"] = masks, self.labels
        return nodes

    def packed(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The records with each entry's nodes close together, later entries first, and their new places.

        Spelling a word then touches a few cache lines and one page, not a page for every letter.
        """
        latest = self.best_below(np.arange(len(self.ends)))
        order = np.concatenate([[ROOT], 1 + np.argsort(-latest[self.parents[1:]], kind="stable")])
        places = np.zeros(len(self) + 1, np.int32)
        places[order] = np.arange(len(self))
        packed = nodes[order]
        packed["children"] = np.where(packed["child_count"], places[packed["children"]], ROOT)
        return packed, places
