"""How a grammar's words become the bytes that its automaton reads."""

import numpy as np

from beamcli.core.characters import fold, is_unspaced, unspaced_pattern
from beamcli.core.errors import InputError
from beamcli.core.layouts.automaton import Automaton
from beamcli.scorers.grammar.acceptor import MAX_ARCS, Acceptor

# Follows each character of a script without spaces, and stands for a space that may be left out.
_SOFT_SPACE = "\t"


def spell(words: str) -> str:
    """Folded words, each followed by a space. A character of a script without spaces counts as a word."""
    if not is_unspaced(words):
        return " ".join([*fold(words).split(), ""])
    parts = unspaced_pattern().sub(r" \g<0> ", fold(words)).split()
    return "".join([part + (_SOFT_SPACE if is_unspaced(part) else " ") for part in parts])


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def to_automaton(spelled: Acceptor) -> Automaton:
    """From an acceptor of what `spell` writes, labelled with code points."""
    if (spelled.labels == ord(_SOFT_SPACE)).any():
        spelled = _skip_spaces(spelled.sorted())
    return _encode(spelled.sorted()).pack()


def _skip_spaces(acceptor: Acceptor) -> Acceptor:
    """Adds arcs that jump the space before or after a character of a script without spaces."""
    labels = acceptor.labels
    unspaced = [label for label in np.unique(labels).tolist() if is_unspaced(chr(label))]
    parts = [acceptor._replace(labels=np.where(labels == ord(_SOFT_SPACE), ord(" "), labels))]
    for space, following in (_SOFT_SPACE, acceptor), (" ", acceptor.select(np.isin(labels, unspaced))):
        spaces = acceptor.select(labels == ord(space))
        first = following.first_arcs()
        counts = np.diff(first)[spaces.targets]
        if counts.sum() > MAX_ARCS:
            raise InputError(f"the grammar needs more than {MAX_ARCS:,} arcs; make it smaller")
        before = spaces.select(np.repeat(np.arange(len(counts)), counts))
        rank = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        after = following.select(first[before.targets] + rank)
        parts.append(after._replace(sources=before.sources, weights=before.weights + after.weights))
    return _join(parts, acceptor.final)


def _join(parts: list[Acceptor], final: np.ndarray) -> Acceptor:
    sources, labels, targets, weights, _ = zip(*parts, strict=True)
    return Acceptor(*map(np.concatenate, (sources, labels, targets, weights)), final)  # type: ignore[call-arg]


def _encode(acceptor: Acceptor) -> Acceptor:
    """Splits each arc of a sorted acceptor into UTF-8 bytes, sharing the leading ones."""
    if (acceptor.labels < 0x80).all():
        return acceptor
    parts, states = [], len(acceptor.final)
    bytes_left = np.searchsorted([0x80, 0x800, 0x10000], acceptor.labels, "right").astype(np.int32)
    labels = np.int32([0, 0xC0, 0xE0, 0xF0])[bytes_left] | acceptor.labels >> 6 * bytes_left  # type: ignore[arg-type, index]
    while True:
        parts.append(acceptor._replace(labels=labels).select(bytes_left == 0))
        longer = bytes_left > 0
        if not longer.any():
            break
        acceptor, labels, bytes_left = acceptor.select(longer), labels[longer], bytes_left[longer] - 1
        is_first = np.r_[True, (np.diff(acceptor.sources) != 0) | (np.diff(labels) != 0)]
        firsts, groups = np.flatnonzero(is_first), is_first.cumsum(dtype=np.int32) - 1
        # The shared byte takes the best weight below it, so that the search sees costs early.
        best = np.maximum.reduceat(acceptor.weights, firsts)
        inner = states + groups
        parts.append(Acceptor(acceptor.sources[firsts], labels[firsts], inner[firsts], best, acceptor.final))
        acceptor = acceptor._replace(sources=inner, weights=acceptor.weights - best[groups])
        labels = 0x80 | acceptor.labels >> 6 * bytes_left & 0x3F
        states += len(firsts)
    final = np.pad(acceptor.final, (0, states - len(acceptor.final)), constant_values=-np.inf)
    return _join(parts, final).sorted()
