"""The automaton that rewards phrases, for hotwords and for the words of a context."""

from collections.abc import Sequence

import numpy as np

from beamcli.core.characters import is_unspaced
from beamcli.core.layouts.hotwords import DRAFT_NODE, HotwordBuilding, Hotwords
from beamcli.core.layouts.pieces import ROOT, TRIE_NODE, Spelling
from beamcli.lm.pieces import END, joined, to_bytes
from beamcli.runtime.loader import run


def phrase_automaton(
    phrases: Sequence[str], weights: np.ndarray, spelling: Spelling, has_word_marks: bool
) -> Hotwords:
    """Phrases beyond the weights earn nothing, but their words pay no unknown-word cost."""
    if not phrases:
        return Hotwords()
    patterns = to_bytes(_as_whole_words(phrases) if has_word_marks else joined(phrases))
    room = len(patterns) + 2
    hotwords = Hotwords(spelling=spelling, nodes=np.zeros(room, TRIE_NODE), rewards=np.zeros(room))
    job = HotwordBuilding(
        hotwords=hotwords, phrases=patterns, weights=weights, drafts=np.zeros(room, DRAFT_NODE)
    )
    run("scorers.phrase_automaton.build", job)
    return hotwords


def _as_whole_words(phrases: Sequence[str]) -> str:
    patterns = " " + f" {END} ".join(phrases) + f" {END}"
    if not is_unspaced(patterns):
        return patterns
    return joined(
        " " * (not is_unspaced(phrase[0])) + phrase + " " * (not is_unspaced(phrase[-1]))
        for phrase in phrases
    )


def carry_over(states: np.ndarray, part: str, old: Hotwords, new: Hotwords) -> np.ndarray:
    """Moves that part of each state to another automaton, where any phrase under way in both goes on.

    Returns the change in each state's credit.
    """
    parents = np.repeat(np.arange(len(old.nodes)), old.nodes["child_count"])  # from the first after the root
    changes = np.zeros(len(states))
    for index, node in enumerate(states[part]["node"].tolist()):
        changes[index], letters = -old.nodes["best"][node] if node else 0, b""
        while node != ROOT:
            letters, node = bytes([old.nodes["label"][node]]) + letters, parents[node - 1]
        letters = letters or (b"" if states["in_word"][index] else b" ")
        suffixes = (_node_of(new, letters[start:]) for start in range(len(letters) if len(new.nodes) else 0))
        node = next(filter(None, suffixes), ROOT)
        changes[index] += new.nodes["best"][node] if node else 0
        states[part][index] = node, ROOT
    return changes


def _node_of(hotwords: Hotwords, letters: bytes) -> int:
    """The root if no phrase begins so."""
    node = ROOT
    for letter in letters:
        first, count = hotwords.nodes[["children", "child_count"]][node].tolist()
        place = hotwords.nodes["label"][first : first + count].tobytes().find(letter)
        if place < 0:
            return ROOT
        node = first + place
    return node
