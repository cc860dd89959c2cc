"""How the words of a grammar or a word list become the bytes that its automaton reads."""

import numpy as np

from beamcli.core.characters import Alphabet, is_unspaced, marks_in, unspaced_pattern
from beamcli.core.errors import InputError
from beamcli.core.layouts.automaton import Automaton
from beamcli.core.layouts.pieces import Spelling
from beamcli.lm.pieces import to_spelling
from beamcli.scorers.grammar.acceptor import MAX_ARCS, Arcs, joined_arcs

# Follows each character of a script without spaces, and stands for a space that may be left out.
_SOFT_SPACE = "\t"
# Stands for any punctuation that the constraint never uses.
_OTHER_MARK = "\x02"


def spell(words: str, has_spaces: bool) -> str:
    """Each word followed by a space. Where the script or the model has none, a character counts as a word."""
    if not has_spaces:
        return "".join([letter + _SOFT_SPACE for word in words.split() for letter in word])
    if not is_unspaced(words):
        return " ".join([*words.split(), ""])
    parts = unspaced_pattern().sub(r" \g<0> ", words).split()
    return "".join([part + (_SOFT_SPACE if is_unspaced(part) else " ") for part in parts])


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def unspellable_warning(unspellable: list[str], total: int, source: str, expected: str) -> str:
    """Empty if there are none. When most entries are such, the file is not what it was taken for."""
    if not unspellable:
        return ""
    examples = ", ".join(repr(entry[:60]) for entry in unspellable[:5])
    share = f"{len(unspellable):,} of the {source}'s {total:,} entries"
    message = f"the vocabulary cannot spell {share}, such as {examples}"
    if 2 * len(unspellable) > total:
        raise InputError(f"{message}; {expected}")
    return message


def other_marks(words: str, pieces: str) -> set[str]:
    """The model's punctuation that the words never use. An apostrophe always counts as a letter."""
    return marks_in(pieces) - marks_in(words) - {"'"}


def piece_spelling(pieces: str, alphabet: Alphabet, passed_over: set[str]) -> Spelling:
    """The pieces as the automaton reads them."""
    return to_spelling(alphabet.fold(pieces).translate(dict.fromkeys(map(ord, passed_over), _OTHER_MARK)))


def with_marks(arcs: Arcs) -> Arcs:
    """Lets other marks stand before and after a word, but neither inside it nor in place of a space."""
    spaces = arcs.select(arcs.labels == ord(" "))
    after_soft_spaces = arcs.targets[arcs.labels == ord(_SOFT_SPACE)]
    starts = np.flatnonzero(np.bincount(np.r_[0, spaces.targets, after_soft_spaces]))
    # Between a word's closing marks and the space before the next word
    closed = len(arcs.final) + np.arange(len(starts))
    # A mark may stand between spaces, but must not be the whole text.
    lone = starts[int(arcs.final[0] > -np.inf) :]

    def added(sources: np.ndarray, label: str, targets: np.ndarray) -> Arcs:
        return Arcs(sources, np.full(len(sources), ord(label)), targets, np.zeros(len(sources)), arcs.final)

    parts = [
        arcs,
        added(spaces.sources, _OTHER_MARK, closed[np.searchsorted(starts, spaces.targets)])._replace(
            weights=spaces.weights
        ),
        added(closed, _OTHER_MARK, closed),
        added(closed, " ", starts),
        added(starts, _OTHER_MARK, starts),
        added(lone, " ", lone),
    ]
    return joined_arcs(parts, np.pad(arcs.final, (0, len(closed)), constant_values=-np.inf))


def to_automaton(spelled: Arcs) -> Automaton:
    """From an acceptor of what `spell` writes, labelled with code points."""
    if (spelled.labels == ord(_SOFT_SPACE)).any():
        spelled = _skip_spaces(spelled.sorted())
    return _encode(spelled.sorted()).pack()


def _skip_spaces(acceptor: Arcs) -> Arcs:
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
    return joined_arcs(parts, acceptor.final)


def _encode(acceptor: Arcs) -> Arcs:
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
        parts.append(Arcs(acceptor.sources[firsts], labels[firsts], inner[firsts], best, acceptor.final))
        acceptor = acceptor._replace(sources=inner, weights=acceptor.weights - best[groups])
        labels = 0x80 | acceptor.labels >> 6 * bytes_left & 0x3F
        states += len(firsts)
    final = np.pad(acceptor.final, (0, states - len(acceptor.final)), constant_values=-np.inf)
    return joined_arcs(parts, final).sorted()
