"""Groups the characters that a regex cannot tell apart, and spells such classes in UTF-8."""

import math
from bisect import bisect_right
from functools import cache
from typing import Any, NamedTuple

from beamcli.scorers.grammar.acceptor import Arcs, Budget, crawl

CODE_POINTS = 0x110000
MAX_BYTE_ARCS = 2_000_000

Ranges = tuple[tuple[int, int], ...]  # of code points, ends exclusive

_NO_CLASS = -1
_SURROGATES = 0xD800, 0xE000
# For each length of character: its lead bytes, the bits that they hold, and its lowest code point.
_LEADS = (
    (range(0x80), 0x7F, 0),
    (range(0xC2, 0xE0), 0x1F, 0x80),
    (range(0xE0, 0xF0), 0x0F, 0x800),
    (range(0xF0, 0xF5), 0x07, 0x10000),
)


class Classes(NamedTuple):
    """Code points from `starts[i]` up to the next start are of class `numbers[i]`."""

    starts: list[int]
    numbers: list[int]


def partition(sets: list[Ranges]) -> tuple[Classes, list[frozenset[int]]]:
    """The classes, and for each the sets that hold it."""
    changes: dict[int, set[int]] = {point: set() for point in (0, *_SURROGATES, CODE_POINTS)}
    for number, ranges in enumerate(sets):
        for start, end in ranges:
            changes.setdefault(start, set()).add(number)
            changes.setdefault(end, set()).add(number)
    classes, inside = Classes(sorted(changes), []), frozenset[int]()
    members: dict[frozenset[int], int] = {}
    for start in classes.starts:
        inside ^= changes[start]
        usable = inside and not _SURROGATES[0] <= start < _SURROGATES[1]
        classes.numbers.append(members.setdefault(inside, len(members)) if usable else _NO_CLASS)
    return classes, list(members)


def _decoding_table(classes: Classes) -> list[tuple[tuple[int, int], ...]]:
    """A shared tree that reads one character. Each row has (byte, next) pairs, where `next` is an earlier
    row or the complement of a class. The root is last."""
    rows: dict[tuple[tuple[int, int], ...], int] = {}

    @cache
    def uniform(number: int, bytes_left: int) -> int:
        if not bytes_left:
            return ~number
        return rows.setdefault(
            tuple((byte, uniform(number, bytes_left - 1)) for byte in range(0x80, 0xC0)), len(rows)
        )

    def block(prefix: int, bytes_left: int, lowest: int) -> int | None:
        start, end = prefix << 6 * bytes_left, prefix + 1 << 6 * bytes_left
        if end <= lowest:
            return None
        index = bisect_right(classes.starts, start) - 1
        if start >= lowest and bisect_right(classes.starts, end - 1) - 1 == index:
            return (
                None if classes.numbers[index] == _NO_CLASS else uniform(classes.numbers[index], bytes_left)
            )
        return row([(0x80 | bits, block(prefix << 6 | bits, bytes_left - 1, lowest)) for bits in range(64)])

    def row(pairs: list[tuple[int, Any]]) -> int:
        return rows.setdefault(tuple(pair for pair in pairs if pair[1] is not None), len(rows))

    row(
        [
            (byte, block(byte & mask, left, lowest))
            for left, (leads, mask, lowest) in enumerate(_LEADS)
            for byte in leads
        ]
    )
    return list(rows)


def to_bytes(acceptor: Arcs, classes: Classes) -> Arcs:
    """From an unweighted acceptor labelled with classes, to a sorted one labelled with bytes."""
    table = _decoding_table(classes)
    below: list[set[int]] = []  # per row: the classes that it can end in
    for row in table:
        below.append(set().union(*[below[step] if step >= 0 else {~step} for _, step in row]))
    targets: list[dict[int, int]] = [{} for _ in acceptor.final]
    for source, label, target in zip(*(column.tolist() for column in acceptor[:3]), strict=True):
        targets[source][label] = target
    budget = Budget(
        MAX_BYTE_ARCS,
        f"it needs over {MAX_BYTE_ARCS:,} arcs; shorten its counted repeats, or write [A-Za-z0-9] for \\w",
    )

    # A state is one of the acceptor's, or a row together with the targets that it can still reach.
    def expand(state: Any) -> tuple[float, list[tuple[int, Any, float]]]:
        between = isinstance(state, int)
        row, ahead = (table[-1], targets[state]) if between else (table[state[0]], dict(state[1]))
        following: dict[int, Any] = {~label: target for label, target in ahead.items()}
        for step in {step for _, step in row if step >= 0}:
            if labels := ahead.keys() & below[step]:
                following[step] = step, frozenset([(label, ahead[label]) for label in labels])
        arcs = [(byte, following[step], 0.0) for byte, step in row if step in following]
        budget.spend(len(arcs))
        return acceptor.final[state] if between else -math.inf, arcs

    return crawl(0, expand)
